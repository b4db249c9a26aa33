#pragma once

#include "daemon/sources/local/scope.hpp"
#include "daemon/sources/local/tools.hpp"

namespace mcd::local {

// Any file of a checkout may patch, select, override or read what is in one path of it. So a change to that path is
// judged with all the rest, which both sides take from the new checkout.
class Checkouts {
 public:
  // The two lie at the same path in their checkouts.
  Checkouts(const Repository& old_path, const Repository& path);

  const Repository& before() const { return before_; }
  const Repository& after() const { return after_; }
  const Scope& scope() const { return scope_; }
  // Whether the path is a file that no overlay reads, and that no pool would take.
  bool is_about_whole_config() const { return is_about_whole_config_; }

 private:
  ScratchFolder scratch_;
  Repository after_;
  Repository before_;
  Scope scope_;
  bool is_about_whole_config_ = false;
};

}  // namespace mcd::local
