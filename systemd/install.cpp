#include "systemd/install.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fsops/path.hpp"
#include "systemd/catalog.hpp"
#include "systemd/links.hpp"

namespace mcd::systemd {
namespace {

using fsops::Type;
using Verb = InstallRequest::Verb;

// Where desired states of one unit clash, the earliest of these wins.
enum class Rank { disable, enable, disable_alias, enable_alias, also_enable, also_disable, preset_on, preset_off };

// With specifiers, Also= can name ever more instances: "Also=t@%ia.service t@%ib.service".
constexpr int most_also_units = 128;

struct DesiredState {
  const InstallRequest* request;
  const Unit* unit;
  bool enable;
  bool drop_stale_links = false;
};

class Planner {
 public:
  Planner(const fsops::Root& root, const Overlay& overlay) : view_(root, overlay), catalog_(view_) {}

  InstallState plan(const std::vector<InstallRequest>& requests) {
    for (const auto& request : requests) add_request(request);
    while (!undecided_.empty()) {
      const auto desired = undecided_.extract(undecided_.begin());
      decide(desired.key(), desired.mapped());
    }
    // Removals come first, since they can free an alias for another unit.
    for (const auto& decision : decisions_) remove_links(decision);
    for (const auto& decision : decisions_) add_links(decision);
    state_.consulted.insert(catalog_.searched().begin(), catalog_.searched().end());
    return std::move(state_);
  }

 private:
  struct Decision {
    DesiredState desired;
    Installation installation;
  };

  void warn(std::string message) { state_.warnings.push_back(std::move(message)); }

  void add_request(const InstallRequest& request) {
    const auto name = UnitName::parse(request.unit);
    if (!name) {
      if (request.verb == Verb::enable) warn(fmt::format("not enabling {}: not a valid unit name", request.unit));
      return;
    }
    const auto& unit = catalog_.find(*name);
    if (unit.state == Unit::State::missing) state_.missing.insert(request.unit);
    const bool is_alias = unit.name.text() != request.unit;
    const DesiredState desired{&request, &unit, request.verb == Verb::enable, request.drop_stale_links};
    if (request.verb == Verb::enable) undecided_.emplace(is_alias ? Rank::enable_alias : Rank::enable, desired);
    if (request.verb == Verb::disable) undecided_.emplace(is_alias ? Rank::disable_alias : Rank::disable, desired);
    if (request.verb == Verb::preset && !is_alias) add_preset(desired);
  }

  void add_preset(DesiredState desired) {
    const auto& name = desired.unit->name;
    const auto rule = desired.unit->state == Unit::State::present ? catalog_.preset_for(name)
                                                                  : PresetRule{PresetRule::Action::disable};
    if (rule.action == PresetRule::Action::ignore) return;
    desired.enable = rule.action == PresetRule::Action::enable;
    if (rule.instances.empty()) undecided_.emplace(desired.enable ? Rank::preset_on : Rank::preset_off, desired);
    for (const auto& text : rule.instances) {
      if (const auto instance = name.with_instance(text)) {
        desired.unit = &catalog_.find(*instance);
        undecided_.emplace(Rank::preset_on, desired);
      }
    }
  }

  bool is_decided(const std::string& name, bool enable) const {
    const auto found = enabled_.find(name);
    return found != enabled_.end() && found->second == enable;
  }

  void decide(Rank rank, const DesiredState& desired) {
    const auto& unit = *desired.unit;
    if (desired.enable && unit.state != Unit::State::present) {
      if (desired.request->verb == Verb::enable) {
        warn(
            fmt::format("not enabling {}{}", unit.name.text(),
                        unit.state == Unit::State::masked ? ": the unit is masked" : ": the unit file does not exist"));
      }
      return;
    }
    if (unit.state == Unit::State::masked) return;
    if (rank > Rank::enable_alias && unit.name.is_instance() && is_decided(unit.name.template_text(), false)) return;
    if (!enabled_.emplace(unit.name.text(), desired.enable).second) return;

    // A preset that disables a unit does not read it, so Also= has no effect.
    auto installation = rank == Rank::preset_off ? Installation{} : installation_of(unit, view_);
    const auto also_rank = std::max(rank, desired.enable ? Rank::also_enable : Rank::also_disable);
    for (const auto& name : installation.also) {
      if (enabled_.contains(name.text())) continue;
      const int count = ++also_units_[desired.request];
      if (count == most_also_units + 1) {
        warn(fmt::format("Also= of {} leads to too many units: ignoring all after the first {}", desired.request->unit,
                         most_also_units));
      }
      if (count > most_also_units) break;
      undecided_.emplace(also_rank, DesiredState{desired.request, &catalog_.find(name), desired.enable});
    }
    decisions_.push_back({desired, std::move(installation)});
  }

  // A template's links include those of its instances, each of which reads [Install] with its own name.
  bool asks_for(const Decision& decision, const std::string& path) {
    const auto lists = [&](const Installation& installation) {
      return std::ranges::count(installation.dependencies, path) > 0 ||
             std::ranges::count(installation.aliases, path) > 0;
    };
    if (lists(decision.installation)) return true;
    const auto& name = decision.desired.unit->name;
    const auto link = UnitName::parse(fsops::name_of(path));
    const auto instance = name.is_template() && link ? name.with_instance(link->instance) : std::nullopt;
    return instance && lists(installation_of(catalog_.find(*instance), view_));
  }

  void remove_links(const Decision& decision) {
    const auto& desired = decision.desired;
    if (desired.enable && !desired.drop_stale_links) return;
    if (!existing_) existing_ = index_links(view_, catalog_);
    const auto [first, last] = existing_->equal_range(desired.unit->name.text());
    for (auto link = first; link != last; ++link) {
      const auto& path = link->second;
      if (desired.enable ? asks_for(decision, path) : is_decided(fsops::name_of(path), true)) continue;
      state_.links.emplace(path, InstallLink{desired.request->unit});
    }
  }

  // Within the search path only a link's name counts, so it may still point at a file that another now overrides.
  bool already_leads_to(const std::string& path, const std::string& file) {
    const auto target = view_.target_of(path);
    return view_.destination(path) == view_.destination(file) ||
           (fsops::name_of(target) == fsops::name_of(file) && catalog_.is_in_search_path(target) &&
            catalog_.is_in_search_path(file));
  }

  void add_link(const DesiredState& desired, const std::string& path, bool is_alias) {
    const auto& unit = *desired.unit;
    const auto refuse = [&](const std::string& why) {
      warn(fmt::format("not linking {} to {}: {}", path, unit.name.text(), why));
    };
    if (is_alias) state_.consulted.insert(fsops::name_of(path));
    const auto type = view_.type_of(path);
    const bool is_in_place = type == Type::link && already_leads_to(path, unit.path);
    if (view_.is_pending(path)) {
      if (is_alias && !is_in_place && type != Type::absent) refuse("the config puts something else there");
      return;
    }
    if (type != Type::absent && type != Type::link) return refuse("it exists and is not a link");

    const auto planned = state_.links.find(path);
    if (planned != state_.links.end() && planned->second.target) {
      if (!is_in_place && planned->second.target != unit.path) refuse("it is taken by " + planned->second.unit);
      return;
    }
    if (is_alias && type == Type::link && !is_in_place && planned == state_.links.end()) {
      const auto holder = view_.destination(path);
      if (holder == "/dev/null" || view_.type_of(holder) != Type::absent) {
        return refuse("it already points to " + view_.link_text(path));
      }
    }
    state_.links[path] = {desired.request->unit, is_in_place ? view_.link_text(path) : unit.path};
  }

  void add_links(const Decision& decision) {
    const auto& [desired, installation] = decision;
    if (!desired.enable) return;
    // A preset of a template with no instance is routine.
    if (desired.request->verb == Verb::enable || !installation.linked_name.is_template()) {
      for (const auto& problem : installation.problems) warn(problem);
    }
    for (const auto& path : installation.aliases) add_link(desired, path, true);

    const auto linked_name = installation.linked_name.text();
    if (is_decided(linked_name, false)) return;
    if (catalog_.find(installation.linked_name).state == Unit::State::masked) {
      return warn(fmt::format("not enabling {}: the unit is masked", linked_name));
    }
    for (const auto& path : installation.dependencies) add_link(desired, path, false);
  }

  View view_;
  Catalog catalog_;
  std::multimap<Rank, DesiredState> undecided_;
  std::map<std::string, bool> enabled_;  // Of each unit that is decided.
  std::vector<Decision> decisions_;
  std::map<const InstallRequest*, int> also_units_;
  std::optional<std::multimap<std::string, std::string>> existing_;
  InstallState state_;
};

}  // namespace

PendingNode pending_copy_of(const fsops::Root& root, const std::string& path) {
  const auto node = root.inspect(path);
  return {node.type, node.type == fsops::Type::file ? root.read(path).value_or("") : node.target};
}

void add_files_beneath(const fsops::Root& root, const std::string& directory, Overlay& overlay) {
  for (const auto& name : root.list(directory)) {
    const auto path = fsops::join(directory, name);
    auto node = pending_copy_of(root, path);
    if (node.type == fsops::Type::directory) add_files_beneath(root, path, overlay);
    if (node.type == fsops::Type::file || node.type == fsops::Type::link) overlay[path] = std::move(node);
  }
}

InstallState plan_install(const fsops::Root& root, const Overlay& overlay,
                          const std::vector<InstallRequest>& requests) {
  if (requests.empty()) return {};
  return Planner(root, overlay).plan(requests);
}

}  // namespace mcd::systemd
