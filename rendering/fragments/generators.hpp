#pragma once

#include <set>
#include <string>
#include <vector>

#include "rendering/change.hpp"
#include "rendering/fragments/inputs.hpp"
#include "rendering/fragments/sources.hpp"

// Controllers make MachineConfigs of some objects. Their text depends on the release, so only this is modelled: which
// pools an object selects, and which path or setting each of its fields changes.
namespace mcd::fragments {

bool is_modelled(const std::string& kind);
// Its key in the spec, or empty for a kind that has none.
std::string_view list_of_mirrors(std::string_view kind);
// Of a Tuned profile's text, what can reach the kernel's command line.
std::string boot_settings_of(const Value& profile);

// The pools that the inputs' generators are known to select.
std::set<std::string> pools_of_generators(const Inputs& inputs);

struct GeneratedChanges {
  std::vector<rendering::Change> changes;
  Sources sources;
  std::set<std::string> hints;
};

GeneratedChanges generated_changes(const Inputs& before, const Inputs& after, const std::string& pool);

}  // namespace mcd::fragments
