#pragma once

#include <string_view>
#include <vector>

namespace mcd::secrets {

// The words of a line that look generated, in hex, base32, base64 or as a UUID. A digest or an identifier looks the
// same, so one is left out only where the line says that it is that.
std::vector<std::string_view> tokens_in(std::string_view line);

// Hex digits, or a UUID.
bool could_be_an_identifier(std::string_view word);
// As "machine-id", "rootUUID" and "image.sha256" do.
bool names_an_identifier(std::string_view name);

}  // namespace mcd::secrets
