#include "rendering/fragments/yaml_writer.hpp"

#include <yaml.h>

#include <cctype>
#include <new>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "rendering/tree_builder.hpp"

namespace mcd::fragments {
namespace {

// Readers differ on what else is a number, a date or a flag, and all of those start with something else.
yaml_scalar_style_t style_for(const std::string& text) {
  if (text.find('\n') != std::string::npos) return YAML_LITERAL_SCALAR_STYLE;
  const bool starts_as_a_word = std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '/';
  return starts_as_a_word && rendering::resolve_plain_scalar(text).type == rendering::Value::Type::text
             ? YAML_ANY_SCALAR_STYLE
             : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

class YamlWriter {
 public:
  YamlWriter() {
    if (yaml_emitter_initialize(&emitter_) == 0) throw std::bad_alloc();
    yaml_emitter_set_width(&emitter_, -1);
    const auto append = [](void* text, unsigned char* bytes, std::size_t size) {
      static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
      return 1;
    };
    yaml_emitter_set_output(&emitter_, append, &text_);
  }
  YamlWriter(const YamlWriter&) = delete;
  YamlWriter& operator=(const YamlWriter&) = delete;
  ~YamlWriter() { yaml_emitter_delete(&emitter_); }

  std::string write_document(const nlohmann::json& value) {
    emit(yaml_stream_start_event_initialize(&event_, YAML_UTF8_ENCODING));
    emit(yaml_document_start_event_initialize(&event_, nullptr, nullptr, nullptr, 1));
    write(value);
    emit(yaml_document_end_event_initialize(&event_, 1));
    emit(yaml_stream_end_event_initialize(&event_));
    return std::move(text_);
  }

 private:
  void emit(int is_made) {
    if (is_made == 0 || yaml_emitter_emit(&emitter_, &event_) == 0) throw std::runtime_error("cannot write YAML");
  }

  void write_scalar(std::string text, yaml_scalar_style_t style) {
    emit(yaml_scalar_event_initialize(&event_, nullptr, nullptr, reinterpret_cast<yaml_char_t*>(text.data()),
                                      static_cast<int>(text.size()), 1, 1, style));
  }

  void write(const nlohmann::json& value) {
    if (value.is_object()) {
      emit(yaml_mapping_start_event_initialize(&event_, nullptr, nullptr, 1, YAML_BLOCK_MAPPING_STYLE));
      for (auto member = value.begin(); member != value.end(); ++member) {
        write_scalar(member.key(), style_for(member.key()));
        write(*member);
      }
      emit(yaml_mapping_end_event_initialize(&event_));
    } else if (value.is_array()) {
      emit(yaml_sequence_start_event_initialize(&event_, nullptr, nullptr, 1, YAML_BLOCK_SEQUENCE_STYLE));
      for (const auto& item : value) write(item);
      emit(yaml_sequence_end_event_initialize(&event_));
    } else if (value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      write_scalar(text, style_for(text));
    } else {
      write_scalar(value.dump(), YAML_PLAIN_SCALAR_STYLE);
    }
  }

  yaml_emitter_t emitter_{};
  yaml_event_t event_{};
  std::string text_;
};

}  // namespace

std::string yaml_text(const nlohmann::json& value) { return YamlWriter().write_document(value); }

}  // namespace mcd::fragments
