#include "rendering/machine_config.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "rendering/document.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragment.hpp"
#include "rendering/ignition.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/remote.hpp"
#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

using nlohmann::json;

constexpr const char* mistakes_annotation = "mcd-agent/known-mistakes";

[[noreturn]] void refuse_document(std::string_view source, std::string_view cause) {
  throw ConfigError(escaped(source).append(": ").append(cause));
}

// Throws unless the document is a bare Ignition config or a MachineConfig.
bool is_bare_ignition(const Value& document, std::string_view source) {
  if (document["spec"]) return false;
  if (document["variant"]) {
    refuse_document(source, "is a Butane source, not a config; run `butane FILE` and give its output instead");
  }
  if (document["kind"]) refuse_document(source, "spec: is required");
  if (document["ignition"]) return true;
  refuse_document(source, "is neither a MachineConfig nor an Ignition config: it has no `spec` and no `ignition` key");
}

// What JSON's six-byte escapes add to the strings and keys of `value`.
std::size_t escape_bytes_in(const Value& value) {
  const auto is_escaped = [](unsigned char byte) { return byte < ' ' && (byte < '\b' || byte == '\v' || byte > '\r'); };
  auto bytes = 5 * static_cast<std::size_t>(std::ranges::count_if(value.text, is_escaped) +
                                            std::ranges::count_if(value.key, is_escaped));
  for (const Value& item : value.items) bytes += escape_bytes_in(item);
  return bytes;
}

// The document as `currentconfig` stores it, but for its name. A node must be able to read back what it stores.
json stored_object(const Value& document, bool is_bare, std::string_view source) {
  try {
    // Room for the wrapping and a name. What has a name is stored as it is, so it can be read again.
    Extent extent;
    if (document["metadata"]["name"].text.empty()) extent = {.nodes = 24, .text_bytes = 256};
    extent.grow(extent_of(document));
    extent.grow({.depth = extent.depth + (is_bare ? 2 : 0)});
    // Writing such escapes is slow, so a document that they could take past the limit is measured first.
    if (extent.text_bytes > max_input_bytes / 6) extent.grow({.text_bytes = escape_bytes_in(document)});
  } catch (const ConfigError& error) {
    refuse_document(source, std::string("as a stored MachineConfig: ") + error.what());
  }
  if (!is_bare) return json_from(document);
  json object = {{"apiVersion", machine_config_api}, {"kind", "MachineConfig"}};
  object["spec"]["config"] = json_from(document);
  return object;
}

// The merged config with no reference and no remote source, which a release that fetches nothing can read too.
void store_what_was_fetched(json& object, const Fragment& fragment, const MachineConfig& config) {
  json& own = object["spec"]["config"] = stored_object(fragment.spec["config"], true, config.source)["spec"]["config"];
  const auto is_newest = [](const Origin& origin) { return origin.version.at_least(3, 6); };
  const bool needs_newest = is_newest(fragment.origin) || std::ranges::any_of(fragment.embedded, is_newest);
  own["ignition"]["version"] = needs_newest ? "3.6.0" : "3.5.0";
  // The merge keeps no unknown key, and one that was forced once must not be refused the next time.
  json forced;
  for (const Diagnostic& each : config.mistakes) forced.push_back({each.location, each.entry, each.declared});
  if (!forced.empty()) object["metadata"]["annotations"][mistakes_annotation] = forced.dump();
}

void recall_mistakes(const Fragment& fragment, MachineConfig& config) {
  const std::string& text = fragment.annotations[mistakes_annotation].text;
  if (text.empty()) return;
  try {
    for (const auto& [location, entry, declared] : json::parse(text).get<std::vector<std::array<std::string, 3>>>()) {
      config.mistakes.push_back({.location = location, .entry = entry, .is_mistake = true, .declared = declared});
    }
  } catch (const json::exception&) {
    config.warnings.push_back(escaped(config.source) + ": ignoring the damaged annotation " + mistakes_annotation);
  }
}

void store(json object, const Fragment& fragment, MachineConfig& config) {
  constexpr std::size_t digest_digits = 32;
  // machine-config-daemon must be able to read what is stored, and it needs an Ignition config.
  if (!fragment.spec["config"]) object["spec"]["config"]["ignition"]["version"] = "3.5.0";
  if (fragment.has_fetched) store_what_was_fetched(object, fragment, config);
  if (config.name.empty()) {
    config.name = "ignition-" + sha256_hex(object["spec"].dump()).substr(0, digest_digits);
    object["metadata"]["name"] = config.name;
  }
  const bool has_references = !fragment.has_fetched && (!fragment.embedded.empty() || !config.unfetched.empty());
  if (fragment.needs_its_dialect || has_references) {
    object["metadata"]["annotations"][dialect_annotation] = "ignition";
  }
  config.json = object.dump();
  if (config.json.size() > max_input_bytes)
    refuse_document(config.source, fragment.has_fetched ? "with what was fetched, is larger than the limit of 64 MiB"
                                                        : "as JSON, is larger than the limit of 64 MiB");
  config.json.shrink_to_fit();
}

// Sorts what was found into the config's lists and `errors`.
void take_diagnostics(const Diagnostics& diagnostics, Redacted redacted, MachineConfig& config,
                      std::vector<std::string>& errors) {
  for (const Diagnostic& each : diagnostics.all()) {
    if (each.is_fatal() || (each.rule == Rule::redacted && redacted == Redacted::refuse)) errors.push_back(each.text());
    if (each.is_mistake) config.mistakes.push_back(each);
    if (each.is_mistake || each.severity == Severity::warning) config.warnings.push_back(each.text());
  }
  for (auto* list : {&config.refusals, &config.wrong_hashes, &config.mistakes}) {
    for (Diagnostic& each : *list) each.origin = nullptr;
  }
}

// A stored config is not written anew, so `json` stays empty unless the config had to be given a name.
enum class Form { any, stored };

// The merge of one config is that config, so this goes from its fragment straight to the readers.
MachineConfig read_machine_config(std::string_view bytes, std::string_view source, const ParseOptions& options,
                                  Form form, std::vector<std::string>& errors) {
  Value document = parse_object(bytes, source, "MachineConfig", options.name);
  Tree own_tree;
  auto& [fragment, diagnostics] = options.tree != nullptr ? *options.tree : own_tree;
  fragment.origin = {.file = std::string(source), .dialect = options.is_new ? Dialect::machine : Dialect::stored};
  fragment.is_ignition = is_bare_ignition(document, source);
  if (Value* metadata = document.find("metadata")) metadata->take("managedFields");
  const bool is_written = form == Form::any || fragment.is_ignition || document["metadata"]["name"].text.empty();
  json object = is_written ? stored_object(document, fragment.is_ignition, source) : json();

  read_fragment(std::move(document), fragment, diagnostics);
  MachineConfig config{.name = fragment.origin.config, .source = std::string(source)};
  if (!fragment.spec) {
    throw ConfigError(std::ranges::find_if(diagnostics.all(), &Diagnostic::is_fatal)->text());
  }
  merge_embedded_configs(fragment, diagnostics, options.fetcher);
  Value* own = fragment.spec.find("config");
  if (own != nullptr && options.fetcher != nullptr && diagnostics.fatal_count() == 0) {
    fragment.has_fetched |= embed_remote_files(*own, fragment.config_field(diagnostics), *options.fetcher);
  }
  config.is_for_one_machine = fragment.origin.is_for_one_machine;
  config.controller_version = fragment.annotations[controller_version_annotation].text;
  config.release = fragment.annotations[release_annotation].text;
  if (!fragment.spec["config"]) {
    config.scope = MachineConfig::Scope::os_fields;
  } else if (fragment.labels.contains(role_label) && !config.name.starts_with("rendered-")) {
    config.scope = MachineConfig::Scope::fragment;
  }
  if (!fragment.is_ignition && config.name.empty()) {
    config.warnings.push_back(escaped(source) +
                              ": metadata.name: is missing, so the config is named after a digest of its spec");
  }
  Reading reading{.config = config};
  read_spec(fragment.spec_field(diagnostics), fragment.config_field(diagnostics), reading);
  config.unfetched = fragment.unfetched;
  note_unfetched_files(fragment.config_field(diagnostics), config);
  take_diagnostics(diagnostics, options.redacted, config, errors);
  if (!config.unfetched.empty() && errors.empty() && options.redacted == Redacted::refuse) {
    errors.push_back(escaped(source) + ": has remote sources, which were not fetched");
  }
  if (!options.is_new) recall_mistakes(fragment, config);
  // After a wrong type, the object may have no place for a name.
  const auto is_of_type = [](const Diagnostic& each) {
    return each.rule == Rule::schema && !each.location.starts_with("spec.");
  };
  if (is_written && (fragment.is_ignition || std::ranges::none_of(diagnostics.all(), is_of_type))) {
    store(std::move(object), fragment, config);
  }
  return config;
}

MachineConfig read_sound_config(std::string_view bytes, std::string_view source, const ParseOptions& options,
                                Form form) {
  std::vector<std::string> errors;
  MachineConfig config = read_machine_config(bytes, source, options, form, errors);
  if (!errors.empty()) throw ConfigError(errors.front());
  return config;
}

}  // namespace

MachineConfig parse_machine_config(std::string_view bytes, std::string_view source, const ParseOptions& options) {
  return read_sound_config(bytes, source, options, Form::any);
}

MachineConfig parse_stored_config(std::string bytes, std::string_view source) {
  MachineConfig config = read_sound_config(bytes, source, {}, Form::stored);
  if (config.json.empty()) config.json = std::move(bytes);
  config.json.shrink_to_fit();
  return config;
}

MachineConfig salvage_machine_config(std::string_view bytes, std::string_view source, std::vector<std::string>& errors,
                                     std::string_view name, Fetcher* fetcher) {
  return read_machine_config(bytes, source, {.name = name, .is_new = true, .fetcher = fetcher}, Form::any, errors);
}

const File* MachineConfig::file_at(std::string_view path) const {
  const auto file = std::ranges::lower_bound(files, path, {}, &File::path);
  return file != files.end() && file->path == path ? &*file : nullptr;
}

}  // namespace mcd::rendering
