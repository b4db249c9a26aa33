#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace mcd::cli {

// No rule can tell whether free text quotes a file, and a size or a hash gives a short one away. So a report passes
// here with only the fields that are known to hold none of those. A new field is withheld until it is listed.
class ContentFilter {
 public:
  // A cluster's names digest its pull secret too, so nothing can be guessed from them.
  explicit ContentFilter(bool is_in_cluster) : is_in_cluster_(is_in_cluster) {}

  // A withheld string becomes "[withheld]", and any other value null.
  void apply(nlohmann::json& value, const std::string& field = "");

 private:
  std::string without_digest(const std::string& config);

  bool is_in_cluster_;
  std::map<std::string, std::size_t> numbers_;  // So that a config has one name in all the reports.
};

}  // namespace mcd::cli
