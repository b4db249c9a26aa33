#include "rendering/fragments/kustomization.hpp"

#include <algorithm>

#include "rendering/document.hpp"
#include "rendering/field.hpp"

namespace mcd::fragments {
namespace {

using rendering::Value;

bool lists_resources(const Value& member) {
  return member.key == "resources" || member.key == "bases" || member.key == "components";
}

const Value& counterpart_of(const Value& item, std::size_t index, const Value& source) {
  if (!item.key.empty()) return source[item.key];
  const auto name = rendering::name_of_entry(item, item.text);
  const auto same = std::ranges::find_if(
      source.items, [&](const Value& other) { return rendering::name_of_entry(other, other.text) == name; });
  return !name.empty() && same != source.items.end()   ? *same
         : name.empty() && index < source.items.size() ? source.items[index]
                                                       : source[""];
}

constexpr std::string_view above = "../";
constexpr std::string_view above_within = "_above_/";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

void name_as_within(Value& value, const std::set<std::string>& names) {
  const auto start = value.text.find('=') + 1;
  if (const auto name = value.text.substr(start); names.contains(name))
    value.text.replace(start, name.size(), name_within(name));
  for (Value& item : value.items) name_as_within(item, names);
}

// kustomize 5 refuses a file's bare name there, which version 4 took.
void name_patches_by_path(Value& kustomization) {
  for (Value& patch : kustomization.items_of("patches")) {
    if (patch.type == Value::Type::text)
      patch = {.type = Value::Type::object, .items = {{.type = Value::Type::text, .key = "path", .text = patch.text}}};
  }
}

void set_lines(Value& built, const Value& source, std::uint32_t nearest) {
  built.place.line = source ? source.place.line : nearest;
  for (std::size_t index = 0; index < built.items.size(); ++index)
    set_lines(built.items[index], counterpart_of(built.items[index], index, source), built.place.line);
}

}  // namespace

bool is_kustomization_name(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization";
}

// A generator of ConfigMaps names a file as KEY=FILE.
void add_file_names(const Value& value, std::vector<std::string>& names) {
  if (!value.text.empty() && value.text.find('\n') == std::string::npos)
    names.push_back(value.text.substr(value.text.find('=') + 1));
  for (const Value& item : value.items) add_file_names(item, names);
}

Kustomization read_kustomization(const Value& object) {
  Kustomization read{.is_component = object["kind"].text == "Component",
                     .copies_values = object["replacements"] || object["vars"]};
  for (const Value& member : object.items) {
    for (const Value& item : member.items) {
      if (lists_resources(member)) {
        read.resources.push_back(item.text);
        if (member.key == "components") read.components.insert(item.text);
      } else {
        add_file_names(item, member.key == "generators" ? read.generators : read.others);
      }
      if (member.key != "configMapGenerator" && member.key != "secretGenerator") continue;
      for (const char* key : {"env", "envs", "files"}) add_file_names(item[key], read.data_files);
    }
    if (member.key.starts_with("helmChart")) read.charts += json_text_of(member);
  }
  const Value& home = object["helmGlobals"]["chartHome"];
  for (const Value& chart : object["helmCharts"].items)
    read.chart_folders.push_back((home ? home.text : "charts") + '/' + chart["name"].text);
  return read;
}

bool is_remote(std::string_view resource) {
  return resource.find("://") != std::string_view::npos || resource.starts_with("git");
}

std::string name_within(std::string name) { return replaced(std::move(name), above, above_within); }
std::string name_before_copying(std::string name) { return replaced(std::move(name), above_within, above); }

std::string text_for_copy(const std::string& text, const std::set<std::string>& left_out,
                          const std::set<std::string>& from_above) {
  try {
    auto documents = rendering::parse_documents(text);
    if (documents.size() != 1) return text;
    Value& kustomization = documents[0];
    const auto as_written = json_text_of(kustomization);
    std::erase_if(kustomization.items,
                  [](const Value& member) { return member.key == "generators" || member.key.starts_with("helm"); });
    for (Value& member : kustomization.items) {
      if (lists_resources(member))
        std::erase_if(member.items, [&](const Value& item) { return left_out.contains(item.text); });
    }
    name_as_within(kustomization, from_above);
    name_patches_by_path(kustomization);
    if (json_text_of(kustomization) == as_written) return text;
    // kustomize refuses a file that says nothing.
    if (!kustomization["resources"]) kustomization.set("resources", {.type = Value::Type::list});
    return json_text_of(kustomization);
  } catch (const rendering::ConfigError&) {
    return text;
  }
}

void take_lines(Value& built, const Value& source) { set_lines(built, source, 1); }

}  // namespace mcd::fragments
