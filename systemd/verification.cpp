#include "systemd/verification.hpp"

#include <algorithm>
#include <utility>

#include "systemd/unit_name.hpp"

namespace mcd::systemd {
namespace {

// Takes the text up to the separator, and the separator too.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const auto taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

std::string without_full_stop(std::string_view text) {
  return std::string(text.ends_with('.') ? text.substr(0, text.size() - 1) : text);
}

// Up to version 257 each line has one job, as UNIT/start. Later ones put a whole cycle on one line.
void add_units_of_jobs(std::string_view message, std::set<std::string>& units) {
  while (!message.empty()) {
    const auto word = take_until(message, " ");
    const auto name = word.substr(0, word.find('/'));
    if (name != word && UnitName::parse(name)) units.emplace(name);
  }
}

}  // namespace

Verification parse_verification(std::string_view output) {
  Verification found;
  std::string about_a_line;  // The last complaint of that kind, which is the cause if a fatal error follows.
  while (!output.empty()) {
    auto message = take_until(output, "\n");
    if (message.starts_with("Unit ")) {
      message.remove_prefix(5);
      const auto unit = take_until(message, " ");
      if (message.starts_with("has a bad unit file") || message.starts_with("failed to load")) {
        found.unloadable.emplace(unit, about_a_line.empty() ? without_full_stop(message) : about_a_line);
      }
      continue;
    }
    const std::string subject(take_until(message, ": "));
    if (subject.starts_with('/')) {
      about_a_line = subject + ": " + std::string(message.substr(0, message.find_first_of(":'\"")));
      about_a_line.erase(about_a_line.find_last_not_of(' ') + 1);
    } else if (message.starts_with("Found ordering cycle")) {
      add_units_of_jobs(message, found.cycles.emplace_back(Verification::Cycle{{subject}}).units);
    } else if (message.starts_with("Found dependency on") && !found.cycles.empty()) {
      add_units_of_jobs(message, found.cycles.back().units);
    } else if (message.starts_with("Unable to break cycle") && !found.cycles.empty()) {
      found.cycles.back().can_be_broken = false;
    } else if (message.starts_with("Unit configuration has fatal error")) {
      found.unloadable.emplace(subject, about_a_line);
    } else if (message.ends_with(" Refusing.")) {
      found.unloadable.emplace(subject, without_full_stop(take_until(message, " Refusing.")));
    } else if (message.starts_with("Failed to create ")) {
      take_until(message, ": ");
      found.unstartable.emplace(subject, without_full_stop(take_until(message, " See ")));
    }
  }
  return found;
}

}  // namespace mcd::systemd
