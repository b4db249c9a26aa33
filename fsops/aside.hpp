#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fsops/batch.hpp"
#include "fsops/place.hpp"

namespace mcd::fsops {

// Holds what is not worth copying to the store's mount, at the top of the mount that it is on.
inline constexpr const char* annex_name = ".mcd-agent-edits";

// The store for nodes that were about to be overwritten or deleted. It has numbered sets, each of which mirrors the
// tree. A node in an annex has a link to it in the store.
class Aside {
 public:
  struct Copy {
    std::uint64_t set = 0;
    std::string path;      // Where the node was.
    std::string location;  // Where it is now.
    std::uint64_t size = 0;

    // The store itself, or an annex.
    std::string store() const;
  };

  // All that this object keeps goes into one new set, as far as the paths allow.
  Aside(const Root& root, std::string_view directory);

  // Adds the steps that keep the node at `physical` under the name `path`.
  Copy keep(Batch& batch, const std::string& path, const std::string& physical);
  // These two keep a node at once, and leave it in its place. The copy is on stable storage when they return.
  Copy keep(const Place& place);
  // `path` must hold something other than a directory.
  Copy keep(std::string_view path);

  // Oldest first.
  std::vector<Copy> list() const;
  // When a set was last added to, in seconds.
  std::int64_t time_of(std::uint64_t set) const;
  void remove(const Copy& copy) const;
  // Removes the copies that `surplus_among` names.
  void prune() const;

 private:
  struct Spot {
    Copy copy;
    std::string store;  // The store itself, or an annex.
    bool is_linked = false;
  };

  std::string entry_of(const Copy& copy) const;
  Spot choose(const std::string& path, const std::string& physical, const Node& node,
              const std::function<Type(const std::string&)>& type_at);
  void find_copies(std::uint64_t set, const std::string& path, std::vector<Copy>& found) const;

  const Root& root_;
  std::string directory_;
  std::uint64_t set_ = 0;  // 0 until something is kept.
  std::uint64_t copied_bytes_ = 0;
};

inline constexpr std::size_t most_copies_of_a_path = 10;
inline constexpr std::uint64_t most_bytes_of_older_copies = std::uint64_t{64} << 20;

// Of `copies`, which are oldest first, those that are past a bound. A path's newest copy never is.
std::vector<Aside::Copy> surplus_among(const std::vector<Aside::Copy>& copies);

// Zero-padded, so that names sort by number.
std::string sequence_name(std::uint64_t number);
// 0 for a name that is none.
std::uint64_t sequence_number(const std::string& name);

}  // namespace mcd::fsops
