#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fsops/root.hpp"

// A root's own users and groups. NSS would answer for this process's root instead.
namespace mcd::plan {

struct Account {
  std::uint32_t id = 0;
  std::uint32_t group = 0;  // A user's primary group.
};

std::optional<Account> find_user(const fsops::Root& root, std::string_view name);
std::optional<Account> find_group(const fsops::Root& root, std::string_view name);
// Empty for an ID that has no name.
std::string user_name(const fsops::Root& root, std::uint32_t id);

inline constexpr const char* shadow_path = "/etc/shadow";

// The day since 1970, as usermod has it: that of SOURCE_DATE_EPOCH, if an image build sets that.
std::uint32_t today();

}  // namespace mcd::plan
