#include "daemon/sources/local/clusters.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/applications.hpp"
#include "daemon/sources/local/butane.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/overlay_content.hpp"
#include "daemon/sources/local/parts.hpp"
#include "daemon/sources/local/placements.hpp"
#include "daemon/sources/local/strays.hpp"
#include "daemon/sources/local/template_values.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/audiences.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/fragments/ties.hpp"
#include "rendering/fragments/wrappers.hpp"
#include "rendering/tree_builder.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

using fragments::InputFile;
using fragments::Inputs;
using rendering::Value;
using End = fragments::Tie::End;

// A part's objects, and what could not be had of it.
struct Gathered {
  std::vector<InputFile> files;
  Inputs notes;
  bool is_built = true;
  bool lacks_remotes = false;
};

// Loose bindings are in no cluster, so those beside the part's files are taken.
void add_bindings(const Repository& repository, const Part& part, std::vector<InputFile>& files) {
  std::set<std::string> folders;
  for (const auto& key : part.files) {
    if (rendering::contains(repository.file(key).bytes, "policy-templates")) folders.insert(folder_of(key));
  }
  if (folders.empty()) return;
  for (const auto& key : repository.loose_files()) {
    if (!folders.contains(folder_of(key)) || repository.may_change_nodes(key)) continue;
    for (Value& object : fragments::documents_or_none(repository.file(key).bytes)) {
      if (fragments::is_binding_or_set(object))
        files.push_back({.name = repository.name_of(key), .built = std::move(object)});
    }
  }
}

Gathered gather(Builder& builder, const std::string& key, const Part& part, bool has_structure) {
  const Repository& repository = builder.repository();
  const auto matters = [](const Value& object) {
    return fragments::can_change_nodes(object) || fragments::is_binding_or_set(object) ||
           fragments::may_change_nodes(json_text_of(object));
  };
  auto [failure, lacks_remotes, manifests] = part.overlay != nullptr ? builder.build(key, matters) : Build();
  Gathered gathered{
      .notes = {.may_hold_templates = has_structure}, .is_built = failure.empty(), .lacks_remotes = lacks_remotes};
  auto& files = gathered.files;
  Inputs& inputs = gathered.notes;
  for (const auto& each : part.files) {
    files.push_back(repository.file(each));
    // Two loose folders may be for different clusters, and a delivery may take only some files of one.
    if (!has_structure || part.overlay != nullptr) continue;
    files.back().carrier =
        '/' + (repository.deliveries().picks_among(each) ? each : each.substr(0, each.rfind('/') + 1));
  }
  for (auto& each : manifests) files.push_back({.name = each.file, .built = std::move(each.object)});
  if (has_structure) add_bindings(repository, part, files);
  auto& unread = inputs.unread = part.unread;
  if (!failure.empty()) unread.push_back({repository.name_of(key), 0, failure, content_of(repository, part)});
  if (failure.empty() && part.overlay != nullptr && !part.overlay->missing.empty()) {
    // An edit may be for what is missing.
    unread.push_back({repository.name_of(key), 0,
                      "could not be built before, for a missing file, so its cluster may have an older state",
                      key + edits_of(repository, *part.overlay)});
  }
  if (failure.empty() && part.overlay != nullptr && (lacks_remotes || part.overlay->has_charts)) {
    // A patch may be for one of the objects that are missing.
    auto content = outside_content_of(repository, *part.overlay);
    for (const auto& each : part.overlay->changers)
      content += repository.may_change_nodes(each) ? repository.file(each).bytes : "";
    unread.push_back({repository.name_of(key), 0,
                      "has a Helm chart, or a remote resource that cannot be fetched; give its output", content});
  }
  add_built_butane(repository, part.files, part.overlay != nullptr ? part.overlay->files : std::set<std::string>(),
                   files, inputs);
  // With no plugin, chart or remote to blame, the overlay itself is most likely at fault.
  const bool is_at_fault = !failure.empty() && part.overlay->outside.empty() && part.overlay->generators.empty();
  for (const auto& each : unread)
    inputs.problems.add(is_at_fault ? rendering::Rule::passed_over : rendering::Rule::note, each.file, 0, each.cause);
  return gathered;
}

bool is_unchanged(const fragments::Audience& audience) {
  const auto text_of = [](const InputFile& file) { return json_text_of(file.built); };
  return std::ranges::equal(audience.before, audience.after, {}, text_of, text_of);
}

// The notes go with the first.
void for_each_audience(const std::string& name, Gathered& old, Gathered& now, const VisitBoth& visit) {
  const auto audiences = fragments::audiences_in(std::move(old.files), std::move(now.files));
  // A hub may have no object of its own.
  if (audiences.size() > 1) old.notes.may_hold_templates = now.notes.may_hold_templates = true;
  for (const auto& each : audiences) {
    if (!each.name.empty() && is_unchanged(each)) continue;
    Inputs was_apart{.may_hold_templates = true};
    Inputs is_apart{.may_hold_templates = true};
    Inputs& was = each.name.empty() ? old.notes : was_apart;
    Inputs& is = each.name.empty() ? now.notes : is_apart;
    read_inputs(each.before, was);
    read_inputs(each.after, is);
    visit(each.name.empty() ? name : fmt::format("{}{}policy {}", name, name.empty() ? "" : ", ", each.name), was, is);
  }
}

// What can be seen to be wrong with an overlay that kustomize has refused. Returns whether there is any.
bool add_faults(const Repository& repository, const Repository::Reach& overlay, rendering::Diagnostics& problems) {
  const auto known = problems.all().size();
  for (const auto& [key, name] : overlay.missing) {
    problems.add(rendering::Rule::syntax, repository.name_of(key), 0,
                 fmt::format("lists {}, which does not exist", text::quoted(name)));
  }
  std::map<std::string, std::string> files;  // Of each object.
  for (const auto& key : overlay.files) {
    if (!repository.may_change_nodes(key) || overlay.changers.contains(key)) continue;
    try {
      for (const Value& object : rendering::parse_documents(repository.file(key).bytes)) {
        const std::string& name = object["metadata"]["name"].text;
        // Another folder's kustomization may rename its objects.
        const auto [first, is_new] = files.try_emplace(folder_of(key) + ' ' + fragments::id_in_wrapper(object), key);
        if (is_new || object["metadata"]["namespace"] || !fragments::can_change_nodes(object)) continue;
        problems.add(rendering::Rule::object, repository.name_of(key), object.place.line,
                     fmt::format("the name {} is also used in {}", text::quoted(name),
                                 text::printable(repository.name_of(first->second))));
      }
    } catch (const rendering::LineError& error) {
      problems.add(rendering::Rule::syntax, repository.name_of(key), static_cast<std::uint32_t>(error.line),
                   error.cause);
    } catch (const rendering::ConfigError& error) {
      problems.add(rendering::Rule::syntax, repository.name_of(key), 0, error.what());
    }
  }
  return problems.all().size() > known;
}

// A side that lacks what the other has fetched would seem to remove it.
void refuse_half_fetched(Gathered& own, const Gathered& other, const Part& others) {
  if (own.lacks_remotes && !other.lacks_remotes && others.overlay != nullptr && !others.overlay->remotes.empty())
    own.is_built = false;
}

bool declares(const Repository& repository, const Repository::Reach& overlay, const std::string& pool) {
  const auto is_it = [&](const Value& object) {
    return object["kind"].text == "MachineConfigPool" && object["metadata"]["name"].text == pool &&
           object["spec"]["machineConfigSelector"];
  };
  return std::ranges::any_of(overlay.files, [&](const std::string& key) {
    const std::string& bytes = repository.file(key).bytes;
    return rendering::contains(bytes, "machineConfigSelector") &&
           std::ranges::any_of(fragments::documents_or_none(bytes), is_it);
  });
}

// A cluster has one pool of a name, so an overlay with its own is for another cluster.
bool is_for_other_clusters(const Repository& repository, const std::string& key, const std::string& pool) {
  bool is_in_one = false;
  for (const auto& [folder, overlay] : repository.overlays()) {
    if (!overlay.files.contains(key)) continue;
    if (!declares(repository, overlay, pool)) return false;
    is_in_one = true;
  }
  return is_in_one;
}

// The other ends are those that stay, since a change to one is judged in its own cluster.
void add_changed_ties(const Repository& repository, const std::string& key, const Part& part, const Inputs& before,
                      Inputs& after) {
  for (const fragments::Tie& tie : changed_ties(before, after)) {
    const bool is_declared = std::ranges::count(before.pools, tie.pool, &fragments::Pool::name) +
                                 std::ranges::count(after.pools, tie.pool, &fragments::Pool::name) >
                             0;
    const auto has_other_end = [&](const std::string& each) {
      const std::string& bytes = repository.file(each).bytes;
      if (!repository.may_change_nodes(each) || !rendering::contains(bytes, tie.word)) return false;
      if ((part.overlay != nullptr && part.overlay->files.contains(each)) || std::ranges::count(part.files, each) > 0)
        return false;
      const auto has_it = [&](const Value& object) { return fragments::has_any(object, tie.is_other_end); };
      return std::ranges::any_of(fragments::documents_or_none(bytes), has_it) &&
             !(is_declared && is_for_other_clusters(repository, each, tie.pool));
    };
    // Only a repository shows all that there is.
    const bool is_unseen = tie.end == End::openshifts || (tie.end == End::missing && !repository.has_structure());
    if (is_unseen || std::ranges::any_of(repository.found_files(), has_other_end))
      after.unread.push_back({repository.name_of(key), 0, tie.cause, tie.content});
  }
}

std::string name_for(const Parts::key_type& id, const Parts& parts, const Repository& repository) {
  const auto& [key, is_overlay] = id;
  const std::string& focus = repository.focus();
  if (focus != "." && key == "." && !is_overlay && repository.has_file(focus)) return focus;
  return key != "." ? key : parts.size() == 1 ? "" : is_overlay ? key : "the other files";
}

void for_each_part_in(const std::vector<std::string>& paths,
                      const std::function<void(const std::string&, Gathered&)>& visit) {
  if (paths.size() != 1) {
    Gathered all{read_files(paths)};
    return visit("", all);
  }
  const Repository repository(paths.front(), paths.front());
  const auto parts = parts_of({&repository}).front();
  Remotes remotes;
  for (const auto& [id, part] : parts) {
    // What a remote base holds is for its own repository to check.
    if (part.overlay != nullptr && own_content_of(repository, *part.overlay).empty()) continue;
    Builder builder(repository, Missing::refuse, remotes);
    auto gathered = gather(builder, id.first, part, repository.has_structure());
    if (!gathered.is_built) add_faults(repository, *part.overlay, gathered.notes.problems);
    visit(name_for(id, parts, repository), gathered);
  }
}

}  // namespace

void for_each_changed_cluster(Sides& sides, const VisitBoth& visit) {
  const Repository& before = sides.before.repository();
  const Repository& after = sides.after.repository();
  const bool has_structure = before.has_structure() || after.has_structure();
  auto both = parts_of({&before, &after});
  Parts& old = both.front();
  Parts& now = both.back();
  for (const auto& item : old) now.try_emplace(item.first);
  for (const auto& [id, part] : now) {
    if (has_structure && content_of(before, old[id]) == content_of(after, part)) continue;
    if (!sides.scope.has_cluster(id.first, old[id], part)) continue;
    auto was = gather(sides.before, id.first, old[id], has_structure);
    auto is = gather(sides.after, id.first, part, has_structure);
    refuse_half_fetched(was, is, now[id]);
    refuse_half_fetched(is, was, old[id]);
    if (was.is_built && is.is_built) {
      for_each_audience(name_for(id, now, after), was, is,
                        [&, &id = id](const std::string& name, Inputs& from, Inputs& to) {
                          add_changed_ties(after, id.first, now[id], from, to);
                          visit(name, from, to);
                        });
      continue;
    }
    // To compare with nothing would show every MachineConfig as added or removed.
    Inputs only_unread{.unread = std::move((was.is_built ? is : was).notes.unread)};
    if (was.is_built && add_faults(after, *part.overlay, only_unread.problems)) only_unread.unread.clear();
    Inputs nothing;
    visit(name_for(id, now, after), nothing, only_unread);
  }
}

std::vector<fragments::Unread> changed_outside_clusters(Sides& sides) {
  const Repository& before = sides.before.repository();
  const Repository& after = sides.after.repository();
  const Plugins plugins(before, after);
  const Targets targets(before, after, plugins);
  auto found = differing(strays_in(before, targets), strays_in(after, targets));
  for (const auto& more : {changed_applications(sides, targets), plugins.differing(),
                           changed_placements(sides, plugins), changed_template_values(sides, targets)})
    found.insert(found.end(), more.begin(), more.end());
  std::erase_if(found, [&](const auto& each) { return !sides.scope.may_have_caused(each); });
  return found;
}

void for_each_cluster_in(const std::vector<std::string>& paths, const VisitOne& visit) {
  for_each_part_in(paths, [&](const std::string& name, Gathered& gathered) {
    Gathered nothing;
    for_each_audience(name, nothing, gathered,
                      [&](const std::string& own, Inputs&, Inputs& inputs) { visit(own, inputs); });
  });
}

void with_the_cluster_in(const std::vector<std::string>& paths, const std::function<void(Inputs&)>& visit) {
  std::vector<std::string> names;
  Gathered only;
  for_each_part_in(paths, [&](const std::string& name, Gathered& gathered) {
    // A folder that is an overlay itself means that one.
    if (std::ranges::count(names, ".") == 0) only = std::move(gathered);
    names.push_back(text::printable(name));
  });
  if (names.size() > 1 && std::ranges::count(names, ".") == 0) {
    throw std::runtime_error(
        fmt::format("{} is for several clusters ({}); name one overlay", paths.front(), text::joined(names, ", ")));
  }
  read_inputs(only.files, only.notes);
  visit(only.notes);
}

}  // namespace mcd::local
