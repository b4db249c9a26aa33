#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/document.hpp"
#include "rendering/error.hpp"
#include "rendering/value.hpp"

namespace mcd::rendering {

inline constexpr std::size_t max_depth = 100;
inline constexpr std::size_t max_nodes = 2'000'000;

// Text that is not well-formed. The message reads "line <N>: <cause>".
class LineError : public ConfigError {
 public:
  LineError(std::size_t number, std::string bare_cause);
  std::size_t line;
  std::string cause;
};

LineError duplicate_key(const Value& member);

// The size of a tree. Keys count as nodes.
struct Extent {
  std::size_t nodes = 0;
  std::size_t text_bytes = 0;
  std::size_t depth = 0;

  // Throws ConfigError with the bare cause once the sum is past a limit.
  void grow(const Extent& more);
};

Extent extent_of(const Value& value);

// Turns a parser's events into trees, under the same limits for JSON and YAML. Members are sorted by their keys. Throws
// ConfigError with the bare cause, or LineError for an earlier line.
class TreeBuilder {
 public:
  explicit TreeBuilder(Replaced* replaced) : replaced_(replaced) {}

  // Where the next event starts.
  void set_line(std::size_t line) { line_ = static_cast<std::uint32_t>(line); }
  void open(Value::Type type);
  // The finished container, which the caller then adds.
  Value close();
  void key(std::string name);
  // YAML's `<<`: the next value lends its members to the open mapping.
  void merge_key() { open_.back().merging = true; }
  void add(Value value);
  // Counts a value against the limits. A container is counted as it is built; anything else, before it is added.
  void count(const Value& value);

  bool wants_key() const;
  bool between_documents() const { return open_.empty() && !documents_.empty(); }
  std::vector<Value> take_documents() { return std::move(documents_); }

 private:
  struct Container {
    Value value;
    bool has_key = false;  // The last member awaits its value.
    bool merging = false;
    std::vector<Value> lenders;
  };

  void settle_duplicates(std::vector<Value>& members);

  Replaced* replaced_;
  std::uint32_t line_ = 0;
  std::vector<Container> open_;
  std::vector<Value> documents_;
  Extent used_;
};

// Every document in UTF-8 text. Both throw ConfigError, and LineError where a line is at fault.
enum class Comments { allow, refuse };
std::vector<Value> read_json(std::string_view text, Comments comments = Comments::allow, Replaced* replaced = nullptr);
std::vector<Value> read_yaml(std::string_view text, Replaced* replaced = nullptr);

// Types an unquoted YAML scalar as Kubernetes does: 0644 is octal, and yes is true.
Value resolve_plain_scalar(std::string_view text);

}  // namespace mcd::rendering
