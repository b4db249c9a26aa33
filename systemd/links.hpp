#pragma once

#include <map>
#include <string>
#include <vector>

#include "systemd/catalog.hpp"

// The links beneath /etc/systemd/system: those that a unit asks for, and those that are there.
namespace mcd::systemd {

struct Installation {
  UnitName linked_name;                   // For a template, its default instance if it has one.
  std::vector<std::string> dependencies;  // Paths in .wants, .requires and .upholds directories.
  std::vector<std::string> aliases;       // Paths.
  std::vector<UnitName> also;
  std::vector<std::string> problems;  // Values that were left out, and why.
};

// What a unit's [Install] section comes to.
Installation installation_of(const Unit& unit, View& view);

// The paths of the links that disabling a unit removes, by that unit's name. Masks are not among them, nor is a link
// that supplies the unit's own file.
std::multimap<std::string, std::string> index_links(View& view, Catalog& catalog);

}  // namespace mcd::systemd
