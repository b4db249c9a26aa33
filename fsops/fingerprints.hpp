#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fsops/place.hpp"

// What tells a node that a transaction published from one that someone has changed since. Older releases must be able
// to recover the journal, so these are a file of their own in the first stage: one line for each of its records.
namespace mcd::fsops {

inline constexpr const char* fingerprints_name = "fingerprints";

// Of a file's content or a link's target.
std::string fingerprint_of(std::string_view content);
// Of a file that may be too large to read.
std::string fingerprint_of(const Node& node);
// False for an empty fingerprint.
bool has_fingerprint(const Place& place, const std::string& fingerprint);

std::string encode_fingerprints(const std::vector<std::string>& fingerprints);
// Always `count` of them. One that is not known is empty.
std::vector<std::string> load_fingerprints(const Fd& stage, std::size_t count);

}  // namespace mcd::fsops
