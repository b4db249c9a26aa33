#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/sources/local/repository.hpp"

namespace mcd::local {

// A generator names its files from a folder that only its caller knows, so any run of a key's names may be one.
class NamedFiles {
 public:
  explicit NamedFiles(const Repository& repository);

  // One that is not found may.
  bool may_change_nodes(const std::string& name) const;
  // The file, or those in the folder and all that its kustomizations read. What lies beside the generator comes first.
  std::set<std::string> keys_of(const std::string& generator, const std::string& name) const;
  std::string text_of(const std::string& generator, const std::string& name) const;
  // Of the files that a generator's settings name as a placement.
  std::string text_of_placement(const std::string& generator, const rendering::Value& settings) const;

 private:
  struct Place {
    bool matters = false;
    std::vector<const std::string*> files;
  };

  const Place* find(const std::string& name) const;

  const Repository& repository_;
  std::map<std::string, Place> places_;
};

}  // namespace mcd::local
