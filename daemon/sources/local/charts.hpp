#pragma once

#include <string>

#include "daemon/sources/local/repository.hpp"

// Helm is not run, so a chart is judged by its files. Each is known by its folder's key.
namespace mcd::local {

// One that it takes from elsewhere may.
bool chart_may_change_nodes(const Repository& repository, const std::string& key);
// All that its output could depend on.
std::string content_of_chart(const Repository& repository, const std::string& key);
// The same for a chart above the repository's folder, which is not judged by itself. It is empty for any other key.
std::string content_of_outside_chart(const Repository& repository, const std::string& key);
// Of a file of values, without its comments.
std::string content_of_values(const std::string& bytes);

}  // namespace mcd::local
