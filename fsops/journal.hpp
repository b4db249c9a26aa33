#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fsops/node.hpp"

namespace mcd::fsops {

// The hidden directory, one on each mount, that holds new nodes until they are published and old ones after.
inline constexpr const char* stage_name = ".mcd-agent-stage";

// All that undoing a transaction needs. docs/reliability.md gives the format.
struct Journal {
  struct Record {
    bool in_place = false;  // Only the owner and mode change.
    std::size_t stage = 0;
    Type new_type = Type::absent;
    Type old_type = Type::absent;
    Metadata old_metadata;
    std::uint64_t old_size = 0;
    std::int64_t old_modified_ns = 0;
    std::string path;
    bool operator==(const Record&) const = default;

    bool keeps_old() const { return !in_place && old_type != Type::absent; }
    bool is_old_node(const Node& node) const {
      return node.type == old_type &&
             (node.type == Type::directory || (node.size == old_size && node.modified_ns == old_modified_ns));
    }
    bool stages_new() const { return !in_place && new_type != Type::absent; }
  };

  std::vector<std::string> stages;
  std::vector<Record> records;
  bool operator==(const Journal&) const = default;

  // The directories whose entries change.
  std::set<std::string> parents() const;
};

// The names, in its stage, of the nodes of one record.
inline std::string new_name(std::size_t record) { return "new-" + std::to_string(record); }
inline std::string old_name(std::size_t record) { return "old-" + std::to_string(record); }

std::string encode_journal(const Journal& journal);
// Throws Error with the bare cause.
Journal decode_journal(std::string_view text);

}  // namespace mcd::fsops
