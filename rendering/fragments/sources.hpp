#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rendering/merge.hpp"

namespace mcd::fragments {

struct Source {
  std::string file;
  std::uint32_t line = 0;
  std::string config;
  bool is_removed = false;  // The place is in the old files, and the new ones no longer say it.
};

// By what changes: a path, a unit's name, or a field as `diff` names it, such as "kernelArguments".
using Sources = std::map<std::string, std::vector<Source>>;

// Where the two selections say different things. A base is nobody's source.
Sources sources_of_changes(const rendering::Selection& before, const rendering::Selection& after);

}  // namespace mcd::fragments
