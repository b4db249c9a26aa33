#include "daemon/sources/local/builds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>

#include "daemon/sources/local/tools.hpp"
#include "rendering/document.hpp"
#include "rendering/fragments/kinds.hpp"

namespace mcd::local {
namespace {

using fragments::documents_or_none;
using rendering::Value;

// A transformer may have changed its name.
const Value& source_of(const Value& built, const std::vector<Value>& documents) {
  const auto is_it = [&](const Value& each) {
    return each["kind"].text == built["kind"].text &&
           built["metadata"]["name"].text.find(each["metadata"]["name"].text) != std::string::npos;
  };
  const auto found = std::ranges::find_if(documents, is_it);
  return found != documents.end() ? *found : built[""];
}

std::string listing_of(const std::string& member, const std::string& resource) {
  return fmt::format("{}: [{}]\nbuildMetadata: [originAnnotations]\n", member,
                     json_text_of(rendering::make_text(resource)));
}

// Builds a copy, since the kustomizations are changed. It lies deep enough for the files outside the repository.
runtime::Outcome build_copy(const Repository& repository, const std::string& key, const std::string& top,
                            const std::set<std::string>& left_out, const std::set<std::string>& empty_files) {
  const ScratchFolder scratch;
  const auto& reach = repository.overlays().at(key);
  std::map<std::string, std::string> copies;
  for (const auto& each : empty_files) copies[each];
  for (const auto& each : reach.files) {
    const std::string& bytes = repository.file(each).bytes;
    const auto found = reach.from_above.find(each);
    const auto from_above = found == reach.from_above.end() ? std::set<std::string>() : found->second;
    copies[each] =
        fragments::is_kustomization_name(each) ? fragments::text_for_copy(bytes, left_out, from_above) : bytes;
    for (const auto& name : from_above)
      copies[key_in(folder_of(each), fragments::name_within(name))] =
          repository.file(key_in(folder_of(each), name)).bytes;
  }
  for (const auto& [each, bytes] : copies) scratch.write(key_in(top, each), bytes);
  scratch.write("kustomization.yaml",
                listing_of(repository.is_component(key) ? "components" : "resources", key_in(top, key)));
  return kustomize(scratch.path(), repository.name_of(key));
}

// It differs between the two sides of a comparison, so the object loses it.
std::string take_origin(Value& object, const std::string& top) {
  Value* metadata = object.find("metadata");
  if (metadata == nullptr || metadata->find("annotations") == nullptr) return "";
  const auto origin = documents_or_none(metadata->find("annotations")->take("config.kubernetes.io/origin").text);
  if (origin.empty() || origin[0]["repo"]) return "";
  const boost::filesystem::path path =
      key_in(".", fragments::name_before_copying(origin[0][origin[0]["path"] ? "path" : "configuredIn"].text));
  return path.lexically_relative(top).string();
}

}  // namespace

std::set<std::string> Remotes::unreachable_from(const Repository::Reach& overlay, const std::string& shown) {
  std::set<std::string> unreachable;
  for (const auto& remote : overlay.remotes) {
    const auto [known, is_new] = is_reachable_.try_emplace(remote);
    if (is_new) {
      const ScratchFolder scratch;
      scratch.write("kustomization.yaml", listing_of("resources", remote));
      known->second = kustomize(scratch.path(), shown).status == 0;
    }
    if (!known->second) unreachable.insert(remote);
  }
  return unreachable;
}

std::set<std::string> Builder::empty_files_for(const Repository::Reach& overlay) const {
  auto keys = overlay.absent_data;
  std::erase_if(keys, [&](const auto& key) { return earlier_ != nullptr && earlier_->has_file(key); });
  for (const auto& each : overlay.missing) {
    const auto folder = folder_of(each.first);
    // A change is not to blame for what was missing before it.
    const bool is_known =
        earlier_ != nullptr && earlier_->has_kustomization(folder) && earlier_->reach_of(folder).missing.contains(each);
    if (missing_ == Missing::leave_out || is_known) keys.insert(key_in(folder, each.second));
  }
  std::erase_if(keys, [](const auto& key) { return key.starts_with(".."); });
  return keys;
}

const Builder::Output& Builder::output_of(const std::string& overlay) {
  const auto [known, is_new] = outputs_.try_emplace(overlay);
  Output& output = known->second;
  if (!is_new) return output;
  const auto& reach = repository_.overlays().at(overlay);
  std::string above = "../";
  for (const auto& each : reach.files) {
    for (; each.starts_with(above); above += "../") output.top += fmt::format("/level-{}", above.size());
  }
  const auto unreachable = remotes_.unreachable_from(reach, repository_.name_of(overlay));
  output.lacks_remotes = !unreachable.empty();
  auto outcome = build_copy(repository_, overlay, output.top, unreachable, empty_files_for(reach));
  if (outcome.status == 0) output.text = std::move(outcome.output);
  return output;
}

Build Builder::build(const std::string& overlay, const std::function<bool(const Value&)>& is_wanted) {
  const auto& reach = repository_.overlays().at(overlay);
  const Output& output = output_of(overlay);
  // Its messages can quote a file, which may be secret.
  if (!output.text) return {"kustomize cannot build it; `kustomize build`, with no plugins and no Helm, says why"};
  Build build{.lacks_remotes = output.lacks_remotes};
  std::map<std::string, std::vector<Value>> sources;
  for (Value& object : rendering::parse_documents(*output.text)) {
    if (!is_wanted(object)) continue;
    const auto named = take_origin(object, output.top);
    const bool is_local = reach.files.contains(named);
    const auto [source, is_new] = sources.try_emplace(is_local ? named : overlay);
    if (is_new && is_local) source->second = documents_or_none(repository_.file(named).bytes);
    fragments::take_lines(object, source_of(object, source->second));
    build.manifests.push_back({std::move(object), repository_.name_of(source->first), source->first, overlay});
  }
  return build;
}

}  // namespace mcd::local
