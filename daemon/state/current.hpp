#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/state/history.hpp"

namespace mcd::state {

// From currentconfig and currentimage. Unset when there is none; throws ConfigError when it is damaged.
// When the file holds `known`, that is not parsed a second time.
std::optional<Target> load_current(const fsops::Root& root, const Config& known = nullptr);
// As load_current, but a missing or damaged currentconfig is made good from the history, with a warning.
std::optional<Target> load_current_or_copy(const fsops::Root& root, std::vector<std::string>& warnings,
                                           const Config& known = nullptr);

}  // namespace mcd::state
