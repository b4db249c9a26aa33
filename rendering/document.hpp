#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

namespace mcd::rendering {

inline constexpr std::size_t max_input_bytes = std::size_t{64} << 20;

// Members that a later one with their key has replaced. Each has the line of that one.
using Replaced = std::vector<Value>;

// Every document in JSON or YAML text, with the items of a List or an array in its place. Throws ConfigError with the
// bare cause, and LineError where a line is at fault. A duplicate key is such a fault, unless the caller takes
// `replaced`.
std::vector<Value> parse_documents(std::string_view bytes, Replaced* replaced = nullptr);

// For a caller that looks for words with no parsing. Invalid UTF-16 stays as it is, for parse_documents to refuse.
std::string as_utf8(std::string bytes);

// The one object among those. `source` names the text in messages. With a `kind`, objects that declare another kind are
// passed over, and with a `name`, those of another name. Throws ConfigError.
Value parse_object(std::string_view bytes, std::string_view source, std::string_view kind = {},
                   std::string_view name = {});
// The same, for a caller that needs no lines.
nlohmann::json parse_document(std::string_view bytes, std::string_view source, std::string_view kind = {});

// Whether that would have to choose among objects of the kind. False for text that it cannot read.
bool holds_several(std::string_view bytes, std::string_view kind);

}  // namespace mcd::rendering
