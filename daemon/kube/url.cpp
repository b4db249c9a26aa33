#include "daemon/kube/url.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <optional>

#include "daemon/kube/error.hpp"
#include "daemon/kube/libcurl.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::kube {
namespace {

using text::lowercase;

std::string variable(const char* name) {
  for (const auto& spelling : {std::string(name), lowercase(name)}) {
    const char* value = std::getenv(spelling.c_str());
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

// The 4 or 16 bytes of an IP address.
std::optional<std::string> address_of(std::string text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return std::string(bytes.data(), 4);
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return std::string(bytes.data(), 16);
  return std::nullopt;
}

bool in_network(const std::string& host, const std::string& cidr) {
  const auto slash = cidr.find('/');
  const auto address = address_of(host);
  const auto network = address_of(cidr.substr(0, slash));
  std::size_t bits = 0;
  const char* end = cidr.data() + cidr.size();
  const auto parsed = std::from_chars(cidr.data() + slash + 1, end, bits);
  if (parsed.ec != std::errc{} || parsed.ptr != end) return false;
  if (!address || !network || address->size() != network->size() || bits > 8 * network->size()) return false;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if ((((*address)[bit / 8] ^ (*network)[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

// libcurl has its own reading of NO_PROXY, but knows networks only from 7.86, and clusters list theirs.
bool exempts(std::string entry, const std::string& host, const std::string& port) {
  if (entry == "*") return true;
  if (entry.find('/') != std::string::npos) return in_network(host, entry);
  if (const auto colon = entry.rfind(':'); colon != std::string::npos && !address_of(entry)) {
    if (entry.substr(colon + 1) != port) return false;
    entry.erase(colon);
  }
  if (entry.empty()) return false;
  if (address_of(entry) || address_of(host)) return address_of(entry) == address_of(host);
  if (entry.starts_with("*.")) entry.erase(0, 1);
  return entry.starts_with('.') ? host.ends_with(entry) : host == entry || host.ends_with("." + entry);
}

}  // namespace

std::string Url::shown() const { return scheme + "://" + host + ":" + port + rest.substr(0, rest.find('?')); }

Url parse_url(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> handle(libcurl().url(), libcurl().url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    libcurl().url_get(handle.get(), which, &value, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owned(value, libcurl().free);
    return std::string(value != nullptr ? value : "");
  };
  const bool parsed = libcurl().url_set(handle.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  Url url{part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT), part(CURLUPART_PATH)};
  // The text is not quoted: it may hold a password.
  if (!parsed || (url.scheme != "http" && url.scheme != "https")) {
    throw Error(Error::Kind::invalid, "not a valid http or https URL");
  }
  if (const auto query = part(CURLUPART_QUERY); !query.empty()) url.rest += "?" + query;
  return url;
}

std::string url_escaped(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      libcurl().easy_escape(nullptr, text.data(), static_cast<int>(text.size())), libcurl().free);
  if (!escaped) throw Error(Error::Kind::invalid, "a name is too long for a URL");
  return escaped.get();
}

Proxy split_proxy(const std::string& url) {
  const auto at = url.rfind('@');
  if (at == std::string::npos) return {url};
  const auto colon = url.find(':');
  const auto start = colon < at && url.compare(colon, 3, "://") == 0 ? colon + 3 : 0;
  return {url.substr(0, start) + url.substr(at + 1), url.substr(start, at - start)};
}

Proxies proxies_of_environment() { return {variable("HTTP_PROXY"), variable("HTTPS_PROXY"), variable("NO_PROXY")}; }

std::string proxy_for(const Url& url, const Proxies& proxies) {
  const std::string host = lowercase(url.host);
  const auto entries = text::split("localhost,127.0.0.0/8,::1," + lowercase(proxies.exempt), ',');
  const bool direct = std::ranges::any_of(
      entries, [&](const std::string& entry) { return exempts(std::string(text::trimmed(entry)), host, url.port); });
  return direct ? "" : url.scheme == "https" ? proxies.https : proxies.http;
}

}  // namespace mcd::kube
