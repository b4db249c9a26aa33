#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rendering/error.hpp"
#include "rendering/field.hpp"
#include "rendering/machine_config.hpp"

// The readers of an Ignition config's sections. Each takes a document that conforms to its schema, and throws
// ConfigError.
namespace mcd::rendering {

inline constexpr std::size_t max_decoded_bytes = std::size_t{256} << 20;
inline constexpr std::size_t max_name_bytes = 255;

struct IgnitionVersion {
  int major = 0;
  int minor = 0;

  bool at_least(int wanted_major, int wanted_minor) const {
    return major > wanted_major || (major == wanted_major && minor >= wanted_minor);
  }
  // Spec 2 lets a later entry replace an earlier one; in spec 3 that is an error.
  bool allows_repeats() const { return major == 2; }
};

// What the readers share.
struct Reading {
  IgnitionVersion version;
  MachineConfig& config;
  Remarks& remarks;
  std::size_t decoded_bytes = 0;
};

Objection objection_to(const Field& field, std::string_view path, std::string message);

IgnitionVersion read_version(const Field& ignition);
void read_ignition(const Field& ignition, Reading& reading);
// All but the stored form, from a MachineConfig that has a spec.config. It makes `object` conform. Messages name fields
// as the input has them, which for a config that was `bare` is without "spec.config".
void read_object(nlohmann::json& object, bool bare, Reading& reading);

void read_units(const Field& units, Reading& reading);
// After the units, whose paths no entry may take.
void read_storage(const Field& storage, Reading& reading);
void read_users(const Field& users, Reading& reading);

// Decoded, decompressed and verified.
std::string read_contents(const Field& contents, std::string_view path, Reading& reading);
std::optional<std::uint32_t> read_mode(const Field& mode, std::string_view path, Reading& reading);

}  // namespace mcd::rendering
