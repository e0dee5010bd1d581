#pragma once

#include "campaign/export/export.h"
#include "campaign/export/export_inputs.h"
#include "campaign/summary.h"

namespace arbor {

// What an export keeps in its own folder so that `arbor verify` can prove it anywhere: export.json, the lists of its
// tracked and of its added files, and the original of each file that was changed.
void write_export_record(const Summary& summary, const Repository& repository, const Inputs& inputs,
                         const Exported& exported);

// A temporary repository whose HEAD is an export's original. Its best version is the files that the export has now.
class UnpackedExport {
 public:
  // Throws a usage Error if `folder` has no such record.
  explicit UnpackedExport(const fs::path& folder);

  [[nodiscard]] const Project& project() const { return *m_project; }
  [[nodiscard]] const Spec& spec() const { return m_spec; }
  [[nodiscard]] const Candidate& best() const { return m_best; }
  // As the campaign measured it.
  [[nodiscard]] double advantage() const { return m_advantage; }
  // The files outside the change that are not as they were exported. Both versions get them as they are now.
  [[nodiscard]] const Strings& edited() const { return m_edited; }

 private:
  std::shared_ptr<const fs::path> m_temporary;  // removes its folder
  std::optional<Project> m_project;
  Spec m_spec;
  Candidate m_best;
  double m_advantage = 0;
  Strings m_edited;
};

}  // namespace arbor
