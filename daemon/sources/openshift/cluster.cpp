#include "daemon/sources/openshift/cluster.hpp"

#include <fmt/core.h>

#include <utility>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/sources/openshift/api_control_plane.hpp"
#include "daemon/sources/openshift/conditions.hpp"
#include "daemon/sources/openshift/node_view.hpp"
#include "daemon/sources/openshift/pool_view.hpp"

namespace mcd::openshift {
namespace {

namespace message = engine::message;

// The node's report waits for the answer, so it gets little time.
constexpr auto pool_timeout = std::chrono::seconds(5);
// The controller has scheduled the update of a drained node, so after this many failed reads of the pool it goes on.
constexpr int pool_tries = 3;

class Cluster final : public ApiControlPlane {
 public:
  Cluster(Api& api, const std::string& payload_version, const std::string& event_source)
      : ApiControlPlane(api, event_source, operator_namespace), conditions_(api, payload_version) {}

  engine::Fetched<std::optional<std::string>> config(const std::string& name) override {
    if (!config_ || config_name_ != name) config_ = api_.start(machine_config_query(name));
    config_name_ = name;
    if (!config_->is_answered()) return {.waiting_for = config_->waiting_for()};
    return {std::make_optional(config_->body())};
  }

  engine::Fetched<engine::ClusterPolicy> policy() override {
    if (!policy_) policy_ = api_.start(disruption_policy_query());
    if (!policy_->is_answered()) return {.waiting_for = policy_->waiting_for()};
    return {disruption_policy_in(policy_->body())};
  }

  std::optional<lifecycle::PoolFacts> pool() override {
    if (!pool_read_) {
      pool_read_ = api_.reader().start({.path = pools_path, .timeout = pool_timeout}, [this](kube::Reply reply) {
        pool_answer_ = pool_from(kube::expecting_json(std::move(reply)));
        api_.add_news();
      });
    }
    if (pool_answer_) pool_read_.reset();
    return std::exchange(pool_answer_, std::nullopt);
  }

  // A request that is still being retried is kept, so that its back-off does not start again.
  void forget_answers() override {
    pool_read_.reset();
    pool_answer_.reset();
    for (auto* call : {&config_, &policy_}) {
      if (*call && ((*call)->is_answered() || !is_wanted())) call->reset();
    }
  }

  bool send(const engine::Message& message) override {
    if (!api_.node()) return false;
    const NodeView& node = *api_.node();
    // A failure shows in the conditions even when the Node cannot be written.
    if (const auto* failed = std::get_if<message::Failed>(&message); failed != nullptr && is_news(failed->reason)) {
      conditions_.failed(*failed, node);
    }
    if (writer_.is_in_flight()) return false;
    const auto patch = patch_for(message, node);
    const auto show = [this, message, node] { std::visit([&](const auto& each) { shown(each, node); }, message); };
    if (patch.annotations.empty()) {
      if (std::holds_alternative<message::Working>(message) || std::holds_alternative<message::Done>(message)) show();
      return true;
    }
    writer_.offer(patch.annotations, patch.is_conditional ? node.resource_version : "", show);
    return false;
  }

  void note(engine::Milestone progress, const std::string& text) override { conditions_.note(progress, text); }

 private:
  std::optional<lifecycle::ClusterFacts> facts_from(const NodeView& node) const override { return facts_of(node); }
  bool has_other_writes() const override { return conditions_.is_busy(); }

  // A cluster that has no such type has no pools.
  lifecycle::PoolFacts pool_from(const kube::Reply& reply) {
    const auto failure = reply.error ? std::optional(reply.error->kind()) : std::nullopt;
    const bool is_new = std::exchange(pool_failure_, failure) != failure;
    pool_failures_ = reply.error ? pool_failures_ + 1 : 0;
    if (!reply.error) return pool_in(reply.body, api_.node().value_or(NodeView()));
    if (failure == kube::Error::Kind::not_served) return {};
    if (is_new) log::warn(fmt::format("cannot read the node's pool: {}", reply.error->what()));
    return {.error = reply.error->what(),
            .is_worth_another_try = reply.error->transient() && pool_failures_ < pool_tries};
  }

  static bool has_rebooted(const NodeView& node) { return node.annotation("post-config-action") == "Rebooting"; }
  bool is_wanted() const { return api_.node() && desired_of(*api_.node()).config == config_name_; }
  bool is_news(const std::string& state) { return std::exchange(conditions_show_, state) != state; }

  // Each of these runs once the Node shows the message, and gets the Node as it was before that.
  void shown(const message::Working& working, const NodeView&) {
    if (is_news("Working " + working.target.config) && !working.is_rebooting)
      conditions_.working(working.target.config);
  }

  void shown(const message::Done& done, const NodeView& node) {
    const auto state = node.annotation("state");
    const bool ends_update = state.empty() || state == "Working" || current_of(node) != done.target;
    if (!is_news("Done " + done.target.config) && !ends_update) return;
    // The host's own recovery may have been the first to see the new boot.
    if (has_rebooted(node)) conditions_.resumed();
    conditions_.done(done.target.config, ends_update);
    if (!ends_update) return;
    events_.normal("NodeDone",
                   fmt::format("Setting node {}, currentConfig {} to Done", node_name(), done.target.config));
  }

  void shown(const message::Drain&, const NodeView& node) {
    if (facts_of(node).drain == lifecycle::DrainState::undone) {
      return log::warn("the node was uncordoned after its drain, so it is drained again");
    }
    log::milestone("asked the controller to drain the node");
    events_.normal("Cordon", "Cordoned node to apply update");
    events_.normal("Drain", "Draining node to update config.");
  }

  void shown(const message::Uncordon& uncordon, const NodeView& node) {
    using Cause = message::Uncordon::Cause;
    if (has_rebooted(node) && uncordon.cause != Cause::failure) conditions_.resumed();
    if (administrator_cordoned(node)) return log::info("the node stays cordoned, as it was before the drain");
    if (!node.unschedulable) return;
    const char* what = uncordon.cause == Cause::pause     ? "The pool is paused, and the node is at"
                       : uncordon.cause == Cause::failure ? "The update failed, and the node is at"
                                                          : "Update completed for config";
    events_.normal("Uncordon", fmt::format("{} {}; uncordoning", what, uncordon.config));
  }

  void shown(const message::Withdraw& withdraw, const NodeView& node) {
    const auto desired = desired_of(node).config;
    const auto text =
        withdraw.is_complete
            ? fmt::format("The node holds {} and not {}, and now says so", withdraw.held.config, desired)
            : fmt::format("The pool no longer wants {}, so the node stays at {}", desired, withdraw.held.config);
    log::info(text);
    events_.normal("UpdateWithdrawn", text);
  }

  template <typename Other>
  void shown(const Other&, const NodeView&) {}

  Conditions conditions_;
  std::string conditions_show_;
  std::string config_name_;
  std::unique_ptr<kube::Call> config_;
  std::unique_ptr<kube::Call> policy_;
  std::optional<kube::Transfer> pool_read_;
  std::optional<lifecycle::PoolFacts> pool_answer_;
  std::optional<kube::Error::Kind> pool_failure_;
  int pool_failures_ = 0;
};

}  // namespace

std::unique_ptr<engine::ControlPlane> make_control_plane(Api& api, const std::string& payload_version,
                                                         const std::string& event_source) {
  return std::make_unique<Cluster>(api, payload_version, event_source);
}

}  // namespace mcd::openshift
