// The node's state machine. Each pass of `reconcile` starts from the disk and the annotations alone, so a pass after a
// crash or a reboot is no different from any other:
//
//   recover -> find the current config -> desired differs, or forced?  check -> download -> drain -> apply -> again
//                                      -> a reboot is owed?            drain -> reboot
//                                      -> else                         validate -> uncordon -> Done
//
// A step that cannot go on throws, and `run_pass` turns that into Degraded or Unreconcilable.
#include "daemon/cluster/node_daemon.hpp"

#include <malloc.h>

#include <algorithm>

#include "daemon/cluster/auto_repair.hpp"
#include "daemon/cluster/certificates.hpp"
#include "daemon/cluster/drain.hpp"
#include "daemon/cluster/host_chores.hpp"
#include "daemon/cluster/reporter.hpp"
#include "daemon/host/log.hpp"
#include "daemon/state/paths.hpp"
#include "daemon/state/planning.hpp"
#include "daemon/state/update.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"
#include "rendering/error.hpp"
#include "systemd/manager.hpp"

namespace mcd::cluster {
namespace {

using namespace std::chrono_literals;
using fsops::Lock;
using rendering::Action;
using state::Plan;
using state::Target;

// What this pass was working towards is no longer wanted.
struct Superseded {};

// Degraded until something changes on the disk or in the annotations; time alone will not help.
class Blocked : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Drift does not hold up an update that wants exactly what the node now has.
bool is_wanted_next(const state::Finding& finding, const Plan& plan) {
  if (finding.path.empty()) {
    const auto& mismatches = plan.os_mismatches;
    return std::none_of(mismatches.begin(), mismatches.end(),
                        [&](const auto& each) { return each.kind == finding.kind; });
  }
  return std::any_of(plan.desired.begin(), plan.desired.end(),
                     [&](const auto& item) { return item.second.path == finding.path; }) &&
         std::none_of(plan.findings.begin(), plan.findings.end(),
                      [&](const auto& each) { return each.path == finding.path; });
}

class NodeDaemon {
 public:
  NodeDaemon(const state::Machine& machine, Api& api, Events& events, Metrics& metrics, const DaemonOptions& options)
      : machine_(machine),
        root_(machine.root()),
        api_(api),
        events_(events),
        metrics_(metrics),
        reporter_(machine, api, events, metrics, options.payload_version),
        drift_(machine, events, metrics, options.strict),
        auto_repair_(machine, events),
        drainer_(api, events, [this](const auto& done, auto timeout) { return wait(done, timeout); }),
        certificates_(api, root_, [this] { restart_kubelet(); }) {}

  [[noreturn]] void run() {
    try {
      while (true) sleep_until_needed(run_pass());
    } catch (const loop::Stopped&) {
      reporter_.flush();
      throw;
    }
  }

 private:
  // Returns how long to wait before trying again, if time may help.
  std::optional<loop::Duration> run_pass() {
    loop::run_until([&] { return api_.node() || loop::stop_requested(); });
    if (loop::stop_requested()) throw loop::Stopped();
    drift_.forget_news();
    wish_ = desired_of(node());
    touched_disk_ = false;
    try {
      try {
        if (yields_to_upstream()) return 5s;
        const bool again = reconcile();
        failed_wish_.reset();
        retry_delay_ = 1s;
        return again ? std::optional(0ms) : std::nullopt;
      } catch (const Superseded&) {
        return 0ms;
      } catch (const loop::Stopped&) {
        throw;
      } catch (const Blocked& blocked) {
        reporter_.degraded(blocked.what());
        return auto_repair_.is_holding_back() ? std::optional<loop::Duration>(1min) : std::nullopt;
      } catch (const rendering::Unreconcilable& error) {
        reporter_.unreconcilable(error.what());
      } catch (const state::UpdateFailed& failure) {
        touched_disk_ = true;
        reporter_.update_failed(failure);
      } catch (const std::exception& error) {
        reporter_.degraded(error.what());
      }
    } catch (const kube::Error& error) {
      if (std::exchange(last_refusal_, error.what()) != error.what()) log::error(error.what());
    }
    if (failed_wish_ != wish_) retry_delay_ = 1s;
    failed_wish_ = wish_;
    // Each try at an update that was rolled back restarts services, so those come further apart.
    retry_delay_ = std::min<loop::Duration>(retry_delay_ * (touched_disk_ ? 8 : 2), touched_disk_ ? 15min : 1min);
    return kube::jittered(retry_delay_);
  }

  // Returns whether another pass should follow at once.
  bool reconcile() {
    recover();
    if (node().annotation("currentConfig").empty()) {
      api_.annotate(initial_annotations(root_, node()));
      wish_ = desired_of(node());
    }
    if (!std::exchange(host_prepared_, true)) prepare_host(machine_, node());
    const Target current = find_current();
    registry_paths_ = paths_in_certs_d(current);
    sync_certificates();

    const TargetName desired = wish_.config.empty() ? name_of(current) : wish_;
    const bool forced = root_.exists(state::paths::force_file);
    const auto os_failure = state::failed_os_update(root_);
    if (os_failure && !forced && desired == TargetName{os_failure->config, os_failure->image}) {
      throw Blocked(os_failure->reason + ". Next: withdraw or replace that config, or mend the cause and create " +
                    state::paths::force_file);
    }
    if (forced || desired != name_of(current)) {
      const bool same_config = desired.config == current.config->name;
      update(current, same_config ? Target{current.config, desired.image} : fetch_target(api_, root_, desired), forced);
      return true;
    }
    if (owes_reboot()) reboot(current);
    return validate_and_complete(current);
  }

  void recover() {
    const bool has_work =
        machine_.transaction().phase() || root_.inspect(state::paths::owed) || root_.inspect(state::paths::setback);
    if (!has_work) return;
    const auto lock = machine_.lock(Lock::Mode::exclusive, std::nullopt);
    const auto settled = state::recover(machine_);
    if (settled.recovery == state::Settled::Recovery::rolled_back) log::warn("rolled back an interrupted update");
    if (settled.rebooted || settled.staged_os || !settled.done.empty()) reporter_.settled(settled);
  }

  // The disk overrides the annotations, except on a new node, where provisioning has not recorded the config in full.
  Target find_current() {
    std::vector<std::string> warnings;
    auto recorded = state::load_current_or_copy(root_, warnings);
    const bool is_new = is_new_node();
    if (recorded && warnings.empty() && !is_new) return *recorded;

    for (const auto& warning : warnings) log::warn(warning);
    if (is_new || !recorded) recorded = fetch_first_config(is_new);
    apply([&] { return state::plan_adoption(machine_, *recorded); }, false);
    return state::load_current(root_).value();
  }

  Target fetch_first_config(bool is_new) {
    try {
      return fetch_target(api_, root_, current_of(node()));
    } catch (const MissingConfig& missing) {
      if (!is_new) throw;
      throw std::runtime_error("bootstrap generated MC " + current_of(node()).config +
                               " is not one that the cluster rendered: " + missing.what() +
                               ". Next: `mcd-agent diff` shows how the installer's config differs from the pool's");
    }
  }

  void update(const Target& current, const Target& desired, bool forced) {
    const state::UpdateOptions options{.policy = disruption_policy(), .in_cluster = true, .force_reboot = forced};
    const auto make_plan = [&] {
      Plan plan = state::plan_update(machine_, desired, options);
      if (!plan.previous || name_of(*plan.previous) != name_of(current)) throw Superseded();
      if (!forced) refuse_drift(current, plan);
      return plan;
    };
    carry_out(desired, make_plan, forced);
  }

  // Everything that can fail beforehand does so before the drain.
  void carry_out(const Target& desired, const std::function<Plan()>& make_plan, bool forced) {
    bool drained = false;
    {
      std::optional lock = machine_.lock(Lock::Mode::shared, std::nullopt);
      const Plan plan = make_plan();
      state::check_feasible(machine_, plan);
      lock.reset();
      for (const auto& warning : desired.config->warnings) log::warn(warning);
      for (const auto& warning : plan.warnings) log::warn(warning);
      // A retry stays Degraded until it gets further than the last try.
      if (failed_wish_ != wish_) reporter_.working(name_of(desired));
      if (plan.os) download(*plan.os);
      drained = state::has_action(plan.actions, Action::Type::drain);
      if (drained) drainer_.drain(desired.config->name);
    }

    reporter_.applying();
    const auto settled = apply(
        [&] {
          Plan plan = make_plan();
          if (desired_of(node()) != wish_ || (!drained && state::has_action(plan.actions, Action::Type::drain))) {
            throw Superseded();
          }
          end_provisioning();
          return plan;
        },
        forced);
    validated_os_.reset();
    reporter_.working(name_of(desired));
    reporter_.settled(settled);
  }

  // From the commit to the end of its actions nothing waits for a stop or for the API.
  state::Settled apply(const std::function<Plan()>& make_plan, bool forced) {
    const auto lock = machine_.lock(Lock::Mode::exclusive, std::nullopt);
    if (machine_.transaction().phase()) throw Superseded();
    const Plan plan = make_plan();
    if (loop::stop_requested()) throw loop::Stopped();
    if (plan.is_empty()) return {};
    touched_disk_ = true;
    log::info("applying " + plan.target.config->name);
    for (const auto& change : plan.changes) log::info(std::string(to_string(change.verb)) + " " + change.entry.path);
    for (const auto& edit : state::commit(machine_, plan)) log::warn(describe(edit));
    if (forced) fsops::remove_tree(root_, state::paths::force_file);
    return state::settle(machine_);
  }

  void download(const os::Transition& transition) {
    events_.normal("OSUpdateStarted", "Fetching the OS");
    try {
      machine_.os()->download(transition);
    } catch (const loop::Stopped&) {
      throw;
    } catch (const std::exception& error) {
      metrics_.pivot_failed();
      throw std::runtime_error("failed to update OS to " + wish_.config + ": " + error.what() +
                               "; the node is as it was");
    }
  }

  void refuse_drift(const Target& current, const Plan& plan) {
    const bool os_in_flux = root_.inspect(state::paths::owed) || is_new_node();
    auto findings =
        drift_.check(current, os_in_flux ? state::Check::paths : state::Check::paths_and_os, plan.target.config);
    std::erase_if(findings, [&](const auto& finding) { return is_wanted_next(finding, plan); });
    drift_.publish(current, findings);
    std::erase_if(findings, [&](const auto& finding) { return !drift_.degrades(finding); });
    if (findings.empty()) return;
    events_.warning("PreflightConfigDriftCheckFailed", drift_reason(current, findings, 1000));
    throw Blocked(drift_reason(current, findings, max_reason_bytes));
  }

  [[noreturn]] void reboot(const Target& current) {
    if (!systemd::Manager::is_running(root_)) {
      throw std::runtime_error(current.config->name + " needs a reboot, but " + root_.path() +
                               " has no systemd bus socket to ask for one");
    }
    if (!systemd::Manager(root_).is_shutting_down()) {
      reporter_.working(name_of(current));
      drainer_.drain(current.config->name);
      const auto why = "Node will reboot into config " + current.config->name;
      reporter_.rebooting(why);
      try {
        state::reboot(machine_, why);
      } catch (const std::exception& error) {
        metrics_.reboot_failed();
        throw std::runtime_error("reboot command failed: " + std::string(error.what()));
      }
    }
    loop::sleep(30min);  // The shutdown ends this process.
    metrics_.reboot_failed();
    throw std::runtime_error("the node has not rebooted 30 minutes after systemd accepted the request");
  }

  bool validate_and_complete(const Target& current) {
    const auto name = name_of(current);
    const bool checks_os = validated_os_ != name;
    Findings findings;
    {
      const auto lock = machine_.lock(Lock::Mode::shared, std::nullopt);
      drift_.forget_news();
      if (is_stale(current)) return true;
      findings = drift_.check(current, checks_os ? state::Check::paths_and_os : state::Check::paths);
    }
    if (auto_repair_.run(current, findings)) return true;
    const bool wrong_os =
        std::any_of(findings.begin(), findings.end(), [](const auto& each) { return each.path.empty(); });
    if (wrong_os && (is_new_node() || current_of(node()) != name) && !root_.inspect(state::paths::owed)) {
      finish_os_update(current);
      return true;
    }
    if (!wrong_os) end_provisioning();
    drift_.publish(current, findings);
    std::erase_if(findings, [&](const auto& finding) { return !drift_.degrades(finding); });
    if (!findings.empty()) throw Blocked(drift_reason(current, findings, max_reason_bytes));

    if (drainer_.owes_uncordon() || current_of(node()) != name || node().annotation("state") == "Working") {
      drainer_.uncordon(name.config);
    }
    reporter_.done(name);
    validated_os_ = name;
    if (checks_os && !std::exchange(boot_accepted_, true)) accept_boot(machine_, metrics_, api_.node_name());
    return false;
  }

  // The files are there and the OS is not: the node is new, or upstream's daemon left in the middle of an update.
  void finish_os_update(const Target& current) {
    const auto annotated = current_of(node());
    const auto from =
        annotated == name_of(current) ? rendering::OsSpec() : fetch_target(api_, root_, annotated).config->os;
    carry_out(
        current, [&] { return state::plan_os_update(machine_, current, from); }, false);
  }

  // Whether a local command got in since this pass read the current config.
  bool is_stale(const Target& current) const {
    const auto bytes = root_.read(state::paths::current_config);
    if (machine_.transaction().phase() || !bytes) return true;
    return *bytes != current.config->json &&
           state::parse_config(*bytes, state::paths::current_config)->json != current.config->json;
  }

  // Until it has first validated or started an update, provisioning's file is still there.
  bool is_new_node() const { return root_.exists(state::paths::initial_annotations); }

  void end_provisioning() const {
    if (is_new_node()) fsops::move(root_, state::paths::initial_annotations, state::paths::used_initial_annotations);
  }

  bool owes_reboot() const {
    const auto owed = state::load_owed(root_);
    return owed && owed->daemon_reboots && state::has_action(owed->actions, Action::Type::reboot);
  }

  rendering::DisruptionPolicy disruption_policy() {
    for (auto waited = 0s; waited < 2min; waited += 2s) {
      auto found = api_.disruption_policy();
      if (!found.lagging) return std::move(found.policy);
      if (waited == 0s) log::info("waiting for the operator to merge the node disruption policy");
      wait([] { return false; }, 2s);
    }
    throw std::runtime_error(
        "the status of MachineConfiguration \"cluster\" has been behind its spec for 2 minutes, so the node disruption "
        "policy is unknown; see the machine-config-operator's log");
  }

  bool yields_to_upstream() {
    const auto pid = find_upstream_daemon(root_);
    if (pid && !yielding_) {
      const auto message = upstream_refusal(*pid);
      log::error(message);
      events_.warning("UpstreamDaemonRunning", message);
    }
    return yielding_ = pid.has_value();
  }

  static std::vector<std::string> paths_in_certs_d(const Target& target) {
    std::vector<std::string> paths;
    for (const auto& file : target.config->files) {
      if (fsops::is_within(file.path, "/etc/docker/certs.d")) paths.push_back(file.path);
    }
    return paths;
  }

  bool certificates_need_work() const { return !yielding_ && registry_paths_ && certificates_.has_work(); }

  // A failure is logged and retried by Certificates itself, and is no reason to hold up a config.
  void sync_certificates() {
    if (!certificates_need_work()) return;
    try {
      certificates_.sync([&](const std::string& directory) {
        return std::any_of(registry_paths_->begin(), registry_paths_->end(),
                           [&](const auto& path) { return fsops::is_within(path, directory); });
      });
    } catch (const loop::Stopped&) {
      throw;
    } catch (const std::exception& error) {
      log::debug(error.what());
    }
  }

  void restart_kubelet() const {
    if (systemd::Manager::is_running(root_)) systemd::Manager(root_).restart("kubelet.service");
  }

  // A safe point: a stop or a new desiredConfig ends the wait, and certificates stay current through it.
  bool wait(const std::function<bool()>& done, std::optional<loop::Duration> timeout) {
    bool expired = false;
    loop::Source timer;
    if (timeout) timer = loop::Source::after(*timeout, [&] { expired = true; });
    const auto superseded = [&] { return !api_.node() || desired_of(*api_.node()) != wish_; };
    while (true) {
      loop::run_until(
          [&] { return done() || expired || superseded() || loop::stop_requested() || certificates_need_work(); });
      if (loop::stop_requested()) throw loop::Stopped();
      if (superseded()) throw Superseded();
      if (done() || expired) return done();
      sync_certificates();
    }
  }

  void sleep_until_needed(std::optional<loop::Duration> retry) {
    if (retry == 0ms) return;
    const auto reported = [&] {
      const auto seen = node();
      return std::tuple(seen.uid, current_of(seen), seen.annotation("state"), seen.annotation("reason"));
    };
    const auto left = reported();
    // A failed update has stirred the disk itself, and must not be woken by that.
    const bool heeds_disk = !retry || !touched_disk_;
    if (!heeds_disk) drift_.forget_news();
    ::malloc_trim(0);
    try {
      wait(
          [&] {
            return !yielding_ && (reported() != left || (heeds_disk ? drift_.has_news() : drift_.force_file_changed()));
          },
          retry);
      if (drift_.has_news()) drift_.let_settle();
    } catch (const Superseded&) {
      log::debug("the desired config has changed");
    }
  }

  NodeView node() const { return api_.node().value_or(NodeView()); }

  const state::Machine& machine_;
  const fsops::Root& root_;
  Api& api_;
  Events& events_;
  Metrics& metrics_;
  Reporter reporter_;
  DriftMonitor drift_;
  AutoRepair auto_repair_;
  Drainer drainer_;
  Certificates certificates_;

  TargetName wish_;  // What the annotations asked for when this pass began.
  std::optional<TargetName> failed_wish_;
  std::optional<TargetName> validated_os_;  // The booted OS cannot change under a running process.
  std::optional<std::vector<std::string>> registry_paths_;
  loop::Duration retry_delay_ = 1s;
  std::string last_refusal_;
  bool touched_disk_ = false;
  bool host_prepared_ = false;
  bool boot_accepted_ = false;
  bool yielding_ = false;
};

}  // namespace

void manage_node(const state::Machine& machine, Api& api, Metrics& metrics, const DaemonOptions& options) {
  Events events(api);
  NodeDaemon(machine, api, events, metrics, options).run();
}

}  // namespace mcd::cluster
