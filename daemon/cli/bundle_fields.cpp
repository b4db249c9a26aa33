#include "daemon/cli/bundle_fields.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/secrets/credentials.hpp"
#include "daemon/secrets/words.hpp"

namespace mcd::cli {
namespace {

constexpr std::string_view fields_without_content =
    // Paths, and what `ls -l` says of them but for sizes and targets.
    " path paths physical copy directories pathCount type mode owner uid gid unit units service causes field"
    // The agent's own words and counts.
    " format version healthy daemon check severity remedy kind content fromImage outcome transaction stage boots role"
    " actions count inferred original osDefault fromCluster"
    // The OS and the cluster.
    " image checksum serial controllerVersion"
    // When, and by whom.
    " time firstTime changed changedIsUpperBound bootId thisBoot by command user pid program executable loginUid"
    " loginUser writerUnknown ";

}  // namespace

void ContentFilter::apply(nlohmann::json& value, const std::string& field) {
  if (value.is_structured()) {
    for (auto item = value.begin(); item != value.end(); ++item) apply(*item, value.is_object() ? item.key() : field);
  } else if (field == "config" && value.is_string()) {
    value = without_digest(value.get<std::string>());
  } else if (!secrets::is_among(field, fields_without_content)) {
    value = value.is_string() ? nlohmann::json(secrets::withheld_mark) : nlohmann::json();
  }
}

// A config with no name of its own is named after a digest of its content.
std::string ContentFilter::without_digest(const std::string& config) {
  constexpr std::size_t shortest_digest = 8;
  const auto start = config.find_last_not_of("0123456789abcdef") + 1;
  if (config.size() - start < shortest_digest || (is_in_cluster_ && config.starts_with("rendered-"))) return config;
  return fmt::format("{}#{}", config.substr(0, start), numbers_.try_emplace(config, numbers_.size() + 1).first->second);
}

}  // namespace mcd::cli
