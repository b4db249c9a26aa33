#include "daemon/sources/local/butane.hpp"

#include <algorithm>
#include <array>
#include <boost/filesystem/operations.hpp>
#include <span>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/tools.hpp"
#include "rendering/delta.hpp"
#include "rendering/error.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/metadata.hpp"

namespace mcd::local {
namespace {

namespace fs = boost::filesystem;

using fragments::documents_or_none;
using rendering::Value;

bool means_the_same(const Value& a, const Value& b) {
  if (json_text_of(a["metadata"]["labels"][rendering::role_label]) !=
      json_text_of(b["metadata"]["labels"][rendering::role_label]))
    return false;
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

void add_included_names(const Value& value, bool is_a_name, std::vector<std::string>& names) {
  is_a_name = is_a_name || value.key == "local" || value.key.ends_with("_local");
  for (const Value& item : value.items) add_included_names(item, is_a_name, names);
  if (is_a_name && !value.text.empty()) names.push_back(value.text);
}

// Those of the keys that lie nearest to `own`, and among those, have the most folder names in common with it.
std::vector<std::string> nearest_to(const std::string& own, std::vector<std::string> keys) {
  const auto names = text::split(own, '/');
  const auto nearness = [&](const std::string& key) {
    const auto theirs = text::split(key, '/');
    const auto is_shared = [&](const std::string& name) { return std::ranges::count(names, name) > 0; };
    return std::pair(std::ranges::mismatch(names, theirs).in1 - names.begin(),
                     std::ranges::count_if(theirs, is_shared));
  };
  if (keys.empty()) return keys;
  const auto best = nearness(std::ranges::max(keys, {}, nearness));
  std::erase_if(keys, [&](const std::string& key) { return nearness(key) != best; });
  return keys;
}

struct Included {
  std::vector<std::string> names;
  std::vector<std::string> folders;  // What --files-dir may be. The first is taken, and there is always one.

  std::vector<std::string> paths_in(const std::string& folder) const {
    std::vector<std::string> paths;
    paths.reserve(names.size());
    for (const auto& name : names) paths.push_back((fs::path(folder) / name).string());
    return paths;
  }
};

std::string text_of(const std::vector<std::string>& paths) {
  std::string text;
  for (const auto& path : paths) text += text_of_tree(path, Links::keep);
  return text;
}

// Only its author knows the folder. It is taken to be the nearest in the checkout that has the files.
Included included_by(const Value& source, const Repository& repository, const std::string& key) {
  Included included{.folders = {fs::absolute(repository.path_of(key)).parent_path().string()}};
  add_included_names(source, false, included.names);
  const auto has_them = [&](const fs::path& folder) {
    boost::system::error_code no_file;
    return std::ranges::all_of(included.names, [&](const auto& name) { return fs::exists(folder / name, no_file); });
  };
  const auto own = key_in(repository.deliveries().from_top(), key);
  const bool is_lone_file = own == ".";
  if (is_lone_file || has_them(included.folders.front())) return included;
  const auto top = repository.top_of_checkout();
  std::vector<std::string> found;
  std::ranges::copy_if(repository.folders_of_checkout(), std::back_inserter(found),
                       [&](const std::string& each) { return has_them(fs::path(top) / each); });
  if (!found.empty()) included.folders.clear();
  for (const auto& each : nearest_to(own, std::move(found))) included.folders.push_back(key_in(top, each));
  return included;
}

}  // namespace

std::vector<std::string> paths_included_by_butane(const Repository& repository, const std::string& key) {
  const std::string& bytes = repository.file(key).bytes;
  std::vector<std::string> paths;
  if (bytes.find("variant") == std::string::npos || bytes.find("local") == std::string::npos) return paths;
  for (const Value& source : documents_or_none(bytes)) {
    if (!source["variant"]) continue;
    const auto included = included_by(source, repository, key);
    for (const auto& folder : included.folders) std::ranges::move(included.paths_in(folder), std::back_inserter(paths));
  }
  return paths;
}

std::string included_by_butane(const Repository& repository, const std::string& key) {
  return text_of(paths_included_by_butane(repository, key));
}

std::vector<std::string> outputs_of_butane(const Repository& repository, const std::string& key) {
  std::vector<std::string> outputs;
  const Value source = butane_source_in(repository.file(key).bytes);
  if (!source) return outputs;
  std::ranges::copy_if(repository.files_read(), std::back_inserter(outputs), [&](const std::string& each) {
    return static_cast<bool>(output_of(source, repository, std::array{each}));
  });
  // Each cluster may have a source and an output of one name.
  return nearest_to(key, std::move(outputs));
}

void add_built_butane(const Repository& repository, const std::vector<std::string>& keys,
                      const std::set<std::string>& others, std::vector<fragments::InputFile>& files,
                      fragments::Inputs& notes) {
  for (std::size_t index = 0; index < keys.size(); ++index) {
    auto& file = files[index];
    const Value source = butane_source_in(file.bytes);
    if (!source) continue;
    file.included = included_by_butane(repository, keys[index]);
    Value saved = output_of(source, repository, keys);
    if (!saved) saved = output_of(source, repository, others);
    const auto program = find_tool("butane");
    if (!program && saved) continue;
    if (!program)
      throw std::runtime_error(text::printable(file.name) + " is a Butane source, and butane is not on the PATH");
    const auto path = fs::absolute(repository.path_of(keys[index]));
    const auto included = included_by(source, repository, keys[index]);
    const auto outcome = run_tool({*program, "--files-dir", included.folders.front(), path.string()});
    for (const auto& other : std::span(included.folders).subspan(1)) {
      notes.unread.push_back({file.name, 0, "may take its files from several folders; give its output in its place",
                              text_of(included.paths_in(other))});
    }
    auto built = outcome.status == 0 ? documents_or_none(outcome.output) : std::vector<Value>();
    if (built.size() != 1 && saved) continue;  // Its files may be in a folder that only its author knows.
    const auto refuse = [&](rendering::Rule rule, const char* cause) {
      notes.problems.add(rule, file.name, 0, cause);
      notes.faulty_files[file.name] = file.bytes + file.included + json_text_of(saved);
    };
    if (built.size() != 1) {
      refuse(rendering::Rule::syntax, "butane refuses it, and says why if you run it");
    } else if (!saved) {
      fragments::take_lines(built[0], {});
      if (Value* spec = built[0].find("spec"); spec != nullptr && spec->find("config") != nullptr)
        fragments::take_lines(*spec->find("config"), source);
      file.built = std::move(built[0]);
    } else if (!means_the_same(saved, built[0])) {
      refuse(rendering::Rule::object, "its output among these files is out of date; run butane again");
    } else {
      file.bytes.clear();  // Its output stands for it.
    }
  }
}

}  // namespace mcd::local
