#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/pool/groups.hpp"

namespace mcd::pool {

// A group in words. The texts are printable.
struct Advice {
  std::string summary;
  std::vector<std::string> next;  // Alternatives, the usual one first. None when waiting is enough.
};

Advice advice_for(const Group& group, const std::string& pool);

// As the JSON spells them. The unknown daemon's is empty.
std::string_view to_string(Cause cause);
std::string_view to_string(Daemon daemon);

}  // namespace mcd::pool
