#include "daemon/os/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/os/words.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "rendering/error.hpp"
#include "rendering/words.hpp"

namespace mcd::os {
namespace {

auto copies(const Arguments& list, const std::string& argument) { return std::ranges::count(list, argument); }

Arguments without_ostree(Arguments arguments) {
  std::erase_if(arguments, [](const auto& argument) { return argument.starts_with("ostree="); });
  return arguments;
}

// The two ends of a transition.
struct Lists {
  explicit Lists(const Transition& transition)
      : from(without_ostree(transition.from.kernel_arguments)),
        to(without_ostree(transition.to.kernel_arguments)),
        forbidden(without_ostree(transition.to.forbidden_arguments)),
        originals(transition.originals.kernel_arguments),
        returning(originals) {
    const auto& was_forbidden = transition.from.forbidden_arguments;
    std::erase_if(returning, [&](const auto& each) { return !has(was_forbidden, each) || owns(each); });
    std::erase_if(originals, [&](const auto& each) { return has(forbidden, each); });
  }

  bool owns(const std::string& argument) const {
    return has(from, argument) || has(to, argument) || has(forbidden, argument);
  }

  Arguments without_the_configs(const Arguments& present) const {
    Arguments rest;
    for (const auto& argument : present) {
      if (!owns(argument) || copies(rest, argument) < copies(originals, argument)) rest.push_back(argument);
    }
    return rest;
  }

  Arguments from;
  Arguments to;
  Arguments forbidden;
  Arguments originals;
  Arguments returning;  // The machine's own, which the old config forbade.
};

Arguments lacking(const Lists& lists, const Arguments& present) {
  return minus(either(lists.returning, lists.to), present);
}

Arguments left_over(const Lists& lists, const Arguments& present) {
  auto left = minus(minus(present, lists.to), lists.originals);
  std::erase_if(left, [&](const auto& argument) {
    return !has(lists.forbidden, argument) && copies(lists.from, argument) <= copies(lists.to, argument);
  });
  return left;
}

// Empty when nothing is missing and nothing that the transition gives up is left.
std::string presence_fault(const Lists& lists, const Arguments& present) {
  std::vector<std::string> faults;
  if (const auto missing = lacking(lists, present); !missing.empty()) {
    faults.push_back("missing expected kernel arguments: " + bracketed(missing));
  }
  if (const auto left = left_over(lists, present); !left.empty())
    faults.push_back("old kernel arguments are still present: " + bracketed(left));
  return text::joined(faults, "; ");
}

Mismatch mismatch(const Lists& lists, const Arguments& present, const std::string& message) {
  std::vector<std::string> changes;
  for (const auto& [verb, arguments] :
       {std::pair("add ", lacking(lists, present)), {"remove ", left_over(lists, present)}}) {
    if (!arguments.empty()) changes.push_back(verb + text::quoted(text::joined(arguments, " ")));
  }
  // An argument can hold a password, as iSCSI's do.
  const auto shown = secrets::without_credentials;
  return {"kernel-arguments", shown(text::joined(lists.to, " ")), shown(text::joined(present, " ")), shown(message),
          shown(text::joined(changes, ", "))};
}

// GRUB passes both a="b c" and a='b c' as "a=b c", and escapes quotes and backslashes. What it makes of a variable is
// unknown.
Arguments as_the_kernel_sees(Arguments arguments) {
  std::erase_if(arguments, [](const auto& argument) { return argument.find('$') != std::string::npos; });
  auto line = text::joined(arguments, " ");
  std::erase_if(line, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  return rendering::split_kernel_arguments(line);
}

bool names_root(const Arguments& arguments) {
  return std::ranges::any_of(arguments, [](const auto& each) { return each.starts_with("root="); });
}

// The node has booted with `present`, so the faults that this already has do not count.
std::optional<BootFault> new_boot_fault(const Arguments& present, const Arguments& wanted, BootLoader loader) {
  const auto borne = boot_faults(present, loader);
  for (auto& fault : boot_faults(wanted, loader)) {
    if (std::ranges::find(borne, fault) == borne.end()) return std::move(fault);
  }
  return std::nullopt;
}

// GRUB drops the arguments that do not fit the kernel's 2048 bytes, of which BOOT_IMAGE= and ostree= take over 190.
void check_length(const Arguments& present, const Arguments& wanted) {
  constexpr std::size_t room = 2048 - 190;
  const auto length = [](const Arguments& arguments) {
    return text::joined(as_the_kernel_sees(arguments), " ").size();
  };
  if (length(wanted) <= std::max(room, length(present))) return;
  throw rendering::Unreconcilable(
      fmt::format("kernelArguments: the command line would have {} bytes, and the kernel has room for {} at most",
                  length(wanted), room));
}

}  // namespace

Arguments minus(Arguments list, const Arguments& taken) {
  for (const auto& argument : taken) {
    if (const auto found = std::ranges::find(list, argument); found != list.end()) list.erase(found);
  }
  return list;
}

Arguments either(Arguments list, const Arguments& other) {
  const auto more = minus(other, list);
  list.insert(list.end(), more.begin(), more.end());
  return list;
}

Arguments parse_command_line(std::string_view line) { return without_ostree(rendering::split_kernel_arguments(line)); }

void check_arguments(const Transition& transition, const Arguments& present, BootLoader loader) {
  const auto edit = edit_for(transition, present);
  for (const auto& argument : edit.appended) {
    const bool is_unclosed = std::ranges::count(argument, '"') % 2 != 0;
    // The node boots with it already. An open quote would swallow what now follows it, though.
    if (has(present, argument) && (!is_unclosed || &argument == &edit.appended.back())) continue;
    const auto refuse = [&](const std::string& cause) {
      throw rendering::Unreconcilable(fmt::format("kernelArguments: {} {}", text::quoted(argument), cause));
    };
    if (is_unclosed) refuse("has an unclosed quote");
    // Parts of ostree look for it without regard to quotes.
    if (argument.find(" ostree=") != std::string::npos) refuse("hides an ostree= argument");
    if (std::ranges::any_of(argument, [](unsigned char c) { return c < 0x20 || c == 0x7f; })) {
      refuse("has a control character");
    }
  }
  const auto wanted = edit.applied_to(present);
  if (const auto fault = new_boot_fault(present, wanted, loader)) {
    throw rendering::Unreconcilable(
        fmt::format("kernelArguments: {}", text::printable(fault->argument + " " + fault->cause)));
  }
  if (loader != BootLoader::zipl) check_length(present, wanted);
  if (names_root(present) && !names_root(wanted)) {
    throw rendering::Unreconcilable("kernelArguments: the node would not boot without its last root= argument");
  }
}

std::optional<Mismatch> compare_boot_entry(const Transition& transition, const Arguments& present) {
  const Lists lists(transition);
  if (const auto fault = presence_fault(lists, present); !fault.empty()) return mismatch(lists, present, fault);
  // The machine's own copy of an argument may be in front of the config's.
  auto owned = present;
  std::erase_if(owned, [&](const auto& argument) { return !has(lists.to, argument); });
  if (lists.from == lists.to || std::equal(lists.to.rbegin(), lists.to.rend(), owned.rbegin())) return std::nullopt;
  return mismatch(
      lists, present,
      fmt::format("kernel arguments are out of order: expected {}, have {}", bracketed(lists.to), bracketed(owned)));
}

std::optional<Mismatch> compare_running_kernel(const Transition& transition, std::string_view command_line) {
  const Lists lists(transition);
  Lists seen = lists;
  seen.from = as_the_kernel_sees(lists.from);
  seen.to = as_the_kernel_sees(lists.to);
  seen.forbidden = as_the_kernel_sees(lists.forbidden);
  seen.returning = as_the_kernel_sees(lists.returning);
  seen.originals = as_the_kernel_sees(lists.originals);
  const auto present = parse_command_line(command_line);
  const auto fault = presence_fault(seen, as_the_kernel_sees(present));
  if (fault.empty()) return std::nullopt;
  return mismatch(lists, present, fault + " in /proc/cmdline, although the boot entry is right");
}

Arguments ArgumentEdit::applied_to(Arguments arguments) const {
  arguments = minus(std::move(arguments), removed);
  arguments.insert(arguments.end(), appended.begin(), appended.end());
  return arguments;
}

ArgumentEdit edit_for(const Transition& transition, const Arguments& present) {
  if (!compare_boot_entry(transition, present)) return {};
  const Lists lists(transition);
  auto untouched = lists.without_the_configs(present);
  auto appended = either(minus(lists.returning, present), lists.to);
  // Only the first copy can be deleted, and that may be the machine's. Then it is appended again with all that followed
  // it, since the order can matter: the last console= gets /dev/console.
  while (minus(present, minus(present, untouched)) != untouched) {
    appended.insert(appended.begin(), untouched.back());
    untouched.pop_back();
  }
  return {.removed = minus(present, untouched), .appended = appended};
}

void add_requests(ArgumentEdit& edit, std::string_view requests, const Transition& transition, const Arguments& present,
                  BootLoader loader, const std::optional<std::string>& only) {
  const Lists lists(transition);
  for (const auto& line : text::split(requests, '\n')) {
    const auto words = rendering::split_kernel_arguments(line);
    if (words.empty() || words[0].starts_with('#')) continue;
    const bool well_formed =
        words.size() == 2 && (words[0] == "ADD" || words[0] == "DELETE") && std::ranges::count(line, '"') % 2 == 0;
    const bool breaks_boot = well_formed && words[0] == "ADD" && new_boot_fault(present, {words[1]}, loader);
    if (!well_formed || breaks_boot || (only && words[1] != *only) || lists.owns(words[1])) {
      log::warn("skipping the kernel argument request " + text::quoted(line));
      continue;
    }
    const auto& argument = words[1];
    if (words[0] == "ADD") {
      if (copies(edit.applied_to(present), argument) == 0) edit.appended.push_back(argument);
    } else {
      std::erase(edit.appended, argument);
      edit.removed.insert(edit.removed.end(), copies(present, argument) - copies(edit.removed, argument), argument);
    }
  }
}

}  // namespace mcd::os
