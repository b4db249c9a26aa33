#include "daemon/lint/upstream.hpp"

#include <algorithm>

#include "rendering/delta.hpp"
#include "rendering/fragments/inputs.hpp"
#include "rendering/merge.hpp"

namespace mcd::lint {
namespace {

using Subject = rendering::Change::Subject;
using Spellings = std::map<std::pair<Subject, std::string>, std::string>;

// In Go's types an empty list or object is the same as none.
void drop_empty_containers(rendering::Value& value) {
  std::ranges::for_each(value.items, drop_empty_containers);
  std::erase_if(value.items, [](const auto& item) { return !item || (item.is_container() && item.items.empty()); });
}

Spellings spellings_of(const rendering::MachineConfig& config) {
  Spellings spellings;
  if (config.json.empty()) return spellings;
  rendering::Fragment fragment;
  fragments::read_base(config, fragment);
  rendering::Diagnostics known;
  auto spec = rendering::merge({&fragment}, known);
  drop_empty_containers(spec);
  for (const auto& file : spec["config"]["storage"]["files"].items) {
    if (!file["contents"].is_redacted()) spellings[{Subject::path, file["path"].text}] = json_text_of(file);
  }
  for (const auto& unit : spec["config"]["systemd"]["units"].items)
    spellings[{Subject::unit, unit["name"].text}] = json_text_of(unit);
  for (const char* field : {"kernelArguments", "extensions"})
    spellings[{Subject::os, field}] = spec[field] ? json_text_of(spec[field]) : "";
  return spellings;
}

}  // namespace

std::vector<rendering::Change> changes_to_upstream(const rendering::MachineConfig& from,
                                                   const rendering::MachineConfig& to) {
  auto delta = delta_between(from, to);
  if (from.json == to.json) return delta.changes;
  const auto before = spellings_of(from);
  std::vector<rendering::Change> respelt;
  for (const auto& [entry, spelling] : spellings_of(to)) {
    const auto old = before.find(entry);
    if (old == before.end() || old->second == spelling || delta.undecided.contains(entry.second)) continue;
    respelt.push_back({entry.first, entry.second});
  }
  std::set<std::string> named;
  for (const auto& change : delta.changes) named.insert(change.name);
  std::ranges::copy_if(respelt, std::back_inserter(delta.changes),
                       [&](const auto& each) { return !named.contains(each.name); });
  return delta.changes;
}

}  // namespace mcd::lint
