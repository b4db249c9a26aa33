#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace mcd::rendering {

inline constexpr std::size_t max_input_bytes = std::size_t{64} << 20;

// The one object in JSON or YAML text, also when a List or a multi-document file wraps it. `source` names the text in
// messages. With a `kind`, objects that declare another kind are passed over. Throws ConfigError.
nlohmann::json parse_document(std::string_view bytes, std::string_view source, std::string_view kind = {});

}  // namespace mcd::rendering
