#include "daemon/sources/local/deliveries.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/runtime/text.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

using rendering::Value;

bool is_generator(const Value& object) { return object["kind"].text.starts_with("PolicyGen"); }

class DeliveryFinder {
 public:
  explicit DeliveryFinder(const Repository& repository) : repository_(repository) {}

  std::vector<fragments::Unread> run() && {
    for (const auto& [key, reach] : repository_.overlays()) {
      for (const auto* files : {&reach.generators, &reach.files}) {
        for (const auto& file : *files) users_[file].insert(key);
      }
    }
    targets_ = repository_.kustomizations_for_nodes();
    for (const auto& key : repository_.loose_files()) {
      if (repository_.may_change_nodes(key)) targets_.insert(folder_of(key));
    }
    const auto matters = [&](const std::string& key) { return repository_.may_change_nodes(key); };
    for (const auto& [key, files] : repository_.charts()) {
      if (std::ranges::any_of(files, matters)) targets_.insert(key);
    }
    for (const auto& key : repository_.found_files()) read(key);
    note_placements();
    return std::move(found_);
  }

 private:
  struct Placed {
    std::string key;
    Value object;
  };

  // A generator names its manifests from a folder that only its caller knows, so any run of a key's names may be one.
  void add_place(const std::string& key, bool matters) {
    for (auto path = key; path != "."; path = folder_of(path)) {
      for (std::size_t from = 0; from != std::string::npos; from = path.find('/', from + 1))
        places_[path.substr(from == 0 ? 0 : from + 1)] |= matters;
    }
  }

  void note(const std::string& key, const Value& object, const char* cause, std::string content,
            std::string owner = "") {
    found_.push_back({repository_.name_of(key), object.place.line, cause, std::move(content), std::move(owner)});
  }

  void read(const std::string& key) {
    const std::string& bytes = repository_.file(key).bytes;
    const auto has = [&](std::string_view part) { return bytes.find(part) != std::string::npos; };
    const bool is_of_policies = has("open-cluster-management.io/") || has("kind: PolicyGen");
    if (!is_of_policies && !(names_a_target(bytes) && !fragments::is_kustomization_name(key))) return;
    const auto objects = fragments::documents_or_none(bytes);
    for (const Value& object : objects) {
      const std::string& kind = object["kind"].text;
      if (is_generator(object)) {
        note_generator(key, object);
      } else if (kind == "Policy" || kind == "PolicySet" || kind.starts_with("Placement")) {
        policies_.emplace(object["metadata"]["name"].text, Placed{key, object});
      } else {
        note_applications(key, object, object);
      }
    }
  }

  // Which overlays have the object, and what their patches may do to it.
  std::string uses_of(const std::string& key, const Value& object) {
    std::string uses;
    for (const auto& overlay : users_[key]) {
      uses += overlay + '\n';
      for (const auto& patch : patches_of(overlay)) {
        const auto has = [&](const std::string& part) { return patch.find(part) != std::string::npos; };
        if (has(object["kind"].text) && (has(object["metadata"]["name"].text) || !has("name"))) uses += patch;
      }
    }
    return uses;
  }

  const std::vector<std::string>& patches_of(const std::string& overlay) {
    const auto [patches, is_new] = patches_.try_emplace(overlay);
    if (!is_new) return patches->second;
    const auto& changers = repository_.overlays().at(overlay).changers;
    for (const auto& key : changers) {
      if (!fragments::is_kustomization_name(key)) continue;
      for (const Value& kustomization : fragments::documents_or_none(repository_.file(key).bytes)) {
        for (const char* list :
             {"patches", "patchesJson6902", "patchesStrategicMerge", "replacements", "transformers"}) {
          for (const Value& patch : kustomization[list].items) {
            const auto named = key_in(folder_of(key), patch["path"] ? patch["path"].text : patch.text);
            patches->second.push_back(json_text_of(patch) +
                                      (changers.contains(named) ? repository_.file(named).bytes : ""));
          }
        }
      }
    }
    return patches->second;
  }

  bool is_target(std::string_view path, bool recurses) const {
    // The rest of a path that an ApplicationSet fills in may be any folder's.
    const auto open = path.find_first_of("*{");
    const auto fixed = key_in(".", std::string(path.substr(0, open)));
    if (fixed == "." || fixed.empty()) return recurses && path.starts_with('.') && !targets_.empty();
    const auto has_one_in = [&](const std::string& start) {
      const auto first = targets_.lower_bound(start);
      return first != targets_.end() && first->starts_with(start);
    };
    return open != path.npos ? has_one_in(fixed) : targets_.contains(fixed) || (recurses && has_one_in(fixed + '/'));
  }

  bool names_a_target(std::string_view bytes) const {
    const bool may_recurse = bytes.find("recurse") != bytes.npos;
    return std::ranges::any_of(paths_named_in(bytes), [&](const auto& path) { return is_target(path, may_recurse); });
  }

  // Whatever has such a `path`: an Application's source, a Flux Kustomization, or the values of a chart that makes
  // them.
  void note_applications(const std::string& key, const Value& object, const Value& value) {
    if (!is_target(value["path"].text, value["directory"]["recurse"].is_true())) {
      for (const Value& item : value.items) note_applications(key, object, item);
      return;
    }
    const Value& spec = object["spec"];
    const auto content =
        fmt::format("{}\n{}{}{}{}", folder_of(key), json_text_of(value), json_text_of(spec["destination"]),
                    json_text_of(spec["generators"]), json_text_of(spec["template"]["spec"]["destination"]));
    note(key, value, "decides which clusters get objects that change nodes", content + uses_of(key, object));
  }

  void add_entries(const Value& value, std::string& entries) const {
    const std::string& named = value[value["fileName"] ? "fileName" : "path"].text;
    if (named.empty()) {
      const auto before = entries.size();
      for (const Value& item : value.items) add_entries(item, entries);
      if (entries.size() > before) entries += terms_of(value);
      return;
    }
    const auto plain = key_in(".", named);
    const auto place = places_.find(plain.substr(plain.rfind("../") == std::string::npos ? 0 : plain.rfind("../") + 3));
    if (place == places_.end() || place->second) entries += json_text_of(value);
  }

  static std::string terms_of(const Value& value) {
    std::string terms;
    for (const char* key :
         {"placement", "remediationAction", "disabled", "bindingRules", "bindingExcludedRules", "mcp"})
      terms += json_text_of(value[key]);
    return terms;
  }

  void note_generator(const std::string& key, const Value& object) {
    if (places_.empty()) {
      for (const auto& each : repository_.found_files()) add_place(each, repository_.may_change_nodes(each));
    }
    std::string entries;
    add_entries(object[object["spec"] ? "spec" : "policies"], entries);
    if (entries.empty()) return;
    note(key, object, "is for a generator of policies, which is not run; give its output",
         entries + terms_of(object["policyDefaults"]) + uses_of(key, object));
  }

  // A file's own objects come first, since a collection of examples repeats its names.
  std::vector<const Placed*> named(const Value& name, std::string_view kind, const std::string& near) const {
    std::vector<const Placed*> all;
    for (auto [each, end] = policies_.equal_range(name.text); each != end; ++each) {
      if (!each->second.object["kind"].text.starts_with(kind)) continue;
      if (each->second.key == near) return {&each->second};
      all.push_back(&each->second);
    }
    return all;
  }

  void add_policies(const Value& name, const std::string& near, std::set<const Placed*>& all) const {
    for (const Placed* each : named(name, "Policy", near)) {
      if (!all.insert(each).second) continue;
      for (const Value& member : each->object["spec"]["policies"].items) add_policies(member, each->key, all);
    }
  }

  // A policy that is new or gone is judged by what it holds. To place one that only informs applies nothing.
  void note_placements() {
    std::map<const Placed*, std::string> placements;
    for (const auto& [name, binding] : policies_) {
      if (binding.object["kind"].text != "PlacementBinding") continue;
      std::set<const Placed*> bound;
      for (const Value& subject : binding.object["subjects"].items) add_policies(subject["name"], binding.key, bound);
      std::string where =
          "bound " + json_text_of(binding.object["bindingOverrides"]) + uses_of(binding.key, binding.object);
      for (const Placed* each : named(binding.object["placementRef"]["name"], "Placement", binding.key))
        where += json_text_of(each->object["spec"]) + uses_of(each->key, each->object);
      for (const Placed* policy : bound) placements[policy] += where;
    }
    for (const auto& [name, policy] : policies_) {
      if (policy.object["kind"].text != "Policy" || !repository_.may_change_nodes(policy.key)) continue;
      const auto held = fragments::unwrap(policy.object);
      if (held.objects.empty() && held.unreadable.empty()) continue;
      const auto& where = placements[&policy];
      const bool only_informs =
          std::ranges::all_of(held.actions, [](const auto& each) { return each.second == "inform"; }) &&
          text::lowercase(where).find("enforce") == std::string::npos;
      note(policy.key, policy.object, "has a policy whose placement changes", only_informs ? "" : where,
           policy.key + name);
      // A cluster that loses a policy keeps its objects, unless the policy prunes them.
      found_.back().is_inert =
          where.empty() && json_text_of(policy.object).find("pruneObjectBehavior") == std::string::npos;
    }
  }

  const Repository& repository_;
  std::map<std::string, bool> places_;                       // Whether anything there may change nodes.
  std::set<std::string> targets_;                            // The folders that may.
  std::map<std::string, std::set<std::string>> users_;       // The overlays of each file.
  std::map<std::string, std::vector<std::string>> patches_;  // Of each overlay.
  std::multimap<std::string, Placed> policies_;              // With their sets, placements and bindings, by name.
  std::vector<fragments::Unread> found_;
};

}  // namespace

std::vector<fragments::Unread> find_deliveries(const Repository& repository) {
  return DeliveryFinder(repository).run();
}

bool is_generator_of_policies(const fragments::InputFile& file) {
  if (file.bytes.find("kind: PolicyGen") == std::string::npos) return false;
  const auto objects = fragments::documents_or_none(file.bytes);
  return !objects.empty() && std::ranges::all_of(objects, is_generator);
}

}  // namespace mcd::local
