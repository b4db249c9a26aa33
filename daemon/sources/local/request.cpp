#include "daemon/sources/local/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "daemon/engine/planning.hpp"
#include "daemon/lint/lint.hpp"
#include "daemon/plan/coverage/field_gaps.hpp"
#include "daemon/plan/image/os_image.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/settings.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/input.hpp"
#include "rendering/error.hpp"
#include "rendering/fragments/selection.hpp"
#include "rendering/reconcile.hpp"
#include "rendering/whole_config.hpp"

namespace mcd::local {
namespace {

// No cluster takes a config of half this size, and checking one would double the memory that it needs.
constexpr std::size_t most_linted_bytes = std::size_t{4} << 20;

bool leaves_config_incomplete(const rendering::Diagnostic& problem) {
  return problem.is_fatal() || problem.rule == rendering::Rule::redacted;
}

}  // namespace

Request::Request(const std::string& root, const std::string& config, const std::string& name, const Changes& options)
    : options_(options) {
  refuse_input_twice({{config, options.policy}, options.with});
  if (!options.pool.empty() && options.with.empty())
    throw std::runtime_error("--pool chooses among the configs of --with");
  if (!config.empty()) {
    const auto bytes = read_input(config);
    if (bytes.size() <= most_linted_bytes && options.with.empty()) tree_ = std::make_unique<rendering::Tree>();
    named_ = plan::parse_config(bytes, name_of_input(config),
                                {.name = name, .is_new = true, .fetcher = &downloads_, .tree = tree_.get()});
    log::warn_each(named_->warnings);
  }
  additions_.dialect = rendering::Dialect::machine;
  additions_.fetcher = &downloads_;
  read_paths(options.with, additions_);
  policy_ = read_policy(root, options.policy, &additions_);
}

plan::Config Request::merged_over(const plan::Config& base_config, const plan::Config& current) {
  std::optional<lint::Base> base;
  if (base_config) base.emplace(base_config);
  // The problems of one merge point into its base.
  const auto of_inputs = additions_.problems;
  const auto selection = lint::choose_for_base(additions_, options_.pool, base ? &*base : nullptr);
  const auto merged = lint::merge_and_check(
      {.selection = selection, .base = base ? &*base : nullptr, .root = lint::Root::at_hand, .fetcher = &downloads_},
      additions_.problems);
  auto problems = lint::problems_of(additions_, selection);
  additions_.problems = of_inputs;

  // What only a cluster refuses is a warning here. When this node refuses too, the errors say in which file.
  plan::Config config = merged.config == base_config ? base_config : nullptr;
  std::string refusal;
  try {
    if (!config) config = plan::parse_config(merged.config->json, merged.config->source);
  } catch (const rendering::ConfigError& error) {
    refusal = error.what();
  }
  // The merge keeps no unknown key, so those of its inputs are judged here.
  auto mistakes = named_ ? named_->mistakes : std::vector<rendering::Diagnostic>();
  std::ranges::copy_if(problems, std::back_inserter(mistakes), &rendering::Diagnostic::is_mistake);
  if (!options_.force) rendering::refuse_new_mistakes(mistakes, current ? current->mistakes : decltype(mistakes)());
  if (std::exchange(has_warned_, true) && config) problems.clear();
  const auto is_error = [](const rendering::Diagnostic& problem) { return problem.is_error(); };
  const auto errors = lint::log_problems(problems, config ? leaves_config_incomplete : +is_error);
  if (!errors.empty() || !config) throw std::runtime_error(errors.empty() ? refusal : errors);
  const auto whole = std::ranges::find_if(additions_.fragments, &rendering::Fragment::is_rendered);
  if (selection.empty() && whole != additions_.fragments.end()) {
    throw std::runtime_error(fmt::format("{} is a rendered config, which --with does not merge; name it with --config",
                                         whole->origin.config));
  }
  if (selection.empty()) throw std::runtime_error(describe_empty_pool(options_.pool, pools_of(additions_)));
  sources_ = fragments::sources_of_changes(base ? rendering::Selection{&base->fragment} : rendering::Selection{},
                                           merged.selection);
  return config;
}

plan::Plan Request::make_plan(const host::Machine& machine, const std::optional<plan::TrialTerms>& trial) {
  const auto& root = machine.root();
  const plan::intent::Apply intent{
      .policy = policy_,
      .trial = trial,
      .secrets = options_.build_in_secrets ? plan::ImageSecrets::build_in : plan::ImageSecrets::refuse};
  const auto plan_for = [&](const plan::Target& target) {
    auto plan = engine::make_plan(machine.parts(), target, intent);
    if (options_.force) return plan;
    if (machine.is_running()) plan::refuse_what_cannot_be_carried_out(root, plan);
    refuse_to_overwrite_despite_typo(root, plan);
    return plan;
  };
  if (!names_a_config()) return plan_for(current_target(machine));

  const plan::Config current = machine.disk().load_current(named_).target.value_or(plan::Target()).config;
  // To take a lost config for an empty one would give up all that it owned.
  if (!named_ && !current && (root.inspect(paths::current_config) || root.inspect(paths::ledger)))
    current_target(machine);
  const plan::Config wanted = options_.with.empty() ? named_ : merged_over(named_ ? named_ : current, current);
  if (!options_.force) {
    plan::refuse_new_mistakes(wanted, current);
    if (named_ && current) rendering::refuse_part_for_whole(*current, *wanted);
  }
  if (machine.os() == nullptr && !options_.force && plan::is_os_image(root)) {
    plan::refuse_what_an_image_cannot_carry(root, current ? current->os : rendering::OsSpec(), *wanted);
  }
  auto plan = plan_for(on_current_image(machine, wanted));
  if (tree_ && !plan.keeps_config()) {
    lint::log_problems(lint::problems_of_config(*std::exchange(tree_, nullptr), *named_),
                       [](const rendering::Diagnostic&) { return false; });
  }
  return plan;
}

void refuse_to_overwrite_despite_typo(const fsops::Root& root, const plan::Plan& plan) {
  const auto edited = std::ranges::find_if(plan.changes, &plan::PathChange::overwrites_edit);
  const auto is_settings = [](const auto& item) { return item.second.path == paths::settings; };
  if (edited == plan.changes.end() || std::ranges::any_of(plan.desired, is_settings)) return;
  const auto settings = plan::load_settings(root, nullptr, plan.previous ? plan.previous->config : nullptr);
  if (settings.mistakes.empty()) return;
  throw std::runtime_error(fmt::format("{}; correct that first, since the edited {} would be overwritten",
                                       settings.mistakes.front().text(), text::quoted(edited->entry.path)));
}

}  // namespace mcd::local
