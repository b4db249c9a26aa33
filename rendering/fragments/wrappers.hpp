#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

// An ACM policy, an OpenShift Template and a ConfigMap may hold objects that change nodes.
namespace mcd::fragments {

inline constexpr std::string_view policies_api = "policy.open-cluster-management.io/";

struct Unwrapped {
  std::vector<rendering::Value> objects;
  std::vector<rendering::Value> unreadable;    // What may change nodes too, in ways that only a cluster can tell.
  std::map<std::string, std::string> actions;  // A policy's remediationAction, by id_in_wrapper or raw template.
  std::map<std::string, std::string> terms;    // All of the policies that bears on how such an object is applied.
  std::vector<std::string> pruned;  // Each such object that goes with its policy, and the names of the policies.
};

std::string id_in_wrapper(const rendering::Value& object);

// For an object that cannot change nodes by itself.
Unwrapped unwrap(rendering::Value wrapper);

// Whether some of a policy's terms may have it enforced.
bool says_enforce(std::string_view terms);
// A policy's settings as text, without the members that have one of these keys, and those that only report.
std::string settings_in(const rendering::Value& value, std::string_view left_out);
// Whether this one of a policy's settings or notes bears only on what it reports.
bool only_reports(std::string_view key, const rendering::Value& settings);

}  // namespace mcd::fragments
