#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "rendering/document.hpp"
#include "rendering/remote.hpp"

namespace mcd::kube {

// The body at an http or https URL, in one try. Throws Error, and loop::Stopped.
std::string download(const std::string& url, std::size_t size_limit = rendering::max_input_bytes);

// The remote sources of one command. Each is fetched once, so that all of the command's plans agree, and together they
// may be as large as an input.
class Downloads : public rendering::Fetcher {
 public:
  std::string fetch(const rendering::Fetch& wanted) override;

 private:
  std::vector<std::pair<rendering::Fetch, std::string>> bodies_;
  std::size_t room_ = rendering::max_input_bytes;
};

}  // namespace mcd::kube
