#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/kube/call.hpp"
#include "daemon/kube/watch.hpp"
#include "daemon/runtime/own_root.hpp"
#include "daemon/sources/openshift/node_view.hpp"
#include "daemon/sources/openshift/queries.hpp"
#include "daemon/sources/openshift/task_reports.hpp"
#include "fsops/root.hpp"

namespace mcd::openshift {

inline constexpr std::string_view operator_namespace = "openshift-machine-config-operator";
inline constexpr std::string_view kubelet_kubeconfig = "/var/lib/kubelet/kubeconfig";

struct ApiOptions {
  std::string node_name;
  // Looked for in the host's root, then among the process's own files. Empty means the pod's service account.
  std::string kubeconfig;
  std::string service_account_directory = "/var/run/secrets/kubernetes.io/serviceaccount";
  // How long `fetch` waits out transient errors before it throws one. Unset means for ever.
  std::optional<loop::Duration> patience;
};

// The cluster as one node sees it. The service account or --kubeconfig reads, and the kubelet's identity writes the
// Node and events. When there is only one of them, it does both.
class Api {
 public:
  // Makes no request. Throws when there are no credentials, or --kubeconfig is unusable. `host` must outlive this.
  Api(const fsops::Root& host, ApiOptions options);
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;

  const std::string& node_name() const { return options_.node_name; }
  // "reading as ..., writing as ...", for the log.
  std::string identities() const;

  // From now on node() is kept current. Returns at once.
  void watch_node();
  // Empty until the Node is seen, and while there is none. It may change whenever the loop turns, and never returns to
  // an older version.
  const std::optional<NodeView>& node() const { return node_; }
  // Grows with each change to node() other than a heartbeat, our own patches included.
  std::uint64_t node_changes() const { return node_changes_; }
  // False while the cluster cannot be reached.
  bool is_watching() const { return node_watch_ && node_watch_->waiting_for().empty(); }

  // Grows each time that a request in the background has something to tell.
  std::uint64_t news() const { return news_; }
  void add_news() { ++news_; }

  // What the background tasks want the MachineConfigNode to show. Its one writer listens.
  const TaskReports& reports() const { return reports_; }
  void report(const std::function<void(TaskReports&)>& change);
  void on_report(std::function<void()> listener) { on_report_ = std::move(listener); }

  // The version of OpenShift that the controllers are of. Empty until the ControllerConfig has been seen.
  const std::string& release() const { return release_; }
  void set_release(const std::string& version);
  void on_release(std::function<void()> listener) { on_release_ = std::move(listener); }

  // Reads in the background. `on_news` runs from the loop after each try.
  std::unique_ptr<kube::Call> start(const Query& query, std::function<void()> on_news = {});

  // These two are for commands, and wait at a safe point. They return nothing when there is no such object, and throw
  // kube::Error for a refusal. The second needs no watch, and also brings node() up to date.
  std::optional<std::string> fetch(const Query& query);
  std::optional<NodeView> read_node();

  std::string node_path() const;
  // A copy of the Node that came with an answer.
  NodeView accept_node(const std::string& body);
  kube::Client& reader();
  kube::Client& writer();

 private:
  void set_node(const nlohmann::json* node);

  const fsops::Root& host_;
  fsops::Root own_root_{runtime::own_root() + "/"};
  ApiOptions options_;
  std::string account_name_;
  std::optional<kube::Client> account_;
  kube::Client kubelet_;
  bool kubelet_seen_ = false;
  unsigned account_session_ = 0;  // As of the last write.
  std::uint64_t news_ = 0;
  TaskReports reports_;
  std::function<void()> on_report_;
  std::string release_;
  std::function<void()> on_release_;
  std::optional<NodeView> node_;
  std::uint64_t node_changes_ = 0;
  std::optional<kube::ObjectWatch> node_watch_;
};

}  // namespace mcd::openshift
