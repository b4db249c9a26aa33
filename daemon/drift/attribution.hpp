#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/drift/watch.hpp"
#include "daemon/drift/writer_watch.hpp"
#include "daemon/plan/writers/change_record.hpp"
#include "daemon/runtime/loop.hpp"

namespace mcd::drift {

// Remembers who changed each path for as long as it is drifted, and tells the findings.
class Attribution {
 public:
  using Keep = Watch::Writers;
  static constexpr std::size_t most_paths_on_disk = 200;

  // The root and the paths must outlive it.
  Attribution(const fsops::Root& root, const WatchedPaths& watched, Keep keep);

  void take(const WriterWatch::News& news);
  // A validation begins. It may miss a write from now on, so `explain` does not forget those.
  void start_look() { fresh_.clear(); }
  // Gives that validation's findings their changes, and forgets the paths that have no finding.
  void explain(std::vector<plan::Finding>& findings, const WriterWatch& watch);
  // Gives the findings of any other validation the changes that `explain` gave to the same ones.
  void repeat(std::vector<plan::Finding>& findings) const;

 private:
  void note(const std::string& path, const Write& write, const plan::LastWrite& change);
  void save_soon(plan::ChangeRecord drifted);
  void save();

  const fsops::Root& root_;
  const WatchedPaths& watched_;
  Keep keep_;
  plan::ChangeRecord record_;
  std::set<std::string> fresh_;
  bool has_overflowed_ = false;
  // Each new reason is a write to the Node, so a finding keeps its first change for as long as it reads the same.
  std::map<std::string, plan::LastWrite> told_;
  plan::ChangeRecord to_save_;
  std::optional<plan::ChangeRecord> saved_;  // Unset while the disk may hold anything.
  std::optional<loop::Source> save_timer_;
  bool has_warned_ = false;
};

}  // namespace mcd::drift
