// The course of the daemon.
#include <algorithm>

#include "daemon/lifecycle/advice.hpp"
#include "daemon/lifecycle/decision.hpp"

namespace mcd::lifecycle {
namespace {

using namespace decision;
using For = Wait::For;
using Kind = UpdateRequest::Kind;
using Type = rendering::Action::Type;

bool has_failed(const Memory& memory, Failure::Of of) { return memory.failure && memory.failure->of == of; }

std::optional<Blocked> need_of_systemd(const TargetName& target, const std::vector<rendering::Action>& actions) {
  const auto first = std::ranges::find_if(actions, [](const auto& action) { return action.type != Type::drain; });
  return first == actions.end() ? std::nullopt : std::optional(advice::no_systemd(target, describe(*first)));
}

// The disk comes first, and needs no control plane: a mix of two configs or a missed restart may be why that is away.
// Returns nothing once the node is at rest, validated and not on trial.
std::optional<Decision> tend_disk(const DaemonFacts& facts) {
  const auto& [cluster, disk, memory] = facts;
  const bool has_request = cluster && !cluster->request.empty();
  const bool is_stuck = has_failed(memory, Failure::Of::disk);
  if (has_request && memory.served != cluster->request && (is_stuck || memory.validation)) return Serve{};
  if (is_stuck) {
    if (!cluster) return Wait{For::node};
    return has_request ? Decision(Acknowledge{}) : memory.failure->blocked;
  }
  if (!is_at_rest(disk.phase)) {
    // Staging may need the network, and to give the OS up for want of it would be wrong.
    const bool only_os_is_left =
        disk.pending && disk.pending->os && disk.phase != Phase::interrupted && disk.phase != Phase::reverting;
    if (!cluster && only_os_is_left) return Wait{For::node};
    return Recover{cluster ? Leave::nothing : Leave::os};
  }

  const bool is_going_down = memory.has_asked_for_reboot || disk.is_shutting_down;
  if (must_reboot_for_trial(disk) && !is_going_down) {
    if (!has_failed(memory, Failure::Of::reboot)) return reboot_into(disk);
    return cluster ? Decision(memory.failure->blocked) : Wait{For::node};
  }

  if (cluster && !cluster->current.config.empty() && !memory.has_prepared_host) return PrepareHost{};
  if (!disk.held || disk.held->record == Held::Record::from_history || (disk.is_new && !memory.has_adopted)) {
    if (!cluster) return Wait{For::node};
    if (cluster->current.config.empty()) return Initialise{};
    return disk.held && !disk.is_new ? Adopt{} : Adopt{cluster->current};
  }
  if (is_going_down) return Wait{For::reboot};
  if (!memory.validation) return Validate{};
  if (memory.validation->is_repairable) return Repair{};
  if (disk.phase != Phase::on_trial) return std::nullopt;
  // After a soft reboot, the boot ID does not tell which kubelet has reported.
  return Judge{*disk.trial, cluster && cluster->is_ready && Boot{cluster->kubelet_boot_id} == boot_of(disk.runtime)};
}

// Brings a node that is at rest to the config that its control plane wants.
//
// The controller gives no config to a node that is cordoned, Working, or Degraded at its desired config. So each way
// to fail ends uncordoned and Degraded short of the desired config, or watches the pool and steps back by itself.
class Course {
 public:
  explicit Course(const DaemonFacts& facts)
      : cluster_(*facts.cluster),
        disk_(facts.disk),
        memory_(facts.memory),
        validation_(*facts.memory.validation),
        held_(facts.disk.held->name),
        desired_(cluster_.desired.config.empty() ? held_ : cluster_.desired) {}

  Decision next() const {
    if (cluster_.current.config.empty()) return Initialise{};
    if (!cluster_.request.empty()) return Acknowledge{};
    const bool was_complete = cluster_.current == desired_ && held_ == desired_;
    const bool is_rejected = disk_.rejects(desired_) && disk_.rejected->second_try != Rejection::SecondTry::due;
    if (is_rejected && !disk_.is_forced && !was_complete) return stand_by_rejection();
    if (memory_.failure) return give_way(memory_.failure->blocked);
    if (disk_.is_forced) return update({Kind::forced, desired_});
    // What is left of an update that someone else made comes before the next one.
    if (cluster_.current != held_ && cluster_.current != desired_) {
      if (has_local_reboot_pending()) return once_written(TakeOverReboot{});
      if (upstream_left_in_the_middle()) return update({Kind::unfinished, held_, cluster_.current.config});
    }
    if (desired_ != held_) return update({Kind::ordinary, desired_});

    // What a local command left pending on an offline tree does not count.
    if (disk_.phase == Phase::awaiting_boot && !is<Offline>(disk_.pending->runtime)) {
      if (const auto blocked = need_of_systemd(held_, disk_.pending->actions)) return *blocked;
    }
    if (disk_.daemon_reboots()) return reboot();
    if (validation_.has_wrong_os && !disk_.pending && !disk_.rejects(desired_) && (disk_.is_new || !was_complete)) {
      return update({Kind::unfinished, held_, was_complete ? std::nullopt : std::optional(cluster_.current.config)});
    }
    return validation_.drift ? drifted() : complete();
  }

 private:
  // A write that is under way will change the control plane's facts, so a step that depends on them waits for it.
  Decision once_written(Decision step) const { return cluster_.is_being_written ? Wait{For::write} : std::move(step); }

  // If a local command only mended drift, and the daemon has made an update since, the reboot stays the
  // administrator's.
  bool has_local_reboot_pending() const {
    const auto& pending = disk_.pending;
    return disk_.phase == Phase::awaiting_reboot && pending->reboots() && pending->rebooted_by == Initiator::command &&
           (pending->committed_by == Initiator::command || pending->os);
  }

  // Upstream records the config before it restarts or reboots anything.
  bool upstream_left_in_the_middle() const {
    return disk_.held->record == Held::Record::by_upstream_now &&
           (cluster_.state == NodeState::working || cluster_.update);
  }

  // Only the controller knows how many nodes may be out at once, so the daemon drains only when that has chosen it.
  bool is_scheduled() const {
    return cluster_.current != desired_ || cluster_.update || cluster_.is_draining() || disk_.daemon_reboots() ||
           (cluster_.is_single_node && disk_.rejected);
  }

  // A retry stays Degraded until it gets further than the last try.
  bool is_announced(const Announce& announce) const {
    return (cluster_.state == NodeState::working || (memory_.is_retry && cluster_.shows_failure())) &&
           (!announce.is_scheduled || (cluster_.update && cluster_.update->target == announce.target));
  }

  // Everything that can fail beforehand does so before the drain.
  Decision update(const UpdateRequest& request) const {
    const bool is_ordinary = request.kind == Kind::ordinary;
    const auto& prepared = memory_.prepared;
    if (!prepared || prepared->request != request) {
      return is_ordinary && memory_.is_held_up ? withdrawal().value_or(Prepare{request}) : Prepare{request};
    }
    // The commit would make a command's reboot the daemon's own, which waits for nothing.
    const bool disrupts =
        prepared->needs(Type::drain) || prepared->needs(Type::restart) || disk_.has_taken_over_reboot();
    const bool may_wait = is_ordinary && disrupts;
    const Announce announce{request.target, !is_ordinary || is_scheduled(), is_by_hand()};
    if (may_wait || (is_ordinary && !announce.is_scheduled)) {
      if (const auto step = withdrawal()) return *step;
    }
    if (const auto blocked = obstacle(*prepared, announce.is_scheduled)) return give_way(*blocked);
    if (!is_announced(announce)) return announce;
    auto leave = may_wait ? leave_to_begin() : std::nullopt;
    if (!leave && prepared->needs(Type::drain)) leave = drain(request.target);
    if (auto step = before_commit(memory_, leave, true)) return *step;
    if (prepared->needs(Type::drain) && memory_.pool && memory_.pool->is_worth_another_try) return Wait{For::config};
    return once_written(Apply{});
  }

  std::optional<Blocked> obstacle(const Prepared& prepared, bool is_scheduled) const {
    const auto& target = prepared.request.target;
    if (prepared.needs(Type::drain) && !is_scheduled) return advice::local_change(held_, target);
    if (prepared.drift) return prepared.drift;
    if (!is<Boot>(disk_.runtime)) {
      if (auto blocked = need_of_systemd(target, prepared.actions)) return blocked;
    }

    // Each retry evicts the node's workloads again.
    const int failures = cluster_.update && cluster_.update->target == target ? cluster_.update->failed_drains : 0;
    if (failures == 0 || !prepared.needs(Type::drain) || prepared.request.kind == Kind::forced) return std::nullopt;
    if (failures >= max_failed_drains) return advice::given_up(disk_, target, failures);
    const auto& pool = memory_.pool;
    if (cluster_.is_draining() || !pool || (!pool->is_paused && pool->error.empty())) return std::nullopt;
    return advice::retry_held(disk_, target, *pool);
  }

  // Steps back to the config that the node holds when its pool no longer wants the desired one. A paused pool hands out
  // no other config, and its nodes may have been set by hand, so there only the held one counts.
  std::optional<Decision> withdrawal() const {
    if (desired_ == held_) return std::nullopt;
    const auto& pool = memory_.pool;
    if (!pool) return ReadPool{};
    if (pool->target.empty()) return std::nullopt;
    const bool has_moved_on = pool->target != desired_.config;
    const bool wants_held = has_moved_on && pool->target == held_.config;
    const bool is_unwanted = wants_held || (has_moved_on && !pool->is_paused);
    if (is_scheduled()) return is_unwanted ? std::optional<Decision>(Withdraw{}) : std::nullopt;

    // An etcd restore or a local command has parted the annotations from the disk. Once they name what the node holds,
    // the controller moves it in its turn. A local command may have rescued the node from the pool's config, though.
    if (disk_.pending) return std::nullopt;
    const bool can_go_back = memory_.prepared && !memory_.prepared->needs(Type::drain);
    const bool stays = wants_held || (!can_go_back && (is_unwanted || disk_.held->chosen_by == Initiator::daemon));
    return stays ? std::optional<Decision>(Withdraw{.is_complete = true}) : std::nullopt;
  }

  // The update cannot go on. The node becomes whole, says why, and takes workloads and the next config again.
  Decision give_way(Blocked blocked) const {
    if (disk_.daemon_reboots()) {
      const bool cannot_reboot = has_failed(memory_, Failure::Of::reboot) || !is<Boot>(disk_.runtime);
      return cannot_reboot ? std::move(blocked) : reboot();
    }
    if (!cluster_.is_draining()) {
      if (const auto step = after_update()) return *step;
      return withdrawal().value_or(std::move(blocked));
    }
    if (cluster_.shows_failure() && kubelet_has_reported(cluster_, disk_)) return Uncordon{Uncordon::Cause::failure};
    return blocked;
  }

  Decision stand_by_rejection() const {
    auto step = give_way(advice::rejected(*disk_.rejected));
    auto trial = disk_.rejected->old_trial;
    const bool is_settled = is<Blocked>(step) && cluster_.shows_failure() && is<Boot>(disk_.runtime);
    if (!trial || !is_settled || memory_.has_reexamined) return step;
    trial->boot = std::get<Boot>(disk_.runtime);
    trial->was_ready = false;
    trial->boots = 1;
    return Reexamine{std::move(*trial)};
  }

  // Returns nothing once the hook has agreed.
  std::optional<Decision> hook(Hook which) const {
    return memory_.passed_hooks.contains(which) ? std::nullopt : std::optional<Decision>(RunHook{which, desired_});
  }

  std::optional<Decision> after_update() const {
    return disk_.is_after_update_due && !disk_.pending ? hook(Hook::after_update) : std::nullopt;
  }

  bool is_pool_paused() const { return memory_.pool && memory_.pool->is_paused; }
  bool has_drain_begun() const {
    return cluster_.drain == DrainState::requested || cluster_.drain == DrainState::drained;
  }

  bool is_by_hand() const {
    if (cluster_.update && cluster_.update->target == desired_) return cluster_.update->is_by_hand;
    return looks_set_by_hand(cluster_, memory_);
  }

  // Nothing unless a pause or the windows keep the update from beginning. That may last for days, so meanwhile the
  // hooks end whatever they have begun.
  std::optional<Decision> leave_to_begin() const {
    const bool is_paused = is_pool_paused() && !is_by_hand();
    if (has_drain_begun()) {
      // A node that waits for a hook has changed nothing yet.
      const bool steps_back = is_paused && memory_.slow_hooks.contains(Hook::before_reboot);
      return steps_back ? std::optional<Decision>(Uncordon{Uncordon::Cause::pause}) : std::nullopt;
    }
    if (is_paused || memory_.closed)
      return after_update().value_or(Hold{is_paused ? Hold::By::pause : Hold::By::window});
    const bool may_be_paused = memory_.pool && memory_.pool->is_worth_another_try;
    return may_be_paused ? std::optional<Decision>(Wait{For::config}) : std::nullopt;
  }

  // Nothing once workloads allow a drain. A single node is never drained, so there they hold the update itself.
  std::optional<Decision> leave_to_drain() const { return cluster_.hold ? Hold{} : hook(Hook::before_drain); }

  // Nothing once the node is drained.
  std::optional<Decision> drain(const TargetName& target) const {
    if (cluster_.is_single_node) return leave_to_drain();
    if (cluster_.drain_config == target.config) {
      if (cluster_.drain == DrainState::drained) return std::nullopt;
      if (cluster_.drain == DrainState::requested) return Wait{For::drain};
    }
    return leave_to_drain().value_or(Drain{target});
  }

  // The reboot is pending whatever is desired by now, so any drain that has finished will do.
  Decision reboot() const {
    if (cluster_.drain == DrainState::requested && !cluster_.is_single_node) return Wait{For::drain};
    const bool is_drained = cluster_.is_single_node || cluster_.drain == DrainState::drained;
    // The hooks agreed to the daemon's own update before its commit, so they are not asked again.
    if (is_drained && disk_.pending->committed_by == Initiator::daemon) return reboot_into(disk_);
    if (disk_.has_taken_over_reboot() && !memory_.pool) return ReadPool{};
    if (const Announce announce{held_, true, is_by_hand()}; !is_drained && !is_announced(announce)) return announce;
    if (const auto step = disk_.has_taken_over_reboot() ? leave_to_begin() : std::nullopt) return *step;
    if (const auto step = cluster_.drain == DrainState::drained ? std::nullopt : drain(held_)) return *step;
    return hook(Hook::before_reboot).value_or(reboot_into(disk_));
  }

  // Drift that the pool's next config would replace anyway must not keep the node from getting that config.
  Decision drifted() const {
    const auto& pool = memory_.pool;
    if (!pool) return ReadPool{};
    if (!pool->target.empty() && pool->target != held_.config && !pool->is_paused) {
      const UpdateRequest preview{Kind::preview, {pool->target, held_.image}};
      if (!memory_.prepared || memory_.prepared->request != preview) return Prepare{preview};
      if (!memory_.prepared->drift) return complete();
    }
    auto blocked = disk_.rejects(desired_) ? advice::rejected(*disk_.rejected) : *validation_.drift;
    // A node whose new config does not validate must not get workloads, so it stays cordoned.
    return cluster_.current == held_ ? give_way(std::move(blocked)) : std::move(blocked);
  }

  Decision complete() const {
    const bool ends_update = cluster_.current != held_ || cluster_.state == NodeState::working;
    auto end = after_update().value_or(Complete{});
    if (!ends_update && cluster_.drain == DrainState::none) return end;
    if (!kubelet_has_reported(cluster_, disk_)) return Wait{For::kubelet};
    if (cluster_.is_draining()) return Uncordon{};
    if (cluster_.drain == DrainState::uncordoning) return Wait{For::uncordon};
    return end;
  }

  const ClusterFacts& cluster_;
  const DiskFacts& disk_;
  const Memory& memory_;
  const Validation& validation_;
  const TargetName& held_;
  const TargetName& desired_;
};

}  // namespace

Decision decide(const DaemonFacts& facts) {
  if (auto step = tend_disk(facts)) return std::move(*step);
  return facts.cluster ? Course(facts).next() : Wait{For::node};
}

Reboot reboot_into(const DiskFacts& disk) { return {"Node will reboot into config " + disk.pending->target.config}; }

bool is_untouched_and_well(const DaemonFacts& facts) {
  const auto& [cluster, disk, memory] = facts;
  const bool has_failed = memory.is_retry || disk.rejected || (cluster->update && cluster->update->failed_drains > 0);
  if (!memory.validation || memory.validation->drift || has_failed) return false;
  return cluster->drain == DrainState::none && !disk.pending && cluster->current == disk.held->name &&
         cluster->desired != disk.held->name;
}

// The controller gives a paused pool's nodes no config.
bool looks_set_by_hand(const ClusterFacts& cluster, const Memory& memory) {
  return memory.pool && memory.pool->is_paused && !cluster.is_controllers_choice;
}

bool kubelet_has_reported(const ClusterFacts& cluster, const DiskFacts& disk) {
  return cluster.kubelet_boot_id.empty() || !is<Boot>(disk.runtime) ||
         cluster.kubelet_boot_id == boot_id_of(disk.runtime);
}

}  // namespace mcd::lifecycle
