#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/change.hpp"
#include "rendering/machine_config.hpp"

// Which kind of reboot is enough for an update. All of it is pure.
namespace mcd::plan {

enum class RebootMethod { soft, kexec, full };
// As config.toml, the records and JSON spell them.
inline constexpr std::array<std::string_view, 3> reboot_method_names{"soft", "kexec", "full"};

// The ways to reboot that are left, in the administrator's order. A full reboot always is, and comes after them.
struct RebootChoice {
  std::vector<RebootMethod> fast;
  std::vector<std::string> objections;  // To each of the others.

  RebootMethod first() const { return fast.empty() ? RebootMethod::full : fast.front(); }
  bool allows(RebootMethod method) const;
  // Whether the administrator has asked for any but a full one.
  bool was_open() const { return !fast.empty() || !objections.empty(); }
  // `why` completes "no kexec, as ...".
  void rule_out(RebootMethod method, std::string_view why);
  void rule_out_all(std::string_view why);
  // Rules out each in turn, until one has no obstacle.
  void pass_over(const std::function<std::optional<std::string>(RebootMethod)>& obstacle_to);
};

// "a kexec; no soft reboot, as the kernel arguments change"
std::string describe(const RebootChoice& choice);

// Rules out what cannot put these changes into effect. What a new OS image needs is known only once it is staged.
RebootChoice enough_for(RebootChoice choice, const std::vector<rendering::Change>& changes,
                        const rendering::MachineConfig& from, const rendering::MachineConfig& to);

// Whether systemd-sysctl reads it.
bool is_sysctl_file(const std::string& path);

}  // namespace mcd::plan
