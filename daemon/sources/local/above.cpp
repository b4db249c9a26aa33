#include "daemon/sources/local/above.hpp"

#include <algorithm>

#include "daemon/sources/local/overlay_content.hpp"
#include "daemon/sources/local/parts.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

std::string content_for_nodes(const Repository& part) {
  std::string content;
  for (const auto& key : part.files_read()) {
    const std::string& bytes = part.file(key).bytes;
    // A file that is named by itself may be a chart's values, or what an ApplicationSet's generator reads.
    const bool is_of_values = key == "." && !rendering::contains(bytes, "apiVersion");
    if (is_of_values || may_deliver(bytes) || (key == "." && part.may_change_nodes(key))) content += key + bytes;
  }
  if (part.has_file(".")) return content;
  if (part.has_kustomization(".") && part.is_component(".")) content += edits_of(part, part.reach_of("."));
  const auto sides = parts_of({&part});
  for (const auto& [id, each] : sides.front()) content += content_of(part, each);
  return content;
}

}  // namespace

std::vector<fragments::Unread> named_above(const Repository& repository) {
  const Deliveries& deliveries = repository.deliveries();
  if (deliveries.from_top() == ".") return {};
  std::vector<fragments::Unread> found;
  std::set<std::string> patterns;
  std::set<std::string> paths;
  for (auto open = deliveries.paths_from_top(); !open.empty();) {
    const auto pattern = std::move(open.extract(open.begin()).value());
    if (!patterns.insert(pattern).second) continue;
    for (const auto& path : keys_matching(repository.path_of(deliveries.key_from_top(".")), pattern)) {
      // A folder that has this one is most likely another repository's, as "." is.
      const bool overlaps = is_within(path, deliveries.from_top()) || is_within(deliveries.from_top(), path);
      if (overlaps || !paths.insert(path).second) continue;
      const auto key = deliveries.key_from_top(path);
      const Repository part(repository.path_of(key), repository.name_of(key), Repository::Role::work_tree);
      std::ranges::copy(part.deliveries().paths_from_top(), std::inserter(open, open.end()));
      if (const auto content = content_for_nodes(part); !content.empty()) {
        found.push_back({repository.name_of(key), 0,
                         "is used from within the path, and lies outside it; run the gate on a folder that has both",
                         path + content});
      }
    }
  }
  return found;
}

}  // namespace mcd::local
