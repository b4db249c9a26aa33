#include "daemon/secrets/scrubber.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "daemon/runtime/text.hpp"
#include "daemon/secrets/words.hpp"

namespace mcd::secrets {
namespace {

constexpr std::size_t shortest_secret = 4;
constexpr std::size_t shortest_word = 6;
constexpr std::size_t longest_bare_secret = 15;
constexpr std::ptrdiff_t fewest_lines_of_settings = 3;
constexpr std::size_t piece_size = 12;
constexpr std::size_t piece_step = 4;
constexpr unsigned start_bits = 22;

constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_.";
constexpr std::string_view word_ends = " \t\r\"'\\,:=;{}[]<>()@";

// A hash of the first four bytes, which spares most positions a lookup.
std::size_t start_of(const char* text) {
  std::uint32_t start = 0;
  std::memcpy(&start, text, shortest_secret);
  return (start * 2654435761U) >> (32 - start_bits);
}

bool ends_word(char c) { return word_ends.find(c) != std::string_view::npos; }

// Whether `word`, a part of `line`, is the name before a value.
bool names_a_setting(std::string_view word, std::string_view line) {
  auto rest = line.substr(word.data() - line.data() + word.size());
  rest.remove_prefix(std::min(rest.find_first_not_of("\"' \t"), rest.size()));
  return word.find_first_not_of(name_characters) == std::string_view::npos &&
         (rest.starts_with(':') || (rest.starts_with('=') && rest.find_first_not_of("=\"',}] ") == 1) ||
          rest.starts_with("= ") || (rest.starts_with("=\"") && rest.find('"', 2) != std::string_view::npos));
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

Scrubber::Scrubber(std::string public_names, Reading reading)
    : public_names_(std::move(public_names)), reading_(reading), piece_starts_(std::size_t{1} << start_bits) {}

void Scrubber::learn_credentials(std::string_view text) {
  for (const auto credential : credentials_in(text, Reading::file)) {
    learn(credential);
    learn(percent_decoded(credential));
    // A pull secret holds "user:password" in base64.
    const auto pair = base64_decoded(credential.substr(0, credential.find('=')));
    if (const auto colon = pair.find(':'); colon != std::string::npos) learn(pair.substr(colon + 1));
  }
}

void Scrubber::learn_text(std::string_view text, bool decodes) {
  text = text::trimmed(text.substr(0, max_learned_bytes));
  if (text.size() <= longest_bare_secret) learn(text);
  learn_credentials(text);
  for (const auto line : runs_in(text, shortest_word, [](char c) { return c == '\n'; })) {
    learn_line(text::trimmed(line), decodes);
  }
}

void Scrubber::learn_closed_file(std::string_view text) {
  text = text.substr(0, max_learned_bytes);
  if (std::ranges::count(text, '\n') < fewest_lines_of_settings) return learn_text(text);
  learn_credentials(text);
  for (const auto word : runs_in(text, shortest_word, [](char c) { return c == '\n' || ends_word(c); })) {
    if (!is_made_of_words(word)) learn_line(word, true);
  }
  // A value of several words may be a passphrase.
  for (const auto line : runs_in(text, shortest_word, [](char c) { return c == '\n'; })) {
    const auto sign = line.find_first_of(":=#");
    if (sign == std::string_view::npos || line[sign] == '#') continue;
    const auto value = text::trimmed(line.substr(sign + 1));
    if (value.find(' ') != std::string_view::npos) learn(value);
  }
}

// A secret file is mostly ordinary words, and logs without those would be of no use. So this takes each word that is
// no plain one, or failing that the line's whole value.
void Scrubber::learn_line(std::string_view line, bool decodes) {
  const bool is_section =
      line.starts_with('[') && line.ends_with(']') && line.find_first_not_of(name_characters, 1) == line.size() - 1;
  if (is_section || (line.starts_with("-----") && line.find("-----", 5) == line.size() - 5)) return;
  bool learned = false;
  for (const auto word : runs_in(line, shortest_word, ends_word)) {
    if (is_plain_word(word) || names_a_setting(word, line)) continue;
    learned = true;
    learn(word);
    const auto decoded = decodes ? base64_decoded(word) : "";
    const auto is_ascii = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
    if (!decoded.empty() && std::ranges::all_of(decoded, is_ascii)) learn_text(decoded, false);
  }
  auto value = line.substr(line.find_first_of(":=") + 1);
  value.remove_prefix(std::min(value.find_first_not_of(" \t\"'"), value.size()));
  value = value.substr(0, value.find_last_not_of("\"',;") + 1);
  if (!learned && value.size() >= shortest_word) learn(value);
}

void Scrubber::learn(std::string_view secret) {
  if (secret.size() < shortest_secret || public_names_.find(secret) != std::string::npos) return;
  // Several rules find the same word, and sorting its pieces is most of the work.
  if (!learned_.insert(std::hash<std::string_view>()(secret)).second) return;
  const auto size = std::min(secret.size(), piece_size);
  piece_sizes_.insert(size);
  is_sorted_ = false;
  for (std::size_t at = 0; at < secret.size(); at += piece_step) {
    const auto piece = secret.substr(std::min(at, secret.size() - size), size);
    pieces_.push_back(std::hash<std::string_view>()(piece));
    piece_starts_[start_of(piece.data())] = true;
  }
}

bool Scrubber::holds_piece(std::string_view text) const {
  if (!std::exchange(is_sorted_, true)) std::sort(pieces_.begin(), pieces_.end());
  for (; text.size() >= shortest_secret; text.remove_prefix(1)) {
    if (!piece_starts_[start_of(text.data())]) continue;
    for (const auto size : piece_sizes_) {
      const auto piece = std::hash<std::string_view>()(text.substr(0, size));
      if (std::binary_search(pieces_.begin(), pieces_.end(), piece)) return true;
    }
  }
  return false;
}

bool Scrubber::holds_secret(std::string_view text) const {
  const auto is_secret = [&](std::string_view plain) {
    return holds_piece(plain) || plain.find("PRIVATE KEY") != std::string_view::npos ||
           (plain.size() > shortest_word && !credentials_in(plain, reading_).empty());
  };
  const auto decoded = percent_decoded(text);
  // A data URL may be compressed, and then nothing in it could be recognised.
  if (decoded.find(";base64,") != std::string::npos || is_secret(text)) return true;
  if (decoded != text) {
    auto from_a_form = std::string(text);
    std::ranges::replace(from_a_form, '+', ' ');
    if (is_secret(decoded) || is_secret(percent_decoded(from_a_form))) return true;
  }
  auto standard = decoded;
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  for (const auto run : runs_in(standard, shortest_word, ends_base64)) {
    for (std::size_t shift = 0; shift < 4; ++shift) {
      if (is_secret(base64_decoded(run.substr(shift)))) return true;
    }
  }
  return false;
}

std::string Scrubber::scrubbed_line(std::string_view line) const {
  if (!holds_secret(line)) return std::string(line);
  // A setting's name is in one word and its value in the next, so those are found in the whole line.
  std::string marked(line);
  for (const auto credential : credentials_in(line, reading_)) {
    marked.replace(credential.data() - line.data(), credential.size(), credential.size(), '\0');
  }
  auto words = text::split(marked, ' ');
  auto rest = words;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].find('\0') == std::string::npos && !holds_secret(words[i])) continue;
    words[i] = withheld_mark;
    rest[i] = "\n";
  }
  return holds_secret(text::joined(rest, " ")) ? std::string(withheld_mark) : text::joined(words, " ");
}

std::string Scrubber::scrubbed(std::string_view text) const {
  constexpr int most_key_lines = 128;
  int key_lines_left = 0;
  std::string result;
  for (const auto& line : text::split(text, '\n')) {
    if (line.find("PRIVATE KEY") != std::string::npos) key_lines_left = most_key_lines;
    result += key_lines_left > 0 ? std::string(withheld_mark) : scrubbed_line(line);
    result += '\n';
    key_lines_left = line.find("-----END") != std::string::npos ? 0 : std::max(key_lines_left - 1, 0);
  }
  if (!text.empty() && !text.ends_with('\n')) result.pop_back();
  return result;
}

}  // namespace mcd::secrets
