#include "daemon/secrets/files.hpp"

#include <algorithm>
#include <string>

#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "daemon/secrets/tokens.hpp"
#include "daemon/secrets/words.hpp"

namespace mcd::secrets {
namespace {

struct FileName {
  explicit FileName(std::string_view path)
      : whole(path.substr(path.rfind('/') + 1)), directory(path.substr(0, path.size() - whole.size())) {
    if (const auto dot = whole.rfind('.'); dot != std::string_view::npos) extension = whole.substr(dot + 1);
  }
  std::string_view whole;
  std::string_view directory;
  std::string_view extension;
};

// Their programs read credentials from them by position, so nothing in them need say so.
bool is_known_store(const FileName& name) {
  constexpr std::string_view words =
      " pgpass netrc htpasswd htdigest smbpasswd opasswd gshadow keytab pkcs pfx jks keystore userlist tacplus oath "
      "authenticator ";
  const auto has = [&](std::string_view part) { return name.whole.find(part) != std::string_view::npos; };
  const bool is_of_radius =
      name.directory.ends_with("/raddb/") || name.directory.find("radius") != std::string_view::npos;
  return std::ranges::any_of(words_of(name.whole), [&](const auto& word) { return is_among(word, words); }) ||
         has("pam_radius") || has("authorized_keys") || name.extension == "p12" ||
         (is_of_radius && is_among(name.whole, " server servers users "));
}

// Programs and their rules are named after what they handle. A secret in one has to be found by what surrounds it.
bool is_program_or_rules(const FileName& name, std::string_view content) {
  constexpr std::string_view extensions =
      " service socket timer path mount automount target slice container sh bash py pl rules desktop te cil md rst ";
  constexpr std::string_view directories =
      " pam.d authselect sshd_config.d ssh_config.d sudoers.d sysctl.d tmpfiles.d modprobe.d cron.d logrotate.d "
      "pwquality.conf.d profile.d bash_completion.d systemd ";
  const auto parents = runs_in(name.directory, 1, [](char c) { return c == '/'; });
  // OpenPGP's public keys start with one of these packet tags.
  const bool is_public_keyring = name.extension == "gpg" && content.find_first_of("\x98\x99\xc6") == 0;
  return content.starts_with("#!/") || content.starts_with("#%PAM") || is_public_keyring ||
         is_among(name.extension, extensions) ||
         (name.directory == "/etc/" && name.whole.starts_with("passwd") && content.starts_with("root:")) ||
         std::ranges::any_of(parents, [&](auto parent) { return is_among(parent, directories); });
}

enum class Mention {
  none,
  passing,  // "password-quality.conf" has settings that concern passwords.
  subject,  // "db-password" and "secrets-prod.yaml" hold them.
};

Mention mention_in(const FileName& name) {
  constexpr std::string_view plurals = " passwords secrets tokens credentials creds ";
  constexpr std::string_view stores = " kubeconfig shadow keyring keyfile ";
  const bool is_settings = is_among(name.extension, " conf cfg ini toml yaml yml json xml ");
  const auto words = words_of(name.whole.substr(0, name.whole.size() - (is_settings ? name.extension.size() : 0)));
  const auto is_mention = [&](const std::string& word) {
    return is_among(word, plurals) || is_among(word, stores) ||
           (word != "community" && naming_of(word) == Naming::secret);
  };
  if (is_among(name.extension, " key keys pin ") || name.whole == "keys") return Mention::subject;
  if (std::ranges::none_of(words, is_mention)) return Mention::none;
  const bool is_subject = is_mention(words.back()) || is_among(words.front(), plurals);
  if (is_among(words.back(), " policy rules help helper provider prompt banner readme ")) return Mention::none;
  return !is_subject && is_settings ? Mention::passing : Mention::subject;
}

bool could_be_the_secret(std::string_view line, Mention mention) {
  constexpr std::size_t longest_count = 3;
  const auto words =
      runs_in(line, 1, [](char c) { return std::string_view(" \t=:,\"'{}").find(c) != std::string::npos; });
  if (words.size() == 1) return !line.starts_with('[') && !line.ends_with(':') && !line.ends_with('{');
  if (words.empty() || words.front() == "#") return false;
  return !std::all_of(words.begin() + 1, words.end(), [&](std::string_view word) {
    const bool is_count = word.size() <= longest_count && word.find_first_not_of("-.0123456789") == std::string::npos;
    return is_count || is_harmless_value(word) || (mention == Mention::passing && is_made_of_words(word));
  });
}

bool is_named_for_its_secret(const FileName& name, std::string_view content) {
  const auto mention = mention_in(name);
  if (mention == Mention::none || is_program_or_rules(name, content)) return false;
  bool is_in_public_pem = false;
  for (const auto line : runs_in(content, 1, [](char c) { return c == '\n'; })) {
    if (line.starts_with("-----BEGIN ")) {
      is_in_public_pem = line.find("PUBLIC KEY") != std::string::npos || line.find("CERTIFICATE") != std::string::npos;
    }
    if (!is_in_public_pem && could_be_the_secret(text::trimmed(line), mention)) return true;
    if (line.starts_with("-----END ")) is_in_public_pem = false;
  }
  return false;
}

}  // namespace

bool is_secret_file(std::string_view path, std::string_view content) {
  const FileName name(path);
  const auto holds = [&](std::string_view text) { return content.find(text) != std::string_view::npos; };
  if (path == kubelet_pull_secret || (is_known_store(name) && !content.starts_with("#!/")) || holds("PRIVATE KEY") ||
      holds("\"auths\"") || is_named_for_its_secret(name, content)) {
    return true;
  }
  // /etc/machine-id says only by its name what it holds.
  if (names_an_identifier(name.whole) && could_be_an_identifier(text::trimmed(content))) return false;
  return !credentials_in(content, Reading::file).empty();
}

}  // namespace mcd::secrets
