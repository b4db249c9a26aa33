#include "daemon/pool/pending.hpp"

#include <algorithm>

#include "daemon/lint/upstream.hpp"
#include "daemon/plan/plan.hpp"
#include "rendering/fragments/inputs.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/sources.hpp"

namespace mcd::pool {
namespace {

using rendering::Action;
using Actions = std::vector<Action>;

plan::Config parsed(const Objects& objects, const std::string& name) {
  return plan::parse_config(objects.machine_config(name), "MachineConfig " + name);
}

// The MachineConfigs as they were are gone from the cluster, so the old config stands for them.
void name_sources(const PoolVerdict& pool, const rendering::MachineConfig& from, const Objects& objects,
                  Pending& pending) {
  std::vector<fragments::InputFile> files;
  files.reserve(pool.sources.wanted.size());
  for (const auto& name : pool.sources.wanted) files.push_back({name, objects.machine_config(name), true});
  fragments::Inputs inputs;
  read_inputs(files, inputs);
  rendering::Fragment base;
  fragments::read_base(from, base);
  const auto note = [&, all = fragments::sources_of_changes({&base}, select_all(inputs))](const std::string& subject) {
    auto& names = pending.sources[subject];
    if (!all.contains(subject)) return;
    for (const auto& source : all.at(subject)) names.push_back(source.config);
    // Of those that have one path, the last wins.
    if (subject.starts_with('/') && subject.find("/.ssh/") == std::string::npos && names.size() > 1)
      names = {names.back()};
  };
  for (const auto& path : pending.difference.paths) note(path.path);
  for (const auto& field : pending.difference.fields) {
    const bool only_loses = field.added.empty() && !field.removed.empty();
    only_loses ? void(pending.sources[field.field]) : note(field.field);
  }
  if (pool.sources.reached_config != from.name) return;
  std::ranges::copy_if(pool.sources.reached, std::back_inserter(pending.removed),
                       [&](const auto& name) { return std::ranges::count(pool.sources.wanted, name) == 0; });
}

void compare(const PoolVerdict& pool, const std::vector<const Standing*>& nodes, const Objects& objects,
             Pending& pending) {
  const auto from = parsed(objects, pending.from);
  const auto to = parsed(objects, pool.target.config);
  auto& difference = pending.difference = diff::compare_configs(from, to, objects.policy(), diff::Secrets::withhold);
  name_sources(pool, *from, objects, pending);
  if (!difference.refusal.empty()) return;
  auto upstreams = actions_for(lint::changes_to_upstream(*from, *to), objects.policy());
  if (pending.changes_image) {
    const auto reboot = plan::actions_after({{rendering::Change::Subject::os, "the layered image"}}, {});
    for (Actions* each : {&difference.actions, &upstreams}) *each = rendering::merge_actions(*each, reboot);
  }
  for (const Standing* node : nodes) {
    const Actions& own = node->daemon == Daemon::agent ? difference.actions : upstreams;
    pending.drains += has_action(own, Action::Type::drain) && !node->is_single_node ? 1 : 0;
    pending.reboots += has_action(own, Action::Type::reboot) ? 1 : 0;
    const auto is_alike = [](const Action& a, const Action& b) { return describe(a) == describe(b); };
    if (!std::ranges::equal(own, difference.actions, is_alike)) pending.for_upstream = upstreams;
  }
}

}  // namespace

std::vector<Pending> find_pending(const PoolVerdict& pool, const Objects& objects) {
  const PoolTarget& target = pool.target;
  std::map<std::pair<std::string, bool>, std::vector<const Standing*>> behind;
  for (const Standing& node : pool.nodes) {
    // A layered pool builds an image of each config, which may not be there yet.
    const bool is_old = node.current != target.config;
    const bool changes_image = target.is_layered
                                   ? is_old || node.current_image != target.image.value_or(node.current_image)
                                   : !node.current_image.empty();
    if (!node.current.empty() && !target.config.empty() && (is_old || changes_image))
      behind[{node.current, changes_image}].push_back(&node);
  }
  std::vector<Pending> all;
  for (const auto& [at, nodes] : behind) {
    Pending pending{.from = at.first, .changes_image = at.second};
    for (const Standing* node : nodes) pending.nodes.push_back(node->node);
    all.push_back(pending);
    try {
      compare(pool, nodes, objects, pending);
      all.back() = std::move(pending);
    } catch (const std::runtime_error& error) {
      all.back().error = fit_to_show(error.what());
    }
  }
  return all;
}

}  // namespace mcd::pool
