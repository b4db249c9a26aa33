#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rendering/change.hpp"

namespace mcd::rendering {

struct Origin;
struct Place;

// Under an `error` someone refuses a config that a node can still read, and may have lived with for years. Under a
// `fatal` one it cannot be read.
enum class Severity { fatal, error, warning, note };

// Errors come first, each named after who refuses.
enum class Rule {
  syntax,
  schema,
  object,
  ignition,
  controller,
  node,
  redacted,
  reconcile,
  unknown_key,
  suspect,
  overridden,
  no_effect,
  content,
  passed_over,
  note,
};

struct RuleText {
  const char* name;
  const char* purpose;
};

RuleText text_of(Rule rule);
Severity severity_of(Rule rule);
const char* to_string(Severity severity);

// What is wrong with a config, and where. It never quotes a file's contents, a URL, a key or a password hash.
struct Diagnostic {
  Rule rule = Rule::note;
  Severity severity = severity_of(rule);
  std::string file;
  std::uint32_t line = 0;  // 0 when it is about no line.
  std::string cause;
  std::string location;  // Such as "spec.config.storage.files[3].path".
  std::string entry;     // The path or name of the nearest list entry that has one.

  const Origin* origin = nullptr;  // Null when it is about no one MachineConfig, or has outlived it.
  std::uint32_t serial = 0;        // Of the value, or of the nearest one above it when `is_missing`.
  bool is_missing = false;
  // A cluster takes it, and it can hardly be meant, so a person's own command refuses to introduce it.
  bool is_mistake = false;
  // The path of a file that stops the kubelet or CRI-O. A cluster and a node both take it, so only the gate does not.
  std::string stops_node;
  std::string declared;  // What was written there, or a digest of it, to know it again in another config.

  // These three are of a flaw: an entry that cannot be carried out as written, and that a node may already live with.
  std::string consequence;  // Of living with it.
  std::string remedy;
  std::vector<Change> parts;  // Those that cause it on a node. With none, the config has it by itself.

  bool is_fatal() const { return severity == Severity::fatal; }
  bool is_error() const { return severity <= Severity::error; }
  // A redacted config is never applied, but what is left of it can be merged and compared.
  bool stops_comparison() const { return is_error() && rule != Rule::redacted; }
  // Whether both say the same of the same field, each in its own config.
  bool repeats(const Diagnostic& other) const;

  // "<file>:<line>"
  std::string where() const;
  // "storage.files[].mode (in "/etc/motd"): <cause>". An index would mislead once lists are merged.
  std::string message() const;
  // "<file>: <location> (in <entry>): <cause>", for a config that stands alone.
  std::string text() const;
};

// Takes each once, although several checks and several pools may come upon it, and only so many for one MachineConfig.
class Diagnostics {
 public:
  void add(Diagnostic diagnostic);
  void add(Rule rule, std::string_view file, std::uint32_t line, std::string cause);
  void add(Rule rule, const Place& place, std::string cause);

  // What has been added is dropped, and is not taken again.
  void forget_from(std::size_t count);
  const std::vector<Diagnostic>& all() const { return all_; }
  // It grows with each fatal one that is offered, taken or not.
  std::size_t fatal_count() const { return fatal_count_; }

 private:
  std::vector<Diagnostic> all_;
  std::map<std::string, std::size_t> index_;
  std::map<std::pair<const Origin*, Severity>, std::size_t> counts_;
  std::size_t fatal_count_ = 0;
};

}  // namespace mcd::rendering
