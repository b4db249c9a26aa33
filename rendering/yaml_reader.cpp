#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <map>
#include <memory>
#include <new>
#include <utility>

#include "rendering/message.hpp"
#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

// libyaml visits every open bracket for each token.
constexpr std::size_t max_total_depth = 40'000'000;

std::string_view view_of(const yaml_char_t* text) {
  return text == nullptr ? std::string_view{} : reinterpret_cast<const char*>(text);
}

std::string_view text_of(const yaml_event_t& scalar) {
  return {reinterpret_cast<const char*>(scalar.data.scalar.value), scalar.data.scalar.length};
}

// Tags and alias names stay out of messages: an unquoted password hash can look like either.
Value value_of(const yaml_event_t& scalar) {
  const std::string_view tag = view_of(scalar.data.scalar.tag);
  const bool plain = tag.empty() && scalar.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
  if (plain || tag == YAML_INT_TAG || tag == YAML_FLOAT_TAG || tag == YAML_BOOL_TAG || tag == YAML_NULL_TAG) {
    return resolve_plain_scalar(text_of(scalar));
  }
  if (tag.empty() || tag == "!" || tag == YAML_STR_TAG || tag == YAML_TIMESTAMP_TAG) return make_text(text_of(scalar));
  throw ConfigError("unsupported YAML tag; put a value that starts with ! in quotes");
}

// libyaml compares each %TAG directive with all earlier ones, and copies its prefix for each use, before any limit
// of ours can apply.
void refuse_tag_directives(std::string_view text) {
  for (std::size_t at = text.find("%TAG"); at != std::string_view::npos; at = text.find("%TAG", at + 1)) {
    const std::string_view before = text.substr(0, at);
    for (const char* line_break : {"\n", "\r", "\u0085", "\u2028", "\u2029"}) {
      if (at == 0 || before.ends_with(line_break)) throw LineError(line_at(text, at), "%TAG is not supported");
    }
  }
}

class Composer {
 public:
  explicit Composer(Replaced* replaced) : tree_(replaced) {}

  void handle(const yaml_event_t& event) {
    tree_.set_line(event.start_mark.line + 1);
    total_depth_ += open_anchors_.size();
    if (total_depth_ > max_total_depth) throw ConfigError("too many deeply nested values");
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return scalar(event);
      case YAML_ALIAS_EVENT:
        return alias(view_of(event.data.alias.anchor));
      case YAML_SEQUENCE_START_EVENT:
        return open(Value::Type::list, view_of(event.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return open(Value::Type::object, view_of(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return close();
      case YAML_DOCUMENT_END_EVENT:
        return anchors_.clear();
      default:
        return;
    }
  }

  std::vector<Value> take_documents() { return tree_.take_documents(); }

 private:
  void scalar(const yaml_event_t& event) {
    const std::string_view anchor = view_of(event.data.scalar.anchor);
    if (!tree_.wants_key()) {
      Value value = value_of(event);
      tree_.count(value);
      remember(anchor, value);
      tree_.add(std::move(value));
    } else if (text_of(event) == "<<" && event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE) {
      tree_.merge_key();
    } else {
      if (!anchor.empty()) remember(anchor, make_text(text_of(event)));
      tree_.key(std::string(text_of(event)));
    }
  }

  void alias(std::string_view name) {
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      throw ConfigError("an alias has no finished anchor before it; put a value that starts with * in quotes");
    }
    const Value& value = found->second;
    if (!tree_.wants_key()) {
      tree_.count(value);
      tree_.add(value);
    } else if (value.type == Value::Type::text) {
      tree_.key(value.text);
    } else {
      throw ConfigError("an alias that is used as a key must stand for a string");
    }
  }

  void open(Value::Type type, std::string_view anchor) {
    tree_.open(type);
    open_anchors_.emplace_back(anchor);
  }

  void close() {
    Value value = tree_.close();
    remember(open_anchors_.back(), value);
    open_anchors_.pop_back();
    tree_.add(std::move(value));
  }

  void remember(std::string_view anchor, const Value& value) {
    if (anchor.empty()) return;
    anchored_.grow(extent_of(value));
    anchors_.insert_or_assign(std::string(anchor), value);
  }

  TreeBuilder tree_;
  std::map<std::string, Value, std::less<>> anchors_;
  std::vector<std::string> open_anchors_;
  std::size_t total_depth_ = 0;
  Extent anchored_;  // Nested anchors each hold a copy.
};

// Names what editors and web pages slip in, which is hard to see and which libyaml describes only by its effect.
std::string likely_cause(std::string_view text, std::size_t line_index) {
  std::string_view previous;
  std::string_view line;
  for (std::size_t i = 0; i <= line_index; ++i) {
    previous = std::exchange(line, text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  if (line.starts_with("```")) return "; remove the Markdown code fence";
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "; indent with spaces, not tabs";
  }
  if (previous.find("\u00a0") != std::string_view::npos || line.find("\u00a0") != std::string_view::npos) {
    return "; this line or the one before has a no-break space (U+00A0)";
  }
  return "";
}

// libyaml's descriptions are fixed strings, and quote nothing.
LineError syntax_error(const yaml_parser_t& parser, std::string_view text) {
  if (parser.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
  if (parser.error == YAML_READER_ERROR) {
    return {line_at(text, parser.problem_offset), fmt::format("not UTF-8 text: {}", parser.problem)};
  }
  std::string message = fmt::format("invalid YAML: {}", parser.problem);
  if (parser.context != nullptr)
    message += fmt::format(" {} from line {}", parser.context, parser.context_mark.line + 1);
  return {parser.problem_mark.line + 1, message + likely_cause(text, parser.problem_mark.line)};
}

}  // namespace

std::vector<Value> read_yaml(std::string_view text, Replaced* replaced) {
  refuse_tag_directives(text);
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> parser_owner(&parser, yaml_parser_delete);
  yaml_parser_set_encoding(&parser, YAML_UTF8_ENCODING);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());

  Composer composer(replaced);
  for (;;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) throw syntax_error(parser, text);
    const std::unique_ptr<yaml_event_t, decltype(&yaml_event_delete)> event_owner(&event, yaml_event_delete);
    if (event.type == YAML_STREAM_END_EVENT) return composer.take_documents();
    try {
      composer.handle(event);
    } catch (const LineError&) {
      throw;
    } catch (const ConfigError& error) {
      throw LineError(event.start_mark.line + 1, error.what());
    }
  }
}

}  // namespace mcd::rendering
