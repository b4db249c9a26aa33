#pragma once

#include <string>
#include <string_view>
#include <vector>

// Operations on absolute, normalised paths as text. None of them looks at a disk.
namespace mcd::fsops {

// The parent of "/" is "/".
std::string parent_of(std::string_view path);
std::string name_of(std::string_view path);
std::string join(std::string_view directory, std::string_view name);
// True for the directory itself too.
bool is_within(std::string_view path, std::string_view directory);
// Leaves out empty components and ".".
std::vector<std::string> components_of(std::string_view path);

}  // namespace mcd::fsops
