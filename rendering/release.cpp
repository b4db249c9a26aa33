#include "rendering/release.hpp"

#include <charconv>
#include <utility>

namespace mcd::rendering {
namespace {

// Zeros, if it has none.
std::pair<int, int> numbers_of_release(std::string_view version) {
  std::pair<int, int> numbers;
  const char* end = version.data() + version.size();
  const char* dot = std::from_chars(version.data(), end, numbers.first).ptr;
  const bool is_whole = dot != end && *dot == '.' && std::from_chars(dot + 1, end, numbers.second).ec == std::errc();
  return is_whole ? numbers : std::pair(0, 0);
}

}  // namespace

bool is_before_release(std::string_view version, int minor) {
  const auto numbers = numbers_of_release(version);
  return numbers.first == 4 && numbers.second < minor;
}

bool is_after_release(std::string_view version, std::string_view other) {
  return numbers_of_release(version) > numbers_of_release(other);
}

}  // namespace mcd::rendering
