#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rendering/field.hpp"
#include "rendering/machine_config.hpp"

// From a spec that conforms to spec 3 to a MachineConfig. The readers check what they read, report who would refuse it,
// and leave out each entry that has a fatal error.
namespace mcd::rendering {

inline constexpr std::size_t max_decoded_bytes = std::size_t{256} << 20;
inline constexpr std::size_t max_name_bytes = 255;

// What the readers share.
struct Reading {
  MachineConfig& config;
  bool is_part = false;  // Only the checks are wanted, so nothing is decompressed.
  std::size_t decoded_bytes = 0;
};

void read_spec(const Field& spec, const Field& ignition, Reading& reading);
// Reports what Ignition and the render controller refuse in a config that is yet to be merged. What only a node refuses
// may still be overridden.
void check_part(const Field& spec, const Field& ignition);

void read_units(const Field& units, Reading& reading);
// After the units, whose paths no entry may take.
void read_storage(const Field& storage, Reading& reading);
void read_users(const Field& users, Reading& reading);
void read_groups(const Field& groups, Reading& reading);
std::optional<std::uint32_t> read_mode(const Field& mode, const std::string& path, bool is_file, Reading& reading);

// Checks anything that has a source, and returns the bytes of a sound data: URL. `severity` is fatal where a node needs
// those bytes.
std::optional<std::string> check_resource(const Field& resource, Severity severity);
// Decoded and decompressed, with a wrong hash added to the config's. Empty for a source that was not fetched.
std::string read_contents(const Field& contents, Reading& reading);
// The same, from the bytes that its source holds.
std::string unpack_contents(const Field& contents, std::string packed, Reading& reading);
// In lower case; empty for text that has none.
std::string scheme_of(std::string_view url);
// Unset for contents that are not redacted.
RedactedLength redacted_length(const Field& contents);

// Each returns whether the field passes.
bool check_url(const Field& url, std::string_view schemes, Severity severity = Severity::error);
// Absolute, and in its simplest form.
bool check_path(const Field& path, Severity severity = Severity::error);
// For what ends up in a system call or in argv, where a NUL would cut it short.
bool check_no_nul(const Field& text);

// Without empty components, "." and "..". A relative path starts at the root.
std::string simplest_path(std::string_view path);
// About a field that can be read all the same, for MachineConfig's lists.
Diagnostic flaw_in(const Field& field, Rule rule, std::string_view cause);

}  // namespace mcd::rendering
