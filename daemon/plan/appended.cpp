#include "daemon/plan/appended.hpp"

namespace mcd::plan {
namespace {

// Ignition appends to a last line that has no newline, so the text need not begin a line.
std::size_t find_appended(std::string_view content, std::string_view text) {
  for (auto at = content.rfind(text); at != std::string_view::npos; at = content.rfind(text, at - 1)) {
    if (at == 0 || text.starts_with('\n')) return at;
    const auto last = content.find_last_not_of(" \t", at - 1);
    if (last == std::string_view::npos || (content[last] != '#' && content[last] != ';')) return at;
  }
  return std::string_view::npos;
}

}  // namespace

bool has_appended(std::string_view content, std::string_view text) {
  return find_appended(content, text) != std::string_view::npos;
}

std::string with_appended(std::string content, std::string_view before, std::string_view now) {
  if (const auto at = before.empty() ? std::string::npos : find_appended(content, before); at != std::string::npos) {
    return content.replace(at, before.size(), now);
  }
  // The record of an earlier apply may be lost, and the same text must not pile up.
  const bool is_there = content.size() >= now.size() && find_appended(content, now) == content.size() - now.size();
  return is_there ? content : content.append(now);
}

}  // namespace mcd::plan
