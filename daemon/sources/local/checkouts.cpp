#include "daemon/sources/local/checkouts.hpp"

#include <algorithm>
#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>

#include "daemon/sources/local/butane.hpp"
#include "rendering/fragments/streams.hpp"

namespace mcd::local {
namespace {

namespace fs = boost::filesystem;

// Lays out a tree of links, which lead to the old checkout for some keys and to the new one for the rest.
struct Graft {
  fs::path old_top;
  fs::path new_top;
  fs::path top;
  std::set<std::string> old_keys;
  std::set<std::string> copied_keys;  // Butane would take a link in one of its trees for a node's link.

  void lay_out(const std::string& key) const {
    const bool is_old = is_within_any(key, old_keys);
    if (!is_old && has_any_beneath(key, old_keys)) return lay_out_folder(key);
    const auto source = (is_old ? old_top : new_top) / key;
    if (!fs::exists(fs::symlink_status(source))) return;
    if (!is_within_any(key, copied_keys)) return fs::create_symlink(source, top / key);
    fs::copy(source, top / key, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  void lay_out_folder(const std::string& key) const {
    std::set<std::string> names;
    for (const auto& folder : {old_top / key, new_top / key}) {
      if (!fs::is_directory(folder)) continue;
      for (const auto& each : fs::directory_iterator(folder)) names.insert(each.path().filename().string());
    }
    if (!names.empty()) fs::create_directories(key_in(top.string(), key));
    for (const auto& name : names) lay_out(key_in(key, name));
  }
};

}  // namespace

Checkouts::Checkouts(const Repository& old_path, const Repository& path)
    : after_(path, path.top_of_checkout(), path.ignored()),
      before_(old_path, old_path.top_of_checkout(), old_path.ignored()),
      scope_(before_, after_) {
  const auto is_listed = [&](const auto& overlay) { return overlay.second.files.contains(after_.focus()); };
  for (const Repository* side : {&old_path, &path}) {
    is_about_whole_config_ |= side->has_file(".") && fragments::may_hold_whole_config(side->file(".").bytes) &&
                              std::ranges::none_of(after_.overlays(), is_listed);
  }
  Graft graft{before_.path_of("."), after_.path_of("."), scratch_.path()};
  for (const Repository* side : {&before_, &after_}) {
    graft.old_keys.merge(scope_.keys_in(*side));
    for (const auto& source : side->loose_files()) {
      std::ranges::copy_if(keys_included_by_butane(*side, source),
                           std::inserter(graft.copied_keys, graft.copied_keys.end()),
                           [&](const auto& key) { return is_folder(side->path_of(key)); });
    }
  }
  graft.lay_out_folder(".");
  auto ignored = old_path.ignored();
  std::ranges::copy_if(path.ignored(), std::inserter(ignored, ignored.end()),
                       [&](const auto& key) { return !scope_.has(key); });
  before_ = Repository(old_path, scratch_.path(), std::move(ignored));
}

}  // namespace mcd::local
