#include "daemon/sources/local/repository.hpp"

#include <algorithm>
#include <array>
#include <boost/filesystem/operations.hpp>
#include <utility>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/charts.hpp"
#include "daemon/sources/local/input.hpp"
#include "rendering/document.hpp"
#include "rendering/error.hpp"
#include "rendering/fragments/kinds.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

void add_paths(const std::string& folder, const rendering::Value& value, std::set<std::string>& keys) {
  if (value.key == "path") keys.insert(key_in(folder, value.text));
  for (const auto& item : value.items) add_paths(folder, item, keys);
}

// `oc cluster-compare` holds a cluster against the templates that a metadata.yaml lists, and nothing applies those.
// A folder that is named for that tool also has their default values, and references with no placeholder.
std::set<std::string> references_in(const std::vector<std::string>& keys,
                                    const std::map<std::string, fragments::InputFile>& files) {
  std::set<std::string> references;
  std::set<std::string> own_folders;
  for (const auto& key : keys) {
    if (key != "metadata.yaml" && !key.ends_with("/metadata.yaml")) continue;
    for (const auto& document : fragments::documents_or_none(files.at(key).bytes)) {
      if (document["kind"] || !document["parts"]) continue;
      add_paths(folder_of(key), document["parts"], references);
      if (folder_of(key).ends_with("compare")) own_folders.insert(folder_of(key) + '/');
    }
  }
  std::erase_if(references, [&](const auto& key) {
    return !files.contains(key) || files.at(key).bytes.find("{{") == std::string::npos;
  });
  for (const auto& folder : own_folders)
    std::ranges::copy_if(keys, std::inserter(references, references.end()),
                         [&](const auto& key) { return key.starts_with(folder); });
  return references;
}

boost::filesystem::path whole_path_of(const std::string& path) {
  boost::system::error_code is_a_pipe;
  return boost::filesystem::weakly_canonical(boost::filesystem::absolute(path), is_a_pipe);
}

// It is empty if the path is in none.
boost::filesystem::path checkout_of(const std::string& path) {
  auto top = whole_path_of(path);
  while (!top.empty() && !exists(top / ".git")) top = top.parent_path();
  return top;
}

std::string path_in_checkout(const std::string& path) {
  const auto top = checkout_of(path);
  return top.empty() ? "." : key_in(".", whole_path_of(path).lexically_relative(top).string());
}

// As "overlays/staging" is, although "overlays/prod" may include it. "overlays/prod-common" is only a base.
bool is_named_for_a_cluster(const std::string& key) {
  auto name = rendering::lowercase(key.substr(key.rfind('/') + 1));
  std::ranges::replace_if(
      name, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  const auto is_in_name = [&](std::string_view word) { return rendering::has_word(name, word); };
  return (holds_clusters(folder_of(key)) || ('/' + folder_of(key)).ends_with("/overlays")) &&
         std::ranges::none_of(rendering::words_of("base bases common shared"), is_in_name);
}

bool is_within_any(const std::string& key, const std::set<std::string>& folders) {
  for (auto at = key; at != "." && !at.empty(); at = folder_of(at)) {
    if (folders.contains(at)) return true;
  }
  return false;
}

// A kustomization stands for its folder.
std::string top_of(const std::string& path) { return fragments::is_kustomization_name(path) ? folder_of(path) : path; }

}  // namespace

std::set<std::string> checkout_within(const std::string& path, const std::string& other) {
  const auto key = checkout_of(other).lexically_relative(checkout_of(path)).string();
  return key.empty() || key == "." || key.starts_with("..") ? std::set<std::string>() : std::set{key};
}

Repository::Repository(const std::string& path, const std::string& shown, Role role, std::set<std::string> ignored)
    : path_(top_of(path)),
      shown_(top_of(shown)),
      from_top_(path_in_checkout(shown_)),
      ignored_(std::move(ignored)),
      deliveries_(from_top_) {
  if (role == Role::revision && !boost::filesystem::exists(path_)) return;
  const bool is_checkout = is_folder(path_) && (role != Role::given || boost::filesystem::exists(path_of(".git")));
  read_files(is_checkout ? Dangling::pass_over : Dangling::refuse, "");
  arrange();
  has_structure_ = !folders_.empty() || !charts_.empty() || is_checkout;
}

Repository::Repository(fragments::InputFile file)
    : path_(file.name),
      shown_(file.name),
      from_top_("."),
      deliveries_(from_top_),
      files_{{".", std::move(file)}},
      found_{"."} {
  arrange();
}

Repository Repository::checkout() const {
  Repository whole(top_of_checkout(), shown_top(), *this);
  // What is named counts whatever its name is, but a file with no object is what its name says, such as a `prod.env`.
  const bool is_taken = !has_file(".") || (may_change_nodes(".") && !is_of_parameters(from_top_));
  const auto take = [&](const std::vector<std::string>& keys, std::vector<std::string>& into) {
    for (const auto& key : keys) {
      into.push_back(key_in(from_top_, key));
      whole.files_[into.back()] = {file(key).name, file(key).bytes};
    }
  };
  if (is_taken) {
    take(found_, whole.found_);
    take(hidden_, whole.hidden_);
    take(parameters_, whole.parameters_);
  }
  whole.read_files(Dangling::pass_over, is_taken ? from_top_ : "");
  whole.arrange();
  return whole;
}

Repository::Repository(std::string top, std::string shown, const Repository& part)
    : path_(std::move(top)),
      shown_(std::move(shown)),
      from_top_("."),
      focus_(part.from_top_),
      shown_focus_(part.shown_),
      ignored_(part.ignored_),
      deliveries_(from_top_),
      has_structure_(true) {}

void Repository::read_files(Dangling dangling, const std::string& left_out) {
  const bool is_a_folder = is_folder(path_);
  const std::size_t prefix = path_ == "." ? 0 : path_.size() + (path_.ends_with('/') ? 0 : 1);
  const auto is_left_out = [&](const std::string& found) {
    const auto key = found.substr(prefix);
    return key == left_out || is_ignored(key);
  };
  for (auto& file : local::read_files({path_}, dangling, Extras::read, is_left_out)) {
    const auto key = is_a_folder ? file.name.substr(prefix) : ".";
    const bool is_hidden = is_a_folder && (key.starts_with('.') || key.find("/.") != std::string::npos);
    (is_a_folder && is_of_parameters(key) ? parameters_ : is_hidden ? hidden_ : found_).push_back(key);
    file.name = name_of(key);
    files_[key] = std::move(file);
  }
  references_ = references_in(found_, files_);
}

// Sorts the found files into overlays, charts and loose ones.
void Repository::arrange() {
  for (const auto& key : found_) {
    if (fragments::is_kustomization_name(key)) read_kustomization(folder_of(key));
    if (key == key_in(folder_of(key), "Chart.yaml")) charts_[folder_of(key)];
  }
  for (const auto& key : files_read()) {
    if (!is_reference(key)) deliveries_.add_file(key, file(key).bytes);
  }

  std::set<std::string> taken;
  for (const auto& [key, folder] : folders_) {
    std::ranges::copy_if(folder.included, std::inserter(taken, taken.end()), [&, &key = key](const auto& base) {
      return is_within(key, focus_) || !is_within(base, focus_);
    });
    taken.insert(folder.own.files.begin(), folder.own.files.end());
  }
  for (const auto& [key, folder] : folders_) {
    const bool is_applied = deliveries_.names(key) || (is_named_for_a_cluster(key) && !folder.is_component);
    if (!taken.contains(key) || is_applied) overlays_[key] = reach_of(key);
  }
  // Patches do nothing until an overlay takes them up.
  std::erase_if(overlays_, [&](const auto& each) {
    const auto& [key, reach] = each;
    return is_component(key) && reach.files == reach.changers && reach.outside.empty();
  });
  for (auto* keys : {&hidden_, &parameters_})
    std::erase_if(*keys, [&](const std::string& key) { return taken.contains(key); });
  for (const auto& key : found_) {
    const auto holds_it = [&](const auto& chart) { return is_within(key, chart.first); };
    const auto chart = std::ranges::find_if(charts_, holds_it);
    if (chart != charts_.end()) chart->second.push_back(key);
    const bool is_the_charts = chart != charts_.end() && (is_within(chart->first, focus_) || !is_within(key, focus_));
    if (!is_the_charts && !taken.contains(key) && !is_reference(key)) loose_.push_back(key);
  }
}

// A revision's folder may be missing, and the way to it a link.
std::string Repository::top_above(const std::string& path) const {
  namespace fs = boost::filesystem;
  return key_in(fs::weakly_canonical(fs::absolute(path)).string(), deliveries_.key_from_top("."));
}

std::string Repository::shown_top() const {
  const boost::filesystem::path top = top_above(shown_);
  return (shown_.starts_with('/') ? top : top.lexically_relative(boost::filesystem::current_path())).string();
}

const std::vector<std::string>& Repository::folders_of_checkout() const {
  if (folders_of_checkout_.empty()) folders_of_checkout_ = folders_in(top_of_checkout());
  return folders_of_checkout_;
}

std::string Repository::path_of(const std::string& key) const { return key == "." ? path_ : path_ + '/' + key; }

std::string Repository::name_of(const std::string& key) const {
  if (key == focus_) return name_of_input(shown_focus_);
  const bool is_in_part = focus_ != "." && is_within(key, focus_);
  return is_in_part ? key_in(shown_focus_, key.substr(focus_.size() + 1)) : key_in(shown_, key);
}

std::string Repository::key_of(const std::string& name) const {
  namespace fs = boost::filesystem;
  const auto from = [&](const std::string& top) {
    const auto whole = [](const std::string& path) { return fs::path(key_in(fs::absolute(path).string(), ".")); };
    return whole(name).lexically_relative(whole(top)).string();
  };
  return from(shown_focus_).starts_with("..") ? from(shown_) : key_in(focus_, from(shown_focus_));
}

bool Repository::has_any_file(const std::function<bool(const std::string&)>& test) const {
  return std::ranges::any_of(files_, [&](const auto& each) { return test(each.first); });
}

std::vector<std::string> Repository::files_read() const {
  auto keys = found_;
  for (const auto& [key, file] : files_) {
    if (key.starts_with("../") || is_ignored(key)) keys.push_back(key);
  }
  return keys;
}

bool Repository::is_ignored(const std::string& key) const {
  return !ignored_.empty() && is_within_any(key_in(from_top_, key), ignored_);
}

std::vector<std::string> Repository::ignored_keys() const {
  std::vector<std::string> keys;
  for (const auto& path : ignored_) {
    if (is_within(path, from_top_) && !is_within_any(folder_of(path), ignored_))
      keys.push_back(deliveries_.key_from_top(path));
  }
  return keys;
}

bool Repository::leads_to_ignored(const std::string& path) const {
  namespace fs = boost::filesystem;
  if (work_tree_.empty()) work_tree_ = top_above(shown_);
  boost::system::error_code no_file;
  const auto target = fs::canonical(path, no_file);
  if (no_file) return false;
  // What git ignores may be the link itself.
  const auto own = fs::canonical(fs::absolute(path).parent_path()) / fs::path(path).filename();
  return std::ranges::any_of(std::array{own, target}, [&](const fs::path& each) {
    const auto from_top = key_in(".", each.lexically_relative(work_tree_).string());
    return is_within_any(from_top, ignored_) || has_any_beneath(from_top, ignored_);
  });
}

std::vector<fragments::InputFile> Repository::files_with(std::string_view text) const {
  std::vector<fragments::InputFile> found;
  for (const auto& key : found_) {
    if (rendering::contains(file(key).bytes, text) && !is_reference(key)) found.push_back(file(key));
  }
  return found;
}

std::vector<std::string> Repository::files_matching(const std::string& pattern) const {
  const auto own = deliveries_.key_of(as_pattern(pattern));
  std::vector<std::string> keys;
  std::ranges::copy_if(found_, std::back_inserter(keys), [&](const auto& key) { return matches_pattern(key, own); });
  return keys;
}

bool Repository::may_change_nodes(const std::string& key) const {
  const auto [known, is_new] = matters_.try_emplace(key);
  if (is_new) known->second = fragments::may_change_nodes(file(key).bytes);
  return known->second;
}

std::set<std::string> Repository::kustomizations_with(const std::function<bool(const std::string&)>& counts,
                                                      Outside outside) const {
  std::set<std::string> keys;
  const auto is_one = [&](const std::string& key) { return files_.contains(key) && counts(key); };
  for (const auto& [key, folder] : folders_) {
    if (std::ranges::any_of(folder.own.files, is_one) || std::ranges::any_of(folder.own.generators, is_one) ||
        (outside == Outside::counts && !folder.own.outside.empty()))
      keys.insert(key);
  }
  const auto is_known = [&](const std::string& key) { return keys.contains(key); };
  for (std::optional<std::size_t> known; std::exchange(known, keys.size()) != keys.size();) {
    for (const auto& [key, folder] : folders_) {
      if (std::ranges::any_of(folder.included, is_known)) keys.insert(key);
    }
  }
  return keys;
}

// A kustomization may name any file, also one outside the folder.
bool Repository::load(const std::string& key) {
  if (files_.contains(key)) return true;
  boost::system::error_code no_file;
  if (!boost::filesystem::is_regular_file(path_of(key), no_file)) return false;
  files_[key] = {name_of(key), rendering::as_utf8(read_input(path_of(key)))};
  return true;
}

const Repository::Folder* Repository::read_kustomization(const std::string& key) {
  if (folders_.contains(key)) return &folders_.at(key);
  std::string own;
  for (const char* name : {"kustomization.yaml", "kustomization.yml", "Kustomization"}) {
    if (own.empty() && load(key_in(key, name))) own = key_in(key, name);
  }
  if (own.empty()) return nullptr;
  Folder& folder = folders_[key];
  folder.own.files.insert(own);
  folder.own.changers.insert(own);
  fragments::Kustomization read;
  try {
    for (const auto& document : rendering::parse_documents(file(own).bytes))
      read = fragments::read_kustomization(document);
  } catch (const rendering::ConfigError&) {
    // kustomize may be able to read it, and otherwise it says what is wrong.
    folder.own.outside = file(own).bytes;
  }
  folder.is_component = read.is_component;
  folder.own.copies_values = read.copies_values;
  folder.own.has_charts = !read.charts.empty();
  folder.own.outside += read.charts;
  for (const auto& name : read.chart_folders) {
    folder.own.chart_folders.insert(key_in(key, name));
    // One among the found files is judged as itself.
    if (key_in(key, name).starts_with("..")) folder.own.outside += text_of_chart(*this, key_in(key, name));
  }
  for (const auto& name : read.generators) folder.own.generators.insert(key_in(key, name));
  // One of kustomize's own transformers names its patches from this folder too.
  for (const auto& name : std::vector(read.others)) {
    if (!load(key_in(key, name)) || file(key_in(key, name)).bytes.find("builtin") == std::string::npos) continue;
    for (const auto& each : fragments::documents_or_none(file(key_in(key, name)).bytes)) {
      fragments::add_file_names(each, read.others);
      if (each["replacements"]) folder.own.copies_values = true;
    }
  }
  for (const auto* names : {&read.resources, &read.others}) {
    for (const auto& name : *names) {
      const auto named = key_in(key, name);
      if (load(named)) {
        note_file(own, name, folder.own);
        if (names == &read.others) folder.own.changers.insert(named);
        // A chart's values are as much its input as its name is.
        if (!read.charts.empty() && read.charts.find(name) != std::string::npos)
          folder.own.outside += text::trimmed(file(named).bytes);
      } else if (named != key && is_folder(path_of(named)) && read_kustomization(named) != nullptr) {
        (names == &read.resources ? folder.included : folder.mentioned).push_back(named);
      } else if (names == &read.resources && fragments::is_remote(name)) {
        folder.own.outside += name + '\n';
        if (!read.components.contains(name)) folder.own.remotes.insert(name);
      } else if (names == &read.resources && !boost::filesystem::exists(path_of(named))) {
        folder.own.missing.emplace(own, name);
      }
    }
  }
  for (const auto& name : read.data_files) {
    if (!has_file(key_in(key, name))) folder.own.absent_data.insert(key_in(key, name));
  }
  return &folder;
}

void Repository::note_file(const std::string& kustomization, const std::string& name, Reach& reach) const {
  const auto key = key_in(folder_of(kustomization), name);
  reach.files.insert(key);
  // A pull request must not get a runner's other files read into its objects.
  const bool is_in_checkout = !key_in(from_top_, key).starts_with("../");
  if (key_in(".", name).starts_with("../") && is_in_checkout) reach.from_above[kustomization].insert(name);
}

Repository::Reach Repository::reach_of(const std::string& key) const {
  std::set<std::string> seen;
  Reach reach;
  add_reach(key, seen, reach);
  return reach;
}

void Repository::add_reach(const std::string& key, std::set<std::string>& seen, Reach& reach) const {
  if (!seen.insert(key).second) return;
  const Folder& folder = folders_.at(key);
  reach.files.insert(folder.own.files.begin(), folder.own.files.end());
  reach.changers.insert(folder.own.changers.begin(), folder.own.changers.end());
  reach.generators.insert(folder.own.generators.begin(), folder.own.generators.end());
  reach.chart_folders.insert(folder.own.chart_folders.begin(), folder.own.chart_folders.end());
  reach.missing.insert(folder.own.missing.begin(), folder.own.missing.end());
  reach.absent_data.insert(folder.own.absent_data.begin(), folder.own.absent_data.end());
  reach.from_above.insert(folder.own.from_above.begin(), folder.own.from_above.end());
  reach.remotes.insert(folder.own.remotes.begin(), folder.own.remotes.end());
  reach.has_charts = reach.has_charts || folder.own.has_charts;
  reach.outside += folder.own.outside;
  reach.copies_values = reach.copies_values || folder.own.copies_values;
  for (const auto* others : {&folder.included, &folder.mentioned}) {
    for (const auto& other : *others) add_reach(other, seen, reach);
  }
}

}  // namespace mcd::local
