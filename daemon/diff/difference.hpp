#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/plan.hpp"

// What differs at a path, content included. Secrets are withheld here, so that no printer can reveal one.
namespace mcd::diff {

enum class Secrets { withhold, show };

// One of two versions of a path.
struct Version {
  plan::Entry entry;
  std::string source;  // A config's name, or "node".
  std::string owner;   // "user:group"
  std::uint64_t size = 0;
  bool is_secret = false;
  bool is_read = true;  // False for a file too large for that.
};

// In a partial copy of a node, owners and the modes of directories mean nothing.
enum class Tree { node, partial_copy };

Version version_in(const rendering::MachineConfig& config, const plan::Entry& entry);
Version version_on_disk(const fsops::Root& root, const std::string& physical, const plan::Entry& wanted, Tree tree);

// What may be told of a version.
struct Summary {
  std::string type = "absent";  // Or "file", "directory", "link", "hard-link" or "special".
  std::string mode;             // Empty where there is none, as are the others.
  std::string owner;
  std::string target;
  std::optional<std::uint64_t> size;
  std::string sha256;
  bool operator==(const Summary&) const = default;
};

// Without the size and the hash, which can give a secret away.
Summary summary_of(const Version& version);

struct PathDifference {
  // Of redacted contents, `redacted` are known to differ, and `unknown` may or may not.
  enum class Content { same, text, binary, too_large, withheld, redacted, unknown };
  std::string path;
  Summary before;
  Summary after;
  Content content = Content::same;
  std::string diff;  // Unified, with its header. Only for text.
};

// "same", "text", "binary", "too-large", "withheld", "redacted" or "unknown".
std::string_view to_string(PathDifference::Content content);

// Valid UTF-8 with no NUL.
bool is_text(std::string_view bytes);

// Whether a redaction leaves open if their contents differ.
bool is_undecided(const Version& before, const Version& after);

// Unset when nothing shows that the two differ.
std::optional<PathDifference> difference_of(const std::string& path, const Version& before, const Version& after,
                                            Secrets secrets);

// From the config to the node, for each path of a validation's findings.
std::vector<PathDifference> drift_differences(const fsops::Root& root, const plan::Plan& plan, Secrets secrets,
                                              Tree tree = Tree::node);

}  // namespace mcd::diff
