#include "daemon/sources/local/waits.hpp"

#include <algorithm>
#include <cctype>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/charts.hpp"
#include "daemon/sources/local/plugins.hpp"
#include "daemon/sources/local/stages.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/wrappers.hpp"

namespace mcd::local {
namespace {

using rendering::contains;
using Kind = StageName::Kind;

// All that one stage waits for, also through others.
struct Awaited {
  std::set<const Stage*> stages;
  std::set<std::string> files;
};

class Waits {
 public:
  Waits(const std::vector<Manifest>& manifests, const Repository& repository, const PlacesOf& places_of)
      : repository_(repository) {
    const NamedFiles files(repository);
    for (const Manifest& each : manifests) {
      for (Stage& stage : stages_of(each, places_of(each), repository, files))
        stages_.emplace(stage.name.name, std::move(stage));
    }
    std::ranges::copy_if(repository.found_files(), std::back_inserter(unreadable_), [&](const auto& key) {
      const std::string& bytes = repository.file(key).bytes;
      return contains(bytes, fragments::policies_api) && fragments::is_unreadable(bytes);
    });
  }

  // The stages that would change nodes once they are let go.
  std::vector<const Stage*> for_nodes() const {
    std::vector<const Stage*> found;
    for (const auto& [name, stage] : stages_) {
      const auto policies = stage.name.kind == Kind::turn ? named({Kind::policy, name}, stage) : std::vector{&stage};
      // An upgrade's policy that is not here may hold anything.
      if (stage.is_enforced && (policies.empty() || std::ranges::any_of(policies, &Stage::is_for_nodes)))
        found.push_back(&stage);
    }
    return found;
  }

  void add_awaited_by(const Stage& stage, Awaited& all) const {
    for (const StageName& name : stage.awaited) {
      for (const Stage* each : named(name, stage)) {
        if (!all.stages.insert(each).second) continue;
        all.files.insert(each->files.begin(), each->files.end());
        add_awaited_by(*each, all);
      }
      std::ranges::copy_if(unreadable_, std::inserter(all.files, all.files.end()),
                           [&](const auto& key) { return contains(repository_.file(key).bytes, name.name); });
    }
  }

  std::string state_of(const Awaited& awaited) {
    std::set<std::string> digests;
    for (const Stage* each : awaited.stages) digests.insert(each->terms);
    for (const auto& key : awaited.files) {
      const auto [known, is_new] = digests_.try_emplace(key);
      if (is_new) known->second = rendering::sha256_hex(content_of_file(key));
      digests.insert(known->second);
    }
    return text::joined({digests.begin(), digests.end()}, " ");
  }

 private:
  // Two overlays that have a name are most likely for two hubs, so the waiter's own counts.
  std::vector<const Stage*> named(StageName name, const Stage& waiter) const {
    std::vector<const Stage*> found;
    for (auto [at, end] = stages_.equal_range(name.name); at != end; ++at) {
      const StageName& own = at->second.name;
      if (own.kind == name.kind &&
          (own.space.empty() || name.space.empty() || own.space == name.space || contains(name.space, "{{")))
        found.push_back(&at->second);
    }
    const std::string& overlay = waiter.manifest->overlay;
    const auto is_elsewhere = [&](const Stage* each) { return each->manifest->overlay != overlay; };
    if (!overlay.empty() && !std::ranges::all_of(found, is_elsewhere)) std::erase_if(found, is_elsewhere);
    if (!found.empty() || name.name.empty()) return found;
    // A policy's name may begin with its namespace, and a generator numbers a policy's templates after the first.
    if (const auto dot = name.name.find('.'); dot != std::string::npos) {
      name.name.erase(0, dot + 1);
    } else if (name.kind == Kind::policy_template && std::isdigit(name.name.back()) != 0) {
      name.name.pop_back();
    } else {
      return found;
    }
    return named(std::move(name), waiter);
  }

  std::string content_of_file(const std::string& key) const {
    for (const auto& [chart, files] : repository_.charts()) {
      if (is_within(key, chart)) return content_of_chart(repository_, chart);
    }
    std::string content;
    for (const auto& each : fragments::documents_or_none(repository_.file(key).bytes)) content += json_text_of(each);
    return content.empty() ? repository_.file(key).bytes : content;
  }

  const Repository& repository_;
  std::multimap<std::string, Stage> stages_;  // By their names.
  std::vector<std::string> unreadable_;       // The keys of the files that may make policies, such as templates.
  std::map<std::string, std::string> digests_;
};

}  // namespace

bool has_waits(const Repository& repository) {
  return std::ranges::any_of(repository.found_files(), [&](const std::string& key) {
    const auto has = [&](const char* word) { return contains(repository.file(key).bytes, word); };
    return has("managedPolicies") ||
           (has("Policy") && (has("ependencies") || has("orderPolicies") || has("orderManifests")));
  });
}

std::vector<fragments::Unread> waits_in(const std::vector<Manifest>& manifests, const Repository& repository,
                                        const PlacesOf& places_of) {
  Waits waits(manifests, repository, places_of);
  std::vector<fragments::Unread> found;
  for (const Stage* stage : waits.for_nodes()) {
    Awaited awaited;
    waits.add_awaited_by(*stage, awaited);
    const Manifest& own = *stage->manifest;
    found.push_back({own.file, own.object.place.line, "has a policy that waits for another, which changes",
                     waits.state_of(awaited), "waits: " + own.overlay + ' ' + stage->name.name});
  }
  return found;
}

std::set<std::string> awaited_files_in(const Repository& repository) {
  if (!has_waits(repository)) return {};
  auto manifests = policy_generators_in(repository);
  for (const auto& key : repository.found_files()) {
    const std::string& bytes = repository.file(key).bytes;
    if (!contains(bytes, "policy-templates") && !contains(bytes, "PolicySet") && !contains(bytes, "managedPolicies"))
      continue;
    for (auto& object : fragments::documents_or_none(bytes)) {
      if (!is_policy_generator(object)) manifests.push_back({std::move(object), repository.name_of(key), key});
    }
  }
  // The sources do not show what a patch or a binding enforces.
  const Waits waits(manifests, repository, [](const Manifest&) { return "enforce"; });
  Awaited awaited;
  for (const Stage* stage : waits.for_nodes()) waits.add_awaited_by(*stage, awaited);
  for (const Stage* each : awaited.stages) awaited.files.insert(each->manifest->key);
  return std::move(awaited.files);
}

}  // namespace mcd::local
