#include "daemon/kube/kubeconfig_entry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/kube/error.hpp"
#include "daemon/kube/json.hpp"
#include "daemon/kube/url.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/encoding.hpp"
#include "rendering/error.hpp"

namespace mcd::kube {

void refuse_credentials(std::string_view path, std::string_view cause) {
  throw Error(Error::Kind::credentials, fmt::format("{}: {}", text::printable(path), cause));
}

std::string checked_token(std::string_view bytes, std::string_view path) {
  const auto token = text::trimmed(bytes);
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    refuse_credentials(path, "the token has characters that a bearer token cannot");
  }
  return std::string(token);
}

std::string KubeconfigEntry::beside(const std::string& file) const {
  return file.starts_with('/') ? file : path_.substr(0, path_.rfind('/') + 1) + file;
}

std::string KubeconfigEntry::server() const {
  const std::string server = text_at(fields_, {"server"});
  try {
    const Url url = parse_url(server.find("://") == std::string::npos ? "https://" + server : server);
    if (url.scheme != "https") throw Error(Error::Kind::invalid, "must be an https URL");
    std::string base = url.shown();
    if (base.ends_with('/')) base.pop_back();
    return base;
  } catch (const Error& error) {
    refuse_credentials(path_, fmt::format("server: {}", error.what()));
  }
}

Credentials KubeconfigEntry::endpoint() const {
  if (flag_at(fields_, {"insecure-skip-tls-verify"})) {
    refuse_credentials(path_,
                       "insecure-skip-tls-verify: the server is always verified; give certificate-authority instead");
  }
  return {.server = server(),
          .tls_server_name = text_at(fields_, {"tls-server-name"}),
          .proxy_url = text_at(fields_, {"proxy-url"}),
          .authority = authority()};
}

void KubeconfigEntry::identify(Credentials& credentials) const {
  for (const char* field : {"auth-provider", "username", "as"}) {
    if (!value_at(fields_, {field}).is_null()) {
      refuse_credentials(path_, fmt::format("{}: not supported; use a token or a client certificate", field));
    }
  }
  credentials.certificate = inline_or_file("client-certificate");
  credentials.key = inline_or_file("client-key");
  if (credentials.certificate.empty() != credentials.key.empty()) {
    refuse_credentials(path_, "client-certificate and client-key go together");
  }
  const std::string file = text_at(fields_, {"tokenFile"});
  credentials.token = checked_token(file.empty() ? text_at(fields_, {"token"}) : read_(beside(file)), path_);
}

std::string KubeconfigEntry::inline_or_file(const std::string& field) const {
  try {
    std::string data = text_at(fields_, {(field + "-data").c_str()});
    std::erase_if(data, [](char c) { return c == '\n' || c == '\r'; });
    if (!data.empty()) return rendering::decode_base64(data);
  } catch (const rendering::ConfigError& error) {
    refuse_credentials(path_, fmt::format("{}-data: {}", field, error.what()));
  }
  const std::string file = text_at(fields_, {field.c_str()});
  return file.empty() ? "" : read_(beside(file));
}

}  // namespace mcd::kube
