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
      } else {
        add_file_names(item, member.key == "generators" ? read.generators : read.others);
      }
    }
    if (member.key.starts_with("helmChart")) read.charts += json_text_of(member);
  }
  return read;
}

bool is_remote(std::string_view resource) {
  return resource.find("://") != std::string_view::npos || resource.starts_with("git");
}

std::string without_programs(const std::string& text, Remotes remotes) {
  try {
    auto documents = rendering::parse_documents(text);
    if (documents.size() != 1) return text;
    auto removed = std::erase_if(documents[0].items, [](const Value& member) {
      return member.key == "generators" || member.key.starts_with("helm");
    });
    for (Value& member : documents[0].items) {
      if (remotes == Remotes::leave_out && lists_resources(member))
        removed += std::erase_if(member.items, [](const Value& item) { return is_remote(item.text); });
    }
    // kustomize refuses a file that says nothing.
    if (!documents[0]["resources"]) documents[0].set("resources", {.type = Value::Type::list});
    return removed == 0 ? text : json_text_of(documents[0]);
  } catch (const rendering::ConfigError&) {
    return text;
  }
}

void take_lines(Value& built, const Value& source) { set_lines(built, source, 1); }

}  // namespace mcd::fragments
