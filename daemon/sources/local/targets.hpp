#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/sources/local/plugins.hpp"

namespace mcd::local {

// The folders whose delivery may change nodes, on either side of a comparison. One that delivers another is one too.
class Targets {
 public:
  Targets(const Repository& before, const Repository& after, const Plugins& plugins);

  bool is_empty() const { return folders_.empty(); }
  bool has_folder(const std::string& key) const { return folders_.contains(key); }
  // Whether the path, as an Application names it, is a folder here, and neither one of them nor above one.
  bool rules_out(const std::string& path) const;
  // The keys of the files that deliver one: Applications and the like, and the values of charts that make those.
  const std::set<std::string>& deliverers() const { return deliverers_; }
  // It needs no parsing, and may be wrongly true.
  bool are_named_in(std::string_view text) const;
  // The values in a document that name one by their `path` or `chart`.
  std::vector<const rendering::Value*> sources_in(const rendering::Value& document) const;
  // The sources of an Application or the like that name a chart, another revision, or a folder which neither side has.
  std::vector<const rendering::Value*> sources_elsewhere_in(const rendering::Value& object) const;

 private:
  void add_folders(const Repository& repository);
  bool add_deliverers(const Repository& repository);
  bool is_here(const std::string& path) const;
  bool is_filled_in_here(const std::string& path, const rendering::Value& generators) const;
  bool has(std::string_view path, bool recurses) const;
  bool has_any_text_of(const rendering::Value& value) const;
  bool may_fill_in_one(const rendering::Value& generators) const;
  void add_sources(const rendering::Value& value, const rendering::Value& generators,
                   std::vector<const rendering::Value*>& sources) const;

  const Repository& before_;
  const Repository& after_;
  std::set<std::string> folders_;
  std::set<std::string> generators_;  // The keys of the files.
  std::set<std::string> deliverers_;
};

// The keys of the files that an ApplicationSet's git generators read.
std::vector<std::string> files_read_by(const rendering::Value& generators, const Repository& repository);

}  // namespace mcd::local
