#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/plan/plan.hpp"
#include "daemon/store/history.hpp"
#include "fsops/aside.hpp"
#include "fsops/batch.hpp"

namespace mcd::store {

// A copy of bytes that no config wrote, made before they were overwritten or deleted. The store is `paths::edits`.
using KeptEdit = fsops::Aside::Copy;

// `verb` is "is" or "would be".
std::string describe(const KeptEdit& edit, std::string_view verb = "is");

// A plan as the steps of one transaction: the config's paths, and with them every record that must agree with those.
// Backups come first and are removed last, so at no point is an original only in a stage. Whatever else the steps
// destroy is kept first, unless the plan has found it expendable. Writes nothing, and throws for whatever stands in the
// way. The plan must outlive it.
class Steps {
 public:
  Steps(const fsops::Root& root, const plan::Plan& plan);

  // Adds one of the agent's own files, which by default only its owner may read.
  void record(const std::string& path, std::string content, std::uint32_t mode = 0600);
  void remove(const std::string& path);

  const fsops::Batch& batch() const { return *batch_; }
  const std::vector<KeptEdit>& edits() const { return edits_; }

 private:
  void add_all(const std::vector<std::string>& losses);
  void need_private_directory(const std::string& path);
  void stamp(const std::string& path);
  void save_originals();
  void keep_edits(const std::vector<std::string>& losses);
  void change_paths();
  void put(const plan::PathChange& change);
  void prune_made_directories(const std::string& beneath);
  fsops::Node backup_if_expendable(const std::string& path) const;
  void drop_originals();
  void record_config();
  void record_history();
  void drop_history();

  const fsops::Root& root_;
  const plan::Plan& plan_;
  std::optional<fsops::Batch> batch_;
  plan::Ledger ledger_;
  std::vector<KeptEdit> edits_;
  std::set<std::string> already_made_;
  std::string shared_stamp_;
  std::size_t stamps_made_ = 0;
  std::deque<std::string> contents_;  // The batch borrows them.
};

}  // namespace mcd::store
