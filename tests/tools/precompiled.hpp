#pragma once

// Every unit of the sanitizer build would parse these headers, and instantiate these templates, again.
#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace mcd::precompiled {

inline std::string instantiate(const std::string& text) {
  auto json = nlohmann::json::parse(text);
  json[text] = std::map<std::string, std::string>{{text, text}};
  json.push_back(std::set{text});
  return json == std::vector{text} ? json.dump() : text;
}

}  // namespace mcd::precompiled
