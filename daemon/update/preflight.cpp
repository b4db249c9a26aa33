#include "daemon/update/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "daemon/update/steps.hpp"
#include "fsops/path.hpp"
#include "fsops/staging.hpp"

namespace mcd::update {
namespace {

bool bears_on_pulling(const plan::PathChange& change) {
  const auto is_in = [&](std::string_view path) { return fsops::is_within(change.entry.path, path); };
  return is_in("/etc/containers") || is_in(paths::registry_cas) || is_in("/etc/ostree/remotes.d") ||
         is_in(secrets::kubelet_pull_secret);
}

}  // namespace

std::vector<KeptEdit> check_feasible(const Machine& machine, const plan::Plan& plan) {
  const Steps steps(machine.root(), plan);
  fsops::prepare_journal(machine.root(), steps.batch(), machine.root().resolve(paths::own_directory));
  return steps.edits();
}

void download_os(const Machine& machine, const plan::Plan& plan) {
  if (!plan.os) return;
  try {
    machine.os()->download(*plan.os);
  } catch (const std::runtime_error& error) {
    const auto remedy = std::find_if(plan.changes.begin(), plan.changes.end(), bears_on_pulling);
    if (remedy == plan.changes.end()) throw;
    log::warn(fmt::format("{}; going on, to try again with the new {}", error.what(), remedy->entry.path));
  }
}

}  // namespace mcd::update
