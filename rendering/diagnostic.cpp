#include "rendering/diagnostic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "rendering/message.hpp"
#include "rendering/value.hpp"

namespace mcd::rendering {
namespace {

// The same for a bare Ignition config and a wrapped one, and wherever the entry stands in its list.
std::string general_form(std::string_view location) {
  constexpr std::string_view ignition = "spec.config.";
  if (location == "spec.config") return "";
  if (location.starts_with(ignition)) location.remove_prefix(ignition.size());
  std::string form;
  for (const char letter : location) {
    if (!form.ends_with('[') || letter < '0' || letter > '9') form += letter;
  }
  return form;
}

std::string with_field(std::string location, std::string_view entry, std::string_view cause) {
  if (!entry.empty()) location += fmt::format(" (in {})", in_quotes(entry));
  return fmt::format("{}{}{}", location, location.empty() ? "" : ": ", cause);
}

}  // namespace

RuleText text_of(Rule rule) {
  constexpr std::array<RuleText, 15> texts{{
      {"syntax", "The file cannot be read as YAML or JSON"},
      {"schema", "A value has the wrong type, or the Ignition version is unknown"},
      {"object", "The API server would refuse the object"},
      {"ignition", "Ignition's validation would refuse the config"},
      {"controller", "The render controller would refuse the config"},
      {"node", "The node would refuse the rendered config"},
      {"redacted", "Contents are redacted, so the config can be compared and never applied"},
      {"reconcile", "The change cannot be made to a running cluster"},
      {"unknown-key", "A key is misspelt, or is not in this Ignition version"},
      {"suspect", "A value is valid, and is probably not what was meant"},
      {"override", "One MachineConfig overrides another's value"},
      {"no-effect", "An entry will not take effect"},
      {"content", "A file's content will stop the node"},
      {"passed-over", "Something that may hold a MachineConfig is not counted"},
      {"note", "Something that the result does not cover"},
  }};
  return texts.at(static_cast<std::size_t>(rule));
}

Severity severity_of(Rule rule) {
  if (rule <= Rule::schema) return Severity::fatal;
  if (rule <= Rule::reconcile) return Severity::error;
  return rule == Rule::note ? Severity::note : Severity::warning;
}

const char* to_string(Severity severity) {
  constexpr std::array names{"error", "error", "warning", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

bool Diagnostic::repeats(const Diagnostic& other) const {
  return entry == other.entry && declared == other.declared && general_form(location) == general_form(other.location);
}

std::string Diagnostic::where() const { return line == 0 ? escaped(file) : fmt::format("{}:{}", escaped(file), line); }

std::string Diagnostic::message() const { return with_field(general_form(location), entry, cause); }

std::string Diagnostic::text() const { return escaped(file) + ": " + with_field(location, entry, cause); }

void Diagnostics::add(Diagnostic diagnostic) {
  constexpr std::size_t most_of_a_kind = 1000;
  fatal_count_ += diagnostic.is_fatal() ? 1 : 0;
  const Origin* origin = diagnostic.origin;
  std::size_t& count = counts_[{origin, diagnostic.severity}];
  if (origin != nullptr && count > most_of_a_kind) return;

  // Two parties that refuse one value word it differently.
  const bool by_place = diagnostic.is_error() && diagnostic.serial != 0;
  const std::string missing = diagnostic.is_missing ? general_form(diagnostic.location) : "";
  const auto key = fmt::format("{}:{}:{}:{}:{}", static_cast<const void*>(origin), diagnostic.file, diagnostic.line,
                               diagnostic.serial, by_place ? missing : diagnostic.message());
  const auto [known, is_new] = index_.try_emplace(key, all_.size());
  if (!is_new) {
    if (known->second >= all_.size() || diagnostic.severity >= all_[known->second].severity) return;
    all_[known->second].severity = diagnostic.severity;
    all_[known->second].cause = std::move(diagnostic.cause);
    return;
  }
  if (origin != nullptr) {
    if (++count > most_of_a_kind) diagnostic.cause += "; further ones are not listed";
    if (diagnostic.is_error() && std::ranges::binary_search(origin->placeholder_lines, diagnostic.line)) {
      diagnostic.cause += "; this line has a template's placeholder, so fill the template in first";
    }
    if (origin->is_base) diagnostic.line = 0;
  }
  all_.push_back(std::move(diagnostic));
}

void Diagnostics::add(Rule rule, std::string_view file, std::uint32_t line, std::string cause) {
  add({.rule = rule, .file = std::string(file), .line = line, .cause = std::move(cause)});
}

void Diagnostics::add(Rule rule, const Place& place, std::string cause) {
  add({.rule = rule,
       .file = place.origin->file,
       .line = place.line,
       .cause = std::move(cause),
       .origin = place.origin,
       .serial = place.serial});
}

void Diagnostics::forget_from(std::size_t count) {
  all_.resize(count);
  for (auto& [key, index] : index_) index = index < count ? index : std::string::npos;
}

}  // namespace mcd::rendering
