#include "daemon/kube/http.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <map>

#include "daemon/kube/libcurl.hpp"
#include "daemon/kube/url.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"

namespace mcd::kube {
namespace {

using List = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

List list_of(const std::vector<std::string>& entries) {
  curl_slist* list = nullptr;
  for (const auto& entry : entries) list = libcurl().slist_append(list, entry.c_str());
  return {list, libcurl().slist_free_all};
}

Error::Kind kind_of(CURLcode code) {
  if (code == CURLE_PEER_FAILED_VERIFICATION) return Error::Kind::tls;
  if (code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE) return Error::Kind::credentials;
  return Error::Kind::network;
}

// libcurl takes one bundle, so more authorities must be joined to its own.
std::string system_authorities() {
  constexpr std::size_t most_bytes = std::size_t{16} << 20;
  const char* path = libcurl().version_info(CURLVERSION_NOW)->cainfo;
  const fsops::Fd file(path != nullptr ? ::open(path, O_RDONLY | O_CLOEXEC) : -1);
  return file ? fsops::read_all(file.get(), path, most_bytes) + "\n" : "";
}

}  // namespace

// libcurl's callbacks only store what came. Ours run once libcurl has returned, and so may start or cancel anything.
struct Session::Pool : std::enable_shared_from_this<Pool> {
  Credentials credentials;
  Trust trust = Trust::authority;
  fsops::Fd authority;  // In memory, but a file: libcurl takes a CA bundle as bytes only from 7.77.
  std::map<int, loop::Source> sockets;
  loop::Source timer;
  std::map<CURL*, std::weak_ptr<Transfer::State>> transfers;
  CURLM* multi = nullptr;

  ~Pool() { libcurl().multi_cleanup(multi); }

  void drive(int socket, int flags);
  static int watch_socket(CURL*, curl_socket_t socket, int what, void* self, void*) noexcept;
  static int set_timer(CURLM*, long milliseconds, void* self) noexcept;
};

struct Transfer::State {
  std::shared_ptr<Session::Pool> pool;
  HttpRequest request;
  std::function<void(HttpResponse)> done;
  std::string shown;
  std::string received;
  std::string received_headers;
  std::size_t line_size = 0;
  bool overflowed = false;
  std::optional<CURLcode> result;
  std::array<char, CURL_ERROR_SIZE> cause{};
  List headers{nullptr, libcurl().slist_free_all};
  List route{nullptr, libcurl().slist_free_all};
  CURL* easy = nullptr;
  loop::Source failure;

  ~State() { detach(); }

  template <typename Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = libcurl().easy_setopt(easy, option, value);
    if (code != CURLE_OK) {
      throw Error(Error::Kind::invalid, fmt::format("cannot request {}: {}", shown, libcurl().easy_strerror(code)));
    }
  }

  long status() const {
    long code = 0;
    libcurl().easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  bool streams() const { return request.on_line && status() == 200; }

  void detach() {
    if (easy == nullptr) return;
    pool->transfers.erase(easy);
    libcurl().multi_remove_handle(pool->multi, easy);
    libcurl().easy_cleanup(std::exchange(easy, nullptr));
  }

  void set_destination();
  void set_tls();
  void set_request();
  void set_grpc();
  HttpResponse finish();
  static std::size_t receive(char* bytes, std::size_t, std::size_t size, void* self) noexcept;
  static std::size_t receive_header(char* bytes, std::size_t, std::size_t size, void* self) noexcept;
  static void report(const std::shared_ptr<State>& state);
};

void Transfer::State::set_destination() {
  const Credentials& credentials = pool->credentials;
  const Url url = parse_url(request.url);
  shown = request.method + " " + url.shown();
  // libcurl quotes a proxy's URL that it cannot parse, so the password goes apart.
  const auto proxy =
      split_proxy(request.proxy.value_or(credentials.proxy_url.empty() ? proxy_for(url) : credentials.proxy_url));
  set(CURLOPT_PROXY, proxy.address.c_str());
  if (!proxy.login.empty()) set(CURLOPT_PROXYUSERPWD, proxy.login.c_str());
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_PATH_AS_IS, 1L);
  if (credentials.tls_server_name.empty()) return set(CURLOPT_URL, request.url.c_str());
  // libcurl verifies the name in the URL, so that name goes there, and the connection is sent elsewhere.
  set(CURLOPT_URL, ("https://" + credentials.tls_server_name + ":" + url.port + url.rest).c_str());
  route = list_of({"::" + url.host + ":" + url.port});
  set(CURLOPT_CONNECT_TO, route.get());
}

void Transfer::State::set_tls() {
  set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  if (pool->authority) {
    const std::string bundle = "/proc/self/fd/" + std::to_string(pool->authority.get());
    set(CURLOPT_CAINFO, bundle.c_str());
    if (pool->trust == Session::Trust::also_system) {
      set(CURLOPT_PROXY_CAINFO, bundle.c_str());
    } else {
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
  }
  Credentials& credentials = pool->credentials;
  if (credentials.certificate.empty()) return;
  curl_blob certificate{credentials.certificate.data(), credentials.certificate.size(), CURL_BLOB_COPY};
  curl_blob key{credentials.key.data(), credentials.key.size(), CURL_BLOB_COPY};
  set(CURLOPT_SSLCERT_BLOB, &certificate);
  set(CURLOPT_SSLKEY_BLOB, &key);
  set(CURLOPT_KEYPASSWD, "");  // An encrypted key fails, where OpenSSL would ask at the terminal.
}

void Transfer::State::set_request() {
  request.headers.emplace_back("Expect:");
  headers = list_of(request.headers);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "mcd-agent");
  if (request.method != "GET") {
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  set(CURLOPT_CONNECTTIMEOUT, 15L);
  set(CURLOPT_PIPEWAIT, 1L);  // Share an HTTP/2 connection that is still being made.
  // A peer that vanished under a quiet watch is noticed in about a minute.
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_TCP_KEEPIDLE, 30L);
  set(CURLOPT_TCP_KEEPINTVL, 4L);
}

void Transfer::State::set_grpc() {
  set(CURLOPT_UNIX_SOCKET_PATH, request.grpc_socket.c_str());
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
  // On a shared connection libcurl 7.88 fails every call but the first, and 7.76 loses trailers.
  set(CURLOPT_FRESH_CONNECT, 1L);
  set(CURLOPT_FORBID_REUSE, 1L);
  set(CURLOPT_PIPEWAIT, 0L);
  set(CURLOPT_TCP_KEEPALIVE, 0L);
  set(CURLOPT_HEADERFUNCTION, receive_header);
  set(CURLOPT_HEADERDATA, this);
}

std::size_t Transfer::State::receive_header(char* bytes, std::size_t, std::size_t size, void* self) noexcept {
  auto& state = *static_cast<State*>(self);
  state.overflowed = state.received_headers.size() + size > state.request.size_limit;
  if (state.overflowed) return 0;
  state.received_headers.append(bytes, size);
  return size;
}

std::size_t Transfer::State::receive(char* bytes, std::size_t, std::size_t size, void* self) noexcept {
  auto& state = *static_cast<State*>(self);
  const std::string_view piece(bytes, size);
  const auto newline = state.streams() ? piece.rfind('\n') : std::string_view::npos;
  state.line_size = newline == std::string_view::npos ? state.line_size + size : size - newline - 1;
  state.overflowed = state.line_size > state.request.size_limit;
  if (state.overflowed) return 0;
  state.received += piece;
  return size;
}

HttpResponse Transfer::State::finish() {
  HttpResponse response{.status = status(), .body = std::move(received), .headers = std::move(received_headers)};
  long os_error = 0;
  libcurl().easy_getinfo(easy, CURLINFO_OS_ERRNO, &os_error);
  response.is_refused = result == CURLE_COULDNT_CONNECT && os_error == ECONNREFUSED;
  response.has_timed_out = result == CURLE_OPERATION_TIMEDOUT;
  curl_off_t seconds = 0;
  libcurl().easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
  response.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 86400));
  char* redirect = nullptr;
  libcurl().easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  if (overflowed) {
    response.error.emplace(Error::Kind::too_large,
                           fmt::format("{}: the answer is larger than {} bytes", shown, request.size_limit));
  } else if (result != CURLE_OK) {
    const char* why = cause[0] != '\0' ? cause.data() : libcurl().easy_strerror(*result);
    response.error.emplace(kind_of(*result), shown + ": " + text::printable(why));
  }
  detach();
  return response;
}

void Transfer::State::report(const std::shared_ptr<State>& state) {
  const auto cancelled = [&] { return state.use_count() == 1; };
  while (!cancelled() && state->streams() && state->received.size() > state->line_size) {
    const auto end = state->received.find('\n');
    const std::string line = state->received.substr(0, end);
    state->received.erase(0, end + 1);
    if (state->received.empty()) state->received.shrink_to_fit();
    state->request.on_line(line);
  }
  if (!cancelled() && state->result) state->done(state->finish());
}

void Session::Pool::drive(int socket, int flags) {
  const auto alive = shared_from_this();
  int count = 0;
  libcurl().multi_socket_action(multi, socket, flags, &count);
  bool timed_out = false;
  while (const CURLMsg* message = libcurl().multi_info_read(multi, &count)) {
    transfers.at(message->easy_handle).lock()->result = message->data.result;
    timed_out = timed_out || message->data.result == CURLE_OPERATION_TIMEDOUT;
  }
  for (const auto& entry : std::map(transfers)) {
    const auto state = entry.second.lock();
    if (!state) continue;
    // A watch on the same connection is as dead, and would take minutes to find that out.
    if (timed_out && !state->result && state->request.on_line) state->result = CURLE_OPERATION_TIMEDOUT;
    try {
      Transfer::State::report(state);
    } catch (const std::exception& error) {
      log::error(error.what());  // The other transfers still get their turn.
    }
  }
}

int Session::Pool::watch_socket(CURL*, curl_socket_t socket, int what, void* self, void*) noexcept {
  auto* pool = static_cast<Pool*>(self);
  pool->sockets.erase(socket);
  if (what == CURL_POLL_REMOVE) return 0;
  const std::uint32_t events =
      ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U);
  try {
    pool->sockets[socket] = loop::Source::on_ready(socket, events, [pool, socket](std::uint32_t ready) {
      // An error shows as readiness, so that libcurl reads what came before it, and then its cause.
      pool->drive(socket,
                  ((ready & ~EPOLLOUT) != 0 ? CURL_CSELECT_IN : 0) | ((ready & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
    });
  } catch (const std::exception& error) {
    log::error(error.what());  // The transfer will time out.
  }
  return 0;
}

int Session::Pool::set_timer(CURLM*, long milliseconds, void* self) noexcept {
  auto* pool = static_cast<Pool*>(self);
  pool->timer = milliseconds < 0 ? loop::Source() : loop::Source::after(loop::Duration(milliseconds), [pool] {
    pool->drive(CURL_SOCKET_TIMEOUT, 0);
  });
  return 0;
}

Transfer Transfer::failed(const Error& error, std::function<void(HttpResponse)> done) {
  auto state = std::make_shared<State>();
  state->failure = loop::Source::after({}, [error, done = std::move(done)] { done({.error = error}); });
  return Transfer(std::move(state));
}

Transfer::Progress Transfer::progress() const {
  if (state_->easy == nullptr) return {};
  if (state_->status() >= 200) return {Stage::receiving, state_->received.size()};
  curl_off_t connected_after = 0;
  libcurl().easy_getinfo(state_->easy, CURLINFO_PRETRANSFER_TIME_T, &connected_after);
  return {connected_after > 0 ? Stage::asking : Stage::connecting};
}

Session::Session(const Credentials& credentials, Trust trust) : pool_(std::make_shared<Pool>()) {
  std::signal(SIGPIPE, SIG_IGN);  // libcurl does not guard each of OpenSSL's writes to a peer that has gone.
  static const CURLcode initialised = libcurl().global_init(CURL_GLOBAL_DEFAULT);
  if (initialised == CURLE_OK) pool_->multi = libcurl().multi_init();
  if (pool_->multi == nullptr) throw Error(Error::Kind::network, "cannot initialise libcurl");
  pool_->credentials = credentials;
  pool_->trust = trust;
  if (!credentials.authority.empty()) {
    constexpr auto name = "a copy of the CA bundle";
    pool_->authority = fsops::Fd(fsops::must("create", name, [] { return memfd_create("ca", MFD_CLOEXEC); }));
    if (trust == Trust::also_system) fsops::write_all(pool_->authority.get(), name, system_authorities());
    fsops::write_all(pool_->authority.get(), name, credentials.authority);
  }
  libcurl().multi_setopt(pool_->multi, CURLMOPT_SOCKETFUNCTION, Pool::watch_socket);
  libcurl().multi_setopt(pool_->multi, CURLMOPT_SOCKETDATA, pool_.get());
  libcurl().multi_setopt(pool_->multi, CURLMOPT_TIMERFUNCTION, Pool::set_timer);
  libcurl().multi_setopt(pool_->multi, CURLMOPT_TIMERDATA, pool_.get());
}

Transfer Session::start(HttpRequest request, std::function<void(HttpResponse)> done) {
  auto state = std::make_shared<Transfer::State>();
  state->pool = pool_;
  state->request = std::move(request);
  state->easy = libcurl().easy_init();
  try {
    state->set_destination();
    state->set_tls();
    state->set_request();
    if (!state->request.grpc_socket.empty()) state->set_grpc();
    const CURLMcode code = libcurl().multi_add_handle(pool_->multi, state->easy);
    if (code != CURLM_OK) throw Error(Error::Kind::network, state->shown + ": " + libcurl().multi_strerror(code));
  } catch (const Error& error) {
    return Transfer::failed(error, std::move(done));
  }
  state->done = std::move(done);
  pool_->transfers[state->easy] = state;
  return Transfer(std::move(state));
}

}  // namespace mcd::kube
