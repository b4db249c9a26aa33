#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "rendering/ignition.hpp"
#include "rendering/message.hpp"
#include "rendering/redaction.hpp"

namespace mcd::rendering {
namespace {

constexpr std::size_t max_path_bytes = 4095;
constexpr std::int64_t largest_id = 0xfffffffe;  // One more means "unchanged" to chown(2).
constexpr std::string_view force_file = "/run/machine-config-daemon-force";

std::string_view read_path_text(const Field& field) {
  const std::string_view path = field.required_name();
  if (path.size() > max_path_bytes) field.fail("is longer than 4095 bytes");
  return path;
}

// A relative one starts at the root.
std::string read_normalised_path(const Field& field) {
  std::string_view rest = read_path_text(field);
  std::string path;
  while (!rest.empty()) {
    const std::string_view component = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), component.size() + 1));
    if (component == "..") field.fail("must not contain \"..\"");
    if (component.size() > max_name_bytes) field.fail("has a component longer than 255 bytes");
    if (!component.empty() && component != ".") path.append(1, '/').append(component);
  }
  if (path.empty()) field.fail("must not be the root directory");
  return path;
}

Owner read_owner(const Field& owner) {
  if (!owner.present()) return {};
  const std::optional<std::int64_t> id = owner["id"].integer();
  const std::string_view name = owner["name"].text_without_nul();
  if (id && (*id < 0 || *id > largest_id)) owner["id"].fail(fmt::format("is outside 0 to {}", largest_id));
  if (id && !name.empty()) owner.fail("give either id or name, not both");
  return {.id = static_cast<std::uint32_t>(id.value_or(0)), .name = std::string(name)};
}

void read_details(const Field& entry, File& file, Reading& reading) {
  const Field contents = entry["contents"];
  file.redacted_length = redacted_length(contents);
  if (!file.redacted_length) {
    file.content = read_contents(contents, file.path, reading);
    // The render controller takes an unset `overwrite` for true.
    file.keeps_content = !contents["source"].present() && entry["overwrite"].flag() == false;
  }
  const Field mode = entry["mode"];
  if (const auto declared = read_mode(mode, file.path, reading)) {
    file.mode = *declared;
  } else if (!reading.version.at_least(2, 2)) {
    file.mode = 0;
    reading.remarks.warnings.push_back(mode.remark("is missing, which before Ignition 2.2.0 means 0000"));
  }
  const Field append = entry["append"];
  if (reading.version.major == 2 ? append.flag().value_or(false) : append.present()) {
    reading.config.refusals.push_back(
        objection_to(append, file.path, fmt::format("ignition file {} includes append", escaped(file.path))));
  }
}

void read_details(const Field& entry, Directory& directory, Reading& reading) {
  directory.mode = read_mode(entry["mode"], directory.path, reading);
  const auto is_open = [](const Field& owner) { return !owner["id"].integer() && owner["name"].text().empty(); };
  directory.any_user = is_open(entry["user"]);
  directory.any_group = is_open(entry["group"]);
}

void read_details(const Field& entry, Link& link, Reading& /*reading*/) {
  const Field target = entry["target"];
  link.hard = entry["hard"].flag().value_or(false);
  link.target = link.hard ? read_normalised_path(target) : std::string(read_path_text(target));
  if (link.target == link.path) target.fail("a link cannot point to itself");
}

// A path that the config fills, and who fills it: an entry of a list, or else a unit.
struct Claim {
  std::string key;  // The path with NUL for each slash, so that sorting puts what is beneath a path right after it.
  std::string_view kind;
  const Field* list = nullptr;
  std::size_t index = 0;

  Claim(std::string path, std::string_view kind_name, const Field* in_list = nullptr, std::size_t at = 0)
      : key(std::move(path)), kind(kind_name), list(in_list), index(at) {
    std::replace(key.begin(), key.end(), '/', '\0');
  }

  std::string description() const {
    std::string path = key;
    std::replace(path.begin(), path.end(), '\0', '/');
    return fmt::format("the {} {}{}", kind, in_quotes(path),
                       list != nullptr ? " (" + list->at(index).location() + ")" : "");
  }
};

// Unset for one that a later entry replaces.
template <typename Entry>
std::optional<Entry> read_entry(const Field& field, std::set<std::string>& seen, Reading& reading) {
  const Field path = field["path"];
  Entry entry;
  if (read_path_text(path).front() != '/') path.fail("must be an absolute path");
  entry.path = read_normalised_path(path);
  if (reading.version.major == 2) {
    field["filesystem"].required_name();
    if (!seen.insert(entry.path).second) return std::nullopt;
  } else if (entry.path != path.text()) {
    path.fail("is not in its simplest form; write " + in_quotes(entry.path));
  }
  if (entry.path == force_file) {
    reading.config.refusals.push_back(
        objection_to(path, entry.path, fmt::format("cannot create {} via Ignition", entry.path)));
  }
  entry.user = read_owner(field["user"]);
  entry.group = read_owner(field["group"]);
  read_details(field, entry, reading);
  return entry;
}

template <typename Entry>
std::vector<Entry> read_entries(const Field& list, std::string_view kind, Reading& reading,
                                std::vector<Claim>& claims) {
  std::vector<Entry> entries;
  std::set<std::string> seen;
  // Backwards, because the last entry for a path wins in spec 2.
  for (std::size_t i = list.size(); i-- > 0;) {
    std::optional<Entry> entry;
    reading.remarks.attempt([&] { entry = read_entry<Entry>(list.at(i), seen, reading); });
    if (!entry) continue;
    claims.emplace_back(entry->path, kind, &list, i);
    entries.push_back(std::move(*entry));
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });
  entries.shrink_to_fit();
  return entries;
}

void claim_unit_paths(const std::vector<Unit>& units, std::vector<Claim>& claims) {
  for (const Unit& unit : units) {
    const std::string path = "/etc/systemd/system/" + unit.name;
    if (unit.size() != 0) claims.emplace_back(path, "unit");
    for (const Dropin& dropin : unit.dropins) {
      if (dropin.size() != 0) claims.emplace_back(path + ".d/" + dropin.name, "drop-in");
    }
  }
}

// Units cannot collide with each other, so one of any two colliding claims is an entry.
void refuse_collisions(std::vector<Claim>& claims, Reading& reading) {
  std::stable_sort(claims.begin(), claims.end(), [](const Claim& a, const Claim& b) { return a.key < b.key; });
  for (std::size_t i = 1; i < claims.size(); ++i) {
    const Claim& first = claims[i - 1];
    const Claim& second = claims[i];
    if (!second.key.starts_with(first.key)) continue;
    const bool same = second.key.size() == first.key.size();
    if (!same && (second.key[first.key.size()] != '\0' || first.kind == "directory")) continue;

    const bool blame_second = first.list == nullptr || (!same && second.list != nullptr);
    const Claim& blamed = blame_second ? second : first;
    const char* relation = same ? "duplicate path: it is also " : blame_second ? "lies beneath " : "is a parent of ";
    reading.remarks.attempt(
        [&] { blamed.list->at(blamed.index)["path"].fail(relation + (blame_second ? first : second).description()); });
  }
}

}  // namespace

void read_storage(const Field& storage, Reading& reading) {
  const Field files = storage["files"];
  const Field directories = storage["directories"];
  const Field links = storage["links"];
  std::vector<Claim> claims;
  claim_unit_paths(reading.config.units, claims);
  reading.config.files = read_entries<File>(files, "file", reading, claims);
  reading.config.directories = read_entries<Directory>(directories, "directory", reading, claims);
  reading.config.links = read_entries<Link>(links, "link", reading, claims);
  refuse_collisions(claims, reading);
}

}  // namespace mcd::rendering
