#include "daemon/diagnosis/secrets.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "fsops/path.hpp"

namespace mcd::diagnosis {
namespace {

// No credential is looked for beyond this many bytes from its marker, which keeps the search linear.
constexpr std::size_t longest_credential = 1024;

class CredentialFinder {
 public:
  explicit CredentialFinder(std::string_view text) : text_(text), lowered_(text) {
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

  static std::string_view value_of_setting(std::string_view rest) {
    rest = skipping(rest, "\\\"' \t");
    if (!rest.starts_with('=') && !rest.starts_with(':')) return {};
    const auto value = word_at(skipping(rest.substr(1), "\\\"' \t"));
    const bool is_expansion = value.starts_with("$(") || value.starts_with("${");
    const bool is_switch = value.starts_with("true") || value.starts_with("false");
    return is_expansion || is_switch || value == "," || value == "{" ? "" : value;
  }

  std::string_view text_;
  std::string lowered_;
  std::vector<std::string_view> found_;
};

}  // namespace

std::vector<std::string_view> credentials_in(std::string_view text) { return CredentialFinder(text).run(); }

bool is_secret_by_itself(const state::Entry& entry) {
  if (entry.type != fsops::Type::file || entry.hard_link) return false;
  return state::is_secret(entry) || !credentials_in(entry.text()).empty();
}

bool is_secret_in(const rendering::MachineConfig& config, const state::Entry& entry) {
  if (entry.type != fsops::Type::file || entry.hard_link) return false;
  const auto closes_it = [&](const rendering::Directory& directory) {
    return (directory.mode.value_or(S_IXOTH) & S_IXOTH) == 0 && fsops::is_within(entry.path, directory.path);
  };
  // These homes are closed on every node, though no config need say so.
  const auto is_in = [&](const char* home) { return fsops::is_within(entry.path, home); };
  return is_in("/root") || is_in("/var/roothome") || is_in("/home") || is_in("/var/home") ||
         std::any_of(config.directories.begin(), config.directories.end(), closes_it) || is_secret_by_itself(entry);
}

bool is_closed_on_disk(const fsops::Root& root, const std::string& physical) {
  std::string path = "/";
  // From the top, so that nothing is looked up inside a directory that may be closed to this process too.
  for (const auto& name : fsops::components_of(physical)) {
    path = fsops::join(path, name);
    const auto node = root.inspect_physical(path);
    if (node.type != fsops::Type::directory)
      return node.type == fsops::Type::file && (node.metadata.mode & S_IROTH) == 0;
    if ((node.metadata.mode & S_IXOTH) == 0) return true;
  }
  return false;
}

}  // namespace mcd::diagnosis
