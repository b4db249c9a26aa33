#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/diagnostic.hpp"

// A checked MachineConfig: contents are decoded, paths are absolute and normalised, and the Ignition version is gone.
namespace mcd::rendering {

// A user or a group. A name wins when it is set; only the node can resolve it.
struct Owner {
  std::uint32_t id = 0;
  std::string name;
  bool operator==(const Owner&) const = default;
};

// Set in the place of contents that were redacted. For a unit or a drop-in it is the size of the text. For a file it is
// the size of the whole field as it was encoded, URL and compression included, which says nothing of the file's size.
using RedactedLength = std::optional<std::uint64_t>;

struct File {
  std::string path;
  std::string content;
  std::uint32_t mode = 0644;
  Owner user;
  Owner group;
  // It has no source and must not overwrite. So what the node's file holds stays, and `content` is only what is
  // appended.
  bool keeps_content = false;
  // Such a file also keeps what the config leaves out of these.
  bool any_mode = false;
  bool any_user = false;
  bool any_group = false;
  RedactedLength redacted_length;
  bool operator==(const File&) const = default;
};

struct Directory {
  std::string path;
  std::optional<std::uint32_t> mode;  // Unset: an existing directory keeps its mode, and a new one gets 0755.
  Owner user;
  Owner group;
  // Left out of the config: an existing directory keeps its own, and a new one is root's.
  bool any_user = true;
  bool any_group = true;
  bool operator==(const Directory&) const = default;
};

struct Link {
  std::string path;
  std::string target;  // Absolute and normalised when `hard`.
  bool hard = false;
  Owner user;
  Owner group;
  bool operator==(const Link&) const = default;
};

struct Dropin {
  std::string name;
  std::string contents;
  RedactedLength redacted_length;

  std::uint64_t size() const { return redacted_length.value_or(contents.size()); }
  bool operator==(const Dropin&) const = default;
};

struct Unit {
  std::string name;
  std::string contents;  // Empty when the config gives none.
  std::optional<bool> enabled;
  std::optional<bool> mask;
  std::vector<Dropin> dropins;  // Sorted by name.
  RedactedLength redacted_length;

  std::uint64_t size() const { return redacted_length.value_or(contents.size()); }
  bool operator==(const Unit&) const = default;
};

struct User {
  std::string name;
  std::vector<std::string> ssh_keys;
  std::optional<std::string> password_hash;  // As written, so it may be empty.
  std::string other_fields;                  // As canonical JSON, if it has any.
  // Those fields, unchecked: a cluster's node skips them, so only a plan that carries them out can object.
  std::optional<std::int64_t> uid;
  std::string gecos;
  std::string home;
  std::string shell;
  std::string primary_group;
  std::vector<std::string> groups;
  bool no_create_home = false;
  bool no_user_group = false;
  bool is_system = false;
  bool should_exist = true;
  bool operator==(const User&) const = default;
};

struct Group {
  std::string name;
  std::optional<std::int64_t> gid;
  std::string password_hash;
  bool is_system = false;
  bool should_exist = true;
  bool operator==(const Group&) const = default;
};

// What a cluster's node manages of the user core.
struct CoreUser {
  std::vector<std::string> ssh_keys;
  std::optional<std::string> password_hash;
  bool operator==(const CoreUser&) const = default;
};

struct OsSpec {
  std::string image;  // Empty leaves the image unmanaged.
  std::string extensions_image;
  std::vector<std::string> kernel_arguments;  // One argument each.
  std::string kernel_type = "default";        // "default", "realtime" or "64k-pages".
  std::vector<std::string> extensions;        // Sorted, without repeats.
  bool fips = false;
  std::vector<std::string> forbidden_arguments;  // Ignition's shouldNotExist.
  bool operator==(const OsSpec&) const = default;
};

// Keys of `provisioning`: the users other than core, and core's fields other than its keys and password hash.
inline constexpr const char* other_users = "passwd.users";
inline constexpr const char* other_core_fields = "passwd.users.core";
// With no cluster, these keys of `provisioning` are carried out like any other field.
inline bool is_about_accounts(std::string_view section) { return section.starts_with("passwd."); }

// A remote source that was not fetched.
struct Unfetched {
  std::string path;  // Of the file. Empty for a config to merge, or a replacement.
  std::string hash;  // In lower case. Set only if it covers all that is missing.
  bool operator==(const Unfetched&) const = default;
};

struct MachineConfig {
  // What shows that it is not all that a node should hold.
  enum class Scope {
    whole,
    fragment,   // It has a pool's role label.
    os_fields,  // It has no spec.config.
    pointer,    // It refers to other configs, and has next to nothing of its own.
  };
  Scope scope = Scope::whole;
  bool is_for_one_machine = false;  // See Origin.
  std::string name;                 // A bare Ignition config is named after a digest of itself.
  std::string source;
  std::string controller_version;
  std::string release;  // The version of OpenShift that rendered it.

  // Each is sorted by path or name.
  std::vector<File> files;
  std::vector<Directory> directories;
  std::vector<Link> links;
  std::vector<Unit> units;
  std::vector<User> users;  // That a cluster has only core is a rule in reconcile.hpp.
  CoreUser core;
  // As the config lists them, which decides the IDs that new accounts get.
  std::vector<std::string> user_order;
  std::vector<Group> groups;
  OsSpec os;
  std::vector<std::string> ignitions_arguments;  // Those of `os` that come from shouldExist.

  // What only provisioning can set, as canonical JSON by field name, such as "storage.disks". Empty ones are left out.
  // The values can hold password hashes and keys: never print them.
  std::map<std::string, std::string> provisioning;

  // The entries that can never be written (append, a suspect mode, the force file). They do not fail parsing, because a
  // node must still be able to live with such a config, and to move away from it.
  std::vector<Diagnostic> refusals;
  // One for each verification hash that does not match.
  std::vector<Diagnostic> wrong_hashes;
  // What is valid and can hardly be meant. Each is among the warnings too, since a cluster applies it.
  std::vector<Diagnostic> mistakes;
  std::vector<std::string> warnings;
  // Such a file counts as redacted.
  std::vector<Unfetched> unfetched;

  // The whole object as `currentconfig` stores it: compact, without managedFields, bare Ignition wrapped. If
  // anything was fetched, it has the merged config, with data: URLs for sources.
  std::string json;

  // Null if it has none.
  const File* file_at(std::string_view path) const;
};

// Only a caller that never writes a config to a node may accept one with redacted or unfetched contents.
enum class Redacted { refuse, accept };

class Fetcher;
struct Tree;

struct ParseOptions {
  std::string_view name;  // Picks the config from a List.
  Redacted redacted = Redacted::refuse;
  bool is_new = false;         // A person gives it to a command, so it is read as Ignition would. See Dialect.
  Fetcher* fetcher = nullptr;  // For the remote sources of a new config.
  Tree* tree = nullptr;        // Gets what the config was read from, for further checks.
};

// Reads a MachineConfig or a bare Ignition config, as JSON or YAML. Throws ConfigError.
MachineConfig parse_machine_config(std::string_view bytes, std::string_view source, const ParseOptions& options = {});
// As that, for what a node has stored. `json` is then the input itself, and is not written anew.
MachineConfig parse_stored_config(std::string bytes, std::string_view source);
// As parse_machine_config of a new config, but a faulty entry is left out and its message added to `errors`. Throws
// only when the text is no config.
MachineConfig salvage_machine_config(std::string_view bytes, std::string_view source, std::vector<std::string>& errors,
                                     std::string_view name = {}, Fetcher* fetcher = nullptr);

}  // namespace mcd::rendering
