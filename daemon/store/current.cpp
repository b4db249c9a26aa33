#include "daemon/store/current.hpp"

#include "daemon/plan/ledger.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::store {

const std::string& current_config_path(const fsops::Root& root) {
  return root.inspect(paths::hosted_config) ? paths::hosted_config : paths::current_config;
}

std::optional<plan::Target> load_current(const fsops::Root& root, const plan::Config& known) {
  const auto& path = current_config_path(root);
  auto bytes = root.read(path);
  if (!bytes) return std::nullopt;
  const auto parse = [&] { return rendering::parse_stored_config(std::move(*bytes), path); };
  return plan::Target{
      known && known->json == *bytes ? known : std::make_shared<const rendering::MachineConfig>(parse()),
      std::string(text::trimmed(root.read(paths::current_image).value_or("")))};
}

std::optional<plan::Target> load_current_or_copy(const fsops::Root& root, std::vector<std::string>& warnings,
                                                 const plan::Config& known) {
  std::string problem;
  try {
    if (auto current = load_current(root, known)) return current;
  } catch (const rendering::ConfigError& error) {
    problem = error.what();
  }
  if (const auto ledger = plan::load_ledger(root)) {
    if (auto copy = find_in_history(root, ledger->config)) {
      warnings.push_back((problem.empty() ? paths::current_config + " is missing" : problem) +
                         "; using the history's copy of " + ledger->config);
      return copy;
    }
  }
  if (!problem.empty()) warnings.push_back(problem + "; going on without the previous config");
  return std::nullopt;
}

}  // namespace mcd::store
