#include "daemon/update/edits.hpp"

#include <fmt/core.h>

#include "daemon/plan/paths.hpp"
#include "fsops/path.hpp"

namespace mcd::update {

std::string describe(const KeptEdit& edit, std::string_view verb) {
  return fmt::format("the {} {} {} kept at {}", fsops::is_within(edit.path, paths::backups) ? "backup" : "edited",
                     edit.path, verb, edit.location);
}

}  // namespace mcd::update
