#pragma once

#include <map>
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
  // Of the file, or of those in the folder and all that its kustomizations read.
  std::string text_of(const std::string& name) const;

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
