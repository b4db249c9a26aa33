#include "rendering/fragment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "rendering/ignition.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/schema.hpp"
#include "rendering/translation.hpp"

namespace mcd::rendering {
namespace {

bool is_lower_or_digit(char letter) { return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9'); }

bool is_label_value(std::string_view value) {
  constexpr std::size_t longest = 63;
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto is_allowed = [&](char letter) {
    return is_plain(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  return value.empty() || (value.size() <= longest && is_plain(value.front()) && is_plain(value.back()) &&
                           std::ranges::all_of(value, is_allowed));
}

// What the API server would say.
void read_metadata(const Field& root, Fragment& fragment) {
  const Field name = root["metadata"]["name"];
  const Field labels = root["metadata"]["labels"];
  Origin& origin = fragment.origin;
  if (check_no_nul(name)) origin.config = name.text();
  fragment.annotations = root.value()["metadata"]["annotations"];
  origin.is_generated = !fragment.annotations[controller_version_annotation].text.empty();
  if (origin.dialect == Dialect::stored && fragment.annotations[dialect_annotation]) origin.dialect = Dialect::machine;
  for (const Value& label : labels.value().items) {
    if (label) fragment.labels[label.key] = label.text;
    if (!is_label_value(label.text))
      labels.child(label).report(Rule::object, "must be at most 63 letters, digits, -, _ and .");
  }
  if (root["apiVersion"].text() != machine_config_api) {
    root["apiVersion"].report(Rule::object, fmt::format("must be {}", machine_config_api));
  }
  if (root["kind"].text().empty()) root["kind"].report(Rule::object, "is required, and must be MachineConfig");
  if (!is_object_name(origin.config)) {
    name.report(Rule::object, name.text().empty() ? "is required"
                                                  : "must be lower-case letters and digits, with - and . between them");
  }
}

IgnitionVersion read_version(const Field& field) {
  for (const IgnitionVersion newest : {IgnitionVersion{2, 2}, IgnitionVersion{3, 6}}) {
    for (int minor = 0; minor <= newest.minor; ++minor) {
      if (field.text() == fmt::format("{}.{}.0", newest.major, minor)) return {newest.major, minor};
    }
  }
  field.fail((field.present() ? "unsupported version " + in_quotes(field.text()) : "is required") +
             "; the supported Ignition versions are 2.0.0 to 2.2.0 and 3.0.0 to 3.6.0");
}

// The render controller takes an unset `overwrite` for true, and Ignition for false. Returns whether that matters.
bool leave_sourceless_files(Value& config) {
  bool has_any = false;
  Value* storage = config.find("storage");
  for (Value& file : storage != nullptr ? storage->items_of("files") : std::span<Value>()) {
    if (!file || file["overwrite"] || file["contents"]["source"] || file["contents"].is_redacted()) continue;
    file.set("overwrite", make_flag(false));
    has_any = true;
  }
  return has_any;
}

}  // namespace

bool is_object_name(std::string_view name) {
  constexpr std::size_t longest = 253;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_inside = i > 0 && i + 1 < name.size() && name[i - 1] != '.' && name[i + 1] != '.';
    if (!is_lower_or_digit(name[i]) && !(is_inside && (name[i] == '-' || name[i] == '.'))) return false;
  }
  return !name.empty() && name.size() <= longest;
}

bool asks_more_than_a_cluster_can(const Value& config) {
  const auto appends = [](const Value& file) { return static_cast<bool>(file["append"]); };
  return config["kernelArguments"] || std::ranges::any_of(config["storage"]["files"].items, appends);
}

Field Fragment::config_field(Diagnostics& diagnostics) const {
  return is_ignition ? Field(spec["config"], diagnostics) : spec_field(diagnostics)["config"];
}

std::string Fragment::role() const {
  const auto found = labels.find(role_label);
  return found == labels.end() ? "" : found->second;
}

bool read_ignition(Value& config, const Field& field, Origin& origin, Fragment& fragment) {
  try {
    origin.version = read_version(field["ignition"]["version"]);
  } catch (const FieldError& error) {
    field.diagnostics().add(error.diagnostic);
    return false;
  }
  const bool is_spec2 = origin.version.major == 2;
  const KeyCase key_case = origin.dialect == Dialect::stored ? KeyCase::exact : KeyCase::any;
  if (conform(config, field, is_spec2 ? "Ignition2" : "Ignition3", key_case)) fragment.needs_its_dialect = true;
  if (!config["ignition"]["version"]) return false;
  if (is_spec2) translate_spec2(config, field);
  if (!fragment.origin.is_for_one_machine) return true;
  const bool has_sourceless_file = leave_sourceless_files(config);
  if (has_sourceless_file || asks_more_than_a_cluster_can(config)) fragment.needs_its_dialect = true;
  return true;
}

void read_fragment(Value object, Fragment& fragment, Diagnostics& diagnostics) {
  fragment.line = object.place.line;
  adopt(object, fragment.origin);
  Value& spec = fragment.spec;
  spec = {.type = Value::Type::object, .place = object.place};
  if (fragment.is_ignition) {
    spec.set("config", std::move(object));
  } else {
    if (Value* metadata = object.find("metadata")) metadata->take("managedFields");
    const Field root(object, diagnostics);
    conform(object, root, "MachineConfig");
    read_metadata(root, fragment);
    if (object["spec"]) spec = object.take("spec");
  }
  // Nodes of a cluster fetch nothing and ignore references, so a rendered config means the same to a person's command.
  Origin& origin = fragment.origin;
  origin.is_for_one_machine = origin.dialect == Dialect::cluster ? fragment.is_ignition
                                                                 : origin.dialect == Dialect::machine &&
                                                                       !fragment.is_rendered() && !origin.is_generated;
  Value* config = spec.find("config");
  if (config != nullptr && !read_ignition(*config, fragment.config_field(diagnostics), fragment.origin, fragment))
    spec = {};
}

}  // namespace mcd::rendering
