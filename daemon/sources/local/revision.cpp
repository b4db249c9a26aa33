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

// An entry of the revision, as `git ls-tree` prints it.
std::string path_of(const std::string& entry) { return entry.substr(entry.find('\t') + 1); }

Layout layout_of(const fs::path& checkout, const std::vector<std::string>& entries,
                 const std::vector<std::string>& changed) {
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

// Asks git about the checkout that a path is in, and one of its revisions.
class Git {
 public:
  Git(const std::string& revision, fs::path path) : revision_(revision), top_(std::move(path)) {
    if (!program_) throw std::runtime_error("--against needs git on the PATH");
    while (!fs::is_directory(top_)) top_ = top_.parent_path();
    const auto found =
        text::split(run({"rev-parse", "--show-toplevel", "--verify", "--end-of-options", revision + "^{tree}"}), '\n');
    top_ = found.at(0);
    tree_ = found.at(1);
  }

  const fs::path& top() const { return top_; }
  const std::string& tree() const { return tree_; }
  std::vector<std::string> list(std::vector<std::string> argv) const { return text::split(run(std::move(argv)), '\0'); }

  std::string run(std::vector<std::string> argv, std::vector<std::string> environment = {},
                  std::string input = "") const {
    argv.insert(argv.begin(), {program_.value_or(""), "-C", top_.string()});
    auto outcome = run_tool(std::move(argv), std::move(environment), std::move(input));
    if (outcome.status == 0) return std::move(outcome.output);
    throw std::runtime_error(fmt::format("--against {}: git says: {}; in CI, fetch that revision first",
                                         text::quoted(revision_), text::printable(text::trimmed(outcome.errors))));
  }

 private:
  std::optional<std::string> program_ = find_tool("git");
  std::string revision_;
  fs::path top_;
  std::string tree_;
};

struct WorkTree {
  std::vector<std::string> changed;  // With those that may be.
  std::vector<std::string> ignored;
};

// Any folder may use any other, and what is left out would seem to have been removed.
void refuse_left_out(const fs::path& top, const std::string& path, const std::set<std::string>& differing) {
  const bool may_matter = differing.contains(path) || fragments::is_input_name(path) || is_of_parameters(path);
  if (!may_matter || fs::exists(fs::symlink_status(top / path))) return;
  throw std::runtime_error(
      fmt::format("the sparse checkout lacks {}; run `git sparse-checkout disable`", text::quoted(path)));
}

// `within` is the path that is compared.
WorkTree work_tree_of(const Git& git, const std::string& within) {
  WorkTree found{git.list({"diff-index", "--name-only", "--ignore-submodules=none", "-z", git.tree()})};
  const std::set<std::string> differing(found.changed.begin(), found.changed.end());
  bool has_others = false;
  // git does not look at a file that is marked as unchanged, and gives it another letter than H.
  for (const auto& line : git.list({"ls-files", "-vz", "--cached", "--others", "--directory"})) {
    if (line.starts_with("H ")) continue;
    found.changed.push_back(line.substr(2));
    has_others = has_others || line.starts_with('?');
    if (line.starts_with('S')) refuse_left_out(git.top(), found.changed.back(), differing);
  }
  if (!has_others) return found;
  // The only folders in this list are other checkouts, such as the target branch's, which a job has put there.
  for (const auto& path : git.list({"ls-files", "-z", "--others", "--exclude-standard"})) {
    if (path.ends_with('/')) found.ignored.push_back(key_in(".", path));
  }
  for (const auto& path : git.list({"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"})) {
    if (is_within(within, found.ignored.emplace_back(key_in(".", path))))
      throw std::runtime_error(fmt::format("git ignores {}, so no revision has it", text::quoted(path)));
  }
  return found;
}

// Attributes decide a file's line ends and filters, so a change to them may change all files in their folder.
// Returns whether the revision lacks one of those files.
bool add_files_with_other_attributes(const std::vector<std::string>& entries, std::vector<std::string>& changed) {
  bool has_new = false;
  for (const auto& path : std::vector(changed)) {
    const auto folder = folder_of(path);
    if (path != key_in(folder, ".gitattributes")) continue;
    has_new = has_new || std::ranges::count(entries, path, path_of) == 0;
    for (const auto& entry : entries) {
      if (!entry.starts_with(submodule) && is_within(path_of(entry), folder)) changed.push_back(path_of(entry));
    }
  }
  return has_new;
}

// A folder of the revision may be a link that leads anywhere.
bool link_if_free(const fs::path& target, const fs::path& link) {
  boost::system::error_code no_folder;
  if (fs::canonical(link.parent_path(), no_folder) != link.parent_path() || fs::exists(fs::symlink_status(link)))
    return false;
  fs::create_symlink(target, link);
  return true;
}

// Copies the revision of the checkout that `path` is in. The result's own path is from the top too.
Revision copy_revision(const Git& git, const std::string& path, const fs::path& copy, const ScratchFolder& into) {
  const auto whole = fs::weakly_canonical(fs::absolute(path));
  const fs::path& top = git.top();
  Revision copied{key_in(".", whole.lexically_relative(top).string())};
  auto [changed, ignored] = work_tree_of(git, copied.path);
  refuse_changed_link(top, path, changed);
  if (fs::exists(top / ".gitmodules")) {
    refuse_stale_submodules(top, git.list({"diff-index", "--cached", "--ignore-submodules=none", "-z", git.tree()}),
                            git.list({"diff-files", "--name-only", "--ignore-submodules=dirty", "-z"}));
  }
  // A kustomization names its base with "..", which from a link would lead into the work tree.
  if (copied.path != ".") changed.push_back(copied.path);
  const auto entries = git.list({"ls-tree", "-rz", git.tree()});
  std::vector environment{"GIT_INDEX_FILE=" + into.path() + "/index"};
  // git would take the attributes that the revision lacks from the work tree.
  if (add_files_with_other_attributes(entries, changed)) environment.push_back("GIT_WORK_TREE=" + into.path());
  const auto [written, linked, submodules] = layout_of(top, entries, changed);

  // `git archive` would leave out what is marked export-ignore.
  if (!written.empty()) {
    git.run({"read-tree", git.tree()}, environment);
    git.run({"checkout-index", "-z", "--stdin", "--ignore-skip-worktree-bits", "--prefix=" + copy.string() + "/"},
            environment, written);
  }
  for (const auto& each : linked) {
    fs::create_directories((copy / each).parent_path());
    link_if_free(top / each, copy / each);
  }
  for (const auto& [each, commit] : submodules) {
    const auto inner = copy_revision({commit, top / each}, (top / each).string(), copy / each, into);
    for (const auto& name : inner.ignored) copied.ignored.insert(key_in(each, name));
    for (const auto& name : inner.shared) copied.shared.insert(key_in(each, name));
  }
  for (const auto& each : ignored) {
    copied.ignored.insert(each);
    if (link_if_free(top / each, copy / each)) copied.shared.insert(each);
  }
  return copied;
}

// A revision's name would be looked up in the submodule, where it means another commit than in the caller's checkout.
void refuse_other_submodule(const Git& git, const std::string& path) {
  if (is_within(fs::current_path().string(), git.top().string())) return;
  if (git.run({"rev-parse", "--show-superproject-working-tree"}).empty()) return;
  throw std::runtime_error(fmt::format(
      "{} is in a submodule, which has revisions of its own; name a folder above it, or run the gate in there",
      text::quoted(path)));
}

}  // namespace

Revision check_out(const std::string& revision, const std::string& path, const ScratchFolder& into) {
  // A hook gets this, and git would then take each folder that it is run in for the top.
  if (std::getenv("GIT_WORK_TREE") == nullptr) ::unsetenv("GIT_DIR");
  const auto copy = fs::path(into.path()) / "tree";
  fs::create_directory(copy);
  const Git git(revision, fs::weakly_canonical(fs::absolute(path)));
  refuse_other_submodule(git, path);
  auto copied = copy_revision(git, path, copy, into);
  copied.path = key_in(copy.string(), copied.path);
  return copied;
}

}  // namespace mcd::local
