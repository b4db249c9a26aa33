#include "rendering/value.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace mcd::rendering {
namespace {

void number_values(Value& value, const Origin& origin, std::uint32_t line, std::uint32_t& serial) {
  value.place = {&origin, line != 0 ? line : value.place.line, ++serial, value.place.index};
  for (Value& item : value.items) number_values(item, origin, line, serial);
}

}  // namespace

const Value& Value::operator[](std::string_view name) const {
  static const Value absent;
  if (type != Type::object) return absent;
  const auto found = std::ranges::find(items, name, &Value::key);
  return found == items.end() ? absent : *found;
}

Value* Value::find(std::string_view name) {
  const auto found = std::ranges::find(items, name, &Value::key);
  return type != Type::object || found == items.end() ? nullptr : &*found;
}

std::span<Value> Value::items_of(std::string_view name) {
  Value* member = find(name);
  return member == nullptr ? std::span<Value>() : std::span(member->items);
}

Value& Value::set(std::string_view name, Value member) {
  type = Type::object;
  member.key = name;
  if (member.place.origin == nullptr) member.place = place;
  Value* old = find(name);
  return old == nullptr ? items.emplace_back(std::move(member)) : *old = std::move(member);
}

Value Value::take(std::string_view name) {
  const auto found = std::ranges::find(items, name, &Value::key);
  if (found == items.end()) return {};
  Value member = std::move(*found);
  items.erase(found);
  return member;
}

Value make_flag(bool flag) { return {.type = Value::Type::flag, .number = flag ? 1 : 0}; }
Value make_number(std::int64_t number) { return {.type = Value::Type::number, .number = number}; }
Value make_text(std::string_view text) { return {.type = Value::Type::text, .text = std::string(text)}; }

Value make_real(double number) {
  constexpr double exact_below = 0x1p53;
  if (std::abs(number) < exact_below && number == std::trunc(number))
    return make_number(static_cast<std::int64_t>(number));
  return {.type = Value::Type::fraction, .text = nlohmann::json(number).dump()};
}

void adopt(Value& value, const Origin& origin, std::uint32_t line) {
  std::uint32_t serial = 0;
  number_values(value, origin, line, serial);
}

nlohmann::json json_from(const Value& value) {
  using nlohmann::json;
  if (value.type == Value::Type::flag) return value.is_true();
  if (value.type == Value::Type::number) return value.number;
  if (value.type == Value::Type::fraction) return json::parse(value.text);
  if (value.type == Value::Type::text) return value.text;
  if (!value) return nullptr;
  json made = value.type == Value::Type::list ? json::array() : json::object();
  for (const Value& item : value.items) (made.is_array() ? made.emplace_back() : made[item.key]) = json_from(item);
  return made;
}

std::string json_text_of(const Value& value) { return json_from(value).dump(); }

}  // namespace mcd::rendering
