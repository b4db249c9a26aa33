#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "fsops/root.hpp"
#include "systemd/install.hpp"

namespace mcd::systemd {

// A root as it will be once an overlay is applied. It asks the disk about each path, and lists each directory, once.
class View {
 public:
  // As in systemd, a longer chain of links counts as a loop.
  static constexpr int most_links = 32;

  // Both arguments must outlive the view.
  View(const fsops::Root& root, const Overlay& overlay);

  // The path with no link among its parents. It need not exist.
  std::string physical(const std::string& path);
  // The same, with a link at its end followed too. A loop ends at one of its links.
  std::string destination(const std::string& path);
  // Where the link at `path` points, as an absolute path.
  std::string target_of(const std::string& path);

  // These do not follow a link at the end of the path.
  fsops::Type type_of(const std::string& path) { return node(physical(path)).type; }
  const std::string& link_text(const std::string& path) { return node(physical(path)).data; }
  bool is_pending(const std::string& path) { return pending_.contains(physical(path)); }

  // Unset unless the path leads to a regular file.
  std::optional<std::string> read(const std::string& path);
  // Sorted, and still with the names that the overlay removes: `has` and `type_of` tell.
  const std::vector<std::string>& list(const std::string& directory);
  bool has(const std::string& directory, const std::string& name);
  // The files that end in `suffix`, in order of name. Of equal names, the one in the earliest directory counts.
  std::vector<std::string> read_merged(const std::vector<std::string>& directories, std::string_view suffix);

 private:
  void add_pending(const std::string& path, const PendingNode& pending);
  std::string resolve(const std::string& path, int& links_left);
  const PendingNode& node(const std::string& physical_path);
  const PendingNode& disk_node(const std::string& physical_path);

  const fsops::Root& root_;
  // All by physical path, except destinations_.
  std::unordered_map<std::string, const PendingNode*> pending_;
  std::unordered_map<std::string, std::set<std::string>> pending_names_;
  std::unordered_map<std::string, PendingNode> on_disk_;
  std::unordered_map<std::string, std::vector<std::string>> listings_;
  std::unordered_map<std::string, std::string> destinations_;
};

}  // namespace mcd::systemd
