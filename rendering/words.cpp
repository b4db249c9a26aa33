#include "rendering/words.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

namespace mcd::rendering {
namespace {

// Levenshtein's.
std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < known.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == known[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char byte) { return static_cast<char>(std::tolower(byte)); });
  return lower;
}

std::vector<std::string_view> words_of(std::string_view list) {
  std::vector<std::string_view> words;
  while (!list.empty()) {
    words.push_back(list.substr(0, list.find(' ')));
    list.remove_prefix(std::min(list.size(), words.back().size() + 1));
  }
  return words;
}

bool has_word(std::string_view list, std::string_view word) { return std::ranges::count(words_of(list), word) != 0; }

Nearest nearest_word(std::string_view typed, const std::vector<std::string_view>& known) {
  constexpr std::size_t longest_compared = 64;
  const std::string lower = lowercase(typed.substr(0, longest_compared));
  Nearest nearest{.distance = std::string_view::npos};
  for (const std::string_view word : known) {
    const std::size_t distance = edit_distance(lower, lowercase(word));
    if (distance < nearest.distance) nearest = {word, distance};
  }
  return nearest;
}

std::vector<std::string> split_kernel_arguments(std::string_view line) {
  std::vector<std::string> arguments;
  std::string argument;
  bool quoted = false;
  for (const char character : line) {
    if (character == '"') quoted = !quoted;
    const bool space = character == ' ' || (character >= '\t' && character <= '\r');
    if (quoted || !space) {
      argument += character;
    } else if (!argument.empty()) {
      arguments.push_back(std::exchange(argument, {}));
    }
  }
  if (!argument.empty()) arguments.push_back(std::move(argument));
  return arguments;
}

}  // namespace mcd::rendering
