#include "rendering/fragments/placeholders.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::contains;
using rendering::Value;

constexpr std::string_view spaces = " \t\r\n";

// Of Go's and Jinja's templates. Values have keys with such names too, which no template reads by them.
constexpr std::string_view keywords =
    "- if else end range with define template include default required index and or not in for set hub lookup";

// A hub has a namespace for each managed cluster, and these are none of them.
constexpr std::string_view hubs_own_spaces =
    "kube-system multicluster-engine open-cluster-management open-cluster-management-observability openshift-config"
    " openshift-gitops openshift-monitoring";

// ACM's functions. One with no kind here takes an API version and a kind before the namespace, the name and the key.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> lookup_functions{{
    {"fromConfigMap", "ConfigMap"},
    {"copyConfigMapData", "ConfigMap"},
    {"fromSecret", "Secret"},
    {"copySecretData", "Secret"},
    {"lookup", ""},
}};

bool is_of_a_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

// Takes a call's next argument off `rest`. It is empty after the last.
std::string_view take_argument(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(spaces), rest.size()));
  std::size_t end = 0;
  bool is_quoted = false;
  for (int depth = 0; end < rest.size(); ++end) {
    const char c = rest[end];
    is_quoted = is_quoted != (c == '"' || c == '`');
    if (is_quoted) continue;
    if (depth == 0 && (spaces.find(c) != spaces.npos || c == ')' || c == '|')) break;
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
  }
  const auto argument = rest.substr(0, end);
  rest.remove_prefix(end);
  return argument;
}

// Of a string, or of printf's format. A pipe may make anything of either.
std::vector<std::string> parts_of(std::string_view argument) {
  const auto first = argument.find('"');
  if (first == argument.npos || argument.find('|') != argument.npos) return {};
  // YAML may have escaped the quotes.
  const auto before = argument.substr(0, first);
  if (before.find_first_not_of('\\') != before.npos && !before.starts_with("(printf")) return {};
  std::vector<std::string> parts;
  auto text = argument.substr(first + 1, argument.find_first_of("\\\"", first + 1) - first - 1);
  for (; !text.empty(); text.remove_prefix(std::min(text.find_first_of("sdvq", text.find('%')), text.size() - 1) + 1)) {
    if (!text.starts_with('%')) parts.emplace_back(text.substr(0, text.find('%')));
  }
  return parts;
}

bool fits(std::string_view text, const std::vector<std::string>& parts) {
  return std::ranges::all_of(parts, [&](const std::string& part) { return contains(text, part); });
}

// Without the braces, and whatever else only opens it.
std::string_view inside_of(std::string_view placeholder) {
  placeholder.remove_prefix(placeholder.starts_with("{{hub") ? 5 : 0);
  return placeholder.substr(std::min(placeholder.find_first_not_of("{- \t\r\n"), placeholder.size()));
}

// Without Go's comments.
std::vector<std::string_view> placeholders_in(std::string_view text) {
  std::vector<std::string_view> placeholders;
  for (const auto& [opening, closing] : {std::pair("{{", "}}"), std::pair("{%", "%}")}) {
    for (auto at = text.find(opening); at != text.npos; at = text.find(opening, at)) {
      const auto end = text.find(closing, at);
      if (end == text.npos) break;
      const auto placeholder = text.substr(at, end - at);
      if (!inside_of(placeholder).starts_with("/*")) placeholders.push_back(placeholder);
      at = end;
    }
  }
  return placeholders;
}

// Whether the argument is the managed cluster's name, or a variable that is set once, to that.
bool is_cluster_name(std::string_view argument, std::string_view whole) {
  if (!argument.starts_with('$')) return argument == ".ManagedClusterName";
  const std::string variable(argument);
  return contains(whole, variable + " := .ManagedClusterName hub}}") &&
         whole.find(variable + " :=") == whole.rfind(variable + " :=") && !contains(whole, variable + " =");
}

bool assigns_as_go_does(std::string_view placeholder) {
  return inside_of(placeholder).starts_with('$') && contains(placeholder, " := ");
}

// Jinja has neither a name that begins with a dot nor a call without brackets.
bool reads_as_go_does(std::string_view placeholder) {
  return inside_of(placeholder).starts_with('.') || contains(placeholder, " .") || contains(placeholder, "env \"");
}

// As `with .Values` and `index .Values` do, after which any name may be a value's.
bool takes_all_values(std::string_view placeholder) {
  constexpr std::string_view values = ".Values";
  for (auto at = placeholder.find(values); at != placeholder.npos; at = placeholder.find(values, at + 1)) {
    if (!placeholder.substr(at + values.size()).starts_with('.')) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> files_included_by(std::string_view text) {
  std::vector<std::string> names;
  for (auto rest : placeholders_in(text)) {
    if (!contains(rest, "lookup(") && !(rest.starts_with("{%") && contains(rest, "include"))) continue;
    for (auto at = rest.find_first_of("\"'"); at != rest.npos; at = rest.find_first_of("\"'")) {
      rest.remove_prefix(at + 1);
      // What comes before a slash may be a variable's value.
      const auto name = rest.substr(0, rest.find_first_of("\"'\\"));
      if (name.size() < 200) names.emplace_back(name.substr(name.starts_with('/') ? 1 : 0));
    }
  }
  return names;
}

void TemplateNeeds::add_template(std::string_view text) {
  add_values_of(text);
  for (const auto placeholder : placeholders_in(text)) {
    add_lookups(placeholder, text);
    if (contains(placeholder, "ManagedClusterLabels")) label_readers_ += placeholder;
  }
}

void TemplateNeeds::add_values_of(std::string_view text) {
  const auto placeholders = placeholders_in(text);
  // Jinja could pass Go's assignments on only within a statement or a string of its own.
  const bool is_go = !contains(text, "{%") && std::ranges::any_of(placeholders, assigns_as_go_does);
  const auto reach = std::ranges::any_of(placeholders, takes_all_values) ? Names::any
                     : is_go                                             ? Names::values
                                                                         : Names::variables;
  add_parameters(text);
  for (const auto placeholder : placeholders) add_variables(placeholder, reach);
}

void TemplateNeeds::add_data_of(std::string_view text) {
  // Helm has its own name for the data, and ACM has none.
  if (contains(text, ".Values") || contains(text, "object-templates")) return;
  for (const auto placeholder : placeholders_in(text)) {
    if (reads_as_go_does(placeholder)) add_variables(placeholder, Names::any);
  }
}

void TemplateNeeds::add_delivery(const Value& object) {
  // Every cluster has Argo CD's label, so a new one counts whatever the selector says.
  if (object["kind"].text == "ApplicationSet" && contains(json_text_of(object["spec"]["generators"]), "\"clusters\":"))
    label_readers_ += json_text_of(object).append(argo_secret_label);
  for (const Value& each : object["spec"]["dependsOn"].items)
    add({.kind = {object["kind"].text}, .name = {each["name"].text}});
  for (const Value& item : object.items) {
    if (item.key == "cluster.open-cluster-management.io/placement") add({.kind = {"Placement"}, .name = {item.text}});
    if (object.key == "spec" && rendering::has_word("channel secondaryChannel", item.key) && !item.text.empty())
      add({.kind = {"Channel"}, .name = {item.text.substr(item.text.find('/') + 1)}});
    if (names_an_object(item) && (rendering::has_word("sourceRef chartRef placementRef", item.key) ||
                                  rendering::has_word("substituteFrom valuesFrom", object.key)))
      add({.kind = item["kind"].text.empty() ? Parts() : Parts{item["kind"].text}, .name = {item["name"].text}});
    add_delivery(item);
  }
}

bool TemplateNeeds::add_what_is_read_through(const Value& object) {
  const auto known = lookups_.size();
  if (values_in(object).empty()) return false;
  if (contains(object["apiVersion"].text, ".toolkit.fluxcd.io/")) add_delivery(object);
  if (object["kind"].text.starts_with("Placement")) {
    label_readers_ += json_text_of(object["spec"]) + "cluster.open-cluster-management.io/clusterset";
    add({.kind = {"ManagedClusterSetBinding"}});
  }
  return lookups_.size() > known;
}

void TemplateNeeds::add(Lookup lookup) {
  if (std::ranges::count(lookups_, lookup) == 0) lookups_.push_back(std::move(lookup));
}

void TemplateNeeds::add_variables(std::string_view placeholder, Names names) {
  for (std::size_t at = 0; at < placeholder.size(); ++at) {
    const auto before = placeholder.substr(0, at);
    const std::string name(placeholder.begin() + at,
                           std::find_if_not(placeholder.begin() + at, placeholder.end(), is_of_a_name));
    at += name.size();
    // It is in a string, or is a variable of the template's own.
    const bool is_other = !before.empty() && std::string_view("\"'`%$").find(before.back()) != before.npos;
    const bool is_plain =
        names != Names::values && !is_other && !before.ends_with('.') && !rendering::has_word(keywords, name);
    if (!name.empty() && (is_plain || before.ends_with(".Values.") ||
                          (names == Names::any && (before.ends_with('.') || before.ends_with('"')))))
      variables_.insert(name);
  }
}

// A Template's may have any name. Those of envsubst are in capitals, unlike most of a script's own variables.
void TemplateNeeds::add_parameters(std::string_view text) {
  const bool declares_them = contains(text, "Template") && contains(text, "parameters");
  for (auto at = text.find("${"); at != text.npos; at = text.find("${", at + 1)) {
    const auto rest = text.substr(std::min(text.find_first_not_of('{', at + 1), text.size()));
    const std::string name(rest.begin(), std::ranges::find_if_not(rest, is_of_a_name));
    if (!name.empty() && (declares_them || name != rendering::lowercase(name))) variables_.insert(name);
  }
}

void TemplateNeeds::add_lookups(std::string_view placeholder, std::string_view whole) {
  for (const auto& [function, kind] : lookup_functions) {
    for (auto at = placeholder.find(function); at != placeholder.npos; at = placeholder.find(function, at + 1)) {
      auto rest = placeholder.substr(at + function.size());
      // Ansible's lookup(...) reads no cluster.
      if (rest.empty() || spaces.find(rest.front()) == spaces.npos) continue;
      if (kind.empty()) take_argument(rest);
      Lookup lookup{.kind = kind.empty() ? parts_of(take_argument(rest)) : Parts{std::string(kind)}};
      const auto space = take_argument(rest);
      lookup.space = parts_of(space);
      lookup.is_in_a_clusters_space = is_cluster_name(space, whole);
      lookup.name = parts_of(take_argument(rest));
      if (function.starts_with("from")) lookup.key = parts_of(take_argument(rest));
      add(std::move(lookup));
    }
  }
}

bool TemplateNeeds::may_look_into(std::string_view text) const {
  if (!label_readers_.empty() &&
      (contains(text, "Cluster") || contains(text, "SiteConfig") || contains(text, argo_secret_label)))
    return true;
  return std::ranges::any_of(lookups_, [&](const Lookup& lookup) {
    // kustomize has a configMapGenerator and a secretGenerator, and may add to a name.
    const bool has_kind = lookup.kind.empty() || contains(text, lookup.kind.front().substr(1));
    return has_kind && (fits(text, lookup.name) || (!lookup.key.empty() && fits(text, lookup.key)));
  });
}

std::string TemplateNeeds::values_in(const Value& object) const {
  const std::string& kind = object["kind"].text;
  const Value& metadata = object["metadata"];
  std::string values;
  if (can_change_nodes(object)) return values;
  for (const auto& [cluster, key, value] : cluster_labels_of(object)) {
    if (contains(label_readers_, key)) values.append(key).append(" ").append(cluster).append(" ").append(value);
  }
  for (const Lookup& lookup : lookups_) {
    const std::string& space = metadata["namespace"].text;
    const bool is_in_space =
        space.empty() ||
        (lookup.is_in_a_clusters_space ? !rendering::has_word(hubs_own_spaces, space) : fits(space, lookup.space));
    if ((!lookup.kind.empty() && lookup.kind != Parts{kind}) || !is_in_space ||
        !fits(metadata["name"].text, lookup.name))
      continue;
    if (kind != "ConfigMap" && kind != "Secret") {
      Value read = object;
      if (read["spec"] && contains(read["apiVersion"].text, ".toolkit.fluxcd.io/")) drop_timing(*read.find("spec"));
      return json_text_of(read);
    }
    for (const char* member : {"data", "stringData"}) {
      for (const Value& entry : object[member].items) {
        if (fits(entry.key, lookup.key) && !(kind == "ConfigMap" && holds_node_object(entry)))
          values += metadata["name"].text + ' ' + entry.key + json_text_of(entry);
      }
    }
  }
  return values;
}

}  // namespace mcd::fragments
