#include "daemon/sources/openshift/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "daemon/runtime/text.hpp"
#include "rendering/release.hpp"

namespace mcd::openshift {
namespace {

namespace message = engine::message;
using lifecycle::DrainState;
using lifecycle::NodeState;

// The daemon asks for a drain or an uncordon in one annotation, and the controller answers in another.
constexpr const char* request_key = "desiredDrain";
constexpr const char* answer_key = "lastAppliedDrain";
// Set for the length of a drain on a node that was cordoned before it.
constexpr const char* kept_cordon_key = "mcd-agent-keeps-cordon";
// "<failed drains> <config>[ <image>]", while an update that the controller scheduled is not Done.
constexpr const char* update_key = "mcd-agent-update";
// The config of that update, if it began in a paused pool.
constexpr const char* by_hand_key = "mcd-agent-by-hand";
constexpr const char* finalization_key = "ostree-finalize-staged-failure";
constexpr const char* action_key = "post-config-action";

NodeState state_of(const NodeView& node) {
  const auto state = node.annotation("state");
  if (state == "Done") return NodeState::done;
  if (state == "Working") return NodeState::working;
  if (state == "Degraded") return NodeState::degraded;
  return state == "Unreconcilable" ? NodeState::unreconcilable : NodeState::none;
}

DrainState drain_of(const NodeView& node) {
  const auto request = node.annotation(request_key);
  const bool is_answered = request == node.annotation(answer_key);
  if (!request.starts_with("drain-"))
    return request.empty() || is_answered ? DrainState::none : DrainState::uncordoning;
  if (!is_answered) return DrainState::requested;
  return node.unschedulable ? DrainState::drained : DrainState::undone;
}

// Upstream's daemon leaves the annotation behind when it finishes an update of ours, so a Done node has no update.
std::optional<lifecycle::ScheduledUpdate> update_of(const NodeView& node) {
  const auto words = text::split(node.annotation(update_key), ' ');
  if (words.size() < 2 || state_of(node) == NodeState::done) return std::nullopt;
  lifecycle::ScheduledUpdate update{{words[1], words.size() > 2 ? words[2] : ""}};
  std::from_chars(words[0].data(), words[0].data() + words[0].size(), update.failed_drains);
  update.failed_drains = std::clamp(update.failed_drains, 0, lifecycle::max_failed_drains);
  update.is_by_hand = node.annotation(by_hand_key) == update.target.config;
  return update;
}

// The annotation holds the update even when its value is empty.
std::optional<std::string> hold_of(const NodeView& node) {
  const bool is_held = node.annotations.contains(lifecycle::hold_annotation);
  return is_held ? std::optional(node.annotation(lifecycle::hold_annotation)) : std::nullopt;
}

std::string text_of(const lifecycle::ScheduledUpdate& update) {
  const auto& [config, image] = update.target;
  return fmt::format("{} {}{}{}", update.failed_drains, config, image.empty() ? "" : " ", image);
}

lifecycle::ScheduledUpdate update_to(const plan::TargetName& target, const NodeView& node) {
  const auto update = update_of(node);
  return update && update->target == target ? *update : lifecycle::ScheduledUpdate{target};
}

void set_target(AnnotationPatch& patch, const std::string& which, const plan::TargetName& target) {
  patch[which + "Config"] = target.config;
  patch[which + "Image"] = target.image.empty() ? std::nullopt : std::optional(target.image);
}

// The controller does nothing while the two are equal, so an answer from an earlier round must go.
AnnotationPatch asking_for(const std::string& request, const NodeView& node) {
  AnnotationPatch patch{{request_key, request}, {kept_cordon_key, std::nullopt}};
  if (node.annotation(answer_key) == request) patch[answer_key] = std::nullopt;
  // What the request had to wait for is over, be that a window, a hook or a trial.
  if (state_of(node) == NodeState::working && !node.annotation("reason").empty()) patch["reason"] = "";
  return patch;
}

AnnotationPatch saying(const char* state, const std::string& reason, const NodeView& node) {
  AnnotationPatch patch{{"state", state}, {"reason", reason}, {action_key, ""}, {waits_annotation, std::nullopt}};
  patch[version_annotation] = fmt::format(MCD_VERSION " {}", rendering::newest_known_release);
  if (!update_of(node)) patch[update_key] = patch[by_hand_key] = std::nullopt;
  return patch;
}

NodePatch wanted(const message::Seed& seed, const NodeView& node) {
  NodePatch patch{{seed.fields.begin(), seed.fields.end()}, true};
  // The controller may have set the desired config already, and its choice stands.
  if (!node.annotation("desiredConfig").empty()) {
    patch.annotations.erase("desiredConfig");
    patch.annotations.erase("desiredImage");
  }
  // Done is said only after validation.
  patch.annotations.erase("state");
  return patch;
}

NodePatch wanted(const message::Working& working, const NodeView& node) {
  auto patch = saying("Working", "", node);
  if (working.is_scheduled) patch[update_key] = text_of(update_to(working.target, node));
  if (working.is_scheduled && working.is_by_hand) patch[by_hand_key] = working.target.config;
  if (working.is_rebooting) patch[action_key] = "Rebooting";
  return {std::move(patch)};
}

NodePatch wanted(const message::Done& done, const NodeView& node) {
  NodePatch patch{saying("Done", "", node)};
  auto& annotations = patch.annotations;
  set_target(annotations, "current", done.target);
  annotations[update_key] = annotations[by_hand_key] = std::nullopt;
  annotations[finalization_key] = "";
  // The pool wants the image annotations absent and not empty, but the controller may be setting one right now.
  if (node.annotations.contains("desiredImage") && node.annotation("desiredImage").empty()) {
    annotations["desiredImage"] = std::nullopt;
    patch.is_conditional = true;
  }
  return patch;
}

NodePatch wanted(const message::Failed& failed, const NodeView& node) {
  auto patch = saying(failed.state == NodeState::unreconcilable ? "Unreconcilable" : "Degraded", failed.reason, node);
  if (current_of(node) != desired_of(node) && !update_of(node) && !desired_of(node).config.empty()) {
    patch[update_key] = text_of({desired_of(node)});
    if (failed.is_by_hand) patch[by_hand_key] = desired_of(node).config;
  }
  if (failed.ends_update) patch[update_key] = std::nullopt;
  if (!failed.finalization_error.empty()) patch[finalization_key] = failed.finalization_error;
  return {std::move(patch)};
}

NodePatch wanted(const message::Waiting& waiting, const NodeView&) {
  using Waiting = message::Waiting;
  std::optional<std::string> until;
  if (is<Waiting::ForUnpause>(waiting.wait)) until = "pause";
  if (const auto* window = std::get_if<Waiting::ForWindow>(&waiting.wait)) until = text::timestamp(window->opens);
  return {{{"reason", waiting.reason}, {waits_annotation, until}}};
}

// Conditional, so that a cordon set at this very moment is still told from the drain's.
NodePatch wanted(const message::Drain& drain, const NodeView& node) {
  const auto request = "drain-" + drain.target.config;
  if (node.annotation(request_key) == request) {
    // The controller wakes only when the request changes.
    if (drain_of(node) == DrainState::undone) return {{{request_key, std::nullopt}, {answer_key, std::nullopt}}};
    return {};
  }
  auto patch = asking_for(request, node);
  if (administrator_cordoned(node)) patch[kept_cordon_key] = "true";
  patch[waits_annotation] = std::nullopt;
  return {std::move(patch), true};
}

NodePatch wanted(const message::Uncordon& uncordon, const NodeView& node) {
  const auto request = "uncordon-" + uncordon.config;
  const bool stays_cordoned = administrator_cordoned(node);
  if (!node.annotation(request_key).starts_with("drain-")) return {};
  auto patch = asking_for(request, node);
  if (uncordon.cause == message::Uncordon::Cause::failure) {
    auto update = update_of(node).value_or(lifecycle::ScheduledUpdate{desired_of(node)});
    ++update.failed_drains;
    patch[update_key] = text_of(update);
  }
  // The controller does nothing for a request that is answered already.
  if (stays_cordoned) patch[answer_key] = request;
  return {std::move(patch), true};
}

// Conditional, so that it never overwrites a config that the controller has just set.
NodePatch wanted(const message::Withdraw& withdraw, const NodeView&) {
  NodePatch patch{.is_conditional = true};
  set_target(patch.annotations, "desired", withdraw.held);
  if (withdraw.is_complete) set_target(patch.annotations, "current", withdraw.held);
  return patch;
}

NodePatch wanted(const message::Acknowledge& acknowledge, const NodeView& node) {
  NodePatch patch{{{lifecycle::request_annotation, std::nullopt}}, true};
  if (const auto update = update_of(node); update && acknowledge.forgets_failures) {
    patch.annotations[update_key] = text_of({update->target});
  }
  return patch;
}

}  // namespace

plan::TargetName current_of(const NodeView& node) {
  return {node.annotation("currentConfig"), node.annotation("currentImage")};
}

plan::TargetName desired_of(const NodeView& node) {
  return {node.annotation("desiredConfig"), std::string(text::trimmed(node.annotation("desiredImage")))};
}

lifecycle::ClusterFacts facts_of(const NodeView& node) {
  lifecycle::ClusterFacts facts{.current = current_of(node),
                                .desired = desired_of(node),
                                .state = state_of(node),
                                .drain = drain_of(node),
                                .update = update_of(node),
                                .request = node.annotation(lifecycle::request_annotation),
                                .hold = hold_of(node),
                                .kubelet_boot_id = node.boot_id,
                                .is_controllers_choice = node.is_controllers_choice,
                                .shows_pause = node.annotation(waits_annotation) == "pause",
                                .is_ready = node.is_ready,
                                .is_single_node = node.annotation("controlPlaneTopology") == "SingleReplica",
                                .runs_etcd = node.is_control_plane()};
  const auto request = node.annotation(request_key);
  if (facts.is_draining()) facts.drain_config = request.substr(request.find('-') + 1);
  return facts;
}

NodePatch patch_for(const engine::Message& message, const NodeView& node) {
  auto patch = std::visit([&](const auto& each) { return wanted(each, node); }, message);
  const auto holds = [&](const auto& item) {
    return item.second ? node.annotation(item.first) == *item.second : !node.annotations.contains(item.first);
  };
  // A state and its reason go together, since another writer may have changed either.
  const bool changes_state = !std::ranges::all_of(patch.annotations, holds);
  std::erase_if(patch.annotations, [&](const auto& item) {
    return holds(item) && !(changes_state && (item.first == "state" || item.first == "reason"));
  });
  return patch;
}

bool administrator_cordoned(const NodeView& node) {
  return node.unschedulable && (drain_of(node) == DrainState::none || node.annotations.contains(kept_cordon_key));
}

}  // namespace mcd::openshift
