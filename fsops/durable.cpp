#include "fsops/durable.hpp"

#include <sys/stat.h>

#include "fsops/error.hpp"
#include "fsops/labels.hpp"
#include "fsops/path.hpp"

namespace mcd::fsops {
namespace {

Fd open_or_make(const Root& root, const std::string& physical, std::uint32_t mode = 0755) {
  if (Fd existing = root.open_physical_directory(physical)) return existing;
  const Fd parent = open_or_make(root, parent_of(physical));
  const Place place{parent.get(), name_of(physical), physical};
  Fd made;
  try {
    made = create_directory(place, owned_by_us(mode));
  } catch (const Error& error) {
    if (error.code() != EEXIST) throw;
    // Another process may have been first.
    made = root.open_physical_directory(physical);
    if (!made) fail("create the directory", physical, ENOTDIR);
  }
  Labels(root).apply(place, physical);
  flush(made.get(), physical);
  flush(parent.get(), parent_of(physical));
  return made;
}

void publish_node(const Root& root, std::string_view path, const std::function<Fd(const Place&)>& create,
                  const std::string& scratch_name) {
  const auto physical = root.resolve(path);
  const Fd directory = open_or_make(root, parent_of(physical));
  const Place temporary{directory.get(), scratch_name, physical};
  remove_node(temporary);
  try {
    const Fd file = create(temporary);
    if (file) flush(file.get(), physical);
    move_node(temporary, {directory.get(), name_of(physical), physical});
  } catch (const Error&) {
    remove_node(temporary);
    throw;
  }
  flush(directory.get(), parent_of(physical));
}

void replace(const Root& root, std::string_view path, const std::function<Fd(const Place&)>& create,
             const std::string& scratch_name = temporary_name) {
  const auto create_with_label = [&](const Place& place) {
    Fd made = create(place);
    Labels(root).apply(place, place.path);
    return made;
  };
  publish_node(root, path, create_with_label, scratch_name);
}

}  // namespace

void write_file(const Root& root, std::string_view path, std::string_view content, const Metadata& metadata) {
  replace(root, path, [&](const Place& place) { return create_file(place, content, metadata); });
}

void write_uncached_file(const Root& root, std::string_view path, std::string_view content, const Metadata& metadata) {
  replace(root, path, [&](const Place& place) { return create_uncached_file(place, content, metadata); });
}

void write_file_beside_others(const Root& root, std::string_view path, std::string_view content,
                              const Metadata& metadata) {
  const auto create = [&](const Place& place) { return create_file(place, content, metadata); };
  replace(root, path, create, std::string(temporary_name) + "-" + name_of(path));
}

void write_link(const Root& root, std::string_view path, std::string_view target) {
  replace(root, path, [&](const Place& place) {
    create_link(place, std::string(target), owned_by_us(0777));
    return Fd();
  });
}

void write_node(const Root& root, std::string_view path, const std::function<Fd(const Place&)>& create) {
  publish_node(root, path, create, temporary_name);
}

void make_directories(const Root& root, std::string_view path) { open_or_make(root, root.resolve(path, Follow::all)); }

void make_closed_directory(const Root& root, std::string_view path) {
  open_or_make(root, root.resolve(path, Follow::all), 0700);
}

void close_to_others(const Root& root, std::string_view path) {
  const Node node = root.inspect(path);
  if ((node.metadata.mode & 0077U) == 0 || (node.type != Type::file && node.type != Type::directory)) return;
  const auto physical = root.resolve(path);
  const Fd opened = node.type == Type::directory ? root.open_physical_directory(physical)
                                                 : open_file_at(root.open_physical_directory(parent_of(physical)).get(),
                                                                name_of(physical), path);
  must("set the mode of", path, [&] { return ::fchmod(opened.get(), node.metadata.mode & ~0077U); });
  flush(opened.get(), path);
}

void move(const Root& root, std::string_view from, std::string_view to) {
  const auto source = root.resolve(from);
  const auto target = root.resolve(to);
  if (!root.inspect_physical(source)) fail("move", from, ENOENT);
  const Fd source_directory = root.open_physical_directory(parent_of(source));
  const Fd target_directory = open_or_make(root, parent_of(target));
  move_node({source_directory.get(), name_of(source), source}, {target_directory.get(), name_of(target), target});
  flush(target_directory.get(), parent_of(target));
  flush(source_directory.get(), parent_of(source));
}

void remove_empty_directory(const Root& root, std::string_view path) {
  const auto physical = root.resolve(path);
  if (root.inspect_physical(physical).type != Type::directory) return;
  const Fd directory = root.open_physical_directory(parent_of(physical));
  if (remove_node({directory.get(), name_of(physical), physical})) flush(directory.get(), parent_of(physical));
}

void remove_tree(const Root& root, std::string_view path) {
  const auto physical = root.resolve(path);
  if (physical == "/") fail("remove", path, EINVAL);
  if (!root.inspect_physical(physical)) return;
  const Fd directory = root.open_physical_directory(parent_of(physical));
  remove_recursively({directory.get(), name_of(physical), physical});
  flush(directory.get(), parent_of(physical));
}

}  // namespace mcd::fsops
