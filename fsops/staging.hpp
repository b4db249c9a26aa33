#pragma once

#include <string>
#include <vector>

#include "fsops/batch.hpp"
#include "fsops/journal.hpp"

namespace mcd::fsops {

// Chooses a stage on each mount. Refuses a mount that is read-only or lacks the space. Writes nothing.
Journal prepare_journal(const Root& root, const Batch& batch, const std::string& journal_directory);

// Makes the stages and fills them: every new node finished, every old one kept, the fingerprints written, all of it
// flushed.
void fill_stages(const Root& root, const Batch& batch, const Journal& journal);

// In the journal's order; empty for one that is missing. Refuses a stage that is not ours alone.
std::vector<Fd> open_stages(const Root& root, const Journal& journal);

void remove_stages(const Root& root, const Journal& journal);

}  // namespace mcd::fsops
