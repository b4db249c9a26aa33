#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rendering/diagnostic.hpp"
#include "rendering/error.hpp"
#include "rendering/value.hpp"

namespace mcd::rendering {

// Such as "storage.files[3].mode". Every key of a document gets one, so one of a usual length needs no allocation.
class Location {
 public:
  std::string_view text() const { return long_.empty() ? std::string_view(short_.data(), short_size_) : long_; }
  void append(std::string_view more);

 private:
  std::array<char, 72> short_{};
  std::size_t short_size_ = 0;
  std::string long_;
};

class FieldError : public ConfigError {
 public:
  explicit FieldError(Diagnostic made) : ConfigError(made.text()), diagnostic(std::move(made)) {}
  Diagnostic diagnostic;
};

// A place in an adopted tree, which knows how to name itself in a diagnostic. Null and absent are the same. Asking for
// the wrong type throws FieldError, which cannot happen once the tree conforms to its schema.
class Field {
 public:
  Field(const Value& value, Diagnostics& diagnostics, std::string_view location = {});

  const Value& value() const { return *value_; }
  const Origin& origin() const { return *nearest_->place.origin; }
  Diagnostics& diagnostics() const { return *diagnostics_; }
  std::string location() const { return std::string(location_.text()); }

  bool present() const { return static_cast<bool>(*value_); }
  Field operator[](std::string_view key) const;
  // One of the value's own members or items.
  Field child(const Value& item) const;
  // Of a list; absent is empty.
  std::size_t size() const;
  // Calls `visit` with each item of a list.
  template <typename Visit>
  void each(Visit visit) const {
    for (std::size_t i = 0; i < size(); ++i) visit(child(value_->items[i]));
  }

  // Absent is empty.
  const std::string& text() const;
  // Without its null items.
  std::vector<std::string> texts() const;
  // Throws FieldError when it is empty.
  const std::string& required_text() const;
  std::optional<bool> flag() const;
  std::optional<std::int64_t> integer() const;
  void expect_object() const;

  // `rule` says who objects.
  Diagnostic diagnostic(Rule rule, std::string_view cause) const;
  void report(Rule rule, std::string_view cause) const { report(rule, severity_of(rule), cause); }
  void report(Rule rule, Severity severity, std::string_view cause) const;
  // Reports what no node can read.
  void refuse(Rule rule, std::string_view cause) const { report(rule, Severity::fatal, cause); }
  // Reports what can hardly be meant. `declared` tells it from another mistake in the same field.
  void report_mistake(Rule rule, std::string_view cause, std::string_view declared) const;
  [[noreturn]] void fail(std::string_view cause) const { throw FieldError(diagnostic(Rule::schema, cause)); }

 private:
  void expect(bool matches, std::string_view wanted) const;

  const Value* value_;
  const Value* nearest_;  // The value, or when that is missing, the nearest one above it.
  Diagnostics* diagnostics_;
  Location location_;
  std::string_view entry_;
};

// The path or name by which a list's item is known, or else `outer`.
std::string_view name_of_entry(const Value& item, std::string_view outer);

}  // namespace mcd::rendering
