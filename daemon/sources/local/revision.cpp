#include "daemon/sources/local/revision.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>
#include <cstdlib>
#include <map>
#include <set>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/repository.hpp"

namespace mcd::local {
namespace {

namespace fs = boost::filesystem;

constexpr std::string_view submodule = "160000 commit ";

struct Layout {
  std::string written;                            // For git, with a NUL after each.
  std::set<std::string> linked;                   // Files and whole folders.
  std::map<std::string, std::string> submodules;  // The commit of each that has changed.
};

// `entries` are the revision's, as `git ls-tree` prints them.
Layout layout_of(const fs::path& checkout, const std::vector<std::string>& entries,
                 const std::vector<std::string>& changed) {
  const auto path_of = [](const std::string& entry) { return entry.substr(entry.find('\t') + 1); };
  std::set<std::string> own{"."};  // What cannot be a link, and the folders above it.
  const auto keep_apart = [&](std::string path) {
    while (own.insert(path).second) path = folder_of(path);
  };
  for (const auto& path : changed) keep_apart(key_in(".", path));
  // A link must lead to the revision's file, and Butane copies a tree's links as links.
  bool has_trees = false;
  for (const auto& entry : entries) {
    const bool is_butane = entry.ends_with(".bu") || entry.ends_with(".butane");
    if (is_butane && !has_trees) {
      has_trees = own.contains(path_of(entry)) ||
                  rendering::contains(text_of_tree((checkout / path_of(entry)).string(), Links::follow), "trees");
    }
    if (entry.starts_with("120000 ")) keep_apart(path_of(entry));
  }
  Layout layout;
  for (const auto& entry : entries) {
    const auto path = path_of(entry);
    auto top = path;
    while (!own.contains(top) && !own.contains(folder_of(top))) top = folder_of(top);
    if (own.contains(top) && entry.starts_with(submodule)) {
      layout.submodules[path] = entry.substr(submodule.size(), entry.find('\t') - submodule.size());
    } else if (own.contains(top) || (has_trees && !entry.starts_with(submodule))) {
      layout.written += path + '\0';
    } else {
      layout.linked.insert(has_trees ? path : top);
    }
  }
  return layout;
}

// Both sides are read at the place that `path` leads to now.
void refuse_changed_link(const fs::path& top, const std::string& path, const std::vector<std::string>& changed) {
  for (auto at = key_in(".", fs::absolute(path).lexically_normal().lexically_relative(top).string()); at != ".";
       at = folder_of(at)) {
    if (std::ranges::count(changed, at) > 0 && fs::is_symlink(top / at))
      throw std::runtime_error(fmt::format("the link {} has changed; name the folder that it is in", text::quoted(at)));
  }
}

// `staged` has the modes of each path that differs in the index, and then the path. `behind` differ from the index.
void refuse_stale_submodules(const fs::path& top, const std::vector<std::string>& staged,
                             const std::vector<std::string>& behind) {
  for (std::size_t at = 1; at < staged.size(); at += 2) {
    const bool is_submodule = staged[at - 1].find(" 160000 ") != std::string::npos;
    if (is_submodule && (!fs::exists(top / staged[at] / ".git") || std::ranges::count(behind, staged[at]) > 0)) {
      throw std::runtime_error(
          fmt::format("the submodule {} has changed, and is not checked out; run `git submodule update --init`",
                      text::quoted(staged[at])));
    }
  }
}

// Copies the revision of the checkout that `path` is in, and returns where `path` is in that checkout.
std::string copy_revision(const std::string& revision, const std::string& path, const fs::path& copy,
                          const ScratchFolder& into) {
  const auto whole = fs::weakly_canonical(fs::absolute(path));
  auto folder = whole;
  const auto program = find_tool("git");
  if (!program) throw std::runtime_error("--against needs git on the PATH");
  while (!fs::is_directory(folder)) folder = folder.parent_path();
  const auto git = [&](std::vector<std::string> argv, std::vector<std::string> environment = {},
                       std::string input = "") {
    argv.insert(argv.begin(), {*program, "-C", folder.string()});
    auto outcome = run_tool(std::move(argv), std::move(environment), std::move(input));
    if (outcome.status == 0) return std::move(outcome.output);
    throw std::runtime_error(fmt::format("--against {}: git says: {}; in CI, fetch that revision first",
                                         text::quoted(revision), text::printable(text::trimmed(outcome.errors))));
  };
  const auto found =
      text::split(git({"rev-parse", "--show-toplevel", "--verify", "--end-of-options", revision + "^{tree}"}), '\n');
  folder = found.at(0);
  const auto& tree = found.at(1);
  // git does not look at a file that is marked as unchanged, and gives it another letter than H.
  auto changed = text::split(git({"diff-index", "--name-only", "--ignore-submodules=none", "-z", tree}), '\0');
  for (const auto& line : text::split(git({"ls-files", "-vz", "--cached", "--others", "--directory"}), '\0')) {
    if (!line.starts_with("H ")) changed.push_back(line.substr(2));
  }
  refuse_changed_link(folder, path, changed);
  if (fs::exists(folder / ".gitmodules")) {
    refuse_stale_submodules(folder,
                            text::split(git({"diff-index", "--cached", "--ignore-submodules=none", "-z", tree}), '\0'),
                            text::split(git({"diff-files", "--name-only", "--ignore-submodules=dirty", "-z"}), '\0'));
  }
  auto within = key_in(".", whole.lexically_relative(folder).string());
  // A kustomization names its base with "..", which from a link would lead into the work tree.
  if (within != ".") changed.push_back(within);
  auto [written, linked, submodules] = layout_of(folder, text::split(git({"ls-tree", "-rz", tree}), '\0'), changed);
  // Helm fetches a chart's dependencies into its folder. If git ignores them, they are no part of the change.
  if (std::ranges::any_of(changed, [](const std::string& each) { return rendering::contains(each, "charts/"); })) {
    const auto ignored =
        git({"ls-files", "-z", "--others", "--ignored", "--exclude-standard", ":(glob)**/charts/*.tgz"});
    for (const auto& each : text::split(ignored, '\0')) linked.insert(each);
  }

  // `git archive` would leave out what is marked export-ignore.
  const std::vector index{"GIT_INDEX_FILE=" + into.path() + "/index"};
  if (!written.empty()) {
    git({"read-tree", tree}, index);
    git({"checkout-index", "-z", "--stdin", "--ignore-skip-worktree-bits", "--prefix=" + copy.string() + "/"}, index,
        written);
  }
  for (const auto& each : linked) {
    fs::create_directories((copy / each).parent_path());
    if (!fs::exists(copy / each)) fs::create_symlink(folder / each, copy / each);
  }
  for (const auto& [each, commit] : submodules) copy_revision(commit, (folder / each).string(), copy / each, into);
  return within;
}

}  // namespace

std::string check_out(const std::string& revision, const std::string& path, const ScratchFolder& into) {
  // A hook gets this, and git would then take each folder that it is run in for the top.
  if (std::getenv("GIT_WORK_TREE") == nullptr) ::unsetenv("GIT_DIR");
  const auto copy = fs::path(into.path()) / "tree";
  return key_in(copy.string(), copy_revision(revision, path, copy, into));
}

}  // namespace mcd::local
