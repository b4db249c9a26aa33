#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/sources/local/deliveries.hpp"
#include "daemon/sources/local/folders.hpp"
#include "rendering/fragments/inputs.hpp"
#include "rendering/fragments/kustomization.hpp"

namespace mcd::local {

// The key of the other path's checkout, if that lies within this path's. It is then no part of this one.
std::set<std::string> checkout_within(const std::string& path, const std::string& other);

// The files of a folder, and how its kustomizations tie them together. Each is known by its key, which is its path from
// the folder. A file or standard input is a repository too, whose one key is ".".
class Repository {
 public:
  // The two sides of a comparison with git are parts of a checkout, and the revision may lack the path.
  enum class Role { given, work_tree, revision };
  // `shown` is how messages name `path`. What git has `ignored`, by its path from the top of the checkout, is not
  // found.
  Repository(const std::string& path, const std::string& shown, Role role = Role::given,
             std::set<std::string> ignored = {});

  // For a file that has been read already.
  explicit Repository(fragments::InputFile file);

  // All of the checkout that it is in, with itself as the focus.
  Repository checkout() const;
  // It is "." in any other repository. What is in it is shared out among clusters as if it stood alone.
  const std::string& focus() const { return focus_; }

  std::string top_of_checkout() const { return top_above(path_); }
  const std::vector<std::string>& folders_of_checkout() const;

  // All that an overlay's build reads.
  struct Reach {
    std::set<std::string> files;
    std::set<std::string> changers;  // The kustomizations, and the files that are no resources.
    std::set<std::string> generators;
    std::set<std::string> chart_folders;
    std::set<std::pair<std::string, std::string>> missing;  // A kustomization, and a resource that it lacks.
    std::set<std::string> absent_data;  // Files for its Secrets and ConfigMaps, which git often lacks.
    // The files that each kustomization names above its folder.
    std::map<std::string, std::set<std::string>> from_above;
    std::set<std::string> remotes;  // But for components, which cannot be built by themselves.
    std::string outside;            // Its remote resources and Helm charts, as text.
    bool copies_values = false;
    bool has_charts = false;
  };

  // It has kustomizations or charts, or is the top of a checkout or compared with git. So it may serve several
  // clusters.
  bool has_structure() const { return has_structure_; }
  // By the folder's key: the kustomizations that no other includes, or that an Application or the like names.
  const std::map<std::string, Reach>& overlays() const { return overlays_; }
  // By the folder's key: the files of each Helm chart.
  const std::map<std::string, std::vector<std::string>>& charts() const { return charts_; }
  // In neither.
  const std::vector<std::string>& loose_files() const { return loose_; }
  const std::vector<std::string>& found_files() const { return found_; }
  // These are not among those. Each has a name in its key that begins with a dot, and no kustomization reads it.
  const std::vector<std::string>& hidden_files() const { return hidden_; }
  // Nor are these, which have lines such as NAME=VALUE.
  const std::vector<std::string>& parameter_files() const { return parameters_; }
  // The found files, and those that the kustomizations read outside the folder or among what git ignores.
  std::vector<std::string> files_read() const;
  // The found files that have the text, but for references.
  std::vector<fragments::InputFile> files_with(std::string_view text) const;
  // The found files that a pattern names from the top of the checkout.
  std::vector<std::string> files_matching(const std::string& pattern) const;
  // Of any kustomization's folder.
  Reach reach_of(const std::string& key) const;
  // Whether a remote resource or a Helm chart is taken to hold anything.
  enum class Outside { counts, is_ignored };
  // The keys of the folders, overlays or not, whose build reads such a file.
  std::set<std::string> kustomizations_with(const std::function<bool(const std::string&)>& counts,
                                            Outside outside) const;
  const Deliveries& deliveries() const { return deliveries_; }

  const std::set<std::string>& ignored() const { return ignored_; }
  bool is_ignored(const std::string& key) const;
  // The ignored files and folders in this one, without what lies beneath those.
  std::vector<std::string> ignored_keys() const;
  // Whether the path leads, through any links, to what git ignores in the work tree, or to a folder with some of that.
  bool leads_to_ignored(const std::string& path) const;
  bool is_reference(const std::string& key) const { return references_.contains(key); }
  bool has_kustomization(const std::string& key) const { return folders_.contains(key); }
  bool is_component(const std::string& key) const { return folders_.at(key).is_component; }
  // Whether the key of any file that it has read passes the test.
  bool has_any_file(const std::function<bool(const std::string&)>& test) const;
  bool has_file(const std::string& key) const { return files_.contains(key); }
  const fragments::InputFile& file(const std::string& key) const { return files_.at(key); }
  bool may_change_nodes(const std::string& key) const;
  std::string path_of(const std::string& key) const;
  std::string name_of(const std::string& key) const;
  std::string key_of(const std::string& name) const;

 private:
  struct Folder {
    Reach own;
    std::vector<std::string> included;
    std::vector<std::string> mentioned;  // Such as a transformer's folder, or by chance a label's value.
    bool is_component = false;
  };

  Repository(std::string top, std::string shown, const Repository& part);
  std::string top_above(const std::string& path) const;
  std::string shown_top() const;
  void read_files(Dangling dangling, const std::string& left_out);
  void arrange();
  bool load(const std::string& key);
  const Folder* read_kustomization(const std::string& key);
  void note_file(const std::string& kustomization, const std::string& name, Reach& reach) const;
  void add_reach(const std::string& key, std::set<std::string>& seen, Reach& reach) const;

  std::string path_;
  std::string shown_;
  std::string from_top_;  // The folder's path in its checkout, if it has one.
  std::string focus_ = ".";
  std::string shown_focus_ = shown_;
  std::set<std::string> ignored_;
  Deliveries deliveries_;
  std::map<std::string, fragments::InputFile> files_;
  mutable std::map<std::string, bool> matters_;
  mutable std::string work_tree_;  // Its top, also for a revision.
  mutable std::vector<std::string> folders_of_checkout_;
  std::vector<std::string> found_;
  std::vector<std::string> hidden_;
  std::vector<std::string> parameters_;
  std::map<std::string, Folder> folders_;
  std::map<std::string, Reach> overlays_;
  std::map<std::string, std::vector<std::string>> charts_;
  std::vector<std::string> loose_;
  std::set<std::string> references_;
  bool has_structure_ = false;
};

}  // namespace mcd::local
