#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "daemon/runtime/text.hpp"

// Lists of kernel arguments or of package names.
namespace mcd::os {

inline bool has(const std::vector<std::string>& words, const std::string& word) {
  return std::ranges::find(words, word) != words.end();
}

inline std::string bracketed(const std::vector<std::string>& words) {
  return "[" + text::printable(text::joined(words, " ")) + "]";
}

}  // namespace mcd::os
