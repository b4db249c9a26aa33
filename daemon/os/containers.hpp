#pragma once

#include <optional>
#include <string>

#include "daemon/os/packages.hpp"
#include "daemon/os/programs.hpp"
#include "fsops/root.hpp"

// The host's container storage and pull secrets. Every image here has passed check_pull_spec.
namespace mcd::os {

// Points /run/ostree/auth.json, which rpm-ostree and bootc read, at the best pull secret that the node has.
void link_pull_secret(const fsops::Root& root);

// Nothing when the image is not in podman's storage.
std::optional<std::string> stored_image_id(const fsops::Root& root, const std::string& image);
// Pulls, with retries, unless the image is there. A download pulls a tag in any case.
void store_image(const fsops::Root& root, const std::string& image, During during);

// The node's signature policy, changed to accept this one stored image. Nothing when the node has no policy, or one
// that accepts it already. Only rpm-ostreed gets to see it, and only for a while.
std::optional<std::string> policy_accepting(const fsops::Root& root, const std::string& image);

// Makes the RPMs of a stored extensions image a yum repository, until remove_extensions_repository. Returns their
// names.
Packages add_extensions_repository(const fsops::Root& root, const std::string& image);
void remove_extensions_repository(const fsops::Root& root);

// Whether a stored image has kernel arguments or bound images for bootc.
bool has_bootc_settings(const fsops::Root& root, const std::string& image);
// The cluster's proxy as the node's config has it, for the environment of a program that pulls.
std::vector<std::string> proxy_settings(const fsops::Root& root);

}  // namespace mcd::os
