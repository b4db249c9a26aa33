#include "daemon/kube/download.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "daemon/kube/http.hpp"
#include "daemon/kube/url.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"

namespace mcd::kube {
namespace {

// A config may ask for no limit, but a command that a timer runs must end.
constexpr loop::Duration default_total = std::chrono::minutes(10);
constexpr loop::Duration longest_silence = std::chrono::minutes(1);
constexpr int default_tries = 5;

loop::Duration limit_of(std::int64_t seconds, loop::Duration otherwise) {
  constexpr std::int64_t a_day = 86400;
  return seconds > 0 ? std::chrono::seconds(std::min(seconds, a_day)) : otherwise;
}

Proxies proxies_of(const rendering::FetchSettings& settings) {
  const std::string exempt = text::joined(settings.no_proxy, ",");
  if (!settings.http_proxy.empty() || !settings.https_proxy.empty()) {
    return {settings.http_proxy, settings.https_proxy, exempt};
  }
  Proxies proxies = proxies_of_environment();
  proxies.exempt += "," + exempt;
  return proxies;
}

class Download {
 public:
  Download(const rendering::Fetch& wanted, std::size_t size_limit)
      : wanted_(wanted),
        size_limit_(size_limit),
        total_(limit_of(wanted.settings.total_seconds, default_total)),
        session_({.authority = text::joined(wanted.settings.authorities, "\n")}, Session::Trust::also_system) {}

  // Redirects are followed here and not by libcurl, so that each hop gets its own choice of proxy and headers.
  std::string try_once() {
    constexpr int most_redirects = 10;
    std::string location = wanted_.url;
    std::vector<std::string> headers = wanted_.headers;
    for (int hop = 0; hop <= most_redirects; ++hop) {
      const Url url = parse_url(location);
      HttpResponse response = get(location, url, headers);
      if (response.error) throw Error(*response.error);
      if (response.status == 200 || response.status == 204) return std::move(response.body);
      if (response.redirect.empty()) {
        throw Error(response.status >= 500 ? Error::Kind::server : Error::Kind::invalid,
                    fmt::format("GET {}: HTTP {}", url.shown(), response.status));
      }
      location = response.redirect;
      const Url next = redirected(url, location);
      if (next.scheme != url.scheme || next.host != url.host || next.port != url.port) headers.clear();
    }
    throw Error(Error::Kind::invalid, fmt::format("GET {}: too many redirects", parse_url(wanted_.url).shown()));
  }

  // With Ignition's pauses. It goes on until `httpTotal` has passed, and for ever without one.
  std::string try_repeatedly() {
    loop::Duration pause(200);
    for (int tries = 1;; ++tries) {
      try {
        return try_once();
      } catch (const Error& error) {
        const bool may_pass = error.kind() == Error::Kind::network || error.kind() == Error::Kind::server;
        const bool has_tries = wanted_.settings.total_seconds > 0 || tries < default_tries;
        if (!may_pass || !has_tries || time_left() <= pause) throw;
        log::info(fmt::format("{}; trying again", error.what()));
      }
      loop::sleep(pause);
      pause = std::min<loop::Duration>(2 * pause, std::chrono::seconds(5));
    }
  }

 private:
  static Url redirected(const Url& from, const std::string& location) {
    Url to;
    try {
      to = parse_url(location);
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("GET {}: refusing a redirect to what is {}", from.shown(), error.what()));
    }
    if (from.scheme == "https" && to.scheme != "https") {
      throw Error(Error::Kind::invalid, fmt::format("GET {}: refusing a redirect from https to http", from.shown()));
    }
    return to;
  }

  // Never 0, which libcurl takes for no limit.
  loop::Duration time_left() const {
    const auto spent = std::chrono::duration_cast<loop::Duration>(std::chrono::steady_clock::now() - start_);
    return std::max(total_ - spent, loop::Duration(1));
  }

  // Unset where libcurl's own limits are enough.
  std::optional<loop::Duration> patience_in(Transfer::Stage stage) const {
    if (stage == Transfer::Stage::asking) return limit_of(wanted_.settings.answer_seconds, total_);
    if (stage == Transfer::Stage::receiving && wanted_.settings.total_seconds <= 0) return longest_silence;
    return std::nullopt;
  }

  HttpResponse get(const std::string& location, const Url& url, const std::vector<std::string>& headers) {
    std::optional<HttpResponse> response;
    const Transfer transfer = session_.start({.url = location,
                                              .headers = headers,
                                              .timeout = time_left(),
                                              .size_limit = size_limit_,
                                              .proxy = proxy_for(url, proxies_of(wanted_.settings))},
                                             [&](HttpResponse answer) { response = std::move(answer); });
    while (!response) {
      const Transfer::Progress seen = transfer.progress();
      const auto patience = patience_in(seen.stage);
      if (loop::wait([&] { return response || transfer.progress() != seen; }, patience)) continue;
      throw Error(Error::Kind::network, fmt::format("GET {}: the server sent nothing for {}", url.shown(),
                                                    text::duration(patience.value_or(total_))));
    }
    return std::move(*response);
  }

  const rendering::Fetch& wanted_;
  const std::size_t size_limit_;
  const loop::Duration total_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Session session_;
};

}  // namespace

std::string download(const std::string& url, std::size_t size_limit) {
  const rendering::Fetch wanted{.url = url, .settings = {.answer_seconds = 0}};
  return Download(wanted, size_limit).try_once();
}

std::string Downloads::fetch(const rendering::Fetch& wanted) {
  const auto known = std::ranges::find_if(bodies_, [&](const auto& each) { return each.first == wanted; });
  if (known != bodies_.end()) return known->second;
  try {
    const std::string& body = bodies_.emplace_back(wanted, Download(wanted, room_).try_repeatedly()).second;
    room_ -= body.size();
    return body;
  } catch (const Error& error) {
    const bool is_too_large = error.kind() == Error::Kind::too_large;
    throw rendering::ConfigError(
        fmt::format("{}{}", error.what(), is_too_large ? "; all remote sources together may have 64 MiB" : ""));
  }
}

}  // namespace mcd::kube
