#pragma once

#include <set>
#include <string>

#include "systemd/connection.hpp"
#include "systemd/unit_state.hpp"

// What a running systemd's properties say of its units. Manager has the meaning of each function.
namespace mcd::systemd {

UnitState state_of(Connection& connection, const std::string& unit);
std::set<std::string> units_of_boot(Connection& connection);
bool has_ordering_cycle(Connection& connection);

}  // namespace mcd::systemd
