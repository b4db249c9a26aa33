#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/sources/local/builds.hpp"
#include "daemon/sources/local/scope.hpp"

namespace mcd::local {

// The two repositories of a comparison.
struct Sides {
  Sides(const Repository& old, const Repository& now)
      : scope(old, now), before(old, Missing::leave_out, remotes), after(now, Missing::refuse, remotes, &old) {}
  Scope scope;
  Remotes remotes;
  Builder before;
  Builder after;
};

// Objects that may be in any file, in any overlay.
struct Topic {
  std::function<bool(std::string_view)> may_be_in;  // A file's text.
  std::function<bool(const rendering::Value&)> is_one;
};

// What one side has of a topic.
struct Share {
  const Repository& repository;
  std::vector<Manifest> manifests;
  std::vector<fragments::Unread> unread;

  void add_file(const std::string& key, const Topic& topic);
  void add_overlay(Builder& builder, const std::string& overlay, const Topic& topic);
};

// As the overlay's files have them, with no build.
std::vector<Manifest> sources_of(const Repository& repository, const std::string& overlay, const Topic& topic);

// From the files that no overlay has, and from kustomize's output of each overlay in which they may differ.
struct Shares {
  Shares(Sides& sides, const Topic& topic);

  // What one side's manifests leave unread.
  using Note = std::function<std::vector<fragments::Unread>(const std::vector<Manifest>&, const Repository&)>;
  std::vector<fragments::Unread> differing(const Note& note) const;

  Share before;
  Share after;
  std::vector<std::string> unchanged;  // The other overlays that may have any.
};

}  // namespace mcd::local
