#include "daemon/state/current.hpp"

#include "daemon/host/text.hpp"
#include "daemon/state/paths.hpp"
#include "rendering/error.hpp"

namespace mcd::state {

std::optional<Target> load_current(const fsops::Root& root, const Config& known) {
  const auto bytes = root.read(paths::current_config);
  if (!bytes) return std::nullopt;
  return Target{
      known && known->json == *bytes ? known : parse_config(*bytes, paths::current_config, rendering::Form::stored),
      std::string(text::trimmed(root.read(paths::current_image).value_or("")))};
}

std::optional<Target> load_current_or_copy(const fsops::Root& root, std::vector<std::string>& warnings,
                                           const Config& known) {
  std::string problem;
  try {
    if (auto current = load_current(root, known)) return current;
  } catch (const rendering::ConfigError& error) {
    problem = error.what();
  }
  if (const auto ledger = load_ledger(root)) {
    if (auto copy = find_in_history(root, ledger->config)) {
      warnings.push_back((problem.empty() ? paths::current_config + " is missing" : problem) +
                         "; using the history's copy of " + ledger->config);
      return copy;
    }
  }
  if (!problem.empty()) warnings.push_back(problem + "; going on without the previous config");
  return std::nullopt;
}

}  // namespace mcd::state
