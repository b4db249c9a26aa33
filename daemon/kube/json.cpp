#include "daemon/kube/json.hpp"

#include <cstdlib>
#include <ctime>
#include <nlohmann/json.hpp>

#include "daemon/kube/error.hpp"

namespace mcd::kube {

using nlohmann::json;

std::shared_ptr<const json> parse_object(std::string_view text) {
  auto object = std::make_shared<json>(json::parse(text, nullptr, false));
  if (!object->is_object()) throw Error(Error::Kind::server, "the server's answer is not a JSON object");
  return object;
}

std::string serialized(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

const json& value_at(const json& object, Keys keys) {
  static const json missing;
  const json* value = &object;
  for (const char* key : keys) {
    const auto member = value->find(key);
    if (member == value->end()) return missing;
    value = &*member;
  }
  return *value;
}

std::string text_at(const json& object, Keys keys) {
  const json& value = value_at(object, keys);
  return value.is_string() ? value.get<std::string>() : "";
}

long number_at(const json& object, Keys keys) {
  const json& value = value_at(object, keys);
  return value.is_number_integer() ? value.get<long>() : 0;
}

std::optional<std::chrono::duration<double>> time_at(const nlohmann::json& object, Keys keys) {
  const auto written = text_at(object, keys);
  std::tm fields{};
  const char* fraction = ::strptime(written.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (fraction == nullptr || !written.ends_with('Z')) return std::nullopt;
  return std::chrono::duration<double>(static_cast<double>(::timegm(&fields)) + std::strtod(fraction, nullptr));
}

bool flag_at(const json& object, Keys keys) {
  const json& value = value_at(object, keys);
  return value.is_boolean() && value.get<bool>();
}

std::vector<const json*> items_at(const json& object, Keys keys) {
  std::vector<const json*> items;
  if (const json& value = value_at(object, keys); value.is_array()) {
    for (const json& item : value) items.push_back(&item);
  }
  return items;
}

std::map<std::string, std::string, std::less<>> texts_at(const json& object, Keys keys) {
  std::map<std::string, std::string, std::less<>> texts;
  if (const json& value = value_at(object, keys); value.is_object()) {
    for (const auto& member : value.items()) {
      if (member.value().is_string()) texts.emplace(member.key(), member.value().get<std::string>());
    }
  }
  return texts;
}

}  // namespace mcd::kube
