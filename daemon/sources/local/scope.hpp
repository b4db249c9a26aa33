#pragma once

#include <set>
#include <string>

#include "daemon/sources/local/parts.hpp"

// Any file of a checkout may patch, select, override or read what is in one path of it, and the path may name any
// other. So both checkouts are read whole, and the path only chooses which results count.
namespace mcd::local {

// Whether an Application, a generator or a chart in this path does name another.
bool names_more_of_its_checkout(const Repository& path);
// Whether the checkout's focus is a file that no overlay reads, and that no pool would take.
bool is_about_whole_config(const Repository& path, const Repository& checkout);

// The focus of two repositories, with all that it uses.
class Scope {
 public:
  Scope(const Repository& before, const Repository& after);

  bool has(const std::string& key) const;
  // An overlay that only shares a base with the focus is for a cluster that was not asked about.
  bool has_cluster(const std::string& key, const Part& old, const Part& now) const;
  // What a template or a delivery reads cannot be traced back, so any change in the scope may be the cause.
  bool may_have_caused(const fragments::Unread& unread) const;

 private:
  void add_used(const Repository& checkout);
  bool is_named(const std::string& key) const;
  bool differs(const std::string& key) const;
  // Whether any of a file or a folder is named, also through a link.
  bool overlaps(const std::string& path) const;
  bool is_named_and_differs(const std::string& key) const;
  bool reaches(const Repository& side, const std::string& key, const Part& part) const;

  const Repository& before_;
  const Repository& after_;
  std::set<std::string> patterns_;  // What deliveries, generators and charts name.
  std::set<std::string> read_;      // With what kustomizations read.
  bool has_change_ = false;
};

}  // namespace mcd::local
