#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/plan/target.hpp"
#include "fsops/node.hpp"

namespace mcd::plan {

// The part of a config that asks for an entry.
enum class Role {
  file,
  directory,
  link,
  unit,
  dropin,
  mask,
  enablement,
  ssh_keys,
  account_file,  // Such as /etc/passwd, most of which belongs to other programs.
  home,          // A new home directory, or what it starts with. It is the user's from then on.
  kernel_arguments
};

// What an account file is to be changed from, and why.
struct AccountEdit {
  std::string base;
  std::string planned;
  // What a config appends to the file besides, and the previous config's text that this replaces.
  std::string appended;
  std::string appended_before;
  std::vector<std::string> differences;  // In words, with no hash. None when the file stays as it is.
  bool is_only_passwords = true;
  bool overwrites_edit = false;
};

// What one path should be.
struct Entry {
  std::string path;  // As the config spells it.
  Role role = Role::file;
  fsops::Type type = fsops::Type::absent;
  // A file's bytes or a link's target. Shares the config's own string where there is one.
  std::shared_ptr<const std::string> data;
  fsops::Metadata metadata;
  std::string unit;
  bool hard_link = false;  // `data` names the file.
  bool checked_upstream = false;
  bool is_implied = false;  // A directory that only the SSH keys ask for, and that a configured one replaces.
  // What the config leaves open about a directory or such a file, and the owners that the node does not know.
  bool any_mode = false;
  bool any_user = false;
  bool any_group = false;
  std::string unknown_user;
  std::string unknown_group;
  bool any_content = false;  // A file that is there keeps what it holds, and `data` is what is appended to that.
  rendering::RedactedLength redacted_length;
  std::shared_ptr<const AccountEdit> account_edit;  // Of an account file.

  // What the path should have, when it has `found` now.
  fsops::Metadata metadata_over(const fsops::Metadata& found) const {
    return {any_mode ? found.mode : metadata.mode, any_user ? found.uid : metadata.uid,
            any_group ? found.gid : metadata.gid};
  }
  std::string_view text() const { return data ? std::string_view(*data) : std::string_view(); }
  // Of the content. Unset where a redaction hides that too.
  std::optional<std::uint64_t> size() const {
    if (!redacted_length) return text().size();
    return role == Role::file ? std::nullopt : redacted_length;
  }
};

// They ask the same of their path.
inline bool same_entry(const Entry& a, const Entry& b) {
  return a.type == b.type && a.metadata == b.metadata && a.hard_link == b.hard_link && a.text() == b.text() &&
         a.any_content == b.any_content;
}

inline std::shared_ptr<const std::string> make_data(std::string data) {
  return std::make_shared<const std::string>(std::move(data));
}

}  // namespace mcd::plan
