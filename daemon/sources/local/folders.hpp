#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "rendering/fragments/inputs.hpp"

namespace mcd::local {

bool is_folder(const std::string& path);
// "a/b" for "a/b/c", and "." for "c".
std::string folder_of(const std::string& key);
std::string key_in(const std::string& folder, const std::string& name);
// "a/b" for "../../a/b", which is all that is known of a path that starts at an unknown folder.
std::string without_way_up(const std::string& path);
// Whether the key is that folder's, or lies beneath it.
bool is_within(const std::string& key, const std::string& folder);
bool has_any_beneath(const std::string& folder, const std::set<std::string>& keys);
bool has_any_starting(const std::string& start, const std::set<std::string>& keys);
// As in Argo CD, a star can stand for several folders.
bool matches_pattern(const std::string& key, std::string pattern);

// Whether its name says that each folder in it is for one cluster.
bool holds_clusters(const std::string& folder);
// Whether the name is that of a file with a template's parameters, or of Ansible's inventory.
bool is_of_parameters(const std::string& path);

// What a link that leads nowhere gets.
enum class Dangling { refuse, pass_over };
// What has a name that begins with a dot, a second name through a link, or is of parameters.
enum class Extras { pass_over, read };

// Whether a path that is found in a folder is left out, with all beneath it.
using LeftOut = std::function<bool(const std::string&)>;

// Reads the files, and those in the folders and beneath them. "-" is standard input. Throws when one cannot
// be read, or they pass a limit.
std::vector<fragments::InputFile> read_files(const std::vector<std::string>& paths,
                                             Dangling dangling = Dangling::refuse, Extras extras = Extras::pass_over,
                                             const LeftOut& is_left_out = {});
// The same as read_files, and as they are: no program is run on them.
void read_paths(const std::vector<std::string>& paths, fragments::Inputs& inputs);

// The keys of `top` and of all folders beneath it. It has the limits of read_files.
std::vector<std::string> folders_in(const std::string& top);

// Where the path leads, and each link beneath it.
std::set<std::string> targets_of(const std::string& path);

// What a link in a tree stands for: what it leads to, or itself.
enum class Links { follow, keep };
// The names, contents and execute bits of a file, or of all in a folder, to tell whether any of it has changed. It has
// the limits of read_files.
std::string text_of_tree(const std::string& path, Links links);

}  // namespace mcd::local
