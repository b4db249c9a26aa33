#pragma once

#include <set>
#include <string>

#include "daemon/sources/local/repository.hpp"

// An Application or a generator in the folder that is compared may name any other part of its checkout.
namespace mcd::local {

// Whether one in this folder does.
bool names_more_of_its_checkout(const Repository& folder);

// What a folder uses, on either side of a comparison. All keys are those of the whole checkout.
class Scope {
 public:
  void add(const Repository& checkout, const std::string& folder);

  // Whether it lies outside the folder, and is named from within it, or from what is named.
  bool delivers(const std::string& key) const;
  // The same, or it is in the folder, or a kustomization among those reads it.
  bool uses(const std::string& key) const;

 private:
  bool is_in_folder(const std::string& key) const;

  std::set<std::string> folders_;
  std::set<std::string> patterns_;
  std::set<std::string> files_;
};

}  // namespace mcd::local
