#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/kube/credentials.hpp"
#include "daemon/kube/error.hpp"
#include "daemon/runtime/loop.hpp"

namespace mcd::kube {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;
  std::string body;
  loop::Duration timeout = std::chrono::seconds(30);
  std::size_t size_limit = std::size_t{1} << 20;  // Of the body, or with `on_line` of one line.
  // Takes a successful response line by line, as it comes.
  std::function<void(const std::string&)> on_line;
  // The request goes to this Unix socket as clear-text HTTP/2, and the response keeps its headers.
  std::string grpc_socket;
  std::optional<std::string> proxy;  // Empty means none. Unset leaves it to the session.
};

struct HttpResponse {
  long status = 0;
  std::string body;
  std::string redirect;  // Never followed unasked.
  loop::Duration retry_after{};
  std::string headers;         // From a `grpc_socket`: their lines, and those of the trailers.
  std::optional<Error> error;  // No whole response came.
  bool has_timed_out = false;
  bool is_refused = false;  // Nothing listens there.
};

// A request under way. Destroying it cancels the request, also from its own callbacks.
class Transfer {
 public:
  struct State;
  Transfer() = default;
  explicit Transfer(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Transfer(Transfer&&) noexcept = default;
  Transfer& operator=(Transfer&&) noexcept = default;

  // One that could not start, and says so from the loop.
  static Transfer failed(const Error& error, std::function<void(HttpResponse)> done);

  enum class Stage { connecting, asking, receiving };
  struct Progress {
    Stage stage = Stage::connecting;
    std::size_t bytes = 0;
    bool operator==(const Progress&) const = default;
  };
  // Of one that has not ended.
  Progress progress() const;

 private:
  std::shared_ptr<State> state_;
};

// Connections that share one set of TLS settings, driven by the event loop. Peers are always verified. Transfers may
// outlive the session. Callbacks run from the loop, never from `start`.
class Session {
 public:
  // Whether the credentials' authority takes the place of the system's, or adds to them, for proxies too.
  enum class Trust { authority, also_system };

  // The server and the token play no part here.
  explicit Session(const Credentials& credentials = {}, Trust trust = Trust::authority);

  [[nodiscard]] Transfer start(HttpRequest request, std::function<void(HttpResponse)> done);

  struct Pool;

 private:
  std::shared_ptr<Pool> pool_;
};

}  // namespace mcd::kube
