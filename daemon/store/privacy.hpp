#pragma once

#include "fsops/root.hpp"

// Keeps the secrets that a node's records hold from those who should not have them.
namespace mcd::store {

// Closes every record that can hold a config's content to other users, whoever left it open. Writes nothing where they
// are closed. A failure is only logged.
void close_records(const fsops::Root& root);

// On a node of a cluster, takes each pull secret that the current config has replaced out of the records: /var may be
// packed into an image next, as lifecycle-agent does. Does nothing while the node may still go back. The caller holds
// the exclusive lock. A failure is only logged.
void forget_replaced_pull_secrets(const fsops::Root& root);

}  // namespace mcd::store
