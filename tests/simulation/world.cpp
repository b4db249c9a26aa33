#include "tests/simulation/world.hpp"

#include <fmt/core.h>

#include "daemon/engine/planning.hpp"

namespace simulation {
namespace {

using lifecycle::Errand;

// Its work takes no time, and waits for some turns, in which anything else may happen.
class ModelJob final : public loop::Job {
 public:
  ModelJob(std::function<void()> work, int turns) : work_(std::move(work)), turns_(turns) {}
  bool has_news() const override { return turns_ >= 0; }
  void poll() override {
    if (turns_-- == 0) work_();
  }

 private:
  std::function<void()> work_;
  int turns_;
};

void report_nothing(const engine::CommandResult&) {}

}  // namespace

Verdict World::run() {
  try {
    choose_settings();
    begin();
    for (int round = dice_.below(12); round >= 0; --round) {
      disturb();
      for (int turn = dice_.below(32); turn > 0; --turn) take_turn(true);
    }
    stop_faults();
    expect_recovery();
  } catch (const Violation& violation) {
    verdict_.violation = violation.what;
  }
  return std::move(verdict_);
}

void World::choose_settings() {
  using enum plan::RebootMethod;
  const std::array<std::vector<plan::RebootMethod>, 4> methods{{{}, {}, {soft, kexec}, {kexec}}};
  disk_.settings.reboot.fast = methods.at(dice_.below(methods.size()));
  disk_.settings.windows.resize(dice_.one_in(4) ? 1 : 0);
  if (dice_.one_in(2)) toggle_window();
}

void World::toggle_window() {
  if (disk_.settings.windows.empty()) return;
  note((node_.is_window_closed = !node_.is_window_closed) ? "the window closes" : "the window opens");
}

void World::stop_faults() {
  node_.is_window_closed = false;
  faults_ = {};
  disk_.cuts_in = nullptr;
  probe_.check_fails = probe_.has_sick_peer = node_.upstream_runs = false;
  node_.hook_says_no.reset();
  note("the faults stop");
}

engine::Environment World::environment() {
  return {node_.parts(),
          {&probe_, [](const void*) {}},
          {&node_, [](const void*) {}},
          [this] { return now_; },
          [](Clock::duration longest) { return longest; },
          [this](std::function<void()> work) {
            return std::make_unique<ModelJob>(std::move(work), dice_.one_in(3) ? 1 + dice_.below(2) : 0);
          }};
}

void World::note(std::string_view what, std::string_view detail) {
  if (!traces_) return;
  const auto& truth = cluster_.truth();
  constexpr std::array states{"-", "Done", "Working", "Degraded", "Unreconcilable"};
  verdict_.trace +=
      fmt::format("{} {} | pool {} | {} {}>{}{} | files {}, phase {}, boot {}\n", what, detail,
                  cluster_.pool_target->name, states.at(static_cast<std::size_t>(truth.state)), truth.current.config,
                  truth.desired.config, cluster_.is_cordoned() ? " cordoned" : "",
                  files_.config != nullptr ? files_.config->name : "-", static_cast<int>(node_.phase()), node_.boots);
}

const Spec& World::good_config() {
  while (true) {
    if (const Spec& spec = any_config(); spec.is_good()) return spec;
  }
}

void World::disturb_node() {
  const int choice = dice_.below(10);
  if (choice < 5) {
    faults_.crash_in = 1 + dice_.below(24);
  } else if (choice < 8) {
    constexpr std::array kinds{&Faults::write_fails,         &Faults::restart_fails,      &Faults::download_fails,
                               &Faults::staging_fails,       &Faults::finalization_fails, &Faults::reboot_fails,
                               &Faults::return_fails,        &Faults::read_fails,         &Faults::job_is_unlucky,
                               &Faults::old_entry_is_chosen, &Faults::fast_reboot_fails,  &Faults::fast_boot_is_sick};
    const int kind = dice_.below(kinds.size());
    faults_.*kinds.at(kind) = true;
    note("fault", std::to_string(kind));
  } else if (choice == 8) {
    probe_.check_fails = !probe_.check_fails;
    note("a check fails", probe_.check_fails ? "yes" : "no");
  } else {
    constexpr std::array hooks{health::Hook::before_drain, health::Hook::before_reboot};
    node_.hook_says_no = node_.hook_says_no ? std::nullopt : std::optional(hooks.at(dice_.below(2)));
    note("a hook says", node_.hook_says_no ? "no" : "yes");
  }
}

void World::edit(bool is_noticed) {
  const int path = dice_.below(path_count);
  if (files_.contents.at(path) >= crashing) return;  // That would hide a bad config from its trial.
  files_.contents.at(path) = edited;
  disk_.has_news = disk_.has_news || is_noticed;
  note(is_noticed ? "an edit of" : "a silent edit of", path_names.at(path));
}

void World::note_death() { verdict_.phases_seen |= 1U << static_cast<unsigned>(node_.phase()); }

void World::check_rejection() {
  const bool meets_trouble = !cluster_.is_up() || probe_.check_fails || faults_.restart_fails;
  has_cause_to_fail_ = has_cause_to_fail_ || (meets_trouble && (files_.trial || command_));
  const auto& rejected = files_.rejected;
  if (!rejected || rejected->cause != lifecycle::Rejection::Cause::health || has_cause_to_fail_) return;
  if (spec_named(rejected->target.config).is_good()) throw Violation{"a good config failed its trial"};
}

// Returns whether it was a soft reboot.
bool World::boot_os(bool was_clean, bool is_unasked) {
  using enum plan::RebootMethod;
  auto method = is_unasked ? soft : was_clean && node_.is_going_down ? node_.shutdown : full;
  const bool had_staged = node_.os.has_staged();
  const bool is_finalized = node_.os.shut_down(was_clean);
  if (method != full && !is_unasked && (!is_finalized || strikes(faults_.fast_reboot_fails))) method = full;
  // Only a full boot shows the boot menu.
  const bool takes_old_entry = method == full && strikes(faults_.old_entry_is_chosen) && had_staged && was_clean;
  if (!is_unasked && !takes_old_entry) node_.os.boot_default();
  ++node_.boots;
  node_.boot = method == soft ? lifecycle::Boot{node_.boot.id, node_.boot.soft_reboots + 1}
                              : lifecycle::Boot{std::to_string(node_.boots)};
  node_.is_sick_from_fast_boot = method != full && !is_unasked && strikes(faults_.fast_boot_is_sick);
  const bool drops_script =
      node_.in_effect[reboots] == sets_the_kernel_up && files_.contents[reboots] != sets_the_kernel_up;
  node_.has_stale_kernel = method == soft && (node_.has_stale_kernel || drops_script);
  note(is_unasked ? "a person's reboot:" : "the reboot:",
       plan::reboot_method_names.at(static_cast<std::size_t>(method)));
  return method == soft;
}

// The boot runs `recover --skip-os`, as the boot unit does, and the kubelet requires that.
void World::reboot(bool was_clean, bool is_unasked) {
  note_death();
  has_cause_to_fail_ = has_cause_to_fail_ || (files_.trial && files_.trial->boots > 1);
  going_down(was_clean);
  command_.reset();
  judge_.reset();
  disk_.cuts_in = nullptr;
  const auto deployment = node_.os.booted_deployment();
  const bool keeps_run = boot_os(was_clean, is_unasked);
  has_cause_to_fail_ = has_cause_to_fail_ || (!is_unasked && !node_.os.is_booted_the_default());
  node_.has_slow_clock = dice_.one_in(4);
  node_.has_unlucky_job = strikes(faults_.job_is_unlucky);
  const bool is_unlucky_twice = node_.has_unlucky_job && files_.trial && !files_.trial->doubted_jobs.empty();
  has_cause_to_fail_ = has_cause_to_fail_ || is_unlucky_twice;
  // A job that was failing before an update is no evidence against it.
  has_had_unlucky_job_ = has_had_unlucky_job_ || node_.has_unlucky_job;
  node_.is_going_down = node_.upstream_wrote_in_this_boot = false;
  disk_.is_forced = disk_.is_forced && keeps_run;
  // A deployment whose staging was cut short may lack the config's files.
  const bool is_half_made = files_.pending && files_.pending->has_os<lifecycle::PendingOs::ToStage>();
  if (is_half_made && deployment != node_.os.booted_deployment()) files_.contents[quiet] = edited;

  // What the boot reads before its recovery stays in effect, unless that only undoes a transaction.
  const bool is_undone = disk_.journal() == lifecycle::JournalPhase::undo || disk_.load().revert;
  const int read_early = files_.contents[reboots];
  const Faults armed = std::exchange(faults_, {});
  engine::Command recovery(environment(), Errand::recover({}, lifecycle::Leave::os_and_services), std::nullopt, {},
                           report_nothing);
  while (!recovery.has_ended()) recovery.step();
  if (recovery.failure()) throw Violation{"the boot's recovery holds the kubelet back"};
  faults_ = armed;
  node_.in_effect = files_.contents;
  if (!is_undone) node_.in_effect[reboots] = read_early;
  node_.is_judge_started = true;
  note(was_clean ? "rebooted" : "power cut");
  came_up();
}

void World::start_command(Errand errand, const Spec* spec, const plan::Intent& intent) {
  const auto make_plan = [this, spec, intent] {
    const auto* target = spec != nullptr ? spec : files_.config;
    if (target == nullptr) throw std::runtime_error("the node has no current config");
    return engine::make_plan(node_.parts(), {target->config}, intent);
  };
  note(fmt::format("a command with intent {}{} for", intent.index(), errand.permission.may_reboot ? ", --reboot" : ""),
       spec != nullptr ? spec->name : "the current config");
  has_cause_to_fail_ = has_cause_to_fail_ || faults_.restart_fails;
  command_.emplace(environment(), std::move(errand), std::nullopt, engine::ConfigSource{make_plan},
                   [this](const auto& result) { reported(result); });
}

bool World::step_command() {
  if (!command_ || !command_->is_due(now_)) return false;
  ++verdict_.steps;
  try {
    command_->rest = command_->engine.step();
  } catch (const Crash&) {
    note("the command is killed");
    note_death();
    command_.reset();
    return true;
  }
  if (!command_->engine.has_ended()) return true;
  const auto failure = command_->engine.failure();
  command_.reset();
  try {
    if (failure) std::rethrow_exception(failure);
    note("the command succeeds");
  } catch (const std::runtime_error& error) {
    note("the command fails:", error.what());
  }
  command_ended(failure != nullptr);
  return true;
}

// Its unit starts it again after a failure.
bool World::step_host_judge() {
  if (disk_.is_locked() || node_.is_going_down) return false;
  if (!judge_ && std::exchange(node_.is_judge_started, false)) {
    judge_.emplace(environment(), Errand::judge(), std::nullopt, engine::ConfigSource(), report_nothing);
  }
  if (!judge_ || !judge_->is_due(now_)) return false;
  ++verdict_.steps;
  const auto waiting = std::exchange(disk_.cuts_in, nullptr);
  try {
    judge_->rest = judge_->engine.step();
    disk_.cuts_in = waiting;
    if (!judge_->engine.has_ended()) return true;
    note("the host's judge", judge_->engine.failure() ? "fails" : "ends");
    node_.is_judge_started = node_.is_judge_started || judge_->engine.failure();
    judge_.reset();
  } catch (const Crash&) {
    note("the host's judge is killed");
    judge_.reset();
    node_.is_judge_started = true;
    if (dice_.one_in(2)) reboot(false);
  }
  return true;
}

bool World::pass_time(std::optional<Clock::time_point> until, bool is_hostile) {
  for (const auto* process : {&command_, &judge_}) {
    if (const auto time = *process ? (*process)->wakes_at() : std::nullopt)
      until = std::min(*time, until.value_or(*time));
  }
  if (until) now_ = is_hostile && dice_.one_in(4) ? *until + std::chrono::hours(1) : *until;
  return until.has_value();
}

}  // namespace simulation
