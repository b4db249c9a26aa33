#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "daemon/secrets/credentials.hpp"

namespace mcd::secrets {

// Leaves a malformed escape as it is.
std::string percent_decoded(std::string_view text);

// Takes secrets out of what other programs wrote, also where they are URL-encoded or in base64.
class Scrubber {
 public:
  static constexpr std::size_t max_learned_bytes = std::size_t{4} << 20;

  // Until it learns more, it finds only what has a credential's shape. No part of `public_names` is taken for a secret.
  Scrubber(std::string public_names, Reading reading);

  void learn(std::string_view secret);
  // Only what has a credential's shape.
  void learn_credentials(std::string_view text);
  // All that is not ordinary in a secret file.
  void learn_text(std::string_view text, bool decodes = true);
  // For a file that only its mode makes secret. Hardening closes files of ordinary settings, whose words stay public.
  void learn_closed_file(std::string_view text);

  // Each word with a secret becomes "[withheld]", and so does a whole line when that is not enough.
  std::string scrubbed(std::string_view text) const;

 private:
  void learn_line(std::string_view line, bool decodes);

  bool holds_piece(std::string_view text) const;
  bool holds_secret(std::string_view text) const;
  std::string scrubbed_line(std::string_view line) const;

  std::string public_names_;  // Paths and images, which a secret file may mention too.
  Reading reading_;
  // A long secret is kept as overlapping pieces, so that it is also found when a log cuts or wraps it.
  // These are their hashes, which are sorted at the first search.
  mutable std::vector<std::size_t> pieces_;
  mutable bool is_sorted_ = true;
  std::set<std::size_t> piece_sizes_;
  std::unordered_set<std::size_t> learned_;  // The hash of each whole secret.
  std::vector<bool> piece_starts_;
};

}  // namespace mcd::secrets
