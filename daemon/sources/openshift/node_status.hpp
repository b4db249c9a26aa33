#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/kube/backoff.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/queries.hpp"

namespace mcd::openshift {

enum class Condition {
  updated,  // Becoming true or false resets the steps of an update, the drain controller's too, but not `degraded`.
  prepared,
  executed,
  applied_files,  // This and the next are one condition, AppliedFilesAndOS, except in Reporting::image_mode.
  applied_os,
  image_pulled,  // Not in Reporting::plain.
  post_action_complete,
  rebooted,
  resumed,
  degraded,
};

// The gate ImageModeStatusReporting adds the image's pull and names in OpenShift 4.21, and all of image mode from 4.22.
enum class Reporting { plain, image_pull, image_mode };

enum class Truth { no, yes, unknown };

// The node's MachineConfigNode, created when missing. Changes are written in the background, several at a time, along
// with the config names that Api::node() has by then. Failures are only logged. An object that loses its conditions
// gets the node's state again, and one that differs from Api::reports() gets those.
class NodeStatus {
 public:
  NodeStatus(Api& api, const FeatureGates& gates);
  NodeStatus(const NodeStatus&) = delete;
  NodeStatus& operator=(const NodeStatus&) = delete;
  ~NodeStatus() { api_.on_report({}); }

  void follow(const FeatureGates& gates);
  // Never waits.
  void set(Condition condition, Truth truth, std::string_view message);
  // A write is under way or about to be.
  bool is_busy() const { return busy_; }
  // For tests: the server has accepted every change.
  bool is_written() const { return changes_.empty(); }

 private:
  struct Change {
    std::string type;
    std::string status;
    std::string message;
    std::int64_t time = 0;
    std::uint64_t number = 0;
    bool resets = false;
    bool must_be_seen = false;  // No later change shares its write.
  };

  void enqueue(Change change);
  void restore_standing(const nlohmann::json& object);
  void notice(const nlohmann::json* object);
  void show_reports();
  void schedule();
  void read();
  void create();
  void follow_desired_config(const std::string& body);
  void write(const std::string& body);
  // How many of the changes the next write takes.
  std::size_t batch_size() const;
  nlohmann::json status_after_changes(const nlohmann::json& object) const;
  void send(kube::Request request, std::function<void(const kube::Reply&)> handle);
  void failed(const kube::Error& error);
  void patch_fields(const std::string& body, const std::set<std::uint64_t>& written);
  nlohmann::json patch_for(const nlohmann::json& object) const;
  void finish();

  Api& api_;
  Reporting reporting_ = Reporting::plain;
  bool reports_storage_ = false;
  bool has_rebooted_ = false;             // In this update.
  std::vector<Change> changes_;           // Unwritten, in order, one for each type.
  std::map<Condition, Change> standing_;  // The latest change to `updated` and to `degraded`.
  std::uint64_t last_number_ = 0;
  bool busy_ = false;
  bool are_reports_due_ = false;
  // The server has refused these. Neither is tried again until the reports change.
  bool are_reports_refused_ = false;
  bool is_patch_refused_ = false;
  int refusals_ = 0;
  std::string last_refusal_;
  kube::Backoff backoff_{"write the MachineConfigNode"};
  kube::Transfer transfer_;
  loop::Source timer_;
  std::optional<kube::ObjectWatch> watch_;  // Starts after the first write, which shows that the type exists.
};

}  // namespace mcd::openshift
