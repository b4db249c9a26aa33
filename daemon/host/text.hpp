#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mcd::text {

// Valid UTF-8 with no control characters: those, and invalid bytes, become escapes such as \x1b.
std::string printable(std::string_view bytes);
// In double quotes, and printable.
std::string quoted(std::string_view bytes);
// At most `limit` bytes, cut between characters and ending in "..." when cut.
std::string truncated(std::string_view text, std::size_t limit);
std::string_view trimmed(std::string_view text);
// Empty pieces are kept, except for one after a final separator.
std::vector<std::string> split(std::string_view text, char separator);
std::string joined(const std::vector<std::string>& pieces, std::string_view separator);
// Four digits, as in 0644.
std::string octal(std::uint32_t mode);
// RFC 3339 in UTC.
std::string timestamp(std::int64_t unix_seconds);

}  // namespace mcd::text
