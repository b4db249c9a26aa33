#include "daemon/secrets/tables.hpp"

#include <algorithm>
#include <optional>

#include "daemon/secrets/words.hpp"

namespace mcd::secrets {
namespace {

using Cells = std::vector<std::string_view>;

constexpr std::size_t longest_row = 512;

Cells cells_of(std::string_view line, std::string_view separators) {
  return runs_in(line, 1, [&](char c) { return separators.find(c) != std::string_view::npos; });
}

bool is_number(std::string_view cell) {
  return !cell.empty() && cell.find_first_not_of("0123456789") == std::string_view::npos;
}

// host:port:database:user:password
std::string_view password_for_postgres(std::string_view line) {
  const auto cells = cells_of(line, ":");
  const auto is_name = [](std::string_view cell) { return cell.find_first_of(" \t=\"") == std::string_view::npos; };
  const bool fits = cells.size() == 5 && (cells[1] == "*" || (is_number(cells[1]) && cells[1].size() >= 4)) &&
                    std::all_of(cells.begin(), cells.end() - 1, is_name) && !is_number(cells[2]) &&
                    line.find("::") == std::string_view::npos;
  return fits ? cells[4] : std::string_view();
}

// server[:port] secret [timeout]. With neither a port nor a timeout, it reads as a line of /etc/hosts.
std::string_view secret_for_radius(std::string_view line) {
  const auto cells = cells_of(line, " \t");
  if (cells.size() < 2 || cells.size() > 5) return {};
  const auto server = cells[0];
  const bool is_address =
      std::ranges::count(server, '.') == 3 && server.find_first_not_of("0123456789.:") == std::string_view::npos;
  const bool has_timeout = cells.size() > 2 && is_number(cells[2]) && !is_number(cells[1]);
  return server.ends_with(":1812") || server.ends_with(":1645") || (is_address && has_timeout) ? cells[1]
                                                                                               : std::string_view();
}

struct Heading {
  std::string_view separators;
  std::size_t columns = 0;
  std::size_t secret = 0;
};

// "# host user password". A sentence has such words too, but also small ones that no column is called.
std::optional<Heading> heading_in(std::string_view line) {
  constexpr std::size_t most_columns = 8;
  constexpr std::string_view owners = " host hostname server ip address bmc user username login account client name ";
  constexpr std::string_view small_words = " a an the is are of for to and or in on with if as no not set use ";
  if (line.find('=') != std::string_view::npos) return std::nullopt;
  line.remove_prefix(std::min(line.find_first_not_of("# \t"), line.size()));
  const std::string_view separators = line.find_first_of(" \t,;|") == std::string_view::npos ? ":" : " \t,;|";
  const auto cells = cells_of(line, separators);
  if (cells.size() < 2 || cells.size() > most_columns) return std::nullopt;
  const auto has = [words = words_of(line)](std::string_view list) {
    return std::ranges::any_of(words, [&](const auto& word) { return is_among(word, list); });
  };
  if (!has(owners) || has(small_words)) return std::nullopt;
  const auto secret = std::ranges::find(cells, Naming::secret, naming_of);
  if (secret == cells.begin() || secret == cells.end()) return std::nullopt;
  return Heading{separators, cells.size(), static_cast<std::size_t>(secret - cells.begin())};
}

}  // namespace

Cells credentials_in_tables(const std::vector<std::string_view>& lines) {
  Cells found;
  const auto keep = [&](std::string_view cell) {
    if (!is_harmless_value(cell)) found.push_back(cell);
  };
  std::optional<Heading> heading;
  for (const auto line : lines) {
    if (line.size() > longest_row) continue;
    if (!line.starts_with('#')) {
      keep(password_for_postgres(line));
      keep(secret_for_radius(line));
      const auto cells = heading ? cells_of(line, heading->separators) : Cells();
      if (heading && cells.size() > heading->secret && cells.size() <= heading->columns) {
        keep(cells[heading->secret]);
        continue;
      }
      heading.reset();
    }
    if (const auto next = heading_in(line)) heading = next;
  }
  return found;
}

}  // namespace mcd::secrets
