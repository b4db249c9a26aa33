#include "tests/simulation/catalog.hpp"

#include <algorithm>

namespace simulation {

namespace {

const std::string service = "iri-registry.service";

void render(Spec& spec) {
  rendering::MachineConfig config{.name = spec.name, .units = {{service}}, .os = {.image = spec.os}, .json = spec.name};
  for (int path = 0; path < path_count; ++path) {
    const auto& name = path_names.at(path);
    auto content = std::to_string(spec.contents.at(path));
    if (path == reboots && spec.contents[reboots] == sets_the_kernel_up) content = "#!/bin/sh\nmodprobe one";
    config.files.push_back({name, content});
    spec.entries[name] = {.path = name, .data = plan::make_data(content)};
  }
  std::ranges::sort(config.files, {}, &rendering::File::path);
  if (spec.flaw == ConfigFlaw::unreconcilable) config.provisioning["storage.disks"] = "[{}]";
  spec.config = std::make_shared<const rendering::MachineConfig>(std::move(config));
}

}  // namespace

const std::vector<Spec>& catalog() {
  static const auto specs = [] {
    std::vector<Spec> made{
        {"base", {0, 0, 0, 0}},
        {"quiet", {1, 0, 0, 0}},
        {"restarting", {0, 1, 0, 0}},
        {"draining", {0, 0, 1, 0}},
        {"rebooting", {0, 0, 0, 1}},
        {"rebooting-too", {1, 1, 0, 1}},
        {"new-os", {0, 0, 0, 2}, "second"},
        {"new-os-too", {1, 1, 0, 2}, "second"},
        {"only-os", {0, 0, 0, 0}, "third"},
        {"bad-restart", {2, broken, 0, 0}},
        {"bad-drain", {0, 0, broken, 0}},
        {"crash-loop", {0, crashing, 0, 0}},
        {"bad-kubelet", {0, 0, 0, kubelet_fails}},
        {"bad-network", {0, 0, 0, network_fails}, "second"},
        {"bad-sshd", {0, 0, 0, sshd_fails}},
        {"bad-job", {0, 0, 0, job_fails}},
        {"sick-os", {0, 0, 0, 7}, "sick", OsFlaw::breaks_the_service},
        {"unpullable", {0, 0, 0, 3}, "unpullable", OsFlaw::cannot_be_pulled},
        {"unstageable", {0, 0, 0, 4}, "unstageable", OsFlaw::cannot_be_staged},
        {"unfinalized", {0, 2, 0, 5}, "unfinalized", OsFlaw::is_not_finalized},
        {"no-argument", {0, 0, 0, 6}, "no-argument", OsFlaw::boots_without_its_argument},
        {"impossible", {3, 0, 0, 0}, "first", OsFlaw::none, ConfigFlaw::unreconcilable},
        {"missing", {4, 0, 0, 0}, "first", OsFlaw::none, ConfigFlaw::missing},
    };
    std::ranges::for_each(made, render);
    return made;
  }();
  return specs;
}

const Spec& spec_named(const std::string& name) {
  const auto& specs = catalog();
  return specs.at(std::find_if(specs.begin(), specs.end(), [&](const Spec& spec) { return spec.name == name; }) -
                  specs.begin());
}

OsFlaw flaw_of_os(const std::string& os) {
  const auto& specs = catalog();
  const auto found = std::find_if(specs.begin(), specs.end(), [&](const Spec& spec) { return spec.os == os; });
  return found == specs.end() ? OsFlaw::none : found->os_flaw;
}

const rendering::DisruptionPolicy& disruption_policy() {
  using rendering::Action;
  static const Action restart{Action::Type::restart, service};
  static const rendering::DisruptionPolicy policy{{{path_names[quiet], {Action()}},
                                                   {path_names[restarts], {restart}},
                                                   {path_names[drains], {{Action::Type::drain}, restart}}}};
  return policy;
}

}  // namespace simulation
