#pragma once

#include <string>

#include "daemon/sources/local/repository.hpp"

// Helm is not run, so a chart is judged by its files. Each is known by its folder's key.
namespace mcd::local {

// One that it takes from elsewhere may.
bool chart_may_change_nodes(const Repository& repository, const std::string& key);
// All that its output could depend on.
std::string content_of_chart(const Repository& repository, const std::string& key);

}  // namespace mcd::local
