#include "daemon/sources/local/applications.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mcd::local {
namespace {

using rendering::Value;

// The folders that may change nodes, on either side.
class Targets {
 public:
  Targets(const Repository& before, const Repository& after) : after_(after) {
    add(before);
    add(after);
  }

  bool is_empty() const { return keys_.empty(); }

  bool are_named_in(std::string_view text) const {
    const bool may_recurse = text.find("recurse") != text.npos || text.find("sourceRef") != text.npos;
    return std::ranges::any_of(paths_named_in(text), [&](const auto& path) { return has(path, may_recurse); });
  }

  // Whatever has such a `path`: an Application's source, a Flux Kustomization, or the values of a chart that makes
  // them.
  void add_sources(const Value& value, std::vector<const Value*>& sources) const {
    const std::string& path = value["path"].text;
    // Many things have the path ".", and only a source names its repository too.
    const bool is_a_source = value["repoURL"] || value["sourceRef"] || key_in(".", path) != ".";
    if (is_a_source && has(path, value["directory"]["recurse"].is_true() || value["sourceRef"]))
      return sources.push_back(&value);
    for (const Value& item : value.items) add_sources(item, sources);
  }

 private:
  void add(const Repository& repository) {
    keys_.merge(repository.kustomizations_for_nodes());
    const auto matters = [&](const std::string& key) { return repository.may_change_nodes(key); };
    for (const auto& key : repository.loose_files()) {
      if (matters(key)) keys_.insert(folder_of(key));
    }
    for (const auto& [key, files] : repository.charts()) {
      if (std::ranges::any_of(files, matters)) keys_.insert(key);
    }
  }

  bool has(std::string_view path, bool recurses) const {
    // The rest of a path that an ApplicationSet fills in may be any folder's.
    const auto open = path.find_first_of("*{");
    const bool is_open = open != path.npos;
    if (open == 0 || path.empty()) return false;
    const auto fixed = after_.key_of_delivered(std::string(path.substr(0, open)));
    if (fixed == "." || fixed.empty()) return recurses || is_open || keys_.contains(".");
    const auto has_one_in = [&](const std::string& start) {
      const auto first = keys_.lower_bound(start);
      return first != keys_.end() && first->starts_with(start);
    };
    return is_open ? has_one_in(fixed) : keys_.contains(fixed) || (recurses && has_one_in(fixed + '/'));
  }

  const Repository& after_;
  std::set<std::string> keys_;
};

std::string destination_of(const Value& object) {
  const Value& spec = object["spec"];
  return json_text_of(spec["destination"]) + json_text_of(spec["generators"]) +
         json_text_of(spec["template"]["spec"]["destination"]);
}

}  // namespace

std::vector<fragments::Unread> changed_applications(Sides& sides) {
  const Targets targets(sides.before.repository(), sides.after.repository());
  if (targets.is_empty()) return {};
  const auto sources_in = [&](const Value& object) {
    std::vector<const Value*> sources;
    targets.add_sources(object, sources);
    return sources;
  };
  const Topic topic{[&](std::string_view text) { return may_deliver(text) || targets.are_named_in(text); },
                    [&](const Value& object) { return !sources_in(object).empty(); }};
  return Shares(sides, topic).differing([&](const std::vector<Manifest>& manifests) {
    std::vector<fragments::Unread> unread;
    for (const auto& [object, file, key, overlay] : manifests) {
      for (const Value* source : sources_in(object)) {
        unread.push_back({file, source->place.line, "decides which clusters get objects that change nodes",
                          fmt::format("{}\n{}{}", overlay.empty() ? folder_of(key) : overlay, json_text_of(*source),
                                      destination_of(object))});
      }
    }
    return unread;
  });
}

}  // namespace mcd::local
