#include "daemon/sources/hypershift/hosted_cluster.hpp"

#include <fmt/core.h>

#include <utility>

#include "daemon/node/chores.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/sources/hypershift/configs.hpp"
#include "daemon/sources/hypershift/protocol.hpp"
#include "daemon/sources/openshift/api_control_plane.hpp"

namespace mcd::hypershift {
namespace {

using namespace std::chrono_literals;
namespace message = engine::message;

class HostedCluster final : public openshift::ApiControlPlane {
 public:
  // A hosted cluster need not have the operator's namespace, so the events go to `default`.
  HostedCluster(openshift::Api& api, const fsops::Root& root, std::string directory)
      : ApiControlPlane(api, "machineconfigdaemon", "default"),
        root_(root),
        directory_(std::move(directory)),
        provisioned_(name_of_provisioned_config(root)) {}

  engine::Fetched<std::optional<std::string>> config(const std::string& name) override {
    // From a commit until Done, the record holds the new config while the annotation still names the old one. So a
    // config that is desired comes from the mount, even if the annotation calls it current.
    const auto now = facts();
    if (now && name == now->current.config && (name != now->desired.config || node::is_new_node(root_))) {
      return {std::make_optional(recorded_config(root_, name))};
    }
    auto mounted = read_mounted(root_, directory_, name);
    if (mounted.config) return {std::make_optional(std::move(mounted.config))};
    // The kubelet brings a mount up to date about once a minute, and nothing in the API says when.
    mount_timer_ = loop::Source::after(1s, [this] { api_.add_news(); });
    return {.waiting_for = fmt::format("waiting for the kubelet to mount config {} at {}, which holds {}", name,
                                       directory_, mounted.hash.empty() ? "none" : text::truncated(mounted.hash, 100))};
  }

  engine::Fetched<engine::ClusterPolicy> policy() override {
    auto policy = rendering::default_disruption_policy();
    policy.paths[paths::kubelet_ca] = {rendering::Action()};  // The kubelet watches that file.
    return {engine::ClusterPolicy{std::move(policy)}};
  }

  std::optional<lifecycle::PoolFacts> pool() override { return lifecycle::PoolFacts(); }
  void forget_answers() override {}

  bool send(const engine::Message& message) override {
    if (!api_.node() || writer_.is_in_flight()) return false;
    const auto& node = *api_.node();
    if (is_finished(node) && !std::holds_alternative<message::Acknowledge>(message)) return true;
    const auto patch = openshift::patch_for(as_shown(message), node);
    if (patch.annotations.empty()) return true;
    writer_.offer(patch.annotations, patch.is_conditional ? node.resource_version : "");
    return false;
  }

  void note(engine::Milestone, const std::string&) override {}

 private:
  std::optional<lifecycle::ClusterFacts> facts_from(const openshift::NodeView& node) const override {
    return facts_of(node, provisioned_);
  }

  engine::Message as_shown(engine::Message message) {
    if (std::holds_alternative<message::Working>(message)) failing_since_.reset();
    if (auto* failed = std::get_if<message::Failed>(&message)) {
      const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
      if (!failing_since_ || *failing_since_ > now) failing_since_ = now;
      const auto shown = failure_state(*failing_since_, now);
      failed->state = shown.state;
      failure_timer_ = loop::Source::after(shown.lasts, [this] { api_.add_news(); });
    }
    return message;
  }

  const fsops::Root& root_;
  std::string directory_;
  std::string provisioned_;
  std::optional<std::chrono::sys_seconds> failing_since_;
  loop::Source mount_timer_;
  loop::Source failure_timer_;
};

}  // namespace

std::unique_ptr<engine::ControlPlane> make_control_plane(openshift::Api& api, const fsops::Root& root,
                                                         const std::string& directory) {
  return std::make_unique<HostedCluster>(api, root, directory);
}

void wait_for_record(const fsops::Root& root, engine::ControlPlane& control_plane) {
  for (std::string said;;) {
    try {
      return record_provisioned_config(root);
    } catch (const std::runtime_error& error) {
      const auto reason = secrets::fit_to_publish(error.what(), lifecycle::max_reason_bytes);
      if (std::exchange(said, reason) != reason) log::error(reason);
      log::warn_on_failure("report the state in the Node",
                           [&] { control_plane.send(message::Failed{.reason = reason}); });
    }
    loop::wait([&, seen = control_plane.changes()] { return control_plane.changes() != seen; }, 5s);
  }
}

}  // namespace mcd::hypershift
