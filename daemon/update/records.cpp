#include "daemon/update/records.hpp"

#include "daemon/plan/record_json.hpp"
#include "daemon/update/history.hpp"

namespace mcd::update::records {
namespace {

using nlohmann::json;

constexpr std::array<std::string_view, 3> outcome_names{"applied", "failed", "os-failed"};
constexpr std::array<std::string_view, 3> stage_names{"testing", "failed", "gone-back"};

json to_json(const plan::TargetName& target) { return {{"config", target.config}, {"image", target.image}}; }
plan::TargetName target_from(const json& record) { return {record.at("config"), record.at("image")}; }

json to_json(const rendering::OsSpec& spec) {
  return {{"image", spec.image},
          {"extensionsImage", spec.extensions_image},
          {"kernelArguments", spec.kernel_arguments},
          {"kernelType", spec.kernel_type},
          {"extensions", spec.extensions},
          {"fips", spec.fips},
          {"forbiddenArguments", spec.forbidden_arguments}};
}

rendering::OsSpec os_spec_from(const json& spec) {
  return {spec.at("image"),
          spec.at("extensionsImage"),
          spec.at("kernelArguments"),
          spec.at("kernelType"),
          spec.at("extensions"),
          spec.at("fips"),
          spec.value("forbiddenArguments", std::vector<std::string>())};
}

json to_json(const PendingOs& os) {
  return {{"from", to_json(os.transition.from)},
          {"to", to_json(os.transition.to)},
          {"layered", os.transition.layered},
          {"originalArguments", os.transition.originals.kernel_arguments},
          {"originalPackages", os.transition.originals.packages},
          {"staged", os.staged},
          {"attempts", os.attempts},
          {"origin", os.origin},
          {"failure", os.failure},
          {"finalizationError", os.finalization_error}};
}

PendingOs pending_os_from(const json& os) {
  const std::vector<std::string> none;
  return {.transition = {os_spec_from(os.at("from")),
                         os_spec_from(os.at("to")),
                         os.at("layered"),
                         {os.value("originalArguments", none), os.value("originalPackages", none)}},
          .staged = os.at("staged"),
          .attempts = os.at("attempts"),
          .origin = os.at("origin"),
          .failure = os.at("failure"),
          .finalization_error = os.value("finalizationError", "")};
}

json to_json(const std::vector<rendering::Action>& actions) {
  json list = json::array();
  for (const auto& action : actions) {
    list.push_back(
        {{"type", rendering::to_string(action.type)}, {"service", action.service}, {"causes", action.causes}});
  }
  return list;
}

std::vector<rendering::Action> actions_from(const json& list) {
  std::vector<rendering::Action> actions;
  for (const auto& action : list) {
    const auto type = rendering::action_type_from(action.at("type").get<std::string>());
    if (!type) throw std::invalid_argument("an unknown action");
    actions.push_back({*type, action.at("service"), action.at("causes")});
  }
  return actions;
}

json to_json(const PendingUpdate& update) {
  json record = to_json(update.target);
  record["bootId"] = update.boot_id;
  record["daemonReboots"] = update.daemon_reboots;
  record["byDaemon"] = update.by_daemon;
  record["actions"] = to_json(update.actions);
  if (update.os) record["os"] = to_json(*update.os);
  return record;
}

PendingUpdate pending_from(const json& record) {
  PendingUpdate update{.target = target_from(record),
                       .boot_id = record.at("bootId"),
                       .actions = actions_from(record.at("actions")),
                       .daemon_reboots = record.at("daemonReboots"),
                       .by_daemon = record.value("byDaemon", false)};
  if (record.contains("os")) update.os = pending_os_from(record["os"]);
  return update;
}

Revert revert_from(const json& record) { return {record.at("reason"), pending_from(record.at("owed"))}; }

Rejection rejection_from(const json& record) {
  const auto cause = record.value("cause", "") == "health" ? Rejection::Cause::health : Rejection::Cause::os;
  return {target_from(record),
          record.at("reason"),
          record.at("finalizationError"),
          cause,
          record.value("digest", ""),
          record.value("oldConfigSick", false)};
}

Trial trial_from(const json& record) {
  return {.stage = plan::enum_from<Trial::Stage>(record.at("stage"), stage_names),
          .target = target_from(record),
          .digest = record.at("digest"),
          .previous_digest = record.at("previousDigest"),
          .terms = {record.at("node"), record.at("controlPlane")},
          .by_daemon = record.at("byDaemon"),
          .actions = actions_from(record.at("actions")),
          .working_units = record.at("workingUnits"),
          .other_units = record.at("otherUnits"),
          .boot_id = record.at("bootId"),
          .boots = record.at("boots"),
          .was_ready = record.at("wasReady"),
          .origin = record.at("origin"),
          .returns = record.at("returns"),
          .failure = record.at("failure")};
}

Result result_from(const json& record) {
  return {plan::enum_from<Result::Outcome>(record.at("outcome"), outcome_names), target_from(record),
          record.at("reason"), record.value("reverted", false)};
}

template <typename Record>
std::optional<Record> load_if_whole(const fsops::Root& root, const std::string& path,
                                    Record (*from_json)(const json&)) {
  try {
    return plan::load_record(root, path, from_json);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string_view to_string(Result::Outcome outcome) { return outcome_names.at(static_cast<std::size_t>(outcome)); }

std::string_view to_string(Trial::Stage stage) { return stage_names.at(static_cast<std::size_t>(stage)); }

std::string encode(const PendingUpdate& update) { return plan::encode_record(to_json(update)); }

std::string encode(const Revert& taken_back) {
  return plan::encode_record({{"reason", taken_back.reason}, {"owed", to_json(taken_back.update)}});
}

std::string encode(const Rejection& rejection) {
  json record = to_json(rejection.target);
  record["reason"] = rejection.reason;
  record["finalizationError"] = rejection.finalization_error;
  record["cause"] = rejection.cause == Rejection::Cause::health ? "health" : "os";
  record["digest"] = rejection.digest;
  record["oldConfigSick"] = rejection.is_old_config_sick;
  return plan::encode_record(std::move(record));
}

std::string encode(const Trial& on_trial) {
  json record = to_json(on_trial.target);
  record.update({{"stage", to_string(on_trial.stage)},
                 {"digest", on_trial.digest},
                 {"previousDigest", on_trial.previous_digest},
                 {"node", on_trial.terms.node},
                 {"controlPlane", on_trial.terms.is_control_plane},
                 {"byDaemon", on_trial.by_daemon},
                 {"actions", to_json(on_trial.actions)},
                 {"workingUnits", on_trial.working_units},
                 {"otherUnits", on_trial.other_units},
                 {"bootId", on_trial.boot_id},
                 {"boots", on_trial.boots},
                 {"wasReady", on_trial.was_ready},
                 {"origin", on_trial.origin},
                 {"returns", on_trial.returns},
                 {"failure", on_trial.failure}});
  return plan::encode_record(std::move(record));
}

std::string encode(const Result& last) {
  json record = to_json(last.target);
  record["outcome"] = to_string(last.outcome);
  record["reason"] = last.reason;
  if (last.was_reverted) record["reverted"] = true;
  return plan::encode_record(std::move(record));
}

std::optional<PendingUpdate> load_pending(const fsops::Root& root) {
  return plan::load_record(root, pending, pending_from);
}

std::optional<Revert> load_revert(const fsops::Root& root) { return plan::load_record(root, revert, revert_from); }

std::optional<Trial> load_trial(const fsops::Root& root) { return plan::load_record(root, trial, trial_from); }

std::optional<plan::Target> load_fallback(const fsops::Root& root) {
  const auto text = root.read(fallback);
  if (!text) return std::nullopt;
  return load_from_history(root, {.path = fallback, .header = decode_history_header(*text, fallback)});
}

std::optional<Rejection> load_rejection(const fsops::Root& root) {
  if (auto rejection = load_if_whole(root, rejected, rejection_from)) return rejection;
  // The first release kept it only as the last result.
  const auto last = load_result(root);
  if (!last || last->outcome != Result::Outcome::os_failed) return std::nullopt;
  return Rejection{last->target, last->reason};
}

std::optional<Result> load_result(const fsops::Root& root) { return load_if_whole(root, result, result_from); }

}  // namespace mcd::update::records
