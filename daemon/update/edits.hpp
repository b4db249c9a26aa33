#pragma once

#include <string>

#include "fsops/aside.hpp"

namespace mcd::update {

// A copy of bytes that no config wrote, made before they were overwritten or deleted. The store is `paths::edits`.
using KeptEdit = fsops::Aside::Copy;

// `verb` is "is" or "would be".
std::string describe(const KeptEdit& edit, std::string_view verb = "is");

}  // namespace mcd::update
