#include "daemon/plan/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "rendering/error.hpp"
#include "rendering/reconcile.hpp"
#include "rendering/toml.hpp"
#include "rendering/words.hpp"
#include "systemd/unit_name.hpp"

namespace mcd::plan {
namespace {

using Rule = DriftPolicy::Rule;

constexpr std::size_t max_settings_bytes = std::size_t{1} << 20;

class Reader {
 public:
  explicit Reader(const std::string& source) : source_(source) {}

  Settings read(const toml::table& document) {
    for (const auto& [key, value] : document) {
      if (key == "drift") {
        read_drift(table(value, "drift"), settings_.drift);
      } else if (key == "health") {
        read_health(table(value, "health"), settings_.health);
      } else if (key == "hooks") {
        read_hooks(table(value, "hooks"), settings_.hooks);
      } else if (key == "window") {
        read_windows(value);
      } else if (key == "reboot") {
        read_reboot(table(value, "reboot"));
      } else {
        pass_over(key, "", "drift health hooks window reboot");
      }
    }
    return std::move(settings_);
  }

  [[noreturn]] void refuse(const toml::source_region& where, const std::string& cause) const {
    throw rendering::ConfigError(fmt::format("{}: line {}: {}", source_, where.begin.line, cause));
  }

 private:
  // `known` has the keys under that heading, which is empty for the top.
  void pass_over(const toml::key& key, const std::string& heading, std::string_view known) {
    const auto nearest = rendering::nearest_word(key.str(), rendering::words_of(known));
    const auto cause = fmt::format("line {}: unknown key {} is ignored; the nearest known key is {}",
                                   key.source().begin.line, text::quoted(key.str()), text::quoted(nearest.word));
    settings_.warnings.push_back(fmt::format("{}: {}", source_, cause));
    // A path or a table's key that stands too high has lost its heading.
    const bool is_misplaced =
        key.str().starts_with('/') ||
        (heading.empty() && rendering::has_word("default paths methods days start length timezone", key.str()));
    if (nearest.distance > (nearest.word.size() + 1) / 3 && !is_misplaced) return;
    settings_.mistakes.push_back({.rule = rendering::Rule::unknown_key,
                                  .file = source_,
                                  .cause = cause,
                                  .declared = fmt::format("{}.{}", heading, key.str())});
  }

  const toml::table& table(const toml::node& node, const std::string& name) const {
    if (!node.is_table()) refuse(node.source(), fmt::format("{} must be a table, as in [{}]", name, name));
    return *node.as_table();
  }

  Rule rule(const toml::node& node) const {
    static const std::map<std::string_view, Rule> rules{{"degrade", Rule::degrade},
                                                        {"warn", Rule::warn},
                                                        {"ignore", Rule::ignore},
                                                        {"create-only", Rule::create_only},
                                                        {"repair", Rule::repair}};
    const auto found = rules.find(node.value_or(std::string_view()));
    if (found == rules.end()) {
      refuse(node.source(), R"(the rule must be "degrade", "warn", "ignore", "create-only" or "repair")");
    }
    return found->second;
  }

  std::string path(const toml::key& key) const {
    const auto names = fsops::components_of(key.str());
    if (!key.str().starts_with('/') || std::ranges::find(names, "..") != names.end()) {
      refuse(key.source(), text::quoted(key.str()) + " must be an absolute path without \"..\"");
    }
    if (key.str().find('*') != std::string_view::npos) {
      refuse(key.source(),
             text::quoted(key.str()) + " has a wildcard; name the directory, which covers all beneath it");
    }
    return "/" + text::joined(names, "/");
  }

  std::chrono::milliseconds duration(const toml::key& key, const toml::node& node, unsigned least) const {
    constexpr std::chrono::hours longest(24 * 365);
    const auto value = text::parse_duration(node.value_or(std::string_view()));
    if (!value) {
      refuse(node.source(),
             fmt::format(R"({} must be a whole number and ms, s, m, h or d in quotes, as in "30s")", key.str()));
    }
    if (value->count() < least || *value > longest) {
      refuse(node.source(),
             fmt::format("{} must be {}", key.str(), *value > longest ? "a year or less" : "more than zero"));
    }
    return *value;
  }

  std::set<std::string> unit_names(const toml::key& key, const toml::node& node) const {
    const auto cause = fmt::format(R"({} must be a list of whole unit names, as in ["chronyd.service"])", key.str());
    if (!node.is_array()) refuse(node.source(), cause);
    std::set<std::string> names;
    for (const auto& item : *node.as_array()) {
      const auto name = systemd::UnitName::parse(item.value_or(std::string_view()));
      if (!name || name->is_template()) refuse(item.source(), cause);
      names.insert(name->text());
    }
    return names;
  }

  HealthPolicy::OnFailure on_failure(const toml::node& node) const {
    const auto word = node.value_or(std::string_view());
    if (word != "roll-back" && word != "report") refuse(node.source(), R"(on-failure must be "roll-back" or "report")");
    return word == "report" ? HealthPolicy::OnFailure::report : HealthPolicy::OnFailure::roll_back;
  }

  void read_drift(const toml::table& drift, DriftPolicy& policy) {
    for (const auto& [key, value] : drift) {
      if (key == "default") {
        policy.fallback = rule(value);
      } else if (key == "paths") {
        for (const auto& [name, choice] : table(value, "drift.paths")) policy.paths[path(name)] = rule(choice);
      } else {
        pass_over(key, "drift", "default paths");
      }
    }
  }

  void read_health(const toml::table& health, HealthPolicy& policy) {
    for (const auto& [key, value] : health) {
      if (key == "timeout") {
        policy.timeout = duration(key, value, 1);
      } else if (key == "boot-timeout") {
        policy.boot_timeout = duration(key, value, 0);
      } else if (key == "watch") {
        policy.watch = duration(key, value, 0);
      } else if (key == "require") {
        policy.required = unit_names(key, value);
      } else if (key == "ignore") {
        policy.ignored = unit_names(key, value);
      } else if (key == "on-failure") {
        policy.on_failure = on_failure(value);
      } else {
        pass_over(key, "health", "timeout boot-timeout watch require ignore on-failure");
      }
    }
    for (const auto& unit : policy.required) {
      if (policy.ignored.contains(unit)) refuse(health.source(), "[health] both requires and ignores " + unit);
    }
  }

  void read_hooks(const toml::table& hooks, HookPolicy& policy) {
    for (const auto& [key, value] : hooks) {
      if (key == "timeout") {
        policy.timeout = duration(key, value, 1);
      } else if (key == "degrade-after") {
        policy.degrade_after = duration(key, value, 0);
      } else {
        pass_over(key, "hooks", "timeout degrade-after");
      }
    }
  }

  std::bitset<7> days(const toml::node& node) const {
    constexpr std::array<std::string_view, 7> names{"sunday",   "monday", "tuesday", "wednesday",
                                                    "thursday", "friday", "saturday"};
    const char* cause = R"(days must be a list of one or more days, as in ["Sat", "Sun"])";
    if (!node.is_array() || node.as_array()->empty()) refuse(node.source(), cause);
    std::bitset<7> chosen;
    for (const auto& item : *node.as_array()) {
      const auto word = text::lowercase(item.value_or(std::string_view()));
      const auto day =
          std::ranges::find_if(names, [&](std::string_view name) { return word == name || word == name.substr(0, 3); });
      if (day == names.end()) refuse(item.source(), cause);
      chosen.set(day - names.begin());
    }
    return chosen;
  }

  std::chrono::minutes time_of_day(const toml::node& node) const {
    const auto written = node.value_or(std::string());
    std::tm time{};
    const char* rest = ::strptime(written.c_str(), "%H:%M", &time);
    if (rest != written.c_str() + written.size() || written.find(':') + 3 != written.size())
      refuse(node.source(), R"(start must be a time from "00:00" to "23:59", in quotes)");
    return std::chrono::hours(time.tm_hour) + std::chrono::minutes(time.tm_min);
  }

  std::string zone(const toml::node& node) const {
    auto name = node.value_or(std::string());
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '+';
    };
    if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 || !std::ranges::all_of(name, is_plain))
      refuse(node.source(), R"(timezone must be the name of a time zone, as in "Europe/Paris")");
    return name;
  }

  void read_windows(const toml::node& list) {
    if (list.is_array() && list.as_array()->empty()) return;
    if (!list.is_array_of_tables()) refuse(list.source(), "each window needs its own heading, which is [[window]]");
    for (const auto& item : *list.as_array()) {
      const auto& fields = *item.as_table();
      Window& window = settings_.windows.emplace_back();
      for (const auto& [key, value] : fields) {
        if (key == "days") {
          window.days = days(value);
        } else if (key == "start") {
          window.start = time_of_day(value);
        } else if (key == "length") {
          window.length = std::chrono::floor<std::chrono::seconds>(duration(key, value, 1));
          if (window.length < std::chrono::minutes(1) || window.length > std::chrono::days(7))
            refuse(value.source(), R"(length must be from "1m" to "7d")");
        } else if (key == "timezone") {
          window.timezone = zone(value);
        } else {
          // Without it the window would be another, and a node would reboot when nobody expects that.
          refuse(key.source(),
                 text::quoted(key.str()) + " is no key of a window, which has days, start, length and timezone");
        }
      }
      if (!fields.contains("start") || !fields.contains("length"))
        refuse(item.source(), R"(a window needs a start and a length, as in start = "23:30" and length = "4h")");
    }
  }

  std::vector<RebootMethod> fast_methods(const toml::node& node) const {
    const char* cause = R"(methods must be a list of one or more of "soft", "kexec" and "full")";
    if (!node.is_array() || node.as_array()->empty()) refuse(node.source(), cause);
    std::vector<RebootMethod> methods;
    for (const auto& item : *node.as_array()) {
      const auto name = std::ranges::find(reboot_method_names, item.value_or(std::string_view()));
      if (name == reboot_method_names.end()) refuse(item.source(), cause);
      methods.push_back(static_cast<RebootMethod>(name - reboot_method_names.begin()));
    }
    methods.erase(std::ranges::find(methods, RebootMethod::full), methods.end());
    return methods;
  }

  void read_reboot(const toml::table& reboot) {
    for (const auto& [key, value] : reboot) {
      if (key == "methods") {
        settings_.reboot.fast = fast_methods(value);
      } else {
        pass_over(key, "reboot", "methods");
      }
    }
  }

  const std::string& source_;
  Settings settings_;
};

// toml++ 3.3 recurses without limit on dotted keys, and misreads some letters outside strings.
void refuse_what_the_parser_cannot_take(const std::string& line, const std::string& where) {
  constexpr int max_dots = 256;
  if (line.find('#') == line.find_first_not_of(" \t")) return;
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (!std::ranges::all_of(line, is_ascii)) {
    throw rendering::ConfigError(where +
                                 R"(only a line that is all comment may go beyond ASCII; in a path, write \uXXXX)");
  }
  if (std::ranges::count(line, '.') > max_dots) throw rendering::ConfigError(where + "too many dots");
}

// toml++ meets some bad input with no position, so the line is that of the shortest prefix which fails alike.
[[noreturn]] void refuse_first_bad_line(const std::vector<std::string>& lines, const std::string& source) {
  std::size_t good = 0;
  for (std::size_t bad = lines.size(); good + 1 < bad;) {
    const auto middle = (good + bad) / 2;
    try {
      static_cast<void>(
          toml::parse(text::joined({lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(middle)}, "\n")));
      good = middle;
    } catch (const toml::parse_error&) {
      good = middle;
    } catch (const std::runtime_error&) {
      bad = middle;
    }
  }
  throw rendering::ConfigError(fmt::format("{}: line {}: invalid TOML", source, good + 1));
}

toml::table parse_toml(std::string_view text, const std::string& source) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const auto lines = text::split(text, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    refuse_what_the_parser_cannot_take(lines[i], fmt::format("{}: line {}: ", source, i + 1));
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    Reader(source).refuse(error.source(), std::string(error.description()));
  } catch (const std::runtime_error&) {
    refuse_first_bad_line(lines, source);
  }
}

const std::string* delivered_by(const Config& config) {
  if (!config) return nullptr;
  for (const auto& file : config->files) {
    if (file.path == paths::settings && !file.redacted_length) return &file.content;
  }
  return nullptr;
}

}  // namespace

Rule DriftPolicy::rule_for(const std::string& path) const {
  for (auto above = path; !paths.empty(); above = fsops::parent_of(above)) {
    if (const auto found = paths.find(above); found != paths.end()) return found->second;
    if (above == "/") break;
  }
  return fallback;
}

Settings parse_settings(std::string_view text, const std::string& source) {
  if (text.size() > max_settings_bytes) throw rendering::ConfigError(source + ": larger than the limit of 1 MiB");
  return Reader(source).read(parse_toml(text, source));
}

Settings load_settings(const fsops::Root& root, const Config& config, const Config& previous) {
  if (const auto* text = delivered_by(config)) {
    return parse_settings(*text, fmt::format("{} in {}", paths::settings, config->name));
  }
  const auto text = delivered_by(previous) != nullptr ? std::nullopt : root.read(paths::settings, max_settings_bytes);
  return text ? parse_settings(*text, paths::settings) : Settings();
}

void refuse_new_mistakes(const Config& config, const Config& previous) {
  const auto mistakes_of = [](const Config& own) {
    auto mistakes = own ? own->mistakes : std::vector<rendering::Diagnostic>();
    const auto* text = delivered_by(own);
    try {
      const auto more =
          text != nullptr ? parse_settings(*text, fmt::format("{} in {}", paths::settings, own->name)) : Settings();
      mistakes.insert(mistakes.end(), more.mistakes.begin(), more.mistakes.end());
    } catch (const rendering::ConfigError&) {
      return mistakes;  // The plan refuses settings that are broken, and an update may mend them.
    }
    return mistakes;
  };
  rendering::refuse_new_mistakes(mistakes_of(config), mistakes_of(previous));
}

Settings load_settings_or_defaults(const fsops::Root& root) {
  try {
    return load_settings(root, nullptr, nullptr);
  } catch (const std::runtime_error& error) {
    return {.warnings = {fmt::format("{}; the defaults apply", error.what())}};
  }
}

}  // namespace mcd::plan
