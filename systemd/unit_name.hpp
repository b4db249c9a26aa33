#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mcd::systemd {

// A valid unit name: "prefix.type", the template "prefix@.type" or the instance "prefix@instance.type". It holds no
// slash and is never "." or "..", so it is safe as a path component.
struct UnitName {
  enum class Kind { plain, pattern, instance };

  static std::optional<UnitName> parse(std::string_view text);

  std::string text() const;
  bool is_template() const { return kind == Kind::pattern; }
  bool is_instance() const { return kind == Kind::instance; }
  // The name of this instance's template.
  std::string template_text() const { return prefix + "@." + type; }
  std::optional<UnitName> with_instance(const std::string& other) const;
  // Mounts, slices and the like are named after what they manage.
  bool may_have_aliases() const;

  Kind kind = Kind::plain;
  std::string prefix;
  std::string instance;
  std::string type;
};

}  // namespace mcd::systemd
