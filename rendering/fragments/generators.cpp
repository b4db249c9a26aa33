#include "rendering/fragments/generators.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "rendering/delta.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::make_text;

enum class Scope { selected, every_pool, workers };

struct Effect {
  std::string_view kind;
  std::string_view fields;  // Each a path from the object's top, with a / between its keys.
  const char* subject;      // A path on the node, or a field of the rendered config.
  Scope scope = Scope::every_pool;
};

constexpr const char* kubelet_conf = "/etc/kubernetes/kubelet.conf";
constexpr const char* signature_policy = "/etc/containers/policy.json";
constexpr const char* sigstore = "/etc/containers/registries.d/sigstore-registries.yaml";
constexpr const char* user_ca = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt";
constexpr const char* pull_secret = "/var/lib/kubelet/config.json";
constexpr const char* cloud_conf = "/etc/kubernetes/cloud.conf";
constexpr const char* kernel_arguments = "kernelArguments";
using rendering::registries_conf;

constexpr std::array effects = std::to_array<Effect>({
    {"KubeletConfig", "spec/kubeletConfig spec/tlsSecurityProfile", kubelet_conf, Scope::selected},
    {"KubeletConfig", "spec/logLevel", "/etc/systemd/system/kubelet.service.d/20-logging.conf", Scope::selected},
    {"KubeletConfig", "spec/autoSizingReserved spec/kubeletConfig/systemReserved", "/etc/node-sizing-enabled.env",
     Scope::selected},
    {"ContainerRuntimeConfig", "spec/containerRuntimeConfig", "/etc/crio/crio.conf.d/01-ctrcfg-*", Scope::selected},
    {"ContainerRuntimeConfig", "spec/containerRuntimeConfig/overlaySize", "/etc/containers/storage.conf",
     Scope::selected},
    {"ImageContentSourcePolicy", "spec/repositoryDigestMirrors", registries_conf},
    {"ImageDigestMirrorSet", "spec/imageDigestMirrors", registries_conf},
    {"ImageTagMirrorSet", "spec/imageTagMirrors", registries_conf},
    {"Image", "spec/registrySources/insecureRegistries spec/registrySources/blockedRegistries", registries_conf},
    {"Image", "spec/registrySources/allowedRegistries spec/registrySources/blockedRegistries", signature_policy},
    {"Image", "spec/registrySources/containerRuntimeSearchRegistries",
     "/etc/containers/registries.conf.d/01-image-searchRegistries.conf"},
    {"ClusterImagePolicy", "spec", signature_policy},
    {"ClusterImagePolicy", "spec/scopes", sigstore},
    {"ImagePolicy", "spec metadata/namespace", "/etc/crio/policies/*.json"},
    {"ImagePolicy", "spec/scopes", sigstore},
    {"Node", "spec/cgroupMode", kernel_arguments},
    {"Node", "spec/workerLatencyProfile", kubelet_conf, Scope::workers},
    {"APIServer", "spec/tlsSecurityProfile", kubelet_conf},
    {"FeatureGate", "spec/featureSet spec/customNoUpgrade", kubelet_conf},
    {"Proxy", "spec/httpProxy spec/httpsProxy spec/noProxy", "/etc/mco/proxy.env"},
    {"Proxy", "spec/trustedCA/name", user_ca},
    {"ConfigMap", "data/ca-bundle.crt", user_ca},
    {"ConfigMap", "data/config", cloud_conf},
    {"Infrastructure", "spec/cloudConfig/name spec/cloudConfig/key spec/platformSpec/aws/serviceEndpoints", cloud_conf},
    {"Infrastructure",
     "spec/platformSpec/baremetal/apiServerInternalIPs spec/platformSpec/baremetal/ingressIPs"
     " spec/platformSpec/openstack/apiServerInternalIPs spec/platformSpec/openstack/ingressIPs"
     " spec/platformSpec/vsphere/apiServerInternalIPs spec/platformSpec/vsphere/ingressIPs",
     "/etc/kubernetes/manifests/coredns.yaml"},
    {"Secret", "data stringData", pull_secret},
    {"SealedSecret", "spec", pull_secret},
    {"ExternalSecret", "spec", pull_secret},
    {"PerformanceProfile", "spec metadata/annotations", kernel_arguments, Scope::selected},
    {"PerformanceProfile", "spec/cpu spec/numa metadata/annotations/kubeletconfig.experimental", kubelet_conf,
     Scope::selected},
    {"Tuned", "spec/profile", kernel_arguments, Scope::selected},
});

const Value& value_at(const Value& object, std::string_view path) {
  const auto slash = path.find('/');
  return slash == std::string_view::npos ? object[path]
                                         : value_at(object[path.substr(0, slash)], path.substr(slash + 1));
}

// Only as much of registries.conf as the rule for a drain reads. It goes by the registries' order, as here.
using Registries = std::map<std::string, std::string>;

void add_registries(const Value& object, Registries& settings, Registries& mirrors) {
  const auto toml = [](const Value& value) { return json_text_of(make_text(value.text)); };
  const Value& spec = object["spec"];
  for (const auto& [list, key] :
       {std::pair("insecureRegistries", "insecure"), std::pair("blockedRegistries", "blocked")}) {
    for (const Value& name : spec["registrySources"][list].items)
      settings[toml(name)] += fmt::format("{} = true\n", key);
  }
  const auto list = list_of_mirrors(object["kind"].text);
  for (const Value& entry : spec[list].items) {
    if (entry["mirrors"].items.empty()) continue;
    std::string& own = settings[toml(entry["source"])];
    if (entry["mirrorSourcePolicy"].text == "NeverContactSource" && own.find("blocked") == std::string::npos)
      own += "blocked = true\n";
    for (const Value& mirror : entry["mirrors"].items) {
      const auto text = fmt::format("[[registry.mirror]]\nlocation = {}\npull-from-mirror = \"{}-only\"\n",
                                    toml(mirror), list == "imageTagMirrors" ? "tag" : "digest");
      if (std::string& all = mirrors[toml(entry["source"])]; all.find(text) == std::string::npos) all += text;
    }
  }
}

// A profile may include those of other Tuned objects.
void add_included_profiles(const Inputs& inputs, std::string& said) {
  std::set<std::string> added;
  for (std::size_t size = 0; std::exchange(size, said.size()) != said.size();) {
    for (const Generator& generator : inputs.generators) {
      for (const Value& profile : generator.object["spec"]["profile"].items) {
        const std::string& name = profile["name"].text;
        if (said.find(name) != std::string::npos && added.insert(name).second) said += boot_settings_of(profile);
      }
    }
  }
}

std::string said_by(const Value& object, const Effect& effect, const Inputs& inputs) {
  std::string said;
  for (const auto field : rendering::words_of(effect.fields)) {
    const Value& value = value_at(object, field);
    if (effect.kind == "Tuned") {
      for (const Value& profile : value.items) said += profile["name"].text + '\n' + boot_settings_of(profile);
      add_included_profiles(inputs, said);
      for (Value rule : object["spec"]["recommend"].items) {
        rule.take("operand");  // It is for the TuneD daemon alone.
        said += json_text_of(rule);
      }
    } else if (field == "metadata/annotations") {
      for (const Value& note : value.items) {
        if (note.key.starts_with("performance.openshift.io/")) said += fmt::format("{}={}\n", note.key, note.text);
      }
    } else if (value && (value.type != Value::Type::text || !value.text.empty())) {
      said += fmt::format("{}={}\n", field, json_text_of(value));
    }
  }
  return said;
}

// Unset when the pool that has the wanted labels is not among the inputs.
std::optional<std::set<std::string>> pools_selected_by(const Generator& generator,
                                                       const std::map<std::string, Labels>& pool_labels) {
  const Value& spec = generator.object["spec"];
  std::set<std::string> pools;
  if (generator.object["kind"].text == "Tuned") {
    for (const Value& rule : spec["recommend"].items) {
      const Value& role = rule["machineConfigLabels"][rendering::role_label];
      if (role) pools.insert(role.text);
      if (!role && !rule["machineConfigLabels"].items.empty()) return std::nullopt;
    }
    return pools;
  }
  if (generator.selector.empty() && generator.object["kind"].text != "PerformanceProfile") return pools;
  for (const auto& [name, labels] : pool_labels) {
    if (matches(generator.selector, labels)) pools.insert(name);
  }
  for (const LabelRequirement& term : generator.selector) {
    if (term.key.starts_with(pool_label) && !term.is_negated()) pools.insert(term.key.substr(pool_label.size()));
    if (term.key == rendering::role_label && !term.is_negated()) pools.insert(term.values.begin(), term.values.end());
  }
  for (const Value& label : spec["nodeSelector"].items) {
    if (pools.empty() && label.key.starts_with(node_role_label)) pools.insert(label.key.substr(node_role_label.size()));
  }
  return pools.empty() ? std::nullopt : std::optional(pools);
}

struct Generated {
  std::map<std::string, Source> parts;  // By what each object says.
  std::string text;                     // Of registries.conf.
  std::set<std::string> guessed;        // The parts whose pools are unknown.
};

std::map<std::string, Generated> generated_for(const Inputs& inputs, const std::string& pool) {
  std::map<std::string, Generated> generated;
  Registries settings;
  Registries mirrors;
  auto labels = labels_of_pools(inputs);
  for (const Generator& generator : inputs.generators) {
    const Value& object = generator.object;
    const std::string& name = object["metadata"]["name"].text;
    add_registries(object, settings, mirrors);
    for (const Effect& effect : effects) {
      if (effect.kind != object["kind"].text) continue;
      const auto pools = effect.scope == Scope::selected  ? pools_selected_by(generator, labels)
                         : effect.scope == Scope::workers ? std::optional(std::set<std::string>{"worker"})
                                                          : std::optional(std::set{pool});
      if (pools && !pools->contains(pool) && !(pools->contains("worker") && inherits_from_workers(pool))) continue;
      auto said = said_by(object, effect, inputs);
      if (said.empty()) continue;
      if (!pools) said += json_text_of(object["spec"]["machineConfigPoolSelector"]);
      // The pool may have the label from elsewhere, or may be about to get it.
      if (effect.scope == Scope::selected && pools) {
        const auto own = pools->contains(pool) ? pool : "worker";
        if (!matches(generator.selector, labels[own])) said += "if its pool is labelled";
      }
      const auto part = fmt::format("{} {}\n{}", effect.kind, rendering::in_quotes(name), said);
      generated[effect.subject].parts[part] = {generator.file, generator.line, name};
      if (!pools) generated[effect.subject].guessed.insert(part);
    }
  }
  for (const auto& [location, own] : settings)
    generated[registries_conf].text +=
        fmt::format("[[registry]]\nlocation = {}\n{}{}", location, own, mirrors[location]);
  return generated;
}

}  // namespace

std::string boot_settings_of(const Value& profile) {
  std::string kept;
  std::string_view section;
  for (std::string_view rest = profile["data"].text; !rest.empty();) {
    auto line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (line.starts_with('[')) section = line.substr(0, line.find(']'));
    const bool counts = section == "[bootloader" || section == "[variables" || line.starts_with("include") ||
                        line.starts_with("cmdline");
    if (counts && !line.empty() && !line.starts_with('#')) kept += fmt::format("{}\n", line);
  }
  return kept;
}

std::string_view list_of_mirrors(std::string_view kind) {
  const auto* effect = std::ranges::find(effects, kind, &Effect::kind);
  return effect != effects.end() && effect->fields.ends_with("Mirrors")
             ? effect->fields.substr(effect->fields.find('/') + 1)
             : "";
}

bool is_modelled(const std::string& kind) { return std::ranges::count(effects, kind, &Effect::kind) > 0; }

std::set<std::string> pools_of_generators(const Inputs& inputs) {
  const auto labels = labels_of_pools(inputs);
  std::set<std::string> pools;
  for (const Generator& generator : inputs.generators) {
    const auto* effect = std::ranges::find(effects, generator.object["kind"].text, &Effect::kind);
    const auto selected = effect->scope == Scope::selected ? pools_selected_by(generator, labels) : std::nullopt;
    pools.merge(selected.value_or(std::set<std::string>{"master", "worker"}));
  }
  return pools;
}

GeneratedChanges generated_changes(const Inputs& before, const Inputs& after, const std::string& pool) {
  auto old = generated_for(before, has_pool(before, after, pool) ? pool : "worker");
  auto now = generated_for(after, has_pool(after, before, pool) ? pool : "worker");
  for (const auto& item : old) now.try_emplace(item.first);
  GeneratedChanges found;
  for (const auto& [subject, is] : now) {
    const Generated& was = old[subject];
    if (subject == registries_conf && was.text == is.text) continue;
    std::vector<Source> sources;
    for (const auto& [own, other] : {std::pair(&is, &was), std::pair(&was, &is)}) {
      for (auto [part, source] : own->parts) {
        if (other->parts.contains(part)) continue;
        if (own->guessed.contains(part)) {
          found.hints.insert(fmt::format("no input has the pool that {} selects, so it is taken to be any pool",
                                         part.substr(0, part.find('\n'))));
        }
        source.is_removed = own == &was;
        if (std::ranges::count(sources, source.config, &Source::config) == 0) sources.push_back(source);
      }
    }
    if (sources.empty()) continue;
    using Subject = rendering::Change::Subject;
    found.changes.push_back({subject.starts_with('/') ? Subject::path : Subject::os, subject, was.text, is.text});
    found.sources[subject] = std::move(sources);
  }
  return found;
}

}  // namespace mcd::fragments
