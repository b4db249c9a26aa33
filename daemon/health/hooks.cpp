#include "daemon/health/hooks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/health/programs.hpp"
#include "daemon/plan/plan_json.hpp"
#include "daemon/plan/record_json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/store/current.hpp"
#include "daemon/store/records.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"

namespace mcd::health {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using store::records::hooked_plan;

// The name of its directory.
std::string_view to_string(Hook hook) {
  constexpr std::array names{"before-drain", "before-reboot", "after-update"};
  return names.at(static_cast<std::size_t>(hook));
}

std::string directory_of(Hook hook) { return fmt::format("{}/{}", paths::hooks, to_string(hook)); }

std::string input_for(Hook hook, json plan) {
  plan["hook"] = to_string(hook);
  return plan.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
}

// The plan's changes in the hook's directory, by path.
std::map<std::string, const plan::PathChange*> changes_to(Hook hook, const plan::Plan& plan) {
  std::map<std::string, const plan::PathChange*> changes;
  for (const auto& change : plan.changes) {
    if (fsops::parent_of(change.entry.path) == directory_of(hook)) changes[change.entry.path] = &change;
  }
  return changes;
}

// What the after-update hooks have yet to get.
struct HookedPlan {
  json::object_t plan;
  std::string digest;
  bool is_daemons = false;
};

void hooked_plan_fields(plan::Fields& io, HookedPlan& hooked) {
  io("plan", hooked.plan);
  io("digest", hooked.digest);
  io("byDaemon", hooked.is_daemons);
}

std::optional<HookedPlan> load_hooked_plan(const fsops::Root& root) {
  try {
    return plan::load_record(root, hooked_plan, hooked_plan_fields);
  } catch (const plan::DamagedRecord& record) {
    log::warn(record.problem() + "; the after-update hooks do not run for that update");
    return std::nullopt;
  }
}

class RealHooks final : public Hooks {
 public:
  RealHooks(const fsops::Root& root, Scrub scrub) : root_(root), scrub_(std::move(scrub)) {}

  plan::HookPolicy policy() const override { return plan::load_settings_or_defaults(root_).hooks; }
  bool has_programs(Hook hook) const override { return !programs_in(root_, directory_of(hook)).empty(); }

  std::optional<ProgramFailure> ask(Hook hook, const plan::Plan& plan) override {
    const auto paths = programs_in(root_, directory_of(hook));
    if (paths.empty()) return std::nullopt;
    remember(plan);
    const auto changes = changes_to(hook, plan);
    const auto input = input_for(hook, plan_json(plan));
    const auto limit = policy().timeout;
    for (const auto& path : paths) {
      Program program{path, path, input, limit, plan.target.config};
      // A config that removes or mends a broken hook must get past it. The mended one still has its say.
      if (const auto found = changes.find(path); found != changes.end()) {
        const auto& change = *found->second;
        const auto& entry = change.entry;
        if (change.verb != plan::PathChange::Verb::change || entry.type != fsops::Type::file || entry.hard_link)
          continue;
        program.name = fmt::format("{} of {}", path, plan.target.config->name);
        if (const auto objection = objection_to(entry.metadata)) {
          return ProgramFailure{fmt::format("{} is refused: it {}", program.name, *objection)};
        }
        program.path = fmt::format("{}/next/{}", paths::programs, fsops::name_of(path));
        fsops::write_file(root_, program.path, entry.text(), fsops::owned_by_us(0700));
      }
      auto failure = run_program(root_, program, scrub_);
      if (program.path != path) fsops::remove_tree(root_, fsops::parent_of(program.path));
      if (failure) return failure;
    }
    return std::nullopt;
  }

  void remember(const plan::Plan& plan) override {
    if (!has_programs(Hook::after_update) && changes_to(Hook::after_update, plan).empty()) return;
    const HookedPlan hooked{plan_json(plan), digest_of(plan.target), plan.by == plan::Initiator::daemon};
    const auto record = plan::encode_record(hooked, hooked_plan_fields);
    if (root_.read(hooked_plan) != record)
      fsops::write_file_beside_others(root_, hooked_plan, record, fsops::owned_by_us(0600));
  }

  // Whoever comes first drops a record that is damaged.
  std::optional<plan::Initiator> after_update_due() const override {
    if (!root_.exists(hooked_plan)) return std::nullopt;
    const auto record = load_hooked_plan(root_);
    return record && record->is_daemons ? plan::Initiator::daemon : plan::Initiator::command;
  }

  std::vector<std::string> run_after_update() override {
    if (!root_.exists(hooked_plan)) return {};
    fsops::Lock lock(root_, paths::programs_lock, fsops::Lock::Mode::exclusive);
    while (!lock.try_acquire()) loop::sleep(50ms);
    std::vector<std::string> failures;
    if (auto record = load_hooked_plan(root_)) {
      std::vector<std::string> warnings;
      const auto current = store::load_current_or_copy(root_, warnings);
      auto& plan = record->plan;
      plan["outcome"] = current && digest_of(*current) == record->digest ? "applied" : "abandoned";
      const auto input = input_for(Hook::after_update, std::move(plan));
      const auto limit = policy().timeout;
      for (const auto& path : programs_in(root_, directory_of(Hook::after_update))) {
        if (const auto failure = run_program(root_, {path, path, input, limit}, scrub_)) {
          failures.push_back(fmt::format("the hook {}{}", failure->summary, failure->output));
        }
      }
    }
    fsops::remove_tree(root_, hooked_plan);
    return failures;
  }

 private:
  const fsops::Root& root_;
  Scrub scrub_;
};

}  // namespace

Duration pause_after(Duration waited) { return std::clamp<Duration>(waited / 4, 1s, 30s); }

std::unique_ptr<Hooks> make_hooks(const fsops::Root& root, Scrub scrub) {
  return std::make_unique<RealHooks>(root, std::move(scrub));
}

}  // namespace mcd::health
