#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fsops/root.hpp"

namespace mcd::fsops {

// One change to one physical path.
struct Step {
  enum class Kind {
    write,
    symlink,
    make_directory,
    hard_link,  // To `source` as this batch leaves it.
    carry,      // The node now at `source`: the first half of a move. Linked on one mount, copied between two.
    copy,       // The node now at `source`, sharing nothing with it.
    set_metadata,
    remove,
    remove_if_empty,
  };
  Kind kind = Kind::write;
  std::string path;
  std::string_view content;  // Borrowed until the batch is committed.
  std::string source;        // A physical path, or the target of a symlink.
  Metadata metadata;
  bool relabel = false;        // A node that is not new takes the SELinux label of `path`, and not the one it has.
  bool may_copy = false;       // A hard link to an earlier step's file is only to save work.
  bool uses_metadata = false;  // A copied directory takes `metadata`, and not that of its source.
  Node expendable;             // What the step may destroy with no copy, if `path` still holds just that.
};

// The steps of one transaction, in order. Each is checked against the disk as it is added; nothing is written.
class Batch {
 public:
  struct Item {
    Step step;
    Node before;                // What the step finds, after the steps before it.
    Type after = Type::absent;  // What it leaves.
    std::uint64_t bytes = 0;    // What staging it may write.
  };

  explicit Batch(const Root& root) : root_(root) {}

  // Also adds what the step needs first: missing parents, and the removal of a node that a rename cannot replace.
  void add(Step step);
  // Whether a directory has no entries once the steps so far have run.
  bool leaves_empty(const std::string& directory) const;
  // What is at a path once the steps so far have run. Of a path that they change, only the type is known.
  Type type_at(const std::string& path) const;

  // The paths of the nodes that the steps destroy, that no step copies or carries elsewhere, and that are not
  // expendable. A directory goes only when it is empty, so it is no loss.
  std::vector<std::string> losses() const;

  const std::vector<Item>& items() const { return items_; }

  // What a physical path held when the batch first looked, whatever the steps do to it.
  const Node& on_disk(const std::string& path) const;

 private:
  Node disk_node(const std::string& path) const;
  void need_directory(const std::string& directory, const std::string& for_path);
  void refuse_obstacles(const Item& item) const;

  const Root& root_;
  std::vector<Item> items_;
  std::map<std::string, Type> changed_;
  mutable std::map<std::string, Node> seen_;
};

}  // namespace mcd::fsops
