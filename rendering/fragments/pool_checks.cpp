#include "rendering/fragments/pool_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::Field;
using rendering::in_quotes;

void check_unit_name(const Field& field) {
  const std::string& name = field.text();
  const auto dot = name.rfind('.');
  constexpr std::string_view types =
      "service socket device mount automount swap target path timer snapshot slice scope";
  if (field.present() && (dot == std::string::npos || !rendering::has_word(types, name.substr(dot + 1))))
    field.fail("must end in the unit's type, such as .service, or the API server refuses the whole policy");
}

void check_actions(const Field& actions) {
  actions.each([&](const Field& action) {
    const std::string& type = action["type"].text();
    if (type == "Special") action["type"].fail("is only for the cluster's own rules");
    if ((type == "Reboot" || type == "None") && actions.size() > 1)
      action["type"].fail("must be its rule's only action");
    for (const char* verb : {"reload", "restart"}) check_unit_name(action[verb]["serviceName"]);
  });
}

// The generated MachineConfigs are named 99-POOL-generated-..., and the last name wins.
void check_overridden_paths(Inputs& inputs, const std::string& pool) {
  const auto generated = generated_changes({}, inputs, pool);
  for (const Fragment* fragment : select_pool(inputs, pool)) {
    if (fragment->origin.is_generated || fragment->origin.config >= fmt::format("99-{}-generated", fragment->role()))
      continue;
    for (const Value& file : fragment->spec["config"]["storage"]["files"].items) {
      const std::string& path = file["path"].text;
      const auto by = generated.sources.find(path);
      // These two are generated in every cluster.
      const bool is_always = path == rendering::registries_conf || path == "/etc/containers/policy.json";
      const bool is_by_name = path == "/etc/kubernetes/kubelet.conf" || path == "/etc/containers/storage.conf";
      if (is_always || (is_by_name && by != generated.sources.end())) {
        inputs.problems.add(
            Rule::overridden, file.place,
            fmt::format("{} is overridden by a MachineConfig that OpenShift generates, whose name sorts later; {}",
                        in_quotes(path),
                        is_always ? "set it through a mirror set, an image policy or the Image"
                                  : "set it in " + in_quotes(by->second.front().config)));
      }
    }
  }
}

}  // namespace

void check_policy_as_api_server(const Field& object) {
  constexpr std::size_t most_rules = 50;
  const Field name = object["metadata"]["name"];
  if (name.present() && name.text() != "cluster") name.fail("must be cluster, since a cluster uses no other");
  const Field policy = object["spec"]["nodeDisruptionPolicy"];
  for (const char* list : {"files", "units"}) {
    if (policy[list].size() > most_rules) policy[list].fail(fmt::format("has more than {} rules", most_rules));
    policy[list].each([](const Field& rule) {
      check_unit_name(rule["name"]);
      check_actions(rule["actions"]);
    });
  }
  check_actions(policy["sshkey"]["actions"]);
}

void check_max_unavailable(const Field& field) {
  const std::string& text = field.value().text;
  const bool is_percentage =
      text.size() > 1 && text.ends_with('%') && text.find_first_not_of("0123456789") == text.size() - 1;
  if (!text.empty() && !is_percentage && !text.starts_with('$'))
    field.fail("must be a number with no quotes, or a percentage, or the pool never updates");
}

void check_pools(Inputs& inputs) {
  for (const Pool& pool : inputs.pools) {
    const auto takes = [&](const char* role) { return matches(pool.selector, {{rendering::role_label, role}}); };
    if (!takes("worker") && !takes("master") && !takes("arbiter")) {
      inputs.problems.add(
          Rule::controller, pool.file, pool.line,
          fmt::format("the pool {} does not select the role worker, so its nodes would lose their kubelet and CRI-O",
                      in_quotes(pool.name)));
    }
  }
  for (const Fragment& fragment : inputs.fragments) {
    const std::string role = fragment.role();
    const auto nearest = rendering::nearest_word(role, {"master", "worker"});
    const auto takes_it = [&](const Pool& pool) { return matches(pool.selector, fragment.labels); };
    if (role == nearest.word || nearest.distance > 1 || std::ranges::any_of(inputs.pools, takes_it)) continue;
    inputs.problems.add(
        Rule::suspect, fragment.place(),
        fmt::format("no pool here selects the role {}; did you mean {}?", in_quotes(role), nearest.word));
  }
  for (const std::string& pool : pools_of(inputs)) check_overridden_paths(inputs, pool);
}

}  // namespace mcd::fragments
