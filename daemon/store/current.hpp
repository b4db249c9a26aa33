#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/store/history.hpp"

namespace mcd::store {

// The file that says which config the node holds.
const std::string& current_config_path(const fsops::Root& root);

// From that file and currentimage. Unset when there is none; throws ConfigError when it is damaged.
// When the file holds `known`, that is not parsed a second time.
std::optional<plan::Target> load_current(const fsops::Root& root, const plan::Config& known = nullptr);
// As load_current, but a missing or damaged currentconfig is made good from the history, with a warning.
std::optional<plan::Target> load_current_or_copy(const fsops::Root& root, std::vector<std::string>& warnings,
                                                 const plan::Config& known = nullptr);

}  // namespace mcd::store
