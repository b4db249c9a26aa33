#pragma once

#include <functional>
#include <list>
#include <string>

#include "daemon/metrics/metrics.hpp"
#include "daemon/runtime/loop.hpp"
#include "fsops/fd.hpp"

namespace mcd::metrics {

// Serves one page over plain HTTP whenever the loop turns. Clients are bounded in number, size and time.
class Server {
 public:
  // `address` is host:port, [IPv6]:port or :port. Waits for a port that is taken, and throws for any other obstacle.
  Server(const std::string& address, std::string path, std::function<std::string()> page);
  Server(const std::string& address, const Metrics& metrics)
      : Server(address, "/metrics", [&metrics] { return metrics.render(); }) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  struct Connection {
    fsops::Fd socket;
    std::string request;
    std::string unsent;
    loop::Source ready;
    loop::Source deadline;
  };
  using Handle = std::list<Connection>::iterator;

  void bind_to(const std::string& address, bool is_first_try);
  void listen();
  void accept();
  void receive(Handle connection);
  void send(Handle connection);

  std::string path_;
  std::function<std::string()> page_;
  fsops::Fd listener_;
  loop::Source source_;
  std::list<Connection> connections_;  // Oldest first.
};

}  // namespace mcd::metrics
