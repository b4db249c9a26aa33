#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fsops/batch.hpp"
#include "fsops/journal.hpp"

namespace mcd::fsops {

class Rescue;

// All of a batch or none of it, across mounts, crashes and power cuts. The caller holds a lock.
//
// The journal is written once. Its name is the phase, so each change of phase is one atomic rename:
//
//   scratch -> undo -> committed -> scratch        an update
//              undo -> scratch                     an interrupted one
//                      committed -> undo -> scratch a reverted one
class Transaction {
 public:
  enum class Phase {
    scratch,    // The tree is whole; only the stages and the journal are left to delete.
    undo,       // The tree may be a mix, and goes back.
    committed,  // The tree is new; the old nodes are kept until `finish`.
  };

  // `directory` holds the journal.
  Transaction(const Root& root, const std::string& directory);

  // Unset when no transaction is unfinished.
  std::optional<Phase> phase() const;
  std::string journal_path(Phase phase) const;
  // Throws with EBADMSG when it is damaged.
  Journal load(Phase phase) const;

  // No node that another program changes meanwhile is lost. Each of these four keeps such nodes in `edits`, beside the
  // journal, and returns a sentence for each.

  // Ends in `committed`. On failure it puts the tree back, and throws; `phase` is then set only if that failed too.
  std::vector<std::string> commit(const Batch& batch);
  // Ends in no phase, except that a committed transaction stays so.
  std::vector<std::string> recover();
  std::vector<std::string> revert();
  std::vector<std::string> finish();

  // Sets the journal aside unread, and leaves the tree as it is. Returns where the journal went.
  std::string abandon();
  bool was_ever_abandoned() const;

 private:
  void rename_journal(const std::string& from, const std::string& to);
  void publish(const Batch& batch, const Journal& journal, Rescue& rescue);
  void clean_up(Phase phase, const Journal& journal);

  const Root& root_;
  std::string directory_;
};

}  // namespace mcd::fsops
