#pragma once

#include "daemon/os/system.hpp"
#include "tests/simulation/catalog.hpp"
#include "tests/simulation/faults.hpp"

namespace simulation {

// ostree, with room for one deployment beside the booted one, and for one that is pinned.
class ModelOs final : public os::System {
 public:
  explicit ModelOs(Faults& faults) : faults_(faults) {}

  const std::string& booted() const { return booted_.image; }
  bool runs(const std::string& image) const;
  // A clean shutdown finalizes the staged deployment. Returns whether the default entry is the one that was to boot.
  bool shut_down(bool is_clean);
  void boot_default() { booted_ = entries_.front(); }
  // Only the second OS has a kernel of its own.
  bool keeps_kernel() const {
    return ((staged_ ? *staged_ : entries_.front()).image == "second") == (booted_.image == "second");
  }
  bool has_staged() const { return staged_.has_value(); }
  bool is_booted_the_default() const { return entries_.front().name == booted_.name; }

  bool is_booted() const override { return true; }
  std::vector<os::Deployment> deployments() override { return {}; }
  std::string booted_deployment() override { return booted_.name; }
  std::optional<std::string> pending_deployment() override;
  bool has_boot_entry(const std::string& deployment) override;
  std::vector<os::Mismatch> mismatches(const os::Transition& transition) override;
  void check(const os::Transition&) override {}
  void download(const os::Transition& transition) override;
  void stage(const os::Transition& transition, const os::Managed& managed) override;
  void drop_pending() override;
  void drop_rollback() override;
  void return_to(const std::string& deployment) override;
  void protect(const std::string& deployment) override;
  std::optional<std::string> bring_back_writes() override {
    faults_.point();
    return std::nullopt;
  }
  std::optional<std::string> finalization_error() override { return finalization_error_; }
  void enable_per_object_fsync() override {}
  os::Originals originals(const os::Transition&) override { return {}; }
  void remember_originals(const os::Transition&) override {}
  std::optional<std::string> unmounted_var() override { return std::nullopt; }

 private:
  struct Deployment {
    std::string name;
    std::string image;
  };

  Faults& faults_;
  Deployment booted_{"0", catalog().front().os};
  std::vector<Deployment> entries_{booted_};  // The default is the first.
  std::optional<Deployment> staged_;
  std::string pinned_;
  int deployments_made_ = 0;
  std::optional<std::string> finalization_error_;
};

}  // namespace simulation
