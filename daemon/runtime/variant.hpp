#pragma once

#include <type_traits>
#include <variant>

namespace mcd {

template <typename... Kinds, typename Variant>
bool is(const Variant& value) {
  return (std::holds_alternative<Kinds>(value) || ...);
}

template <typename Kind, typename... Kinds>
inline constexpr bool is_among = (std::is_same_v<Kind, Kinds> || ...);

}  // namespace mcd
