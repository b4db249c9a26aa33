#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "daemon/kube/watch.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/sources/openshift/node_writer.hpp"
#include "daemon/tasks/certificate_files.hpp"
#include "daemon/tasks/server_ca.hpp"

namespace mcd::tasks {

// Keeps the host's CA bundles and the internal registry's secret as the ControllerConfig has them.
class Certificates {
 public:
  // Starts the watch. `restart_kubelet` is called by sync().
  Certificates(openshift::Api& api, const fsops::Root& host, std::function<void()> restart_kubelet);
  Certificates(const Certificates&) = delete;
  Certificates& operator=(const Certificates&) = delete;

  // Cheap enough for a run_until condition.
  bool has_work() const;
  // Writes what differs, so it may be called at any time, and again after a kill. It waits for no server: has_work()
  // turns true again when an answer has come, or after a back-off when it throws. A registry's CA for whose path
  // `config_uses` is true is never removed.
  void sync(const std::function<bool(const std::string& path)>& config_uses = {});
  // For tests: a request that sync() has started is still unanswered.
  bool is_waiting_for_server() const;
  // Puts back what was deleted since the last sync. Cheap when nothing was.
  void restore_missing() { files_.restore_missing(); }

 private:
  struct Wanted {
    std::string resource_version;
    std::string rotate;  // The service-ca-rotate annotation.
    std::map<std::string, std::string> files;
    std::map<std::string, std::string> registries;  // By directory name.
  };

  void changed(const nlohmann::json* config);
  void write_files(const Wanted& wanted);
  void sweep_registries(const Wanted& wanted, const std::function<bool(const std::string&)>& config_uses);
  void update_kubelet_if_due();
  enum class Rotation { done, reading, no_bundle };
  Rotation rotate_server_ca();
  void retry_later(const std::string& why);

  openshift::Api& api_;
  const fsops::Root& host_;
  CertificateFiles files_;
  ServerCa server_ca_;
  std::optional<Wanted> wanted_;
  bool dirty_ = false;
  bool is_unrecorded_ = false;  // The Node does not show `offered_` yet.
  openshift::AnnotationPatch offered_;
  bool backing_off_ = false;
  kube::Backoff backoff_{"sync certificates"};
  loop::Source retry_;
  openshift::NodeWriter writer_;
  std::unique_ptr<kube::Call> bundle_;
  kube::ObjectWatch watch_;
  std::optional<kube::ObjectWatch> canary_;  // Uses the kubelet's CA, to learn when that stops working.
};

}  // namespace mcd::tasks
