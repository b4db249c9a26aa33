#pragma once

#include <functional>
#include <optional>
#include <string>

#include "daemon/images/releases.hpp"
#include "daemon/kube/http.hpp"
#include "fsops/root.hpp"

namespace mcd::images {

// Asks the registry on the node's loopback, with the host's trust store and the kubelet's pull secret as they are now.
// Each answer comes once, from the loop. Destroying this, or asking again, drops a question that is open.
class ReleaseRegistry {
 public:
  explicit ReleaseRegistry(const fsops::Root& root) : root_(root) {}
  ReleaseRegistry(const ReleaseRegistry&) = delete;
  ReleaseRegistry& operator=(const ReleaseRegistry&) = delete;

  void survey(std::function<void(Releases)> done);
  // A port that is slow to answer has a server, so only a refused connection counts as closed.
  void ask_if_closed(std::function<void(bool)> done);
  void cancel();

 private:
  void get(const std::string& path, std::function<void(const kube::HttpResponse&)> found_or_missing);
  void look_for_manifest(const Releases& releases);
  void finish(Releases releases);

  const fsops::Root& root_;
  std::optional<kube::Session> session_;
  std::string authorization_;
  std::function<void(Releases)> done_;
  kube::Transfer transfer_;
};

// The installer makes it, on the nodes that have such a registry.
bool has_release_storage(const fsops::Root& root);

// Removes a few entries, since all of them may be tens of gigabytes. Returns whether it is empty now. The directory
// itself stays, no link is followed, and a mount beneath it throws.
bool clear_some_release_storage(const fsops::Root& root);

}  // namespace mcd::images
