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

const std::string& name_of(const Value& object) { return object["metadata"]["name"].text; }
const Value& role_of(const Value& object) { return object["metadata"]["labels"][rendering::role_label]; }
bool is_rendered(const Value& object) { return name_of(object).starts_with("rendered-"); }

bool is_other_input(const Value& object) {
  const std::string& kind = object["kind"].text;
  return kind != "MachineConfig" && !kind.empty() &&
         (may_bear_on_nodes(kind) || may_change_nodes(json_text_of(object)));
}

// A whole config may be large, so it is not parsed twice.
bool is_lone_config(std::string_view text) {
  return !contains(text, "\n---") && !contains(text, "List") && contains(text, "ignition") &&
         !may_hold_kind(text, "Policy ConfigurationPolicy Template");
}

bool is_a_set(std::string_view text) {
  if (is_lone_config(text)) return false;
  const auto objects = documents_or_none(text);
  const auto has_role = [](const Value& each) { return static_cast<bool>(role_of(each)); };
  return std::ranges::none_of(objects, is_rendered) && (std::ranges::any_of(objects, is_other_input) ||
                                                        (objects.size() > 1 && std::ranges::any_of(objects, has_role)));
}

// All that decides whether a MachineConfig reaches a pool, and how.
std::string way_of(const Value& config) {
  return fmt::format("{} {} {} {}{}", role_of(config).text, config["apiVersion"].text,
                     rendering::is_object_name(name_of(config)), skipping_of(config), handling_of(config));
}

std::string others_in(std::string_view text) {
  std::string others;
  if (is_lone_config(text)) return others;
  for (const Value& each : documents_or_none(text)) {
    if (is_other_input(each)) others += json_text_of(each["spec"]) + json_text_of(each["data"]);
  }
  return others;
}

Value only_unrendered_in(std::string_view text) {
  auto objects = documents_or_none(text);
  return objects.size() == 1 && !is_rendered(objects[0]) ? std::move(objects[0]) : Value();
}

}  // namespace

Pairing pairing_of(std::string_view before, std::string_view after) {
  if (is_a_set(before) || is_a_set(after)) return Pairing::sets;
  if (others_in(before) != others_in(after)) return Pairing::configs_and_more;
  if (!contains(before, rendering::role_label) && !contains(after, rendering::role_label)) return Pairing::configs;
  const Value old = only_unrendered_in(before);
  const Value now = only_unrendered_in(after);
  if (way_of(old) == way_of(now)) return Pairing::configs;
  if (role_of(old) && role_of(now)) return Pairing::sets;
  // One with no role may be a machine's whole config.
  return old && now && name_of(old) == name_of(now) ? Pairing::configs_and_more : Pairing::configs;
}

}  // namespace mcd::fragments
