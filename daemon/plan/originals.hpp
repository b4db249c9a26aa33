#pragma once

#include <set>
#include <string>

#include "daemon/plan/ledger.hpp"
#include "fsops/root.hpp"

namespace mcd::plan {

// What a path goes back to when no config owns it any more.
struct Original {
  std::string source;  // A physical path; empty when the path is to be deleted.
  bool from_os = false;
  // Why a backup that is there is not the source.
  enum class Backup { not_passed_over, untrusted, outdated_default };
  Backup backup = Backup::not_passed_over;
};

// A layered image has a config applied to it, so at these paths /usr/etc holds that config's content and no original.
std::set<std::string> paths_baked_into_os(const fsops::Root& root);

// Whether the file or link at `physical` is what the running OS has for `path` in /usr/etc.
bool is_os_default(const fsops::Root& root, const std::string& path, const std::string& physical);

// Whether a package ships the file at `path`, and the file still has the content that it came with.
bool is_as_packaged(const fsops::Root& root, const std::string& path);

// Whether two physical paths hold files with the same bytes, or links with the same target.
bool have_same_data(const fsops::Root& root, const std::string& first, const std::string& second);

Original find_original(const fsops::Root& root, const std::string& path, const Ledger::Claim& claim, bool is_baked);

}  // namespace mcd::plan
