#include "daemon/pool/facts.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/scrubber.hpp"

namespace mcd::pool {
namespace {

Moment moment_at(const nlohmann::json& object, kube::Keys keys) {
  const auto time = kube::time_at(object, keys);
  return time && time->count() >= 1 ? Moment(static_cast<std::int64_t>(time->count())) : std::nullopt;
}

bool manages_spec_field(const nlohmann::json& entry, const char* field) {
  return kube::value_at(entry, {"fieldsV1", "f:spec", field}).is_object();
}

void note_writes(const nlohmann::json& entry, NodeFacts& facts) {
  const Write write{kube::text_at(entry, {"manager"}), moment_at(entry, {"time"})};
  if (kube::text_at(entry, {"subresource"}).empty()) facts.last_change = std::max(facts.last_change, write.time);
  if (manages_spec_field(entry, "f:unschedulable")) facts.writes["unschedulable"] = write;
  const std::string prefix = "f:" + std::string(openshift::annotation_prefix);
  for (const auto& member : kube::value_at(entry, {"fieldsV1", "f:metadata", "f:annotations"}).items()) {
    if (member.key().starts_with(prefix)) facts.writes[member.key().substr(prefix.size())] = write;
  }
}

}  // namespace

Moment earliest(Moment a, Moment b) { return a && b ? std::min(a, b) : std::max(a, b); }

const Condition* Conditions::find(const std::string& type, std::string_view status) const {
  const auto found = by_type.find(type);
  return found != by_type.end() && found->second.status == status ? &found->second : nullptr;
}

Moment Conditions::since(const std::string& type, std::string_view status) const {
  const Condition* condition = find(type, status);
  return condition != nullptr ? condition->since : std::nullopt;
}

Write NodeFacts::write_of(const std::string& field) const {
  const auto found = writes.find(field);
  return found == writes.end() ? Write() : found->second;
}

std::string fit_to_show(std::string_view message) {
  constexpr std::size_t longest = 2000;
  static const secrets::Scrubber scrubber("", secrets::Reading::message);
  return text::truncated(text::printable(scrubber.scrubbed(text::trimmed(message))), longest);
}

Conditions conditions_of(const nlohmann::json& object) {
  Conditions conditions;
  for (const auto* item : kube::items_at(object, {"status", "conditions"})) {
    conditions.by_type[kube::text_at(*item, {"type"})] = {
        kube::text_at(*item, {"status"}), kube::text_at(*item, {"message"}), moment_at(*item, {"lastTransitionTime"})};
  }
  return conditions;
}

PoolFacts pool_facts(const nlohmann::json& pool) {
  PoolFacts facts{.view = openshift::parse_pool(pool),
                  .conditions = conditions_of(pool),
                  .created = moment_at(pool, {"metadata", "creationTimestamp"})};
  const auto names_in = [&](const char* part) {
    std::vector<std::string> names;
    for (const auto* each : kube::items_at(pool, {part, "configuration", "source"}))
      names.push_back(kube::text_at(*each, {"name"}));
    return names;
  };
  facts.sources = {names_in("spec"), kube::text_at(pool, {"status", "configuration", "name"}), names_in("status")};
  if (const auto& limit = kube::value_at(pool, {"spec", "maxUnavailable"}); !limit.is_null()) {
    facts.max_unavailable_is_text = limit.is_string();
    facts.max_unavailable = limit.is_string() ? limit.get<std::string>() : kube::serialized(limit);
  }
  for (const auto* entry : kube::items_at(pool, {"metadata", "managedFields"})) {
    const Moment time = moment_at(*entry, {"time"});
    facts.last_change = std::max(facts.last_change, time);
    if (manages_spec_field(*entry, "f:paused")) facts.paused = time;
  }
  return facts;
}

ReleaseFacts release_facts(const nlohmann::json& cluster_version) {
  ReleaseFacts facts{.desired = fit_to_show(kube::text_at(cluster_version, {"spec", "desiredUpdate", "version"}))};
  if (facts.desired.empty())
    facts.desired = fit_to_show(kube::text_at(cluster_version, {"status", "desired", "version"}));
  for (const auto* entry : kube::items_at(cluster_version, {"status", "history"})) {
    if (facts.current.empty() && kube::text_at(*entry, {"state"}) == "Completed")
      facts.current = fit_to_show(kube::text_at(*entry, {"version"}));
  }
  for (const auto* entry : kube::items_at(cluster_version, {"spec", "overrides"})) {
    if (kube::flag_at(*entry, {"unmanaged"})) facts.overrides.push_back(fit_to_show(kube::text_at(*entry, {"name"})));
  }
  return facts;
}

std::string daemon_set_of(const nlohmann::json& pod) {
  const auto owners = kube::items_at(pod, {"metadata", "ownerReferences"});
  const auto containers = kube::items_at(pod, {"spec", "containers"});
  if (owners.empty() || containers.empty() || !kube::text_at(pod, {"metadata", "deletionTimestamp"}).empty()) return "";
  const auto is_observing = [](const nlohmann::json* argument) { return *argument == "--observe"; };
  if (std::ranges::any_of(kube::items_at(*containers.front(), {"args"}), is_observing)) return "";
  const auto name = kube::text_at(*owners.front(), {"name"});
  return name == "mcd-agent" || name == "machine-config-daemon" ? name : "";
}

NodeFacts node_facts(const nlohmann::json& node) {
  NodeFacts facts{.name = kube::text_at(node, {"metadata", "name"}),
                  .view = openshift::parse_node(node),
                  .created = moment_at(node, {"metadata", "creationTimestamp"}),
                  .conditions = conditions_of(node)};
  for (const auto* entry : kube::items_at(node, {"metadata", "managedFields"})) note_writes(*entry, facts);
  for (const auto& [type, condition] : facts.conditions.by_type) {
    facts.last_change = std::max(facts.last_change, condition.since);
  }
  for (const auto* taint : kube::items_at(node, {"spec", "taints"})) {
    if (kube::text_at(*taint, {"key"}) == "node.kubernetes.io/unschedulable") {
      facts.cordoned = moment_at(*taint, {"timeAdded"});
    }
  }
  return facts;
}

}  // namespace mcd::pool
