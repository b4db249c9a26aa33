#include "daemon/host/account_lock.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "daemon/plan/accounts/account_files.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::host {
namespace {

constexpr const char* account_lock = "/etc/.pwd.lock";

bool try_to_lock_accounts(const fsops::Fd& file) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (fsops::retry([&] { return ::fcntl(file.get(), F_OFD_SETLK, &whole); }) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fsops::fail("lock", account_lock);
  return false;
}

bool is_account_file(const std::string& path) { return std::ranges::count(plan::AccountFiles::writable, path) != 0; }

fsops::Fd lock_accounts(const Machine& machine) {
  const auto& root = machine.root();
  // Nothing runs in an offline tree, which need not gain a file.
  if (!root.inspect(account_lock) && !machine.is_running()) return {};

  const auto physical = root.resolve(account_lock, fsops::Follow::all);
  const auto directory = root.open_physical_directory(fsops::parent_of(physical));
  const auto name = fsops::name_of(physical);
  fsops::Fd file(fsops::must("open", account_lock, [&] {
    return ::openat(directory.get(), name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  }));
  constexpr std::chrono::seconds patience(15);
  constexpr loop::Duration pause(20);
  for (loop::Duration waited{}; !try_to_lock_accounts(file); waited += pause) {
    if (waited >= patience) {
      throw fsops::Error(fmt::format("another program, such as passwd or vipw, still holds {} after {} s; the node is "
                                     "as it was",
                                     account_lock, patience.count()),
                         EAGAIN);
    }
    if (waited == pause) log::info(fmt::format("waiting for another program to release {}", account_lock));
    // Not a safe point: the files may be on their way back.
    loop::run_until([] { return false; }, pause);
  }
  return file;
}

}  // namespace

fsops::Fd lock_accounts_for(const plan::Plan& plan, const Machine& machine) {
  const auto is_of_accounts = [](const auto& change) { return is_account_file(change.entry.path); };
  return std::ranges::any_of(plan.changes, is_of_accounts) ? lock_accounts(machine) : fsops::Fd();
}

fsops::Fd lock_accounts_for_undo(const Machine& machine) {
  try {
    const auto transaction = machine.transaction();
    const auto phase = transaction.phase();
    if (phase &&
        std::ranges::any_of(transaction.load(*phase).records, is_account_file, &fsops::Journal::Record::path)) {
      return lock_accounts(machine);
    }
  } catch (const std::runtime_error& error) {
    log::debug(fmt::format("going on without {}: {}", account_lock, error.what()));
  }
  return {};
}

}  // namespace mcd::host
