#include "rendering/data_url.hpp"

#include "rendering/encoding.hpp"
#include "rendering/error.hpp"
#include "tests/fuzz/target.hpp"

using namespace mcd::rendering;

void fuzz(std::string_view input) {
  require(decode_data_url("data:;base64," + encode_base64(input)) == input, "base64 round-trips");
  try {
    const std::string bytes = decode_data_url(input);
    require(bytes.size() < input.size(), "decoding never grows");
    constexpr std::size_t limit = 4096;
    require(gunzip(bytes, limit).value_or("").size() <= limit, "decompression keeps to its limit");
  } catch (const ConfigError& error) {
    require_printable(error.what());
  }
}
