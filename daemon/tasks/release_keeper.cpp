#include "daemon/tasks/release_keeper.hpp"

#include <utility>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::tasks {
namespace {

constexpr auto survey_interval = std::chrono::minutes(1);

// The unit loads the registry's own image before it listens, which can take many minutes.
bool is_registry_unit_busy(const host::Machine& machine) {
  using Activity = systemd::UnitState::Activity;
  if (!machine.is_running()) return false;
  const auto activity = machine.services().states_of({"iri-registry.service"}).begin()->second.activity;
  return activity == Activity::starting || activity == Activity::restarting || activity == Activity::running;
}

}  // namespace

void ReleaseKeeper::run() {
  if (!watch_) return watch_if_in_use();
  const bool was_current = std::exchange(facts_.is_watch_current, watch_->waiting_for().empty());
  const bool is_back = !was_current && facts_.is_watch_current && facts_.is_wanted == false;
  if (!std::exchange(is_due_, false) && !is_back) return;
  rest(survey_interval);  // Also after a failure.
  act();
}

// This needs no timer, since the renewal of the Node's watch wakes the loop about once a minute.
void ReleaseKeeper::watch_if_in_use() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  next_look_ = now + survey_interval;
  if (!images::has_release_storage(machine_.root())) return;
  watch_.emplace(api_.reader(), "/apis/machineconfiguration.openshift.io/v1/internalreleaseimages", "cluster",
                 [this](const nlohmann::json* resource) { changed(resource); });
  watch_->make_optional("internal release images");
}

void ReleaseKeeper::changed(const nlohmann::json* resource) {
  const bool is_wanted = resource != nullptr && kube::text_at(*resource, {"metadata", "deletionTimestamp"}).empty();
  if (facts_.is_wanted == is_wanted) return;
  facts_ = {.is_wanted = is_wanted};
  registry_.cancel();
  is_due_ = true;
}

void ReleaseKeeper::act() {
  const bool was_unit_busy = facts_.is_unit_busy;
  facts_.is_unit_busy = facts_.is_wanted == false && is_registry_unit_busy(machine_);
  if (facts_.is_unit_busy && !was_unit_busy) {
    log::info("the cluster has no internal release image, but iri-registry.service is up or starting");
  }
  // The loop has turned while systemd was asked.
  facts_.is_watch_current = watch_->waiting_for().empty();
  const ReleaseDuty duty = release_duty(facts_);
  facts_.is_port_closed = false;
  switch (duty) {
    case ReleaseDuty::wait:
      return;
    case ReleaseDuty::survey:
      return registry_.survey([this](images::Releases releases) { report(std::move(releases)); });
    case ReleaseDuty::try_port:
      return registry_.ask_if_closed([this](bool is_closed) { facts_.is_port_closed = is_due_ = is_closed; });
    case ReleaseDuty::clear:
      report({images::Releases::State::retired});
      if (!images::clear_some_release_storage(machine_.root())) return rest(std::chrono::milliseconds(10));
      log::info("the cluster has no internal release image, and the registry's storage is empty");
      timer_ = {};
  }
}

void ReleaseKeeper::report(images::Releases releases) {
  if (api_.reports().releases == releases) return;
  if (!releases.problem.empty()) log::warn("internal release images: " + releases.problem);
  api_.report([&](openshift::TaskReports& reports) { reports.releases = std::move(releases); });
}

void ReleaseKeeper::rest(loop::Duration duration) {
  timer_ = loop::Source::after(duration, [this] { is_due_ = true; });
}

}  // namespace mcd::tasks
