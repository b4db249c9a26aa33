#include "daemon/sources/openshift/api_control_plane.hpp"

#include <chrono>
#include <utility>

namespace mcd::openshift {

ApiControlPlane::ApiControlPlane(Api& api, std::string event_source, std::string_view event_namespace)
    : api_(api), events_(api, std::move(event_source), event_namespace), writer_(api) {}

std::optional<lifecycle::ClusterFacts> ApiControlPlane::facts() const {
  auto facts = api_.node() ? facts_from(*api_.node()) : std::nullopt;
  if (!facts) return std::nullopt;
  facts->is_reachable = api_.is_watching();
  facts->is_being_written = writer_.is_in_flight();
  return facts;
}

std::uint64_t ApiControlPlane::changes() {
  if (std::exchange(was_reachable_, api_.is_watching()) != api_.is_watching()) api_.add_news();
  return api_.node_changes() + api_.news();
}

void ApiControlPlane::flush(loop::Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  loop::run_until([&] { return !writer_.is_in_flight() && !has_other_writes(); }, timeout);
  events_.flush(std::chrono::ceil<loop::Duration>(deadline - std::chrono::steady_clock::now()));
}

}  // namespace mcd::openshift
