#include "daemon/plan/accounts/stray_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

using Keys = std::set<std::string>;

constexpr std::size_t max_key_file_bytes = std::size_t{1} << 20;
constexpr std::size_t most_named_keys = 10;
constexpr std::size_t most_key_files = 100;

// A line is "[OPTIONS] TYPE KEY [COMMENT]", and only the key decides who logs in. Empty for a line with none.
std::string key_in(std::string line) {
  std::ranges::replace(line, '\t', ' ');
  const auto bare = text::trimmed(line);
  if (bare.starts_with('#')) return "";
  auto words = text::split(bare, ' ');
  std::erase(words, "");
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    const auto& type = words[i];
    const bool is_type = type.starts_with("ssh-") || type.starts_with("ecdsa-") || type.starts_with("sk-");
    if (is_type && words[i + 1].starts_with("AAAA")) return words[i + 1];
  }
  return std::string(bare);
}

Keys keys_of(const Home& home) {
  Keys keys;
  for (const auto& line : text::split(text::joined(home.keys, "\n"), '\n')) keys.insert(key_in(line));
  keys.erase("");
  return keys;
}

std::vector<std::string> key_files(const fsops::Root& root, const std::string& directory) {
  std::vector<std::string> files{directory + "/authorized_keys", directory + "/authorized_keys2"};
  const auto fragments = directory + "/authorized_keys.d";
  for (const auto& name : root.list(fragments)) {
    if (name != "ignition" && files.size() < most_key_files) files.push_back(fsops::join(fragments, name));
  }
  return files;
}

class Revocation {
 public:
  Revocation(const fsops::Root& root, Keys revoked, Keys kept, Plan& plan)
      : root_(root), revoked_(std::move(revoked)), kept_(std::move(kept)), plan_(plan) {}

  std::optional<PathChange> of(const std::string& path, const std::string& physical) {
    const auto node = root_.inspect_physical(physical);
    if (!node || node.type == fsops::Type::directory) return std::nullopt;
    if (node.type != fsops::Type::file || node.link_count != 1 || node.immutable) {
      leave_alone(path, node.immutable ? "it is immutable" : "it is a link, or no plain file");
      return std::nullopt;
    }
    std::string rest;
    std::vector<std::string> strangers;
    bool has_revoked = false;
    std::size_t number = 0;
    for (const auto& line : text::split(root_.read(physical, max_key_file_bytes).value_or(""), '\n')) {
      const auto key = key_in(line);
      if (revoked_.contains(key)) {
        has_revoked = true;
        continue;
      }
      rest += line + "\n";
      ++number;
      if (!key.empty() && !kept_.contains(key)) strangers.push_back(std::to_string(number));
    }
    warn_of_strangers(path, std::move(strangers));
    if (!has_revoked) return std::nullopt;
    return PathChange{.verb = PathChange::Verb::change,
                      .physical = physical,
                      .entry = {path, Role::ssh_keys, fsops::Type::file, make_data(std::move(rest)), node.metadata},
                      .overwrites_edit = true};
  }

  void leave_alone(const std::string& path, const std::string& cause) {
    plan_.gaps.push_back({path, Gap::Reason::unrevoked});
    plan_.warnings.push_back(text::printable(
        fmt::format("an SSH key that leaves the config may still be in {}, which is left alone: {}", path, cause)));
  }

 private:
  // By line, since a key and its comment are withheld from logs.
  void warn_of_strangers(const std::string& path, std::vector<std::string> lines) {
    if (lines.empty()) return;
    const auto count = lines.size();
    lines.resize(std::min(count, most_named_keys));
    plan_.warnings.push_back(fmt::format(
        "{} still lets in SSH keys that the config does not have, at line {}{}", text::printable(path),
        text::joined(lines, ", "), count > lines.size() ? fmt::format(" and {} more", count - lines.size()) : ""));
  }

  const fsops::Root& root_;
  const Keys revoked_;
  const Keys kept_;
  Plan& plan_;
};

void revoke_in_home(const fsops::Root& root, const Home& from, const Home& to, std::vector<PathChange>& changes,
                    Plan& plan) {
  auto revoked = keys_of(from);
  auto kept = keys_of(to);
  std::erase_if(revoked, [&](const auto& key) { return kept.contains(key); });
  if (revoked.empty()) return;

  Revocation revocation(root, std::move(revoked), std::move(kept), plan);
  // The user owns these files, and must not be able to hold an update up with them.
  const auto or_warn = [&](const std::string& path, const auto& work) {
    try {
      work();
    } catch (const fsops::Error& error) {
      revocation.leave_alone(path, error.what());
    }
  };
  std::vector<std::string> files;
  const auto directory = fsops::join(from.path, ".ssh");
  or_warn(directory, [&] { files = key_files(root, directory); });
  for (const auto& path : files) {
    or_warn(path, [&] {
      const auto physical = root.resolve(path);
      if (plan.desired.contains(physical)) return;
      if (auto change = revocation.of(path, physical)) changes.push_back(std::move(*change));
    });
  }
}

}  // namespace

std::vector<PathChange> revoke_stray_keys(const fsops::Root& root, const std::vector<Home>& from,
                                          const std::vector<Home>& to, Plan& plan) {
  std::vector<PathChange> changes;
  for (const Home& home : from) {
    const auto now = std::ranges::find(to, home.path, &Home::path);
    revoke_in_home(root, home, now != to.end() ? *now : Home(), changes, plan);
  }
  return changes;
}

}  // namespace mcd::plan
