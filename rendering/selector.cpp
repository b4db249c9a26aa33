#include "rendering/selector.hpp"

#include <algorithm>

namespace mcd::rendering {

bool LabelRequirement::valid() const {
  if (key.empty()) return false;
  if (operation == "In" || operation == "NotIn") return !values.empty();
  return (operation == "Exists" || operation == "DoesNotExist") && values.empty();
}

bool matches(const Selector& selector, const Labels& labels) {
  return !selector.empty() && std::ranges::all_of(selector, [&](const LabelRequirement& each) {
    const auto label = labels.find(each.key);
    const bool is_there =
        label != labels.end() && (each.values.empty() || std::ranges::count(each.values, label->second) > 0);
    return each.valid() && is_there != each.is_negated();
  });
}

}  // namespace mcd::rendering
