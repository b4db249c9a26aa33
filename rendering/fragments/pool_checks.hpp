#pragma once

#include "rendering/field.hpp"
#include "rendering/fragments/inputs.hpp"

// What the cluster would say of pools and of the disruption policy, and what it would take although it is a mistake.
namespace mcd::fragments {

// Throws FieldError for a MachineConfiguration that the API server would refuse.
void check_policy_as_api_server(const rendering::Field& object);

// Throws FieldError.
void check_max_unavailable(const rendering::Field& field);

// Adds a custom pool that lacks the workers' configs, a misspelt role, and a config that a generated one overrides.
void check_pools(Inputs& inputs);

}  // namespace mcd::fragments
