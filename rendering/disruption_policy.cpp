#include <fmt/core.h>

#include "rendering/disruption.hpp"
#include "rendering/document.hpp"
#include "rendering/field.hpp"
#include "rendering/message.hpp"
#include "rendering/schema.hpp"

namespace mcd::rendering {
namespace {

using Type = Action::Type;

// The API allows 50 rules, and 10 actions in each.
constexpr std::size_t most_rules = 500;
constexpr std::size_t most_actions = 10;

Field bounded(const Field& list, std::size_t limit) {
  if (list.size() > limit) list.fail(fmt::format("has more than {} entries", limit));
  return list;
}

std::string read_service(const Field& field) {
  const std::string& name = field.required_text();
  if (name.find('/') != std::string::npos) field.fail("must not contain a slash");
  return name.find('.') == std::string::npos ? name + ".service" : name;
}

Action read_action(const Field& action) {
  const Field field = action["type"];
  const std::string_view type = field.required_text();
  if (type == "Reload") return {.type = Type::reload, .service = read_service(action["reload"]["serviceName"])};
  if (type == "Restart") return {.type = Type::restart, .service = read_service(action["restart"]["serviceName"])};
  if (type == "None") return {.type = Type::none};
  if (type == "Drain") return {.type = Type::drain};
  if (type == "DaemonReload") return {.type = Type::daemon_reload};
  if (type == "Reboot") return {.type = Type::reboot};
  if (type == "Special") return {.type = Type::special};
  field.fail(
      fmt::format("unknown action {}; expected None, Drain, DaemonReload, Reload, Restart or Reboot", in_quotes(type)));
}

std::vector<Action> read_actions(const Field& list) {
  // Taking a misspelt key for "do nothing" would skip a reboot.
  if (!list.present()) list.fail("is required; use the type None for no action");
  std::vector<Action> actions;
  bounded(list, most_actions).each([&](const Field& action) { actions.push_back(read_action(action)); });
  return actions;
}

void read_rules(const Field& rules, DisruptionPolicy& policy) {
  bounded(rules["files"], most_rules).each([&](const Field& rule) {
    std::string path = rule["path"].required_text();
    while (path.size() > 1 && path.back() == '/') path.pop_back();
    policy.paths[path] = read_actions(rule["actions"]);
  });
  bounded(rules["units"], most_rules).each([&](const Field& rule) {
    policy.units[rule["name"].required_text()] = read_actions(rule["actions"]);
  });
  if (const Field actions = rules["sshkey"]["actions"]; actions.size() != 0) policy.passwd = read_actions(actions);
}

}  // namespace

DisruptionPolicy default_disruption_policy() {
  const auto restart = [](const char* service) { return Action{.type = Type::restart, .service = service}; };
  const Action none{.type = Type::none};
  const Action daemon_reload{.type = Type::daemon_reload};
  const Action reload_crio{.type = Type::reload, .service = "crio.service"};
  const Action update_trust = restart("coreos-update-ca-trust.service");
  const Action restart_kubelet = restart("kubelet.service");
  const Action restart_registry = restart("iri-registry.service");

  DisruptionPolicy policy;
  policy.paths = {
      {"/etc/containers/policy.json", {reload_crio}},
      {registries_conf, {Action{.type = Type::special}}},
      {"/etc/containers/registries.d", {reload_crio}},
      {"/etc/crio/policies", {reload_crio}},
      {"/etc/iri-registry", {restart_registry}},
      {"/etc/kubernetes/credential-providers", {restart_kubelet}},
      {"/etc/machine-config-daemon/no-reboot/containers-gpg.pub", {reload_crio}},
      {"/etc/nmstate/openshift", {none}},
      {"/etc/pki/ca-trust/source/anchors/iri-root-ca.crt", {update_trust}},
      {"/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt", {update_trust, restart("crio.service")}},
      {"/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
       {daemon_reload, restart_kubelet}},
      {"/usr/local/bin/load-registry-image.sh", {restart_registry}},
      {"/var/lib/kubelet/config.json", {none}},
  };
  policy.units["iri-registry.service"] = {daemon_reload, restart_registry};
  policy.passwd = {none};
  return policy;
}

DisruptionPolicy parse_disruption_policy(std::string_view bytes, std::string_view source) {
  const Origin origin{.file = std::string(source)};
  Value document = parse_object(bytes, source, "MachineConfiguration");
  adopt(document, origin);
  Diagnostics diagnostics;
  const Field root(document, diagnostics);
  if (!root["kind"].present() && !root["spec"].present() && !root["status"].present()) {
    root.fail("is not a MachineConfiguration: it has no `spec` and no `status`");
  }
  const Field merged = root["status"]["nodeDisruptionPolicyStatus"]["clusterPolicies"];
  const bool is_merged = merged["files"].size() + merged["units"].size() + merged["sshkey"]["actions"].size() != 0;
  DisruptionPolicy policy = is_merged ? DisruptionPolicy{} : default_disruption_policy();
  read_rules(is_merged ? merged : root["spec"]["nodeDisruptionPolicy"], policy);
  for (std::string& name : root["spec"]["irreconcilableValidationOverrides"]["storage"].texts()) {
    policy.storage_overrides.insert(std::move(name));
  }
  conform(document, root, "MachineConfiguration");
  for (const Diagnostic& each : diagnostics.all()) {
    if (!each.is_error()) policy.warnings.push_back(each.text());
  }
  return policy;
}

}  // namespace mcd::rendering
