#pragma once

#include "exec/git.h"
#include "store/tree.h"

namespace arbor {

// Makes versions from changes. It is all that the search needs of git.
class Sources {
 public:
  // `spec` must outlive it.
  explicit Sources(const Spec& spec) : m_spec(spec) {}
  virtual ~Sources() = default;

  // `from` with `change` made to it. Fails with a conflict if a patch does not apply.
  [[nodiscard]] Attempt<Candidate> changed(Candidate from, const Change& change) const;
  [[nodiscard]] Attempt<Candidate> with_keep(const Candidate& from, const Keep& keep, const Tree& tree) const;
  // The original with each of `keeps` made to it in turn.
  [[nodiscard]] Attempt<Candidate> assembled(const Tree& tree, const std::vector<Keep>& keeps) const;
  // Makes the node's sources again if git has collected them, as no branch holds those of a side branch.
  void revive(const Node& node, const Tree& tree) const;

  [[nodiscard]] virtual std::string diff(const std::string& from, const std::string& to) const = 0;
  // The tree of a user's `folder`, which is an edited copy of `tree`; see Repository::snapshot().
  [[nodiscard]] virtual std::string snapshot(const fs::path& folder, const std::string& tree,
                                             Strings& left_out) const = 0;

 protected:
  [[nodiscard]] virtual tl::expected<std::string, std::string> apply(const std::string& tree,
                                                                     const std::string& patch) const = 0;
  [[nodiscard]] virtual bool has(const std::string& tree) const = 0;

  const Spec& m_spec;
};

class GitSources final : public Sources {
 public:
  // The references must outlive it.
  GitSources(const Repository& repository, const Spec& spec) : Sources(spec), m_repository(repository) {}

  [[nodiscard]] std::string diff(const std::string& from, const std::string& to) const override {
    return m_repository.diff(from, to);
  }
  [[nodiscard]] std::string snapshot(const fs::path& folder, const std::string& tree,
                                     Strings& left_out) const override {
    return m_repository.snapshot(folder, tree, m_spec, {}, &left_out);
  }

 private:
  [[nodiscard]] tl::expected<std::string, std::string> apply(const std::string& tree,
                                                             const std::string& patch) const override;
  [[nodiscard]] bool has(const std::string& tree) const override {
    return m_repository.resolve(tree + "^{tree}").has_value();
  }

  const Repository& m_repository;
};

}  // namespace arbor
