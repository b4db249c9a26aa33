#pragma once

#include <functional>
#include <optional>
#include <string>

#include "daemon/kube/call.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/protocol.hpp"

namespace mcd::openshift {

// Patches the Node's annotations in the background, one patch at a time. A patch that waits may go out of date, so none
// is queued or repeated. Instead each answer counts as news of the Api, and the owner then offers a fresh patch.
class NodeWriter {
 public:
  explicit NodeWriter(Api& api) : api_(api) {}
  NodeWriter(const NodeWriter&) = delete;
  NodeWriter& operator=(const NodeWriter&) = delete;

  // Does nothing while it is busy. With a `resource_version`, the patch is lost if the Node has changed since. Throws,
  // once, when the server has just refused this very patch. `written` runs from the loop.
  void offer(const AnnotationPatch& patch, const std::string& resource_version, std::function<void()> written = {});

  bool is_in_flight() const { return state_ == State::in_flight; }
  bool is_busy() const { return state_ != State::idle; }
  // The last patch failed, and not for a race.
  bool is_failing() const { return !backoff_.reason().empty(); }

 private:
  enum class State { idle, in_flight, backing_off };
  struct Refusal {
    AnnotationPatch patch;
    kube::Error error;
  };

  void failed(const kube::Error& error, const AnnotationPatch& patch, bool is_conditional);
  void become_idle();

  Api& api_;
  State state_ = State::idle;
  std::optional<Refusal> refusal_;
  int forbidden_count_ = 0;
  kube::Backoff backoff_{"annotate the Node"};
  kube::Transfer transfer_;
  loop::Source timer_;
};

}  // namespace mcd::openshift
