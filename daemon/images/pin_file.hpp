#pragma once

#include <string>
#include <vector>

#include "daemon/host/machine.hpp"

namespace mcd::images {

// CRI-O's drop-in for those images, byte for byte as upstream writes it, so that a handover reloads nothing.
std::string pin_file_for(const std::vector<std::string>& images);

// Makes CRI-O pin those images and no others; with none, the drop-in goes. It reloads CRI-O only after a change, which
// may be that of an earlier process that was killed before its reload. Throws when it cannot, as while an update holds
// the lock.
void pin(const host::Machine& machine, const std::vector<std::string>& images);

}  // namespace mcd::images
