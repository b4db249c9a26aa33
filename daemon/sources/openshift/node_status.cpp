#include "daemon/sources/openshift/node_status.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>
#include <span>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/release.hpp"
#include "rendering/words.hpp"

namespace mcd::openshift {
namespace {

using Kind = kube::Error::Kind;
using nlohmann::json;

constexpr auto api_version = "machineconfiguration.openshift.io/v1";
constexpr auto collection = "/apis/machineconfiguration.openshift.io/v1/machineconfignodes";
// Long enough for the steps of a small update to share a write.
constexpr auto gathering_time = std::chrono::milliseconds(100);
constexpr int quick_retries = 4;

// In the order of Condition.
constexpr std::array<std::string_view, 10> type_names = {"Updated",
                                                         "UpdatePrepared",
                                                         "UpdateExecuted",
                                                         "AppliedFiles",
                                                         "AppliedOSImage",
                                                         "ImagePulledFromRegistry",
                                                         "UpdatePostActionComplete",
                                                         "RebootedNode",
                                                         "Resumed",
                                                         "NodeDegraded"};
constexpr std::array<std::string_view, 4> drain_controller_types = {"Cordoned", "Drained", "Uncordoned",
                                                                    "UpdateComplete"};
constexpr std::string_view files_and_os = "AppliedFilesAndOS";

Reporting reporting_for(const FeatureGates& gates) {
  if (!gates.enabled.contains("ImageModeStatusReporting") || rendering::is_before_release(gates.version, 21))
    return Reporting::plain;
  return rendering::is_before_release(gates.version, 22) ? Reporting::image_pull : Reporting::image_mode;
}

// Empty for one that is not reported.
std::string_view type_of(Condition condition, Reporting reporting) {
  if (reporting == Reporting::plain && condition == Condition::image_pulled) return "";
  if (reporting != Reporting::image_mode &&
      (condition == Condition::applied_files || condition == Condition::applied_os))
    return files_and_os;
  return type_names.at(static_cast<std::size_t>(condition));
}

bool is_update_step(std::string_view type) {
  const auto among = [&](const auto& types) { return std::ranges::find(types, type) != types.end(); };
  return type != "Updated" && type != "NodeDegraded" &&
         (among(type_names) || among(drain_controller_types) || type == files_and_os);
}

std::string or_unset(const std::string& name) { return name.empty() ? "not-yet-set" : name; }

json spec_for(const NodeView& node) {
  json spec;
  spec["pool"]["name"] = or_unset(node.pool());
  spec["configVersion"]["desired"] = or_unset(node.annotation("desiredConfig"));
  return spec;
}

// Adds it, as not yet reached, when it is missing.
json& condition_in(json& conditions, std::string_view type) {
  for (json& condition : conditions) {
    if (kube::text_at(condition, {"type"}) == type) return condition;
  }
  return conditions.emplace_back(json{{"type", type},
                                      {"status", "False"},
                                      {"reason", "NotYetOccurred"},
                                      {"message", "The node has not reached this step"},
                                      {"lastTransitionTime", text::timestamp(std::time(nullptr))}});
}

void reset_steps(json& conditions, std::int64_t time) {
  for (json& condition : conditions) {
    if (!is_update_step(kube::text_at(condition, {"type"})) || condition["status"] == "False") continue;
    condition["status"] = "False";
    condition["message"] = text::truncated("In the last update: " + kube::text_at(condition, {"message"}), 4096);
    condition["lastTransitionTime"] = text::timestamp(time);
  }
}

}  // namespace

NodeStatus::NodeStatus(Api& api, const FeatureGates& gates) : api_(api) {
  follow(gates);
  api_.on_report([this] {
    are_reports_refused_ = is_patch_refused_ = false;
    show_reports();
  });
}

void NodeStatus::follow(const FeatureGates& gates) {
  const auto before = std::pair(reporting_, reports_storage_);
  reporting_ = reporting_for(gates);
  reports_storage_ = gates.enabled.contains("IrreconcilableMachineConfig");
  if (before == std::pair(reporting_, reports_storage_) || standing_.empty()) return;
  is_patch_refused_ = false;
  show_reports();
}

void NodeStatus::set(Condition condition, Truth truth, std::string_view message) {
  constexpr std::array statuses = {"False", "True", "Unknown"};
  Change change{.type = std::string(type_of(condition, reporting_)),
                .status = statuses.at(static_cast<std::size_t>(truth)),
                .message = text::truncated(message, 4096),
                .time = std::time(nullptr),
                .resets = condition == Condition::updated && truth == Truth::yes};
  // Those who watch an update expect these two before the end, which resets them.
  if (condition == Condition::rebooted || condition == Condition::updated)
    has_rebooted_ = condition == Condition::rebooted && truth == Truth::yes;
  change.must_be_seen = has_rebooted_ && (condition == Condition::rebooted || condition == Condition::resumed);
  if (condition == Condition::updated || condition == Condition::degraded) standing_[condition] = change;
  if (!change.type.empty()) enqueue(std::move(change));
}

// The operator makes a deleted object again with no conditions, and the pool's count of nodes stops at such a one.
// The pool also counts a node by Updated and NodeDegraded, so neither may stay false while the Node says otherwise.
void NodeStatus::restore_standing(const json& object) {
  const auto conditions = kube::items_at(object, {"status", "conditions"});
  const auto state = api_.node().value_or(NodeView{}).annotation("state");
  for (const auto& [condition, change] : standing_) {
    const bool is_true_of_node =
        condition == Condition::updated ? state == "Done" : state == "Degraded" || state == "Unreconcilable";
    const bool is_shown = std::ranges::any_of(conditions, [&type = change.type](const json* each) {
      return kube::text_at(*each, {"type"}) == type && kube::text_at(*each, {"status"}) == "True";
    });
    if (conditions.empty() || (change.status == "True" && is_true_of_node && !is_shown)) enqueue(change);
  }
}

// The drain controller sends back what it read, however old, and sets conditions False that are not its own.
void NodeStatus::notice(const json* object) {
  if (object == nullptr) return;
  restore_standing(*object);
  json status = kube::value_at(*object, {"status"});
  if ((!are_reports_refused_ && apply_reports(status, api_.reports(), 0)) || !patch_for(*object).is_null())
    show_reports();
}

void NodeStatus::show_reports() {
  are_reports_due_ = true;
  schedule();
}

void NodeStatus::enqueue(Change change) {
  change.number = ++last_number_;
  const auto earlier = std::ranges::find_if(changes_, [&](const Change& other) { return other.type == change.type; });
  if (earlier != changes_.end()) {
    if (earlier->status == change.status && !change.resets) {
      // It keeps its place: an Updated that moved behind later steps would reset them.
      if (std::exchange(earlier->message, change.message) != change.message) earlier->number = change.number;
      return schedule();
    }
    // The server will never see the change that this one replaces, but its reset is still due.
    change.resets = change.resets || earlier->status != change.status;
    changes_.erase(earlier);
  }
  changes_.push_back(std::move(change));
  schedule();
}

void NodeStatus::schedule() {
  if (std::exchange(busy_, true)) return;
  timer_ = loop::Source::after(gathering_time, [this] { read(); });
}

void NodeStatus::send(kube::Request request, std::function<void(const kube::Reply&)> handle) {
  transfer_ = api_.reader().start(std::move(request), [this, handle = std::move(handle)](const kube::Reply& reply) {
    try {
      handle(reply);
    } catch (const kube::Error& error) {
      failed(error);
    } catch (const std::exception& error) {
      failed(kube::Error(Kind::server, error.what()));
    }
  });
}

void NodeStatus::read() {
  send({.path = kube::object_path(collection, api_.node_name())}, [this](const kube::Reply& reply) {
    if (reply.failed_with(Kind::not_found)) return create();
    if (reply.error) return failed(*reply.error);
    follow_desired_config(reply.body);
  });
}

// The operator sets the spec only once.
void NodeStatus::follow_desired_config(const std::string& body) {
  const NodeView node = api_.node().value_or(NodeView{});
  const auto listed = kube::text_at(*kube::parse_object(body), {"spec", "configVersion", "desired"});
  const auto desired = node.annotation("desiredConfig");
  if (listed.empty() || desired.empty() || listed == desired) return write(body);
  send({.method = "PATCH",
        .path = kube::object_path(collection, api_.node_name()) + "?fieldManager=machine-config-operator",
        .body = kube::serialized({{"spec", spec_for(node)}}),
        .content_type = kube::merge_patch},
       [this, body](const kube::Reply& reply) {
         if (!reply.error) return write(reply.body);
         if (reply.error->transient()) return failed(*reply.error);
         log::debug(std::string("cannot write the MachineConfigNode's spec: ") + reply.error->what());
         write(body);  // The conditions matter more.
       });
}

void NodeStatus::create() {
  const NodeView node = api_.node().value_or(NodeView{});
  json object = {{"apiVersion", api_version}, {"kind", "MachineConfigNode"}};
  object["metadata"]["name"] = api_.node_name();
  if (!node.uid.empty()) {
    object["metadata"]["ownerReferences"].push_back(
        {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", api_.node_name()}, {"uid", node.uid}});
  }
  object["spec"] = spec_for(node);
  object["spec"]["node"]["name"] = api_.node_name();
  send({.method = "POST", .path = collection, .body = kube::serialized(object)},
       [this](const kube::Reply& reply) { reply.error ? failed(*reply.error) : write(reply.body); });
}

std::size_t NodeStatus::batch_size() const {
  const auto last = std::ranges::find_if(changes_, &Change::must_be_seen);
  return last == changes_.end() ? changes_.size() : last - changes_.begin() + 1;
}

json NodeStatus::status_after_changes(const json& object) const {
  // The field manager is shared, so whatever it owns and this leaves out would be deleted.
  json status = json::object();
  for (const char* field : {"conditions", "pinnedImageSets"}) {
    if (const json& kept = kube::value_at(object, {"status", field}); kept.is_array()) status[field] = kept;
  }
  json& conditions = status["conditions"];
  for (std::size_t index = 0; index < type_names.size(); ++index) {
    if (const auto type = type_of(static_cast<Condition>(index), reporting_); !type.empty()) {
      condition_in(conditions, type);
    }
  }
  for (const auto type : drain_controller_types) condition_in(conditions, type);

  for (const Change& change : std::span(changes_).first(batch_size())) {
    json& condition = condition_in(conditions, change.type);
    const bool flips = condition["status"] != change.status;
    if (flips) condition["lastTransitionTime"] = text::timestamp(change.time);
    condition["status"] = change.status;
    condition["reason"] = change.type;
    condition["message"] = change.message;
    if (change.type == "Updated" && (flips || change.resets)) reset_steps(conditions, change.time);
  }
  if (!are_reports_refused_) apply_reports(status, api_.reports(), std::time(nullptr));

  const NodeView node = api_.node().value_or(NodeView{});
  const auto report = [&](const char* section, const char* field, const char* annotation) {
    if (const auto value = node.annotation(annotation); !value.empty()) status[section][field] = value;
  };
  status["configVersion"]["desired"] = or_unset(node.annotation("desiredConfig"));
  report("configVersion", "current", "currentConfig");
  if (reporting_ != Reporting::plain) {
    report("configImage", "currentImage", "currentImage");
    report("configImage", "desiredImage", "desiredImage");
  }
  status["observedGeneration"] = std::max(kube::number_at(object, {"metadata", "generation"}) + 1,
                                          kube::number_at(object, {"status", "observedGeneration"}));
  return status;
}

void NodeStatus::write(const std::string& body) {
  are_reports_due_ = false;
  const auto object = kube::parse_object(body);
  json applied = {
      {"apiVersion", api_version}, {"kind", "MachineConfigNode"}, {"status", status_after_changes(*object)}};
  std::set<std::uint64_t> batch;
  for (const Change& change : std::span(changes_).first(batch_size())) batch.insert(change.number);
  const auto unchanged = [&](const char* field) {
    return kube::value_at(applied, {"status", field}) == kube::value_at(*object, {"status", field});
  };
  const std::array fields = {"conditions", "configVersion", "configImage", "observedGeneration", "pinnedImageSets"};
  if (std::ranges::all_of(fields, unchanged)) return patch_fields(body, batch);

  json stored = kube::value_at(*object, {"status"});
  const bool has_reports = !are_reports_refused_ && apply_reports(stored, api_.reports(), 0);
  applied["metadata"]["name"] = api_.node_name();
  // Without it, a condition that the drain controller has set since the read would be put back.
  applied["metadata"]["resourceVersion"] = kube::text_at(*object, {"metadata", "resourceVersion"});
  send({.method = "PATCH",
        .path =
            kube::object_path(collection, api_.node_name()) + "/status?fieldManager=machine-config-operator&force=true",
        .body = kube::serialized(applied),
        .content_type = kube::apply_patch},
       [this, has_reports, batch](const kube::Reply& reply) {
         if (!reply.error) return patch_fields(reply.body, batch);
         if (!has_reports || !reply.failed_with(Kind::invalid)) return failed(*reply.error);
         // The pool may depend on the other conditions, so they are written again without the reports.
         log::warn(std::string("cannot report images in the MachineConfigNode: ") + reply.error->what());
         are_reports_refused_ = true;
         read();
       });
}

json NodeStatus::patch_for(const json& object) const {
  if (is_patch_refused_) return nullptr;
  return patch_for_reports(kube::value_at(object, {"status"}), api_.reports(), reports_storage_, std::time(nullptr));
}

void NodeStatus::patch_fields(const std::string& body, const std::set<std::uint64_t>& written) {
  std::erase_if(changes_, [&](const Change& change) { return written.contains(change.number); });
  const auto object = kube::parse_object(body);
  json patch;
  if ((patch["status"] = patch_for(*object)).is_null()) return finish();
  patch["metadata"]["resourceVersion"] = kube::text_at(*object, {"metadata", "resourceVersion"});
  send({.method = "PATCH",
        .path = kube::object_path(collection, api_.node_name()) + "/status",
        .body = kube::serialized(patch),
        .content_type = kube::merge_patch},
       [this](const kube::Reply& reply) {
         if (reply.error && !reply.failed_with(Kind::invalid)) return failed(*reply.error);
         // An older CRD drops a field that it does not know, and calls that a success.
         if (reply.error || (!are_reports_due_ && !patch_for(*kube::parse_object(reply.body)).is_null())) {
           log::warn(std::string("cannot report release images or storage in the MachineConfigNode: ") +
                     (reply.error ? reply.error->what() : "its CRD has no field for them"));
           is_patch_refused_ = true;
         }
         finish();
       });
}

void NodeStatus::finish() {
  backoff_.succeeded();
  last_refusal_.clear();
  refusals_ = 0;
  busy_ = false;
  if (!watch_ && !standing_.empty())
    watch_.emplace(api_.reader(), collection, api_.node_name(), [this](const json* object) { notice(object); });
  if (!changes_.empty() || are_reports_due_) schedule();
}

void NodeStatus::failed(const kube::Error& error) {
  const bool raced = error.kind() == Kind::conflict || error.kind() == Kind::not_found;
  const bool early = !error.transient() && ++refusals_ <= quick_retries;
  if (raced && early) return read();
  if (raced || error.transient() || (error.kind() == Kind::forbidden && early)) {
    timer_ = loop::Source::after(backoff_.failed(error), [this] { read(); });
    return;
  }
  // The same request would get the same answer. The changes wait for the next one.
  if (std::exchange(last_refusal_, error.what()) != error.what()) {
    log::warn(std::string("cannot write the MachineConfigNode: ") + error.what());
  }
  busy_ = false;
}

}  // namespace mcd::openshift
