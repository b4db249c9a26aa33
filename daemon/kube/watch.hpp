#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "daemon/kube/backoff.hpp"
#include "daemon/kube/client.hpp"

namespace mcd::kube {

inline constexpr loop::Duration usual_watch_renewal = std::chrono::minutes(4);
// A watch that the server does not end in time shows that its connection is dead. All of a client's watches share one
// connection, so one such watch finds a dead one for them all within about a minute.
inline constexpr loop::Duration urgent_watch_renewal = std::chrono::seconds(55);

// Follows a collection by list and watch, and holds no copy itself. It never gives up.
class Watch {
 public:
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // For a feature that a cluster may lack, or an older manifest not allow. Such a refusal is then worth one warning,
  // and is asked about no more often than a watch is renewed.
  void make_optional(std::string feature) { feature_ = std::move(feature); }
  // Why the owner's copy may be out of date; empty when it is not.
  const std::string& waiting_for() const { return waiting_for_; }

 protected:
  // With a `name`, only that object. The server ends each watch within `renewal`. A connection on which it does not is
  // taken for dead. A watch that breaks starts again within an eighth of `renewal`. Urgent objects have a short
  // renewal, so their watches come back first.
  Watch(Client& client, std::string collection, std::string name, loop::Duration renewal = usual_watch_renewal);
  virtual ~Watch() = default;

  // These run from the loop, and must not destroy the watch. A list replaces all that came before it.
  virtual void listing_again() {}
  virtual void listed(const std::vector<const nlohmann::json*>& objects, const std::string& version) = 0;
  virtual void changed(const nlohmann::json& object, bool exists) = 0;

 private:
  void list();
  void handle_list(const std::string& body);
  void watch();
  void handle_event(const std::string& line);
  void retry(const Error& error);
  loop::Duration wait_after(const Error& error);
  loop::Duration refused(const Error& error);
  loop::Duration spread() const { return renewal_ / 8; }
  std::string query() const;

  Client& client_;
  std::string collection_;
  std::string name_;
  loop::Duration renewal_;
  std::string feature_;
  int refusals_ = 0;
  bool was_working_ = false;
  Backoff backoff_;
  std::string waiting_for_;
  std::string resume_version_;
  Transfer transfer_;
  loop::Source timer_;
};

// Keeps its owner told of one named object.
class ObjectWatch final : public Watch {
 public:
  // Gets each newer version of the object, or null when there is none. It must not destroy the watch.
  using Handler = std::function<void(const nlohmann::json*)>;

  ObjectWatch(Client& client, std::string collection, std::string name, Handler handler,
              loop::Duration renewal = usual_watch_renewal)
      : Watch(client, std::move(collection), std::move(name), renewal), handler_(std::move(handler)) {}

  // A copy that came another way, such as the answer to a patch. The handler gets it unless it has had a newer one.
  void offer(const nlohmann::json& object);

 private:
  void listing_again() override { offered_since_list_ = false; }
  void listed(const std::vector<const nlohmann::json*>& objects, const std::string& version) override;
  void changed(const nlohmann::json& object, bool exists) override;
  void deliver(const nlohmann::json* object, const std::string& version);

  Handler handler_;
  std::optional<std::uint64_t> delivered_version_;
  bool offered_since_list_ = false;
};

}  // namespace mcd::kube
