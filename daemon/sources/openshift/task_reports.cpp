#include "daemon/sources/openshift/task_reports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::openshift {
namespace {

using nlohmann::json;
using ReleaseState = images::Releases::State;

// The CRD's limits. One value beyond them fails the whole write.
constexpr std::size_t most_pin_entries = 100;
constexpr std::size_t longest_status_text = 32768;

constexpr auto pins_progressing = "PinnedImageSetsProgressing";
constexpr auto pins_degraded = "PinnedImageSetsDegraded";
constexpr auto releases_degraded = "InternalReleaseImageDegraded";

// Null when the list has no entry with that value.
const json& entry_with(const json& list, const char* key, const std::string& value) {
  static const json none;
  for (const json* entry : kube::items_at(list, {})) {
    if (kube::text_at(*entry, {key}) == value) return *entry;
  }
  return none;
}

void set_condition(json& conditions, const char* type, bool holds, const char* reason, const std::string& message,
                   std::int64_t now) {
  auto found =
      std::ranges::find_if(conditions, [&](const json& each) { return kube::text_at(each, {"type"}) == type; });
  json& condition = found != conditions.end() ? *found : conditions.emplace_back();
  const std::string status = holds ? "True" : "False";
  if (kube::text_at(condition, {"status"}) != status) condition["lastTransitionTime"] = text::timestamp(now);
  condition["type"] = type;
  condition["status"] = status;
  condition["reason"] = reason;
  condition["message"] = text::truncated(message, longest_status_text);
}

json pin_entry(const PinReport& set, const json& stored) {
  json entry;
  entry["name"] = set.name;
  // No generation may decrease, but each may be left out. Without its entry, the set would count as pulled.
  if (kube::number_at(stored, {"desiredGeneration"}) > set.generation || set.generation == 0) return entry;
  entry["desiredGeneration"] = set.generation;
  if (set.progress.is_pulled()) entry["currentGeneration"] = set.generation;
  if (set.progress.failed > 0) {
    entry["lastFailedGeneration"] = set.generation;
    entry["lastFailedGenerationError"] = text::truncated(set.progress.error, longest_status_text);
  }
  return entry;
}

void show_pins(json& status, std::vector<PinReport> sets, std::int64_t now) {
  const json stored = kube::value_at(status, {"pinnedImageSets"});
  const auto holds = [&](const char* type) {
    return kube::text_at(entry_with(kube::value_at(status, {"conditions"}), "type", type), {"status"}) == "True";
  };
  if (sets.empty() && stored.empty() && !holds(pins_progressing) && !holds(pins_degraded)) return;

  for (PinReport& set : sets) {
    const bool was_pulled =
        kube::number_at(entry_with(stored, "name", set.name), {"currentGeneration"}) == set.generation;
    if (set.is_inherited && was_pulled && !set.progress.lacks_any && set.progress.failed == 0) {
      set.progress.ready = set.progress.total;
    }
  }

  json entries = json::array();
  std::vector<std::string> lines;
  std::vector<std::string> errors;
  bool is_progressing = false;
  // The unfinished come first, so that a list that must be cut still keeps the node from being counted.
  for (const bool is_pulled : {false, true}) {
    for (const PinReport& set : sets) {
      const images::SetProgress& progress = set.progress;
      if (progress.is_pulled() != is_pulled) continue;
      // The controller counts again only when a condition changes, so the message tells all that an entry does.
      std::string line = fmt::format("{} (generation {}): {} of {} images pulled and pinned", set.name, set.generation,
                                     progress.ready, progress.total);
      if (set.is_of_primary_pool && entries.size() < most_pin_entries) {
        entries.push_back(pin_entry(set, entry_with(stored, "name", set.name)));
        if (!entries.back().contains("desiredGeneration"))
          line = set.name + (set.generation == 0 ? " cannot be read" : " was made again");
      }
      lines.push_back(std::move(line));
      if (set.generation == 0) {
        errors.push_back(fmt::format("{}: {}", set.name, progress.error));
      } else if (progress.failed > 0) {
        errors.push_back(
            fmt::format("{}: {} of {} images failed: {}", set.name, progress.failed, progress.total, progress.error));
      }
      is_progressing = is_progressing || progress.is_progressing();
    }
  }
  status.erase("pinnedImageSets");
  if (!entries.empty()) status["pinnedImageSets"] = std::move(entries);
  set_condition(status["conditions"], pins_progressing, is_progressing,
                is_progressing   ? "ImagePrefetch"
                : errors.empty() ? "AsExpected"
                                 : "PrefetchFailed",
                sets.empty() ? "No pinned image set applies to the node" : text::joined(lines, "; "), now);
  set_condition(status["conditions"], pins_degraded, !errors.empty(), errors.empty() ? "AsExpected" : "PrefetchFailed",
                text::joined(errors, "; "), now);
}

const char* reason_for(ReleaseState state) {
  if (state == ReleaseState::available) return "ReleaseImageAvailable";
  return state == ReleaseState::unreachable ? "RegistryUnreachable" : "ReleaseImageNotFound";
}

// Null when there are none, since an empty list is invalid.
json release_entries(const images::Releases& releases, const json& stored, std::int64_t now) {
  json entries = releases.state == ReleaseState::unreachable ? stored : json();
  for (const std::string& name : releases.names) {
    json& entry = entries.emplace_back(entry_with(stored, "name", name));
    entry["name"] = name;
    entry["image"] = releases.image;
    if (releases.image.empty()) entry.erase("image");
  }
  const bool is_available = releases.state == ReleaseState::available;
  const std::string message = is_available ? "The registry has the release image" : releases.problem;
  for (json& entry : entries) {
    set_condition(entry["conditions"], "Available", is_available, reason_for(releases.state), message, now);
    set_condition(entry["conditions"], "Degraded", !is_available, reason_for(releases.state), message, now);
  }
  return entries;
}

void patch_releases(json& patch, const json& status, const images::Releases& releases, std::int64_t now) {
  const json& stored = kube::value_at(status, {"internalReleaseImage", "releases"});
  if (json entries = release_entries(releases, stored, now); entries != stored) {
    json& field = patch["internalReleaseImage"];
    if (!entries.is_null()) field["releases"] = std::move(entries);
  }
  const json& conditions = kube::value_at(status, {"conditions"});
  if (releases.state != ReleaseState::retired || entry_with(conditions, "type", releases_degraded).is_null()) return;
  json& kept = patch["conditions"] = json::array();
  for (const json& condition : conditions) {
    if (kube::text_at(condition, {"type"}) != releases_degraded) kept.push_back(condition);
  }
}

void patch_storage(json& patch, const json& status, const std::vector<StorageChange>& changes) {
  json entries;
  for (const StorageChange& change : changes) {
    json& entry = entries.emplace_back();
    entry["fieldPath"] = change.field_path;
    entry["diff"] = change.diff;
  }
  if (entries != kube::value_at(status, {"irreconcilableChanges"})) patch["irreconcilableChanges"] = std::move(entries);
}

}  // namespace

bool apply_reports(json& status, const TaskReports& reports, std::int64_t now) {
  if (!status.is_object()) status = json::object();
  const json before = status;
  if (reports.pins) show_pins(status, *reports.pins, now);
  if (const auto& releases = reports.releases; releases && releases->state != ReleaseState::retired) {
    const bool is_available = releases->state == ReleaseState::available;
    set_condition(status["conditions"], releases_degraded, !is_available,
                  is_available ? "AllReleasesAvailable" : reason_for(releases->state),
                  is_available ? "The registry has every release image" : releases->problem, now);
  }
  return status != before;
}

json patch_for_reports(const json& status, const TaskReports& reports, bool with_storage, std::int64_t now) {
  json patch;
  if (reports.releases) patch_releases(patch, status, *reports.releases, now);
  if (reports.storage && with_storage) patch_storage(patch, status, *reports.storage);
  return patch;
}

}  // namespace mcd::openshift
