#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "rendering/message.hpp"
#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

using nlohmann::json;

// To describe an error, nlohmann spells out each line break and tab since the last string, in eight bytes apiece.
constexpr std::size_t max_breaks_and_tabs = 2'000'000;

// Shares its position with the caller, since nlohmann gives one only for its own errors.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  const char** next;

  char operator*() const { return **next; }
  Cursor& operator++() {
    ++*next;
    return *this;
  }
  bool operator==(const Cursor& other) const { return *next == *other.next; }
};

// Keeps nlohmann's diagnosis and drops what it quotes, which can be a secret.
std::string cause_of(std::string_view what) {
  const std::size_t start = what.find(" - ");
  if (start == std::string_view::npos) return "a number is out of range";
  what.remove_prefix(start + 3);
  return std::string(what.substr(0, what.find("; last read")));
}

const char* likely_cause(std::string_view cause) {
  if (cause.starts_with("unexpected number")) return " (JSON has no octal: write 0644 as 420)";
  if (cause == "unexpected '}'; expected string literal" || cause.starts_with("unexpected ']'; expected '['")) {
    return " (JSON allows no comma after the last item)";
  }
  return "";
}

struct Events {
  TreeBuilder tree;
  const char* next;  // How far the parser has read.
  const char* counted = next;
  std::size_t line = 1;

  // The parser has read the token, and after a number one byte more.
  void note_line() {
    const std::string_view read(counted, std::max(counted, next - 1));
    for (auto at = read.find('\n'); at != std::string_view::npos; at = read.find('\n', at + 1)) ++line;
    counted += read.size();
    tree.set_line(line);
  }
  bool scalar(Value value) {
    note_line();
    tree.count(value);
    tree.add(std::move(value));
    return true;
  }
  bool open(Value::Type type) {
    note_line();
    tree.open(type);
    return true;
  }
  bool close() {
    tree.add(tree.close());
    return true;
  }

  bool null() { return scalar({}); }
  bool boolean(bool value) { return scalar(make_flag(value)); }
  bool number_integer(std::int64_t value) { return scalar(make_number(value)); }
  bool number_unsigned(std::uint64_t value) {
    if (value <= std::numeric_limits<std::int64_t>::max()) return number_integer(static_cast<std::int64_t>(value));
    return scalar({.type = Value::Type::fraction, .text = std::to_string(value)});
  }
  bool number_float(double value, const std::string& /*text*/) { return scalar(make_real(value)); }
  bool string(const std::string& value) { return scalar(make_text(value)); }
  static bool binary(const json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Value::Type::object); }
  bool start_array(std::size_t /*size*/) { return open(Value::Type::list); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string& name) {
    note_line();
    tree.key(name);
    return true;
  }
  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const json::exception& error) const {
    const std::string cause = cause_of(error.what());
    if (tree.between_documents() && cause.starts_with("unexpected '{'")) {
      throw ConfigError("a second JSON object starts here; put each object in a file of its own");
    }
    throw ConfigError(fmt::format("invalid JSON: {}{}", cause, likely_cause(cause)));
  }
};

}  // namespace

std::vector<Value> read_json(std::string_view text, Comments comments, Replaced* replaced) {
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  if (text.size() > max_breaks_and_tabs &&
      static_cast<std::size_t>(std::ranges::count_if(text, is_control)) > max_breaks_and_tabs) {
    throw ConfigError(fmt::format("more than {} line breaks and tabs", max_breaks_and_tabs));
  }
  const char* end = text.data() + text.size();
  Events events{.tree = TreeBuilder(replaced), .next = text.data()};
  try {
    json::sax_parse(Cursor{&events.next}, Cursor{&end}, &events, json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/comments == Comments::allow);
  } catch (const LineError&) {
    throw;
  } catch (const ConfigError& error) {
    throw LineError(line_at(text, events.next - text.data() - 1), error.what());
  }
  return events.tree.take_documents();
}

}  // namespace mcd::rendering
