#pragma once

#include "knowledge/lesson.h"
#include "knowledge/skills.h"
#include "propose/agent/hot_spots.h"
#include "store/tree.h"

namespace arbor {

// A function of the profile, with its source where that was found.
struct HotSpot {
  Bottleneck bottleneck;
  std::optional<Definition> definition;
  bool is_editable = false;
};

// All that an agent's brief is made from. The references must outlive it.
struct BriefContext {
  const Spec& spec;
  const Repository& repository;
  const Tree& tree;
  const Skills& skills;
  std::string hardware;
  bool has_same_output = false;
  double timed_unit = 0;                     // of the objective in seconds, if it is a time that the benchmark reports
  std::map<std::string, std::string> units;  // of the metrics
  Profile first_profile;
  std::vector<Lesson> lessons;
  Profile profile;  // of the best version
  std::vector<HotSpot> hot_spots;
  std::vector<Finding> findings;
  std::vector<Task> tasks;  // the open ones, and the latest that gave no node
  double seconds_left = 0;
  double writers_seconds = 0;  // that a specialist which starts now should take at most
  std::string statement;       // the user's, of the task
  std::string campaign;        // its id
  Strings hints;               // the user's

  // Takes the best version's profile, and finds the sources of its hottest functions.
  void look_at(Profile latest);
};

}  // namespace arbor
