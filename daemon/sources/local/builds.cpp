#include "daemon/sources/local/builds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/input.hpp"
#include "daemon/sources/local/tools.hpp"
#include "rendering/delta.hpp"
#include "rendering/document.hpp"
#include "rendering/error.hpp"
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

// Builds a copy, since the kustomizations are changed. It lies deep enough for the files outside the repository.
runtime::Outcome build_copy(const Repository& repository, const std::string& key, const std::string& top,
                            fragments::Remotes remotes, Missing missing) {
  const ScratchFolder scratch;
  for (const auto& [kustomization, name] : repository.overlays().at(key).missing) {
    const auto named = key_in(folder_of(kustomization), name);
    if (missing == Missing::leave_out && !named.starts_with("..")) scratch.write(key_in(top, named), "");
  }
  for (const auto& each : repository.overlays().at(key).files) {
    const std::string& bytes = repository.file(each).bytes;
    scratch.write(key_in(top, each),
                  fragments::is_kustomization_name(each) ? fragments::without_programs(bytes, remotes) : bytes);
  }
  scratch.write("kustomization.yaml", fmt::format("{}: [{}]\nbuildMetadata: [originAnnotations]\n",
                                                  repository.is_component(key) ? "components" : "resources",
                                                  json_text_of(rendering::make_text(key_in(top, key)))));
  return kustomize(scratch.path(), repository.name_of(key));
}

bool means_the_same(const Value& a, const Value& b) {
  try {
    return delta_between(rendering::parse_machine_config(json_text_of(a), ""),
                         rendering::parse_machine_config(json_text_of(b), ""))
        .is_empty();
  } catch (const rendering::ConfigError&) {
    return json_text_of(a["spec"]) == json_text_of(b["spec"]);
  }
}

Value butane_source_in(const std::string& bytes) {
  auto source = bytes.find("variant") == std::string::npos ? std::vector<Value>() : documents_or_none(bytes);
  return source.size() == 1 && source[0]["variant"].text == "openshift" ? std::move(source[0]) : Value();
}

template <typename Keys>
Value output_of(const Value& source, const Repository& repository, const Keys& keys) {
  const std::string& name = source["metadata"]["name"].text;
  for (const auto& key : keys) {
    if (repository.file(key).bytes.find(name) == std::string::npos) continue;
    for (Value& each : documents_or_none(repository.file(key).bytes)) {
      if (each["kind"].text == "MachineConfig" && each["metadata"]["name"].text == name) return std::move(each);
    }
  }
  return {};
}

// Of a tree, Butane also takes the links, and whether a file is executable.
void add_included(const boost::filesystem::path& folder, const Value& value, bool is_a_name, std::string& content) {
  namespace fs = boost::filesystem;
  is_a_name = is_a_name || value.key == "local" || value.key.ends_with("_local");
  for (const Value& item : value.items) add_included(folder, item, is_a_name, content);
  if (!is_a_name || value.text.empty()) return;
  const auto top = folder / value.text;
  if (fs::is_regular_file(top)) content += read_input(top.string());
  if (!fs::is_directory(top)) return;
  for (const fs::path& path : std::set<fs::path>(fs::recursive_directory_iterator(top), {})) {
    const auto status = fs::symlink_status(path);
    content +=
        fmt::format("{} {}\n", path.lexically_relative(top).string(), (status.permissions() & fs::owner_exe) != 0);
    if (fs::is_symlink(status)) content += fs::read_symlink(path).string();
    if (fs::is_regular_file(status)) content += read_input(path.string());
  }
}

}  // namespace

Build add_built_overlay(const Repository& repository, const std::string& key, Missing missing,
                        std::vector<fragments::InputFile>& files) {
  const auto& reach = repository.overlays().at(key);
  std::string top = "copy";
  std::string above = "../";
  for (const auto& each : reach.files) {
    for (; each.starts_with(above); above += "../") top += fmt::format("/level-{}", above.size());
  }
  auto outcome = build_copy(repository, key, top, fragments::Remotes::keep, missing);
  const bool lacks_remotes = outcome.status != 0 && !reach.outside.empty();
  if (lacks_remotes) outcome = build_copy(repository, key, top, fragments::Remotes::leave_out, missing);
  // Its messages can quote a file, which may be secret.
  if (outcome.status != 0)
    return {"kustomize cannot build it; `kustomize build`, with no plugins and no Helm, says why"};
  std::map<std::string, std::vector<Value>> sources;
  for (Value& object : rendering::parse_documents(outcome.output)) {
    if (!fragments::can_change_nodes(object) && !fragments::may_change_nodes(json_text_of(object))) continue;
    const auto origin = documents_or_none(object["metadata"]["annotations"]["config.kubernetes.io/origin"].text);
    const auto named = origin.empty() || origin[0]["repo"]
                           ? ""
                           : boost::filesystem::path(origin[0][origin[0]["path"] ? "path" : "configuredIn"].text)
                                 .lexically_relative(top)
                                 .string();
    const bool is_local = reach.files.contains(named);
    const auto [source, is_new] = sources.try_emplace(is_local ? named : key);
    if (is_new && is_local) source->second = documents_or_none(repository.file(named).bytes);
    // It differs between the two sides of a comparison.
    if (Value* metadata = object.find("metadata"); metadata != nullptr && metadata->find("annotations") != nullptr)
      metadata->find("annotations")->take("config.kubernetes.io/origin");
    fragments::take_lines(object, source_of(object, source->second));
    files.push_back({.name = repository.name_of(source->first), .built = std::move(object)});
  }
  return {.is_partial = lacks_remotes || reach.has_charts};
}

std::string included_by_butane(const Repository& repository, const std::string& key) {
  const std::string& bytes = repository.file(key).bytes;
  std::string content;
  if (bytes.find("variant") == std::string::npos || bytes.find("local") == std::string::npos) return content;
  for (const Value& source : documents_or_none(bytes)) {
    if (source["variant"])
      add_included(boost::filesystem::path(repository.path_of(key)).parent_path(), source, false, content);
  }
  return content;
}

bool has_output_among(const Repository& repository, const std::string& key, const std::set<std::string>& others) {
  const Value source = butane_source_in(repository.file(key).bytes);
  return source && output_of(source, repository, others);
}

void add_built_butane(const Repository& repository, const std::vector<std::string>& keys,
                      const std::set<std::string>& others, std::vector<fragments::InputFile>& files,
                      rendering::Diagnostics& problems) {
  for (std::size_t index = 0; index < keys.size(); ++index) {
    auto& file = files[index];
    const Value source = butane_source_in(file.bytes);
    if (!source) continue;
    Value saved = output_of(source, repository, keys);
    if (!saved) saved = output_of(source, repository, others);
    const auto program = find_tool("butane");
    if (!program && saved) continue;
    if (!program)
      throw std::runtime_error(text::printable(file.name) + " is a Butane source, and butane is not on the PATH");
    const auto path = boost::filesystem::absolute(repository.path_of(keys[index]));
    const auto outcome = run_tool({*program, "--files-dir", path.parent_path().string(), path.string()});
    auto built = outcome.status == 0 ? documents_or_none(outcome.output) : std::vector<Value>();
    if (built.size() != 1 && saved) continue;  // Its files may be in a folder that only its author knows.
    if (built.size() != 1) {
      problems.add(rendering::Rule::syntax, file.name, 0,
                   "butane refuses it, and says why if you run it with this file's folder as --files-dir");
    } else if (!saved) {
      fragments::take_lines(built[0], {});
      if (Value* spec = built[0].find("spec"); spec != nullptr && spec->find("config") != nullptr)
        fragments::take_lines(*spec->find("config"), source);
      file.built = std::move(built[0]);
    } else if (!means_the_same(saved, built[0])) {
      problems.add(rendering::Rule::object, file.name, 0,
                   "its output among these files is out of date; run butane again");
    }
  }
}

}  // namespace mcd::local
