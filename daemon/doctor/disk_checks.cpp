#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <map>
#include <set>

#include "daemon/doctor/checks.hpp"
#include "daemon/engine/planning.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/aside.hpp"
#include "fsops/path.hpp"

namespace mcd::doctor {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t spare_bytes = 16 * mebibyte;
constexpr std::uint64_t spare_inodes = 64;

void find_backups(const fsops::Root& root, const std::string& directory, std::vector<std::string>& found) {
  for (const auto& name : root.list(directory)) {
    const auto path = fsops::join(directory, name);
    if (name.ends_with(".mcdorig")) {
      found.push_back(path);
    } else if (root.inspect(path).type == fsops::Type::directory) {
      find_backups(root, path, found);
    }
  }
}

// What an update that rewrote every managed path would ask of one mount.
struct MountUse {
  std::string directory;
  std::uint64_t bytes = 0;
  std::uint64_t inodes = 0;
  bool is_ostrees = false;  // ostree makes it writable when it needs to.
};

class Mounts {
 public:
  explicit Mounts(const fsops::Root& root) : root_(root) {}

  void add(std::string directory, std::uint64_t bytes, bool is_ostrees = false) {
    while (root_.inspect_physical(directory).type != fsops::Type::directory) directory = fsops::parent_of(directory);
    const auto id = id_of(directory);
    auto [found, is_new] = uses_.try_emplace(id, MountUse{.is_ostrees = is_ostrees});
    if (is_new) {
      while (directory != "/" && id_of(fsops::parent_of(directory)) == id) directory = fsops::parent_of(directory);
      found->second.directory = directory;
    }
    found->second.bytes += bytes;
    ++found->second.inodes;
  }

  void check(Problems& problems) const {
    for (const auto& [id, use] : uses_) check_one(use, problems);
  }

 private:
  using Id = std::pair<std::uint64_t, std::uint64_t>;

  Id id_of(const std::string& directory) const {
    const auto node = root_.inspect_physical(directory);
    return {node.mount, node.device};
  }

  void check_one(const MountUse& use, Problems& problems) const {
    const auto& path = use.directory;
    const auto directory = root_.open_physical_directory(path);
    struct statvfs status {};
    fsops::must("inspect the file system of", path, [&] { return ::fstatvfs(directory.get(), &status); });
    if ((status.f_flag & ST_RDONLY) != 0 && !use.is_ostrees) {
      return problems.push_back({"read-only", path, path + " is mounted read-only, and updates write to it",
                                 fmt::format("look for disk errors in `journalctl -k`, then run `mount -o remount,rw "
                                             "{}`; if it is meant to be so, move the config's paths off it",
                                             text::shell_word(path))});
    }
    const std::uint64_t free = std::uint64_t{status.f_bfree} * status.f_frsize;
    const auto remedy = fmt::format("free some: `du -xh -d 2 {}` shows what takes it", text::shell_word(path));
    const bool is_short = free < use.bytes + spare_bytes;
    if (status.f_blocks != 0 && (is_short || status.f_bfree < status.f_blocks / 20)) {
      problems.push_back(
          {"space", path, fmt::format("{} has only {} MiB free", path, free / mebibyte), remedy, !is_short});
    }
    if (status.f_files != 0 && status.f_ffree < use.inodes + spare_inodes) {
      problems.push_back(
          {"space", path, fmt::format("{} has only {} inodes free", path, status.f_ffree),
           fmt::format("delete files: `du -x --inodes -d 2 {}` shows where they are", text::shell_word(path))});
    }
  }

  const fsops::Root& root_;
  std::map<Id, MountUse> uses_;
};

void check_obstacles(const host::Machine& machine, const plan::Plan& validation, Problems& problems) {
  for (const auto& [physical, entry] : validation.desired) {
    if (!machine.root().inspect_physical(physical).immutable) continue;
    problems.push_back({"obstacle", entry.path, entry.path + " is immutable or append-only, so no update can change it",
                        fmt::format("run `chattr -ia {}`", text::shell_word(entry.path)), true});
  }
  if (validation.changes.empty()) return;
  try {
    machine.disk().check_feasible(engine::make_plan(machine.parts(), validation.target, plan::intent::Repair()));
  } catch (const fsops::Error& error) {
    if (error.code() == EROFS || error.code() == ENOSPC) return;  // The mounts' own check says so.
    problems.push_back({"obstacle", "", error.what(), "remove that obstacle, then run `mcd-agent repair`"});
  }
}

bool has_problem(const Survey& survey, std::string_view check) {
  return std::ranges::any_of(survey.problems,
                             [&](const Problem& problem) { return problem.check == check && !problem.is_warning; });
}

}  // namespace

void check_backups(const fsops::Root& root, Survey& survey) {
  // Without all that says which paths are owned, a backup that is still needed would look stale.
  if (!survey.current || survey.transaction || has_problem(survey, "state")) return;
  attempt(survey.problems, {"backups", paths::backups, "", "mend that, so that originals can be restored"}, [&] {
    std::set<std::string> needed;
    std::vector<std::string> warnings;
    for (const auto& entry : plan::entries_of(survey.current->config, nullptr, warnings)) {
      needed.insert(paths::backup_of(entry.path));
    }
    for (const auto& unit : survey.current->config->units) {
      needed.insert(paths::backup_of(plan::unit_path(unit.name)));
    }
    const auto ledger = survey.ledger.value_or(plan::Ledger());
    const bool is_fresh = ledger.config == survey.current->config->name;
    for (const auto& [path, claim] : ledger.claims) {
      const auto backup = paths::backup_of(path);
      needed.insert(backup);
      if (!is_fresh || claim.original != plan::Ledger::Claim::Original::saved || root.inspect(backup)) continue;
      survey.problems.push_back(
          {"backups", backup, fmt::format("the original of {} is lost", path),
           fmt::format(
               "put a copy at {}; without one, the path gets the OS's version or is deleted when it leaves the config",
               backup),
           true});
    }
    std::vector<std::string> backups;
    find_backups(root, paths::backups, backups);
    for (const auto& backup : backups) {
      if (needed.contains(backup)) continue;
      survey.problems.push_back(
          {"backups", backup,
           backup + " is stale: no config owns its path, and a later one would take it for the original",
           fmt::format("keep what you need of it, then run `rm -r {}`", text::shell_word(backup))});
    }
  });
}

void check_kept_edits(const fsops::Root& root, Problems& problems) {
  constexpr std::uint64_t many_bytes = 64 * mebibyte;
  constexpr std::size_t many_copies = 1000;
  attempt(problems, {"edits", paths::edits, "", "mend that, so that edits can be kept", true}, [&] {
    const auto copies = fsops::Aside(root, paths::edits).list();
    std::uint64_t bytes = 0;
    std::set<std::string> stores;
    for (const auto& copy : copies) {
      bytes += copy.size;
      stores.insert(text::shell_word(copy.store()));
    }
    if (bytes <= many_bytes && copies.size() <= many_copies) return;
    stores.insert(paths::edits);
    problems.push_back(
        {"edits", paths::edits,
         fmt::format("the kept edits take {} MiB (copies: {}), and the agent never deletes a path's last copy",
                     bytes / mebibyte, copies.size()),
         fmt::format("see what they are with `mcd-agent log`, copy what you need, then run `rm -r {}`",
                     text::joined({stores.begin(), stores.end()}, " ")),
         true});
  });
}

void check_mounts(const host::Machine& machine, Survey& survey) {
  const auto& root = machine.root();
  attempt(survey.problems, {"space", "", "", "mend that, so that the mounts can be checked"}, [&] {
    Mounts mounts(root);
    const auto record_size = survey.current ? survey.current->config->json.size() : 0;
    for (const auto* directory : {&paths::shared_directory, &paths::own_directory}) {
      mounts.add(root.resolve(*directory, fsops::Follow::all), record_size);
    }
    if (survey.validation) {
      for (const auto& [physical, entry] : survey.validation->desired) {
        mounts.add(fsops::parent_of(physical), entry.text().size());
      }
    }
    if (machine.os() != nullptr && machine.os()->is_booted()) {
      for (const char* directory : {"/boot", "/sysroot"}) {
        // Unless it is a mount of its own, it would stand for a root that is full by design.
        if (root.inspect(directory).mount != root.inspect_physical("/").mount) mounts.add(directory, 0, true);
      }
    }
    mounts.check(survey.problems);
  });
  // A repair needs the records and the policy, and follows a recovery.
  if (!survey.validation || survey.transaction || has_problem(survey, "state") || has_problem(survey, "drift-policy")) {
    return;
  }
  attempt(survey.problems, {"obstacle", "", "", "mend that, then run `mcd-agent repair`"},
          [&] { check_obstacles(machine, *survey.validation, survey.problems); });
}

}  // namespace mcd::doctor
