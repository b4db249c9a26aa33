#pragma once

#include <string>
#include <string_view>

namespace mcd::kube {

struct Url {
  std::string scheme;
  std::string host;  // An IPv6 address keeps its brackets.
  std::string port;  // The scheme's own when none is given.
  std::string rest;  // The path and query.

  // Without any user name, password or query: fit for a message.
  std::string shown() const;
};

// Throws Error unless it is an http or https URL.
Url parse_url(const std::string& text);
// As one path segment or query value.
std::string url_escaped(std::string_view text);

struct Proxies {
  std::string http;
  std::string https;
  std::string exempt;  // With commas between them.
};
// HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
Proxies proxies_of_environment();
// Chosen as Go programs do. Empty means a direct connection.
std::string proxy_for(const Url& url, const Proxies& proxies = proxies_of_environment());

struct Proxy {
  std::string address;
  std::string login;  // "user:password", percent-encoded as far as the URL had it so. May be empty.
};
// Splits at the last "@", so a password may hold any character.
Proxy split_proxy(const std::string& url);

}  // namespace mcd::kube
