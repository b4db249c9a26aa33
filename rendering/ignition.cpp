#include "rendering/ignition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "rendering/encoding.hpp"
#include "rendering/message.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

std::vector<std::string> read_kernel_arguments(const Field& list) {
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  std::vector<std::string> arguments;
  std::size_t bytes = 0;
  list.each([&](const Field& entry) {
    bytes += entry.text().size();
    if (bytes > most_bytes || !check_no_nul(entry)) return;
    for (std::string& argument : split_kernel_arguments(entry.text())) arguments.push_back(std::move(argument));
  });
  if (bytes > most_bytes) list.refuse(Rule::node, "are longer than the limit of 1 MiB");
  return arguments;
}

OsSpec read_os(const Field& spec) {
  const auto image = [&](const char* key) { return check_no_nul(spec[key]) ? spec[key].text() : ""; };
  spec["extensions"].each(check_no_nul);
  OsSpec os{.image = image("osImageURL"),
            .extensions_image = image("baseOSExtensionsContainerImage"),
            .kernel_arguments = read_kernel_arguments(spec["kernelArguments"]),
            .extensions = spec["extensions"].texts(),
            .fips = spec["fips"].value().is_true()};
  std::sort(os.extensions.begin(), os.extensions.end());
  os.extensions.erase(std::unique(os.extensions.begin(), os.extensions.end()), os.extensions.end());

  constexpr std::string_view types = "default realtime 64k-pages";
  const Field type = spec["kernelType"];
  if (has_word(types, type.text())) {
    os.kernel_type = type.text();
  } else if (!type.text().empty()) {
    type.report_mistake(Rule::controller,
                        fmt::format("unknown kernel type {} is taken as default; the nearest known type is {}",
                                    in_quotes(type.text()), in_quotes(nearest_word(type.text(), words_of(types)).word)),
                        type.text());
  }
  return os;
}

// Ignition adds an argument only if it is missing. One that is in both lists loses its other copies, which is how a
// config puts consoles in order.
void add_ignitions_arguments(const Field& lists, MachineConfig& config) {
  OsSpec& os = config.os;
  std::set<std::string> wanted(os.kernel_arguments.begin(), os.kernel_arguments.end());
  for (auto& argument : read_kernel_arguments(lists["shouldExist"])) {
    if (!wanted.insert(argument).second) continue;
    os.kernel_arguments.push_back(argument);
    config.ignitions_arguments.push_back(std::move(argument));
  }
  os.forbidden_arguments = read_kernel_arguments(lists["shouldNotExist"]);
}

void read_provisioning(const Value& ignition, MachineConfig& config) {
  const auto keep = [&](const std::string& name, const Value& value) {
    if (value) config.provisioning[name] = json_text_of(value);
  };
  if (!config.is_for_one_machine) keep("kernelArguments", ignition["kernelArguments"]);
  keep("passwd.groups", ignition["passwd"]["groups"]);
  for (const std::string list : {"disks", "filesystems", "luks", "raid"})
    keep("storage." + list, ignition["storage"][list]);
}

void note_references(const Field& references, MachineConfig& config) {
  if (references["merge"].size() == 0 && references["replace"]["source"].text().empty()) return;
  references.report_mistake(
      Rule::suspect, "references to other configs are ignored, as on a cluster's nodes, so what those hold is left out",
      sha256_hex(json_text_of(references.value())));
  // A pointer config often carries a host name or a network profile.
  constexpr std::size_t most_in_a_pointer = 3;
  if (config.files.size() + config.units.size() <= most_in_a_pointer) config.scope = MachineConfig::Scope::pointer;
}

}  // namespace

bool check_no_nul(const Field& text) {
  if (text.text().find('\0') == std::string::npos) return true;
  text.refuse(Rule::node, "must not contain a NUL character");
  return false;
}

Diagnostic flaw_in(const Field& field, Rule rule, std::string_view cause) {
  Diagnostic flaw = field.diagnostic(rule, cause);
  flaw.declared = sha256_hex(json_text_of(field.value()));
  return flaw;
}

void read_spec(const Field& spec, const Field& ignition, Reading& reading) {
  reading.config.os = read_os(spec);
  if (reading.config.is_for_one_machine) add_ignitions_arguments(ignition["kernelArguments"], reading.config);
  read_units(ignition["systemd"]["units"], reading);
  read_storage(ignition["storage"], reading);
  read_users(ignition["passwd"]["users"], reading);
  read_groups(ignition["passwd"]["groups"], reading);
  read_provisioning(ignition.value(), reading.config);
  note_references(ignition["ignition"]["config"], reading.config);
}

void check_part(const Field& spec, const Field& ignition) {
  MachineConfig config;
  Reading reading{.config = config, .is_part = true};
  Diagnostics found;
  read_spec({spec.value(), found, spec.location()}, {ignition.value(), found, ignition.location()}, reading);
  for (const auto* list : {&found.all(), &std::as_const(config.refusals)}) {
    for (const Diagnostic& each : *list) {
      if (each.rule == Rule::ignition || each.rule == Rule::controller) spec.diagnostics().add(each);
    }
  }
}

}  // namespace mcd::rendering
