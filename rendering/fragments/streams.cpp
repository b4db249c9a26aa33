#include "rendering/fragments/streams.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/fragment.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::Value;
using Objects = std::vector<Value>;

const Value& role_of(const Value& object) { return object["metadata"]["labels"][rendering::role_label]; }
bool is_rendered(const Value& object) { return name_of(object).starts_with("rendered-"); }

bool is_other_input(const Value& object) {
  const std::string& kind = object["kind"].text;
  return kind != "MachineConfig" && !kind.empty() &&
         (may_bear_on_nodes(kind) || rendering::has_word(placing_kinds, kind) ||
          may_change_nodes(json_text_of(object)));
}

// A whole config may be large, so it is not parsed twice.
bool is_lone_config(std::string_view text) {
  return !contains(text, "\n---") && !contains(text, "List") && contains(text, "ignition") &&
         !may_hold_kind(text, "Policy ConfigurationPolicy Template");
}

Objects objects_in(std::string_view text) { return is_lone_config(text) ? Objects() : documents_or_none(text); }

bool is_a_set(const Objects& objects) {
  const auto has_role = [](const Value& each) { return static_cast<bool>(role_of(each)); };
  return std::ranges::none_of(objects, is_rendered) && (std::ranges::any_of(objects, is_other_input) ||
                                                        (objects.size() > 1 && std::ranges::any_of(objects, has_role)));
}

// All that decides whether a MachineConfig reaches a pool, and how.
std::string way_of(const Value& config) {
  return fmt::format("{} {} {} {}{}", role_of(config).text, config["apiVersion"].text,
                     rendering::is_object_name(name_of(config)), skipping_of(config), handling_of(config));
}

// One such object may read any other.
std::string others_among(Objects objects) {
  std::string others;
  if (std::ranges::none_of(objects, is_other_input)) return others;
  for (Value& each : objects) {
    if (each["kind"].text == "MachineConfig") continue;
    const Value metadata = each.take("metadata");
    each.take("status");
    others += json_text_of(each);
    for (const char* key : {"name", "namespace", "labels", "annotations"}) others += json_text_of(metadata[key]);
  }
  return others;
}

Value only_unrendered_in(std::string_view text) {
  auto objects = documents_or_none(text);
  return objects.size() == 1 && !is_rendered(objects[0]) ? std::move(objects[0]) : Value();
}

}  // namespace

Pairing pairing_of(std::string_view before, std::string_view after) {
  auto old_objects = objects_in(before);
  auto objects = objects_in(after);
  if (is_a_set(old_objects) || is_a_set(objects)) return Pairing::sets;
  if (others_among(std::move(old_objects)) != others_among(std::move(objects))) return Pairing::configs_and_more;
  if (!contains(before, rendering::role_label) && !contains(after, rendering::role_label)) return Pairing::configs;
  const Value old = only_unrendered_in(before);
  const Value now = only_unrendered_in(after);
  if (way_of(old) == way_of(now)) return Pairing::configs;
  if (role_of(old) && role_of(now)) return Pairing::sets;
  // One with no role may be a machine's whole config.
  return old && now && name_of(old) == name_of(now) ? Pairing::configs_and_more : Pairing::configs;
}

bool may_hold_whole_config(std::string_view text) {
  if (!may_change_nodes(text)) return contains(text, "ignition") || contains(text, "variant");
  return std::ranges::any_of(documents_or_none(text), [](const Value& each) {
    return each["ignition"] || (each["kind"].text == "MachineConfig" && !role_of(each) &&
                                (is_rendered(each) || each["metadata"]["labels"].items.empty()));
  });
}

}  // namespace mcd::fragments
