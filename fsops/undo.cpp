#include "fsops/undo.hpp"

#include <fmt/core.h>

#include "fsops/error.hpp"
#include "fsops/fingerprints.hpp"
#include "fsops/flush_queue.hpp"
#include "fsops/path.hpp"
#include "fsops/place.hpp"
#include "fsops/staging.hpp"

namespace mcd::fsops {
namespace {

class Undo {
 public:
  Undo(const Root& root, const Journal& journal, Rescue& rescue)
      : root_(root), journal_(journal), rescue_(rescue), stages_(open_stages(root, journal)) {
    if (!stages_.empty()) fingerprints_ = load_fingerprints(stages_[0], journal.records.size());
  }

  void require_old_node(std::size_t index) const {
    const auto& record = journal_.records[index];
    if (!record.keeps_old() || staged(index, old_name(index))) return;
    if (record.is_old_node(root_.inspect_physical(record.path))) return;
    throw Error(fmt::format("the old {} is neither in its place nor at {} (is that file system mounted?)", record.path,
                            join(journal_.stages[record.stage], old_name(index))),
                ENOENT);
  }

  void take_back(std::size_t index) {
    const auto& record = journal_.records[index];
    const Fd directory = root_.open_physical_directory(parent_of(record.path));
    const bool has_old = record.keeps_old() && staged(index, old_name(index));
    if (!directory) {
      if (has_old) salvage(index);
      return;
    }
    remove_node({directory.get(), temporary_name, record.path});
    const Place place{directory.get(), name_of(record.path), record.path};
    const Node now = place.inspect();

    if (record.in_place) {
      if (now.type == record.old_type && (now.type == Type::directory || now.link_count == 1)) {
        flush(change_metadata(place, record.old_metadata).get(), record.path);
      }
    } else if (!record.keeps_old()) {
      if (!holds_new_node(index, now)) return;
      keep_if_changed(index, place, now);
      remove_node(place);
    } else if (has_old && (!now || holds_new_node(index, now))) {
      keep_if_changed(index, place, now);
      move_node(old_place(index), place);
    } else if (has_old && !record.is_old_node(now) && !is_unchanged(old_place(index).inspect(), now)) {
      salvage(index);
    }
  }

 private:
  Node staged(std::size_t index, const std::string& name) const {
    const auto& record = journal_.records[index];
    const Fd& stage = stages_[record.stage];
    return stage ? inspect_at(stage.get(), name, record.path) : Node();
  }

  Place old_place(std::size_t index) const {
    const auto& record = journal_.records[index];
    return {stages_[record.stage].get(), old_name(index), record.path};
  }

  // A new node that is still in its stage was not published, unless a move between mounts had copied it already.
  bool holds_new_node(std::size_t index, const Node& now) const {
    if (!now || now.type != journal_.records[index].new_type) return false;
    const Node waiting = staged(index, new_name(index));
    return !waiting || waiting.modified_ns == now.modified_ns;
  }

  void keep_if_changed(std::size_t index, const Place& place, const Node& now) {
    // The old node may be back already, by a move between mounts that was interrupted.
    if (!now || now.type == Type::directory || journal_.records[index].is_old_node(now)) return;
    if (has_fingerprint(place, fingerprints_[index])) return;
    rescue_.keep(place, fingerprints_[index].empty() ? "may have been changed since the update wrote it; that version"
                                                     : "was changed after the update wrote it; that version");
  }

  void salvage(std::size_t index) {
    if (journal_.records[index].old_type == Type::directory) return;
    rescue_.keep(
        old_place(index),
        "was not put back, because another program changed it or its directory during the update; the old one");
  }

  const Root& root_;
  const Journal& journal_;
  Rescue& rescue_;
  std::vector<Fd> stages_;
  std::vector<std::string> fingerprints_;
};

}  // namespace

void undo(const Root& root, const Journal& journal, Rescue& rescue) {
  Undo work(root, journal, rescue);
  for (auto index = journal.records.size(); index-- > 0;) work.require_old_node(index);
  for (auto index = journal.records.size(); index-- > 0;) work.take_back(index);
  flush_parents(root, journal);
}

void flush_parents(const Root& root, const Journal& journal) {
  FlushQueue queue;
  for (const auto& path : journal.parents()) queue.add(root.open_physical_directory(path), path);
  queue.drain();
}

}  // namespace mcd::fsops
