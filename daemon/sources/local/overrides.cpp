#include "daemon/sources/local/overrides.hpp"

#include <fnmatch.h>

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

void add_components(const Repository& repository, const Value& source, std::vector<Unread>& found) {
  const auto folder = repository.deliveries().key_of(source["path"].text);
  for (const Value& name : (source["kustomize"] ? source["kustomize"] : source)["components"].items) {
    const auto key = key_in(folder, name.text);
    if (!repository.has_kustomization(key)) continue;
    const auto reach = repository.reach_of(key);
    found.push_back({repository.name_of(key), 0, is_laid_over,
                     key + edits_of(repository, reach) + own_content_of(repository, reach) + reach.outside});
  }
}

// "$values/a.yaml" is in another of the Application's sources, which may be this repository.
void add_value_files(const Repository& repository, const Value& source, std::vector<Unread>& found) {
  for (const Value& name : source["helm"]["valueFiles"].items) {
    if (!name.text.starts_with('$')) continue;
    const auto pattern = repository.deliveries().key_of(as_pattern(name.text.substr(name.text.find('/') + 1)));
    for (const auto& key : repository.found_files()) {
      if (::fnmatch(pattern.c_str(), key.c_str(), 0) == 0)
        found.push_back(
            {repository.name_of(key), 0, is_laid_over, key + content_of_values(repository.file(key).bytes)});
    }
  }
}

}  // namespace

std::vector<Unread> overrides_in(const Repository& repository, const Targets& targets) {
  std::vector<Unread> found;
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    if (!may_deliver(bytes) || !(contains(bytes, "components") || contains(bytes, "valueFiles"))) continue;
    for (const Value& document : fragments::documents_or_none(bytes)) {
      for (const auto& sources : {targets.sources_in(document), targets.sources_elsewhere_in(document)}) {
        for (const Value* source : sources) {
          add_components(repository, *source, found);
          add_value_files(repository, *source, found);
        }
      }
    }
  }
  for (const auto& key : repository.hidden_files()) {
    if (contains('/' + key, "/.argocd-source") && targets.has_folder(folder_of(key)))
      found.push_back({repository.name_of(key), 0, is_laid_over, key + repository.file(key).bytes});
  }
  return found;
}

}  // namespace mcd::local
