#pragma once

#include <optional>

#include "daemon/host/machine.hpp"
#include "daemon/kube/download.hpp"
#include "daemon/plan/plan.hpp"
#include "daemon/sources/local/changes.hpp"
#include "rendering/fragments/inputs.hpp"
#include "rendering/fragments/sources.hpp"

namespace mcd::local {

// What `plan` and `apply` are asked to bring a node to: --config, or else its current config, and --with over that.
class Request {
 public:
  // Reads the caller's files, and fetches what --config refers to.
  Request(const std::string& root, const std::string& config, const std::string& name, const Changes& options);

  bool names_a_config() const { return named_ || !options_.with.empty(); }
  // Null without --config.
  const plan::Config& named() const { return named_; }
  // Against the node as it is now. Refuses a part of a config in the place of a whole one, unless --force is given.
  plan::Plan make_plan(const host::Machine& machine, const std::optional<plan::TrialTerms>& trial);

  const rendering::DisruptionPolicy& policy() const { return policy_; }
  // Of the latest plan.
  const fragments::Sources& sources() const { return sources_; }

 private:
  plan::Config merged_over(const plan::Config& base_config, const plan::Config& current);

  const Changes& options_;
  kube::Downloads downloads_;
  std::unique_ptr<rendering::Tree> tree_;  // Of `named_`, until that has been checked.
  plan::Config named_;
  fragments::Inputs additions_;
  rendering::DisruptionPolicy policy_;
  fragments::Sources sources_;
  bool has_warned_ = false;
};

// Throws if the plan overwrites an edit while the root's own config.toml has a typo, which may be in the very rule that
// was to protect that path.
void refuse_to_overwrite_despite_typo(const fsops::Root& root, const plan::Plan& plan);

}  // namespace mcd::local
