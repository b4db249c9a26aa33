#include "daemon/sources/local/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/filesystem/operations.hpp>

#include "daemon/sources/local/butane.hpp"
#include "daemon/sources/local/charts.hpp"
#include "daemon/sources/local/overlay_content.hpp"
#include "daemon/sources/local/plugins.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::Value;

// "clusters/east" for a file beneath it, and otherwise ".".
std::string cluster_folder_of(const std::string& key) {
  for (auto folder = folder_of(key); folder != "."; folder = folder_of(folder)) {
    if (holds_clusters(folder_of(folder))) return folder;
  }
  return ".";
}

// A cluster has one object of each name. So loose files that repeat one are for different clusters, and so may be a
// folder that is delivered by itself.
struct Split {
  std::string top;  // The cluster of those that nothing sets apart.
  std::function<bool(const std::string&)> has;
  std::vector<const Repository*> repositories;
  bool by_folder = false;
  std::set<std::string> by_file;  // Folders.

  void take_in(const Repository& repository) {
    repositories.push_back(&repository);
    std::map<std::string, std::set<std::string>> folders;
    for (const auto& key : repository.loose_files()) {
      if (!has(key) || !repository.may_change_nodes(key)) continue;
      for (Value& document : fragments::documents_or_none(repository.file(key).bytes)) {
        const bool is_plain = fragments::can_change_nodes(document);
        for (const Value& object :
             is_plain ? std::vector{std::move(document)} : fragments::unwrap(std::move(document)).objects) {
          auto& others =
              folders[cluster_folder_of(key) + ' ' + object["kind"].text + ' ' + object["metadata"]["name"].text];
          by_folder = by_folder || !others.empty();
          // Two MachineConfigs of one name, side by side, are more likely a mistake.
          const bool is_mistake = is_plain && object["kind"].text == "MachineConfig";
          if (!others.insert(folder_of(key)).second && !is_mistake) by_file.insert(folder_of(key));
        }
      }
    }
  }

  std::string cluster_of(const std::string& key) const {
    if (by_file.contains(folder_of(key))) return key;
    if (by_folder) return folder_of(key);
    std::string cluster = top;
    const auto narrow_to = [&](const std::string& folder) {
      if (is_within(folder, cluster)) cluster = folder;
    };
    narrow_to(cluster_folder_of(key));
    for (const Repository* repository : repositories)
      narrow_to(repository->deliveries().folder_with(key).value_or("."));
    return cluster;
  }

  // A folder that gains or loses its kustomization is still the same cluster. Returns the overlay of the other side.
  std::optional<std::string> overlay_over(const Repository& own, const std::string& key) const {
    const auto cluster = cluster_of(key);
    for (auto folder = key; folder != cluster && folder != ".";) {
      folder = folder_of(folder);
      const auto has_it = [&](const Repository* side) { return side->overlays().contains(folder); };
      if (!own.has_kustomization(folder) && std::ranges::any_of(repositories, has_it)) return folder;
    }
    return std::nullopt;
  }
};

// Which of its files may hold an object for nodes. A pull secret or a CA bundle may get its namespace from the overlay,
// and a role shows what a missing file is for.
Concerns concerns_of(const Repository& repository, const Repository::Reach& overlay) {
  const bool is_of_settings = std::ranges::any_of(overlay.changers, [&](const auto& key) {
    return rendering::contains(repository.file(key).bytes, "openshift-config");
  });
  return [&repository, &overlay, is_of_settings](const std::string& key) {
    const std::string& bytes = repository.file(key).bytes;
    return repository.may_change_nodes(key) || (is_of_settings && fragments::may_hold_cluster_setting(bytes)) ||
           (!overlay.missing.empty() && rendering::contains(bytes, rendering::role_label));
  };
}

Parts parts_in(const Repository& repository, bool has_structure, const std::array<Split, 2>& splits) {
  Parts parts;
  // A cluster gets a file once, by however many links.
  std::set<std::pair<std::string, std::string>> added;
  const auto add_loose = [&](const Parts::key_type& id, const std::string& key) {
    const auto identity = key == "." ? key : boost::filesystem::canonical(repository.path_of(key)).string();
    if (added.emplace(id.first, identity).second) parts[id].files.push_back(key);
  };
  if (!has_structure) {
    parts[{".", false}];
    for (const auto& key : repository.loose_files()) add_loose({".", false}, key);
    return parts;
  }
  const auto matters = [&](const std::string& key) { return repository.may_change_nodes(key); };
  for (const auto& [key, reach] : repository.overlays()) {
    if (std::ranges::any_of(reach.files, concerns_of(repository, reach)) || !reach.outside.empty())
      parts[{key, true}].overlay = &reach;
  }
  for (const auto& [key, files] : repository.charts()) {
    if (!chart_may_change_nodes(repository, key)) continue;
    parts[{key, false}].unread.push_back({repository.name_of(key), 0,
                                          "is a Helm chart, which is not run; give its output",
                                          content_of_chart(repository, key)});
  }
  for (const auto& key : repository.loose_files()) {
    if (!matters(key) || is_generator_of_policies(repository.file(key))) continue;
    // A Butane source belongs where its output does.
    auto places = outputs_of_butane(repository, key);
    if (places.empty()) places = {key};
    for (const auto& place : places) {
      bool is_listed = false;
      for (const auto& [overlay, reach] : repository.overlays()) {
        if (place == key || !reach.files.contains(place)) continue;
        add_loose({overlay, true}, key);
        is_listed = true;
      }
      if (is_listed) continue;
      const Split& split = splits[0].has(place) ? splits[0] : splits[1];
      const auto over = split.overlay_over(repository, place);
      add_loose({over.value_or(split.cluster_of(place)), over.has_value()}, key);
    }
  }
  return parts;
}

}  // namespace

std::vector<Parts> parts_of(const std::vector<const Repository*>& sides) {
  const bool has_structure = std::ranges::any_of(sides, &Repository::has_structure);
  // A folder that is named is no part of another cluster, whereas a file goes with those around it.
  const std::string& focus = sides.back()->focus();
  const auto is_in_folder = [&](const std::string& key) { return key != focus && is_within(key, focus); };
  std::array splits{Split{focus, is_in_folder}, Split{".", std::not_fn(is_in_folder)}};
  for (const Repository* side : sides) {
    for (Split& split : splits) {
      if (has_structure) split.take_in(*side);
    }
  }
  std::vector<Parts> all;
  all.reserve(sides.size());
  for (const Repository* side : sides) all.push_back(parts_in(*side, has_structure, splits));
  return all;
}

std::string own_content_of(const Repository& repository, const Repository::Reach& overlay) {
  return content_of(repository, overlay, concerns_of(repository, overlay));
}

std::string outside_content_of(const Repository& repository, const Repository::Reach& overlay) {
  return overlay.outside.empty() ? "" : overlay.outside + edits_of(repository, overlay);
}

std::string content_of(const Repository& repository, const Part& part) {
  std::string content;
  for (const auto& key : part.files) {
    const std::string& bytes = repository.file(key).bytes;
    content += fmt::format("{}\n{}\n{}{}", key, bytes.size(), bytes, included_by_butane(repository, key));
  }
  for (const auto& unread : part.unread) content += unread.content;
  if (part.overlay == nullptr) return content;
  return content + own_content_of(repository, *part.overlay) + outside_content_of(repository, *part.overlay);
}

}  // namespace mcd::local
