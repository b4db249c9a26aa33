#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mcd::fsops {

enum class Type { absent, file, directory, link, special };

std::string_view to_string(Type type);

struct Metadata {
  std::uint32_t mode = 0644;  // Permission and special bits, without the type.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  bool operator==(const Metadata&) const = default;
};

// `mode`, owned by the user that runs this process.
Metadata owned_by_us(std::uint32_t mode);

// What is at a path. A link is described, not followed.
struct Node {
  Type type = Type::absent;
  Metadata metadata;
  std::string target;  // Of a link.
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t mount = 0;
  std::uint32_t link_count = 0;
  bool immutable = false;  // chattr +i or +a.

  explicit operator bool() const { return type != Type::absent; }
};

// Whether two looks at a path found the same node, with no write in between.
bool is_unchanged(const Node& before, const Node& after);

// An empty `name` means the descriptor itself. `path` is only for messages.
Node inspect_at(int directory, const std::string& name, std::string_view path);

}  // namespace mcd::fsops
