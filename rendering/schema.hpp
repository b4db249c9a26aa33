#pragma once

#include <string_view>

#include "rendering/field.hpp"

namespace mcd::rendering {

enum class KeyCase { exact, any };

// Checks every type in `value`, which `field` names, against "MachineConfig", "MachineConfiguration", "Ignition2" or
// "Ignition3", and reports wrong types, unknown keys and redactions. It drops the first two, and whatever else means
// nothing (nulls, empty lists and objects), so that two spellings of one config compare equal. Returns whether it
// corrected the case of a key.
bool conform(Value& value, const Field& field, std::string_view type, KeyCase key_case = KeyCase::exact);

}  // namespace mcd::rendering
