#include "daemon/sources/local/folders.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>
#include <set>
#include <utility>

#include "daemon/sources/local/input.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "rendering/document.hpp"
#include "rendering/words.hpp"

namespace mcd::local {
namespace {

constexpr std::size_t most_files = 10'000;
constexpr std::size_t most_names = 100'000;
constexpr std::size_t most_levels = 32;
constexpr std::string_view tools_folders = ".git .hg .svn .jj .cache .venv .tox .mypy_cache .terraform";

void check_limit(const std::string& path, std::size_t count, std::size_t most, const char* what) {
  if (count > most) throw std::runtime_error(fmt::format("{}: is past the limit of {} {}", path, most, what));
}

// Whether it is a link to a folder that it lies in.
bool leads_back(const boost::filesystem::path& path) {
  boost::system::error_code leads_nowhere;
  if (!is_symlink(path)) return false;
  for (auto above = path.parent_path(); !above.empty(); above = above.parent_path()) {
    if (equivalent(above, path, leads_nowhere)) return true;
  }
  return false;
}

std::set<boost::filesystem::path> paths_in(const std::string& path, Links links) {
  namespace fs = boost::filesystem;
  std::set<fs::path> found;
  const auto options = links == Links::follow ? fs::directory_options::follow_directory_symlink |
                                                    fs::directory_options::skip_dangling_symlinks
                                              : fs::directory_options::none;
  for (fs::recursive_directory_iterator at(path, options), end; at != end; ++at) {
    check_limit(path, static_cast<std::size_t>(at.depth()), most_levels, "levels of folders");
    check_limit(path, found.size(), most_names, "names in all folders");
    if (rendering::has_word(tools_folders, at->path().filename().string())) {
      at.disable_recursion_pending();
      continue;
    }
    found.insert(at->path());
    if (links == Links::follow && leads_back(at->path())) at.disable_recursion_pending();
  }
  return found;
}

// Paths are the caller's own, so links are followed wherever they lead.
class FolderReader {
 public:
  FolderReader(Dangling dangling, Extras extras, const LeftOut& is_left_out)
      : dangling_(dangling), extras_(extras), is_left_out_(is_left_out) {}

  void read_named(const std::string& path) {
    if (path == "-") return add(path, true);
    struct stat status {};
    fsops::must("read", path, [&] { return ::stat(path.c_str(), &status); });
    if (is_new(status)) S_ISDIR(status.st_mode) ? read_folder(path, status, 1) : add(path, true);
  }

  // The hidden ones come last, so that a file with two names keeps its plain one. An editor's lock is a broken link.
  std::vector<fragments::InputFile> take_files() {
    dangling_ = Dangling::pass_over;
    is_in_hidden_ = true;
    while (!hidden_paths_.empty()) {
      for (const auto& [path, level] : std::exchange(hidden_paths_, {})) read_found(path, level);
    }
    return std::move(files_);
  }

 private:
  using Identity = std::pair<dev_t, ino_t>;

  bool is_new(const struct stat& status) {
    const Identity identity(status.st_dev, status.st_ino);
    return seen_.insert(identity).second || (extras_ == Extras::read && !is_in_hidden_ && !above_.contains(identity));
  }

  void add(const std::string& path, bool is_named) {
    files_.push_back({name_of_input(path), rendering::as_utf8(read_input(path)), is_named});
    check_limit(path, files_.size(), most_files, "files");
    check_limit(path, bytes_ += files_.back().bytes.size(), rendering::max_input_bytes, "bytes in all files");
  }

  void read_folder(const std::string& folder, const struct stat& status, std::size_t level) {
    above_.emplace(status.st_dev, status.st_ino);
    check_limit(folder, level, most_levels, "levels of folders");
    const fsops::Fd directory(
        fsops::must("read", folder, [&] { return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
    auto names = fsops::list_at(directory.get(), folder);
    std::ranges::sort(names);
    check_limit(folder, names_ += names.size(), most_names, "names in all folders");
    const std::string prefix = folder == "." ? "" : folder.ends_with('/') ? folder : folder + '/';
    for (const std::string& name : names) {
      if (!name.starts_with('.')) {
        read_found(prefix + name, level);
      } else if (extras_ == Extras::read && !name.starts_with("..") && !rendering::has_word(tools_folders, name)) {
        hidden_paths_.emplace_back(prefix + name, level);
      }
    }
    above_.erase({status.st_dev, status.st_ino});
  }

  void read_found(const std::string& path, std::size_t level) {
    if (is_left_out_ && is_left_out_(path)) return;
    const bool is_input = fragments::is_input_name(path);
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
      const bool leads_nowhere = errno == ENOENT || errno == ELOOP;
      if (!leads_nowhere || (is_input && dangling_ == Dangling::refuse))
        fsops::fail(leads_nowhere ? "follow the link" : "read", path);
    } else if (S_ISDIR(status.st_mode)) {
      if (is_new(status)) read_folder(path, status, level + 1);
    } else if (is_input && is_new(status)) {
      // Reading it could wait for ever.
      if (!S_ISREG(status.st_mode)) throw std::runtime_error(path + ": is a device, FIFO or socket");
      add(path, false);
    } else if (extras_ == Extras::read && S_ISREG(status.st_mode) && is_of_parameters(path)) {
      add(path, false);
    }
  }

  Dangling dangling_;
  Extras extras_;
  const LeftOut& is_left_out_;
  bool is_in_hidden_ = false;
  std::set<Identity> above_;                                       // The folders that are being read.
  std::vector<std::pair<std::string, std::size_t>> hidden_paths_;  // With their levels.
  std::vector<fragments::InputFile> files_;
  std::set<Identity> seen_;
  std::size_t bytes_ = 0;
  std::size_t names_ = 0;
};

}  // namespace

bool is_folder(const std::string& path) {
  struct stat status {};
  return path != "-" && ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool holds_clusters(const std::string& folder) {
  return rendering::has_word("clusters environments envs sites", folder.substr(folder.rfind('/') + 1));
}

bool is_of_parameters(const std::string& path) {
  const auto name = path.substr(path.rfind('/') + 1);
  const auto ending = name.substr(name.rfind('.') + 1);
  return rendering::has_word("env params properties ini hosts inventory", ending) && !fragments::is_input_name(path);
}

std::string folder_of(const std::string& key) {
  const auto slash = key.rfind('/');
  return slash == std::string::npos ? "." : key.substr(0, slash);
}

std::string key_in(const std::string& folder, const std::string& name) {
  auto key = (boost::filesystem::path(folder) / name).lexically_normal().string();
  if (key.ends_with("/.")) key.resize(key.size() - 2);
  return key.starts_with("./") ? key.substr(2) : key;
}

std::string without_way_up(const std::string& path) {
  const auto plain = key_in(".", path);
  const auto above = plain.rfind("../");
  return plain.substr(above == std::string::npos ? 0 : above + 3);
}

bool is_within(const std::string& key, const std::string& folder) {
  return folder == "." || fsops::is_within(key, folder);
}

bool has_any_starting(const std::string& start, const std::set<std::string>& keys) {
  const auto first = keys.lower_bound(start);
  return first != keys.end() && first->starts_with(start);
}

bool has_any_beneath(const std::string& folder, const std::set<std::string>& keys) {
  return has_any_starting(folder == "." ? "" : folder + '/', keys);
}

bool matches_pattern(const std::string& key, std::string pattern) {
  for (std::size_t at = 0; (at = pattern.find("**/")) != std::string::npos;) pattern.replace(at, 3, "*");
  return ::fnmatch(pattern.c_str(), key.c_str(), 0) == 0;
}

std::vector<fragments::InputFile> read_files(const std::vector<std::string>& paths, Dangling dangling, Extras extras,
                                             const LeftOut& is_left_out) {
  FolderReader reader(dangling, extras, is_left_out);
  // A file that is named is held to more than one that is found.
  for (const bool folders : {false, true}) {
    for (const std::string& path : paths) {
      if (is_folder(path) == folders) reader.read_named(path);
    }
  }
  return reader.take_files();
}

std::vector<std::string> folders_in(const std::string& top) {
  std::vector<std::string> keys{"."};
  for (const auto& each : paths_in(top, Links::follow)) {
    if (is_folder(each.string())) keys.push_back(each.lexically_relative(top).string());
  }
  return keys;
}

std::set<std::string> targets_of(const std::string& path) {
  namespace fs = boost::filesystem;
  auto links = is_folder(path) ? paths_in(path, Links::follow) : std::set<fs::path>();
  std::erase_if(links, [](const fs::path& each) { return !fs::is_symlink(each); });
  links.insert(path);
  std::set<std::string> targets;
  boost::system::error_code is_a_loop;
  for (const auto& each : links) targets.insert(fs::weakly_canonical(each, is_a_loop).string());
  return targets;
}

std::string text_of_tree(const std::string& path, Links links) {
  namespace fs = boost::filesystem;
  if (!is_folder(path)) return fs::is_regular_file(path) ? read_input(path) : "";
  std::string text;
  for (const fs::path& each : paths_in(path, links)) {
    const auto status = links == Links::follow ? fs::status(each) : fs::symlink_status(each);
    // git keeps no empty folder.
    if (fs::is_directory(status)) continue;
    text += fmt::format("{} {}\n", each.lexically_relative(path).string(), (status.permissions() & fs::owner_exe) != 0);
    if (fs::is_symlink(status)) text += fs::read_symlink(each).string();
    if (fs::is_regular_file(status)) text += read_input(each.string());
    check_limit(path, text.size(), rendering::max_input_bytes, "bytes in all files");
  }
  return text;
}

void read_paths(const std::vector<std::string>& paths, fragments::Inputs& inputs) {
  read_inputs(read_files(paths), inputs);
}

}  // namespace mcd::local
