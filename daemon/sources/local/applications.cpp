#include "daemon/sources/local/applications.hpp"

#include <algorithm>

#include "daemon/sources/local/overrides.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using fragments::has_any;
using fragments::Unread;
using rendering::Value;

constexpr const char* delivers = "decides which clusters get objects that change nodes";

// What may stand beside a source, and be another one.
enum class Others { list_items, anything };

// All of it, but for the parts that are about other sources.
std::string terms_around(const Value& source, const Value& value, Others others) {
  const auto has_it = [&](const Value& part) {
    return has_any(part, [&](const Value& each) { return &each == &source; });
  };
  if (&value == &source || !has_it(value)) return value.key + json_text_of(value);
  std::string terms;
  for (const Value& item : value.items) {
    const bool may_be_another = (item.key.empty() || others == Others::anything) &&
                                has_any(item, [](const Value& each) { return each["path"] || each["chart"]; });
    if (!may_be_another || has_it(item)) terms += terms_around(source, item, others);
  }
  return terms;
}

// All that decides where this source goes, and whether it does. What has no API is a chart's values, or their like.
std::string terms_of(const Value& source, const Value& object) {
  const Value& spec = object["spec"];
  return json_text_of(source) + fragments::skipping_of(object) +
         (object["apiVersion"] && spec
              ? terms_around(source, spec, Others::list_items)
              : terms_around(source, object, Others::anything) + json_text_of(spec["generators"]));
}

// A file that its folder's kustomization does not list is applied by nothing.
std::string place_of(const Manifest& manifest, const Repository& repository) {
  if (!manifest.overlay.empty()) return manifest.overlay + '\n';
  const auto folder = folder_of(manifest.key);
  return folder + (repository.has_kustomization(folder) ? "\nunlisted" : "\n");
}

// With Go's templates, the values of a matrix's first generator win. Without them, Argo CD refuses a conflict.
bool may_override(const Value& first, const std::string& key) {
  if (first["list"] && !first["list"]["elementsYaml"])
    return std::ranges::any_of(first["list"]["elements"].items,
                               [&](const Value& each) { return static_cast<bool>(each[key]); });
  const bool has_known_keys = first["clusters"] || first["clusterDecisionResource"] || first["git"]["directories"];
  return !has_known_keys ||
         rendering::has_word(
             first["git"] ? "path values" : "name nameNormalized clusterName server project metadata values", key);
}

// Without the elements of an ApplicationSet's lists that lead to no nodes. `first` is a generator whose values win.
void drop_other_elements(Value& generator, const Value* first, const std::string& path, const Targets& targets) {
  Value* list = generator.find("list");
  if (list == nullptr || list->find("elements") == nullptr) return;
  std::erase_if(list->find("elements")->items, [&](Value each) {
    std::erase_if(each.items,
                  [&](const Value& member) { return first != nullptr && may_override(*first, member.key); });
    return targets.rules_out(as_pattern(path, each));
  });
}

void drop_other_elements(Value& spec, const std::string& path, const Targets& targets) {
  const bool first_wins = spec["goTemplate"].is_true();
  for (Value& generator : spec.items_of("generators")) {
    drop_other_elements(generator, nullptr, path, targets);
    const auto parts = generator["matrix"] ? generator.find("matrix")->items_of("generators") : std::span<Value>();
    if (parts.size() != 2) continue;
    drop_other_elements(parts[1], first_wins ? parts.data() : nullptr, path, targets);
    drop_other_elements(parts[0], nullptr, path, targets);
  }
}

// Without what decides neither what nodes get, nor whether they do.
Value essence_of(Value object, const Targets& targets) {
  Value* spec = object.find("spec");
  if (spec == nullptr) return object;
  Value* own = spec->find("template") != nullptr ? spec->find("template")->find("spec") : spec;
  if (own == nullptr) return object;
  Value source = (*own)["source"];
  const auto path = source.take("path").text;
  // An element may also choose a revision or a repository, whose folders are not those here.
  Value unfilled = object;
  unfilled.find("spec")->take("generators");
  const bool path_decides =
      !rendering::contains(json_text_of(source), "{{") && targets.sources_elsewhere_in(unfilled).empty();
  if (Value* policy = own->find("syncPolicy")) policy->take("retry");
  for (const char* key : {"info", "revisionHistoryLimit"}) own->take(key);
  fragments::drop_timing(*own);
  // A patch, or a generator's own template, may replace the path.
  const auto is_template = [](const Value& each) { return each.key == "template"; };
  if (!path_decides || !rendering::contains(path, "{{") || (*spec)["templatePatch"] ||
      has_any((*spec)["generators"], is_template))
    return object;
  drop_other_elements(*spec, path, targets);
  return object;
}

// The files that decide what a source delivers, or where to.
std::string files_around(const Value& source, const Value& generators, const Repository& repository) {
  std::string files;
  for (const auto& key : files_read_by(generators, repository)) files += key + repository.file(key).bytes;
  if (!source["directory"]["include"] && !source["directory"]["exclude"]) return files;
  const auto folder = repository.deliveries().key_of(source["path"].text);
  for (const auto& key : repository.loose_files()) {
    if (is_within(key, folder) && repository.may_change_nodes(key)) files += key + '\n';
  }
  return files;
}

// A template may deliver what it names, or not, by any of its chart's values.
void add_templates(const Repository& repository, const Targets& targets, std::vector<Unread>& unread) {
  const auto is_one = [&](const std::string& key) {
    const std::string& bytes = repository.file(key).bytes;
    return targets.deliverers().contains(key) && may_deliver(bytes) && fragments::documents_or_none(bytes).empty();
  };
  for (const auto& key : repository.loose_files()) {
    if (is_one(key)) unread.push_back({repository.name_of(key), 0, delivers, key + repository.file(key).bytes});
  }
  for (const auto& [chart, files] : repository.charts()) {
    if (std::ranges::none_of(files, is_one)) continue;
    unread.push_back({repository.name_of(chart), 0, delivers});
    for (const auto& key : files) unread.back().content += key + repository.file(key).bytes;
  }
}

}  // namespace

std::vector<Unread> changed_applications(Sides& sides, const Targets& targets) {
  const Topic topic{[&](std::string_view text) { return may_deliver(text) || targets.are_named_in(text); },
                    [&](const Value& object) {
                      return !targets.sources_in(object).empty() || !targets.sources_elsewhere_in(object).empty();
                    }};
  return Shares(sides, topic).differing([&](const std::vector<Manifest>& manifests, const Repository& repository) {
    auto unread = overrides_in(repository, targets);
    add_templates(repository, targets, unread);
    for (const Manifest& each : manifests) {
      const Value object = essence_of(each.object, targets);
      const auto place = place_of(each, repository);
      const auto own = targets.sources_in(object);
      for (const Value* source : own) {
        unread.push_back(
            {each.file, source->place.line, delivers,
             place + terms_of(*source, object) + files_around(*source, object["spec"]["generators"], repository)});
      }
      for (const Value* source : targets.sources_elsewhere_in(object)) {
        if (std::ranges::count(own, source) > 0) continue;
        unread.push_back({each.file, source->place.line,
                          "delivers what is not among these files; run the gate on that, or pass --trust",
                          each.overlay + terms_of(*source, object)});
      }
    }
    return unread;
  });
}

}  // namespace mcd::local
