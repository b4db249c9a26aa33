#include "daemon/diff/unified_diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace mcd::diff {
namespace {

constexpr std::size_t max_diff_bytes = std::size_t{8} << 20;
constexpr std::ptrdiff_t max_diff_lines = 200'000;
constexpr int max_edits_per_round = 512;
constexpr std::size_t context_lines = 3;

struct Lines {
  std::vector<std::string_view> text;  // Each with its newline, so that a missing last one is a difference.
  std::vector<bool> kept;
  // The lines that the other side has too; no others can be kept.
  std::vector<int> shared_ids;
  std::vector<std::size_t> shared_positions;

  explicit Lines(std::string_view rest) {
    while (!rest.empty()) {
      text.push_back(rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1));
      rest.remove_prefix(text.back().size());
    }
    kept.resize(text.size());
  }

  void share(std::size_t position, int id) {
    shared_ids.push_back(id);
    shared_positions.push_back(position);
  }
};

void find_shared_lines(Lines& before, Lines& after) {
  std::unordered_map<std::string_view, int> ids;
  for (const auto line : before.text) ids.try_emplace(line, static_cast<int>(ids.size()));
  std::vector<bool> in_both(ids.size());
  for (std::size_t i = 0; i < after.text.size(); ++i) {
    const auto found = ids.find(after.text[i]);
    if (found == ids.end()) continue;
    in_both[found->second] = true;
    after.share(i, found->second);
  }
  for (std::size_t i = 0; i < before.text.size(); ++i) {
    if (const int id = ids.at(before.text[i]); in_both[id]) before.share(i, id);
  }
}

// Myers's greedy search, in rounds: one that runs out of edits keeps the path that got furthest, and the next starts
// where that ends.
class Matcher {
 public:
  Matcher(Lines& before, Lines& after)
      : before_(before),
        after_(after),
        width_(static_cast<int>(before.shared_ids.size())),
        height_(static_cast<int>(after.shared_ids.size())) {}

  void run() {
    while (left_ < width_ && top_ < height_) keep_path(search());
  }

 private:
  static constexpr int unreached = -1;

  // reach_[edits][deletions] is the furthest x of a path with that many of each.
  int y_of(int x, int edits, int deletions) const { return top_ + (x - left_) + edits - 2 * deletions; }

  struct Step {
    int x;
    int earlier_deletions;
  };

  Step best_step(int edits, int deletions) const {
    if (edits == 0) return {left_, 0};
    const int* earlier = reach_[edits - 1].data();
    int by_insertion = deletions < edits ? earlier[deletions] : unreached;
    if (y_of(by_insertion, edits, deletions) > height_) by_insertion = unreached;
    const int from = deletions > 0 ? earlier[deletions - 1] : unreached;
    const int by_deletion = from == unreached || from == width_ ? unreached : from + 1;
    return by_deletion > by_insertion ? Step{by_deletion, deletions - 1} : Step{by_insertion, deletions};
  }

  // Returns the deletions of the best path in the last row of reach_.
  int search() {
    const int* old_ids = before_.shared_ids.data();
    const int* new_ids = after_.shared_ids.data();
    reach_.clear();
    for (int edits = 0;; ++edits) {
      int* row = reach_.emplace_back(edits + 1, unreached).data();
      int best = 0;
      int furthest = unreached;
      for (int deletions = 0; deletions <= edits; ++deletions) {
        int x = best_step(edits, deletions).x;
        if (x == unreached) continue;
        int y = y_of(x, edits, deletions);
        for (; x < width_ && y < height_ && old_ids[x] == new_ids[y]; ++y) ++x;
        row[deletions] = x;
        if (x + y <= furthest) continue;
        furthest = x + y;
        best = deletions;
      }
      if (furthest == width_ + height_ || edits == max_edits_per_round) return best;
    }
  }

  void keep_path(int deletions) {
    int edits = static_cast<int>(reach_.size()) - 1;
    const int end_x = reach_[edits][deletions];
    const int end_y = y_of(end_x, edits, deletions);
    for (; edits >= 0; --edits) {
      const Step step = best_step(edits, deletions);
      for (int x = step.x; x < reach_[edits][deletions]; ++x) {
        before_.kept[before_.shared_positions[x]] = true;
        after_.kept[after_.shared_positions[y_of(x, edits, deletions)]] = true;
      }
      deletions = step.earlier_deletions;
    }
    left_ = end_x;
    top_ = end_y;
  }

  Lines& before_;
  Lines& after_;
  int width_;
  int height_;
  int left_ = 0;
  int top_ = 0;
  std::vector<std::vector<int>> reach_;
};

struct ScriptLine {
  char sign;
  std::string_view text;
};

std::vector<ScriptLine> edit_script(const Lines& before, const Lines& after) {
  std::vector<ScriptLine> script;
  for (std::size_t x = 0, y = 0; x < before.text.size() || y < after.text.size();) {
    if (x < before.text.size() && !before.kept[x]) {
      script.push_back({'-', before.text[x++]});
    } else if (!after.kept[y]) {
      script.push_back({'+', after.text[y++]});
    } else {
      script.push_back({' ', before.text[x++]});
      ++y;
    }
  }
  return script;
}

std::string hunk_range(std::size_t lines_before, std::size_t count) {
  return std::to_string(lines_before + (count == 0 ? 0 : 1)) + (count == 1 ? "" : "," + std::to_string(count));
}

}  // namespace

bool fits_a_diff(std::string_view text) {
  return text.size() <= max_diff_bytes && std::ranges::count(text, '\n') <= max_diff_lines;
}

std::string unified_hunks(std::string_view before, std::string_view after) {
  Lines old_lines(before);
  Lines new_lines(after);
  find_shared_lines(old_lines, new_lines);
  Matcher(old_lines, new_lines).run();
  const auto script = edit_script(old_lines, new_lines);

  std::vector<bool> shown(script.size());
  for (std::size_t i = 0; i < script.size(); ++i) {
    if (script[i].sign == ' ') continue;
    const auto end = std::min(i + context_lines + 1, script.size());
    for (auto near = i - std::min(i, context_lines); near < end; ++near) shown[near] = true;
  }

  std::string hunks;
  for (std::size_t i = 0, x = 0, y = 0; i < script.size(); ++i, ++x, ++y) {
    if (!shown[i]) continue;
    const auto first_x = x;
    const auto first_y = y;
    std::string body;
    for (; i < script.size() && shown[i]; ++i) {
      body.append(1, script[i].sign).append(script[i].text);
      if (!body.ends_with('\n')) body += "\n\\ No newline at end of file\n";
      if (script[i].sign != '+') ++x;
      if (script[i].sign != '-') ++y;
    }
    hunks += fmt::format("@@ -{} +{} @@\n{}", hunk_range(first_x, x - first_x), hunk_range(first_y, y - first_y), body);
  }
  return hunks;
}

}  // namespace mcd::diff
