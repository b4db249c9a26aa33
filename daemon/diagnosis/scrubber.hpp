#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "daemon/state/entry.hpp"
#include "fsops/root.hpp"

namespace mcd::diagnosis {

// Takes a node's secrets out of what other programs wrote, also where they are URL-encoded or in base64.
class Scrubber {
 public:
  // Learns what the configs hold, what the node has at their secret paths, and the node's own credentials.
  Scrubber(const fsops::Root& root, const std::vector<state::Config>& configs);

  // Each word with a secret becomes "[withheld]", and so does a whole line when that is not enough.
  std::string scrubbed(std::string_view text) const;

 private:
  void learn_config(const fsops::Root& root, const state::Config& config);
  void learn_node(const fsops::Root& root);
  void learn_text(std::string_view text, bool decodes = true);
  void learn_line(std::string_view line, bool decodes);
  void learn(std::string_view secret);

  bool holds_piece(std::string_view text) const;
  bool holds_secret(std::string_view text) const;
  std::string scrubbed_line(std::string_view line) const;

  std::string public_names_;  // Paths and images, which a secret file may mention too.
  // A long secret is kept as overlapping pieces, so that it is also found when a log cuts or wraps it.
  std::unordered_set<std::string> pieces_;
  std::set<std::size_t> piece_sizes_;
  std::vector<bool> piece_starts_;
};

}  // namespace mcd::diagnosis
