#include <fmt/core.h>

#include <algorithm>

#include "rendering/data_url.hpp"
#include "rendering/encoding.hpp"
#include "rendering/ignition.hpp"
#include "rendering/message.hpp"
#include "rendering/remote.hpp"
#include "rendering/validation.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

constexpr std::size_t hash_prefix_size = 7;
constexpr std::size_t longest_scheme = 16;

void check_hash(const Field& hash, const Field& source, Severity severity) {
  const auto is_of = [&](std::string_view function, std::size_t digits) {
    return hash.text().starts_with(function) && hash.text().size() == hash_prefix_size + digits;
  };
  // A node takes an empty hash for none.
  const auto object = [&](const char* cause) {
    hash.report(Rule::ignition, hash.text().empty() ? Severity::error : severity, cause);
  };
  if (!source.present()) {
    object("a verification hash needs a source");
  } else if (!is_of("sha512-", 128) && !is_of("sha256-", 64)) {
    object("expected sha512- and 128 hex digits, or sha256- and 64");
  } else if (is_of("sha256-", 64) && !hash.origin().version.at_least(3, 1)) {
    object("sha256 needs Ignition 3.1.0 or later; use sha512");
  }
}

void check_headers(const Field& headers, const Field& source) {
  if (!has_word("http https", scheme_of(source.text()))) headers.report(Rule::ignition, "need an http or https source");
  headers.each([](const Field& header) {
    require(header["name"]);
    if (header["value"].present()) require(header["value"]);
  });
}

}  // namespace

std::string scheme_of(std::string_view url) {
  const std::size_t colon = url.find(':');
  return lowercase(url.substr(0, colon == std::string_view::npos ? 0 : colon));
}

bool check_url(const Field& url, std::string_view schemes, Severity severity) {
  const std::string& text = url.text();
  const std::string scheme = scheme_of(text);
  // A data: URL is long, and its decoder refuses all control characters but the line breaks of base64.
  const bool has_control =
      scheme == "data" ? text.find('\n') != std::string::npos || text.find('\r') != std::string::npos
                       : std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
  if (has_control) {
    url.report(Rule::ignition, "a URL cannot hold a line break or another control character; encode with `base64 -w0`");
  }
  if (has_word(schemes, scheme)) return true;
  // Without the slashes, what stands before a colon may be a part of a secret.
  const bool is_named = scheme.size() <= longest_scheme && text.compare(scheme.size(), 3, "://") == 0;
  url.report(Rule::ignition, severity,
             fmt::format("must be a URL with one of these schemes: {}{}", schemes,
                         is_named ? "; it has " + in_quotes(scheme) : ""));
  return false;
}

std::optional<std::string> check_resource(const Field& resource, Severity severity) {
  if (!resource.present()) return std::nullopt;
  const Field source = resource["source"];
  if (const Field compression = resource["compression"]; !compression.text().empty() && compression.text() != "gzip") {
    compression.report(Rule::ignition, severity, "the only supported compression is gzip");
  }
  if (resource.value()["verification"]["hash"]) check_hash(resource["verification"]["hash"], source, severity);
  if (resource.value()["httpHeaders"]) check_headers(resource["httpHeaders"], source);
  const char* schemes = source.origin().version.at_least(2, 1) ? "data http https tftp s3 gs arn" : "data http https";
  if (source.text().empty() || !check_url(source, schemes, severity)) return std::nullopt;
  const bool is_data = scheme_of(source.text()) == "data";
  if (!is_data && severity == Severity::fatal && source.origin().is_for_one_machine) {
    check_remote(resource);
    return std::nullopt;
  }
  try {
    if (is_data || severity == Severity::fatal) return decode_data_url(source.text());
  } catch (const ConfigError& error) {
    source.report(is_data ? Rule::ignition : Rule::node, severity, error.what());
  }
  return std::nullopt;
}

std::string read_contents(const Field& contents, Reading& reading) {
  const std::size_t known = contents.diagnostics().fatal_count();
  std::optional<std::string> bytes = check_resource(contents, Severity::fatal);
  if (!bytes && is_remote(contents.value())) return {};
  if (reading.is_part || contents.diagnostics().fatal_count() != known) return {};
  return unpack_contents(contents, std::move(bytes).value_or(""), reading);
}

std::string unpack_contents(const Field& contents, std::string packed, Reading& reading) {
  std::optional<std::string> bytes = std::move(packed);
  const std::size_t room = max_decoded_bytes - reading.decoded_bytes;
  const bool is_packed = contents.value()["compression"].text == "gzip" && !contents.value()["source"].text.empty();
  try {
    if (is_packed) bytes = gunzip(*bytes, room);
  } catch (const ConfigError& error) {
    contents["source"].refuse(Rule::node, error.what());
    // Deflate expands a thousandfold at most, and reading goes on, so the work that was in vain counts too.
    reading.decoded_bytes += std::min(room, bytes->size() * 1000);
    return {};
  }
  if (!bytes || bytes->size() > room) {
    contents["source"].refuse(Rule::node, "the config's files decode to more than the limit of 256 MiB");
    reading.decoded_bytes = max_decoded_bytes;
    return {};
  }
  reading.decoded_bytes += bytes->size();

  const std::string& hash = contents.value()["verification"]["hash"].text;
  if (!hash.empty() &&
      lowercase(hash).substr(hash_prefix_size) != (hash.starts_with("sha512") ? sha512_hex : sha256_hex)(*bytes)) {
    reading.config.wrong_hashes.push_back(
        flaw_in(contents["verification"]["hash"], Rule::node, "the verification hash does not match the contents"));
  }
  return std::move(*bytes);
}

RedactedLength redacted_length(const Field& contents) {
  if (!contents.value().is_redacted()) return std::nullopt;
  return static_cast<std::uint64_t>(contents.value()["length"].number);
}

}  // namespace mcd::rendering
