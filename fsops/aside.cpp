#include "fsops/aside.hpp"

#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "fsops/durable.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::fsops {
namespace {

constexpr std::uint64_t most_copied_bytes = std::uint64_t{64} << 20;

bool share_a_mount(const Node& a, const Node& b) { return a.mount == b.mount && a.device == b.device; }

std::string existing_directory_above(const Root& root, std::string path) {
  while (root.inspect_physical(path).type != Type::directory) path = parent_of(path);
  return path;
}

std::uint64_t free_bytes_in(const Root& root, const std::string& directory) {
  const Fd opened = root.open_physical_directory(directory);
  struct statvfs status {};
  must("inspect the file system of", directory, [&] { return ::fstatvfs(opened.get(), &status); });
  return status.f_blocks == 0 ? UINT64_MAX : std::uint64_t{status.f_bavail} * status.f_frsize;
}

// The root itself is the last resort, because ostree makes it immutable.
std::string annex_for(const Root& root, const std::string& physical, const Node& node) {
  std::string top = "/";
  for (auto above = parent_of(physical); above != "/"; above = parent_of(above)) {
    const Node found = root.inspect_physical(above);
    if (found.type == Type::directory && share_a_mount(found, node) && !found.immutable) top = above;
  }
  auto annex = join(top, annex_name);
  const Node found = root.inspect_physical(annex);
  if (found && (found.type != Type::directory || found.metadata != owned_by_us(0700))) {
    throw Error(fmt::format("cannot keep {}: {} is not a directory of ours with mode 0700", physical, annex), EPERM);
  }
  return annex;
}

bool has_room_for(std::string path, const std::function<Type(const std::string&)>& type_at) {
  if (type_at(path) != Type::absent) return false;
  while (type_at(path) == Type::absent) path = parent_of(path);
  return type_at(path) == Type::directory;
}

// With the directories that this leaves empty, up to `store` but without it.
void remove_with_parents(const Root& root, std::string path, const std::string& store) {
  for (; path != store; path = parent_of(path)) {
    const Fd directory = root.open_physical_directory(parent_of(path));
    if (directory && !remove_node({directory.get(), name_of(path), path})) return;
  }
}

}  // namespace

std::string Aside::Copy::store() const { return parent_of(location.substr(0, location.size() - path.size())); }

Aside::Aside(const Root& root, std::string_view directory)
    : root_(root), directory_(root.resolve(directory, Follow::all)) {}

std::string Aside::entry_of(const Copy& copy) const { return join(directory_, sequence_name(copy.set)) + copy.path; }

// A copy is better than a link: it shares nothing with the node's other names, and /var outlasts a deployment's /etc.
// But a link needs no space, so size never stands in the way.
Aside::Spot Aside::choose(const std::string& path, const std::string& physical, const Node& node,
                          const std::function<Type(const std::string&)>& type_at) {
  if (set_ == 0) {
    for (const auto& name : root_.list(directory_)) set_ = std::max(set_, sequence_number(name));
    ++set_;
  }
  const auto nearest = existing_directory_above(root_, directory_);
  const auto total = copied_bytes_ + node.size;
  const bool is_copied =
      total <= free_bytes_in(root_, nearest) / 4 && (total <= most_copied_bytes || node.link_count > 1);
  if (is_copied) copied_bytes_ = total;
  const bool needs_annex = !is_copied && !share_a_mount(node, root_.inspect_physical(nearest));
  Spot spot{.store = needs_annex ? annex_for(root_, physical, node) : directory_, .is_linked = !is_copied};
  if (const Type type = type_at(spot.store); type != Type::absent && type != Type::directory) {
    fail(fmt::format("keep {} in", path), spot.store, ENOTDIR);
  }
  for (;; ++set_) {
    spot.copy = {set_, path, join(spot.store, sequence_name(set_)) + path, node.size};
    if (has_room_for(spot.copy.location, type_at) && has_room_for(entry_of(spot.copy), type_at)) return spot;
  }
}

Aside::Copy Aside::keep(Batch& batch, const std::string& path, const std::string& physical) {
  using Kind = Step::Kind;
  const auto need_closed = [&](const std::string& store) {
    if (batch.type_at(store) != Type::absent) return;
    batch.add({.kind = Kind::make_directory, .path = store, .metadata = owned_by_us(0700)});
  };
  need_closed(directory_);
  const auto spot =
      choose(path, physical, batch.on_disk(physical), [&](const std::string& each) { return batch.type_at(each); });
  const auto& location = spot.copy.location;
  need_closed(spot.store);
  // A link shares its label with the live node, which must stay as it is if the transaction is undone.
  batch.add({.kind = spot.is_linked ? Kind::carry : Kind::copy,
             .path = location,
             .source = physical,
             .relabel = !spot.is_linked});
  if (spot.store != directory_) {
    batch.add({.kind = Kind::symlink, .path = entry_of(spot.copy), .source = location, .metadata = owned_by_us(0777)});
  }
  return spot.copy;
}

Aside::Copy Aside::keep(const Place& place) {
  make_closed_directory(root_, directory_);
  const auto spot = choose(place.path, place.path, place.inspect(),
                           [&](const std::string& each) { return root_.inspect_physical(each).type; });
  make_closed_directory(root_, spot.store);
  write_node(root_, spot.copy.location,
             [&](const Place& to) { return spot.is_linked ? duplicate_node(place, to) : copy_node(place, to); });
  if (spot.store != directory_) write_link(root_, entry_of(spot.copy), spot.copy.location);
  return spot.copy;
}

Aside::Copy Aside::keep(std::string_view path) {
  const auto physical = root_.resolve(path);
  const Fd directory = root_.open_physical_directory(parent_of(physical));
  if (!directory) fail("keep", path, ENOENT);
  return keep(Place{directory.get(), name_of(physical), physical});
}

void Aside::find_copies(std::uint64_t set, const std::string& path, std::vector<Copy>& found) const {
  Copy copy{set, path};
  copy.location = entry_of(copy);
  Node node = root_.inspect_physical(copy.location);
  if (node.type == Type::directory) {
    for (const auto& name : root_.list(copy.location)) {
      if (name != temporary_name) find_copies(set, fmt::format("{}/{}", path, name), found);
    }
    return;
  }
  if (node.metadata.uid == ::geteuid() &&
      node.target.ends_with(fmt::format("/{}/{}{}", annex_name, sequence_name(set), path))) {
    copy.location = node.target;
    node = root_.inspect_physical(copy.location);
  }
  copy.size = node.size;
  if (node && !path.empty()) found.push_back(std::move(copy));
}

std::vector<Aside::Copy> Aside::list() const {
  std::vector<Copy> found;
  for (const auto& name : root_.list(directory_)) {
    if (const auto set = sequence_number(name); set != 0) find_copies(set, "", found);
  }
  return found;
}

std::int64_t Aside::time_of(std::uint64_t set) const {
  return root_.inspect_physical(join(directory_, sequence_name(set))).modified_ns / 1'000'000'000;
}

// Not flushed: a copy that comes back after a power cut is only removed again.
void Aside::remove(const Copy& copy) const {
  const auto entry = entry_of(copy);
  if (copy.location != entry) remove_with_parents(root_, copy.location, parent_of(copy.store()));
  remove_with_parents(root_, entry, directory_);
}

void Aside::prune() const {
  for (const auto& copy : surplus_among(list())) remove(copy);
}

std::vector<Aside::Copy> surplus_among(const std::vector<Aside::Copy>& copies) {
  std::vector<Aside::Copy> surplus;
  std::map<std::string_view, std::size_t> newer;
  std::uint64_t older_bytes = 0;
  for (auto copy = copies.rbegin(); copy != copies.rend(); ++copy) {
    const auto age = newer[copy->path]++;
    if (age == 0) continue;
    if (age < most_copies_of_a_path && older_bytes + copy->size <= most_bytes_of_older_copies) {
      older_bytes += copy->size;
    } else {
      surplus.push_back(*copy);
    }
  }
  return surplus;
}

std::string sequence_name(std::uint64_t number) { return fmt::format("{:08}", number); }

std::uint64_t sequence_number(const std::string& name) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  return error == std::errc() && end == name.data() + name.size() ? number : 0;
}

}  // namespace mcd::fsops
