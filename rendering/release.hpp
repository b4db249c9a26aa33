#pragma once

#include <string_view>

// Versions of OpenShift, such as "4.21.3".
namespace mcd::rendering {

// The newest that this build was written for.
inline constexpr std::string_view newest_known_release = "4.22";

// A version that is not of OpenShift 4, such as a development build's "0.0.1-snapshot", counts as the newest release.
bool is_before_release(std::string_view version, int minor);
// By their first two numbers. A version that does not begin with two is after none.
bool is_after_release(std::string_view version, std::string_view other);

}  // namespace mcd::rendering
