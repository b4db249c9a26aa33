#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/message.hpp"
#include "rendering/words.hpp"

namespace mcd::text {

using rendering::lowercase;
using rendering::printable;
using rendering::truncated;

// In double quotes, and printable.
std::string quoted(std::string_view bytes);
// For a command in a remedy, which an operator will paste into a shell.
std::string shell_word(const std::string& word);
std::string_view trimmed(std::string_view text);
// Empty pieces are kept, except for one after a final separator.
std::vector<std::string> split(std::string_view text, char separator);
std::string joined(const std::vector<std::string>& pieces, std::string_view separator);
// Four digits, as in 0644.
std::string octal(std::uint32_t mode);
// In the largest whole unit, as config.toml has it: "90s", "10m".
std::string duration(std::chrono::milliseconds length);
// From a whole number and ms, s, m, h or d.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view written);
// RFC 3339 in UTC.
std::string timestamp(std::int64_t unix_seconds);

}  // namespace mcd::text
