#include "rendering/unit_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

constexpr std::string_view white_space = " \t\n\v\f\r";

bool is_blank(std::string_view text) { return text.find_first_not_of(white_space) == std::string_view::npos; }

// Ignition notices a long line only when its read buffer happens to hold the first 2048 bytes, so where that buffer
// ends is tracked too.
class UnitLexer {
 public:
  explicit UnitLexer(std::string_view text) : text_(text) {}

  UnitText run() {
    while (is_going() && at_ < text_.size()) {
      const char first = next();
      if (first == '[') {
        read_section();
      } else if (first == '#' || first == ';') {
        skip_comment();
      } else if (in_section_ && white_space.find(first) == std::string_view::npos) {
        --at_;
        read_setting();
      }
    }
    return result_;
  }

 private:
  static constexpr std::size_t buffer_size = 4096;
  static constexpr std::size_t longest_line = 2048;

  void fail(std::size_t offset, const char* cause) {
    result_.fault = fmt::format("its line {} {}", line_at(text_, offset), cause);
  }

  bool is_going() {
    if (result_.fault.empty() && buffered_to_ - at_ >= longest_line &&
        text_.substr(at_, longest_line).find_first_of("\r\n") == std::string_view::npos) {
      fail(at_, "is longer than 2048 bytes");
    }
    return result_.fault.empty();
  }

  void fill() { buffered_to_ = std::min(text_.size(), at_ + buffer_size); }

  char next() {
    if (at_ == buffered_to_) fill();
    return text_[at_++];
  }

  // With the delimiter, or to the end.
  std::string_view read_through(char delimiter) {
    const std::size_t start = at_;
    const std::size_t end = std::min(text_.find(delimiter, at_), text_.size() - 1) + 1;
    while (buffered_to_ < end) {
      if (buffered_to_ - at_ >= buffer_size) at_ = buffered_to_;
      fill();
    }
    at_ = end;
    return text_.substr(start, end - start);
  }

  std::string_view read_line() {
    std::string_view line = read_through('\n');
    if (line.ends_with('\r') || line.ends_with('\n')) line.remove_suffix(1);
    return line;
  }

  void read_section() {
    const std::size_t start = at_ - 1;
    if (!is_going()) return;
    const std::string_view name = read_through(']');
    if (!name.ends_with(']')) return fail(start, "opens a section and lacks the ]");
    if (!is_going()) return;
    if (!is_blank(read_line())) return fail(start, "has text after the section's name");
    in_section_ = true;
    in_install_ = name == "Install]";
  }

  void skip_comment() {
    if (!is_going()) return;
    for (std::string_view line = read_line(); line.ends_with('\\') || line.ends_with("\\ ");) line = read_line();
  }

  void read_setting() {
    const std::size_t start = at_;
    if (!is_going()) return;
    for (char letter = '\0'; letter != '=';) {
      letter = at_ == text_.size() ? '\n' : next();
      if (letter == '\n' || letter == '\r') return fail(start, "is neither a section, a comment nor KEY=VALUE");
    }
    while (is_going() && read_line().ends_with('\\')) {
    }
    result_.has_settings = true;
    result_.has_install_settings = result_.has_install_settings || in_install_;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t buffered_to_ = 0;
  bool in_section_ = false;
  bool in_install_ = false;
  UnitText result_;
};

}  // namespace

UnitText read_unit_text(std::string_view text) { return UnitLexer(text).run(); }

}  // namespace mcd::rendering
