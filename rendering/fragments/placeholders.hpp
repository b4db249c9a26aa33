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
  void add_template(std::string_view text);
  // The same, without the objects that it looks up.
  void add_values_of(std::string_view text);
  // For a file that surely is a template. In any other, such placeholders are those of a script's own commands.
  void add_data_of(std::string_view text);
  // An ApplicationSet's generators and Flux's references read other objects too.
  void add_delivery(const rendering::Value& object);
  // To read a placement is to read the clusters' labels and sets, and an object of Flux has its own references. Returns
  // whether more objects are looked up now.
  bool add_what_is_read_through(const rendering::Value& object);

  const std::set<std::string>& variables() const { return variables_; }
  // Whether a file may hold or make an object that they look up.
  bool may_look_into(std::string_view text) const;
  // What they may read of an object, but for what changes nodes by itself, which is judged as that.
  std::string values_in(const rendering::Value& object) const;

 private:
  // What is known of an argument: the parts that are written out. One that is wholly computed has none.
  using Parts = std::vector<std::string>;
  struct Lookup {
    Parts kind;
    Parts space;
    Parts name;
    Parts key;
    bool is_in_a_clusters_space = false;
    bool operator==(const Lookup&) const = default;
  };

  // Helm's values, Jinja's bare variables too, or whatever may be a key.
  enum class Names { values, variables, any };

  void add(Lookup lookup);
  void add_variables(std::string_view placeholder, Names names);
  void add_parameters(std::string_view text);
  void add_lookups(std::string_view placeholder, std::string_view whole);

  std::set<std::string> variables_;
  std::vector<Lookup> lookups_;
  std::string label_readers_;  // Texts that name the labels of clusters that they read.
};

// The names that a Jinja template includes or looks up, which may be those of files.
std::vector<std::string> files_included_by(std::string_view text);

}  // namespace mcd::fragments
