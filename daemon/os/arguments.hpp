#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/os/grub.hpp"
#include "daemon/os/system.hpp"

// Kernel arguments: an ordered list with duplicates. Of an argument that a config lists, the first copies may be
// the transition's originals, and the config owns the rest.
namespace mcd::os {

using Arguments = std::vector<std::string>;

// Leaves out ostree=, which belongs to libostree and changes with every deployment.
Arguments parse_command_line(std::string_view line);

// Throws rendering::Unreconcilable for an argument that would damage the boot entry or break the boot.
void check_arguments(const Transition& transition, const Arguments& present, BootLoader loader);

std::optional<Mismatch> compare_boot_entry(const Transition& transition, const Arguments& present);
// The boot loader adds arguments, moves quotes and expands variables, so this looks only at what is there.
std::optional<Mismatch> compare_running_kernel(const Transition& transition, std::string_view command_line);

// Deleting the first copy of each of `removed`, and then appending.
struct ArgumentEdit {
  Arguments removed;
  Arguments appended;

  bool empty() const { return removed.empty() && appended.empty(); }
  Arguments applied_to(Arguments arguments) const;
};

// Empty when `present` already ends the transition.
ArgumentEdit edit_for(const Transition& transition, const Arguments& present);

// Adds what the "ADD <argument>" and "DELETE <argument>" lines of `requests` ask for, except where the configs own the
// argument or it would break the boot. With `only`, other arguments are skipped too.
void add_requests(ArgumentEdit& edit, std::string_view requests, const Transition& transition, const Arguments& present,
                  BootLoader loader, const std::optional<std::string>& only = {});

// What is left of `list` after taking out one copy for each in `taken`.
std::vector<std::string> minus(std::vector<std::string> list, const std::vector<std::string>& taken);
// `list`, and then what `other` has more often.
std::vector<std::string> either(std::vector<std::string> list, const std::vector<std::string>& other);

}  // namespace mcd::os
