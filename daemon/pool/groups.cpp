#include "daemon/pool/groups.hpp"

#include <algorithm>
#include <cctype>
#include <tuple>

namespace mcd::pool {
namespace {

// A reason without what is special to one node: who changed a file and when, and the node's name. Only a whole word is
// the name, since node-1 is no part of node-10.
std::string reason_in_common(const Standing& standing) {
  constexpr std::string_view placeholder = "NODE";
  // A workstation sees only the annotation, whichever release wrote it, so the notes are known by their opening words.
  constexpr std::string_view note = " [changed at ";
  std::string reason = standing.reason;
  for (auto at = reason.find(note); at != std::string::npos; at = reason.find(note, at)) {
    reason.erase(at, std::min(reason.find(']', at), reason.size()) + 1 - at);
  }
  const std::string& name = standing.node;
  const auto is_in_word = [&](std::size_t at) {
    return at < reason.size() && std::isalnum(static_cast<unsigned char>(reason[at])) != 0;
  };
  for (auto at = reason.find(name); !name.empty() && at != std::string::npos; at = reason.find(name, at + 1)) {
    if ((at > 0 && is_in_word(at - 1)) || is_in_word(at + name.size())) continue;
    reason.replace(at, name.size(), placeholder);
    at += placeholder.size() - 1;
  }
  return reason;
}

// Whether the same words and the same next step would serve both, their reasons apart.
bool stand_alike(const Standing& a, const Standing& b) {
  if (a.cause != b.cause || a.is_stuck != b.is_stuck) return false;
  const auto update = [](const Standing& each) {
    return std::tie(each.daemon, each.is_cordoned, each.current, each.current_image, each.desired, each.desired_image);
  };
  switch (a.cause) {
    case Cause::draining:
    case Cause::update_failed:
    case Cause::unreconcilable:
      return update(a) == update(b);
    case Cause::degraded:
      return a.daemon == b.daemon && a.is_cordoned == b.is_cordoned;
    case Cause::failed_earlier:
    case Cause::starting:
    case Cause::applying:
    case Cause::rebooting:
      return a.desired == b.desired;
    default:
      return true;
  }
}

int rank_of(const Group& group) {
  if (group.standing.is_stuck) return 0;
  return group.standing.cause == Cause::waiting ? 2 : 1;
}

}  // namespace

std::vector<Group> groups_of(const std::vector<Standing>& of_the_pool, const std::vector<Standing>& of_nodes) {
  std::vector<Group> groups;
  std::vector<std::string> patterns(of_the_pool.size());
  groups.reserve(of_the_pool.size());
  for (const Standing& standing : of_the_pool) groups.push_back({standing});
  for (const Standing& standing : of_nodes) {
    if (standing.cause == Cause::updated) continue;
    const std::string pattern = reason_in_common(standing);
    const auto fits = [&](std::size_t index) {
      const Standing& first = groups[index].standing;
      return stand_alike(first, standing) && (first.reason == standing.reason || patterns[index] == pattern);
    };
    std::size_t index = 0;
    while (index < groups.size() && !fits(index)) ++index;
    if (index == groups.size()) {
      groups.push_back({standing});
      patterns.push_back(pattern);
    }
    Standing& shared = groups[index].standing;
    groups[index].nodes.push_back(standing.node);
    if (shared.reason != standing.reason) shared.reason = pattern;
    if (shared.daemon != standing.daemon) shared.daemon = Daemon::unknown;
    shared.since = earliest(shared.since, standing.since);
  }
  std::ranges::stable_sort(groups, {}, rank_of);
  return groups;
}

}  // namespace mcd::pool
