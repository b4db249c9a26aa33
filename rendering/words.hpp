#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace mcd::rendering {

// Of ASCII letters, since the agent never sets a locale.
std::string lowercase(std::string_view text);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
// Of a list that has a space between its words.
std::vector<std::string_view> words_of(std::string_view list);
bool has_word(std::string_view list, std::string_view word);

struct Nearest {
  std::string_view word;
  std::size_t distance = 0;  // In letters added, dropped or replaced, whatever their case.
};
Nearest nearest_word(std::string_view typed, const std::vector<std::string_view>& known);

// Splits on ASCII white space outside double quotes. Quotes, order and duplicates are kept.
std::vector<std::string> split_kernel_arguments(std::string_view line);

}  // namespace mcd::rendering
