#include "daemon/metrics/server.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <charconv>
#include <memory>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"

namespace mcd::metrics {
namespace {

constexpr std::size_t most_connections = 16;
constexpr std::size_t longest_request = 16384;
constexpr auto connection_time = std::chrono::seconds(10);

bool is_port(const std::string& text) {
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), port);
  return parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size();
}

fsops::Fd listen_at(const std::string& address) {
  const std::string shown = text::quoted(address);
  const auto colon = address.rfind(':');
  if (colon == std::string::npos || !is_port(address.substr(colon + 1))) {
    throw fsops::Error(fmt::format("cannot serve metrics at {}: expected host:port, such as 127.0.0.1:8797", shown));
  }
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.empty() ? nullptr : host.c_str(), &address[colon + 1], &hints, &found)) {
    throw fsops::Error(fmt::format("cannot serve metrics at {}: {}", shown, gai_strerror(code)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  int failure = 0;
  for (const addrinfo* choice = found; choice != nullptr; choice = choice->ai_next) {
    fsops::Fd listener(socket(choice->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int on = 1;
    if (listener && setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listener.get(), choice->ai_addr, choice->ai_addrlen) == 0 && listen(listener.get(), SOMAXCONN) == 0) {
      return listener;
    }
    failure = errno;
  }
  fsops::fail("serve metrics at", shown, failure);
}

std::string response(const std::string& status, const std::string& body, bool head_only = false) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      status, body.size(), head_only ? "" : body);
}

std::string answer(const std::string& request, const std::string& path, const std::function<std::string()>& page) {
  const auto words = text::split(request.substr(0, request.find("\r\n")), ' ');
  if (words.size() != 3) return response("400 Bad Request", "");
  if (words[0] != "GET" && words[0] != "HEAD") return response("405 Method Not Allowed\r\nAllow: GET, HEAD", "");
  if (words[1].substr(0, words[1].find('?')) != path) return response("404 Not Found", "");
  return response("200 OK", page(), words[0] == "HEAD");
}

}  // namespace

Server::Server(const std::string& address, std::string path, std::function<std::string()> page)
    : path_(std::move(path)), page_(std::move(page)) {
  bind_to(address, true);
}

void Server::bind_to(const std::string& address, bool is_first_try) {
  try {
    listener_ = listen_at(address);
    listen();
  } catch (const fsops::Error& error) {
    if (error.code() != EADDRINUSE) throw;
    if (is_first_try) log::warn(error.what() + std::string("; going on without them until the port is free"));
    source_ = loop::Source::after(std::chrono::seconds(2), [this, address] { bind_to(address, false); });
  }
}

void Server::listen() {
  source_ = loop::Source::on_ready(listener_.get(), EPOLLIN, [this](std::uint32_t) { accept(); });
}

void Server::accept() {
  fsops::Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // Out of descriptors or memory, the listener stays ready, and would spin the loop.
    if (errno != EAGAIN && errno != ECONNABORTED) {
      source_ = loop::Source::after(std::chrono::seconds(1), [this] { listen(); });
    }
    return;
  }
  // The oldest gives way, so that idle clients cannot keep the scraper out.
  if (connections_.size() == most_connections) connections_.pop_front();
  const auto connection = connections_.insert(connections_.end(), {.socket = std::move(socket)});
  connection->deadline = loop::Source::after(connection_time, [this, connection] { connections_.erase(connection); });
  connection->ready = loop::Source::on_ready(connection->socket.get(), EPOLLIN,
                                             [this, connection](std::uint32_t) { receive(connection); });
}

void Server::receive(Handle connection) {
  std::array<char, 4096> buffer{};
  const ssize_t size = recv(connection->socket.get(), buffer.data(), buffer.size(), 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0 || connection->request.size() > longest_request) {
    connections_.erase(connection);
    return;
  }
  connection->request.append(buffer.data(), size);
  if (connection->request.find("\r\n\r\n") == std::string::npos) return;
  connection->unsent = answer(connection->request, path_, page_);
  connection->ready = {};  // A descriptor can have only one source.
  connection->ready = loop::Source::on_ready(connection->socket.get(), EPOLLOUT,
                                             [this, connection](std::uint32_t) { send(connection); });
}

void Server::send(Handle connection) {
  std::string& unsent = connection->unsent;
  const ssize_t size = ::send(connection->socket.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
  if (size < 0 && errno == EAGAIN) return;
  if (size > 0) unsent.erase(0, size);
  if (size <= 0 || unsent.empty()) connections_.erase(connection);
}

}  // namespace mcd::metrics
