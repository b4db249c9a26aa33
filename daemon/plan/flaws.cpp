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

using rendering::Diagnostic;
using rendering::MachineConfig;
using Subject = rendering::Change::Subject;

constexpr const char* path_is_left = "the path is left as it is, and not checked";

// The part of the config that asks for the entry.
rendering::Change origin_of(const Entry& entry) {
  if (!entry.unit.empty()) return {Subject::unit, entry.unit};
  if (entry.account_edit && !entry.account_edit->is_only_passwords) return {Subject::passwd, "accounts"};
  if (entry.role == Role::account_file) return {Subject::passwd, "passwordHash"};
  if (entry.role == Role::ssh_keys || entry.role == Role::home) return {Subject::passwd, "sshAuthorizedKeys"};
  return {Subject::path, entry.path};
}

Diagnostic& add_flaw(const MachineConfig& config, const Entry& entry, std::string location, std::string cause,
                     std::string remedy, Flaws& flaws) {
  return flaws.all.emplace_back(Diagnostic{.rule = rendering::Rule::node,
                                           .file = config.source,
                                           .cause = std::move(cause),
                                           .location = std::move(location),
                                           .entry = entry.path,
                                           .consequence = path_is_left,
                                           .remedy = std::move(remedy),
                                           .parts = {origin_of(entry)}});
}

void add_unknown_owners(const MachineConfig& config, const std::string& physical, const Entry& entry, Flaws& flaws) {
  // Written anew it could become root's, and then run as root.
  const bool sets_id = entry.type == fsops::Type::file && (entry.metadata.mode & (S_ISUID | S_ISGID)) != 0;
  const auto add = [&](std::string_view field, const std::string& name, std::string_view database) {
    if (name.empty()) return;
    auto& flaw = add_flaw(config, entry, fmt::format("{}.name", field),
                          fmt::format("failed to retrieve {}: {}: no {} {} in the node's {}",
                                      field == "user" ? "UserID for username" : "GroupID for group",
                                      text::printable(name), field, text::quoted(name), database),
                          fmt::format("give {0}.id in place of the name, or add that {0} to the node", field), flaws);
    if (sets_id) {
      flaws.unwritable.insert(physical);
    } else {
      flaw.consequence = fmt::format("the path keeps the {} that it has", field);
    }
  };
  add("user", entry.unknown_user, "/etc/passwd");
  add("group", entry.unknown_group, "/etc/group");
}

Diagnostic& add_misplaced(const MachineConfig& config, const std::string& physical, const Entry& entry,
                          std::string cause, Flaws& flaws) {
  flaws.unwritable.insert(physical);
  return add_flaw(config, entry, "path", std::move(cause), "give the entry another path, or remove it", flaws);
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

void add_collision(const MachineConfig& config, const std::string& physical, const Entry& first, const Entry& second,
                   Flaws& flaws) {
  const auto cause = second.account_edit ? "the config writes this file whole, and also changes an account in it"
                                         : fmt::format("two entries resolve to the same file, {}; the other is {}",
                                                       text::quoted(physical), text::quoted(first.path));
  auto& flaw = add_flaw(config, second, "path", cause, "remove one of the two entries", flaws);
  flaw.parts.push_back(origin_of(first));
  if (same_entry(first, second)) {
    flaw.consequence = "they agree, and count as one";
  } else {
    flaws.unwritable.insert(physical);
  }
}

void add_own_flaws(const MachineConfig& config, const DesiredState& desired, Flaws& flaws) {
  for (Diagnostic hash : config.wrong_hashes) {
    hash.consequence = "the contents count, and the hash is ignored";
    hash.remedy = "set the hash to that of the decompressed contents, or remove it";
    flaws.all.push_back(std::move(hash));
  }
  for (Diagnostic refusal : config.refusals) {
    const auto entry =
        std::ranges::find_if(desired, [&](const auto& item) { return item.second.path == refusal.entry; });
    if (entry != desired.end()) flaws.unwritable.insert(entry->first);
    refusal.consequence = path_is_left;
    refusal.remedy = "correct that field, or remove the entry";
    flaws.all.push_back(std::move(refusal));
  }
}

void add_flaws(const fsops::Root& root, const MachineConfig& config, const DesiredState& desired, Flaws& flaws) {
  add_own_flaws(config, desired, flaws);
  std::vector<std::string> reserved;
  for (const auto* path : {&paths::current_config, &paths::hosted_config, &paths::current_image, &paths::backups,
                           &paths::stamps, &paths::ledger, &paths::own_directory, &paths::force_file}) {
    reserved.push_back(root.resolve(*path));
  }
  for (const auto& [physical, entry] : desired) {
    add_unknown_owners(config, physical, entry, flaws);
    if (entry.path == paths::force_file) continue;  // It is among the refusals.
    if (is_control_path(physical, entry, reserved)) {
      add_misplaced(config, physical, entry, "it is a control path, reserved for the agent's own state", flaws);
    } else if (const Entry* above = non_directory_above(physical, desired)) {
      const auto cause =
          fmt::format("it lies beneath {}, which the config does not make a directory", text::quoted(above->path));
      add_misplaced(config, physical, entry, cause, flaws).parts.push_back(origin_of(*above));
    }
  }
}

void warn_of(const Flaws& flaws, std::vector<std::string>& warnings) {
  for (const Diagnostic& flaw : flaws.all) warnings.push_back(flaw.text() + "; " + flaw.consequence);
}

void refuse_new_flaws(const std::vector<Diagnostic>& flaws, const MachineConfig* current, const MachineConfig& wanted) {
  constexpr std::size_t most_named = 20;
  if (flaws.empty() || current == &wanted) return;
  const auto delta = current != nullptr ? rendering::delta_between(*current, wanted) : rendering::ConfigDelta();
  std::vector<std::string> causes;
  for (const Diagnostic& flaw : flaws) {
    if (current != nullptr && is_inherited(flaw, *current, delta)) continue;
    causes.push_back(causes.size() < most_named ? flaw.text() : "and more, which `mcd-agent doctor --config` lists");
    if (causes.size() > most_named) break;
  }
  if (!causes.empty()) throw rendering::ConfigError(text::joined(causes, "; "));
}

}  // namespace mcd::plan
