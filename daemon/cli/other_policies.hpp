#pragma once

#include <map>
#include <optional>

#include "daemon/cli/comparison.hpp"
#include "daemon/sources/local/repository.hpp"

namespace mcd::cli {

// A cluster that is judged with no disruption policy may still get one from elsewhere in its repository.
class OtherPolicies {
 public:
  explicit OtherPolicies(const local::Repository& repository) : repository_(repository) {}

  // One that asks for more than the defaults leaves the pool undecided, and one that asks for less gets a hint.
  void weigh(Comparison& pool, std::vector<fragments::Unread>& unread);

 private:
  using Policies = std::map<std::string, rendering::DisruptionPolicy>;  // By their files' names.
  const Policies& policies();

  const local::Repository& repository_;
  std::optional<Policies> policies_;
};

}  // namespace mcd::cli
