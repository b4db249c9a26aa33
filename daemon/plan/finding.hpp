#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/entry.hpp"
#include "daemon/plan/writers/last_write.hpp"
#include "fsops/labels.hpp"
#include "fsops/root.hpp"

namespace mcd::plan {

// One way in which the node differs from a config. No field ever holds file content.
struct Finding {
  enum class Severity {
    degrade,
    strict,  // Upstream ignores it, so it degrades a node only with --strict.
    warn,    // The drift policy allows it.
    repair,  // The drift policy asks for it to be put right.
  };
  std::string path;  // As the config spells it; empty for the OS.
  std::string kind;
  std::string expected;
  std::string found;
  std::string message;
  std::string unit;
  Severity severity = Severity::degrade;
  bool is_from_image = false;  // The path holds what the config that is built into the running OS puts there.
  std::string physical;
  std::optional<LastWrite> change;  // Only a validation sets it, and not for the OS.
};

std::string_view to_string(Finding::Severity severity);

// "uid:gid"
std::string numeric_owner(const fsops::Metadata& metadata);

struct Comparison {
  fsops::Node node;
  std::vector<Finding> findings;
  bool data_differs = false;  // Not only the mode, the owner or the label.
  bool label_differs = false;

  bool only_label_differs() const { return label_differs && !data_differs && findings.size() == 1; }
};

// Lets comparisons that follow each other in one directory open it only once.
class LastDirectory {
 public:
  // Valid until the next call. Empty when the directory is missing.
  const fsops::Fd& open(const fsops::Root& root, std::string physical);

 private:
  std::string physical_;
  fsops::Fd fd_;
};

// Every difference between an entry and what is at its physical path. Throws when that cannot be read.
// SELinux labels are compared only with `labels`.
Comparison compare(const fsops::Root& root, const std::string& physical, const Entry& entry,
                   const fsops::Labels* labels = nullptr, LastDirectory* last = nullptr);

}  // namespace mcd::plan
