#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

// What a single word says about secrets.
namespace mcd::secrets {

// In lower case. It splits at all that is no letter, and before a capital that begins a word.
std::vector<std::string> words_of(std::string_view name);
// The list has a space on both sides of every word.
bool is_among(std::string_view word, std::string_view list);

enum class Naming {
  other,
  key,     // "key" names all sorts of things, so its value must decide.
  secret,  // "DB_PASSWORD", "node.session.auth.password_in" or "PrivateKey", but not "passwordFile".
};
Naming naming_of(std::string_view name);

// A switch, a path, a variable's expansion or a keyword, which stands where a secret could and is none.
bool is_harmless_value(std::string_view value);
// Long, and of letters and digits in the way of hex or base64.
bool looks_generated(std::string_view value);

// A short one of lower-case letters, but for the first character.
bool is_plain_word(std::string_view word);
// As a generated password or key does, with capitals, small letters and digits in no order.
bool looks_random(std::string_view word);
// Made of words, as "PasswordAuthentication", "ROTATE" and "/var/log/audit/audit.log" are.
bool is_made_of_words(std::string_view text);

// Empty when it is not base64. The padding may be missing.
std::string base64_decoded(std::string_view digits);

inline bool ends_base64(char c) {
  return !((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '+' || c == '/');
}

// The parts of the text between its ends, if they are long enough.
template <typename IsEnd>
std::vector<std::string_view> runs_in(std::string_view text, std::size_t shortest, IsEnd is_end) {
  std::vector<std::string_view> runs;
  while (!text.empty()) {
    const std::size_t size = std::ranges::find_if(text, is_end) - text.begin();
    if (size >= shortest) runs.push_back(text.substr(0, size));
    text.remove_prefix(std::min(size + 1, text.size()));
  }
  return runs;
}

}  // namespace mcd::secrets
