#include "daemon/tasks/pinned_sets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::tasks {
namespace {

bool is_reference_by_digest(const std::string& name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-/:@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return name.find("@sha256:") != std::string::npos && std::ranges::all_of(name, is_plain);
}

}  // namespace

PinnedSet parse_pinned_set(const nlohmann::json& set) {
  PinnedSet parsed{.content = {.name = kube::text_at(set, {"metadata", "name"}),
                               .uid = kube::text_at(set, {"metadata", "uid"}),
                               .generation = kube::number_at(set, {"metadata", "generation"})},
                   .labels = kube::texts_at(set, {"metadata", "labels"}),
                   .resource_version = kube::text_at(set, {"metadata", "resourceVersion"})};
  for (const auto* image : kube::items_at(set, {"spec", "pinnedImages"})) {
    std::string name = kube::text_at(*image, {"name"});
    if (is_reference_by_digest(name)) {
      parsed.content.images.push_back(std::move(name));
    } else {
      parsed.content.refusals.push_back(
          fmt::format("spec.pinnedImages: {} names no image by digest", text::quoted(text::truncated(name, 500))));
    }
  }
  return parsed;
}

std::optional<Claim> claim_on(const openshift::NodeView& node, const openshift::Labels& set,
                              const std::vector<openshift::PoolView>& pools) {
  const openshift::PoolView* primary = openshift::pool_of(node, pools);
  const openshift::PoolView* worker = nullptr;
  bool has_custom = false;
  for (const openshift::PoolView& pool : pools) {
    if (primary == nullptr && (pool.selects(node) || !pool.has_valid_selector())) return std::nullopt;
    if (!pool.selects(node)) continue;
    if (pool.name == "worker") worker = &pool;
    has_custom = has_custom || (pool.name != "worker" && pool.name != "master");
  }
  if (primary != nullptr && matches(primary->config_selector, set)) return Claim::primary_pool;
  return has_custom && worker != nullptr && matches(worker->config_selector, set) ? Claim::secondary_pool : Claim::none;
}

std::string objection_to_pulls(const openshift::NodeView& node) {
  if (node.has_disk_pressure) return "the node has DiskPressure";
  return node.is_ready ? "" : "the node is not Ready";
}

}  // namespace mcd::tasks
