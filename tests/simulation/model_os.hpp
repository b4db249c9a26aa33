#pragma once

#include "daemon/os/system.hpp"
#include "tests/simulation/catalog.hpp"
#include "tests/simulation/faults.hpp"

namespace simulation {

// ostree, with room for one deployment beside the booted one.
class ModelOs final : public os::System {
 public:
  explicit ModelOs(Faults& faults) : faults_(faults) {}

  const std::string& booted() const { return booted_; }
  bool runs(const std::string& image) const;
  // A clean shutdown finalizes the staged deployment.
  void boot(bool was_clean);

  bool is_booted() const override { return true; }
  std::vector<os::Deployment> deployments() override { return {}; }
  std::string booted_deployment() override { return std::to_string(deployment_); }
  bool has_pending() override { return staged_.has_value(); }
  std::vector<os::Mismatch> mismatches(const os::Transition& transition) override;
  void check(const os::Transition&) override {}
  void download(const os::Transition& transition) override;
  void stage(const os::Transition& transition, const os::Managed& managed) override;
  void drop_pending() override;
  void drop_rollback() override { other_deployment_.reset(); }
  void return_to(const std::string& deployment) override;
  std::optional<std::string> finalization_error() override { return finalization_error_; }
  void enable_per_object_fsync() override {}
  os::Originals originals(const os::Transition&) override { return {}; }
  void remember_originals(const os::Transition&) override {}
  std::optional<std::string> unmounted_var() override { return std::nullopt; }

 private:
  Faults& faults_;
  std::string booted_ = catalog().front().os;
  int deployment_ = 0;
  int deployments_made_ = 0;
  // The one that is not booted, and whether it is the default.
  std::optional<std::pair<int, std::string>> other_deployment_;
  bool boots_the_other_ = false;
  std::optional<std::string> staged_;
  std::optional<std::string> finalization_error_;
};

}  // namespace simulation
