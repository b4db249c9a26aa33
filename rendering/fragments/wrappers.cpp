#include "rendering/fragments/wrappers.hpp"

#include <algorithm>

#include "rendering/error.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/kustomization.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::has_word;
using rendering::lowercase;
using rendering::Value;

// ACM keeps gaining settings, so each one counts but these, which are judged apart or change no object.
constexpr std::string_view settings_judged_apart =
    "policy-templates object-templates object-templates-raw objectDefinition remediationAction complianceType disabled"
    " namespaceSelector pruneObjectBehavior recordDiff recreateOption copyPolicyMetadata";
constexpr std::string_view settings_of_reports = "severity customMessage evaluationInterval";
constexpr std::string_view notes_of_reports = "standards categories controls description";

// What the policies around an object say of it.
struct Terms {
  std::string action;
  std::string settings;
  std::string names;
  std::string namespaces;  // Which of them an object is made in, if it names none.
  bool prunes = false;

  void add_settings(const Value& value) {
    for (const Value& member : value.items) {
      const bool is_set = !member.is_false() && (member.type != Value::Type::list || !member.items.empty());
      if (is_set && !only_reports(member.key, value) && !has_word(settings_judged_apart, member.key))
        settings += member.key + json_text_of(member);
    }
  }

  void add_policy(const Value& policy) {
    const Value& spec = policy["spec"];
    // A policy's own action overrides those of its templates, but for this one.
    if (auto own = lowercase(spec["remediationAction"].text); action.empty() || own == "informonly")
      action = std::move(own);
    add_settings(spec);
    for (const Value& note : policy["metadata"]["annotations"].items) {
      if (note.key.starts_with(policies_api) && !has_word(notes_of_reports, note.key.substr(policies_api.size())))
        settings += note.key + note.text;
    }
    names += policy["metadata"]["namespace"].text + '/' + policy["metadata"]["name"].text + ' ';
    namespaces = json_text_of(spec["namespaceSelector"]);
    prunes = spec["pruneObjectBehavior"] && spec["pruneObjectBehavior"].text != "None";
  }

  void add_entry(const Value& entry) {
    add_settings(entry);
    if (const auto type = lowercase(entry["complianceType"].text); type != "musthave") settings += type;
  }

  void note(const std::string& id, bool needs_namespace, Unwrapped& found) const {
    found.actions[id] += action;
    found.terms[id] += action + settings + (needs_namespace ? namespaces : "");
    // A cluster sees a policy's name only if it prunes: the one with the old name then takes its objects with it.
    if (prunes) found.pruned.push_back(names + id);
  }

  void note(const Value& object, Unwrapped& found) const {
    const bool is_of_a_namespace = has_word("Tuned ImagePolicy NodePool SriovNetworkPoolConfig", object["kind"].text);
    note(id_in_wrapper(object), is_of_a_namespace && !object["metadata"]["namespace"], found);
  }
};

void take_objects(Value& wrapper, Unwrapped& found, Terms terms = {});

// In a policy, braces are always a template's.
void take_from_policy(Value& object, const Terms& terms, Unwrapped& found) {
  if (!can_change_nodes(object)) return take_objects(object, found, terms);
  // Nothing may rely on a disruption policy that is only checked for.
  if (object["kind"].text == "MachineConfiguration" && terms.action != "enforce") return;
  // No running cluster can change it, so a policy that informs only checks it.
  if (Value* spec = object.find("spec"); spec != nullptr && terms.action.starts_with("inform")) spec->take("fips");
  const bool only_names_it = object["kind"].text == "MachineConfig" && object["spec"].items.empty();
  const bool only_awaits_it = object["status"] && !object["spec"] && !object["metadata"]["labels"];
  if (only_names_it || (only_awaits_it && terms.action.starts_with("inform"))) return;
  terms.note(object, found);
  const bool is_template = has_text(object, [](const std::string& text) { return contains(text, "{{"); });
  (is_template ? found.unreadable : found.objects).push_back(std::move(object));
}

void fill_in(Value& value, const Value& parameters) {
  for (Value& item : value.items) fill_in(item, parameters);
  for (const Value& parameter : parameters.items) {
    const std::string mark = "${" + parameter["name"].text + "}";
    const std::string& given = parameter["value"].text;
    for (std::size_t at = 0; parameter["value"] && (at = value.text.find(mark, at)) != std::string::npos;
         at += given.size())
      value.text.replace(at, mark.size(), given);
  }
}

void take_from_template(Value& wrapper, Unwrapped& found) {
  const Value parameters = wrapper["parameters"];
  const auto lacks_a_value = [&](const std::string& text) {
    return contains(text, "${{") || std::ranges::any_of(parameters.items, [&](const Value& parameter) {
             return contains(text, "${" + parameter["name"].text + "}");
           });
  };
  for (Value& object : wrapper.items_of("objects")) {
    if (!holds_node_object(object)) continue;
    fill_in(object, parameters);
    if (has_text(object, lacks_a_value)) {
      object.set("parameters", parameters);
      found.unreadable.push_back(std::move(object));
    } else if (can_change_nodes(object)) {
      found.objects.push_back(std::move(object));
    } else {
      take_objects(object, found);
    }
  }
}

// As the extra manifests of an installation are kept.
void take_from_config_map(const Value& wrapper, Unwrapped& found) {
  for (const Value& entry : wrapper["data"].items) {
    if (!holds_node_object(entry)) continue;
    try {
      for (Value& object : parse_manifests(entry.text)) {
        take_lines(object, {.type = Value::Type::text, .place = entry.place});
        can_change_nodes(object) ? found.objects.push_back(std::move(object)) : take_objects(object, found);
      }
    } catch (const rendering::ConfigError&) {
      found.unreadable.push_back(entry);
    }
  }
}

void take_objects(Value& wrapper, Unwrapped& found, Terms terms) {
  if (!holds_node_object(wrapper)) return;
  const std::string kind = wrapper["kind"].text;
  if (kind == "Template") return take_from_template(wrapper, found);
  if (kind == "ConfigMap") return take_from_config_map(wrapper, found);
  Value* spec = wrapper.find("spec");
  const bool is_policy =
      wrapper["apiVersion"].text.starts_with(policies_api) && has_word("Policy ConfigurationPolicy", kind);
  if (!is_policy || spec == nullptr) return found.unreadable.push_back(std::move(wrapper));
  if ((*spec)["disabled"].is_true()) return;
  terms.add_policy(wrapper);
  if (has_text(*spec, [](const std::string& text) { return contains(text, ".PolicyMetadata"); }))
    found.unreadable.push_back(wrapper["metadata"]);
  if (const Value& raw = (*spec)["object-templates-raw"]) {
    terms.note(raw.text, true, found);
    return found.unreadable.push_back(raw);
  }
  for (Value& entry : spec->items_of(kind == "Policy" ? "policy-templates" : "object-templates")) {
    Value* object = entry.find("objectDefinition");
    if (object == nullptr || !holds_node_object(*object)) continue;
    Terms own = terms;
    own.add_entry(entry);
    if (lowercase(entry["complianceType"].text) == "mustnothave") {
      own.note(*object, found);
      found.unreadable.push_back(std::move(entry));
    } else {
      take_from_policy(*object, own, found);
    }
  }
}

}  // namespace

std::string id_in_wrapper(const Value& object) { return object["kind"].text + ' ' + object["metadata"]["name"].text; }

Unwrapped unwrap(Value wrapper) {
  Unwrapped found;
  take_objects(wrapper, found);
  return found;
}

bool says_enforce(std::string_view terms) { return rendering::contains(lowercase(std::string(terms)), "enforce"); }

std::string settings_in(const Value& value, std::string_view left_out) {
  std::string settings;
  for (const Value& member : value.items) {
    if (!member.key.empty() && !has_word(left_out, member.key) && !only_reports(member.key, value))
      settings += member.key + json_text_of(member);
  }
  return settings;
}

bool only_reports(std::string_view key, const Value& settings) {
  // A policy may have stopped looking at its cluster. Any edit to its settings then has it look again.
  const auto is_never = [](const std::string& text) { return text == "never"; };
  return has_word(notes_of_reports, key) ||
         (has_word(settings_of_reports, key) && !has_text(settings["evaluationInterval"], is_never));
}

}  // namespace mcd::fragments
