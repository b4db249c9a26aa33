#pragma once

#include <set>
#include <string>

#include "daemon/plan/target.hpp"
#include "rendering/merge.hpp"

namespace mcd::lint {

// A config to merge others over.
struct Base {
  explicit Base(plan::Config whole);
  plan::Config config;
  rendering::Fragment fragment;
};

// With a root at hand, the plan knows better what depends on the node.
enum class Root { unknown, at_hand };

// The merged config's name ends in a digest of its spec. That costs a tenth of a check, which never shows the name.
enum class Digest { computed, zeros };

struct MergeRequest {
  rendering::Selection selection;
  const Base* base = nullptr;
  std::string pool;  // For the name.
  Root root = Root::unknown;
  Digest digest = Digest::computed;
  rendering::Fetcher* fetcher = nullptr;  // For the files' remote sources.
};

struct Merged {
  rendering::Selection selection;  // With the base, and without those that could not be read.
  // It lacks the entries that a node cannot read. When the others change nothing, it is the base's.
  plan::Config config;
};

// Merges, and adds every problem that shows only in the result. Those that the base has by itself are left out.
Merged merge_and_check(const MergeRequest& request, rendering::Diagnostics& problems);

// Adds each change that a running cluster refuses, under `rule`, at the MachineConfig that makes it.
void check_reconcilable(const Merged& before, const Merged& after, const std::set<std::string>& storage_overrides,
                        rendering::Rule rule, rendering::Diagnostics& problems);

}  // namespace mcd::lint
