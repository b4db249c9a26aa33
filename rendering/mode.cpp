#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <charconv>

#include "rendering/ignition.hpp"
#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

constexpr std::int64_t permission_bits = 0777;
constexpr std::int64_t mode_bits = 07777;

std::string in_octal(std::int64_t mode) {
  std::array<char, 24> digits{'0'};
  return {digits.data(), std::to_chars(digits.data() + 1, digits.data() + digits.size(), mode, 8).ptr};
}

// The owner can do all that the group can, which can do all that others can.
bool is_nested(std::int64_t mode) {
  const std::int64_t owner = mode >> 6 & 7;
  const std::int64_t group = mode >> 3 & 7;
  const std::int64_t others = mode & 7;
  return (group & ~owner) == 0 && (others & ~group) == 0;
}

bool is_usual(std::int64_t mode) { return (mode & S_IRUSR) != 0 && is_nested(mode); }

// The mode that was probably meant, when `mode` looks like octal digits without their leading zero.
std::optional<std::int64_t> forgotten_octal(std::int64_t mode) {
  const std::string digits = std::to_string(mode);
  if (digits.size() > 4 || digits.find_first_not_of("01234567") != std::string::npos) return std::nullopt;
  const std::int64_t meant = std::stoi(digits, nullptr, 8);
  if (mode <= permission_bits) {
    const bool is_unreadable = (mode & S_IRUSR) == 0;
    const bool is_odd = is_nested(mode) ? is_unreadable && is_nested(meant)
                                        : is_unreadable || is_nested(meant) || (mode & S_IWOTH) != 0;
    // As 0620, 0764 and 0776 these are in order, and let others write what was to be read-only.
    const bool is_likely = is_odd || mode == 400 || mode == 500 || mode == 510;
    return is_likely && meant != mode ? std::optional(meant) : std::nullopt;
  }
  // Four digits can be a sound decimal: 1023 is 01777, and 2541 is 04755.
  if (digits.size() == 3 || mode > mode_bits || (is_usual(meant) && !is_usual(mode))) return meant;
  return std::nullopt;
}

std::string both_spellings(std::int64_t mode, std::int64_t meant) {
  return fmt::format("decimal {} is octal {}; for octal {} write {} (YAML only) or {}", mode, in_octal(mode), mode,
                     in_octal(meant), meant);
}

}  // namespace

std::optional<std::uint32_t> read_mode(const Field& mode, const std::string& path, bool is_file, Reading& reading) {
  const std::optional<std::int64_t> declared = mode.integer();
  if (!declared) return std::nullopt;
  const std::int64_t value = *declared;
  const std::optional<std::int64_t> meant = forgotten_octal(value);
  const std::string hint = meant ? both_spellings(value, *meant) : "";
  if (value < 0 || value > mode_bits) {
    mode.refuse(Rule::ignition, fmt::format("{} is outside 0 to 4095 (07777){}", value, meant ? ": " + hint : ""));
    return std::nullopt;
  }

  const std::int64_t honoured = mode.origin().version.at_least(3, 6) ? mode_bits : permission_bits;
  const auto object = [&](Rule rule, const std::string& cause) {
    reading.config.refusals.push_back(
        flaw_in(mode, rule, fmt::format("invalid mode {} for {}{}", in_octal(value), escaped(path), cause)));
  };
  if (value > honoured) {
    // The controller looks only at files.
    object(is_file ? Rule::controller : Rule::node,
           ", cannot exceed 0777: " + (meant ? hint : "special mode bits need Ignition 3.6.0"));
  } else if (meant && value > permission_bits) {
    object(Rule::node, ": " + hint);
  } else if (meant) {
    // These are also valid permissions, such as 0764 for 500, and clusters run with them.
    mode.report_mistake(Rule::suspect, hint, in_octal(value));
  }
  return static_cast<std::uint32_t>(value & honoured);
}

}  // namespace mcd::rendering
