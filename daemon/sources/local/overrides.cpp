#include "daemon/sources/local/overrides.hpp"

#include <algorithm>

#include "daemon/sources/local/charts.hpp"
#include "daemon/sources/local/overlay_content.hpp"
#include "daemon/sources/local/parts.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using fragments::Unread;
using rendering::contains;
using rendering::Value;

constexpr const char* is_laid_over = "is laid over a delivery that may change nodes; give the result";

void add_component(const Repository& repository, const std::string& key, std::vector<Unread>& found) {
  if (!repository.has_kustomization(key)) return;
  const auto reach = repository.reach_of(key);
  found.push_back({repository.name_of(key), 0, is_laid_over,
                   key + edits_of(repository, reach) + own_content_of(repository, reach) + reach.outside});
}

void add_value_files(const Repository& repository, const std::string& name, std::vector<Unread>& found) {
  const auto path = path_in_other_source(name);
  for (const auto& key : path ? repository.files_matching(*path) : std::vector<std::string>())
    found.push_back({repository.name_of(key), 0, is_laid_over, key + content_of_values(repository.file(key).bytes)});
}

void add_named_by(const Repository& repository, const Value& source, std::vector<Unread>& found) {
  const auto folder = repository.deliveries().key_of(source["path"].text);
  for (const Value& name : (source["kustomize"] ? source["kustomize"] : source)["components"].items)
    add_component(repository, key_in(folder, name.text), found);
  for (const Value& name : source["helm"]["valueFiles"].items) add_value_files(repository, name.text, found);
}

// A patch or a template does not show which delivery it is for, nor where a component's path starts.
void add_mentioned_in(const Repository& repository, const std::string& text, std::vector<Unread>& found) {
  const auto folders = repository.kustomizations_with([](const auto&) { return true; }, Repository::Outside::counts);
  for (const auto& word : words_in(text)) {
    add_value_files(repository, word, found);
    const auto name = without_way_up(word);
    for (const auto& key : folders) {
      if (repository.is_component(key) && matches_pattern("/" + key, "*/" + name))
        add_component(repository, key, found);
    }
  }
}

bool is_a_patch(const Repository& repository, const std::string& key) {
  return std::ranges::any_of(repository.overlays(),
                             [&](const auto& each) { return each.second.changers.contains(key); });
}

}  // namespace

std::vector<Unread> overrides_in(const Repository& repository, const Targets& targets) {
  std::vector<Unread> found;
  for (const auto& key : repository.files_read()) {
    const std::string& bytes = repository.file(key).bytes;
    if (!may_deliver(bytes) || !(contains(bytes, "components") || contains(bytes, "valueFiles"))) continue;
    const auto documents = fragments::documents_or_none(bytes);
    if (documents.empty() || is_a_patch(repository, key)) add_mentioned_in(repository, bytes, found);
    for (const Value& document : documents) {
      for (const auto& sources : {targets.sources_in(document), targets.sources_elsewhere_in(document)}) {
        for (const Value* source : sources) add_named_by(repository, *source, found);
      }
    }
  }
  for (const auto& key : repository.hidden_files()) {
    const bool is_argos = contains('/' + key, "/.argocd-source") && targets.has_folder(folder_of(key));
    if (is_argos || (fragments::is_ignore_list(key) && !targets.is_empty()))
      found.push_back({repository.name_of(key), 0, is_laid_over, key + repository.file(key).bytes});
  }
  return found;
}

}  // namespace mcd::local
