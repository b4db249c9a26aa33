#include "daemon/plan/flaws.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/journal.hpp"
#include "fsops/path.hpp"
#include "fsops/place.hpp"
#include "rendering/error.hpp"
#include "rendering/reconcile.hpp"

namespace mcd::plan {
namespace {

using rendering::MachineConfig;

constexpr const char* path_is_left = "the path is left as it is, and not checked";

// The part of the config that asks for the entry.
rendering::Change origin_of(const Entry& entry) {
  using Subject = rendering::Change::Subject;
  if (!entry.unit.empty()) return {Subject::unit, entry.unit};
  if (entry.account_edit && !entry.account_edit->is_only_passwords) return {Subject::passwd, "accounts"};
  if (entry.role == Role::account_file) return {Subject::passwd, "passwordHash"};
  if (entry.role == Role::ssh_keys || entry.role == Role::home) return {Subject::passwd, "sshAuthorizedKeys"};
  return {Subject::path, entry.path};
}

void add_unknown_owners(const MachineConfig& config, const std::string& physical, const Entry& entry, Flaws& flaws) {
  // Written anew it could become root's, and then run as root.
  const bool sets_id = entry.type == fsops::Type::file && (entry.metadata.mode & (S_ISUID | S_ISGID)) != 0;
  const auto add = [&](std::string_view field, const std::string& name, std::string_view database) {
    if (name.empty()) return;
    flaws.push_back({.kind = Flaw::Kind::owner,
                     .path = entry.path,
                     .message = fmt::format("{0}: {1}.name of {2}: no {1} {3} in the node's {4}", config.source, field,
                                            text::quoted(entry.path), text::quoted(name), database),
                     .consequence = sets_id ? path_is_left : fmt::format("the path keeps the {} that it has", field),
                     .remedy = fmt::format("give {0}.id in place of the name, or add that {0} to the node", field),
                     .unwritable = sets_id ? physical : "",
                     .entries = {origin_of(entry)}});
  };
  add("user", entry.unknown_user, "/etc/passwd");
  add("group", entry.unknown_group, "/etc/group");
}

Flaw misplaced(const MachineConfig& config, const std::string& physical, const Entry& entry, std::string_view cause) {
  return {.path = entry.path,
          .message = fmt::format("{}: path {}: {}", config.source, text::quoted(entry.path), cause),
          .consequence = path_is_left,
          .remedy = "give the entry another path, or remove it",
          .unwritable = physical,
          .entries = {origin_of(entry)}};
}

bool is_control_path(const std::string& physical, const Entry& entry, const std::vector<std::string>& reserved) {
  const auto is_scratch = [](const auto& name) { return name == fsops::stage_name || name == fsops::temporary_name; };
  const auto collides = [&](const std::string& own) {
    return fsops::is_within(physical, own) || (entry.type != fsops::Type::directory && fsops::is_within(own, physical));
  };
  return std::ranges::any_of(fsops::components_of(physical), is_scratch) || std::ranges::any_of(reserved, collides);
}

const Entry* non_directory_above(const std::string& physical, const DesiredState& desired) {
  for (auto above = fsops::parent_of(physical); above != "/"; above = fsops::parent_of(above)) {
    const auto other = desired.find(above);
    if (other != desired.end() && other->second.type != fsops::Type::directory) return &other->second;
  }
  return nullptr;
}

}  // namespace

Flaw collision(const MachineConfig& config, const std::string& physical, const Entry& first, const Entry& second,
               bool agree) {
  return {.path = second.path,
          .message = fmt::format("{}: paths {} and {}: two entries resolve to the same file, {}", config.source,
                                 text::quoted(first.path), text::quoted(second.path), text::quoted(physical)),
          .consequence = agree ? "they agree, and count as one" : path_is_left,
          .remedy = "remove one of the two entries",
          .unwritable = agree ? "" : physical,
          .entries = {origin_of(first), origin_of(second)}};
}

void add_objections(const MachineConfig& config, const DesiredState& desired, Flaws& flaws) {
  for (const auto& hash : config.wrong_hashes) {
    flaws.push_back({.kind = Flaw::Kind::wrong_hash,
                     .path = hash.entry,
                     .message = hash.text(),
                     .consequence = "the contents count, and the hash is ignored",
                     .remedy = "set the hash to that of the decompressed contents, or remove it",
                     .objection = hash});
  }
  for (const auto& refusal : config.refusals) {
    const auto entry =
        std::ranges::find_if(desired, [&](const auto& item) { return item.second.path == refusal.entry; });
    flaws.push_back({.kind = Flaw::Kind::refusal,
                     .path = refusal.entry,
                     .message = refusal.text(),
                     .consequence = path_is_left,
                     .remedy = "correct that field, or remove the entry",
                     .unwritable = entry == desired.end() ? "" : entry->first,
                     .objection = refusal});
  }
}

void add_flaws(const fsops::Root& root, const MachineConfig& config, const DesiredState& desired, Flaws& flaws) {
  add_objections(config, desired, flaws);
  std::vector<std::string> reserved;
  for (const auto* path : {&paths::current_config, &paths::hosted_config, &paths::current_image, &paths::backups,
                           &paths::stamps, &paths::ledger, &paths::own_directory, &paths::force_file}) {
    reserved.push_back(root.resolve(*path));
  }
  for (const auto& [physical, entry] : desired) {
    add_unknown_owners(config, physical, entry, flaws);
    if (entry.path == paths::force_file) continue;  // It is among the refusals.
    if (is_control_path(physical, entry, reserved)) {
      flaws.push_back(misplaced(config, physical, entry, "it is a control path, reserved for the agent's own state"));
    } else if (const Entry* above = non_directory_above(physical, desired)) {
      const auto cause =
          fmt::format("it lies beneath {}, which the config does not make a directory", text::quoted(above->path));
      flaws.push_back(misplaced(config, physical, entry, cause));
      flaws.back().entries.push_back(origin_of(*above));
    }
  }
}

bool is_inherited(const Flaw& flaw, const MachineConfig& current, const rendering::ConfigDelta& delta) {
  if (flaw.objection) return rendering::is_inherited(*flaw.objection, current, delta);
  return std::ranges::none_of(flaw.entries,
                              [&](const rendering::Change& entry) { return delta.has(entry.subject, entry.name); });
}

void refuse_new_flaws(const Flaws& flaws, const MachineConfig* current, const MachineConfig& wanted) {
  constexpr std::size_t most_named = 20;
  if (flaws.empty() || current == &wanted) return;
  const auto delta = current != nullptr ? rendering::delta_between(*current, wanted) : rendering::ConfigDelta();
  std::vector<std::string> causes;
  for (const Flaw& flaw : flaws) {
    if (current != nullptr && is_inherited(flaw, *current, delta)) continue;
    causes.push_back(causes.size() < most_named ? flaw.message : "and more, which `mcd-agent doctor --config` lists");
    if (causes.size() > most_named) break;
  }
  if (!causes.empty()) throw rendering::ConfigError(text::joined(causes, "; "));
}

}  // namespace mcd::plan
