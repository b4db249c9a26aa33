#pragma once

#include <string>
#include <string_view>

// Text that a config appends to a file whose other content is the node's own. Others may append after it.
namespace mcd::plan {

// Text that someone has commented out does not count.
bool has_appended(std::string_view content, std::string_view text);

// `now` takes the place of what the previous config appended, or else goes at the end. Either may be empty.
std::string with_appended(std::string content, std::string_view before, std::string_view now);

}  // namespace mcd::plan
