#include "rendering/registries.hpp"

#include "tests/fuzz/target.hpp"

using namespace mcd::rendering;

// The input is the old file, a NUL, and the new file.
void fuzz(std::string_view input) {
  const std::string_view before = input.substr(0, input.find('\0'));
  const std::string_view after = input.substr(std::min(input.size(), before.size() + 1));
  if (registries_change_needs_drain(before, after)) return;
  require(!registries_change_needs_drain(after, after), "a file that was accepted needs no drain against itself");
}
