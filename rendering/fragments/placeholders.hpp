#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/value.hpp"

namespace mcd::fragments {

// What templates may read, going by their placeholders: those of Go, as in Helm and ACM, and those of Jinja.
class TemplateNeeds {
 public:
  void add(std::string_view text);

  const std::set<std::string>& variables() const { return variables_; }
  // Whether a file may hold or make an object that they look up.
  bool may_look_into(std::string_view text) const;
  // What they may read of an object. Empty if they look up nothing of it.
  std::string values_in(const rendering::Value& object) const;

 private:
  // What is known of an argument: the parts that are written out. One that is wholly computed has none.
  using Parts = std::vector<std::string>;
  struct Lookup {
    Parts kind;
    Parts space;
    Parts name;
    Parts key;
    bool operator==(const Lookup&) const = default;
  };

  void add_variables(std::string_view placeholder);
  void add_lookups(std::string_view placeholder);

  std::set<std::string> variables_;
  std::vector<Lookup> lookups_;
};

}  // namespace mcd::fragments
