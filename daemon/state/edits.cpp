#include "daemon/state/edits.hpp"

#include <algorithm>

#include "daemon/state/paths.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"

namespace mcd::state {
namespace {

std::vector<std::string> list_sets(const fsops::Root& root) {
  auto names = root.list(paths::edits);
  std::erase_if(names, [](const std::string& name) { return sequence_number(name) == 0; });
  return names;
}

std::uint64_t bytes_in(const fsops::Root& root, const std::string& path) {
  const auto node = root.inspect(path);
  if (node.type != fsops::Type::directory) return node.size;
  std::uint64_t total = 0;
  for (const auto& name : root.list(path)) total += bytes_in(root, fsops::join(path, name));
  return total;
}

}  // namespace

std::string describe(const KeptEdit& edit) {
  return "the edited " + edit.path + (edit.copy.empty() ? " was too large to keep" : " is kept at " + edit.copy);
}

std::vector<KeptEdit> place_edits(const fsops::Root& root, const Plan& plan) {
  std::vector<KeptEdit> edits;
  std::string directory;
  std::uint64_t room = max_edit_bytes;
  for (const auto& change : plan.changes) {
    if (!change.overwrites_edit) continue;
    if (directory.empty()) {
      const auto sets = list_sets(root);
      directory = fsops::join(paths::edits, sequence_name(sets.empty() ? 1 : sequence_number(sets.back()) + 1));
    }
    const auto size = root.inspect_physical(change.physical).size;
    edits.push_back({change.entry.path, change.physical, size <= room ? directory + change.entry.path : ""});
    if (size <= room) room -= size;
  }
  return edits;
}

void prune_edits(const fsops::Root& root) {
  auto sets = list_sets(root);
  std::reverse(sets.begin(), sets.end());
  std::uint64_t total = 0;
  for (std::size_t age = 0; age < sets.size(); ++age) {
    const auto path = fsops::join(paths::edits, sets[age]);
    total += bytes_in(root, path);
    if (age >= max_edit_sets || total > max_edit_bytes) fsops::remove_tree(root, path);
  }
}

}  // namespace mcd::state
