#include "rendering/kernel_arguments.hpp"

#include <utility>

namespace mcd::rendering {

std::vector<std::string> split_kernel_arguments(std::string_view line) {
  std::vector<std::string> arguments;
  std::string argument;
  bool quoted = false;
  for (const char character : line) {
    if (character == '"') quoted = !quoted;
    const bool space = character == ' ' || (character >= '\t' && character <= '\r');
    if (quoted || !space) {
      argument += character;
    } else if (!argument.empty()) {
      arguments.push_back(std::exchange(argument, {}));
    }
  }
  if (!argument.empty()) arguments.push_back(std::move(argument));
  return arguments;
}

}  // namespace mcd::rendering
