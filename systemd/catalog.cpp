#include "systemd/catalog.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "fsops/path.hpp"

namespace mcd::systemd {
namespace {

constexpr std::array search_path{"/etc/systemd/system.control",  config_directory,
                                 "/etc/systemd/system.attached", "/usr/local/lib/systemd/system",
                                 "/usr/lib/systemd/system",      "/lib/systemd/system"};

}  // namespace

Catalog::Catalog(View& view) : view_(view) {
  std::set<std::string> seen;
  for (const char* directory : search_path) {
    if (seen.insert(view_.destination(directory)).second && !view_.list(directory).empty()) {
      directories_.emplace_back(directory);
    }
  }
}

bool Catalog::is_in_search_path(const std::string& path) {
  const auto parent = view_.destination(fsops::parent_of(path));
  return std::ranges::any_of(search_path,
                             [&](const char* directory) { return view_.destination(directory) == parent; });
}

std::optional<std::string> Catalog::locate(const UnitName& name) {
  std::vector<std::string> files{name.text()};
  if (name.is_instance()) files.push_back(name.template_text());
  searched_.insert(files.begin(), files.end());
  for (const auto& file : files) {
    for (const auto& directory : directories_) {
      if (view_.has(directory, file)) return fsops::join(directory, file);
    }
  }
  return {};
}

Unit Catalog::load(UnitName name) {
  Unit missing{.name = name};
  auto path = locate(name);
  for (int links = 0; path && view_.type_of(*path) == fsops::Type::link; ++links) {
    if (links == View::most_links) return missing;
    if (view_.destination(*path) == "/dev/null") return {Unit::State::masked, name};
    path = view_.target_of(*path);
    // A link out of the search path supplies the unit's text. One within it may give the unit another name.
    if (!is_in_search_path(*path)) continue;
    auto other = UnitName::parse(fsops::name_of(*path));
    if (other && other->is_template() && name.is_instance()) other = other->with_instance(name.instance);
    if (!other || other->type != name.type) return missing;
    if (other->text() == name.text()) continue;
    name = *other;
    path = locate(name);
  }

  const auto text = path ? view_.read(*path) : std::nullopt;
  if (!text) return missing;
  if (text->empty()) return {Unit::State::masked, name};
  Unit unit{Unit::State::present, name, *path};
  unit.install.merge(*text);
  merge_drop_ins(unit);
  return unit;
}

// systemctl ignores [Install] in the drop-ins of a prefix ("foo-.service.d") or of a whole type ("service.d").
void Catalog::merge_drop_ins(Unit& unit) {
  std::vector<std::string> names{unit.name.text() + ".d"};
  if (unit.name.is_instance()) names.push_back(unit.name.template_text() + ".d");
  std::vector<std::string> found;
  for (const auto& name : names) {
    for (const auto& directory : directories_) {
      if (view_.has(directory, name)) found.push_back(fsops::join(directory, name));
    }
  }
  for (const auto& text : view_.read_merged(found, ".conf")) unit.install.merge(text);
}

const Unit& Catalog::find(const UnitName& name) {
  auto known = units_.find(name.text());
  if (known == units_.end()) known = units_.emplace(name.text(), load(name)).first;
  return known->second;
}

PresetRule Catalog::preset_for(const UnitName& name) {
  if (!presets_) {
    presets_.emplace();
    for (const auto& text : view_.read_merged({"/etc/systemd/system-preset", "/usr/local/lib/systemd/system-preset",
                                               "/usr/lib/systemd/system-preset", "/lib/systemd/system-preset"},
                                              ".preset")) {
      for (auto& rule : parse_presets(text)) presets_->push_back(std::move(rule));
    }
  }
  const auto text = name.text();
  for (const auto& rule : *presets_) {
    if (!rule.instances.empty() && rule.pattern == name.template_text()) {
      if (name.is_template()) return rule;
      if (std::ranges::count(rule.instances, name.instance) > 0) return {rule.action};
    }
    if (fnmatch(rule.pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0) return {rule.action};
  }
  return {PresetRule::Action::enable};
}

}  // namespace mcd::systemd
