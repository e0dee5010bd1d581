#pragma once

#include <mutex>

#include "llm/api_key.h"
#include "llm/dialect.h"
#include "llm/trouble.h"

namespace arbor {

// A model behind one of the three APIs, with the one retry policy that all of Arbor uses.
class HttpModel final : public Model {
 public:
  // `spec` has its API and address. `network` must outlive it. `note` hears of each retry, on any thread.
  HttpModel(ModelSpec spec, std::shared_ptr<ApiKey> key, Network& network,
            std::function<void(const std::string&)> note);

  tl::expected<Message, ModelFailure> answer(const Prompt& prompt,
                                             const std::function<void(const Charge&)>& charge) override;
  // Throws a usage Error if the server says at once, for free, that it refuses the key.
  void try_key() const;

 private:
  [[nodiscard]] HttpRequest request_for(const std::string& path, const std::string& body) const;
  [[nodiscard]] Json body_for(const Prompt& prompt);
  [[nodiscard]] bool works_round(const Trouble& trouble, const Json& body, std::vector<Workaround>& tried);
  // Throws where only the user can help.
  [[nodiscard]] ModelFailure failure_for(const Trouble& trouble) const;

  ModelSpec m_spec;
  std::shared_ptr<ApiKey> m_key;
  const Dialect& m_dialect;
  Network& m_network;
  std::function<void(const std::string&)> m_note;
  std::mutex m_mutex;
  std::vector<Workaround> m_workarounds;
};

}  // namespace arbor
