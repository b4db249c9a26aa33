#include "fsops/batch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::fsops {
namespace {

using Kind = Step::Kind;

[[noreturn]] void refuse(const std::string& path, const std::string& cause, int code) {
  throw Error(fmt::format("cannot change {}: {}", path, cause), code);
}

// A path sorts after its parents. So the entry just before it is a parent, or shows which parents are still possible.
bool has_at_or_above(const std::map<std::string, Type>& entries, std::string path) {
  while (path != "/") {
    const auto after = entries.upper_bound(path);
    if (after == entries.begin()) return false;
    const auto& before = std::prev(after)->first;
    if (before == path) return true;
    const auto shared = std::mismatch(path.begin(), path.end(), before.begin(), before.end()).first - path.begin();
    path = parent_of(std::string_view(path).substr(0, shared + 1));
  }
  return false;
}

}  // namespace

const Node& Batch::on_disk(const std::string& path) const {
  if (const auto known = seen_.find(path); known != seen_.end()) return known->second;
  const bool may_exist = path == "/" || on_disk(parent_of(path)).type == Type::directory;
  return seen_.emplace(path, may_exist ? root_.inspect_physical(path) : Node()).first->second;
}

// Nothing of the disk shows at or beneath a path that an earlier step replaced.
Node Batch::disk_node(const std::string& path) const {
  const Node& node = on_disk(path);
  return node && !has_at_or_above(changed_, path) ? node : Node();
}

Type Batch::type_at(const std::string& path) const {
  const auto changed = changed_.find(path);
  return changed != changed_.end() ? changed->second : disk_node(path).type;
}

bool Batch::leaves_empty(const std::string& directory) const {
  const auto prefix = join(directory, "");
  for (auto it = changed_.lower_bound(prefix); it != changed_.end() && it->first.starts_with(prefix);) {
    if (it->second != Type::absent) return false;
    // A directory is removed only once it is empty, so what was beneath it need not be looked at. '0' follows '/'.
    const auto slash = it->first.find('/', prefix.size());
    const bool is_in_removed = slash != std::string::npos && type_at(it->first.substr(0, slash)) == Type::absent;
    it = is_in_removed ? changed_.lower_bound(it->first.substr(0, slash) + '0') : std::next(it);
  }
  if (disk_node(directory).type != Type::directory) return true;
  const Fd opened = root_.open_physical_directory(directory);
  const auto names = opened ? list_at(opened.get(), directory) : std::vector<std::string>();
  return std::ranges::all_of(names, [&](const auto& name) { return changed_.contains(prefix + name); });
}

std::vector<std::string> Batch::losses() const {
  std::set<std::string_view> sources;
  for (const auto& item : items_) {
    if (item.step.kind == Kind::carry || item.step.kind == Kind::copy) sources.insert(item.step.source);
  }
  std::vector<std::string> lost;
  for (const auto& item : items_) {
    const Step& step = item.step;
    const bool destroys = item.before && item.before.type != Type::directory && step.kind != Kind::set_metadata;
    if (destroys && !sources.contains(step.path) && !is_unchanged(step.expendable, item.before)) {
      lost.push_back(step.path);
    }
  }
  return lost;
}

void Batch::need_directory(const std::string& directory, const std::string& for_path) {
  const Type type = type_at(directory);
  if (type == Type::absent) {
    add({.kind = Kind::make_directory, .path = directory, .metadata = owned_by_us(0755)});
  } else if (type != Type::directory) {
    refuse(for_path, fmt::format("{} is a {}, not a directory", directory, to_string(type)), ENOTDIR);
  }
}

void Batch::refuse_obstacles(const Item& item) const {
  const auto& path = item.step.path;
  const auto parent_path = parent_of(path);
  const Node parent = disk_node(parent_path);
  if (item.before.immutable) refuse(path, "it is immutable or append-only (see lsattr)", EPERM);
  if (item.step.kind == Kind::set_metadata) return;
  if (parent.immutable) refuse(path, parent_path + " is immutable or append-only (see lsattr)", EPERM);
  if (item.before && item.before.mount != parent.mount) refuse(path, "it is a mount point; unmount it first", EBUSY);
  if (item.before.type == Type::directory && !leaves_empty(path)) {
    refuse(path, "it is a directory that is not empty; move it away first", ENOTEMPTY);
  }
}

void Batch::add(Step step) {
  const auto path = step.path;
  Item item{.before = disk_node(path), .bytes = step.content.size()};
  switch (step.kind) {
    case Kind::write:
      item.after = Type::file;
      break;
    case Kind::symlink:
      item.after = Type::link;
      break;
    case Kind::make_directory:
      item.after = Type::directory;
      break;
    case Kind::hard_link:
      item.after = type_at(step.source);
      if (item.after != Type::file) {
        refuse(path, fmt::format("its target {} is not a regular file", step.source), ENOENT);
      }
      break;
    case Kind::carry:
    case Kind::copy: {
      const Node& source = on_disk(step.source);
      if (!source) fail("copy", step.source, ENOENT);
      item.after = source.type;
      item.bytes = source.size;
      break;
    }
    case Kind::set_metadata:
      item.after = item.before.type;
      break;
    case Kind::remove:
    case Kind::remove_if_empty:
      if (!item.before) return;
      break;
  }

  // Undo tells the old node from the new by type alone when one step removes a path and another puts it.
  if (item.after != Type::absent && changed_.contains(path) && changed_.at(path) != Type::absent) {
    refuse(path, fmt::format("the update needs it twice, as a {} already", to_string(changed_.at(path))), EEXIST);
  }
  if (item.after != Type::absent && changed_.contains(path) && on_disk(path).type == item.after) {
    refuse(path, "the update both removes it and needs it", EEXIST);
  }
  const bool puts = item.after != Type::absent && step.kind != Kind::set_metadata;
  if (puts && item.before && (item.before.type == Type::directory) != (item.after == Type::directory)) {
    add({.kind = Kind::remove, .path = path, .expendable = step.expendable});
    item.before = {};
  }
  if (puts) need_directory(parent_of(path), path);

  item.step = std::move(step);
  refuse_obstacles(item);
  if (item.step.kind != Kind::set_metadata) changed_[path] = item.after;
  items_.push_back(std::move(item));
}

}  // namespace mcd::fsops
