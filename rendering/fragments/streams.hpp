#pragma once

#include <string_view>

// A file may be one config, a List to pick one from, or a stream of objects as kustomize and Helm print one.
namespace mcd::fragments {

// What a comparison of two files is about.
enum class Pairing {
  configs,           // One from each.
  configs_and_more,  // The same, but a role or another object differs too.
  sets,              // All their objects.
};
Pairing pairing_of(std::string_view before, std::string_view after);

// Whether it may have a config that is all that a machine gets, and so is no part of a pool.
bool may_hold_whole_config(std::string_view text);

}  // namespace mcd::fragments
