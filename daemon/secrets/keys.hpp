#pragma once

#include <set>
#include <string>
#include <string_view>

// The two kinds of secret that can be recognised for certain, so that a command may refuse or delete on their account.
namespace mcd::secrets {

// The values with which a pull secret logs in. Text that is not JSON is one such value as a whole.
std::set<std::string> logins_of_pull_secret(std::string_view text);
// Anywhere in the text, such as in a script that writes one.
bool holds_pull_secret(std::string_view text);
bool holds_private_key(std::string_view text);

}  // namespace mcd::secrets
