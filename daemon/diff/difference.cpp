#include "daemon/diff/difference.hpp"

#include <algorithm>
#include <array>

#include "daemon/diff/unified_diff.hpp"
#include "daemon/plan/appended.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/of_node/secret_files.hpp"
#include "fsops/path.hpp"
#include "rendering/encoding.hpp"

namespace mcd::diff {
namespace {

using fsops::Type;
using Content = PathDifference::Content;

constexpr std::size_t max_read_bytes = std::size_t{64} << 20;

bool has_content(const Version& version) { return version.entry.type == Type::file && !version.entry.hard_link; }

std::string_view content_of(const Version& version) { return has_content(version) ? version.entry.text() : ""; }

using plan::numeric_owner;

// As the config spells it, since only a node can resolve a name.
template <typename Item>
std::optional<std::string> owner_among(const std::vector<Item>& items, const std::string& path) {
  const auto found = std::lower_bound(items.begin(), items.end(), path,
                                      [](const Item& item, const std::string& wanted) { return item.path < wanted; });
  if (found == items.end() || found->path != path) return std::nullopt;
  const auto spelled = [](const rendering::Owner& owner) {
    return owner.name.empty() ? std::to_string(owner.id) : owner.name;
  };
  return spelled(found->user) + ":" + spelled(found->group);
}

std::string diff_header(const char* start, const std::string& path, const Version& version) {
  return start + (has_content(version) ? path : "/dev/null") + "\t" + text::printable(version.source) + "\n";
}

Content kind_of_change(const Version& before, const Version& after, Secrets secrets) {
  if (is_undecided(before, after)) return Content::unknown;
  if (before.entry.redacted_length || after.entry.redacted_length) return Content::redacted;
  const bool is_read = before.is_read && after.is_read;
  if (is_read && content_of(before) == content_of(after)) return Content::same;
  if (secrets == Secrets::withhold && (before.is_secret || after.is_secret)) return Content::withheld;
  if (!is_read) return Content::too_large;
  if (!is_text(content_of(before)) || !is_text(content_of(after))) return Content::binary;
  return fits_a_diff(content_of(before)) && fits_a_diff(content_of(after)) ? Content::text : Content::too_large;
}

// The config wants whatever the file holds, and whatever it leaves open, so long as its own text is appended.
Version with_content_of(const Version& found, Version wanted) {
  const auto appended = wanted.entry.text();
  auto content = plan::with_appended(std::string(found.entry.text()), appended, appended);
  wanted.size = found.size + content.size() - found.entry.text().size();
  wanted.is_read = found.is_read;
  wanted.entry.data = plan::make_data(std::move(content));
  wanted.entry.metadata = wanted.entry.metadata_over(found.entry.metadata);
  if (!wanted.owner.empty()) wanted.owner = numeric_owner(wanted.entry.metadata);
  return wanted;
}

}  // namespace

Version version_in(const rendering::MachineConfig& config, const plan::Entry& entry) {
  auto owner = owner_among(config.files, entry.path);
  if (!owner) owner = owner_among(config.directories, entry.path);
  if (!owner) owner = owner_among(config.links, entry.path);
  return {.entry = entry,
          .source = config.name,
          .owner = owner.value_or(entry.role == plan::Role::ssh_keys ? "core:core" : "0:0"),
          .size = entry.size().value_or(0),
          .is_secret = secrets::is_secret_in(config, entry)};
}

Version version_on_disk(const fsops::Root& root, const std::string& physical, const plan::Entry& wanted, Tree tree) {
  const auto node = root.inspect_physical(physical);
  Version version{.entry = {.path = wanted.path, .role = wanted.role, .type = node.type, .metadata = node.metadata},
                  .source = "node",
                  .owner = tree == Tree::node ? numeric_owner(node.metadata) : "",
                  .size = node.size,
                  .is_secret = tree == Tree::node && fsops::is_closed_to_others(root, physical),
                  .is_read = node.size <= max_read_bytes};
  if (node.type == Type::link) version.entry.data = plan::make_data(node.target);
  if (node.type == Type::file && version.is_read) {
    // Never through a link, which the file's owner could have put there since.
    const auto directory = root.open_physical_directory(fsops::parent_of(physical));
    const auto file = fsops::open_file_at(directory.get(), fsops::name_of(physical), wanted.path);
    version.entry.data = plan::make_data(file ? fsops::read_all(file.get(), wanted.path, max_read_bytes) : "");
  }
  version.is_secret = version.is_secret || secrets::is_secret_by_itself(version.entry);
  return version;
}

Summary summary_of(const Version& version) {
  const auto& entry = version.entry;
  if (entry.type == Type::absent) return {};
  if (entry.hard_link) return {.type = "hard-link", .target = std::string(entry.text())};
  if (entry.type == Type::link) return {.type = "link", .owner = version.owner, .target = std::string(entry.text())};
  return {.type = entry.type == Type::special ? "special" : std::string(to_string(entry.type)),
          .mode = entry.any_mode ? "" : text::octal(entry.metadata.mode),
          .owner = entry.any_user && entry.any_group ? "" : version.owner};
}

std::string_view to_string(Content content) {
  constexpr std::array names{"same", "text", "binary", "too-large", "withheld", "redacted", "unknown"};
  return names.at(static_cast<std::size_t>(content));
}

bool is_text(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) return false;
  const auto is_ascii = [](char c) { return static_cast<unsigned char>(c) < 0x80; };
  while (!bytes.empty()) {
    const auto start = std::ranges::find_if_not(bytes, is_ascii);
    const std::string_view run(start, std::find_if(start, bytes.end(), is_ascii));
    if (text::printable(run) != run) return false;
    bytes.remove_prefix(start - bytes.begin() + run.size());
  }
  return true;
}

bool is_undecided(const Version& before, const Version& after) {
  if (!before.entry.redacted_length && !after.entry.redacted_length) return false;
  if (!has_content(before) || !has_content(after)) return false;
  return !before.entry.size() || !after.entry.size() || before.size == after.size;
}

std::optional<PathDifference> difference_of(const std::string& path, const Version& before, const Version& after,
                                            Secrets secrets) {
  PathDifference difference{path, summary_of(before), summary_of(after), kind_of_change(before, after, secrets)};
  const bool may_be_same = difference.content == Content::same || difference.content == Content::unknown;
  if (may_be_same && difference.before == difference.after) return std::nullopt;
  if (may_be_same || difference.content == Content::withheld || difference.content == Content::redacted) {
    return difference;
  }

  for (const auto& [version, summary] : {std::pair(&before, &difference.before), {&after, &difference.after}}) {
    if (!has_content(*version)) continue;
    summary->size = version->size;
    if (version->is_read) summary->sha256 = rendering::sha256_hex(content_of(*version));
  }
  if (difference.content == Content::text) {
    const auto shown = text::printable(path);
    difference.diff = diff_header("--- ", "a" + shown, before) + diff_header("+++ ", "b" + shown, after) +
                      unified_hunks(content_of(before), content_of(after));
  }
  return difference;
}

std::vector<PathDifference> drift_differences(const fsops::Root& root, const plan::Plan& plan, Secrets secrets,
                                              Tree tree) {
  std::set<std::string_view> drifted;
  for (const auto& finding : plan.findings) drifted.insert(finding.path);
  std::vector<PathDifference> differences;
  for (const auto& [physical, entry] : plan.desired) {
    // What stands in a hard link's place may be a copy of a secret that nothing marks as one.
    if (!drifted.contains(entry.path) || entry.hard_link) continue;
    auto wanted = version_in(*plan.target.config, entry);
    wanted.owner = tree == Tree::node ? numeric_owner(entry.metadata) : "";
    const auto found = version_on_disk(root, physical, entry, tree);
    if (entry.any_content && found.entry.type == Type::file) wanted = with_content_of(found, std::move(wanted));
    auto difference = difference_of(entry.path, wanted, found, secrets);
    if (difference) differences.push_back(std::move(*difference));
  }
  return differences;
}

}  // namespace mcd::diff
