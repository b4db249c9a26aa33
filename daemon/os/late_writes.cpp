#include "daemon/os/late_writes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/durable.hpp"
#include "fsops/labels.hpp"
#include "fsops/path.hpp"

namespace mcd::os {
namespace {

using fsops::Node;
using fsops::Root;
using fsops::Type;

// Each OS makes these for itself, from its own /usr.
constexpr std::array made_by_the_os{"/etc/.updated", "/etc/ld.so.cache", "/etc/selinux", "/etc/udev/hwdb.bin"};

// A path in one of the four trees: the two /etc, and the /usr/etc of each.
struct Version {
  Version(const Root& in, std::string at) : root(in), path(std::move(at)), node(root.inspect_physical(path)) {}

  bool is_like(const Version& other) const {
    if (node.type != other.node.type) return false;
    if (!node || node.type == Type::link) return node.target == other.node.target;
    if (node.metadata != other.node.metadata) return false;
    return node.type != Type::file || (node.size == other.node.size && root.read(path) == other.root.read(other.path));
  }

  const Root& root;
  std::string path;
  Node node;
};

class LateWrites {
 public:
  LateWrites(const Root& left, const Root& live) : left_(left), live_(live), labels_(live) {}

  BroughtBack result;

  // `listed_at` is when the last name came or went in the nearest directory that the left deployment has.
  void merge_directory(const std::string& directory, std::int64_t listed_at) {
    std::set<std::string> names;
    for (const Root* root : {&left_, &live_}) {
      const auto node = root->inspect_physical(directory);
      if (node.type != Type::directory) continue;
      if (root == &left_) listed_at = node.modified_ns;
      for (auto& name : root->list(directory)) names.insert(std::move(name));
    }
    for (const auto& name : names) {
      const auto path = fsops::join(directory, name);
      if (name.starts_with(".mcd-agent") || std::ranges::count(made_by_the_os, path) > 0) continue;
      // One path that cannot be had must not cost the others.
      try {
        merge(path, listed_at);
      } catch (const std::runtime_error& error) {
        log::warn(fmt::format("cannot bring back {}: {}", text::quoted(path), error.what()));
        result.failed.push_back(path);
      }
    }
  }

 private:
  void merge(const std::string& path, std::int64_t listed_at) {
    const Version theirs(left_, path);
    const Version ours(live_, path);
    if (theirs.node.type == Type::special || ours.node.type == Type::special) return;
    if (!theirs.node) return remove(ours, listed_at);
    const bool is_news = !theirs.is_like(ours) && !theirs.is_like({left_, "/usr" + path});
    if (theirs.node.type == Type::directory) {
      if (is_news && !ours.node) copy(path);
      if (!ours.node || ours.node.type == Type::directory) merge_directory(path, listed_at);
    } else if (is_news && ours.node.type != Type::directory && !leads_into_the_other_os(theirs.node)) {
      // A file that was moved into place keeps its own time, and changes its directory's.
      if (!ours.node || ours.node.modified_ns <= std::max(theirs.node.modified_ns, listed_at)) copy(path);
    }
  }

  // ostree gave the other deployment every path that no image has, so someone has deleted one that it lacks.
  void remove(const Version& ours, std::int64_t listed_at) {
    const bool is_deleted = !live_.inspect_physical("/usr" + ours.path) && ours.node.modified_ns < listed_at;
    if (ours.node.type == Type::directory) {
      merge_directory(ours.path, listed_at);
      if (is_deleted) fsops::remove_empty_directory(live_, ours.path);
    } else if (is_deleted) {
      fsops::remove_tree(live_, ours.path);
      ++result.changed;
    }
  }

  bool leads_into_the_other_os(const Node& node) const {
    return (node.target.starts_with("/usr/") || node.target.starts_with("/lib/")) && !live_.exists(node.target);
  }

  void copy(const std::string& path) {
    const auto parent = fsops::parent_of(path);
    if (!live_.inspect_physical(parent)) copy(parent);
    const fsops::Fd directory = left_.open_physical_directory(parent);
    fsops::write_node(live_, path, [&](const fsops::Place& place) {
      auto made = fsops::copy_node({directory.get(), fsops::name_of(path), path}, place);
      labels_.apply(place, path);
      return made;
    });
    ++result.changed;
  }

  const Root& left_;
  const Root& live_;
  fsops::Labels labels_;
};

}  // namespace

BroughtBack bring_back_writes(const Root& left, const Root& live) {
  LateWrites writes(left, live);
  writes.merge_directory("/etc", 0);
  return writes.result;
}

}  // namespace mcd::os
