#include "rendering/document.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>
#include <nlohmann/json.hpp>

#include "rendering/message.hpp"
#include "rendering/tree_builder.hpp"

namespace mcd::rendering {
namespace {

bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"); }

// PowerShell redirects output as UTF-16. iconv would need glibc's converter modules, which small images leave out.
std::string from_utf16(std::string_view bytes) {
  std::u16string units(bytes.size() / 2, u'\0');
  std::memcpy(units.data(), bytes.data(), units.size() * 2);
  if (units.front() != u'\ufeff') ::swab(bytes.data(), units.data(), static_cast<ssize_t>(units.size() * 2));
  try {
    if (bytes.size() % 2 == 0) return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    throw ConfigError("invalid UTF-16; save it as UTF-8");
  }
  throw ConfigError("invalid UTF-16, which ends in half a character; save it as UTF-8");
}

// Broken JSON must not get a second try as YAML, which would fold a stray line break in a string into a space.
bool looks_like_json(std::string_view text) {
  const auto* const first = std::ranges::find_if(text, [](unsigned char byte) { return byte > ' '; });
  const auto* const inner =
      std::find_if(first, text.end(), [](unsigned char byte) { return byte > ' ' && byte != '{' && byte != '['; });
  if (inner == text.end()) return first != inner;
  const std::string_view rest(inner, text.end());
  if (rest.starts_with("//") || rest.starts_with("/*")) return true;
  return first != inner && *inner == '"';
}

void unwrap(Value& value, std::vector<Value>& documents) {
  if (value.type == Value::Type::list) {
    for (Value& item : value.items) unwrap(item, documents);
  } else if (value["kind"].text.ends_with("List") && value.find("items") != nullptr) {
    unwrap(*value.find("items"), documents);
  } else if (value) {
    documents.push_back(std::move(value));
  }
}

std::string names_of(const std::vector<Value>& objects) {
  // A cluster keeps every config that it has rendered, and the one that is wanted may be any of them.
  constexpr std::size_t most_named = 200;
  std::string names;
  for (std::size_t i = 0; i < std::min(objects.size(), most_named); ++i) {
    const std::string& name = name_of(objects[i]);
    names += (i == 0 ? "" : ", ") + (name.empty() ? "unnamed" : in_quotes(name));
  }
  return objects.size() > most_named ? names + ", ..." : names;
}

std::string several_objects(const std::vector<Value>& objects, std::string_view kind) {
  const auto is_as_first = [&](const Value& object) { return name_of(object) == name_of(objects.front()); };
  const bool has_choice = kind == "MachineConfig" && !std::ranges::all_of(objects, is_as_first);
  return fmt::format("holds {} objects ({}) where one is expected; {}", objects.size(), names_of(objects),
                     has_choice ? "pick one with --name NAME"
                                : "put that one in a file of its own, as `oc get KIND NAME -o yaml` does");
}

void keep_named(std::vector<Value>& objects, std::string_view name) {
  const auto is_other = [&](const Value& object) { return name_of(object) != name; };
  if (std::ranges::all_of(objects, is_other)) {
    throw ConfigError(fmt::format("holds no config named {}; it holds {}", in_quotes(name), names_of(objects)));
  }
  std::erase_if(objects, is_other);
}

std::vector<Value> objects_of_kind(std::vector<Value> objects, std::string_view kind) {
  if (objects.empty()) throw ConfigError("is empty: it holds no JSON or YAML object");
  for (const Value& object : objects) {
    if (object.type == Value::Type::object) continue;
    throw ConfigError(fmt::format("expected a JSON or YAML object, found a {}", json_from(object).type_name()));
  }
  const std::string first_kind = objects.front()["kind"].text;
  std::erase_if(objects, [&](const Value& object) {
    const std::string& declared = object["kind"].text;
    return !kind.empty() && !declared.empty() && declared != kind;
  });
  if (objects.empty()) throw ConfigError(fmt::format("kind: expected {}, found {}", kind, in_quotes(first_kind)));
  return objects;
}

}  // namespace

std::string as_utf8(std::string bytes) {
  try {
    return is_utf16(bytes) ? from_utf16(bytes) : std::move(bytes);
  } catch (const ConfigError&) {
    return bytes;
  }
}

std::vector<Value> parse_documents(std::string_view bytes, Replaced* replaced) {
  if (bytes.size() > max_input_bytes) throw ConfigError("larger than the limit of 64 MiB");
  if (bytes.starts_with("\x1f\x8b")) throw ConfigError("is compressed with gzip; decompress it first");
  const std::string converted = is_utf16(bytes) ? from_utf16(bytes) : "";
  std::string_view text = is_utf16(bytes) ? converted : bytes;
  while (text.starts_with("\ufeff")) text.remove_prefix(3);
  if (text.empty()) return {};
  // nlohmann would take it for the end of the input.
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) {
    throw LineError(line_at(text, at), "a NUL byte; save the text as UTF-8, or as UTF-16 with a byte order mark");
  }
  std::vector<Value> documents;
  for (Value& document : looks_like_json(text) ? read_json(text, Comments::allow, replaced) : read_yaml(text, replaced))
    unwrap(document, documents);
  return documents;
}

Value parse_object(std::string_view bytes, std::string_view source, std::string_view kind, std::string_view name) {
  try {
    auto objects = objects_of_kind(parse_documents(bytes), kind);
    if (!name.empty()) keep_named(objects, name);
    if (objects.size() > 1) throw ConfigError(several_objects(objects, kind));
    return std::move(objects.front());
  } catch (const ConfigError& error) {
    throw ConfigError(escaped(source) + ": " + error.what());
  }
}

nlohmann::json parse_document(std::string_view bytes, std::string_view source, std::string_view kind) {
  return json_from(parse_object(bytes, source, kind));
}

bool holds_several(std::string_view bytes, std::string_view kind) {
  try {
    return objects_of_kind(parse_documents(bytes), kind).size() > 1;
  } catch (const ConfigError&) {
    return false;
  }
}

}  // namespace mcd::rendering
