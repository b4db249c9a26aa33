#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "daemon/plan/damaged_record.hpp"
#include "daemon/plan/target.hpp"
#include "fsops/root.hpp"

// What the agent's JSON records share. It brings the JSON library, so only their codecs include it.
namespace mcd::plan {

inline constexpr int record_format = 1;

// Reads or writes one JSON object. A record has one function that names its fields, and that serves both directions.
class Fields {
 public:
  enum class Need {
    required,
    optional,  // An earlier release did not write it.
    sparse,    // It is left out when it is empty.
    nullable,  // It is null when it is empty.
  };
  template <typename Record>
  using Of = void (*)(Fields&, Record&);

  template <typename Record>
  static Record read(const nlohmann::json& object, Of<Record> fields) {
    Record record;
    Fields io(&object);
    fields(io, record);
    return record;
  }

  template <typename Record>
  static nlohmann::json write(Record record, Of<Record> fields) {
    Fields io(nullptr);
    fields(io, record);
    return std::move(io.written_);
  }

  template <typename Value>
  void operator()(const char* name, Value& value, Need need = Need::required) {
    if (read_ != nullptr) {
      const bool is_empty = need == Need::nullable ? read_->at(name).is_null() : need != Need::required && !has(name);
      if (!is_empty) read_->at(name).get_to(value);
    } else if (need <= Need::optional || value != Value()) {
      written_[name] = value;
    } else if (need == Need::nullable) {
      written_[name] = nullptr;
    }
  }

  template <typename Value>
  void operator()(const char* name, std::optional<Value>& value, Need need = Need::sparse) {
    if (read_ != nullptr && has(name) && !read_->at(name).is_null()) value = read_->at(name).get<Value>();
    if (read_ == nullptr && (value || need == Need::nullable))
      written_[name] = value ? nlohmann::json(*value) : nlohmann::json();
  }

  // For a field that the record holds in another form: writes `value`, and returns what is stored.
  template <typename Value>
  Value stored(const char* name, Value value, Need need = Need::required) {
    (*this)(name, value, need);
    return value;
  }

  template <typename Enum, std::size_t size>
  Enum named(const char* name, Enum value, const std::array<std::string_view, size>& names,
             Need need = Need::required) {
    const std::string word(names.at(static_cast<std::size_t>(value)));
    const auto found = std::ranges::find(names, stored(name, word, need));
    if (found == names.end()) throw std::invalid_argument("an unknown value");
    return static_cast<Enum>(found - names.begin());
  }

  template <typename Record>
  void object(const char* name, Record& record, Of<Record> fields) {
    read_ != nullptr ? void(record = read(read_->at(name), fields)) : void(written_[name] = write(record, fields));
  }

  template <typename Record>
  void object(const char* name, std::optional<Record>& record, Of<Record> fields) {
    if (read_ != nullptr && has(name)) record.emplace();
    if (record) object(name, *record, fields);
  }

  template <typename Record>
  void list(const char* name, std::vector<Record>& records, Of<Record> fields) {
    if (read_ == nullptr) written_[name] = nlohmann::json::array();
    for (const auto& record : records) written_[name].push_back(write(record, fields));
    if (read_ == nullptr) return;
    for (const auto& item : read_->at(name)) records.push_back(read(item, fields));
  }

  template <typename Record>
  void map(const char* name, std::map<std::string, Record>& records, Of<Record> fields) {
    if (read_ == nullptr) written_[name] = nlohmann::json::object();
    for (const auto& [key, record] : records) written_[name][key] = write(record, fields);
    if (read_ == nullptr) return;
    for (const auto& [key, item] : read_->at(name).items()) records[key] = read(item, fields);
  }

 private:
  explicit Fields(const nlohmann::json* object) : read_(object) {}
  bool has(const char* name) const { return read_->contains(name); }

  const nlohmann::json* read_;
  nlohmann::json written_;
};

inline void target_fields(Fields& io, TargetName& target) {
  io("config", target.config);
  io("image", target.image);
}

inline std::string encode_record(nlohmann::json record) {
  record["format"] = record_format;
  return record.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

template <typename Record>
std::string encode_record(const Record& record, Fields::Of<Record> fields) {
  return encode_record(Fields::write(record, fields));
}

// The parser's own messages are left out, because they quote the text.
template <typename Record>
Record decode_record(std::string_view text, const std::string& path, Fields::Of<Record> fields) {
  using Cause = DamagedRecord::Cause;
  const auto record = nlohmann::json::parse(text, nullptr, false);
  if (!record.is_object() || !record.contains("format")) {
    throw DamagedRecord(Cause::damage, path + " is damaged: it is not a whole JSON record");
  }
  if (record["format"] != record_format) {
    throw DamagedRecord(Cause::later_format, path + " does not have format 1, so a later release may have written it");
  }
  try {
    return Fields::read(record, fields);
  } catch (const std::exception&) {
    throw DamagedRecord(Cause::damage, path + " is damaged: a field is missing or wrong");
  }
}

// Nothing for a missing file.
template <typename Record>
std::optional<Record> load_record(const fsops::Root& root, const std::string& path, Fields::Of<Record> fields) {
  const auto text = root.read(path);
  if (!text) return std::nullopt;
  return decode_record(*text, path, fields);
}

}  // namespace mcd::plan
