#include "tests/simulation/model_os.hpp"

#include <stdexcept>

namespace simulation {

bool ModelOs::runs(const std::string& image) const {
  return booted_ == image && flaw_of_os(image) != OsFlaw::boots_without_its_argument;
}

void ModelOs::boot(bool was_clean) {
  finalization_error_.reset();
  if (const auto staged = std::exchange(staged_, std::nullopt); staged && was_clean) {
    if (flaw_of_os(*staged) == OsFlaw::is_not_finalized || strikes(faults_.finalization_fails)) {
      finalization_error_ = "grub failed";
    } else {
      other_deployment_ = {++deployments_made_, *staged};
      boots_the_other_ = true;
    }
  }
  if (std::exchange(boots_the_other_, false)) {
    std::swap(deployment_, other_deployment_->first);
    std::swap(booted_, other_deployment_->second);
  }
}

std::vector<os::Mismatch> ModelOs::mismatches(const os::Transition& transition) {
  if (runs(transition.to.image)) return {};
  return {{.kind = "image", .expected = transition.to.image, .message = "another OS"}};
}

void ModelOs::download(const os::Transition& transition) {
  faults_.point();
  if (flaw_of_os(transition.to.image) == OsFlaw::cannot_be_pulled || strikes(faults_.download_fails)) {
    throw std::runtime_error("no such image");
  }
}

void ModelOs::stage(const os::Transition& transition, const os::Managed&) {
  drop_pending();
  const auto& image = transition.to.image;
  if (image == booted_) return;
  const auto flaw = flaw_of_os(image);
  if (flaw == OsFlaw::cannot_be_pulled || flaw == OsFlaw::cannot_be_staged || strikes(faults_.staging_fails)) {
    throw std::runtime_error("cannot deploy");
  }
  staged_ = image;
  faults_.point();
}

void ModelOs::return_to(const std::string& deployment) {
  faults_.point();
  if (strikes(faults_.return_fails)) throw std::runtime_error("cannot write the boot entries");
  const bool is_booted = deployment == booted_deployment();
  if (!is_booted && (!other_deployment_ || deployment != std::to_string(other_deployment_->first))) {
    throw std::runtime_error("two later deployments have pushed it out");
  }
  staged_.reset();
  if (is_booted) other_deployment_.reset();
  boots_the_other_ = !is_booted;
  faults_.point();
}

void ModelOs::drop_pending() {
  faults_.point();
  staged_.reset();
  faults_.point();
}

}  // namespace simulation
