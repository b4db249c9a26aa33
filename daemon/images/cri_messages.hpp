#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/images/logins.hpp"

// The bodies of the agent's gRPC calls to the CRI. All of it is pure.
namespace mcd::images {

std::string status_request(std::string_view image);
// The runtime is told that the login is for the image's own registry alone.
std::string pull_request(std::string_view image, const std::optional<Login>& login);
// For the store, and for the lists of images and of containers.
std::string empty_request();

enum class Presence { absent, unpinned, pinned };

// `headers` has the lines of the trailers too. These throw std::runtime_error, with printable text, when the call
// failed or its answer makes no sense.
struct CriAnswer {
  std::string_view headers;
  std::string_view body;

  Presence presence() const;
  // The size of each, by ID.
  std::map<std::string, std::uint64_t> unpinned_images() const;
  // As the containers name them, which is by ID among other things.
  std::set<std::string> images_in_use() const;
  void expect_pulled() const;
  // A directory on the file system that holds the images.
  std::string store() const;
};

}  // namespace mcd::images
