#pragma once

#include "fsops/journal.hpp"
#include "fsops/rescue.hpp"
#include "fsops/root.hpp"

namespace mcd::fsops {

// Takes back whichever steps were published, from any point, and can itself be interrupted and run again. Throws before
// it changes anything when an old node is gone.
//
// It keeps a published node that someone has changed since, and an old node whose place someone else has taken.
void undo(const Root& root, const Journal& journal, Rescue& rescue);

// Makes the names that a transaction changed durable: each directory once.
void flush_parents(const Root& root, const Journal& journal);

}  // namespace mcd::fsops
