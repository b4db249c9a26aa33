#include "rendering/disruption.hpp"
#include "rendering/quadlet.hpp"
#include "rendering/reconcile.hpp"
#include "rendering/registries.hpp"
#include "rendering/whole_config.hpp"
#include "tests/rendering/examples.hpp"

using namespace mcd::rendering;
using namespace mcd::rendering::examples;
using Catch::Contains;
using Strings = std::vector<std::string>;
using Subject = Change::Subject;

namespace {

std::string refusal(const MachineConfig* current, const MachineConfig& wanted,
                    const std::set<std::string>& overrides = {}) {
  try {
    check_reconcilable(current, wanted, overrides);
  } catch (const Unreconcilable& error) {
    return error.what();
  }
  return "";
}

std::string refusal(const std::string& from, const std::string& to, const std::set<std::string>& overrides = {}) {
  const MachineConfig current = config(from);
  return refusal(&current, config(to), overrides);
}

Strings described(const std::vector<Action>& actions) {
  Strings lines;
  for (const Action& action : actions) {
    lines.push_back(std::string(to_string(action.type)) + (action.service.empty() ? "" : " ") + action.service);
  }
  return lines;
}

std::vector<Action> for_paths(const Strings& paths, const DisruptionPolicy& policy = default_disruption_policy()) {
  std::vector<Change> changes;
  for (const std::string& path : paths) changes.push_back({.name = path});
  return actions_for(changes, policy);
}

const Strings reboot = {"drain", "reboot"};
const std::string policy_json = "/etc/containers/policy.json";
const std::string user_bundle = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt";

}  // namespace

TEST_CASE("changes list paths, then units, passwd and the OS") {
  const MachineConfig from = config("storage: {files: [{path: /same}, {path: /mode}, {path: /kind}, {path: /gone}]}, " +
                                        units("{name: same.service}, {name: b.service}") + ", " +
                                        users("{name: core, sshAuthorizedKeys: [a]}"),
                                    "3.5.0", "kernelArguments: [a, b], osImageURL: one");
  const MachineConfig to = config(
      "storage: {files: [{path: /mode, mode: 0600}, {path: /same}], directories: [{path: /kind}], "
      "links: [{path: /added, target: x}]}, " +
          units("{name: b.service, enabled: true}, {name: same.service}") + ", " +
          users("{name: core, passwordHash: x}"),
      "3.5.0", "kernelArguments: [b, a], osImageURL: two, kernelType: realtime, extensions: [ipsec]");
  CHECK(changes_between(from, to) == std::vector<Change>{{Subject::path, "/added"},
                                                         {Subject::path, "/gone"},
                                                         {Subject::path, "/kind"},
                                                         {Subject::path, "/mode"},
                                                         {Subject::unit, "b.service"},
                                                         {Subject::passwd, "passwordHash"},
                                                         {Subject::passwd, "sshAuthorizedKeys"},
                                                         {Subject::os, "extensions"},
                                                         {Subject::os, "kernelArguments"},
                                                         {Subject::os, "kernelType"},
                                                         {Subject::os, "osImageURL"}});
}

TEST_CASE("another spelling, or leaving the image unmanaged, is no change") {
  const MachineConfig from = config(files("{filesystem: root, path: /a, contents: {source: 'data:,a'}}"), "2.2.0",
                                    "kernelArguments: [a b], kernelType: default, osImageURL: one");
  const MachineConfig to = config(files("{path: /a, mode: 0644, contents: {source: 'data:;base64,YQ=='}}"), "3.5.0",
                                  "kernelArguments: [a, b]");
  CHECK(changes_between(from, to).empty());
}

TEST_CASE("what only provisioning can set may stay, but not change") {
  const auto [sections, cause] = GENERATE(table<std::string, std::string>({
      {"storage: {disks: [{device: /dev/vdb}]}", "ignition disks section contains changes"},
      {"storage: {filesystems: [{device: /dev/vdb}]}", "ignition filesystems section contains changes"},
      {"storage: {raid: [{name: a}]}", "ignition raid section contains changes"},
      {"kernelArguments: {shouldExist: [a]}", "ignition kargs section contains changes"},
      {"passwd: {groups: [{name: a}]}", "ignition Passwd Groups section contains changes"},
      {users("{name: bob}"), "unsupported changes: non-core user"},
      {users("{name: core}"), "user must be core and have 1 or more sshKeys"},
      {users("{name: core, passwordHash: x, shell: /bin/sh}"), "SSH keys and password hash are not reconcilable"},
  }));
  CHECK_THAT(refusal("", sections),
             Catch::StartsWith("can't reconcile config example with example: ") && Contains(cause));
  CHECK(refusal(sections, sections).empty());
  CHECK(refusal(nullptr, config(sections)).empty());
}

TEST_CASE("users may change only to none, or to core alone") {
  const std::string both = users("{name: bob}, {name: core, sshAuthorizedKeys: [a]}");
  CHECK(refusal(both, "").empty());
  CHECK(refusal(both, users("{name: core, sshAuthorizedKeys: [b]}")).empty());
  CHECK_THAT(refusal(both, users("{name: bob}, {name: core, sshAuthorizedKeys: [b]}")), Contains("non-core user"));
}

TEST_CASE("directories, links, luks and overridden storage may change") {
  CHECK(refusal("", "storage: {directories: [{path: /a}], links: [{path: /b, target: a}], luks: [{name: a}]}").empty());
  const std::string storage = "storage: {disks: [{device: a}], filesystems: [{device: a}], raid: [{name: a}]}";
  CHECK(refusal("", storage, {"Disks", "FileSystems", "Raid"}).empty());
  CHECK_THAT(refusal("", storage, {"Disks"}), !Contains("disks") && Contains("filesystems") && Contains("raid"));
}

TEST_CASE("every cause is named, and a node can leave a config that it could never enter") {
  const MachineConfig plain = config("");
  const MachineConfig bad =
      config(files("{path: /a, append: [{source: 'data:,a'}]}, {path: /b, mode: 644}, "
                   "{path: /run/machine-config-daemon-force}"));
  CHECK_THAT(refusal(nullptr, bad), Contains("ignition file /a includes append") && Contains("invalid mode 01204") &&
                                        Contains("cannot create /run/machine-config-daemon-force via Ignition"));
  CHECK(refusal(&bad, plain).empty());
  CHECK_THAT(refusal(&plain, config("", "3.5.0", "fips: true")), Contains("refusing to modify FIPS"));
  CHECK_THAT(refusal(&plain, config(files("{filesystem: root, path: /a, append: true}"), "2.2.0")), Contains("append"));
}

TEST_CASE("the default policy avoids a reboot only for what it lists") {
  CHECK(for_paths({}).empty());
  CHECK(for_paths({"/var/lib/kubelet/config.json", "/etc/nmstate/openshift/a/b.yml"}).empty());
  CHECK(described(for_paths({"/etc/nmstate/openshift-x"})) == reboot);
  CHECK(for_paths({policy_json, "/etc/crio/policies/a"}) ==
        std::vector<Action>{{Action::Type::reload, "crio.service", {policy_json, "/etc/crio/policies/a"}}});
  CHECK(for_paths({policy_json, "/etc/a"}) ==
        std::vector<Action>{{Action::Type::drain, "", {"/etc/a"}}, {Action::Type::reboot, "", {"/etc/a"}}});

  const auto for_change = [](Subject subject, const char* name) {
    return described(actions_for({{subject, name}}, default_disruption_policy()));
  };
  CHECK(for_change(Subject::passwd, "sshAuthorizedKeys").empty());
  CHECK(for_change(Subject::unit, "iri-registry.service") == Strings{"daemon-reload", "restart iri-registry.service"});
  CHECK(for_change(Subject::unit, "a.service") == reboot);
  CHECK(for_change(Subject::os, "kernelArguments") == reboot);
}

TEST_CASE("dropping a repeated action keeps the order that each rule asks for") {
  CHECK(
      described(for_paths({"/etc/kubernetes/credential-providers/a",
                           "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf"})) ==
      Strings{"daemon-reload", "restart kubelet.service"});
  const std::vector<Action> crio = {{Action::Type::restart, "crio.service"}};
  const Strings trust_first = {"restart coreos-update-ca-trust.service", "restart crio.service"};
  CHECK(described(merge_actions(crio, for_paths({user_bundle}))) == trust_first);
  CHECK(described(merge_actions(for_paths({user_bundle}), {for_paths({user_bundle}).at(0)})) == trust_first);
  CHECK(described(merge_actions(crio, {{Action::Type::drain}})) == Strings{"drain", "restart crio.service"});
  CHECK(described(merge_actions(for_paths({"/etc/a"}), crio)) == reboot);
}

TEST_CASE("a rule's own order holds, with its repeats") {
  const Action reload{Action::Type::daemon_reload};
  const Action generate{Action::Type::restart, "generate.service"};
  const Action app{Action::Type::restart, "app.service"};
  DisruptionPolicy policy;
  policy.paths = {{"/once", {generate, reload, app}}, {"/twice", {reload, generate, reload, app}}};
  const Strings once{"restart generate.service", "daemon-reload", "restart app.service"};
  CHECK(described(for_paths({"/once/a", "/once/b"}, policy)) == once);
  CHECK(described(for_paths({"/twice/a", "/twice/b"}, policy)) == Strings{"daemon-reload", once[0], once[1], once[2]});
}

TEST_CASE("a changed unit is read again before any action, whatever the rules say") {
  const Action generate{Action::Type::restart, "generate.service"};
  DisruptionPolicy policy;
  policy.paths = {{"/a", {generate, {Action::Type::daemon_reload}}}};
  policy.units = {{"generate.service", {generate}}, {"quiet.service", {Action()}}};
  const Change unit{Subject::unit, "generate.service"};
  CHECK(described(actions_for({unit}, policy)) == Strings{"daemon-reload", "restart generate.service"});
  CHECK(described(actions_for({{Subject::unit, "quiet.service"}}, policy)) == Strings{"daemon-reload"});
  CHECK(described(actions_for({{Subject::path, "/a"}, unit}, policy)) ==
        Strings{"daemon-reload", "restart generate.service", "daemon-reload"});
}

TEST_CASE("a quadlet's or a unit's file is read again before its service restarts") {
  const std::string folder = "/etc/containers/systemd/";
  CHECK(service_of_quadlet(folder + "shop/web.container") == "web.service");
  CHECK(service_of_quadlet(folder + "web.container.d/10-image.conf") == "web.service");
  CHECK(service_of_quadlet(folder + "web.pod") == "web-pod.service");
  for (const char* other : {"web.env", "users/web.container", "container.d/all.conf"})
    CHECK_FALSE(service_of_quadlet(folder + other));

  DisruptionPolicy policy;
  policy.paths = {{"/etc", {{Action::Type::restart, "web.service"}}}};
  for (const auto& path : {folder + "web.container", std::string("/etc/systemd/system/web.service.d/a.conf")}) {
    CHECK(described(actions_for({{Subject::path, path}}, policy)) == Strings{"daemon-reload", "restart web.service"});
  }
  CHECK(described(actions_for({{Subject::path, folder + "web.env"}}, policy)) == Strings{"restart web.service"});
}

TEST_CASE("action names round-trip") {
  for (const char* name : {"drain", "daemon-reload", "reload", "restart", "reboot"}) {
    CHECK(to_string(action_type_from(name).value()) == name);
  }
  CHECK(action_type_from("reboot") == Action::Type::reboot);
  CHECK_FALSE(action_type_from("Reboot"));
}

TEST_CASE("a policy's spec lies over the defaults, and its status replaces them") {
  const std::string spec = R"(
kind: MachineConfiguration
spec:
  irreconcilableValidationOverrides: {storage: [Disks]}
  nodeDisruptionPolicy:
    sshkey: {actions: [{type: Restart, restart: {serviceName: sshd.service}}]}
    units: [{name: a.service, actions: [{type: DaemonReload}]}]
    files:
      - {path: /etc/a/, actions: [{type: Reload, reload: {serviceName: a}}, {type: Drain}]}
      - {path: /etc/a/b, actions: [{type: None}]}
      - {path: /etc/crio/policies, actions: [{type: Reboot}]}
)";
  const DisruptionPolicy policy = parse_disruption_policy(spec, "in");
  CHECK(policy.storage_overrides == std::set<std::string>{"Disks"});
  CHECK(described(policy.passwd) == Strings{"restart sshd.service"});
  CHECK(described(policy.units.at("a.service")) == Strings{"daemon-reload"});
  CHECK(described(for_paths({"/etc/a/c"}, policy)) == Strings{"drain", "reload a.service"});
  CHECK(for_paths({"/etc/a/b/c"}, policy).empty());
  CHECK(described(for_paths({"/etc/crio/policies/a"}, policy)) == reboot);
  CHECK(described(for_paths({policy_json}, policy)) == Strings{"reload crio.service"});

  const DisruptionPolicy merged = parse_disruption_policy(
      spec + "status: {nodeDisruptionPolicyStatus: {clusterPolicies: {files: [{path: /b, actions: [{type: None}]}]}}}",
      "in");
  CHECK(for_paths({"/b"}, merged).empty());
  CHECK(described(for_paths({policy_json}, merged)) == reboot);
}

TEST_CASE("a broken policy is refused with its field") {
  const auto parse = [](const std::string& rule) {
    return parse_disruption_policy("spec: {nodeDisruptionPolicy: {files: [{path: /a, " + rule + "}]}}", "in");
  };
  CHECK_THROWS_WITH(parse("actions: [{type: Nap}]"), Contains("files[0].actions[0].type (in \"/a\"): unknown action"));
  CHECK_THROWS_WITH(parse("actions: [{type: Restart}]"), Contains("restart.serviceName (in \"/a\"): is required"));
  CHECK_THROWS_WITH(parse("action: [{type: Reboot}]"), Contains("actions (in \"/a\"): is required"));
  CHECK_THROWS_WITH(parse_disruption_policy(text(""), "in"), Contains("expected MachineConfiguration"));
}

TEST_CASE("registries.conf drains unless it only gains ways to pull by digest") {
  const std::string search = "unqualified-search-registries = ['a', 'b']\n";
  const std::string registry = "[[registry]]\nlocation = 'r'\n";
  const std::string mirror = "[[registry.mirror]]\nlocation = 'm'\n";
  const std::string by_digest = "pull-from-mirror = 'digest-only'\n";
  const std::string all_by_digest = "mirror-by-digest-only = true\n";
  const auto [before, after, drain] = GENERATE_COPY(table<std::string, std::string, bool>({
      {search, "# A comment.\n" + search, false},
      {search, "unqualified-search-registries = ['a', 'b', 'c']", false},
      {search, "unqualified-search-registries = ['b', 'a']", true},
      {search, "", true},
      {"", registry, true},
      {"", registry + all_by_digest, false},
      {"", registry + mirror + by_digest, false},
      {"", registry + all_by_digest + mirror, true},
      {registry, "", true},
      {registry, registry + "blocked = true", true},
      {registry, registry + "insecure = true", true},
      {registry, registry + "prefix = 'r'", true},
      {registry, registry + mirror, true},
      {registry, registry + mirror + by_digest, false},
      {registry, registry + all_by_digest + mirror, false},
      {registry + mirror, registry, true},
      {registry + mirror, registry + mirror + by_digest, false},
      {registry + mirror + by_digest, registry + mirror, true},
      {"", "not toml", true},
      {search, "# Café.\n" + search, false},
      {"", "é = 1", true},
      {"", "[!]", true},
      {"", "a = [}", true},
      {"", "registry = 1", true},
      {"", repeated("a.", 100'000) + "a = 1", true},
  }));
  CAPTURE(before, after.substr(0, 200));
  CHECK(registries_change_needs_drain(before, after) == drain);

  MachineConfig from;
  MachineConfig to;
  from.files = {{registries_conf, before}};
  to.files = {{registries_conf, after}};
  CHECK(described(actions_for(changes_between(from, to), default_disruption_policy())) ==
        (drain ? Strings{"drain", "reload crio.service"} : Strings{"reload crio.service"}));
}

TEST_CASE("a config with no Ignition config is valid, but not as the one that a cluster hands a node") {
  const auto fragment = mcd::rendering::parse_machine_config("spec: {kernelArguments: [quiet]}", "in.yaml");
  CHECK(fragment.os.kernel_arguments == std::vector<std::string>{"quiet"});
  CHECK_THROWS_WITH(require_ignition(fragment), "in.yaml: spec.config: is required in a rendered config");
  CHECK_NOTHROW(require_ignition(mcd::rendering::examples::config("")));
}
