#include "daemon/sources/local/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>

#include "daemon/kube/download.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/inputs.hpp"

namespace mcd::local {

std::string name_of_input(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string read_input(const std::string& path) {
  if (path == "-") return fsops::read_all(STDIN_FILENO, name_of_input(path), rendering::max_input_bytes);
  const fsops::Fd file(fsops::must("read", path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
  return fsops::read_all(file.get(), path, rendering::max_input_bytes);
}

plan::Config parse_given_config(std::string_view bytes, const std::string& source, rendering::ParseOptions parsing) {
  kube::Downloads downloads;
  parsing.is_new = true;
  parsing.fetcher = &downloads;
  auto config = plan::parse_config(bytes, source, parsing);
  log::warn_each(config->warnings);
  return config;
}

plan::Config read_config(const std::string& path, const rendering::ParseOptions& parsing) {
  return parse_given_config(read_input(path), name_of_input(path), parsing);
}

plan::Config parse_without_fetching(std::string_view bytes, const std::string& path, std::string_view name) {
  auto config = plan::parse_config(bytes, name_of_input(path), for_comparing(name));
  log::warn_each(config->warnings);
  return config;
}

rendering::ParseOptions for_comparing(std::string_view name) { return {name, rendering::Redacted::accept, true}; }

void refuse_input_twice(std::initializer_list<std::vector<std::string>> files) {
  std::ptrdiff_t count = 0;
  for (const auto& each : files) count += std::ranges::count(each, "-");
  if (count > 1) throw std::runtime_error("only one file can be standard input");
}

namespace {

rendering::DisruptionPolicy find_policy(const std::string& top, const std::string& file,
                                        const fragments::Inputs* inputs) {
  if (!file.empty()) {
    return rendering::parse_disruption_policy(read_input(file), name_of_input(file));
  }
  if (inputs != nullptr && inputs->policy) {
    log::info(fmt::format("using the disruption policy of {}", inputs->policy_file));
    return *inputs->policy;
  }
  const fsops::Root root(top);
  const auto bytes = root.read(paths::disruption_policy, rendering::max_input_bytes);
  if (!bytes) return rendering::default_disruption_policy();
  try {
    return rendering::parse_disruption_policy(*bytes, root.outside_path(paths::disruption_policy));
  } catch (const rendering::ConfigError& error) {
    throw rendering::ConfigError(fmt::format("{}; mend that file, or give another with --policy", error.what()));
  }
}

}  // namespace

rendering::DisruptionPolicy read_policy(const std::string& root, const std::string& file,
                                        const fragments::Inputs* inputs) {
  auto policy = find_policy(root, file, inputs);
  log::warn_each(policy.warnings);
  return policy;
}

std::string describe_empty_pool(const std::string& pool, const std::set<std::string>& pools) {
  return fmt::format("found no MachineConfig{}{}", pool.empty() ? " to merge" : " of the pool " + text::quoted(pool),
                     pools.empty() ? "" : "; the inputs name " + text::joined({pools.begin(), pools.end()}, ", "));
}

std::string node_path(const fsops::Root& root, const std::string& operand) {
  if (operand.empty()) throw std::runtime_error("a path cannot be empty");
  auto path = operand;
  if (!path.starts_with('/')) {
    const auto top = boost::filesystem::canonical(root.path()).string();
    path = (boost::filesystem::current_path() / operand).lexically_normal().string();
    if (!fsops::is_within(path, top)) {
      throw std::runtime_error(
          fmt::format("{} lies outside the root {}; give the absolute path that it has on the node",
                      text::quoted(operand), text::quoted(root.path())));
    }
    path.erase(0, top.size());
  }
  return "/" + text::joined(fsops::components_of(path), "/");
}

std::vector<std::string> node_paths(const fsops::Root& root, const std::vector<std::string>& operands) {
  std::vector<std::string> paths;
  paths.reserve(operands.size());
  for (const auto& operand : operands) paths.push_back(node_path(root, operand));
  return paths;
}

plan::Target current_target(const host::Machine& machine) {
  const auto [current, warnings] = machine.disk().load_current();
  if (current) {
    log::warn_each(warnings);
    return *current;
  }
  const auto problem =
      warnings.empty() ? machine.root().outside_path(paths::current_config) + " does not exist" : warnings.front();
  throw std::runtime_error(problem + "; name a config with --config FILE");
}

plan::Target on_current_image(const host::Machine& machine, plan::Config config) {
  return {std::move(config), std::string(text::trimmed(machine.root().read(paths::current_image).value_or("")))};
}

}  // namespace mcd::local
