#pragma once

#include <string_view>

namespace mcd::host {

// Events about the node. Recording one never waits or fails.
class Events {
 public:
  virtual ~Events() = default;

  virtual void normal(std::string_view reason, std::string_view message) = 0;
  virtual void warning(std::string_view reason, std::string_view message) = 0;
};

}  // namespace mcd::host
