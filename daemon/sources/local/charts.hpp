#pragma once

#include <set>
#include <string>

#include "daemon/sources/local/repository.hpp"

// Helm is not run, so a chart is judged by its files. Each is known by its folder's key.
namespace mcd::local {

// One that it takes from elsewhere may.
bool chart_may_change_nodes(const Repository& repository, const std::string& key);
// All that its output could depend on.
std::string content_of_chart(const Repository& repository, const std::string& key);
// Of all in its folder, if that is a chart's.
std::string text_of_chart(const Repository& repository, const std::string& key);
// The keys of the charts that it takes from folders, with its own, and "" if it takes any from elsewhere.
std::set<std::string> all_dependencies_of(const Repository& repository, const std::string& key);
// Of a file of values, without its comments.
std::string content_of_values(const std::string& bytes);

}  // namespace mcd::local
