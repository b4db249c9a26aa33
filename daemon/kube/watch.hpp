#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "daemon/kube/backoff.hpp"
#include "daemon/kube/client.hpp"

namespace mcd::kube {

// Keeps its owner told of one named object, by list and watch, and holds no copy itself. It never gives up.
class ObjectWatch {
 public:
  // Gets each newer version of the object, or null when there is none. It must not destroy the watch.
  using Handler = std::function<void(const nlohmann::json*)>;

  // The server ends each watch within `renewal`. A connection on which it does not is taken for dead.
  ObjectWatch(Client& client, std::string collection, std::string name, Handler handler,
              loop::Duration renewal = std::chrono::minutes(4));
  ObjectWatch(const ObjectWatch&) = delete;
  ObjectWatch& operator=(const ObjectWatch&) = delete;

  // A copy that came another way, such as the answer to a patch. The handler gets it unless it has had a newer one.
  void offer(const nlohmann::json& object);
  // Why the owner's copy may be out of date; empty when it is not.
  const std::string& waiting_for() const { return waiting_for_; }

 private:
  void list();
  void listed(const std::string& body);
  void watch();
  void handle_event(const std::string& line);
  void deliver(const nlohmann::json* object, const std::string& version);
  void retry(const Error& error);
  std::string query() const;

  Client& client_;
  std::string collection_;
  std::string name_;
  Handler handler_;
  loop::Duration renewal_;
  Backoff backoff_;
  std::string waiting_for_;
  std::string resume_version_;
  std::optional<std::uint64_t> delivered_version_;
  bool offered_since_list_ = false;
  Transfer transfer_;
  loop::Source timer_;
};

}  // namespace mcd::kube
