#include "daemon/store/records.hpp"

#include "daemon/plan/record_json.hpp"
#include "daemon/store/history.hpp"
#include "fsops/durable.hpp"

namespace mcd::store::records {
namespace {

using namespace lifecycle;
using plan::Fields;
using plan::load_record;
using plan::target_fields;
using Need = Fields::Need;

constexpr std::array<std::string_view, 3> outcome_names{"applied", "failed", "os-failed"};
// A fallback may boot an image with an older agent, which knows no fourth stage. So a field of its own marks that.
constexpr std::array<std::string_view, 4> stage_names{"testing", "failed", "gone-back", "testing"};
constexpr std::array<std::string_view, 4> second_try_names{"", "on-recovery", "due", "spent"};
constexpr std::array<std::string_view, 3> fast_reboot_names{"soft", "kexec", ""};

void initiator_field(Fields& io, const char* name, Initiator& initiator, Need need = Need::required) {
  const bool is_daemon = io.stored(name, initiator == Initiator::daemon, need);
  initiator = is_daemon ? Initiator::daemon : Initiator::command;
}

void text_field(Fields& io, const char* name, std::optional<std::string>& text, Need need = Need::required) {
  const auto stored = io.stored(name, text.value_or(""), need);
  text = stored.empty() ? std::nullopt : std::optional(stored);
}

void spec_fields(Fields& io, rendering::OsSpec& spec) {
  io("image", spec.image);
  io("extensionsImage", spec.extensions_image);
  io("kernelArguments", spec.kernel_arguments);
  io("kernelType", spec.kernel_type);
  io("extensions", spec.extensions);
  io("fips", spec.fips);
  io("forbiddenArguments", spec.forbidden_arguments, Need::optional);
}

void os_fields(Fields& io, PendingOs& os) {
  io.object("from", os.transition.from, spec_fields);
  io.object("to", os.transition.to, spec_fields);
  io("layered", os.transition.layered);
  io("originalArguments", os.transition.originals.kernel_arguments, Need::optional);
  io("originalPackages", os.transition.originals.packages, Need::optional);
  io("attempts", os.attempts);
  io("origin", os.origin);
  auto given_up = is<PendingOs::GivenUp>(os.stage) ? std::get<PendingOs::GivenUp>(os.stage) : PendingOs::GivenUp();
  io("failure", given_up.reason);
  io("finalizationError", given_up.finalization_error, Need::optional);
  auto staged = is<PendingOs::Staged>(os.stage) ? std::get<PendingOs::Staged>(os.stage) : PendingOs::Staged();
  io("deployment", staged.deployment, Need::sparse);
  if (io.stored("staged", is<PendingOs::Staged>(os.stage))) os.stage = staged;
  if (!given_up.reason.empty()) os.stage = given_up;
}

void action_fields(Fields& io, rendering::Action& action) {
  action.type = rendering::action_type_from(io.stored("type", std::string(to_string(action.type)))).value();
  io("service", action.service);
  io("causes", action.causes);
}

void boot_fields(Fields& io, Boot& boot) {
  io("bootId", boot.id);
  io("softReboots", boot.soft_reboots, Need::sparse);
}

void reboot_fields(Fields& io, plan::RebootChoice& choice) {
  const auto& names = plan::reboot_method_names;
  std::vector<std::string> methods;
  methods.reserve(choice.fast.size());
  for (const auto method : std::exchange(choice.fast, {}))
    methods.emplace_back(names.at(static_cast<std::size_t>(method)));
  for (const auto& name : io.stored("fastReboots", methods, Need::sparse)) {
    const auto known = std::ranges::find(names, name);
    if (known != names.end()) choice.fast.push_back(static_cast<plan::RebootMethod>(known - names.begin()));
  }
  io("rebootObjections", choice.objections, Need::sparse);
}

void pending_fields(Fields& io, PendingUpdate& update) {
  target_fields(io, update.target);
  io.list("actions", update.actions, action_fields);
  initiator_field(io, "daemonReboots", update.rebooted_by);
  initiator_field(io, "byDaemon", update.committed_by, Need::optional);
  io.object("os", update.os, os_fields);
  reboot_fields(io, update.reboot);
  auto boot = boot_of(update.runtime);
  boot_fields(io, boot);
  if (!boot.id.empty()) {
    update.runtime = boot;
  } else if (update.rebooted_by == Initiator::daemon) {
    update.runtime = Unreachable();
  }
}

void revert_fields(Fields& io, Revert& taken_back) {
  io("reason", taken_back.reason);
  io.object("owed", taken_back.update, pending_fields);
}

void trial_fields(Fields& io, Trial& on_trial) {
  target_fields(io, on_trial.target);
  io("digest", on_trial.digest);
  io("previousDigest", on_trial.previous_digest);
  io("node", on_trial.terms.node);
  io("controlPlane", on_trial.terms.is_control_plane);
  initiator_field(io, "byDaemon", on_trial.by);
  io.list("actions", on_trial.actions, action_fields);
  io("workingUnits", on_trial.working_units);
  io("otherUnits", on_trial.other_units);
  boot_fields(io, on_trial.boot);
  io("boots", on_trial.boots);
  io("wasReady", on_trial.was_ready);
  text_field(io, "origin", on_trial.origin);
  io("changesImage", on_trial.changes_image, Need::sparse);
  io("changedPaths", on_trial.changed_paths, Need::sparse);
  io("doubtedJobs", on_trial.doubted_jobs, Need::sparse);
  io("awaitsSecondBoot", on_trial.awaits_second_boot, Need::sparse);
  io("endedUnits", on_trial.ended_units, Need::sparse);
  io("restartedUnits", on_trial.restarted_units, Need::sparse);
  on_trial.reboot = io.named("fastReboot", on_trial.reboot, fast_reboot_names, Need::sparse);
  io("quadlets", on_trial.quadlets, Need::sparse);
  io("secondTry", on_trial.is_second_try, Need::sparse);
  io("symptom", on_trial.symptom, Need::sparse);
  io("originConfig", on_trial.origin_config, Need::sparse);
  io("sickPeer", on_trial.sick_peer, Need::sparse);
  const bool is_falling_back = io.stored("fallingBack", is<Trial::FallingBack>(on_trial.stage), Need::sparse);
  auto failed = is<Trial::Failed>(on_trial.stage) ? std::get<Trial::Failed>(on_trial.stage) : Trial::Failed();
  io("returns", failed.attempts);
  io("failure", failed.reason);
  const std::array<decltype(on_trial.stage), 3> stages{Trial::Testing(), failed, Trial::GoneBack()};
  on_trial.stage = stages.at(io.named("stage", on_trial.stage.index(), stage_names));
  if (is_falling_back) on_trial.stage = Trial::FallingBack();
}

void rejection_fields(Fields& io, Rejection& rejection) {
  target_fields(io, rejection.target);
  io("reason", rejection.reason);
  io("finalizationError", rejection.finalization_error);
  const std::string cause = rejection.cause == Rejection::Cause::health ? "health" : "os";
  if (io.stored("cause", cause, Need::optional) == "health") rejection.cause = Rejection::Cause::health;
  text_field(io, "digest", rejection.digest, Need::optional);
  io("oldConfigSick", rejection.is_old_config_sick, Need::optional);
  rejection.second_try = io.named("secondTry", rejection.second_try, second_try_names, Need::sparse);
  io.object("oldTrial", rejection.old_trial, trial_fields);
}

// The outcome "os-failed" stands for a rejection too, so only earlier releases have stored it.
void result_fields(Fields& io, Result& last) {
  target_fields(io, last.target);
  io("reason", last.reason);
  io("reverted", last.was_reverted, Need::sparse);
  io("workingUnits", last.working_units, Need::sparse);
  const bool is_of_the_os = io.stored("osFailed", last.outcome == Result::Outcome::os_failed, Need::sparse);
  last.outcome = io.named("outcome", is_of_the_os ? Result::Outcome::failed : last.outcome, outcome_names);
  if (is_of_the_os) last.outcome = Result::Outcome::os_failed;
}

template <typename Record>
std::optional<Record> load_if_whole(const fsops::Root& root, const std::string& path,
                                    void (*fields)(Fields&, Record&)) {
  try {
    return plan::load_record(root, path, fields);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string_view to_string(Result::Outcome outcome) { return outcome_names.at(static_cast<std::size_t>(outcome)); }
std::string_view stage_of(const Trial& on_trial) { return stage_names.at(on_trial.stage.index()); }

std::string encode(const PendingUpdate& update) { return plan::encode_record(update, pending_fields); }
std::string encode(const Revert& taken_back) { return plan::encode_record(taken_back, revert_fields); }
std::string encode(const Rejection& rejection) { return plan::encode_record(rejection, rejection_fields); }
std::string encode(const Trial& on_trial) { return plan::encode_record(on_trial, trial_fields); }
std::string encode(const Result& last) { return plan::encode_record(last, result_fields); }

std::optional<PendingUpdate> load_pending(const fsops::Root& root) {
  return load_record(root, pending, pending_fields);
}
std::optional<Revert> load_revert(const fsops::Root& root) { return load_record(root, revert, revert_fields); }
std::optional<Trial> load_trial(const fsops::Root& root) { return load_record(root, trial, trial_fields); }
std::optional<Result> load_result(const fsops::Root& root) { return load_if_whole(root, result, result_fields); }

std::optional<Rejection> load_rejection(const fsops::Root& root) {
  return load_if_whole(root, rejected, rejection_fields);
}

std::optional<plan::Target> load_fallback(const fsops::Root& root) {
  const auto text = root.read(fallback);
  if (!text) return std::nullopt;
  return load_from_history(root, {.path = fallback, .header = decode_history_header(*text, fallback)});
}

void migrate(const fsops::Root& root) {
  const auto last = load_result(root);
  if (!last || last->outcome != Result::Outcome::os_failed || root.inspect(rejected)) return;
  if (root.read(result) == encode(*last)) return;  // This release's, whose rejection was taken away on purpose.
  fsops::write_file(root, rejected, encode(Rejection{last->target, last->reason}), fsops::owned_by_us(0600));
}

}  // namespace mcd::store::records
