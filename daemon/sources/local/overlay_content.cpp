#include "daemon/sources/local/overlay_content.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using rendering::contains;
using rendering::Value;

// A target's kind is a regular expression.
bool is_harmless(const std::string& kind) {
  const bool is_one_word = !kind.empty() && std::ranges::all_of(kind, [](unsigned char c) { return std::isalnum(c); });
  return is_one_word && !fragments::may_bear_on_nodes(kind);
}

bool has_harmless_aim(const Value& patch, const std::string& text) {
  if (patch["target"]) return is_harmless(patch["target"]["kind"].text);
  const auto documents = fragments::documents_or_none(text);
  return !documents.empty() &&
         std::ranges::all_of(documents, [](const Value& each) { return is_harmless(each["kind"].text); });
}

std::string edits_in(const Repository& repository, const Repository::Reach& overlay, const std::string& folder,
                     const Value& member) {
  const auto text_of = [&](const Value& edit) {
    const auto named = key_in(folder, edit["path"] ? edit["path"].text : edit.text);
    return overlay.changers.contains(named) ? repository.file(named).bytes : edit["patch"].text + edit.text;
  };
  const bool is_of_patches = member.key.starts_with("patches");
  if (is_of_patches || rendering::has_word("replacements transformers", member.key)) {
    std::string edits;
    for (const Value& edit : member.items) {
      if (!is_of_patches || !has_harmless_aim(edit, text_of(edit))) edits += json_text_of(edit) + text_of(edit);
    }
    return edits;
  }
  const auto text = member.key + json_text_of(member);
  const bool sets_a_role =
      contains(rendering::lowercase(member.key), "labels") && contains(text, "machineconfiguration");
  return sets_a_role || rendering::has_word("namespace namePrefix nameSuffix", member.key) ? text : "";
}

}  // namespace

std::string content_of(const Repository& repository, const Repository::Reach& overlay, const Concerns& concerns) {
  if (std::ranges::none_of(overlay.files, std::cref(concerns))) return "";
  std::string content = edits_of(repository, overlay);
  for (const auto& key : overlay.files) {
    const std::string& bytes = repository.file(key).bytes;
    const bool is_other_object = !concerns(key) && !fragments::is_kustomization_name(key) &&
                                 contains(bytes, "apiVersion") && !contains(bytes, "builtin") &&
                                 !contains(bytes, "kind: Secret") && !fragments::may_hold_cluster_setting(bytes);
    if (overlay.copies_values || !is_other_object) content += fmt::format("{}\n{}\n{}", key, bytes.size(), bytes);
  }
  return content;
}

std::string edits_of(const Repository& repository, const Repository::Reach& overlay) {
  std::string edits;
  for (const auto& key : overlay.changers) {
    if (!fragments::is_kustomization_name(key)) continue;
    for (const Value& kustomization : fragments::documents_or_none(repository.file(key).bytes)) {
      for (const Value& member : kustomization.items) edits += edits_in(repository, overlay, folder_of(key), member);
    }
  }
  return edits;
}

}  // namespace mcd::local
