#include "daemon/lint/merged.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/lint/checks.hpp"
#include "rendering/delta.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/inputs.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/sources.hpp"
#include "rendering/ignition.hpp"
#include "rendering/metadata.hpp"
#include "rendering/reconcile.hpp"
#include "rendering/remote.hpp"
#include "rendering/tree_builder.hpp"
#include "rendering/validation.hpp"
#include "rendering/whole_config.hpp"

namespace mcd::lint {
namespace {

using nlohmann::json;
using rendering::Diagnostics;
using rendering::MachineConfig;
using rendering::Rule;
using rendering::Value;

std::string name_for(const MergeRequest& request, const json& spec) {
  constexpr std::size_t digest_digits = 32;
  const MachineConfig* base = request.base != nullptr ? request.base->config.get() : nullptr;
  const std::string pool = base != nullptr ? fragments::pool_of_rendered(base->name) : request.pool;
  const bool is_rendered = base != nullptr ? rendering::is_rendered(*base) : !pool.empty();
  std::string digest = request.digest == Digest::computed ? rendering::sha256_hex(spec.dump()) : "";
  digest.resize(digest_digits, '0');
  return fmt::format("{}-{}{}{}", is_rendered ? "rendered" : "merged", pool, pool.empty() ? "" : "-", digest);
}

bool is_for_one_machine(const MergeRequest& request, const rendering::Selection& selection) {
  const bool is_rendered =
      request.base != nullptr ? rendering::is_rendered(*request.base->config) : !request.pool.empty();
  return !is_rendered &&
         std::ranges::any_of(selection, [](const auto* fragment) { return fragment->origin.is_for_one_machine; });
}

json object_for(const MergeRequest& request, const Value& spec) {
  json object;
  object["apiVersion"] = rendering::machine_config_api;
  object["kind"] = "MachineConfig";
  const json& own = object["spec"] = json_from(spec);
  json& metadata = object["metadata"];
  metadata["name"] = name_for(request, own);
  if (request.base == nullptr) return object;
  const MachineConfig& base = *request.base->config;
  if (!base.release.empty()) metadata["annotations"][rendering::release_annotation] = base.release;
  if (!base.controller_version.empty()) {
    metadata["annotations"][rendering::controller_version_annotation] = base.controller_version;
  }
  return object;
}

void check_size(const rendering::Selection& selection, std::size_t bytes, Diagnostics& problems) {
  constexpr std::size_t most_bytes = 1'572'864;
  if (bytes <= most_bytes) return;
  const auto size_of = [](const auto* fragment) {
    return fragment->origin.is_base ? 0 : rendering::extent_of(fragment->spec).text_bytes;
  };
  problems.add(
      Rule::controller, std::ranges::max(selection, {}, size_of)->place(),
      fmt::format("the rendered config has {} bytes, and etcd takes {}; this is its largest part", bytes, most_bytes));
}

struct Salvaged {
  MachineConfig config;
  bool is_complete = false;
};

Salvaged merge_and_read(const MergeRequest& request, const rendering::Selection& selection, Diagnostics& problems) {
  Value spec = merge(selection, problems);
  Diagnostics found;
  const rendering::Field field(spec, found, "spec");
  if (request.fetcher != nullptr) embed_remote_files(*spec.find("config"), field["config"], *request.fetcher);
  json object = object_for(request, spec);
  const bool is_machines = is_for_one_machine(request, selection);
  if (is_machines && asks_more_than_a_cluster_can(spec["config"])) {
    object["metadata"]["annotations"][rendering::dialect_annotation] = "ignition";
  }
  MachineConfig config{.is_for_one_machine = is_machines,
                       .name = object["metadata"]["name"].get<std::string>(),
                       .source = "the merged config",
                       .json = object.dump()};
  if (request.base != nullptr) {
    config.controller_version = request.base->config->controller_version;
    config.release = request.base->config->release;
  }
  rendering::Reading reading{.config = config};
  read_spec(field, field["config"], reading);
  for (const auto* fragment : selection) {
    config.unfetched.insert(config.unfetched.end(), fragment->unfetched.begin(), fragment->unfetched.end());
  }
  if (request.fetcher == nullptr) note_unfetched_files(field["config"], config);
  const bool is_complete = found.fatal_count() == 0;
  validate_ignition(field["config"]);
  for (const auto& each : found.all()) {
    // With a root at hand the merge is read once more, as the node will store it.
    if (each.is_error() || request.root == Root::unknown) problems.add(each);
  }
  for (auto* list : {&config.refusals, &config.wrong_hashes}) {
    for (auto& flaw : *list) {
      problems.add(flaw);
      flaw.origin = nullptr;
    }
  }
  check_size(selection, config.json.size(), problems);
  add_node_errors(spec, config, problems);
  add_warnings(spec, config, request.root, problems);
  return {std::move(config), is_complete};
}

bool asks_the_same(const MachineConfig& a, const MachineConfig& b) {
  return a.refusals.size() == b.refusals.size() && a.wrong_hashes.size() == b.wrong_hashes.size() &&
         a.users == b.users && a.unfetched.empty() && b.unfetched.empty() && delta_between(a, b).is_empty();
}

}  // namespace

Base::Base(plan::Config whole) : config(std::move(whole)) { fragments::read_base(*config, fragment); }

Merged merge_and_check(const MergeRequest& request, Diagnostics& problems) {
  Merged merged;
  if (request.base != nullptr) {
    merged.selection.push_back(&request.base->fragment);
    const std::size_t known = problems.all().size();
    merge_and_read(request, merged.selection, problems);
    problems.forget_from(known);
  }
  for (const auto* fragment : request.selection) {
    if (fragment->spec) merged.selection.push_back(fragment);
  }
  const rendering::Fragment nothing;
  auto [config, is_complete] =
      merge_and_read(request, merged.selection.empty() ? rendering::Selection{&nothing} : merged.selection, problems);
  const bool is_as_base = request.base != nullptr && is_complete && asks_the_same(*request.base->config, config);
  merged.config = is_as_base ? request.base->config : std::make_shared<const MachineConfig>(std::move(config));
  return merged;
}

void check_reconcilable(const Merged& before, const Merged& after, const std::set<std::string>& storage_overrides,
                        Rule rule, Diagnostics& problems) {
  auto forbidden = forbidden_fields(*before.config, *after.config, storage_overrides);
  for (auto& more : fields_forbidden_by_controller(*before.config, *after.config)) forbidden.push_back(std::move(more));
  if (forbidden.empty()) return;
  auto sources = fragments::sources_of_changes(before.selection, after.selection);
  for (const auto& [field, cause] : forbidden) {
    const auto message =
        rule == Rule::reconcile
            ? "a running cluster refuses this: " + cause
            : fmt::format("{} takes effect only at installation; a running cluster refuses a change", field);
    auto& own = sources[field];
    if (own.empty())
      own.push_back({after.selection.empty() ? before.config->source : after.selection.back()->origin.file});
    for (const auto& source : own) problems.add(rule, source.file, source.line, message);
  }
}

}  // namespace mcd::lint
