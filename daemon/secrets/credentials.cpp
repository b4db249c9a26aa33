#include "daemon/secrets/credentials.hpp"

#include <algorithm>

#include "daemon/runtime/text.hpp"
#include "daemon/secrets/positions.hpp"
#include "daemon/secrets/words.hpp"
#include "rendering/words.hpp"

namespace mcd::secrets {
namespace {

using Text = std::string_view;

constexpr auto npos = Text::npos;
// No credential is looked for beyond this many bytes from its marker, which keeps the search linear.
constexpr std::size_t longest_credential = 1024;
constexpr std::size_t longest_name = 100;
constexpr std::size_t shortest_hash = 12;
constexpr Text blanks = " \t";
constexpr Text quotes = "\\\"'";

bool is_in_a_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-' || c == '.';
}

Text word_at(Text text) { return text.substr(0, text.find_first_of(" \t\r\n\"'\\")); }
Text line_at(Text text) { return text.substr(0, text.find_first_of("\r\n")); }
Text skipping(Text text, Text characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// One word, or all that is in its quotes.
Text value_at(Text text) {
  text = skipping(skipping(text, blanks), "\\");
  if (!text.starts_with('"') && !text.starts_with('\'')) return word_at(text);
  const auto inside = line_at(text.substr(1));
  const auto end = inside.find(text.front());
  return end == npos ? word_at(inside) : inside.substr(0, inside.substr(0, end).find_last_not_of('\\') + 1);
}

bool is_before_digest(Text word) {
  const auto after = word.substr(word.rfind('@') + 1);
  return after.starts_with("sha256") || after.starts_with("sha384") || after.starts_with("sha512") ||
         after.starts_with('$');
}

// "user:password@host" with no scheme, as a proxy, a database or an iSCSI root may be given.
Text password_of_login(Text value) {
  const auto at = value.rfind('@');
  const auto colon = value.substr(0, at).find(':');
  const bool is_login = at != npos && colon != npos && colon > 0 && value.find_first_of("/,") > colon &&
                        value.find("://") == npos && !is_before_digest(value);
  return is_login ? value.substr(colon + 1, at - colon - 1) : Text();
}

// People write "/", "#", "@" and spaces in a URL's password without escaping them.
Text password_of_url(Text rest) {
  rest = rest.substr(0, std::min(rest.find_first_of("\r\n\""), rest.find("://")));
  const auto colon = rest.find_first_of(":/ [");
  if (colon == npos || rest[colon] != ':') return {};
  rest.remove_prefix(colon + 1);
  const auto authority = rest.substr(0, rest.find_first_of("/ \t'"));
  const auto port = authority.substr(0, authority.find_first_of(":,;)"));
  const bool has_port = port.find_first_not_of("0123456789") == npos || port.starts_with('$');
  // What looks like a port may be how a password starts, so an "@" later in the URL counts unless it marks a digest.
  if (has_port) rest = is_before_digest(word_at(rest)) ? authority : word_at(rest);
  const auto first = rest.find('@');
  return first == npos ? Text() : rest.substr(0, first + word_at(rest.substr(first)).rfind('@'));
}

// What follows "Authorization", as a header, a variable, a field or a directive.
Text credential_of_header(Text rest) {
  constexpr std::size_t shortest_without_scheme = 8;
  const auto value = skipping(rest, " \t:=>,\\\"'");
  if (value.size() == rest.size()) return {};
  const auto scheme = word_at(value);
  const auto after = skipping(value.substr(scheme.size()), blanks);
  const auto words = words_of(scheme);
  const bool has_sign = rest.substr(0, rest.size() - value.size()).find_first_of(":=\"") != npos;
  const bool is_known = words.size() == 1 && is_among(words[0], " basic bearer token digest negotiate ntlm ");
  if (is_known && (has_sign || !is_made_of_words(word_at(after)))) {
    // Digest's parameters have quotes of their own.
    return words[0] == "digest" ? line_at(after) : word_at(after);
  }
  for (const auto word : {word_at(after), scheme}) {
    const auto bare = word.substr(0, word.find_last_not_of(":;,") + 1);
    if (has_sign && bare.size() >= shortest_without_scheme && !is_made_of_words(bare) && bare != withheld_mark)
      return word;
  }
  return {};
}

Text login_in_base64(Text rest) {
  const auto word = word_at(rest);
  const auto login = base64_decoded(word.substr(0, word.find('=')));
  const bool is_ascii = std::ranges::all_of(login, [](char c) { return c >= ' ' && c <= '~'; });
  return is_ascii && login.find(':') != npos ? word : Text();
}

Text value_of_cookie(Text rest) {
  return word_at(rest).find('=') == npos ? Text() : rest.substr(0, rest.find_first_of("\r\n\"'"));
}

bool continues_a_sentence(Text rest) {
  if (rest.starts_with('"')) rest.remove_prefix(1);
  if (!rest.starts_with(": ")) return false;
  const auto word = word_at(rest.substr(2));
  const bool is_status = word.size() == 3 && word.find_first_not_of("0123456789") == npos;
  return is_status || word.ends_with(':') ||
         (!word.empty() && is_plain_word(word.substr(0, word.find_last_not_of(";,.") + 1)));
}

// A name that ends its line may have its value on the next. A mapping, a setting or a section there is not a value.
Text value_on_next_line(Text rest) {
  const auto end = rest.find('\n');
  if (end == npos) return {};
  auto next = skipping(rest.substr(end), "\r\n");
  if (!next.starts_with(' ') && !next.starts_with('\t') && !next.starts_with("- ")) return {};
  next = skipping(next, " \t-");
  const auto word = word_at(next);
  return word.ends_with(':') || word.starts_with('#') ? Text() : value_at(next);
}

class CredentialFinder {
 public:
  CredentialFinder(Text text, Reading reading) : text_(text), lowered_(rendering::lowercase(text)), reading_(reading) {}

  std::vector<Text> run() {
    for (const auto* scheme :
         {"$1$",         "$2a$",     "$2b$",     "$2y$",    "$5$",          "$6$",       "$7$",
          "$y$",         "$gy$",     "$apr1$",   "$argon2", "grub.pbkdf2.", "aaaab3nza", "aaaac3nza",
          "aaaae2vj",    "aaaagnnr", "aaaainnr", "bearer ", "sha256~",      "eyjhbgcio", "ghp_",
          "github_pat_", "glpat-",   "xoxb-",    " hex:"}) {
      after_each(scheme, [&](Text rest) { keep(word_at(rest), shortest_hash); });
    }
    after_each("authorization", [&](Text rest) { keep_value(credential_of_header(rest)); });
    after_each("basic ", [&](Text rest) { keep(login_in_base64(rest), 1); });
    after_each("cookie: ", [&](Text rest) { keep_value(value_of_cookie(rest)); });
    after_each("://", [&](Text rest) { keep(password_of_url(rest), 1); });
    for (const auto* flag : {" -u ", " --user ", " --user=", " --proxy-user "}) {
      after_each(flag, [&](Text rest) { keep_after_user(value_at(rest)); });
    }
    after_each("sshpass -p", [&](Text rest) { keep_value(value_at(rest)); });
    after_each("=", [&](Text rest) { keep(password_of_login(word_at(skipping(rest, quotes))), 1); });
    if (reading_ == Reading::file) {
      find_input_of_password_tools();
      for (const auto credential : unnamed_credentials_in(text_)) found_.push_back(credential);
    }
    find_settings();
    return std::move(found_);
  }

 private:
  Text from(std::size_t at) const { return text_.substr(at, longest_credential); }

  Text line_before(std::size_t at) const {
    const auto near = text_.substr(at - std::min(at, longest_credential), std::min(at, longest_credential));
    return near.substr(near.rfind('\n') + 1);
  }

  template <typename Visit>
  void after_each(Text marker, Visit visit) {
    for (auto at = lowered_.find(marker); at != npos; at = lowered_.find(marker, at + marker.size())) {
      visit(from(at + marker.size()));
    }
  }

  void keep(Text credential, std::size_t shortest) {
    if (credential.size() >= shortest) found_.push_back(credential);
  }

  void keep_value(Text value) {
    if (!is_harmless_value(value)) found_.push_back(value);
  }

  // "1000:1000" is a user and a group.
  void keep_after_user(Text pair) {
    const auto colon = pair.find(':');
    if (colon != npos && pair.find_first_not_of("0123456789:") != npos) keep_value(pair.substr(colon + 1));
  }

  void find_input_of_password_tools() {
    for (const auto* tool : {"chpasswd", "passwd --stdin", "--password-stdin", "cryptsetup"}) {
      after_each(tool, [&](Text rest) {
        const auto line = line_before(rest.data() - text_.data());
        const auto echo = line.find("echo ");
        if (echo == npos || line.find('|', echo) == npos) return;
        const auto words = line.substr(echo + 5);
        keep_value(value_at(words.starts_with("-n ") ? words.substr(3) : words));
      });
    }
  }

  void find_settings() {
    for (std::size_t start = 0; start < text_.size();) {
      const std::size_t end = std::find_if_not(text_.begin() + start, text_.end(), is_in_a_name) - text_.begin();
      const auto name = text_.substr(start, end - start);
      const auto value = name.empty() || name.size() > longest_name ? Text() : value_of(name, start);
      const auto naming = value.empty() ? Naming::other : naming_of(name);
      if (naming == Naming::secret || (naming == Naming::key && looks_generated(value))) keep_value(value);
      // A pull secret's "user:password" in base64 may be short.
      if (name == "auth" && start > 0 && text_[start - 1] == '"') keep_value(value);
      start = end + 1;
    }
  }

  // Empty when the name is no setting's.
  Text value_of(Text name, std::size_t start) const {
    const auto rest = from(start + name.size());
    const char before = start > 0 ? text_[start - 1] : '\n';
    if (reading_ == Reading::message && (continues_a_sentence(rest) || (before == '/' && !rest.starts_with('='))))
      return {};
    if (before == '<' && rest.starts_with('>')) return word_at(rest.substr(1, rest.find('<') - 1));

    const auto sign = skipping(skipping(rest, quotes), blanks);
    if (sign.starts_with('=') || sign.starts_with(':')) {
      const auto after = sign.substr(sign.starts_with("=>") || sign.starts_with(":=") ? 2 : 1);
      // TOML's and Python's long strings may start on the next line.
      if (const auto quoted = skipping(after, blanks); quoted.starts_with(R"(""")") || quoted.starts_with("'''")) {
        return word_at(skipping(quoted.substr(3), " \t\r\n"));
      }
      const bool ends_line = line_at(after).find_first_not_of(" \t|>+-\\") == npos;
      return ends_line && reading_ == Reading::file ? value_on_next_line(after) : value_at(after);
    }
    if (name.starts_with("--")) {
      // The next argument, also in a list or after a line's continuation.
      const auto next = skipping(rest.starts_with("\",") ? rest.substr(2) : rest, " \t\r\n\\");
      const auto value = value_at(next.starts_with("- ") ? next.substr(2) : next);
      return next.size() == rest.size() || value.starts_with('-') ? Text() : value;
    }
    return reading_ == Reading::file ? value_in_file(start, rest) : Text();
  }

  Text value_in_file(std::size_t start, Text rest) const {
    // A container's variable has its name in one field, and its value in the next.
    const auto next = skipping(rest, "\"', \t\r\n");
    for (const Text field : {"value:", "value\":", "value="}) {
      if (next.starts_with(field)) return value_at(next.substr(field.size()));
    }
    if (!rest.starts_with(' ') && !rest.starts_with('\t')) return {};
    const auto value = value_at(rest);
    const auto line = skipping(line_before(start), blanks);
    // In a comment's sentence more words follow.
    const bool ends_line = line_at(skipping(rest, blanks)).size() <= value.size() + 3;
    const bool is_quoted = skipping(rest, blanks).starts_with('"');
    const bool is_header = word_at(line).ends_with("_header") || word_at(line).ends_with("Header");
    const bool is_setting = line.empty() || line.starts_with("machine ") || line.starts_with("default ") ||
                            line.starts_with("login ") || is_header || (line.find('#') == npos && is_quoted) ||
                            (ends_line && line.find_first_not_of("# \t") == npos);
    return is_setting && !value.starts_with('[') ? value : Text();
  }

  Text text_;
  std::string lowered_;
  Reading reading_;
  std::vector<Text> found_;
};

}  // namespace

std::vector<Text> credentials_in(Text text, Reading reading) { return CredentialFinder(text, reading).run(); }

std::string without_credentials(Text message) {
  auto credentials = credentials_in(message, Reading::message);
  std::sort(credentials.begin(), credentials.end(), [](Text a, Text b) { return a.data() < b.data(); });
  std::string result;
  std::size_t done = 0;
  for (const auto credential : credentials) {
    const std::size_t start = credential.data() - message.data();
    if (start >= done) result.append(message.substr(done, start - done)).append(withheld_mark);
    done = std::max(done, start + credential.size());
  }
  return result.append(message.substr(done));
}

std::string fit_to_publish(Text message, std::size_t most_bytes) {
  return text::truncated(text::printable(without_credentials(message)), most_bytes);
}

}  // namespace mcd::secrets
