#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fsops/root.hpp"
#include "rendering/machine_config.hpp"

namespace mcd::os {

struct Deployment {
  std::string checksum;
  int serial = 0;
  std::string version;
  std::string image;  // As osImageURL spells it: a pull spec, or ostree://[REMOTE:]REF.
  std::vector<std::string> kernel_arguments;
  std::vector<std::string> packages;          // Layered.
  std::vector<std::string> removed_packages;  // Overridden.
  bool booted = false;                        // Offline, the default deployment stands for the booted one.
  bool staged = false;
  bool pending = false;  // Would boot next, staged or not.
  bool rollback = false;
  std::vector<std::string> local_packages;  // Layered or replaced from RPM files.
};

// What the machine has of its own, from its image, its installer or an administrator, though a config asks for it too.
struct Originals {
  std::vector<std::string> kernel_arguments;  // One for each copy.
  std::vector<std::string> packages;          // Layered.
  bool operator==(const Originals&) const = default;
};

// Where the OS should get to, and from which config. Arguments that only `from` lists are removed; those that neither
// lists are left alone.
struct Transition {
  rendering::OsSpec from;
  rendering::OsSpec to;  // With layering, `to.image` is the layered image.
  bool layered = false;  // The image already holds the kernel type and the extensions.
  Originals originals;   // These stay.
};

// What of the current config must hold in a new deployment, whatever its image has.
struct Managed {
  std::vector<std::string> paths;     // Physical.
  std::map<std::string, bool> units;  // Whether each is enabled, where the config says.
};

struct Mismatch {
  std::string kind;  // "image", "kernel-arguments", "kernel-type", "extensions" or "fips".
  std::string expected;
  std::string found;
  std::string message;  // One sentence, starting as upstream's does where it has one.
  std::string change;   // Of kernel arguments, which are not replaced as a whole: what is added and removed.
};

// The ostree system of a root. Every change can be repeated. Failures throw std::runtime_error.
class System {
 public:
  // Null when the root has no ostree, which costs no more than a few lookups. `sysroot` names an offline sysroot, as
  // this process spells it; when it is empty the root's own is used.
  static std::unique_ptr<System> open(const fsops::Root& root, const std::string& sysroot);
  virtual ~System() = default;

  virtual bool is_booted() const = 0;
  virtual std::vector<Deployment> deployments() = 0;
  // CHECKSUM.SERIAL
  virtual std::string booted_deployment() = 0;
  virtual std::optional<std::string> pending_deployment() = 0;
  bool has_pending() { return pending_deployment().has_value(); }
  virtual bool has_boot_entry(const std::string& deployment) = 0;
  // How the booted deployment differs from where the transition ends. To validate a config, pass it as both ends.
  virtual std::vector<Mismatch> mismatches(const Transition& transition) = 0;
  // Offline, a deployment's own /var is only a mount point, which no boot shows and no other deployment inherits. If
  // that is what the root has, this is the directory that belongs there.
  virtual std::optional<std::string> unmounted_var() = 0;

  // For a transition that has not begun. Writes nothing.
  virtual Originals originals(const Transition& transition) = 0;
  // Records the transition's originals for later ones. They are facts whether or not its update is then committed.
  virtual void remember_originals(const Transition& transition) = 0;

  // Throws when this host cannot make the transition. Writes nothing, and uses no network.
  virtual void check(const Transition& transition) = 0;
  // Fetches all that `stage` needs, with bounded retries, and leaves the next boot as it was. May throw loop::Stopped.
  virtual void download(const Transition& transition) = 0;
  // Replaces any pending deployment with the wanted one: staged when booted, deployed when offline. A failure leaves
  // none pending.
  virtual void stage(const Transition& transition, const Managed& managed) = 0;
  // Offline these two do nothing: no deployment is pending, and none has proved itself by booting.
  virtual void drop_pending() = 0;
  virtual void drop_rollback() = 0;
  // Makes an earlier deployment the default at once, and deletes those that are neither booted nor pinned. It needs
  // no network and no other service.
  virtual void return_to(const std::string& deployment) = 0;
  // ostree keeps only one deployment beside a new one. It keeps this one too, until the next call. Empty names none.
  virtual void protect(const std::string& deployment) = 0;
  // For a node that has come back from a newer deployment: see late_writes.hpp. If a path cannot be had, that
  // deployment is pinned as an administrator would pin it, and the result says so.
  virtual std::optional<std::string> bring_back_writes() = 0;

  // Why the previous boot failed to finalize its staged deployment.
  virtual std::optional<std::string> finalization_error() = 0;
  virtual void enable_per_object_fsync() = 0;
};

}  // namespace mcd::os
