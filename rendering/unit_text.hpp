#pragma once

#include <string>
#include <string_view>

namespace mcd::rendering {

// What Ignition's parser makes of a unit or drop-in. It is stricter than systemd, which skips a bad line.
struct UnitText {
  std::string fault;  // With its line, and quoting nothing. Empty when the text is accepted.
  bool has_settings = false;
  bool has_install_settings = false;
};

UnitText read_unit_text(std::string_view text);

}  // namespace mcd::rendering
