#pragma once

#include <vector>

#include "daemon/sources/local/targets.hpp"

// An Application or the like can lay other files of the repository over what it delivers: kustomize's components, a
// chart's values, Argo CD's .argocd-source.yaml, and the lists of what Flux and ACM leave out.
namespace mcd::local {

// Those of each delivery that may change nodes.
std::vector<fragments::Unread> overrides_in(const Repository& repository, const Targets& targets);

}  // namespace mcd::local
