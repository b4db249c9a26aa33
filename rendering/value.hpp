#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mcd::rendering {

struct IgnitionVersion {
  int major = 3;
  int minor = 5;

  bool at_least(int wanted_major, int wanted_minor) const {
    return major > wanted_major || (major == wanted_major && minor >= wanted_minor);
  }
};

// Whose reading of a config counts, in the few cases where they differ.
enum class Dialect {
  stored,   // That of a node's records and of the daemon: a key has one spelling, and references are not followed.
  machine,  // Ignition's, for a config that a person gives to a machine.
  cluster,  // The render controller's, which follows no references either.
};

// The MachineConfig that a value comes from.
struct Origin {
  std::string file;
  std::string config;
  Dialect dialect = Dialect::stored;
  IgnitionVersion version;    // As written. The values are translated to spec 3.
  bool is_generated = false;  // By OpenShift's controllers, not by a person.
  bool is_base = false;
  // No cluster hands it out, so it means all that it means to Ignition: references, remote sources, `append` and more.
  bool is_for_one_machine = false;
  const Origin* outer = nullptr;                 // The MachineConfig that embeds this config, at any depth.
  std::vector<std::uint32_t> placeholder_lines;  // Sorted.

  const Origin& whole() const { return outer != nullptr ? *outer : *this; }
};

struct Place {
  const Origin* origin = nullptr;
  std::uint32_t line = 0;    // A member starts at its key.
  std::uint32_t serial = 0;  // Tells an origin's values apart, also on one line.
  std::uint32_t index = 0;   // Of an item, in its list as that was written.
};

// OpenShift's sanitizer for must-gathers replaces every `contents` with {"_REDACTED": "...", "length": N}.
inline constexpr const char* redaction_key = "_REDACTED";

// A JSON or YAML value that knows where it was written, and goes on knowing that through translation and merging.
struct Value {
  // A `fraction` is any number that is no 64-bit integer, and has its JSON form in `text`.
  enum class Type : std::uint8_t { absent, flag, number, fraction, text, list, object };
  Type type = Type::absent;
  bool is_merged = false;  // Several configs have a part in it.
  std::string key;         // Of a member.
  std::string text;
  std::int64_t number = 0;  // Also a flag's.
  std::vector<Value> items;
  Place place;

  explicit operator bool() const { return type != Type::absent; }
  bool is_true() const { return type == Type::flag && number != 0; }
  bool is_false() const { return type == Type::flag && number == 0; }
  bool is_container() const { return type == Type::list || type == Type::object; }
  bool is_redacted() const { return static_cast<bool>((*this)[redaction_key]); }

  // An absent value for a member that is not there.
  const Value& operator[](std::string_view name) const;
  Value* find(std::string_view name);
  // The items of a member, to change them.
  std::span<Value> items_of(std::string_view name);
  // Adds or replaces a member, which is placed where this is unless it has a place.
  Value& set(std::string_view name, Value member);
  // Removes a member, and returns it.
  Value take(std::string_view name);
};

Value make_flag(bool flag);
Value make_number(std::int64_t number);
// Whole numbers become integers, as they do in Kubernetes, so that 420.0 is a valid mode.
Value make_real(double number);
Value make_text(std::string_view text);

// Gives the whole tree to that origin. With a `line`, all of it lies there.
void adopt(Value& value, const Origin& origin, std::uint32_t line = 0);

// Of a Kubernetes object.
inline const std::string& name_of(const Value& object) { return object["metadata"]["name"].text; }

nlohmann::json json_from(const Value& value);
// Compact, with sorted keys.
std::string json_text_of(const Value& value);

}  // namespace mcd::rendering
