#include "daemon/cli/errands.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/cli/output.hpp"
#include "daemon/cli/update_report.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/secrets/of_node/node_secrets.hpp"
#include "daemon/sources/openshift/readiness.hpp"
#include "daemon/store/privacy.hpp"
#include "daemon/store/records.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::cli {
namespace {

std::string scrubbed_for_node(const host::Machine& machine, const std::string& output, const plan::Config& incoming) {
  try {
    std::vector<plan::Config> configs;
    if (incoming) configs.push_back(incoming);
    if (const auto current = machine.disk().load_current().target) configs.push_back(current->config);
    if (const auto fallback = machine.disk().load_fallback()) configs.push_back(fallback->config);
    return secrets::scrubber_for(machine.root(), configs, secrets::Reading::any_text).scrubbed(output);
  } catch (const std::runtime_error& error) {
    log::warn(fmt::format("cannot tell what is secret, so no output is quoted: {}", error.what()));
    return "";
  }
}

// Taking the lock is the first write to a new root, and a plan that is refused or empty must write nothing.
std::optional<plan::Plan> plan_before_first_lock(const host::Machine& machine, const Update& update) {
  const auto is_new = [&] { return !machine.root().inspect(paths::lock); };
  try {
    auto plan = is_new() ? std::optional(update.plan()) : std::nullopt;
    if (plan && !plan->is_empty()) machine.disk().check_feasible(*plan);
    if (plan && is_new()) return plan;
  } catch (const std::runtime_error&) {
    // If another agent has begun meanwhile, this plan may have seen half of its work.
    if (is_new()) throw;
  }
  return std::nullopt;
}

// Whether such a plan still holds: every update leaves a record, and the lock made none of its paths.
bool is_first_agent(const fsops::Root& root, const plan::Plan& plan) {
  const auto lock = root.resolve(paths::lock);
  return root.list(paths::own_directory) == std::vector{fsops::name_of(lock)} &&
         std::ranges::none_of(plan.changes,
                              [&](const auto& change) { return fsops::is_within(lock, change.physical); });
}

}  // namespace

health::Outside outside_of(const host::Machine& machine) {
  return {std::bind_front(openshift::ask_for_node, std::cref(machine.root())),
          std::bind_front(scrubbed_for_node, std::cref(machine))};
}

void run_errand(const host::Machine& machine, lifecycle::Errand errand, host::LockTimeout patience,
                std::function<void(const engine::CommandResult&)> report, engine::ConfigSource source) {
  engine::Command command(node::environment_of(machine, outside_of(machine)), std::move(errand), patience,
                          std::move(source), std::move(report));
  node::run_errand(command);
}

engine::Outcome run_update(const host::Machine& machine, const Common& common, lifecycle::Errand errand,
                           const Update& update) {
  loop::defer_stop_signals();
  engine::Outcome outcome;
  const auto report = [&](const plan::Plan& plan) {
    // Exit 2 says that the node is as it was, so once it has changed, a report that cannot be written only warns.
    try {
      print(common,
            UpdateReport{outcome.waits ? UpdateReport::Tense::will : UpdateReport::Tense::did, update, plan, outcome});
    } catch (const fsops::Error& error) {
      log::warn(error.what());
    }
  };
  const auto& root = machine.root();
  auto first = read_or_record_refusal(machine, [&] { return plan_before_first_lock(machine, update); });
  if (first && first->is_empty() && !root.inspect(paths::own_directory)) {
    store::close_records(root);
    log::warn_each(first->warnings);
    report(*first);
    return outcome;
  }
  const auto plan = [&] {
    auto made = std::exchange(first, std::nullopt);
    return made && is_first_agent(root, *made) ? std::move(*made) : update.plan();
  };
  const auto named = update.request != nullptr ? update.request->named() : nullptr;
  const auto tell = [&](const engine::CommandResult& result) {
    outcome = result.outcome;
    report(*result.plan);
  };
  run_errand(machine, std::move(errand), common.patience(), tell, {plan, named ? named->name : ""});
  return outcome;
}

ExitCode preview(const host::Machine& machine, const Common& common, const Update& update) {
  auto lock = machine.lock_shared(common.patience());
  const auto phase = machine.transaction().phase();
  if (phase == fsops::Transaction::Phase::undo) {
    throw std::runtime_error("an unfinished transaction has left a mix of two configs; run `mcd-agent recover` first");
  }
  if (phase == fsops::Transaction::Phase::committed) {
    log::warn("an earlier update is unfinished; a real run first finishes it, which may restart units or stage the OS");
  }
  auto plan = update.plan();
  log::warn_each(plan.warnings);
  plan.reboot.pass_over([&](auto method) { return machine.services().obstacle_to(method); });
  engine::Outcome outcome;
  using Type = rendering::Action::Type;
  if (has_action(plan.actions, Type::restart) || has_action(plan.actions, Type::reboot))
    outcome.waits = machine.services().next_window(plan.windows);
  if (!plan.is_empty()) outcome.edits = machine.disk().check_feasible(plan);
  lock.reset();
  print(common, UpdateReport{UpdateReport::Tense::would, update, plan, outcome});
  return plan.is_empty() ? exit_ok : exit_differs;
}

}  // namespace mcd::cli
