#pragma once

#include <span>

#include "setup/init/cmake_syntax.h"
#include "setup/init/survey.h"

namespace arbor {

struct CMakeExecutable {
  std::string folder, file;  // within the build folder
  Strings sources;
  bool links_google_benchmark = false;
  bool is_left_out = false;  // of the default build
};

struct CMakeFacts {
  std::map<std::string, CMakeExecutable> executables;  // by target
  std::optional<std::string> testing_folder;           // where ctest must start
  bool has_tests = false;
  bool fetches = false;            // while it configures
  bool fetches_in_build = false;   // with ExternalProject
  std::set<std::string> switches;  // options for tests and benchmarks that are not on by default
  bool is_partial = false;         // the script would have taken too long to follow
};

// Follows CMakeLists.txt as far as that can be done without running anything: variables, options, conditions,
// loops, functions and subfolders. Where a condition is unknown, it takes both ways.
class CMakeReader {
 public:
  // `survey` must outlive it.
  explicit CMakeReader(const Survey& survey) : m_survey(survey) {}

  // With every switch on but those in `left_off`. The result lasts as long as the reader.
  const CMakeFacts& read(const Strings& left_off = {});

 private:
  using Calls = std::span<const CMakeCall>;
  struct Function {
    Strings parameters;
    Calls body;
  };

  // Counts `work`, in about the time that copying a byte takes. False once there has been too much.
  bool affords(size_t work);
  std::optional<std::string> lookup(const std::string& variable);
  Strings arguments_of(const CMakeCall& call);
  [[nodiscard]] std::string source_path(const std::string& typed) const;

  void run_file(const std::string& path);
  // False once it has met a `return` for certain.
  bool run(Calls calls);
  bool run_if(Calls block);
  void run_foreach(Calls block);
  void run_function(const std::string& name, const Strings& arguments);
  void enter(const std::string& folder, bool is_left_out);
  void set_folder(const std::string& folder);

  void take_variables(const std::string& name, const Strings& words);
  void take_targets(const std::string& name, const Strings& words);
  void take_files(const std::string& name, const Strings& words);
  void take_property(CMakeExecutable& executable, const std::string& key, const std::string& value) const;

  const Survey& m_survey;
  std::map<std::string, std::vector<CMakeCall>> m_parsed;
  std::map<Strings, CMakeFacts> m_read;

  Strings m_left_off;
  CMakeFacts m_facts;
  std::map<std::string, std::string> m_variables;
  std::map<std::string, Function> m_functions;
  std::set<std::string> m_running;  // files and functions, which are not entered again
  std::string m_folder;
  bool m_is_left_out = false;
  int m_depth = 0;
  size_t m_work = 0, m_earlier_work = 0;  // of this reading, and of all before it
};

}  // namespace arbor
