#include "daemon/secrets/credentials.hpp"

#include <algorithm>
#include <string>

namespace mcd::secrets {
namespace {

// No credential is looked for beyond this many bytes from its marker, which keeps the search linear.
constexpr std::size_t longest_credential = 1024;

class CredentialFinder {
 public:
  CredentialFinder(std::string_view text, Reading reading) : text_(text), lowered_(text), reading_(reading) {
    for (char& c : lowered_) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }

  std::vector<std::string_view> run() {
    constexpr std::size_t shortest_hash = 12;
    for (const auto* scheme : {"$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$7$", "$y$", "$gy$", "$apr1$", "$argon2",
                               "grub.pbkdf2.", "aaaab3nza", "aaaac3nza", "aaaae2vj", "aaaagnnr", "aaaainnr"}) {
      after_each(scheme, [&](std::string_view rest) { keep(word_at(rest), shortest_hash); });
    }
    after_each("bearer ", [&](std::string_view rest) { keep(word_at(rest), shortest_hash); });
    after_each("://", [&](std::string_view rest) { keep(password_of_url(rest), 1); });
    for (const auto* name : {"password", "passphrase", "secret", "token", "psk", "\"auth", "key-data", "access_key"}) {
      after_each(name, [&](std::string_view rest) { keep(value_of_setting(rest), 1); });
    }
    return std::move(found_);
  }

 private:
  template <typename Visit>
  void after_each(std::string_view marker, Visit visit) {
    for (auto at = lowered_.find(marker); at != std::string::npos; at = lowered_.find(marker, at + marker.size())) {
      visit(text_.substr(at + marker.size(), longest_credential));
    }
  }

  void keep(std::string_view credential, std::size_t shortest) {
    if (credential.size() >= shortest) found_.push_back(credential);
  }

  static std::string_view word_at(std::string_view text) { return text.substr(0, text.find_first_of(" \t\r\n\"'\\")); }

  static std::string_view skipping(std::string_view text, std::string_view characters) {
    return text.substr(std::min(text.find_first_not_of(characters), text.size()));
  }

  static std::string_view password_of_url(std::string_view rest) {
    const auto authority = word_at(rest.substr(0, rest.find('/')));
    const auto colon = authority.find(':');
    const auto at = authority.rfind('@');
    return at != std::string_view::npos && colon < at ? authority.substr(colon + 1, at - colon - 1) : "";
  }

  static bool continues_a_sentence(std::string_view rest) {
    if (rest.starts_with('"')) rest.remove_prefix(1);
    if (!rest.starts_with(": ")) return false;
    const auto word = word_at(rest.substr(2));
    const bool is_status = word.size() == 3 && word.find_first_not_of("0123456789") == std::string_view::npos;
    return is_status || word.ends_with(':') ||
           (!word.empty() && is_plain_word(word.substr(0, word.find_last_not_of(";,.") + 1)));
  }

  std::string_view value_of_setting(std::string_view rest) const {
    if (reading_ == Reading::message && continues_a_sentence(rest)) return {};
    rest = skipping(rest, "\\\"' \t");
    if (!rest.starts_with('=') && !rest.starts_with(':')) return {};
    const auto value = word_at(skipping(rest.substr(1), "\\\"' \t"));
    const bool is_expansion = value.starts_with("$(") || value.starts_with("${");
    const bool is_switch = value.starts_with("true") || value.starts_with("false");
    return is_expansion || is_switch || value == "," || value == "{" ? "" : value;
  }

  std::string_view text_;
  std::string lowered_;
  Reading reading_;
  std::vector<std::string_view> found_;
};

}  // namespace

std::vector<std::string_view> credentials_in(std::string_view text, Reading reading) {
  return CredentialFinder(text, reading).run();
}

bool is_plain_word(std::string_view word) {
  constexpr std::size_t longest = 15;
  return word.size() <= longest && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1) == std::string_view::npos;
}

}  // namespace mcd::secrets
