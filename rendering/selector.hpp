#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

// Label selectors, as the machine-config controllers read them.
namespace mcd::rendering {

using Labels = std::map<std::string, std::string, std::less<>>;

// A member of matchLabels is an `In` with one value.
struct LabelRequirement {
  std::string key;
  std::string operation;
  std::vector<std::string> values;

  // The CRDs accept any operator with any values; the controllers do not.
  bool valid() const;
  bool is_negated() const { return operation == "NotIn" || operation == "DoesNotExist"; }
};
using Selector = std::vector<LabelRequirement>;

// An empty selector matches nothing, unlike elsewhere in Kubernetes. Nor does an invalid one.
bool matches(const Selector& selector, const Labels& labels);

}  // namespace mcd::rendering
