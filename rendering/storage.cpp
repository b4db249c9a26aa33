#include <fmt/core.h>

#include <algorithm>

#include "rendering/ignition.hpp"
#include "rendering/message.hpp"

namespace mcd::rendering {
namespace {

constexpr std::size_t max_path_bytes = 4095;
constexpr std::int64_t largest_id = 0xfffffffe;  // One more means "unchanged" to chown(2).
constexpr std::string_view force_file = "/run/machine-config-daemon-force";

bool climbs(const std::string& path) { return ('/' + path + '/').find("/../") != std::string::npos; }

void check_path_text(const Field& field) {
  if (field.text().size() > max_path_bytes) field.refuse(Rule::node, "is longer than 4095 bytes");
  check_no_nul(field);
}

// Of a path that the node is to open.
void check_components(const Field& field, std::string_view path) {
  if (path == "/") field.refuse(Rule::node, "must not be the root directory");
  for (std::size_t start = 0, end = 0; path.size() - start > max_name_bytes; start = end) {
    end = std::min(path.find('/', start + 1), path.size());
    if (end - start > max_name_bytes + 1) return field.refuse(Rule::node, "has a component longer than 255 bytes");
  }
}

Owner read_owner(const Field& owner) {
  if (!owner.present()) return {};
  const std::optional<std::int64_t> id = owner["id"].integer();
  const std::string& name = owner["name"].text();
  if (id && !name.empty()) owner.refuse(Rule::ignition, "give either id or name, not both");
  if (id && (*id < 0 || *id > largest_id))
    owner["id"].refuse(Rule::node, fmt::format("is outside 0 to {}", largest_id));
  check_no_nul(owner["name"]);
  return {.id = static_cast<std::uint32_t>(id.value_or(0)), .name = name};
}

bool is_left_open(const Value& owner) { return !owner["id"] && owner["name"].text.empty(); }

void read_details(const Field& entry, File& file, Reading& reading) {
  const Field contents = entry["contents"];
  file.redacted_length = redacted_length(contents);
  if (!file.redacted_length) {
    file.content = read_contents(contents, reading);
    // The render controller takes an unset `overwrite` for true.
    file.keeps_content = !contents.value()["source"] && entry.value()["overwrite"].is_false();
  }
  const auto mode = read_mode(entry["mode"], file.path, true, reading);
  file.mode = mode.value_or(file.mode);
  file.any_mode = file.keeps_content && !mode;
  file.any_user = file.keeps_content && is_left_open(entry.value()["user"]);
  file.any_group = file.keeps_content && is_left_open(entry.value()["group"]);
  if (reading.config.is_for_one_machine) {
    entry["append"].each([&](const Field& more) { file.content += read_contents(more, reading); });
  } else if (entry.value()["append"]) {
    reading.config.refusals.push_back(
        flaw_in(entry["append"], Rule::node, fmt::format("ignition file {} includes append", escaped(file.path))));
  }
}

void read_details(const Field& entry, Directory& directory, Reading& reading) {
  directory.mode = read_mode(entry["mode"], directory.path, false, reading);
  directory.any_user = is_left_open(entry.value()["user"]);
  directory.any_group = is_left_open(entry.value()["group"]);
}

void read_details(const Field& entry, Link& link, Reading& /*reading*/) {
  const Field target = entry["target"];
  if (target.text().empty()) return target.refuse(Rule::ignition, "is required");
  check_path_text(target);
  link.hard = entry.value()["hard"].is_true();
  link.target = link.hard ? simplest_path(target.text()) : target.text();
  if (link.hard && climbs(target.text())) target.refuse(Rule::node, "must not contain \"..\"");
  if (link.hard) check_components(target, link.target);
  if (link.target == link.path) target.refuse(Rule::node, "a link cannot point to itself");
}

// A path that the config fills, and who fills it: an entry of a list, or else a unit.
struct Claim {
  std::string key;  // The path with NUL for each slash, so that sorting puts what is beneath a path right after it.
  std::string_view kind;
  const Field* list = nullptr;
  const Value* entry = nullptr;

  Claim(std::string path, std::string_view kind_name, const Field* in_list = nullptr, const Value* item = nullptr)
      : key(std::move(path)), kind(kind_name), list(in_list), entry(item) {
    std::ranges::replace(key, '/', '\0');
  }

  std::string description() const {
    std::string path = key;
    std::ranges::replace(path, '\0', '/');
    return fmt::format("the {} {}{}", kind, in_quotes(path),
                       list != nullptr ? " (" + list->child(*entry).location() + ")" : "");
  }
};

template <typename Entry>
std::vector<Entry> read_entries(const Field& list, std::string_view kind, Reading& reading,
                                std::vector<Claim>& claims) {
  std::vector<Entry> entries;
  entries.reserve(list.size());
  list.each([&](const Field& field) {
    const std::size_t known = field.diagnostics().fatal_count();
    const Field path = field["path"];
    Entry entry{.path = path.text()};
    if (check_path(path, Severity::fatal)) check_components(path, entry.path);
    check_path_text(path);
    if (field.diagnostics().fatal_count() == known) claims.emplace_back(entry.path, kind, &list, &field.value());
    if (entry.path == force_file) {
      reading.config.refusals.push_back(
          flaw_in(path, Rule::node, fmt::format("cannot create {} via Ignition", entry.path)));
    }
    entry.user = read_owner(field["user"]);
    entry.group = read_owner(field["group"]);
    read_details(field, entry, reading);
    if (field.diagnostics().fatal_count() == known) entries.push_back(std::move(entry));
  });
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });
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
void refuse_collisions(std::vector<Claim>& claims) {
  std::stable_sort(claims.begin(), claims.end(), [](const Claim& a, const Claim& b) { return a.key < b.key; });
  for (std::size_t i = 1; i < claims.size(); ++i) {
    const Claim& first = claims[i - 1];
    const Claim& second = claims[i];
    if (!second.key.starts_with(first.key)) continue;
    const bool same = second.key.size() == first.key.size();
    if (!same && (second.key[first.key.size()] != '\0' || first.kind == "directory")) continue;

    const bool blame_second = second.list != nullptr;
    const Claim& blamed = blame_second ? second : first;
    const char* relation = same ? "duplicate path: it is also " : blame_second ? "lies beneath " : "is a parent of ";
    const Rule rule = same || (blame_second && first.kind == "link") ? Rule::ignition : Rule::node;
    blamed.list->child(*blamed.entry)["path"].refuse(rule, relation + (blame_second ? first : second).description());
  }
}

}  // namespace

std::string simplest_path(std::string_view path) {
  std::string simplest;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    if (name == "..") simplest.resize(simplest.empty() ? 0 : simplest.rfind('/'));
    if (!name.empty() && name != "." && name != "..") simplest.append(1, '/').append(name);
  }
  return simplest.empty() ? "/" : simplest;
}

bool check_path(const Field& path, Severity severity) {
  const std::string& text = path.text();
  const std::string simplest = simplest_path(text);
  if (text == simplest) return true;
  path.report(Rule::ignition, severity,
              text.empty()             ? "is required"
              : !text.starts_with('/') ? "must be an absolute path"
              : climbs(text)           ? "must not contain \"..\""
                                       : "is not in its simplest form; write " + in_quotes(simplest));
  return false;
}

void read_storage(const Field& storage, Reading& reading) {
  const Field files = storage["files"];
  const Field directories = storage["directories"];
  const Field links = storage["links"];
  std::vector<Claim> claims;
  claim_unit_paths(reading.config.units, claims);
  reading.config.files = read_entries<File>(files, "file", reading, claims);
  reading.config.directories = read_entries<Directory>(directories, "directory", reading, claims);
  reading.config.links = read_entries<Link>(links, "link", reading, claims);
  refuse_collisions(claims);
}

}  // namespace mcd::rendering
