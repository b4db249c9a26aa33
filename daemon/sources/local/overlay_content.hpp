#pragma once

#include <functional>
#include <string>

#include "daemon/sources/local/repository.hpp"

// Texts that are equal on two sides only if an overlay gives the same, so that kustomize need not run.
namespace mcd::local {

// Whether a file may hold the objects in question, by its key.
using Concerns = std::function<bool(const std::string&)>;

// All that could bear on those objects. An object of another kind cannot, unless values are copied.
std::string content_of(const Repository& repository, const Repository::Reach& overlay, const Concerns& concerns);

// Each of the overlay's patches and other edits, but for those that are plainly aimed at a kind which neither changes
// nodes nor delivers what does.
std::string edits_of(const Repository& repository, const Repository::Reach& overlay);

}  // namespace mcd::local
