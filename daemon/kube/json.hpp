#pragma once

#include <chrono>
#include <initializer_list>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reads API objects without the JSON library's heavy header. What is missing, or of another type, reads as empty.
namespace mcd::kube {

using Keys = std::initializer_list<const char*>;

// Throws a transient Error unless the text is a JSON object.
std::shared_ptr<const nlohmann::json> parse_object(std::string_view text);
// Bytes that are not UTF-8 become U+FFFD.
std::string serialized(const nlohmann::json& value);

const nlohmann::json& value_at(const nlohmann::json& object, Keys keys);
std::string text_at(const nlohmann::json& object, Keys keys);
long number_at(const nlohmann::json& object, Keys keys);
// Since 1970. The API server writes every time in UTC.
std::optional<std::chrono::duration<double>> time_at(const nlohmann::json& object, Keys keys);
bool flag_at(const nlohmann::json& object, Keys keys);
std::vector<const nlohmann::json*> items_at(const nlohmann::json& object, Keys keys);
std::map<std::string, std::string, std::less<>> texts_at(const nlohmann::json& object, Keys keys);

}  // namespace mcd::kube
