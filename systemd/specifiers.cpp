#include "systemd/specifiers.hpp"

#include <sys/utsname.h>

namespace mcd::systemd {
namespace {

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

std::optional<std::string> os_release_field(View& view, const std::string& key) {
  auto text = view.read("/etc/os-release");
  if (!text) text = view.read("/usr/lib/os-release");
  if (!text) return {};
  const auto start = ("\n" + *text).rfind("\n" + key + "=");
  if (start == std::string::npos) return "";
  auto value = first_line(text->substr(start + key.size() + 1));
  std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
  return value;
}

utsname kernel() {
  utsname names{};
  uname(&names);
  return names;
}

// A pod may have a host name of its own, so the root's comes first.
std::string host_name(View& view) {
  const auto name = first_line(view.read("/etc/hostname").value_or(""));
  return name.empty() ? kernel().nodename : name;
}

std::string architecture() {
  std::string machine = kernel().machine;
  if (machine == "x86_64") return "x86-64";
  if (machine == "aarch64") return "arm64";
  if (machine == "ppc64le") return "ppc64-le";
  return machine;
}

// %b is left out: a link that is named after one boot means nothing in the next.
std::optional<std::string> value_of(char specifier, const UnitName& unit, View& view) {
  switch (specifier) {
    case '%':
      return "%";
    case 'n':
      return unit.text();
    case 'N':
      return unit.text().substr(0, unit.text().rfind('.'));
    case 'p':
      return unit.prefix;
    case 'i':
      return unit.instance;
    case 'j':
      return unit.prefix.substr(unit.prefix.rfind('-') + 1);
    case 'u':
    case 'g':
      return "root";
    case 'U':
    case 'G':
      return "0";
    case 'a':
      return architecture();
    case 'v':
      return kernel().release;
    case 'H':
      return host_name(view);
    case 'l':
      return host_name(view).substr(0, host_name(view).find('.'));
    case 'm':
      if (const auto id = view.read("/etc/machine-id"); id && !id->empty()) return first_line(*id);
      return {};
    case 'o':
      return os_release_field(view, "ID");
    case 'w':
      return os_release_field(view, "VERSION_ID");
    case 'W':
      return os_release_field(view, "VARIANT_ID");
    case 'B':
      return os_release_field(view, "BUILD_ID");
    case 'M':
      return os_release_field(view, "IMAGE_ID");
    case 'A':
      return os_release_field(view, "IMAGE_VERSION");
    default:
      return {};
  }
}

}  // namespace

std::optional<std::string> expand_specifiers(std::string_view text, const UnitName& unit, View& view) {
  std::string expanded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%' || i + 1 == text.size()) {
      expanded += text[i];
    } else if (const auto value = value_of(text[++i], unit, view)) {
      expanded += *value;
    } else {
      return {};
    }
  }
  return expanded;
}

}  // namespace mcd::systemd
