#include "daemon/sources/openshift/events.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"

namespace mcd::openshift {
namespace {

using Kind = kube::Error::Kind;

constexpr std::size_t most_events = 128;
constexpr std::size_t longest_message = 1024;
constexpr std::int64_t repeat_window_seconds = 600;
constexpr auto repeat_interval = std::chrono::seconds(5);

}  // namespace

void Events::record(std::string_view type, std::string_view reason, std::string_view message) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const std::int64_t seconds = std::chrono::duration_cast<std::chrono::seconds>(now).count();
  const std::string shown = secrets::fit_to_publish(message, longest_message);
  const auto earlier = std::ranges::find_if(events_, [&](const Event& event) {
    return event.type == type && event.reason == reason && event.message == shown &&
           seconds - event.last_seen < repeat_window_seconds;
  });
  if (earlier != events_.end()) {
    ++earlier->count;
    earlier->last_seen = seconds;
  } else {
    if (events_.size() == most_events) {
      const auto sent =
          std::ranges::find_if(events_, [](const Event& event) { return event.sent_count == event.count; });
      events_.erase(sent != events_.end() ? sent : events_.begin());
    }
    // Timestamps have whole seconds, so the names carry the order.
    last_stamp_ = std::max<std::int64_t>(last_stamp_ + 1, std::chrono::nanoseconds(now).count());
    std::string node = api_.node_name().substr(0, 200);
    node.erase(node.find_last_not_of(".-") + 1);
    events_.push_back({.name = node + "." + std::to_string(last_stamp_),
                       .type = std::string(type),
                       .reason = std::string(reason),
                       .message = shown,
                       .first_seen = seconds,
                       .last_seen = seconds});
  }
  if (!busy_) timer_ = loop::Source::after({}, [this] { send_next(); });
}

void Events::send_next() {
  busy_ = false;
  const auto now = Clock::now();
  auto next = Clock::time_point::max();
  for (const Event& event : events_) {
    if (event.sent_count == event.count) continue;
    if (flushing_ || event.due <= now) return send(event);
    next = std::min(next, event.due);
  }
  if (next == Clock::time_point::max()) return;
  timer_ = loop::Source::after(std::chrono::ceil<loop::Duration>(next - now), [this] { send_next(); });
}

void Events::send(const Event& event) {
  // OpenShift's test suites look for this one in `default`.
  const bool staged = event.reason == "OSUpdateStaged";
  const std::string space(staged ? "default" : namespace_);
  const std::string collection = "/api/v1/namespaces/" + space + "/events";
  const bool is_patch = event.sent_count > 0;
  nlohmann::json body = {{"count", event.count}, {"lastTimestamp", text::timestamp(event.last_seen)}};
  kube::Request request{.method = "POST", .path = collection};
  if (is_patch) {
    request = {.method = "PATCH", .path = kube::object_path(collection, event.name), .content_type = kube::merge_patch};
  } else {
    body["metadata"]["name"] = event.name;
    // The server wants the event's namespace here, although a Node has none.
    body["involvedObject"] = {{"kind", "Node"},
                              {"name", api_.node_name()},
                              {"namespace", staged ? "" : space},
                              {"uid", api_.node() ? api_.node()->uid : ""}};
    body["source"] = {{"component", source_}, {"host", api_.node_name()}};
    body["type"] = event.type;
    body["reason"] = event.reason;
    body["message"] = event.message;
    body["firstTimestamp"] = text::timestamp(event.first_seen);
  }
  request.body = kube::serialized(body);
  transfer_ =
      api_.writer().start(std::move(request), [this, name = event.name, count = event.count, is_patch](
                                                  const kube::Reply& reply) { sent(name, count, is_patch, reply); });
  busy_ = true;
}

void Events::sent(const std::string& name, int count, bool was_patch, const kube::Reply& reply) {
  if (reply.error && reply.error->transient()) {
    timer_ = loop::Source::after(backoff_.failed(*reply.error), [this] { send_next(); });
    return;
  }
  backoff_.succeeded();
  const auto event = std::ranges::find_if(events_, [&](const Event& e) { return e.name == name; });
  if (event == events_.end()) return send_next();
  event->due = Clock::now() + repeat_interval;
  if (was_patch && reply.failed_with(Kind::not_found)) {
    event->sent_count = 0;  // It has expired.
  } else if (!was_patch && reply.failed_with(Kind::conflict)) {
    event->sent_count = 1;  // An earlier try arrived, and its answer did not.
  } else {
    event->sent_count = count;
    // Refusals differ only in the event's name, so only the first of a run is logged.
    if (reply.error && !refused_) log::warn(std::string("dropping events: ") + reply.error->what());
    refused_ = reply.error.has_value();
  }
  send_next();
}

bool Events::flush(loop::Duration timeout) {
  flushing_ = true;
  if (!busy_) timer_ = loop::Source::after({}, [this] { send_next(); });
  const auto is_sent = [](const Event& event) { return event.sent_count == event.count; };
  const bool flushed = loop::run_until([&] { return std::ranges::all_of(events_, is_sent); }, timeout);
  flushing_ = false;
  return flushed;
}

}  // namespace mcd::openshift
