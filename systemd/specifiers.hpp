#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "systemd/unit_name.hpp"
#include "systemd/view.hpp"

namespace mcd::systemd {

// Replaces %n, %i and the others that [Install] allows. Unset if one is unknown, or has no value on this root.
std::optional<std::string> expand_specifiers(std::string_view text, const UnitName& unit, View& view);

}  // namespace mcd::systemd
