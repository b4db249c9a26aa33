#include "daemon/plan/accounts/homes.hpp"

#include <fmt/core.h>

#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

void copy_skeleton(const fsops::Root& root, const std::string& from, const std::string& to, const Home& home,
                   std::vector<Entry>& entries) {
  for (const auto& name : root.list(from)) {
    const auto source = fsops::join(from, name);
    const auto node = root.inspect_physical(source);
    if (!node || node.type == fsops::Type::special) continue;
    entries.push_back({.path = fsops::join(to, name),
                       .role = Role::home,
                       .type = node.type,
                       .data = make_data(node.type == fsops::Type::file ? root.read(source).value_or("") : node.target),
                       .metadata = {node.metadata.mode, home.uid, home.gid}});
    if (node.type == fsops::Type::directory) copy_skeleton(root, source, fsops::join(to, name), home, entries);
  }
}

std::string tmpfiles_word(std::string_view value) {
  std::string word;
  for (const char letter : value) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '%') word += '%';
    const bool is_plain = byte > ' ' && byte != 0x7f && letter != '\\' && letter != '"' && letter != '\'';
    word += is_plain ? std::string(1, letter) : fmt::format("\\x{:02x}", byte);
  }
  return word;
}

}  // namespace

std::vector<Entry> key_entries(const Home& home) {
  if (home.keys.empty()) return {};
  std::vector<Entry> entries;
  for (const char* directory : {".ssh", ".ssh/authorized_keys.d"}) {
    entries.push_back({.path = fsops::join(home.path, directory),
                       .role = Role::ssh_keys,
                       .type = fsops::Type::directory,
                       .metadata = {0700, home.uid, home.gid},
                       .is_implied = true});
  }
  entries.push_back({.path = fsops::join(home.path, ".ssh/authorized_keys.d/ignition"),
                     .role = Role::ssh_keys,
                     .type = fsops::Type::file,
                     .data = make_data(text::joined(home.keys, "\n") + "\n"),
                     .metadata = {0600, home.uid, home.gid}});
  return entries;
}

std::vector<Entry> new_home_entries(const fsops::Root& root, const Home& home, const AccountDefaults& defaults) {
  if (root.exists(home.path)) return {};
  // On CoreOS, /root is a link into /var.
  const auto path = root.inspect(home.path) ? root.resolve(home.path, fsops::Follow::all) : home.path;
  std::vector<Entry> entries{{.path = path,
                              .role = Role::home,
                              .type = fsops::Type::directory,
                              .metadata = {home.is_made ? defaults.home_mode : 0700, home.uid, home.gid}}};
  if (home.is_made) copy_skeleton(root, root.resolve(defaults.skeleton, fsops::Follow::all), path, home, entries);
  return entries;
}

// No line replaces a file, so the keys that Ignition or a later config gives the machine stay.
Entry homes_at_boot_entry(const std::vector<Home>& homes, const AccountDefaults& defaults, bool has_skeleton) {
  std::string lines = "# Written by mcd-agent: an OS image does not ship the home directories in /var.\n";
  const auto add = [&](char type, const std::string& path, const fsops::Metadata& metadata, std::string_view argument) {
    lines += fmt::format("{} {} {} {} {} - {}\n", type, tmpfiles_word(path), text::octal(metadata.mode), metadata.uid,
                         metadata.gid, argument.empty() ? "-" : tmpfiles_word(argument));
  };
  for (const Home& home : homes) {
    const bool is_filled = home.is_made && has_skeleton;
    // The OS has its own line for root's.
    if (home.uid != 0) {
      add(is_filled ? 'C' : 'd', home.path, {defaults.home_mode, home.uid, home.gid},
          is_filled ? defaults.skeleton : "");
    }
    for (const auto& entry : key_entries(home)) {
      add(entry.type == fsops::Type::file ? 'f' : 'd', entry.path, entry.metadata, entry.text());
    }
  }
  return {.path = homes_at_boot,
          .role = Role::ssh_keys,
          .type = fsops::Type::file,
          .data = make_data(lines),
          .metadata = {0600}};
}

}  // namespace mcd::plan
