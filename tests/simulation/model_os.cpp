#include "tests/simulation/model_os.hpp"

#include <algorithm>
#include <stdexcept>

namespace simulation {

bool ModelOs::runs(const std::string& image) const {
  return booted_.image == image && flaw_of_os(image) != OsFlaw::boots_without_its_argument;
}

bool ModelOs::shut_down(bool is_clean) {
  finalization_error_.reset();
  if (const auto staged = std::exchange(staged_, std::nullopt); staged && is_clean) {
    if (flaw_of_os(staged->image) == OsFlaw::is_not_finalized || strikes(faults_.finalization_fails)) {
      finalization_error_ = "grub failed";
    } else {
      std::erase_if(entries_, [&](const auto& each) { return each.name != booted_.name && each.name != pinned_; });
      entries_.insert(entries_.begin(), *staged);
    }
  }
  return !finalization_error_;
}

std::optional<std::string> ModelOs::pending_deployment() {
  if (staged_) return staged_->name;
  return is_booted_the_default() ? std::nullopt : std::optional(entries_.front().name);
}

bool ModelOs::has_boot_entry(const std::string& deployment) {
  return std::ranges::count(entries_, deployment, &Deployment::name) > 0;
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
  if (image == booted_.image) return;
  const auto flaw = flaw_of_os(image);
  if (flaw == OsFlaw::cannot_be_pulled || flaw == OsFlaw::cannot_be_staged || strikes(faults_.staging_fails)) {
    throw std::runtime_error("cannot deploy");
  }
  staged_ = {std::to_string(++deployments_made_), image};
  faults_.point();
}

void ModelOs::return_to(const std::string& deployment) {
  faults_.point();
  if (strikes(faults_.return_fails)) throw std::runtime_error("cannot write the boot entries");
  const auto wanted = std::ranges::find(entries_, deployment, &Deployment::name);
  if (wanted == entries_.end()) throw Violation{"the deployment to go back to is gone"};
  entries_ = {*wanted};
  if (deployment != booted_.name) entries_.push_back(booted_);
  staged_.reset();
  faults_.point();
}

void ModelOs::protect(const std::string& deployment) {
  faults_.point();
  pinned_ = deployment;
  faults_.point();
}

void ModelOs::drop_pending() {
  faults_.point();
  staged_.reset();
  entries_.erase(entries_.begin(), std::ranges::find(entries_, booted_.name, &Deployment::name));
  faults_.point();
}

void ModelOs::drop_rollback() {
  entries_.erase(std::ranges::find(entries_, booted_.name, &Deployment::name) + 1, entries_.end());
}

}  // namespace simulation
