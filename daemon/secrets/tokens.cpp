#include "daemon/secrets/tokens.hpp"

#include <algorithm>
#include <functional>
#include <string>

#include "daemon/secrets/words.hpp"

namespace mcd::secrets {
namespace {

constexpr std::size_t shortest_token = 16;
constexpr std::size_t long_token = 20;
constexpr std::size_t uuid_size = 36;
constexpr std::size_t longest_label = 200;
constexpr std::string_view hex_digits = "0123456789abcdefABCDEF";

// One of these among the last three words before a value says that it is public.
constexpr std::string_view public_labels =
    " sha md blake sum sums shasum checksum checksums digest hash fingerprint thumbprint integrity etag uuid partuuid "
    "guid wwid wwn serial commit rev revision rendered ostree ";
// These are vaguer, so they must be the last.
constexpr std::string_view public_last_labels =
    " id ids fsid duid iaid luks master controller parent type typecode ref version tag blob tree gist ";

bool is_hex(std::string_view word) { return word.find_first_not_of(hex_digits) == std::string_view::npos; }

bool starts_with_uuid(std::string_view text) {
  constexpr std::string_view form = "00000000-0000-0000-0000-000000000000";
  const auto fits = [](char wanted, char c) { return wanted == '-' ? c == '-' : is_hex({&c, 1}); };
  return text.size() >= uuid_size && std::equal(form.begin(), form.end(), text.begin(), fits);
}

std::vector<std::string_view> numbers_in(std::string_view word) {
  return runs_in(word, 1, [](char c) { return c < '0' || c > '9'; });
}

// A name has a number or two, and a generated word has digits all over.
bool is_token(std::string_view word) {
  if (word.size() < shortest_token || word.starts_with("0x")) return false;
  const auto numbers = numbers_in(word);
  if (is_hex(word)) return !numbers.empty() && numbers.front().size() < word.size();
  const bool is_base32 = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == std::string_view::npos;
  if (is_base32 && !numbers.empty()) return true;
  return word.size() >= long_token && numbers.size() >= 3;
}

// Base64 has about as many capitals as small letters, in no order. A name or a path does not.
bool has_capitals_all_over(std::string_view run) {
  if (run.size() < long_token) return false;
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto capitals = runs_in(run, 1, std::not_fn(is_capital));
  const auto count = static_cast<std::size_t>(std::ranges::count_if(run, is_capital));
  const auto small = static_cast<std::size_t>(std::ranges::count_if(run, [](char c) { return c >= 'a' && c <= 'z'; }));
  // A name may have one number in it, as "DualStackIPv6Primary" does.
  std::string name(run);
  if (numbers_in(run).size() == 1) std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return capitals.size() >= 4 && count * 3 >= small && small * 4 >= count && !is_made_of_words(name);
}

// "Summer2024!"
bool meets_password_rules(std::string_view word) {
  constexpr std::size_t shortest = 8;
  const auto has = [&](std::string_view any) { return word.find_first_of(any) != std::string_view::npos; };
  const auto is_foreign = [](char c) { return ends_base64(c) && c != '!' && c != '@' && c != '#' && c != '&'; };
  return word.size() >= shortest && has("!@#&") && has("0123456789") && has("abcdefghijklmnopqrstuvwxyz") &&
         has("ABCDEFGHIJKLMNOPQRSTUVWXYZ") && !has("/") && std::ranges::none_of(word, is_foreign);
}

// `before` reaches back to the line's previous token, and `after` to its end.
bool is_marked_public(std::string_view before, std::string_view token, std::string_view after) {
  before.remove_prefix(before.size() - std::min(before.size(), longest_label));
  after = after.substr(0, longest_label);
  const auto path = before.substr(before.find_last_of(" \t\"'=") + 1);
  if (path.starts_with('/') && is_harmless_value(path)) return true;
  if (names_an_identifier(before)) return true;
  if (token.size() == uuid_size && before.find("uuid") != std::string_view::npos) return true;
  if (path.find("githubusercontent.com/") != std::string_view::npos && is_hex(token)) return true;
  // The two forms in which sha256sum lists a file.
  const bool precedes_file = (after.starts_with("  ") || after.starts_with(" *")) && after.size() > 2 &&
                             after.substr(2, after.find(' ', 2) - 2).find_first_of("./") != std::string_view::npos;
  const bool is_listed = precedes_file || before.ends_with(") = ") || after.find("sum -") != std::string_view::npos;
  return is_listed && is_hex(token);
}

// The token that the text starts with, or else nothing.
std::string_view token_at(std::string_view text, std::string_view run) {
  if (starts_with_uuid(text)) return text.substr(0, uuid_size);
  if (looks_random(run) || has_capitals_all_over(run)) return run;
  for (const auto word : runs_in(run, shortest_token, [](char c) { return c == '/' || c == '+'; })) {
    if (is_token(word) || looks_random(word)) return word;
  }
  return {};
}

}  // namespace

bool could_be_an_identifier(std::string_view word) {
  return is_hex(word) || (word.size() == uuid_size && starts_with_uuid(word));
}

bool names_an_identifier(std::string_view name) {
  const auto words = words_of(name);
  const auto last_three = words.end() - std::min<std::ptrdiff_t>(std::ssize(words), 3);
  return !words.empty() &&
         (is_among(words.back(), public_last_labels) ||
          std::any_of(last_three, words.end(), [](const auto& word) { return is_among(word, public_labels); }));
}

std::vector<std::string_view> tokens_in(std::string_view line) {
  constexpr std::size_t first_part_of_uuid = 8;
  std::vector<std::string_view> found;
  const char* done = line.data();
  const char* const end = line.data() + line.size();
  for (const auto run : runs_in(line, first_part_of_uuid, ends_base64)) {
    if (run.data() < done) continue;
    const auto token = token_at({run.data() + (run.rfind('/') + 1), end}, run);
    if (token.empty()) continue;
    const char* const next = token.data() + token.size();
    if (!is_marked_public({done, token.data()}, token, {next, end})) found.push_back(token);
    done = next;
  }
  const auto ends_cell = [](char c) { return std::string_view(" \t,:;|=\"'").find(c) != std::string_view::npos; };
  for (const auto word : runs_in(line, 1, ends_cell)) {
    if (meets_password_rules(word)) found.push_back(word);
  }
  return found;
}

}  // namespace mcd::secrets
