#include "daemon/diff/config_difference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "daemon/os/arguments.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "fsops/path.hpp"
#include "rendering/encoding.hpp"
#include "rendering/error.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::diff {
namespace {

using rendering::MachineConfig;

// The same file can be encoded in many ways, so another length proves nothing. It is still the best lead that there is.
plan::Gap gap_between(const plan::Entry& before, const plan::Entry& after) {
  const bool has_other_length = !before.size() && !after.size() && before.redacted_length != after.redacted_length;
  return {before.path, has_other_length ? plan::Gap::Reason::other_length : plan::Gap::Reason::redacted};
}

const rendering::Unfetched* unfetched_at(const MachineConfig& config, const std::string& path) {
  const auto found = std::ranges::find(config.unfetched, path, &rendering::Unfetched::path);
  return found == config.unfetched.end() ? nullptr : &*found;
}

// Whether its hash shows that a remote source holds what the other config has at that path.
bool is_pinned_to(const rendering::Unfetched* own, const MachineConfig& other, const plan::Entry& entry) {
  if (own == nullptr || own->hash.empty() || entry.type != fsops::Type::file) return false;
  if (const auto* theirs = unfetched_at(other, own->path)) return theirs->hash == own->hash;
  if (entry.redacted_length) return false;
  const bool is_long = own->hash.starts_with("sha512-");
  return own->hash.ends_with("-" + (is_long ? rendering::sha512_hex : rendering::sha256_hex)(entry.text()));
}

// A config that was not fetched may add or override anything, unless nothing changes and hashes pin it.
void compare_references(const MachineConfig& from, const MachineConfig& to, ConfigDifference& result) {
  const auto hashes_of = [](const MachineConfig& config) {
    std::vector<std::string> hashes;
    for (const auto& each : config.unfetched) {
      if (each.path.empty()) hashes.push_back(each.hash);
    }
    return hashes;
  };
  const auto hashes = hashes_of(to);
  const bool are_same = hashes == hashes_of(from) && std::ranges::count(hashes, "") == 0;
  if (!are_same || (!hashes.empty() && !result.is_empty())) {
    result.gaps.push_back({"", plan::Gap::Reason::remote, "ignition.config"});
  }
}

// The delta names a unit or the keys. This shows the files that those are, and what cannot be seen of them.
void describe_paths(const plan::Config& from, const plan::Config& to, Secrets secrets, ConfigDifference& result) {
  const std::array configs{from, to};
  const std::array<Version, 2> neither{{{.source = from->name}, {.source = to->name}}};
  std::map<std::string, std::array<Version, 2>> versions;
  std::vector<std::string> warnings;
  for (std::size_t side = 0; side < configs.size(); ++side) {
    for (const auto& entry : plan::entries_of(configs.at(side), nullptr, warnings)) {
      // The keys' directories only follow from the keys.
      if (entry.role == plan::Role::ssh_keys && entry.type == fsops::Type::directory) continue;
      versions.try_emplace(entry.path, neither).first->second.at(side) = version_in(*configs.at(side), entry);
    }
  }
  for (const auto& [path, pair] : versions) {
    const auto* was_remote = unfetched_at(*from, path);
    const auto* is_remote = unfetched_at(*to, path);
    const bool has_remote = was_remote != nullptr || is_remote != nullptr;
    if (auto difference = difference_of(path, pair[0], pair[1], secrets)) {
      if (has_remote) difference->content = PathDifference::Content::unknown;
      result.paths.push_back(std::move(*difference));
    }
    if (is_pinned_to(is_remote, *from, pair[0].entry) || is_pinned_to(was_remote, *to, pair[1].entry)) continue;
    if (is_remote == nullptr && !is_undecided(pair[0], pair[1])) continue;
    result.gaps.push_back(has_remote ? plan::Gap{path, plan::Gap::Reason::remote}
                                     : gap_between(pair[0].entry, pair[1].entry));
  }
}

// A kernel argument can hold a password, as iSCSI's do.
FieldDifference spelled_out(const std::string& field, const rendering::SettingChange& change, Secrets secrets) {
  const auto& [was, now, is_secret] = change;
  if (is_secret && secrets == Secrets::withhold) return {field};
  const auto shown = [&](const std::string& value) {
    return secrets == Secrets::withhold ? secrets::without_credentials(value) : value;
  };
  FieldDifference difference{field, shown(was.value), shown(now.value)};
  for (const auto& item : os::minus(now.items, was.items)) difference.added.push_back(shown(item));
  for (const auto& item : os::minus(was.items, now.items)) difference.removed.push_back(shown(item));
  return difference;
}

std::string refusal_of(const MachineConfig& from, const MachineConfig& to, const rendering::ConfigDelta& delta,
                       const rendering::DisruptionPolicy& policy) {
  try {
    rendering::check_reconcilable(&from, to, policy.storage_overrides, rendering::account_rule_for(&from, to));
    for (const auto& file : to.files) {
      if (file.path == paths::settings) {
        plan::parse_settings(file.content, fmt::format("{} in {}", file.path, to.name));
      }
    }
  } catch (const rendering::Unreconcilable& error) {
    return error.what();
  } catch (const rendering::ConfigError& error) {
    return error.what();
  }
  std::vector<std::string> wrong_hashes;
  for (const auto& hash : to.wrong_hashes) {
    if (!rendering::is_inherited(hash, from, delta)) wrong_hashes.push_back(hash.text());
  }
  return text::joined(wrong_hashes, "; ");
}

void explain_bootstrap(const MachineConfig& served, ConfigDifference& difference) {
  difference.hints.push_back(
      served.name +
      " is what this node was provisioned with. If it is degraded with \"bootstrap generated MC\", the installer and "
      "the cluster rendered from different inputs: make those agree, and the cluster renders that name too");
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> inputs{{
      {"/etc/containers/registries.conf", "the image mirror sets and the Image config"},
      {"/etc/kubernetes/cloud.conf", "the cloud provider's config"},
      {"/etc/kubernetes/kubelet.conf", "the KubeletConfigs, the FeatureGate and the Node config"},
      {"/etc/mco/proxy.env", "the Proxy"},
      {"/etc/pki/ca-trust/source/anchors", "the additional trust bundle"},
      {"/etc/crio", "the ContainerRuntimeConfigs"},
      {"/home/core/.ssh", "the MachineConfigs with SSH keys"},
      {secrets::kubelet_pull_secret, "the cluster's pull secret"},
  }};
  for (const auto& changed : difference.paths) {
    for (const auto& [path, input] : inputs) {
      if (!fsops::is_within(changed.path, path)) continue;
      difference.hints.push_back(fmt::format("{} is usually rendered from {}", changed.path, input));
    }
  }
}

}  // namespace

ConfigDifference compare_configs(const plan::Config& from, const plan::Config& to,
                                 const rendering::DisruptionPolicy& policy, Secrets secrets) {
  const auto delta = rendering::delta_between(*from, *to);
  ConfigDifference difference{.refusal = refusal_of(*from, *to, delta, policy)};
  for (const auto& [field, change] : delta.settings) difference.fields.push_back(spelled_out(field, change, secrets));
  describe_paths(from, to, secrets, difference);
  if (difference.refusal.empty()) {
    difference.actions = plan::actions_after(delta.changes, policy);
  }
  compare_references(*from, *to, difference);

  const auto is_served = [](const plan::Config& config) {
    return ("/" + config->source).ends_with("/" + fsops::name_of(paths::served_config));
  };
  if (from->name != to->name && (is_served(from) || is_served(to))) {
    explain_bootstrap(is_served(from) ? *from : *to, difference);
    if (difference.is_empty() && difference.gaps.empty())
      difference.hints.emplace_back("the contents agree, so only their encoding or order differs");
  }
  const auto& old_version = from->controller_version;
  const auto& new_version = to->controller_version;
  if (!old_version.empty() && !new_version.empty() && old_version != new_version) {
    difference.hints.push_back(
        fmt::format("different controller versions rendered these: {} and {}", old_version, new_version));
  }
  return difference;
}

}  // namespace mcd::diff
