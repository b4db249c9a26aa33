#include "systemd/unit_file.hpp"

#include <algorithm>
#include <utility>

namespace mcd::systemd {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_blank(char c) { return c == ' ' || c == '\t'; }

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_comment(std::string_view line) {
  line = trim(line);
  return line.starts_with('#') || line.starts_with(';');
}

std::string_view take_line(std::string_view& text) {
  std::size_t length = 0;
  while (length < text.size() && text[length] != '\n' && text[length] != '\r' && text[length] != '\0') ++length;
  const auto line = text.substr(0, length);
  text.remove_prefix(length);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

// Joins lines that end in an unescaped backslash. Comments between them drop out.
std::string take_statement(std::string_view& text) {
  std::string statement;
  while (!text.empty()) {
    const auto line = take_line(text);
    if (is_comment(line)) continue;
    statement += line;
    const auto backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 0) break;
    statement.back() = ' ';
  }
  return statement;
}

// Quotes group and vanish. Backslashes stay, since they are part of unit names.
std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  std::string word;
  char quote = 0;
  for (const char c : text) {
    if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (quote != 0 || !is_blank(c)) {
      word += c;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, {}));
    }
  }
  if (quote == 0 && !word.empty()) words.push_back(std::move(word));
  return words;
}

void append(std::vector<std::string>& list, std::string_view value) {
  for (auto& word : split_words(value)) list.push_back(std::move(word));
}

void append_or_reset(std::vector<std::string>& list, std::string_view value) {
  if (value.empty()) list.clear();
  append(list, value);
}

template <typename Visit>
void for_each_setting(std::string_view text, std::string_view section, Visit visit) {
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF"; text.starts_with(byte_order_mark)) {
    text.remove_prefix(byte_order_mark.size());
  }
  bool in_section = false;
  while (!text.empty()) {
    const auto statement = take_statement(text);
    const auto line = trim(statement);
    if (line.starts_with('[')) in_section = line.ends_with(']') && line.substr(1, line.size() - 2) == section;
    const auto equals = line.find('=');
    if (in_section && equals != npos) visit(trim(line.substr(0, equals)), trim(line.substr(equals + 1)));
  }
}

}  // namespace

std::vector<std::string> values_of(std::string_view text, std::string_view section, std::string_view key) {
  std::vector<std::string> values;
  for_each_setting(text, section, [&](std::string_view found, std::string_view value) {
    if (found == key) value.empty() ? values.clear() : values.push_back(std::string(value));
  });
  return values;
}

void InstallSection::merge(std::string_view text) {
  const auto header = text.find("[Install]");
  if (header == npos) return;
  // Most of a unit comes before it, and no statement continues past an empty line.
  if (const auto gap = text.rfind("\n\n", header); gap != npos) text.remove_prefix(gap);
  for_each_setting(text, "Install", [&](std::string_view key, std::string_view value) {
    if (key == "WantedBy") append_or_reset(wanted_by, value);
    if (key == "RequiredBy") append_or_reset(required_by, value);
    if (key == "UpheldBy") append_or_reset(upheld_by, value);
    if (key == "Alias") append_or_reset(aliases, value);
    if (key == "Also") append(also, value);  // systemd never resets this one.
    if (key == "DefaultInstance") default_instance = value;
  });
}

std::vector<PresetRule> parse_presets(std::string_view text) {
  std::vector<PresetRule> rules;
  while (!text.empty()) {
    const auto words = split_words(take_line(text));
    if (words.size() < 2) continue;
    if (words[0] == "enable") {
      rules.push_back({PresetRule::Action::enable, words[1], {words.begin() + 2, words.end()}});
    } else if (words[0] == "disable" && words.size() == 2) {
      rules.push_back({PresetRule::Action::disable, words[1]});
    } else if (words[0] == "ignore" && words.size() == 2) {
      rules.push_back({PresetRule::Action::ignore, words[1]});
    }
  }
  return rules;
}

}  // namespace mcd::systemd
