#include "daemon/store/privacy.hpp"

#include <algorithm>
#include <set>

#include "daemon/plan/ledger.hpp"
#include "daemon/plan/originals.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/secrets/keys.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "daemon/store/history.hpp"
#include "daemon/store/records.hpp"
#include "fsops/aside.hpp"
#include "fsops/durable.hpp"
#include "rendering/error.hpp"

namespace mcd::store {
namespace {

using Logins = std::set<std::string>;

Logins logins_of(const rendering::MachineConfig& config) {
  const auto* file = config.file_at(secrets::kubelet_pull_secret);
  return file == nullptr ? Logins() : secrets::logins_of_pull_secret(file->content);
}

// The rest of the file may be an administrator's own logins, so it stays.
void withhold(const fsops::Root& root, const std::string& path, const Logins& logins) {
  const auto node = root.inspect(path);
  if (node.type != fsops::Type::file) return;
  const auto before = root.read(path).value_or("");
  auto text = before;
  for (const auto& login : logins) {
    for (auto at = text.find(login); at != std::string::npos;
         at = text.find(login, at + secrets::withheld_mark.size())) {
      text.replace(at, login.size(), secrets::withheld_mark);
    }
  }
  if (text != before) fsops::write_file(root, path, text, node.metadata);
}

void withhold_from_copies(const fsops::Root& root, const Logins& logins) {
  std::set<std::string> secrets{secrets::kubelet_pull_secret, secrets::internal_pull_secret};
  for (const auto& path : std::set(secrets)) {
    withhold(root, paths::backup_of(path), logins);
    secrets.insert(paths::backup_of(path));
  }
  const fsops::Aside store(root, paths::edits);
  for (const auto& copy : store.list()) {
    if (secrets.contains(copy.path)) withhold(root, copy.location, logins);
    if (copy.path == paths::current_config || copy.path == paths::hosted_config) store.remove(copy);
  }
}

void drop_replaced_logins(const fsops::Root& root) {
  const auto history = list_history(root);
  if (history.size() < 2) return;
  const auto ledger = plan::load_ledger(root);
  if (!ledger || !ledger->is_from_cluster || ledger->config != history.back().header.config) return;

  const auto in_use = logins_of(*load_from_history(root, history.back()).config);
  Logins replaced;
  // `rollback` takes the entry before the newest for the previous config, so all the older ones go with one that goes.
  std::size_t going = 0;
  for (std::size_t i = 0; i + 1 < history.size(); ++i) {
    try {
      for (const auto& login : logins_of(*load_from_history(root, history[i]).config)) {
        if (in_use.contains(login)) continue;
        replaced.insert(login);
        going = i + 1;
      }
    } catch (const rendering::ConfigError&) {
      going = i + 1;  // A damaged entry serves nobody, and may hold one.
    }
  }
  // The history goes last, since it is what shows that this is still to be done.
  if (!replaced.empty()) withhold_from_copies(root, replaced);
  for (std::size_t i = 0; i < going; ++i) fsops::remove_tree(root, history[i].path);
}

}  // namespace

void close_records(const fsops::Root& root) {
  for (const std::string& path : {
           paths::own_directory,
           paths::own_directory + "/result.json",
           paths::current_config,
           paths::hosted_config,
           paths::backups,
           paths::stamps,
           paths::served_config,
           paths::encapsulated_config,
           paths::encapsulated_config + ".bak",
           paths::shared_directory + "/bootstrapconfigdiff",
           paths::shared_directory + "/previous-logs",
           std::string("/etc/mco/machineconfig-revert.json"),
           std::string(secrets::internal_pull_secret),
       }) {
    log::warn_on_failure("close " + path + " to other users", [&] {
      if ((root.inspect(path, fsops::Follow::all).metadata.mode & 0077U) == 0) return;
      const auto physical = root.resolve(path, fsops::Follow::all);
      // What the OS image holds is open in /usr/etc anyway, and ostree would stop updating a file whose mode differs.
      if (!plan::is_os_default(root, path, physical)) fsops::close_to_others(root, physical);
    });
  }
}

void forget_replaced_pull_secrets(const fsops::Root& root) {
  log::warn_on_failure("take a replaced pull secret out of the records", [&] {
    const bool is_unfinished = fsops::Transaction(root, paths::own_directory).phase().has_value();
    if (!is_unfinished && !root.inspect(records::fallback) && !root.inspect(records::trial)) drop_replaced_logins(root);
  });
}

}  // namespace mcd::store
