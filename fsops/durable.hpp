#pragma once

#include <functional>
#include <string_view>

#include "fsops/place.hpp"
#include "fsops/root.hpp"

// Single changes that are atomic, and on stable storage when they return. Several that belong together need a
// Transaction. Links among the parents are followed; the last component never is.
namespace mcd::fsops {

// Missing parents are made 0755. The file gets the SELinux label of its path.
void write_file(const Root& root, std::string_view path, std::string_view content, const Metadata& metadata);
// For megabytes that nobody will read soon. If they start on a page, they go past the page cache, which is quicker.
void write_uncached_file(const Root& root, std::string_view path, std::string_view content, const Metadata& metadata);
// For a file whose directory another process may be writing in: the temporary name is this file's own.
void write_file_beside_others(const Root& root, std::string_view path, std::string_view content,
                              const Metadata& metadata);
void write_link(const Root& root, std::string_view path, std::string_view target);
// For any kind of node: `create` makes it at a temporary name, and returns what remains to be flushed. It keeps its
// label.
void write_node(const Root& root, std::string_view path, const std::function<Fd(const Place&)>& create);
void make_directories(const Root& root, std::string_view path);
// As that, but if the last directory is missing, it is made 0700.
void make_closed_directory(const Root& root, std::string_view path);
// Takes every permission from the group and from other users. Does nothing unless the path is a file or a directory.
void close_to_others(const Root& root, std::string_view path);
// Renames, or between mounts copies with mode, owner, times and extended attributes and then removes the source.
void move(const Root& root, std::string_view from, std::string_view to);
// Leaves anything else as it is.
void remove_empty_directory(const Root& root, std::string_view path);
// Removes a path with all beneath it, staying on one mount. A missing path is no error.
void remove_tree(const Root& root, std::string_view path);

}  // namespace mcd::fsops
