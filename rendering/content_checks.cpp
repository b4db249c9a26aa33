#include "rendering/content_checks.hpp"

#include <fmt/core.h>

#include "rendering/delta.hpp"
#include "rendering/document.hpp"
#include "rendering/registries.hpp"
#include "rendering/toml.hpp"
#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

using Fault = std::optional<std::string>;

Fault fault_in_toml(std::string_view content) {
  try {
    parse_foreign_toml(content);
  } catch (const toml::parse_error& error) {
    return fmt::format("is not valid TOML, at its line {}", error.source().begin.line);
  } catch (const std::length_error&) {
    // Too large for our parser says nothing about theirs.
  } catch (const std::runtime_error&) {
    return "is not valid TOML";
  }
  return std::nullopt;
}

Fault fault_in_registries(std::string_view content) {
  if (auto fault = fault_in_toml(content)) return fault;
  if (has_registry_of_wrong_shape(content)) return "has a value of the wrong type, or a registry with no location";
  return std::nullopt;
}

Fault fault_in_signature_policy(std::string_view content) {
  try {
    const auto documents = read_json(content, Comments::refuse);
    const Value& rules = documents.at(0)["default"];
    if (rules.type == Value::Type::list && !rules.items.empty()) return std::nullopt;
  } catch (const LineError& error) {
    return fmt::format("is not valid JSON, at its line {}", error.line);
  } catch (const ConfigError&) {
    return "is not an object with the list \"default\"";
  }
  return "lacks the list \"default\"";
}

Fault fault_in_kubelet_config(std::string_view content) {
  try {
    const auto documents = parse_documents(content);
    if (!documents.empty() && documents[0]["kind"].text == "KubeletConfiguration") return std::nullopt;
  } catch (const LineError& error) {
    return fmt::format("is not valid YAML or JSON, at its line {}", error.line);
  } catch (const ConfigError&) {
    return "is not a YAML or JSON object";
  }
  return "lacks `kind: KubeletConfiguration`";
}

}  // namespace

Fault fault_in_content(std::string_view path, std::string_view content) {
  const auto stops = [](const Fault& fault, const char* program) -> Fault {
    return fault ? Fault(fmt::format("{}, so {}", *fault, program)) : std::nullopt;
  };
  if (path == registries_conf || (path.starts_with("/etc/containers/registries.conf.d/") && path.ends_with(".conf"))) {
    return stops(fault_in_registries(content), "CRI-O will not start");
  }
  if (path == "/etc/crio/crio.conf" || path.starts_with("/etc/crio/crio.conf.d/") ||
      path == "/etc/containers/storage.conf") {
    return stops(fault_in_toml(content), "CRI-O will not start");
  }
  if (path == "/etc/containers/policy.json") {
    return stops(fault_in_signature_policy(content), "no image can be pulled");
  }
  if (path == "/etc/kubernetes/kubelet.conf") {
    return stops(fault_in_kubelet_config(content), "the kubelet will not start");
  }
  return std::nullopt;
}

std::map<std::string, std::string> faults_brought(const MachineConfig& from, const MachineConfig& to) {
  std::map<std::string, std::string> faults;
  for (const File& file : to.files) {
    const File* old = from.file_at(file.path);
    if (file.redacted_length || file.keeps_content || (old != nullptr && old->content == file.content)) continue;
    if (auto fault = fault_in_content(file.path, file.content)) faults[file.path] = std::move(*fault);
  }
  return faults;
}

}  // namespace mcd::rendering
