#include "daemon/secrets/words.hpp"

#include <algorithm>

#include "rendering/encoding.hpp"
#include "rendering/error.hpp"
#include "rendering/words.hpp"

namespace mcd::secrets {
namespace {

constexpr std::string_view secret_words =
    " pass passwd pwd pw passcode secret token psk credential credentials creds community apikey authtok authkey "
    "passkey dbpass userpass rootpass adminpass authpass ";
constexpr std::string_view kinds_of_secret_key =
    " private preshared shared api access account activation license client encryption auth master signing wep ";
// As a name's last word, these say that the value is about a secret, or that the name is a file's.
constexpr std::string_view words_about_a_secret =
    " file files path dir directory url uri endpoint name names namespace ref type method mode flags policy provider "
    "timeout ttl age days length len count authentication prompt cmd command conf json yaml yml txt pem sh service ";
constexpr std::string_view harmless_values =
    " true false yes no on off none null nil 0 1 required requisite sufficient optional include substack files compat "
    "sss systemd altfiles { {} [ [] , | > |- >- ";

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_secret_word(const std::string& word) {
  const auto endings = {"password", "passphrase",    "secret",      "token",       "bindpw",
                        "rootpw",   "requirepass",   "rocommunity", "rwcommunity", "masterauth",
                        "sshpass",  "activationkey", "privatekey",  "accesskey",   "secretkey"};
  return is_among(word, secret_words) ||
         std::ranges::any_of(endings, [&](const char* ending) { return word.ends_with(ending); });
}

}  // namespace

bool is_among(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (auto at = list.find(word, 1); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (list[at - 1] == ' ' && list.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= name.size(); ++i) {
    const bool is_letter = i < name.size() && (is_lower(name[i]) || is_upper(name[i]));
    const bool begins_word = is_letter && i > start && is_upper(name[i]) &&
                             (is_lower(name[i - 1]) || (i + 1 < name.size() && is_lower(name[i + 1])));
    if (is_letter && !begins_word) continue;
    if (i > start) words.push_back(rendering::lowercase(name.substr(start, i - start)));
    start = is_letter ? i : i + 1;
  }
  return words;
}

Naming naming_of(std::string_view name) {
  const auto words = words_of(name);
  if (words.empty() || is_among(words.back(), words_about_a_secret)) return Naming::other;
  const auto& last = words.back();
  const auto before = words.size() > 1 ? words[words.size() - 2] : "-";
  if (std::ranges::any_of(words, is_secret_word) || (last == "data" && before == "key")) return Naming::secret;
  if (last == "key") return is_among(before, kinds_of_secret_key) ? Naming::secret : Naming::key;
  return last == "auth" || last == "cookie" ? Naming::key : Naming::other;
}

bool is_harmless_value(std::string_view value) {
  const auto starts = {"$(",    "${",    "/boot/", "/sys/", "/sysroot/", "/ostree/", "/mnt/",  "/etc/",
                       "/var/", "/run/", "/usr/",  "/opt/", "/dev/",     "/tmp/",    "/root/", "/home/"};
  const bool is_variable = value.size() > 1 && value.starts_with('$') &&
                           std::all_of(value.begin() + 1, value.end(), [](char c) { return is_upper(c) || c == '_'; });
  const auto word = value.substr(0, std::max<std::size_t>(value.find_last_not_of(",;}") + 1, 1));
  return value.empty() || is_variable || is_among(rendering::lowercase(word), harmless_values) ||
         std::ranges::any_of(starts, [&](const char* start) { return value.starts_with(start); });
}

bool looks_generated(std::string_view value) {
  constexpr std::size_t shortest = 16;
  const auto is_digit_of_base64 = [](char c) {
    return is_lower(c) || is_upper(c) || is_digit(c) || std::string_view("+/=_-").find(c) != std::string_view::npos;
  };
  return value.size() >= shortest && std::ranges::all_of(value, is_digit_of_base64) && !is_made_of_words(value);
}

// A name changes between capitals, small letters and digits only where a word ends. Random text does so at six
// characters in ten.
bool looks_random(std::string_view word) {
  constexpr std::size_t shortest = 10;
  constexpr unsigned all_kinds = 7;
  unsigned seen = 0;
  unsigned before = 0;
  std::size_t changes = 0;
  for (const char c : word) {
    const unsigned kind = (is_upper(c) ? 1U : 0U) | (is_lower(c) ? 2U : 0U) | (is_digit(c) ? 4U : 0U);
    changes += kind != 0 && before != 0 && kind != before ? 1 : 0;
    seen |= kind;
    before = kind;
  }
  return word.size() >= shortest && seen == all_kinds && changes * 2 >= word.size();
}

std::string base64_decoded(std::string_view digits) {
  if (digits.size() % 4 == 1) digits.remove_suffix(1);
  if (std::ranges::any_of(digits, ends_base64)) return {};
  try {
    return rendering::decode_base64(std::string(digits).append((4 - digits.size() % 4) % 4, '='));
  } catch (const rendering::ConfigError&) {
    return {};
  }
}

bool is_plain_word(std::string_view word) {
  constexpr std::size_t longest = 15;
  return word.size() <= longest && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1) == std::string_view::npos;
}

bool is_made_of_words(std::string_view text) {
  constexpr std::size_t least_mean_length = 3;
  constexpr std::size_t longest_word = 16;
  const auto is_ordinary = [](char c) {
    return is_lower(c) || is_upper(c) || std::string_view("/._-~%#").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(text, is_ordinary)) return false;
  const auto words = words_of(text);
  std::size_t letters = 0;
  for (const auto& word : words) {
    if (word.size() > longest_word) return false;
    letters += word.size();
  }
  return letters >= least_mean_length * words.size();
}

}  // namespace mcd::secrets
