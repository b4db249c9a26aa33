#pragma once

#include <ostree.h>

#include <string>

namespace mcd::os::helper {

// Makes the commit of [REMOTE:]REF complete in the repository, and holds it. Without `refresh`, one that is already
// complete costs no network. Progress goes to standard error.
void fetch(OstreeRepo* repo, const std::string& refspec, bool refresh);

// Dropping a deployment prunes whatever no deployment uses, a fresh download included. A hold is a ref that stops that.
void hold_container_images(OstreeRepo* repo);
void release_holds(OstreeRepo* repo);

void enable_per_object_fsync(OstreeRepo* repo);

}  // namespace mcd::os::helper
