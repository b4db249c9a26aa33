#pragma once

#include <set>
#include <string>

#include "daemon/sources/local/repository.hpp"

// An Application or a generator in the path that is compared may name any other part of its checkout.
namespace mcd::local {

// Whether one in this path does.
bool names_more_of_its_checkout(const Repository& path);

// The changes that count: those in the path, and in all that it uses. The keys are those of the whole checkout.
class Scope {
 public:
  // All count.
  Scope() = default;
  Scope(const Repository& old_checkout, const Repository& checkout);

  bool has(const std::string& key) const;
  // The same as plain keys, each with all beneath it. A pattern stands for what it matches of the found files.
  std::set<std::string> keys_in(const Repository& checkout) const;
  // An overlay that only shares a base with the path is for a cluster that was not asked about.
  bool has_overlay(const std::string& key, const Repository& before, const Repository& after) const;

 private:
  void add_used(const Repository& checkout);
  void add_links(const Repository& checkout, const Repository& other);
  // The key, or the highest folder above it, that the path is or names. It is empty if there is none.
  std::string named_over(const std::string& key) const;

  std::set<std::string> own_{"."};  // The path, and the links that lead into it.
  std::set<std::string> patterns_;
  std::set<std::string> read_;  // With what kustomizations and Butane sources read.
};

}  // namespace mcd::local
