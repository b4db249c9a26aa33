#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/sources/local/repository.hpp"

namespace mcd::local {

// An object as a cluster gets it, with the lines of its source.
struct Manifest {
  rendering::Value object;
  std::string file;     // As messages name the source.
  std::string key;      // Of the source.
  std::string overlay;  // Empty if kustomize did not make it.
};

struct Build {
  std::string failure;         // Empty if the overlay was built.
  bool lacks_remotes = false;  // One of them cannot be fetched.
  std::vector<Manifest> manifests;
};

// What a resource that does not exist gets.
enum class Missing { refuse, leave_out };

// Tries each remote resource once, by itself. An overlay that lacks one can then be built without it at the first go.
class Remotes {
 public:
  // `shown` is how messages name the overlay.
  std::set<std::string> unreachable_from(const Repository::Reach& overlay, const std::string& shown);

 private:
  std::map<std::string, bool> is_reachable_;
};

// Runs kustomize, once for each overlay.
class Builder {
 public:
  // What an `earlier` state of the repository has is missed, even if git often lacks such a file.
  Builder(const Repository& repository, Missing missing, Remotes& remotes, const Repository* earlier = nullptr)
      : repository_(repository), missing_(missing), remotes_(remotes), earlier_(earlier) {}

  const Repository& repository() const { return repository_; }
  Build build(const std::string& overlay, const std::function<bool(const rendering::Value&)>& is_wanted);

 private:
  struct Output {
    std::optional<std::string> text;
    std::string top = "copy";  // Where the repository was, as the origins have it.
    bool lacks_remotes = false;
  };

  std::set<std::string> empty_files_for(const Repository::Reach& overlay) const;
  const Output& output_of(const std::string& overlay);

  const Repository& repository_;
  Missing missing_;
  Remotes& remotes_;
  const Repository* earlier_;
  std::map<std::string, Output> outputs_;
};

}  // namespace mcd::local
