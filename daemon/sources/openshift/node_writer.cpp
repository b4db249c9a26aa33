#include "daemon/sources/openshift/node_writer.hpp"

#include <nlohmann/json.hpp>

#include "daemon/kube/json.hpp"

namespace mcd::openshift {

using nlohmann::json;

void NodeWriter::offer(const AnnotationPatch& patch, const std::string& resource_version,
                       std::function<void()> written) {
  if (refusal_ && refusal_->patch == patch) throw kube::Error(std::exchange(refusal_, std::nullopt)->error);
  if (is_busy()) return;
  refusal_.reset();
  json metadata = {{"annotations", json::object()}};
  for (const auto& [name, value] : patch) {
    metadata["annotations"][std::string(annotation_prefix) + name] = value ? json(*value) : json();
  }
  const bool is_conditional = !resource_version.empty();
  if (is_conditional) metadata["resourceVersion"] = resource_version;
  kube::Request request{.method = "PATCH",
                        .path = api_.node_path(),
                        .body = kube::serialized({{"metadata", metadata}}),
                        .content_type = kube::merge_patch};
  auto answered = [this, patch, is_conditional, written = std::move(written)](kube::Reply reply) {
    reply = kube::expecting_json(std::move(reply));
    if (reply.error) return failed(*reply.error, patch, is_conditional);
    backoff_.succeeded();
    forbidden_count_ = 0;
    become_idle();
    api_.accept_node(reply.body);
    if (written) written();
  };
  transfer_ = api_.writer().start(std::move(request), std::move(answered));
  state_ = State::in_flight;
}

void NodeWriter::failed(const kube::Error& error, const AnnotationPatch& patch, bool is_conditional) {
  if (is_conditional && error.kind() == kube::Error::Kind::conflict) {
    // The watch may be behind, and the next patch must start from what has changed.
    transfer_ = api_.reader().start({.path = api_.node_path()}, [this](kube::Reply reply) {
      reply = kube::expecting_json(std::move(reply));
      if (reply.error) return failed(kube::Error(kube::Error::Kind::server, reply.error->what()), {}, false);
      become_idle();
      api_.accept_node(reply.body);
    });
    return;
  }
  // The server redoes an unconditional patch when it loses a race, but can give up under contention.
  const bool may_pass = error.transient() || error.kind() == kube::Error::Kind::conflict ||
                        (error.kind() == kube::Error::Kind::forbidden && ++forbidden_count_ <= kube::forbidden_retries);
  if (!may_pass) refusal_ = Refusal{patch, error};
  state_ = State::backing_off;
  timer_ = loop::Source::after(backoff_.failed(error), [this] { become_idle(); });
  api_.add_news();
}

void NodeWriter::become_idle() {
  state_ = State::idle;
  api_.add_news();
}

}  // namespace mcd::openshift
