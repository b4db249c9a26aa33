#include "daemon/tasks/pin_keeper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::tasks {
namespace {

// No watch shows that an image or a pin was removed, or that a pool's selectors changed, so all is reviewed this often.
constexpr auto review_interval = std::chrono::minutes(10);
// Each report wakes the controller, and a set can have 500 images.
constexpr auto count_interval = std::chrono::seconds(10);

// Equal but for counts and the wording of an error.
bool is_same_stage(const openshift::PinReport& a, const openshift::PinReport& b) {
  const auto stage = [](const openshift::PinReport& set) {
    const images::SetProgress& progress = set.progress;
    return std::tuple(set.generation, set.is_of_primary_pool, set.is_inherited, progress.is_pulled(),
                      progress.is_progressing(), progress.lacks_any, progress.failed > 0);
  };
  return a.name == b.name && stage(a) == stage(b);
}

void log_outcome(const openshift::PinReport& set) {
  if (set.progress.is_pulled()) {
    log::info(fmt::format("PinnedImageSet {} is pulled and pinned at generation {}", set.name, set.generation));
  } else if (set.progress.failed > 0) {
    log::warn(fmt::format("PinnedImageSet {}: {}", set.name, set.progress.error));
  }
}

}  // namespace

PinKeeper::PinKeeper(openshift::Api& api, const host::Machine& machine)
    : Watch(api.reader(), "/apis/machineconfiguration.openshift.io/v1/pinnedimagesets", ""),
      api_(api),
      puller_(machine, [&api] { return objection_to_pulls(api.node().value_or(openshift::NodeView())); }) {
  make_optional("pinned image sets");
}

void PinKeeper::listed(const std::vector<const nlohmann::json*>& objects, const std::string&) {
  // Every node lists again after an outage, and most find nothing new.
  const auto is_known = [&](const nlohmann::json* object) {
    const auto known = sets_->find(kube::text_at(*object, {"metadata", "name"}));
    return known != sets_->end() &&
           known->second.resource_version == kube::text_at(*object, {"metadata", "resourceVersion"});
  };
  if (sets_ && sets_->size() == objects.size() && std::ranges::all_of(objects, is_known)) return;
  sets_.emplace();
  for (const auto* object : objects) changed(*object, true);
  must_choose_ = true;
}

void PinKeeper::changed(const nlohmann::json& object, bool exists) {
  PinnedSet set = parse_pinned_set(object);
  const std::string name = set.content.name;
  if (exists) {
    (*sets_)[name] = std::move(set);
  } else {
    sets_->erase(name);
  }
  must_choose_ = true;
}

void PinKeeper::run() {
  if (!api_.node()) return;
  if (!sets_) return report_unread_sets();
  notice_node();
  read_pools();
  if (puller_.run() || must_report_) report();
}

// The controller counts a node that lists no set as having them all. So a node that cannot read the sets lists those
// that its pool names, as failed. It first waits a little, since an API server that is starting refuses everything.
void PinKeeper::report_unread_sets() {
  if (waiting_for().empty()) return;
  const auto look_in = [this](loop::Duration delay) {
    unread_timer_ = loop::Source::after(delay, [this] { must_report_unread_ = true; });
  };
  if (!unread_timer_) look_in(std::chrono::seconds(30));
  if (std::exchange(must_report_unread_, false)) {
    pools_ = api_.start({openshift::pools_path, "read the pools for their pinned image sets"});
    look_in(loop::jittered(review_interval));
  }
  if (!pools_ || !pools_->is_answered()) return;
  const auto pools = openshift::parse_pools(*kube::parse_object(std::exchange(pools_, nullptr)->body().value_or("{}")));
  const auto* pool = openshift::pool_of(*api_.node(), pools);
  if (pool == nullptr) return;
  const auto error = "cannot read the set, so apply the agent's current manifests: " + waiting_for();
  std::vector<openshift::PinReport> unread;
  unread.reserve(pool->pinned_sets.size());
  for (const auto& name : pool->pinned_sets) {
    unread.push_back({.name = name, .progress = {.failed = 1, .total = 1, .error = error}});
  }
  if (api_.reports().pins != unread) api_.report([&](openshift::TaskReports& reports) { reports.pins = unread; });
}

// A new config may also bring the pull secret or the mirror that a pull lacked.
void PinKeeper::notice_node() {
  if (std::exchange(node_changes_, api_.node_changes()) == api_.node_changes()) return;
  const openshift::NodeView& node = *api_.node();
  std::string placement = node.annotation("desiredConfig") + " " + node.annotation("currentConfig");
  for (const auto& [key, value] : node.labels) placement.append(" ").append(key).append("=").append(value);
  if (std::exchange(placement_, placement) != placement) must_choose_ = true;
}

void PinKeeper::read_pools() {
  if (std::exchange(must_choose_, false)) {
    pools_.reset();
    if (sets_->empty()) return choose_sets({});
    pools_ = api_.start({openshift::pools_path, "read the pools for their pinned image sets"});
  }
  if (!pools_ || !pools_->is_answered()) return;
  try {
    choose_sets(openshift::parse_pools(*kube::parse_object(std::exchange(pools_, nullptr)->body().value_or("{}"))));
    complaint_.clear();
  } catch (const std::runtime_error& error) {
    if (std::exchange(complaint_, error.what()) != error.what()) {
      log::warn("pinned image sets stay as they are: " + complaint_);
    }
    review_timer_ = loop::Source::after(loop::jittered(review_interval), [this] { must_choose_ = true; });
  }
}

void PinKeeper::choose_sets(const std::vector<openshift::PoolView>& pools) {
  const openshift::NodeView& node = *api_.node();
  std::vector<images::ImageSet> chosen;
  std::vector<openshift::PinReport> reports;
  for (const auto& [name, set] : *sets_) {
    const auto claim = claim_on(node, set.labels, pools);
    if (!claim) throw std::runtime_error("the node is in two custom pools, or some pool's nodeSelector is invalid");
    if (claim == Claim::none) continue;
    bool is_inherited = !reports_;
    for (std::size_t index = 0; index < chosen_.size(); ++index) {
      if (chosen_[index].uid == set.content.uid) is_inherited = (*reports_)[index].is_inherited;
    }
    chosen.push_back(set.content);
    reports.push_back({name, set.content.generation, claim == Claim::primary_pool, is_inherited});
  }
  chosen_ = std::move(chosen);
  reports_ = std::move(reports);
  puller_.want(chosen_, node.is_control_plane());
  review_timer_ = {};
  if (chosen_.empty()) return;
  review_timer_ = loop::Source::after(loop::jittered(review_interval), [this] { must_choose_ = true; });
}

void PinKeeper::report() {
  must_report_ = false;
  const auto& shown = api_.reports().pins;
  bool is_urgent = !shown || shown->size() != chosen_.size();
  for (std::size_t index = 0; index < chosen_.size(); ++index) {
    openshift::PinReport& set = (*reports_)[index];
    set.progress = puller_.progress_of(chosen_[index]);
    if (shown &&
        std::ranges::any_of(*shown, [&](const openshift::PinReport& other) { return is_same_stage(set, other); }))
      continue;
    is_urgent = true;
    log_outcome(set);
  }
  if (shown == reports_ || (is_holding_counts_ && !is_urgent)) return;
  api_.report([&](openshift::TaskReports& reports) { reports.pins = reports_; });
  is_holding_counts_ = !chosen_.empty();
  if (!is_holding_counts_) return;
  report_timer_ = loop::Source::after(count_interval, [this] {
    is_holding_counts_ = false;
    must_report_ = true;
  });
}

}  // namespace mcd::tasks
