#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/host/machine.hpp"
#include "daemon/images/puller.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/tasks/pinned_sets.hpp"

namespace mcd::tasks {

// Keeps the images of the node's PinnedImageSets pulled and pinned, and reports how far it is.
//
// It watches the sets, which seldom change, and reads the pools only when there is a set and a reason.
class PinKeeper final : private kube::Watch {
 public:
  PinKeeper(openshift::Api& api, const host::Machine& machine);

  void run();

 private:
  void listed(const std::vector<const nlohmann::json*>& objects, const std::string& version) override;
  void changed(const nlohmann::json& object, bool exists) override;

  void report_unread_sets();
  void notice_node();
  void read_pools();
  void choose_sets(const std::vector<openshift::PoolView>& pools);
  void report();

  openshift::Api& api_;
  images::Puller puller_;
  std::optional<std::map<std::string, PinnedSet>> sets_;  // The cluster's, by name.
  std::uint64_t node_changes_ = 0;
  std::string placement_;  // The Node's labels and configs, which hint at its pools.
  bool must_choose_ = false;
  std::unique_ptr<kube::Call> pools_;
  std::string complaint_;
  std::optional<loop::Source> unread_timer_;
  bool must_report_unread_ = false;

  // The node's own sets, and a report for each.
  std::vector<images::ImageSet> chosen_;
  std::optional<std::vector<openshift::PinReport>> reports_;
  loop::Source review_timer_;
  bool must_report_ = false;
  bool is_holding_counts_ = false;
  loop::Source report_timer_;
};

}  // namespace mcd::tasks
