#include "daemon/plan/target.hpp"

#include "rendering/delta.hpp"
#include "rendering/encoding.hpp"

namespace mcd::plan {

Config parse_config(std::string_view bytes, const std::string& source, const rendering::ParseOptions& options) {
  return std::make_shared<const rendering::MachineConfig>(rendering::parse_machine_config(bytes, source, options));
}

bool same_content(const Config& a, const Config& b) {
  return a == b || (a->name == b->name && rendering::delta_between(*a, *b).is_empty());
}

bool same_content(const Target& a, const Target& b) { return a.image == b.image && same_content(a.config, b.config); }

std::string digest_of(const Target& target) { return rendering::sha256_hex(target.config->json + target.image); }

}  // namespace mcd::plan
