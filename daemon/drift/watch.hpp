#pragma once

#include <memory>

#include "daemon/host/machine.hpp"

namespace mcd::drift {

using Findings = std::vector<plan::Finding>;

// Validates the node, says who changed each path, and tells when it is worth validating again.
class Watch {
 public:
  // The observer writes nothing to the node.
  enum class Writers { on_disk, in_memory };

  virtual ~Watch() = default;
  // Any later change to what it looked at makes `has_changed` true.
  virtual plan::Plan check(const plan::Target& current, plan::Check scope) = 0;
  // Gives the findings of another validation the writers that `check` gave to the same ones.
  virtual void repeat_writers(Findings& findings) const = 0;
  // A managed path has changed, or one of the files that say what the node is at, and it is time to look.
  virtual bool has_changed() = 0;
  virtual void forget_news() = 0;
  // A refusal that keeps changing makes the looks come further apart.
  virtual void pace(const std::string& refusal) = 0;
  // No sweep is of use until the next check.
  virtual void pause() = 0;
};

// The machine must outlive it.
std::unique_ptr<Watch> make_watch(const host::Machine& machine, Watch::Writers writers);

}  // namespace mcd::drift
