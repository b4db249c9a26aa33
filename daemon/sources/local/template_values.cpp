#include "daemon/sources/local/template_values.hpp"

#include <algorithm>
#include <cctype>

#include "rendering/document.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

using rendering::Value;

struct Names {
  std::set<std::string> variables;
  std::set<std::string> looked_up;  // Parts of a ConfigMap's name or key.
};

bool is_of_a_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

void add_names(std::string_view placeholder, Names& names) {
  const bool looks_up =
      placeholder.find("fromConfigMap") != placeholder.npos || placeholder.find("fromSecret") != placeholder.npos;
  for (std::size_t at = 0; at < placeholder.size(); ++at) {
    const auto before = placeholder.substr(0, at);
    std::string name(placeholder.begin() + at,
                     std::find_if_not(placeholder.begin() + at, placeholder.end(), is_of_a_name));
    at += name.size();
    // printf puts the cluster's name in place of %s.
    if (before.ends_with('%')) name.erase(0, 1);
    const bool is_quoted = before.find_last_of("\"'`%") + 1 == before.size();
    if (is_quoted && looks_up && name.size() > 2) names.looked_up.insert(name);
    if (!is_quoted && !name.empty() && (!before.ends_with('.') || before.ends_with(".Values.")))
      names.variables.insert(name);
  }
}

void add_placeholders(std::string_view text, Names& names) {
  for (const auto& [opening, closing] : {std::pair("{{", "}}"), std::pair("{%", "%}")}) {
    for (auto at = text.find(opening); at != text.npos; at = text.find(opening, at)) {
      const auto end = text.find(closing, at);
      if (end == text.npos) break;
      add_names(text.substr(at, end - at), names);
      at = end;
    }
  }
}

bool holds_any(std::string_view text, const std::set<std::string>& names) {
  return std::ranges::any_of(names, [&](const auto& name) { return text.find(name) != text.npos; });
}

std::string values_in(const Value& document, const Names& names) {
  std::string values;
  const std::string& kind = document["kind"].text;
  for (const Value& member : document.items) {
    if (!document["apiVersion"] && names.variables.contains(member.key)) values += member.key + json_text_of(member);
    if ((kind != "ConfigMap" && kind != "Secret") || (member.key != "data" && member.key != "stringData")) continue;
    for (const Value& entry : member.items) {
      if (holds_any(entry.key, names.looked_up)) values += entry.key + json_text_of(entry);
    }
  }
  return values;
}

}  // namespace

std::vector<fragments::Unread> find_template_values(const Repository& repository) {
  Names names;
  std::set<std::string> in_charts;
  for (const auto& [chart, files] : repository.charts()) in_charts.insert(files.begin(), files.end());
  for (const auto& key : repository.found_files()) {
    if (repository.may_change_nodes(key) && !repository.is_reference(key))
      add_placeholders(repository.file(key).bytes, names);
  }
  std::vector<fragments::Unread> found;
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    const bool is_of_objects = bytes.find("apiVersion") != std::string::npos;
    if (in_charts.contains(key) || fragments::is_kustomization_name(key) ||
        !holds_any(bytes, is_of_objects ? names.looked_up : names.variables))
      continue;
    for (const Value& document : fragments::documents_or_none(bytes)) {
      const auto values = values_in(document, names);
      if (values.empty()) continue;
      found.push_back({repository.name_of(key), document.place.line,
                       "has values that a template for nodes may read; give the template's output", key + values});
    }
  }
  return found;
}

}  // namespace mcd::local
