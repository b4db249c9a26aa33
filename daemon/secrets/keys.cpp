#include "daemon/secrets/keys.hpp"

#include <algorithm>
#include <cctype>

#include "daemon/runtime/text.hpp"

namespace mcd::secrets {
namespace {

// The words of base64 that follow `mark` and then only the characters of `between`. A placeholder is no such word.
std::set<std::string> encoded_words_after(std::string_view text, std::string_view mark, std::string_view between) {
  const auto is_encoded = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+/=-_.").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::set<std::string> words;
  for (auto at = text.find(mark); at != std::string_view::npos; at = text.find(mark)) {
    text.remove_prefix(at + mark.size());
    text.remove_prefix(std::min(text.find_first_not_of(between), text.size()));
    const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_encoded));
    if (!word.empty()) words.emplace(word);
    text.remove_prefix(word.size());
  }
  return words;
}

// The strings that JSON in `text` gives to a key, as they are spelled there. The JSON may itself be inside a string.
std::set<std::string> strings_of_key(std::string_view text, const std::string& key) {
  std::set<std::string> strings;
  const auto skip = [&](std::string_view these) {
    text.remove_prefix(std::min(text.find_first_not_of(these), text.size()));
  };
  const auto take = [&](char wanted) {
    skip(" \t\r\n\\");
    const bool is_there = text.starts_with(wanted);
    if (is_there) text.remove_prefix(1);
    return is_there;
  };
  const auto opening = '"' + key;
  for (auto at = text.find(opening); at != std::string_view::npos; at = text.find(opening)) {
    text.remove_prefix(at + opening.size());
    if (!take('"') || !take(':') || !take('"')) continue;
    const auto value = text.substr(0, text.find('"'));
    if (!value.empty() && value != "\\") strings.emplace(value);
  }
  return strings;
}

}  // namespace

std::set<std::string> logins_of_pull_secret(std::string_view text) {
  const auto bare = text::trimmed(text);
  if (bare.empty()) return {};
  if (!bare.starts_with('{')) return {std::string(bare)};
  std::set<std::string> logins;
  for (const char* key : {"auth", "password", "identitytoken", "registrytoken"})
    logins.merge(strings_of_key(text, key));
  return logins;
}

bool holds_pull_secret(std::string_view text) {
  const auto start = text.find("\"auths");
  if (start == std::string_view::npos) return false;
  const auto logins = logins_of_pull_secret(std::string("{").append(text.substr(start)));
  // A script or a template may put a variable there.
  return std::ranges::any_of(logins, [](const auto& login) { return login.find_first_of("$%{<") != 0; });
}

bool holds_private_key(std::string_view text) {
  const auto has_word = [&](std::string_view mark, std::string_view between, std::size_t shortest) {
    return std::ranges::any_of(encoded_words_after(text, mark, between),
                               [&](const auto& word) { return word.size() >= shortest; });
  };
  // A script may look for the armour, so only a body after it counts. That may begin with a header, or with `\n`.
  constexpr std::string_view line_break = " \t\r\n\\n";
  constexpr std::size_t length_of_wireguard_key = 44;
  const auto is_wireguard_key = [](const auto& word) {
    return word.size() == length_of_wireguard_key && word.ends_with('=');
  };
  const auto has_wireguard_key = [&](std::string_view name) {
    return std::ranges::any_of(encoded_words_after(text, name, " \t="), is_wireguard_key);
  };
  for (const std::string_view end : {" PRIVATE KEY-----", " PRIVATE KEY BLOCK-----"}) {
    for (auto rest = text; rest.find(end) != std::string_view::npos;) {
      const auto line = rest.substr(0, rest.find(end) + end.size());
      rest.remove_prefix(line.size());
      const auto begin = line.rfind("-----BEGIN");
      const auto body = rest.find_first_not_of(line_break);
      const bool opens = begin != std::string_view::npos && line.find("-----END", begin) == std::string_view::npos;
      if (opens && body != 0 && body != std::string_view::npos &&
          std::isalnum(static_cast<unsigned char>(rest[body])) != 0)
        return true;
    }
  }
  return has_word("client-key-data", " \t\":", 16) || has_word("AGE-SECRET-KEY-", "", 16) ||
         text.starts_with("PuTTY-User-Key-File-") || has_wireguard_key("PrivateKey") ||
         has_wireguard_key("private-key");
}

}  // namespace mcd::secrets
