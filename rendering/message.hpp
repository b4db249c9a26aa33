#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The pieces of every message about a config.
namespace mcd::rendering {

// Safe for a terminal or a log: control characters become escapes, and a very long name is cut.
std::string escaped(std::string_view name);
// Escaped, in double quotes.
std::string in_quotes(std::string_view name);
// "line N", for the byte at `offset`.
std::string line_at(std::string_view text, std::size_t offset);

}  // namespace mcd::rendering
