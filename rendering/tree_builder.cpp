#include "rendering/tree_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

void sort_members(std::vector<Value>& members) {
  const auto is_before = [](const Value& a, const Value& b) { return a.key < b.key; };
  if (!std::is_sorted(members.begin(), members.end(), is_before)) {
    std::stable_sort(members.begin(), members.end(), is_before);
  }
}

bool have_one_key(const Value& a, const Value& b) { return a.key == b.key; }

}  // namespace

LineError::LineError(std::size_t number, std::string bare_cause)
    : ConfigError(fmt::format("line {}: {}", number, bare_cause)), line(number), cause(std::move(bare_cause)) {}

LineError duplicate_key(const Value& member) {
  return {member.place.line, "duplicate key " + key_in_quotes(member.key)};
}

void Extent::grow(const Extent& more) {
  nodes += more.nodes;
  text_bytes += more.text_bytes;
  depth = std::max(depth, more.depth);
  if (depth > max_depth) throw ConfigError(fmt::format("nested more than {} levels deep", max_depth));
  if (nodes > max_nodes) throw ConfigError(fmt::format("expands to more than {} keys and values", max_nodes));
  if (text_bytes > max_input_bytes) throw ConfigError("expands to more than 64 MiB of text");
}

Extent extent_of(const Value& value) {
  Extent total{.nodes = 1, .text_bytes = value.text.size()};
  for (const Value& item : value.items) {
    if (value.type == Value::Type::object) total.grow({.nodes = 1, .text_bytes = item.key.size()});
    total.grow(extent_of(item));
  }
  total.depth += value.is_container() ? 1 : 0;
  return total;
}

void TreeBuilder::count(const Value& value) {
  Extent extent = extent_of(value);
  extent.depth += open_.size();
  used_.grow(extent);
}

void TreeBuilder::open(Value::Type type) {
  if (wants_key()) throw ConfigError("a key must be a string, not a list or an object");
  used_.grow({.nodes = 1, .depth = open_.size() + 1});
  open_.push_back({.value = {.type = type, .place = {.line = line_}}});
}

void TreeBuilder::settle_duplicates(std::vector<Value>& members) {
  const auto first = std::adjacent_find(members.begin(), members.end(), have_one_key);
  if (first == members.end()) return;
  if (replaced_ == nullptr) throw duplicate_key(first[1]);
  for (Value& member : std::exchange(members, {})) {
    if (!members.empty() && have_one_key(members.back(), member)) {
      members.back().place = member.place;
      replaced_->push_back(std::move(members.back()));
      members.pop_back();
    }
    members.push_back(std::move(member));
  }
}

Value TreeBuilder::close() {
  Container done = std::move(open_.back());
  open_.pop_back();
  if (done.value.type == Value::Type::list) return std::move(done.value);
  auto& members = done.value.items;
  sort_members(members);
  settle_duplicates(members);
  if (done.lenders.empty()) return std::move(done.value);
  for (Value& lender : done.lenders) {
    if (lender.type != Value::Type::object) throw ConfigError("the merge key << takes an object or a list of objects");
    // Nested merges move the same members again and again, so each move counts.
    used_.grow({.nodes = lender.items.size()});
    std::ranges::move(lender.items, std::back_inserter(members));
  }
  sort_members(members);
  members.erase(std::unique(members.begin(), members.end(), have_one_key), members.end());
  return std::move(done.value);
}

void TreeBuilder::key(std::string name) {
  used_.grow({.nodes = 1, .text_bytes = name.size()});
  open_.back().value.items.push_back({.key = std::move(name), .place = {.line = line_}});
  open_.back().has_key = true;
}

void TreeBuilder::add(Value value) {
  if (value.place.line == 0) value.place.line = line_;
  if (open_.empty()) return documents_.push_back(std::move(value));
  Container& parent = open_.back();
  auto& items = parent.value.items;
  if (parent.value.type == Value::Type::list) {
    value.place.index = static_cast<std::uint32_t>(items.size());
    items.push_back(std::move(value));
  } else if (!std::exchange(parent.merging, false)) {
    value.key = std::move(items.back().key);
    value.place = items.back().place;
    items.back() = std::move(value);
    parent.has_key = false;
  } else if (value.type == Value::Type::list) {
    std::ranges::move(value.items, std::back_inserter(parent.lenders));
  } else {
    parent.lenders.push_back(std::move(value));
  }
}

bool TreeBuilder::wants_key() const {
  if (open_.empty()) return false;
  return open_.back().value.type == Value::Type::object && !open_.back().has_key && !open_.back().merging;
}

}  // namespace mcd::rendering
