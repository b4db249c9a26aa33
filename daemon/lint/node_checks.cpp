#include <fmt/core.h>

#include <algorithm>

#include "daemon/lint/checks.hpp"
#include "daemon/os/arguments.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/settings.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "rendering/error.hpp"
#include "rendering/words.hpp"

namespace mcd::lint {
namespace {

using rendering::Diagnostics;
using rendering::Rule;
using rendering::Value;

void check_extensions(const Value& spec, Diagnostics& problems) {
  const Value& kernel = spec["kernelType"];
  for (const Value& name : spec["extensions"].items) {
    if (!os::unknown_extensions({name.text}).empty()) {
      problems.add(Rule::controller, name.place,
                   "spec.extensions: there is no extension " + rendering::in_quotes(name.text));
    } else if (name.text == "kernel-devel" && kernel.text != "default") {
      problems.add(Rule::controller, name.place.origin->is_base ? kernel.place : name.place,
                   "the extension kernel-devel does not go with the kernel type " + kernel.text);
    }
  }
}

// An entry of a list of kernel arguments.
struct Listed {
  const Value* entry;
  const char* prefix;  // What stands before "kernelArguments" in the name of its field.
};

// Returns whether they pass.
bool put_to_os(const os::Arguments& arguments, os::BootLoader loader, const Listed& blamed, Diagnostics& problems) {
  try {
    os::check_arguments({.to = {.kernel_arguments = arguments}}, {}, loader);
    return true;
  } catch (const rendering::Unreconcilable& error) {
    problems.add(Rule::node, blamed.entry->place, blamed.prefix + rendering::truncated(error.what(), 500));
    return false;
  }
}

// The OS stops at its first objection, so each argument is put to it alone, and then all together for their length.
void check_kernel_arguments(const Value& spec, const os::Arguments& all, Diagnostics& problems) {
  // No boot entry has room for more, and the OS's checks are not linear.
  constexpr std::size_t most_arguments = 1024;
  std::vector<Listed> list;
  for (const Value& entry : spec["kernelArguments"].items) list.push_back({&entry, "spec."});
  for (const Value& entry : spec["config"]["kernelArguments"]["shouldExist"].items) list.push_back({&entry, ""});
  if (all.empty() || list.empty()) return;
  if (all.size() > most_arguments) {
    return problems.add(Rule::node, list.front().entry->place,
                        fmt::format("{}kernelArguments: there are more than the kernel has room for", list[0].prefix));
  }
  // Not alone, since a single quote can span several.
  const auto faults = os::boot_faults(all, os::BootLoader::grub);
  bool is_sound = faults.empty();
  for (const Listed& listed : list) {
    for (const auto& argument : rendering::split_kernel_arguments(listed.entry->text)) {
      is_sound = put_to_os({argument}, os::BootLoader::zipl, listed, problems) && is_sound;
      if (const auto fault = std::ranges::find(faults, argument, &os::BootFault::argument); fault != faults.end()) {
        problems.add(Rule::node, listed.entry->place,
                     fmt::format("{}kernelArguments: {} {}", listed.prefix, rendering::escaped(argument),
                                 text::printable(fault->cause)));
      }
    }
  }
  if (is_sound) put_to_os(all, os::BootLoader::grub, list.back(), problems);
}

void check_own_paths(const Value& node, bool is_directory, Diagnostics& problems) {
  const std::string& path = node["path"].text;
  if (!path.starts_with('/')) return;
  for (const auto* own : {&paths::current_config, &paths::current_image, &paths::backups, &paths::stamps,
                          &paths::ledger, &paths::own_directory}) {
    if (!fsops::is_within(path, *own) && (is_directory || !fsops::is_within(*own, path))) continue;
    problems.add(Rule::node, node["path"].place, rendering::in_quotes(path) + " is reserved for the agent's own state");
  }
}

void check_settings(const Value& file, const std::string& content, Diagnostics& problems) {
  try {
    for (auto& warning : plan::parse_settings(content, paths::settings).warnings) {
      problems.add(Rule::unknown_key, file.place, std::move(warning));
    }
  } catch (const rendering::ConfigError& error) {
    problems.add(Rule::node, file.place, error.what());
  }
}

}  // namespace

const std::string* content_of(const rendering::MachineConfig& config, const std::string& path) {
  const auto* file = config.file_at(path);
  return file == nullptr || file->keeps_content || file->redacted_length ? nullptr : &file->content;
}

void add_node_errors(const Value& spec, const rendering::MachineConfig& config, Diagnostics& problems) {
  check_extensions(spec, problems);
  check_kernel_arguments(spec, config.os.kernel_arguments, problems);
  const Value& storage = spec["config"]["storage"];
  for (const std::string_view list : {"files", "links", "directories"}) {
    for (const Value& node : storage[list].items) check_own_paths(node, list == "directories", problems);
  }
  if (const std::string* content = content_of(config, paths::settings)) {
    for (const Value& file : storage["files"].items) {
      if (file["path"].text == paths::settings) check_settings(file, *content, problems);
    }
  }
}

}  // namespace mcd::lint
