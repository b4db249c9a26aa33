#include "daemon/cli/other_policies.hpp"

#include <fmt/core.h>

#include "daemon/runtime/text.hpp"
#include "rendering/delta.hpp"

namespace mcd::cli {

const OtherPolicies::Policies& OtherPolicies::policies() {
  if (policies_) return *policies_;
  policies_.emplace();
  for (const auto& file : repository_.files_with("nodeDisruptionPolicy")) {
    fragments::Inputs inputs{.may_hold_templates = true};
    read_inputs({file}, inputs);
    if (inputs.policy) policies_->emplace(file.name, std::move(*inputs.policy));
  }
  return *policies_;
}

void OtherPolicies::weigh(Comparison& pool, std::vector<fragments::Unread>& unread) {
  if (!pool.errors.empty() || policies().empty()) return;
  auto changes = rendering::changes_between(*pool.from, *pool.to);
  changes.insert(changes.end(), pool.generated.begin(), pool.generated.end());
  const int usual = weight_of(actions_for(changes, pool.policy));
  for (const auto& [file, policy] : policies()) {
    const int own = weight_of(actions_for(changes, policy));
    if (own > usual)
      unread.push_back({file, 0, "has a disruption policy that asks for more; if the cluster has it, pass --policy"});
    if (own < usual) {
      pool.hints.push_back(fmt::format(
          "the disruption policy in {} asks for less; if the cluster has it, pass --policy", text::printable(file)));
    }
  }
}

}  // namespace mcd::cli
