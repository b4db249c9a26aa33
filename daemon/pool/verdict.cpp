#include "daemon/pool/verdict.hpp"

#include <algorithm>
#include <charconv>

namespace mcd::pool {
namespace {

using State = PoolVerdict::State;

// A pool with its nodes.
struct Members {
  const PoolFacts* pool = nullptr;
  PoolTarget target;
  std::vector<const NodeFacts*> nodes;
  std::vector<Standing> standings;

  template <typename Test>
  bool any(Test test) const {
    return std::ranges::any_of(standings, test);
  }
};

// A percentage rounds down, and nought means one.
std::optional<int> max_unavailable_of(const PoolFacts& pool, std::size_t node_count) {
  if (pool.view.name == "arbiter") return 1;
  std::string_view digits = pool.max_unavailable;
  if (pool.max_unavailable_is_text) {
    if (!digits.ends_with('%')) return std::nullopt;
    digits.remove_suffix(1);
  }
  int value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || value < 0) return std::nullopt;
  const std::int64_t nodes = pool.max_unavailable_is_text ? value * static_cast<std::int64_t>(node_count) / 100 : value;
  return static_cast<int>(std::clamp<std::int64_t>(nodes, 1, 1'000'000));
}

PoolTarget target_of(const Members& members, const ClusterFacts& cluster) {
  PoolTarget target{.config = members.pool->view.target,
                    .is_paused = members.pool->view.paused,
                    .pause_changed = members.pool->paused};
  if (!cluster.images) {
    target.is_layered = std::ranges::any_of(
        members.nodes, [](const NodeFacts* node) { return node->view.annotations.contains("desiredImage"); });
  } else if (const auto image = cluster.images->find(members.pool->view.name); image != cluster.images->end()) {
    target.is_layered = true;
    target.image = image->second;
  }
  return target;
}

class PoolJudge {
 public:
  PoolJudge(const Members& members, const std::vector<Members>& all, std::int64_t now)
      : members_(members), all_(all), pool_(*members.pool), now_(now) {}

  PoolVerdict run() {
    PoolVerdict verdict{.name = pool_.view.name,
                        .target = members_.target,
                        .sources = pool_.sources,
                        .nodes = members_.standings,
                        .max_unavailable = max_unavailable_of(pool_, members_.nodes.size())};
    verdict.updated_count = std::ranges::count_if(members_.standings, &Standing::is_updated);
    find_own_faults(verdict);
    const bool moves_on = own_.empty() && find_next_move(verdict.max_unavailable.value_or(1));
    if (state_when(moves_on) == State::done) compare_with_own_word();
    verdict.state = state_when(moves_on);
    verdict.groups = groups_of(own_, members_.standings);
    return verdict;
  }

 private:
  static bool is_under_way(const Standing& standing) {
    return !standing.is_stuck && (patience_with(standing.cause) || standing.cause == Cause::outside_window);
  }

  // A node that reboots for some other reason must not hide what holds the pool up.
  static bool is_updating(const Standing& standing) {
    const bool is_at_rest = standing.current == standing.desired && standing.current_image == standing.desired_image;
    return is_under_way(standing) &&
           !(is_at_rest && (standing.cause == Cause::not_ready || standing.cause == Cause::joining));
  }

  State state_when(bool moves_on) const {
    if (std::ranges::any_of(own_, &Standing::is_stuck)) return State::stuck;
    const bool is_paused = std::ranges::count(own_, Cause::paused, &Standing::cause) > 0;
    if (moves_on || (!own_.empty() && !is_paused) || members_.any(is_updating)) return State::progressing;
    if (members_.any(&Standing::is_stuck)) return State::stuck;
    if (is_paused) return State::paused;
    const bool has_more = members_.any([](const Standing& each) { return each.cause != Cause::updated; });
    return has_more ? State::progressing : State::done;
  }

  void add(Cause cause, bool is_stuck, const std::string& reason, Moment since) {
    own_.push_back({.cause = cause, .is_stuck = is_stuck, .reason = fit_to_show(reason), .since = since});
  }

  bool add_condition(Cause cause, const std::string& type) {
    const Condition* condition = pool_.conditions.find(type, "True");
    if (condition != nullptr) add(cause, true, condition->message, condition->since);
    return condition != nullptr;
  }

  void find_own_faults(const PoolVerdict& verdict) {
    for (const Members& other : all_) {
      if (!other.pool->view.has_valid_selector())
        add(Cause::invalid_selector, true, "pool " + other.pool->view.name, {});
    }
    if (!verdict.max_unavailable) add(Cause::invalid_max_unavailable, true, "it is " + pool_.max_unavailable, {});
    if (!add_condition(Cause::render_failed, "RenderDegraded") && pool_.view.target.empty()) {
      add(Cause::rendering, is_overdue(Cause::rendering, pool_.created, now_), "", pool_.created);
    }
    add_condition(Cause::build_failed, "ImageBuildDegraded");
    // A node that has begun its update goes on, paused or not.
    const bool has_more =
        members_.any([](const Standing& each) { return !each.wants_target || each.cause == Cause::stopped_by_pause; });
    if (pool_.view.paused && has_more && !pool_.view.target.empty()) add(Cause::paused, false, "", pool_.paused);
  }

  Moment last_change(Moment latest) const {
    for (const NodeFacts* node : members_.nodes) latest = std::max(latest, node->last_change);
    return latest;
  }

  // The operator goes by the pool's conditions, whatever its nodes say.
  void compare_with_own_word() {
    const auto* doubt = pool_.conditions.find("Degraded", "True");
    if (doubt == nullptr) doubt = pool_.conditions.find("Updated", "False");
    if (doubt == nullptr || pool_.view.paused) return;
    const Moment quiet = last_change(doubt->since);
    add(Cause::uncounted, is_overdue(Cause::uncounted, quiet, now_), doubt->message, quiet);
  }

  // Whether another node gets the target once what is under way has ended.
  bool find_next_move(int max_unavailable) {
    int lost = 0;
    for (const Standing& standing : members_.standings) lost += standing.is_stuck ? standing.slots : 0;
    const auto is_due = [](const Standing& each) {
      return each.is_candidate || (!each.wants_target && !each.is_stuck);
    };
    if (lost >= max_unavailable || !members_.any(is_due)) return false;
    if (members_.any(is_under_way) || waits_for_partner()) return true;

    // The controller takes seconds to pick a node. In a layered pool it first waits for the image.
    const Moment quiet = last_change(pool_.last_change);
    if (members_.target.is_layered) {
      add(Cause::building, false, "", pool_.conditions.since("Updating", "True"));
    } else if (is_overdue(Cause::controller_idle, quiet, now_)) {
      add(Cause::controller_idle, true, "", quiet);
    }
    return true;
  }

  // Masters and the arbiter share etcd's quorum, so neither starts while the other is short of a node, and the masters
  // go first.
  bool waits_for_partner() {
    const auto& name = pool_.view.name;
    const bool has_arbiter = std::ranges::any_of(members_.nodes, [](const NodeFacts* node) {
      return node->view.annotation("controlPlaneTopology") == "HighlyAvailableArbiter";
    });
    if (!has_arbiter || (name != "master" && name != "arbiter")) return false;
    const std::string other = name == "master" ? "arbiter" : "master";
    const auto partner = std::ranges::find_if(all_, [&](const Members& each) { return each.pool->view.name == other; });
    if (partner == all_.end()) return false;
    const bool goes_first = other == "master" && !partner->pool->view.paused && partner->any(&Standing::is_candidate);
    if (!goes_first && !partner->any(&Standing::is_unavailable)) return false;
    const bool is_stuck =
        partner->any([&](const Standing& each) { return each.is_stuck && (each.is_unavailable || goes_first); });
    add(Cause::other_pool, is_stuck && !partner->any(is_under_way), "pool " + other, {});
    return true;
  }

  const Members& members_;
  const std::vector<Members>& all_;
  const PoolFacts& pool_;
  std::int64_t now_;
  std::vector<Standing> own_;
};

bool is_in_two_custom_pools(const NodeFacts& node, const std::vector<openshift::PoolView>& pools) {
  return std::ranges::count_if(pools, [&](const openshift::PoolView& pool) {
           return pool.name != "master" && pool.name != "worker" && pool.selects(node.view);
         }) > 1;
}

}  // namespace

std::vector<PoolVerdict> judge_pools(const ClusterFacts& cluster, std::int64_t now) {
  std::vector<openshift::PoolView> views;
  std::vector<Members> all;
  for (const PoolFacts& pool : cluster.pools) {
    views.push_back(pool.view);
    all.push_back({.pool = &pool});
  }
  std::vector<const NodeFacts*> ambiguous;
  for (const NodeFacts& node : cluster.nodes) {
    if (const auto* pool = openshift::pool_of(node.view, views)) all[pool - views.data()].nodes.push_back(&node);
    if (is_in_two_custom_pools(node, views)) ambiguous.push_back(&node);
  }
  for (Members& members : all) {
    members.target = target_of(members, cluster);
    for (const NodeFacts* node : members.nodes) members.standings.push_back(standing_of(*node, members.target, now));
  }

  std::vector<PoolVerdict> verdicts;
  for (const Members& members : all) {
    verdicts.push_back(PoolJudge(members, all, now).run());
    for (const NodeFacts* node : ambiguous) {
      if (members.pool->view.selects(node->view)) verdicts.back().ambiguous.push_back(node->name);
    }
  }
  return verdicts;
}

}  // namespace mcd::pool
