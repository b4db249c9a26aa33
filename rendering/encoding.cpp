#include "rendering/encoding.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <zlib.h>

#include <array>
#include <cstdint>
#include <memory>
#include <new>

#include "rendering/error.hpp"

namespace mcd::rendering {
namespace {

constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto sextets = [] {
  std::array<std::int8_t, 256> table{};
  table.fill(-1);
  for (std::size_t i = 0; i < alphabet.size(); ++i) table[alphabet[i]] = static_cast<std::int8_t>(i);
  return table;
}();

// Decodes groups of four symbols until one holds anything else, and returns the text from that group on.
std::string_view decode_whole_groups(std::string_view text, char*& out) {
  char* next = out;
  for (; text.size() >= 4; text.remove_prefix(4)) {
    const auto sextet = [&](std::size_t at) -> std::int32_t { return sextets[static_cast<unsigned char>(text[at])]; };
    const std::int32_t bits = sextet(0) << 18 | sextet(1) << 12 | sextet(2) << 6 | sextet(3);
    if (bits < 0) break;
    *next++ = static_cast<char>(bits >> 16);
    *next++ = static_cast<char>(bits >> 8);
    *next++ = static_cast<char>(bits);
  }
  out = next;
  return text;
}

std::string digest_hex(const EVP_MD* algorithm, std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, algorithm, nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute a SHA-2 digest");
  }
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += {digits[digest[i] >> 4], digits[digest[i] & 15]};
  return hex;
}

}  // namespace

// OpenSSL's decoder lets misplaced padding through, and cannot say where the fault is.
std::string decode_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3 + 3, '\0');
  char* out = bytes.data();
  std::uint32_t bits = 0;
  std::size_t symbols = 0;
  std::size_t padding = 0;
  for (const char& character : decode_whole_groups(text, out)) {
    const std::int8_t sextet = sextets[static_cast<unsigned char>(character)];
    if (sextet >= 0 && padding == 0) {
      bits = bits << 6 | static_cast<std::uint8_t>(sextet);
      const std::size_t phase = symbols++ % 4;
      if (phase != 0) *out++ = static_cast<char>(bits >> (6 - 2 * phase));
    } else if (character == '=') {
      ++padding;
    } else if (character != '\n' && character != '\r') {
      throw ConfigError(fmt::format("invalid base64: character {}{}", &character - text.data() + 1,
                                    sextet >= 0 ? " follows the padding" : " is not one of A-Z, a-z, 0-9, + and /"));
    }
  }
  if (padding > 2 || (symbols + padding) % 4 != 0) throw ConfigError("invalid base64: cut short, or wrongly padded");
  bytes.resize(out - bytes.data());
  return bytes;
}

std::string encode_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string sha256_hex(std::string_view bytes) { return digest_hex(EVP_sha256(), bytes); }
std::string sha512_hex(std::string_view bytes) { return digest_hex(EVP_sha512(), bytes); }

std::string gzipped(std::string_view bytes) {
  constexpr int gzip_window = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  std::string compressed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = static_cast<uInt>(compressed.size());
  const bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == bytes.size();
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  if (!is_whole) throw ConfigError("cannot compress the data");
  return compressed;
}

std::optional<std::string> gunzip(std::string_view compressed, std::size_t limit) {
  constexpr int gzip_only = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, gzip_only) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(compressed.data());
  stream.avail_in = static_cast<uInt>(compressed.size());

  std::string bytes;
  std::array<char, 32768> chunk;
  for (;;) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END) {
      throw ConfigError(std::string("invalid gzip: ") + (stream.msg != nullptr ? stream.msg : "cut short"));
    }
    const std::size_t produced = chunk.size() - stream.avail_out;
    if (produced > limit - bytes.size()) return std::nullopt;
    bytes.append(chunk.data(), produced);
    if (status != Z_STREAM_END) continue;
    if (stream.avail_in == 0) break;
    inflateReset(&stream);
  }
  bytes.shrink_to_fit();
  return bytes;
}

}  // namespace mcd::rendering
