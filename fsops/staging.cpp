#include "fsops/staging.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "fsops/error.hpp"
#include "fsops/fingerprints.hpp"
#include "fsops/flush_queue.hpp"
#include "fsops/labels.hpp"
#include "fsops/path.hpp"
#include "fsops/place.hpp"
#include "fsops/space.hpp"

namespace mcd::fsops {
namespace {

using Kind = Step::Kind;
using MountKey = std::pair<std::uint64_t, std::uint64_t>;

MountKey mount_of(const Node& node) { return {node.mount, node.device}; }

// What a transaction will put on one mount.
struct Demand {
  std::string directory;  // An existing one there.
  std::string first_path;
  std::vector<std::uint64_t> sizes;
};

// The nearest directory at or above a path that is on the disk. `known` spares the levels of a deep path a search each.
std::string nearest_directory(const Batch& batch, const std::string& path, std::map<std::string, std::string>& known) {
  if (const auto found = known.find(path); found != known.end()) return found->second;
  const bool exists = batch.on_disk(path).type == Type::directory;
  return known.emplace(path, exists ? path : nearest_directory(batch, parent_of(path), known)).first->second;
}

// As high on the mount as can be, far from the directories that kubelet and systemd read. The root itself is the last
// resort, because ostree makes it immutable.
std::string stage_above(const Batch& batch, const std::string& directory) {
  const auto mount = mount_of(batch.on_disk(directory));
  std::string best = "/";
  for (auto above = directory; above != "/"; above = parent_of(above)) {
    const Node& node = batch.on_disk(above);
    if (mount_of(node) != mount) break;
    if (!node.immutable && batch.type_at(above) == Type::directory) best = above;
  }
  return join(best, stage_name);
}

void check_room(const Root& root, const Demand& demand) {
  const auto space = space_in(root, demand.directory);
  const auto refusal =
      fmt::format("cannot change {}: the file system that holds {}", demand.first_path, demand.directory);
  if (space.is_read_only) throw Error(refusal + " is mounted read-only", EROFS);

  const std::uint64_t block = space.block_size;
  std::uint64_t blocks = 2 + demand.sizes.size() / 32;  // For directories that grow.
  for (const auto size : demand.sizes) blocks += (size + block - 1) / block;
  if (space.bytes < blocks * block) {
    throw Error(fmt::format("{} has {} bytes free, and the update needs {} (No space left on device)", refusal,
                            space.bytes, blocks * block),
                ENOSPC);
  }
  if (space.inodes <= demand.sizes.size()) {
    throw Error(fmt::format("{} has {} inodes free, and the update needs {} (No space left on device)", refusal,
                            space.inodes, demand.sizes.size() + 1),
                ENOSPC);
  }
}

// Starting all the writes before any flush lets the file system commit them together.
void start_flush(FlushQueue& queue, Fd fd, const std::string& path) {
  // This is only a hint: fsync reports whatever goes wrong with the writes.
  if (fd) ::sync_file_range(fd.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  queue.add(std::move(fd), path);
}

// A node of the live tree, with its directory held open.
struct LiveNode {
  Fd directory;
  Place place;

  LiveNode(const Root& root, const std::string& path)
      : directory(root.open_physical_directory(parent_of(path))), place{directory.get(), name_of(path), path} {
    if (!directory) {
      throw Error(fmt::format("cannot read {}: its directory was replaced during the update", path), ENOENT);
    }
  }
};

void link_to(const Place& target, const Place& link) {
  must(fmt::format("make a hard link to {} at", target.path), link.path,
       [&] { return ::linkat(target.directory, target.name.c_str(), link.directory, link.name.c_str(), 0); });
}

}  // namespace

Journal prepare_journal(const Root& root, const Batch& batch, const std::string& journal_directory) {
  Journal journal;
  std::map<MountKey, std::size_t> stage_of;
  std::map<MountKey, Demand> demands;
  std::map<std::string, std::string> nearest;
  const auto demand_at = [&](const std::string& directory, const std::string& path) {
    return demands.try_emplace(mount_of(batch.on_disk(directory)), Demand{directory, path, {}}).first;
  };

  for (const auto& item : batch.items()) {
    const auto& step = item.step;
    const auto directory =
        nearest_directory(batch, step.kind == Kind::set_metadata ? step.path : parent_of(step.path), nearest);
    auto& [mount, demand] = *demand_at(directory, step.path);
    if (stage_of.try_emplace(mount, journal.stages.size()).second) {
      constexpr std::uint64_t bytes_of_a_fingerprint = 40;
      if (journal.stages.empty()) demand.sizes.push_back(batch.items().size() * bytes_of_a_fingerprint);
      journal.stages.push_back(stage_above(batch, directory));
    }
    const bool linked = step.kind == Kind::carry && mount_of(batch.on_disk(step.source)) == mount;
    if (item.after != Type::absent && !linked) demand.sizes.push_back(item.after == Type::directory ? 1 : item.bytes);
    journal.records.push_back({
        .in_place = step.kind == Kind::set_metadata,
        .stage = stage_of.at(mount),
        .new_type = item.after,
        .old_type = item.before.type,
        .old_metadata = item.before.metadata,
        .old_size = item.before.size,
        .old_modified_ns = item.before.modified_ns,
        .path = step.path,
    });
  }
  demand_at(nearest_directory(batch, journal_directory, nearest), journal_directory)
      ->second.sizes.push_back(encode_journal(journal).size());
  for (const auto& [mount, demand] : demands) check_room(root, demand);
  return journal;
}

void fill_stages(const Root& root, const Batch& batch, const Journal& journal) {
  std::vector<Fd> stages;
  std::vector<Fd> parents;
  for (const auto& path : journal.stages) {
    LiveNode stage(root, path);
    // A stage with no journal holds nothing that is needed: ostree copies one along with /etc.
    remove_recursively(stage.place);
    create_directory(stage.place, owned_by_us(0700));
    parents.push_back(std::move(stage.directory));
  }
  stages = open_stages(root, journal);

  const Labels labels(root);
  FlushQueue queue;
  std::map<std::string, std::size_t> staged;  // The record that made each path.
  const auto place_of = [&](std::size_t i) {
    return Place{stages[journal.records[i].stage].get(), new_name(i), journal.records[i].path};
  };
  std::vector<std::string> fingerprints(journal.records.size());
  const auto flushed_later = journal.parents();
  for (std::size_t i = 0; i < journal.records.size(); ++i) {
    const auto& record = journal.records[i];
    const auto& step = batch.items()[i].step;
    const int stage = stages[record.stage].get();
    if (record.keeps_old()) {
      start_flush(queue, duplicate_node(LiveNode(root, step.path).place, {stage, old_name(i), step.path}), step.path);
    }
    if (!record.stages_new()) continue;

    const Place place = place_of(i);
    Fd made;
    if (step.kind == Kind::write) {
      made = create_file(place, step.content, step.metadata);
    } else if (step.kind == Kind::symlink) {
      create_link(place, step.source, step.metadata);
    } else if (step.kind == Kind::make_directory) {
      made = create_directory(place, step.metadata);
    } else if (step.kind == Kind::hard_link && step.may_copy) {
      made = duplicate_node(place_of(staged.at(step.source)), place);
    } else if (step.kind == Kind::hard_link) {
      link_to(staged.contains(step.source) ? place_of(staged.at(step.source)) : LiveNode(root, step.source).place,
              place);
    } else {
      made = (step.kind == Kind::carry ? duplicate_node : copy_node)(LiveNode(root, step.source).place, place);
      if (step.uses_metadata) made = change_metadata(place, step.metadata);
    }
    const bool fresh = step.kind == Kind::write || step.kind == Kind::symlink || step.kind == Kind::make_directory;
    if (fresh || step.relabel) labels.apply(place, step.path);
    // A new directory that gets entries is flushed with them, before the commit.
    if (record.new_type != Type::directory || !flushed_later.contains(step.path)) {
      start_flush(queue, std::move(made), step.path);
    }
    staged.emplace(step.path, i);
    if (step.kind == Kind::write) {
      fingerprints[i] = fingerprint_of(step.content);
    } else if (step.kind == Kind::hard_link && staged.contains(step.source)) {
      fingerprints[i] = fingerprints[staged.at(step.source)];
    } else if (record.new_type != Type::directory) {
      fingerprints[i] = fingerprint_of(place.inspect());
    }
  }
  if (!stages.empty()) {
    const Place place{stages[0].get(), fingerprints_name, join(journal.stages[0], fingerprints_name)};
    start_flush(queue, create_file(place, encode_fingerprints(fingerprints), owned_by_us(0600)), place.path);
  }
  queue.drain();
  for (std::size_t i = 0; i < stages.size(); ++i) {
    flush(stages[i].get(), journal.stages[i]);
    flush(parents[i].get(), parent_of(journal.stages[i]));
  }
}

std::vector<Fd> open_stages(const Root& root, const Journal& journal) {
  std::vector<Fd> stages;
  for (const auto& path : journal.stages) {
    stages.push_back(root.open_physical_directory(path));
    if (!stages.back()) continue;
    const Metadata metadata = inspect_at(stages.back().get(), "", path).metadata;
    if (metadata.uid != ::geteuid() || (metadata.mode & 0022U) != 0) {
      throw Error(fmt::format("cannot use {}: another user can write to it", path), EPERM);
    }
  }
  return stages;
}

void remove_stages(const Root& root, const Journal& journal) {
  for (const auto& path : journal.stages) {
    const Fd parent = root.open_physical_directory(parent_of(path));
    if (!parent) continue;
    remove_recursively({parent.get(), name_of(path), path});
    // Also when the stage is gone already: whoever removed it may have died before the flush.
    flush(parent.get(), parent_of(path));
  }
}

}  // namespace mcd::fsops
