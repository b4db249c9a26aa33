#pragma once

#include <string>
#include <vector>

#include "fsops/journal.hpp"
#include "fsops/root.hpp"

namespace mcd::fsops {

// Takes back whichever steps were published, from any point, and can itself be interrupted and run again. Throws before
// it changes anything when an old node is gone.
//
// An old node whose place someone else has taken is copied into `salvage_directory`. Returns a sentence for each.
std::vector<std::string> undo(const Root& root, const Journal& journal, const std::string& salvage_directory);

// Makes the names that a transaction changed durable: each directory once.
void flush_parents(const Root& root, const Journal& journal);

}  // namespace mcd::fsops
