#include "systemd/unit_name.hpp"

#include <algorithm>
#include <array>

namespace mcd::systemd {
namespace {

constexpr std::size_t longest_name = 255;
constexpr std::array<std::string_view, 6> aliased_types{"service", "socket", "target", "device", "timer", "path"};
constexpr std::array<std::string_view, 5> other_types{"mount", "automount", "swap", "slice", "scope"};

bool is_among(const auto& types, std::string_view type) { return std::ranges::find(types, type) != types.end(); }

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view(":-_.\\@").find(c) != std::string_view::npos;
}

}  // namespace

std::optional<UnitName> UnitName::parse(std::string_view text) {
  const auto dot = text.rfind('.');
  if (text.size() > longest_name || dot == std::string_view::npos) return {};
  const auto stem = text.substr(0, dot);
  const auto type = text.substr(dot + 1);
  if (!is_among(aliased_types, type) && !is_among(other_types, type)) return {};
  if (stem.empty() || stem.front() == '@' || !std::ranges::all_of(stem, is_name_character)) return {};

  const auto at = stem.find('@');
  UnitName name{.prefix = std::string(stem.substr(0, at)), .type = std::string(type)};
  if (at != std::string_view::npos) {
    name.instance = stem.substr(at + 1);
    name.kind = name.instance.empty() ? Kind::pattern : Kind::instance;
  }
  return name;
}

std::string UnitName::text() const { return prefix + (kind == Kind::plain ? "" : "@") + instance + "." + type; }

std::optional<UnitName> UnitName::with_instance(const std::string& other) const {
  return parse(prefix + "@" + other + "." + type);
}

bool UnitName::may_have_aliases() const { return is_among(aliased_types, type); }

}  // namespace mcd::systemd
