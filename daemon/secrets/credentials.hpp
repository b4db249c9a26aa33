#pragma once

#include <string_view>
#include <vector>

namespace mcd::secrets {

// In a message, a plain word after a colon goes on with the sentence: "invalid username/password: unauthorized".
enum class Reading { any_text, message };

// What has the shape of a credential: a password hash, an SSH key, a URL's password, or the value of a setting named
// like a password or token.
std::vector<std::string_view> credentials_in(std::string_view text, Reading reading = Reading::any_text);

// A short one of lower-case letters, but for the first character.
bool is_plain_word(std::string_view word);

}  // namespace mcd::secrets
