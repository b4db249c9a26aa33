#include "rendering/field.hpp"

#include <fmt/core.h>

#include "rendering/message.hpp"

namespace mcd::rendering {

void Location::append(std::string_view more) {
  if (long_.empty() && more.size() <= short_.size() - short_size_) {
    short_size_ += more.copy(short_.data() + short_size_, more.size());
    return;
  }
  if (long_.empty()) long_.assign(short_.data(), short_size_);
  long_ += more;
}

std::string_view name_of_entry(const Value& item, std::string_view outer) {
  for (const std::string_view key : {"path", "name", "device"}) {
    if (const Value& name = item[key]; !name.text.empty()) return name.text;
  }
  return outer;
}

Field::Field(const Value& value, Diagnostics& diagnostics, std::string_view location)
    : value_(&value), nearest_(&value), diagnostics_(&diagnostics) {
  location_.append(location);
}

void Field::expect(bool matches, std::string_view wanted) const {
  if (matches || !present()) return;
  constexpr std::array found{"", "a boolean", "a number", "a number", "a string", "a list", "an object"};
  std::string cause = fmt::format("expected {}, found {}", wanted, found.at(static_cast<std::size_t>(value_->type)));
  if (wanted == "a string" && !value_->is_container()) cause += "; put it in quotes";
  if (wanted == "an integer" && value_->type == Value::Type::text) {
    cause += "; write it without quotes, and octal with digits 0-7";
  }
  fail(cause);
}

void Field::expect_object() const { expect(value_->type == Value::Type::object, "an object"); }

Field Field::operator[](std::string_view key) const {
  expect_object();
  Field member = *this;
  member.value_ = &(*value_)[key];
  if (member.present()) member.nearest_ = member.value_;
  if (!location_.text().empty()) member.location_.append(".");
  member.location_.append(key);
  return member;
}

Field Field::child(const Value& item) const {
  Field own = *this;
  own.value_ = own.nearest_ = &item;
  if (value_->type == Value::Type::list) {
    own.location_.append('[' + std::to_string(item.place.index) + ']');
    own.entry_ = name_of_entry(item, entry_);
  } else {
    if (!location_.text().empty()) own.location_.append(".");
    own.location_.append(escaped(item.key));
  }
  return own;
}

std::size_t Field::size() const {
  expect(value_->type == Value::Type::list, "a list");
  return value_->items.size();
}

const std::string& Field::text() const {
  expect(value_->type == Value::Type::text, "a string");
  return value_->text;
}

std::vector<std::string> Field::texts() const {
  std::vector<std::string> all;
  each([&](const Field& item) {
    if (item.present()) all.push_back(item.text());
  });
  return all;
}

const std::string& Field::required_text() const {
  if (text().empty()) fail("is required");
  if (text().find('\0') != std::string::npos) fail("must not contain a NUL character");
  return text();
}

std::optional<bool> Field::flag() const {
  expect(value_->type == Value::Type::flag, "true or false");
  return present() ? std::optional(value_->is_true()) : std::nullopt;
}

std::optional<std::int64_t> Field::integer() const {
  if (value_->type == Value::Type::fraction) fail("expected an integer, found a fraction or a number out of range");
  expect(value_->type == Value::Type::number, "an integer");
  return present() ? std::optional(value_->number) : std::nullopt;
}

Diagnostic Field::diagnostic(Rule rule, std::string_view cause) const {
  return {.rule = rule,
          .file = origin().file,
          .line = nearest_->place.line,
          .cause = fmt::format("{}{}", cause, origin().outer != nullptr ? " (in an embedded config)" : ""),
          .location = location(),
          .entry = std::string(entry_),
          .origin = &origin(),
          .serial = nearest_->place.serial,
          .is_missing = nearest_ != value_};
}

void Field::report(Rule rule, Severity severity, std::string_view cause) const {
  Diagnostic made = diagnostic(rule, cause);
  made.severity = severity;
  diagnostics_->add(std::move(made));
}

void Field::report_mistake(Rule rule, std::string_view cause, std::string_view declared) const {
  Diagnostic made = diagnostic(rule, cause);
  made.is_mistake = true;
  made.declared = declared;
  diagnostics_->add(std::move(made));
}

}  // namespace mcd::rendering
