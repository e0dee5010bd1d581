#pragma once

#include <mutex>

#include "propose/agent/reading_tools.h"
#include "propose/agent/report.h"

namespace arbor {

// What is handed in for a specialist that is still at work when the search ends. It may be used on any thread.
class FastestDraft {
 public:
  void set(std::optional<Report> report) {
    const std::lock_guard lock(m_mutex);
    m_report = std::move(report);
  }
  [[nodiscard]] std::optional<Report> get() const {
    const std::lock_guard lock(m_mutex);
    return m_report;
  }

 private:
  mutable std::mutex m_mutex;
  std::optional<Report> m_report;
};

// What a specialist can use beside the sources.
struct Workbench {
  ExperimentRunner run_experiment;
  std::function<std::string(const Change&)> find_difference;  // by the differential tests so far; may be null
  std::string earlier_tree;                                   // with the attempt before this one, where that applies
  double seconds = INFINITY;                                  // in which it should be done
  bool has_slow_check = false;                                // which `bench` then leaves to `submit`
  std::shared_ptr<FastestDraft> fastest = std::make_shared<FastestDraft>();
};

// A model with tools works on `tree` until it has a change that builds and gives the right answers, or gives up.
Report write_with_model(const ModelTask& model_task, const Library& library, const Workbench& workbench,
                        const std::string& tree, const std::string& brief);

// One step of a tree search, which is not tried before it comes back. A reply may be just the new text of `usual_path`.
Report expand_with_model(const ModelTask& model_task, const Library& library, const std::string& tree,
                         const std::string& brief, const std::string& usual_path);

}  // namespace arbor
