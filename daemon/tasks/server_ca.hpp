#pragma once

#include <functional>
#include <string_view>

#include "fsops/root.hpp"

namespace mcd::tasks {

// Carries a new CA bundle of the API server into the host's and the kubelet's kubeconfigs. A record on disk says that
// the kubelet's part is pending, so each step can be repeated after a kill. The kubelet is restarted, never stopped.
class ServerCa {
 public:
  enum class Due {
    nothing,
    when_needed,  // Only signers that rotate in the course of any upgrade are new: wait for a TLS failure.
    now,
  };

  ServerCa(const fsops::Root& host, std::function<void()> restart_kubelet);

  // Writes the host's kubeconfig, if the bundle has a certificate that it lacks.
  void adopt(std::string_view bundle);
  Due due() const { return due_; }
  // Gives the kubelet the host's bundle, and restarts it.
  void update_kubelet();

 private:
  const fsops::Root& host_;
  std::function<void()> restart_kubelet_;
  Due due_ = Due::nothing;
};

}  // namespace mcd::tasks
