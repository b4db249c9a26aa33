#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// Each target includes this once, and defines `fuzz`.
void fuzz(std::string_view input);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "property violated: %s\n", property);
  std::abort();
}

inline void require_printable(std::string_view message) {
  require(std::none_of(message.begin(), message.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }),
          "a message has no control characters");
}
