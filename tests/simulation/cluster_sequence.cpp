// A cluster's node, with the daemon, the controllers, and now and then a person on the node.
#include "daemon/engine/daemon.hpp"
#include "tests/simulation/world.hpp"

namespace simulation {
namespace {

using namespace std::chrono_literals;
namespace message = engine::message;
using lifecycle::DrainState;
using lifecycle::Errand;

class InCluster final : public World {
 public:
  using World::World;

 private:
  struct Daemon {
    Daemon(const engine::Environment& environment, ModelNode& model, ModelCluster& cluster)
        : monitor(environment.node, model.disk, cluster.events(), metrics, false),
          process(environment, model, monitor, cluster, metrics) {}
    metrics::Metrics metrics;
    drift::Monitor monitor;
    Process<engine::Daemon> process;
  };

  void begin() override {
    cluster_.on_send = [this](const engine::Message& sent) { check(sent); };
    disk_.repairs_by_policy = dice_.one_in(8);
    is_pod_ = !dice_.one_in(4);
    const int start = dice_.below(12);
    if (start == 0) provision();
    cluster_.report_boot(node_.boot_id());
    if (start == 1) leave_as_upstream_would();
    start_daemon();
    change_pool();
  }

  // The promises that hold at every moment.
  void check(const engine::Message& sent) {
    constexpr std::array names{"seed", "Working", "Done", "failed", "waiting", "drain", "uncordon", "withdraw", "ack"};
    const auto* failed = std::get_if<message::Failed>(&sent);
    note(names.at(sent.index()), failed != nullptr ? std::string_view(failed->reason) : "");
    if (failed != nullptr) check_drift_is_published(failed->reason);
    if (disk_.is_forced) cluster_.is_scheduled = true;
    if (const auto* done = std::get_if<message::Done>(&sent)) check_done(spec_named(done->target.config));
    if (std::holds_alternative<message::Uncordon>(sent) && !is_at_rest(node_.phase()) && !disk_.has_news) {
      throw Violation{"a half-updated node was uncordoned"};
    }
    if (std::holds_alternative<message::Uncordon>(sent) && node_.phase() == lifecycle::Phase::on_trial &&
        !disk_.has_news) {
      throw Violation{"a node was uncordoned before its verdict"};
    }
    const auto* drain = std::get_if<message::Drain>(&sent);
    if (drain == nullptr) return;
    if (!cluster_.is_scheduled) throw Violation{"it drained unasked"};
    if (cluster_.truth().hold || !node_.may_drain) throw Violation{"it drained a node that was held"};
    const auto& update = cluster_.truth().update;
    const bool is_new =
        !cluster_.truth().is_draining() && !disk_.is_forced && drain->target.config != files_.config->name;
    if (is_new && node_.is_window_closed) throw Violation{"it began a drain outside the window"};
    if (is_new && cluster_.pause_as_read && !(update && update->is_by_hand))
      throw Violation{"it began a drain in a paused pool"};
    const bool is_retry = update && update->target == drain->target && update->failed_drains > 0;
    const bool is_unwanted =
        cluster_.target_as_read == nullptr || cluster_.target_as_read->name != drain->target.config;
    if (is_retry && is_unwanted && !disk_.is_forced && drain->target.config != files_.config->name) {
      throw Violation{"a retry drained after the pool had moved on"};
    }
  }

  // An alert follows the metric, and a person the reason.
  void check_drift_is_published(const std::string& reason) const {
    if (!reason.ends_with("`mcd-agent repair` does the same")) return;
    if (daemon_->metrics.render().find("\nmcd_config_drift 0\n") != std::string::npos) {
      throw Violation{"it is Degraded for drift that its metrics deny"};
    }
  }

  void check_done(const Spec& spec) const {
    if (disk_.has_news) return;  // The daemon has yet to see what someone has just done.
    if (&spec != files_.config || !is_at_rest(node_.phase())) throw Violation{"Done on another config's files"};
    // A reboot that only a local command needs is the administrator's to make, and stays on record.
    const Spec& before = spec_named(cluster_.truth().current.config);
    const auto& pending = files_.pending;
    const bool needs_no_reboot = before.contents[reboots] == spec.contents[reboots] && before.os == spec.os;
    if (needs_no_reboot && pending && pending->reboots() && pending->rebooted_by != plan::Initiator::daemon) return;
    const bool may_pass =
        has_run_a_command_ || has_accepted_ || (has_had_unlucky_job_ && spec.contents[reboots] == job_fails);
    if (spec.fails_its_trial() && node_.is_harmed() && !may_pass)
      throw Violation{"Done on a config that breaks the node"};
    const auto* next = cluster_.target_as_read;
    const bool is_moot = next != nullptr && next != &spec && cluster_.truth().current.config == spec.name;
    if (!node_.os.runs(spec.os) && !is_moot) throw Violation{"Done on another OS"};
    // What has read an edit goes on with it, since a repair restarts nothing.
    const auto is_stale = [&](Path path) {
      return node_.in_effect.at(path) != spec.contents.at(path) && node_.in_effect.at(path) != edited;
    };
    if (node_.has_stale_kernel && !has_run_a_command_ && !has_rebooted_unasked_)
      throw Violation{"Done on a soft reboot that was not enough"};
    if (is_stale(reboots)) throw Violation{"Done with a reboot lost"};
    if (is_stale(restarts) || is_stale(drains)) throw Violation{"Done with a restart lost"};
  }

  void start_daemon() {
    node_.may_drain = false;
    daemon_.emplace(environment(), node_, cluster_);
  }

  void going_down(bool is_clean) override {
    cluster_.daemon_died(is_clean || dice_.one_in(2));
    daemon_.reset();
  }

  void came_up() override { start_daemon(); }

  void kill_daemon() {
    if (dice_.one_in(2)) return reboot(false);
    note("crash");
    note_death();
    going_down(false);
    start_daemon();
  }

  // As the kubelet does before it deletes the pod.
  void stop_daemon() {
    if (disk_.is_locked() || !runs_daemon()) return;
    note("the daemon is stopped");
    as_daemon([this] { daemon_->process.engine.before_stop(); });
    going_down(true);
    start_daemon();
  }

  // With no network the daemon runs, and hears nothing. The model has it stand still instead, which leaves more to the
  // host.
  bool runs_daemon() const { return node_.has_network() && (!is_pod_ || node_.runs_kubelet()); }

  template <typename Work>
  void as_daemon(Work work) {
    const bool was_going_down = node_.is_going_down;
    try {
      work();
      faults_.point();
    } catch (const Crash&) {
      kill_daemon();
    }
    if (node_.is_going_down && !was_going_down && !cluster_.is_drained() && !must_reboot_for_trial(disk_.load())) {
      throw Violation{"it rebooted a node that was not drained"};
    }
  }

  bool step_daemon() {
    auto& process = daemon_->process;
    if (!runs_daemon() || disk_.is_locked() || !process.is_due(now_)) return false;
    ++verdict_.steps;
    as_daemon([&] { process.rest = process.engine.step(); });
    return true;
  }

  bool step_node() {
    if (node_.is_going_down) {
      reboot(true);
    } else if (cluster_.is_up() && node_.has_network() && node_.runs_kubelet() &&
               cluster_.truth().kubelet_boot_id != node_.boot_id()) {
      cluster_.report_boot(node_.boot_id());
    } else {
      return false;
    }
    return true;
  }

  bool take_turn(bool is_hostile) override {
    check_rejection();
    constexpr int parts = 9;
    const int first = dice_.below(parts);
    for (int offset = 0; offset < parts; ++offset) {
      const int part = (first + offset) % parts;
      if (part == 0   ? cluster_.run_node_controller()
          : part == 1 ? cluster_.run_drain_controller()
          : part == 2 ? step_node()
          : part <= 4 ? cluster_.answer_daemon()
          : part == 5 ? step_host_judge()
                      : step_command() || step_daemon()) {
        return true;
      }
    }
    return pass_time(runs_daemon() ? daemon_->process.wakes_at() : std::nullopt, is_hostile);
  }

  // A new config, a bad one, or the withdrawal of the last.
  void change_pool() {
    const auto* before = cluster_.pool_target;
    const auto& current = cluster_.truth().current.config;
    cluster_.pool_target = dice_.one_in(4) && !current.empty() ? &spec_named(current) : &any_config();
    note("pool was", before->name);
  }

  void disturb() override {
    const int choice = dice_.below(32);
    if (choice == 30) return toggle_window();
    if (choice == 31) return reboot(true, has_rebooted_unasked_ = true);
    if (choice < 7) return change_pool();
    if (choice < 17) return disturb_node();
    if (choice < 19) {
      cluster_.set_up(!cluster_.is_up());
      note(cluster_.is_up() ? "the API is back" : "API outage");
    } else if (choice < 21) {
      edit(choice == 19);
    } else if (choice == 21) {
      run_local_command();
    } else if (choice < 24) {
      const std::array flags{&cluster_.budget_blocks, &cluster_.is_paused, &cluster_.others_are_out,
                             &cluster_.policy_lags};
      constexpr std::array names{"a budget blocks", "paused", "other nodes are out", "the policy lags"};
      const int which = dice_.below(flags.size());
      note(names.at(which), (*flags.at(which) = !*flags.at(which)) ? "yes" : "no");
    } else if (choice == 24) {
      constexpr std::array requests{"repair", "retry", "force", "accept", "nonsense"};
      request(requests.at(dice_.below(requests.size())));
    } else if (choice == 25) {
      restore_etcd();
    } else if (choice == 26) {
      if (cluster_.is_up()) hold(!cluster_.truth().hold);
    } else if (choice == 27) {
      dice_.one_in(2) ? stop_daemon() : damage_current_config();
    } else if (choice == 28) {
      let_a_command_cut_in();
    } else {
      kill_daemon();
    }
  }

  void hold(bool is_held) {
    cluster_.annotate({{lifecycle::hold_annotation, is_held ? std::optional<std::string>("") : std::nullopt}});
    note("held", is_held ? "yes" : "no");
  }

  void request(const std::string& what) {
    // To accept a config that cuts the node off would be the person's own mistake.
    const auto cuts_off = [](const Spec& spec) {
      return spec.contents[reboots] == kubelet_fails || spec.contents[reboots] == network_fails;
    };
    const bool is_unsafe =
        what == "accept" && (node_.phase() != lifecycle::Phase::on_trial || cuts_off(*files_.config));
    if (!cluster_.is_up() || is_unsafe) return;
    has_accepted_ = has_accepted_ || what == "accept";
    cluster_.annotate({{lifecycle::request_annotation, what}});
    note("request", what);
  }

  void damage_current_config() {
    if (files_.is_upstreams) return;  // The history has no copy of that.
    files_.is_config_damaged = disk_.has_news = true;
    note("currentconfig is damaged");
  }

  void run_local_command() {
    if (command_ || files_.config == nullptr || disk_.is_provisioning) return;
    const Spec& spec = dice_.one_in(2) ? *files_.config : any_config();
    // With no cluster to ask, its trial would pass a config that only cuts the node off.
    // And whoever changes a node that is cut off takes its rescue over from the trial.
    if (spec.contents[reboots] >= kubelet_fails || !node_.has_network() || !node_.runs_kubelet()) return;
    // It cannot see an update that upstream left half-done either, and would hide it.
    if (spec.flaw != ConfigFlaw::none || node_.is_going_down || node_.upstream_wrote_in_this_boot) return;
    has_run_a_command_ = true;
    disk_.cuts_in = nullptr;
    start_command(Errand::change({}), &spec, local_apply());
    step_command();
  }

  // It gets the lock between the daemon's look at the disk and its step.
  void let_a_command_cut_in() {
    if (command_) return;
    disk_.cuts_in = [this] {
      run_local_command();
      while (disk_.is_locked()) step_command();
    };
  }

  // Ignition has written the files, and nothing has recorded them.
  void provision() {
    const Spec& spec = *(cluster_.pool_target = node_.provisioned = &good_config());
    files_ = {.contents = spec.contents, .config = nullptr, .ledger = {}};
    node_.in_effect = spec.contents;
    disk_.is_provisioning = cluster_.is_scheduled = true;
    cluster_.annotate({{"currentConfig", std::nullopt}, {"desiredConfig", std::nullopt}, {"state", std::nullopt}});
    note("provisioned");
    if (dice_.one_in(2)) return;
    start_command(Errand::change({.may_reboot = true}), &spec, plan::intent::FirstBoot());
    while (step_command()) continue;
    if (node_.is_going_down) reboot(true);
  }

  // To a time when the node was Done at another config. The pool is as it is now.
  void restore_etcd() {
    if (!cluster_.is_up() || !cluster_.is_done_at(*cluster_.pool_target) || !daemon_->process.rest) return;
    cluster_.daemon_died(false);
    const auto& name = good_config().name;
    cluster_.annotate({{"currentConfig", name}, {"desiredConfig", name}});
    start_daemon();
    note("etcd restore");
  }

  // It has drained and written the files, and is killed before it restarts or reboots anything.
  void leave_as_upstream_would() {
    const Spec& spec = *(cluster_.pool_target = &good_config());
    if (!cluster_.run_node_controller()) return;
    cluster_.annotate({{"state", "Working"}, {"desiredDrain", "drain-" + spec.name}});
    while (cluster_.run_drain_controller()) continue;
    files_.config = &spec;
    files_.contents = spec.contents;
    files_.is_upstreams = node_.upstream_wrote_in_this_boot = true;
    note("upstream is killed");
  }

  void expect_recovery() override {
    cluster_.set_up(true);
    cluster_.is_paused = cluster_.others_are_out = cluster_.budget_blocks = cluster_.policy_lags = false;
    if (cluster_.truth().hold) hold(false);
    disk_.has_news = true;  // The next sweep finds a silent edit.
    if (dice_.one_in(16)) expect_a_safe_place();
    expect_done();
  }

  // Whatever the pool wants, the node stops rebooting and draining, and carries workloads unless it has drifted.
  void expect_a_safe_place() {
    const int boots = node_.boots;
    for (const auto end = now_ + 50min; now_ < end && take_turn(false);) {
      if (node_.boots > boots + 2 * most_reboots) throw Violation{"it reboots for ever"};
      if (verdict_.steps > 20 * most_steps) throw Violation{"it never rests"};
    }
    if (cluster_.is_cordoned() && !files_.has_drift_in_the_way(*files_.config)) {
      throw Violation{"it stays cordoned"};
    }
  }

  // The daemon is not allowed to decide these alone. Each is one annotation.
  std::string needed_request(const Spec& goal) const {
    const auto& files = files_;
    const auto& truth = cluster_.truth();
    const bool is_restored = truth.current == truth.desired && truth.current.config != files.config->name;
    if (files.has_drift_in_the_way(goal) ||
        (is_restored && files.has_drift_in_the_way(spec_named(truth.desired.config))))
      return "repair";
    if (has_run_a_command_ && !truth.update) return "force";
    const bool has_given_up = truth.update && truth.update->failed_drains == lifecycle::max_failed_drains;
    if (truth.desired.config == goal.name &&
        (has_given_up || (files.rejected && files.rejected->target == truth.desired))) {
      // A job that the update failed for, and that has failed on the old config too, has not run well since.
      const auto& old_trial = files.rejected ? files.rejected->old_trial : std::nullopt;
      const bool has_passed =
          old_trial && !node_.is_harmed() && !(node_.has_unlucky_job && old_trial->symptom == "job.service");
      if (has_passed && !has_given_up && truth.current != truth.desired) {
        throw Violation{"an update stays rejected for a fault that has passed"};
      }
      return truth.current == truth.desired ? "force" : "retry";
    }
    return "";
  }

  void expect_done() {
    const Spec& goal = *(cluster_.pool_target = &good_config());
    note("goal");
    const int boots = node_.boots;
    verdict_.steps = 0;
    // A long back-off is sat out in one stride, since reading the pool meanwhile would be most of the steps.
    for (int idle_spells = 0; !is_complete(goal);) {
      if (verdict_.steps > most_steps) throw Violation{"it is stuck"};
      if (node_.boots > boots + most_reboots) throw Violation{"it reboots too often"};
      const auto before = now_;
      if (take_turn(false) && (now_ == before || node_.phase() == lifecycle::Phase::on_trial)) continue;
      now_ += 15min;
      if (++idle_spells % 3 != 0) continue;
      const auto needed = needed_request(goal);
      if (needed.empty() || idle_spells > 12) throw Violation{"it is stuck"};
      request(verdict_.request = needed);
    }
    verdict_.reboots = node_.boots - boots;
    if (!node_.os.is_booted_the_default() && !files_.pending) throw Violation{"the next boot would have another OS"};
    if (node_.hooked_by && !files_.pending && !has_run_a_command_ && !disk_.has_news)
      throw Violation{"the after-update hooks never ran"};
  }

  bool is_complete(const Spec& goal) const {
    return cluster_.is_done_at(goal) && !cluster_.is_cordoned() && files_.config == &goal &&
           cluster_.truth().drain == DrainState::none;
  }

  std::optional<Daemon> daemon_;
  bool is_pod_ = true;
  bool has_run_a_command_ = false;
  bool has_accepted_ = false;
  bool has_rebooted_unasked_ = false;
};

}  // namespace

Verdict run_in_cluster(std::uint64_t seed, bool traces) { return InCluster(seed, traces).run(); }

}  // namespace simulation
