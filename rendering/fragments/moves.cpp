#include "rendering/fragments/moves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "rendering/fragments/selection.hpp"
#include "rendering/fragments/statements.hpp"
#include "rendering/message.hpp"
#include "rendering/metadata.hpp"
#include "rendering/words.hpp"

namespace mcd::fragments {
namespace {

using rendering::in_quotes;
using rendering::Selection;

// A statement that both sides have, in MachineConfigs of two names.
struct Move {
  std::string subject;
  std::string value;
  std::pair<std::string, std::string> names;  // In their order.

  // A cluster has one object of each name, so one with either of these is for another cluster.
  bool passes(const std::string& name) const { return names.first < name && name < names.second; }
  bool conflicts_with(const Statements& theirs) const {
    const auto is_other = [&](const Statement& each) { return each.value != value; };
    return theirs.contains(subject) && std::ranges::any_of(theirs.at(subject), is_other);
  }
};

// What OpenShift's first MachineConfigs hold depends on the release. The later ones are those that it generates. In
// their names, a star stands for the role.
bool passes_one_of_openshifts(const Move& move, const std::string& role) {
  const auto passes_any = [&](std::string_view names) {
    return std::ranges::any_of(rendering::words_of(names), [&](std::string_view name) {
      return move.passes(std::string(name).replace(name.find('*'), 1, role));
    });
  };
  const bool may_be_generated = std::ranges::any_of(
      rendering::words_of("kernelArguments /etc/kubernetes/ /etc/containers/ /etc/crio/ /etc/node-sizing"
                          " /etc/systemd/system/kubelet"),
      [&](std::string_view start) { return move.subject.starts_with(start); });
  return passes_any("00-* 01-*-container-runtime 01-*-kubelet") ||
         (may_be_generated &&
          passes_any("50-nto-* 97-*-generated-kubelet 98-*-generated-kubelet 99-*-generated-containerruntime"
                     " 99-*-generated-kubelet 99-*-generated-registries"));
}

// Of the settings only the last counts, and of the lists only the kernel's arguments have an order.
std::map<std::pair<std::string, std::string>, Statement> ordered_in(const Selection& selection) {
  std::map<std::pair<std::string, std::string>, Statement> ordered;
  for (const auto& [subject, statements] : statements_of(selection)) {
    for (const Statement& each : subject == "kernelArguments" ? std::span(statements) : std::span(statements).last(1)) {
      if (each.kind == Statement::Kind::setting || subject == "kernelArguments") ordered[{subject, each.value}] = each;
    }
  }
  return ordered;
}

std::vector<Move> moves_between(const Selection& before, const Selection& after) {
  std::vector<Move> moves;
  const auto old = ordered_in(before);
  for (const auto& [key, statement] : ordered_in(after)) {
    if (!old.contains(key)) continue;
    const std::string& was = old.at(key).place.origin->whole().config;
    const std::string& is = statement.place.origin->whole().config;
    if (was != is) moves.push_back({key.first, key.second, std::minmax(was, is)});
  }
  return moves;
}

}  // namespace

std::vector<Tie> ties_of_moves(const Inputs& before, const Inputs& after) {
  std::vector<Tie> ties;
  for (const auto& pool : pools_of(after)) {
    auto moves = moves_between(select_pool(before, pool), select_pool(after, pool));
    if (moves.empty()) continue;
    const bool is_with_openshift =
        std::ranges::any_of(moves, [&](const Move& move) { return passes_one_of_openshifts(move, pool); });
    const auto is_passed = [moves = std::move(moves), pool](const Value& each) {
      if (each["kind"].text != "MachineConfig") return false;
      const std::string& role = each["metadata"]["labels"][rendering::role_label].text;
      if (!role.empty() && inherits_from_workers(role) != inherits_from_workers(pool)) return false;
      Fragment other;
      other.spec = each["spec"];
      const auto theirs = statements_of({&other});
      return std::ranges::any_of(
          moves, [&](const Move& move) { return move.passes(name_of(each)) && move.conflicts_with(theirs); });
    };
    ties.push_back({"MachineConfig", is_passed,
                    fmt::format("pool {} merges an entry in another order with one that {}", in_quotes(pool),
                                is_with_openshift ? "OpenShift may have" : "is elsewhere"),
                    pool, "", is_with_openshift ? Tie::End::openshifts : Tie::End::optional});
  }
  return ties;
}

}  // namespace mcd::fragments
