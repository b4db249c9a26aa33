#include "daemon/secrets/positions.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "daemon/secrets/tables.hpp"
#include "daemon/secrets/tokens.hpp"
#include "daemon/secrets/words.hpp"

namespace mcd::secrets {
namespace {

// In a line that has `context`, one of the words after `mark` is a secret. An empty context is in every line.
struct Usage {
  std::string_view context;
  std::string_view mark;
};

constexpr std::array<Usage, 26> usages{{
    {"login ", " -p "},
    {"mysql", " -p"},
    {"mariadb", " -p"},
    {"ipmitool", " -P "},
    {"ldap", " -w "},
    {"redis-cli", " -a "},
    {"snmp", " -c "},
    {"snmp", " -A "},
    {"password", " -v "},
    {"nmcli", "psk "},
    {"nmcli", "password "},
    {"neighbor ", " password "},
    {"", "createUser "},
    {"", "com2sec "},
    {"", "trapsink "},
    {"", "trap2sink "},
    {"", "stats auth "},
    {"", "key-string "},
    {"", "message-digest-key "},
    {"", "-server key "},
    {"", "DHHC-1:"},
    {"", "pin-value="},
    {"", "hooks.slack.com/services/"},
    {"://", "?sig="},
    {"://", "&sig="},
    {"://", "Signature="},
}};

// Which of the words it is differs by program. So all count that are not ordinary, and the last if all are.
void add_words(std::string_view rest, std::vector<std::string_view>& found) {
  const auto words = runs_in(rest, 1, [](char c) { return c == ' ' || c == '\t' || c == '"' || c == '\''; });
  if (words.empty() || is_harmless_value(words.front())) return;
  const auto before = found.size();
  std::ranges::copy_if(words, std::back_inserter(found), [](auto word) { return !is_made_of_words(word); });
  if (found.size() == before) found.push_back(words.back());
}

}  // namespace

std::vector<std::string_view> unnamed_credentials_in(std::string_view file) {
  const auto lines = runs_in(file, 1, [](char c) { return c == '\n' || c == '\r'; });
  auto found = credentials_in_tables(lines);
  std::vector<Usage> present;
  std::ranges::copy_if(usages, std::back_inserter(present),
                       [&](const Usage& usage) { return file.find(usage.mark) != std::string_view::npos; });
  bool is_in_pem = false;
  for (const auto line : lines) {
    // A certificate looks random too, and a private key has a rule of its own.
    if (line.find("-----BEGIN ") != std::string_view::npos) is_in_pem = true;
    if (line.find("-----END ") != std::string_view::npos) is_in_pem = false;
    if (is_in_pem) continue;
    for (const auto& [context, mark] : present) {
      const auto at = line.find(context) == std::string_view::npos ? std::string_view::npos : line.find(mark);
      if (at != std::string_view::npos) add_words(line.substr(at + mark.size()), found);
    }
    std::ranges::copy(tokens_in(line), std::back_inserter(found));
  }
  // Several rules may find the same word.
  std::ranges::stable_sort(found, {}, [](std::string_view word) { return word.data(); });
  const auto is_same = [](std::string_view a, std::string_view b) { return a.data() == b.data() && a == b; };
  found.erase(std::unique(found.begin(), found.end(), is_same), found.end());
  return found;
}

}  // namespace mcd::secrets
