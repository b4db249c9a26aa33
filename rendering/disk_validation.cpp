// Ignition's rules for what only provisioning sets up: disks, RAID, LUKS and filesystems.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "rendering/ignition.hpp"
#include "rendering/tree_builder.hpp"
#include "rendering/validation.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

bool is_set(const Value& value) { return !value.text.empty() || value.number != 0 || !value.items.empty(); }

bool has_any(const Field& object, std::initializer_list<const char*> keys) {
  return std::ranges::any_of(keys, [&](const char* key) { return is_set(object.value()[key]); });
}

void object_if(bool is_wrong, const Field& field, std::string_view cause) {
  if (is_wrong) field.report(Rule::ignition, cause);
}

void check_choice(const Field& field, std::string_view choices) {
  object_if(!has_word(choices, field.text()), field, fmt::format("must be one of: {}", choices));
}

void check_length(const Field& field, std::size_t longest) {
  object_if(field.text().size() > longest, field, fmt::format("is longer than {} bytes", longest));
}

bool is_guid(std::string_view text) {
  constexpr std::string_view shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, shape, [](unsigned char letter, char wanted) {
    return wanted == '-' ? letter == '-' : std::isxdigit(letter) != 0;
  });
}

void check_partition(const Field& partition) {
  const Value& own = partition.value();
  const bool has_more = own["label"] || own["startMiB"] || own["sizeMiB"] || has_any(partition, {"guid", "typeGuid"});
  object_if(own["shouldExist"].is_false() && has_more, partition["shouldExist"],
            "when it is false, a partition can have only its number");
  object_if(own["number"].number == 0 && !own["label"], partition["number"], "a number or a label is required");
  check_length(partition["label"], 36);
  object_if(own["label"].text.find(':') != std::string::npos, partition["label"], "must not contain a colon");
  for (const char* key : {"guid", "typeGuid"}) {
    object_if(is_set(own[key]) && !is_guid(own[key].text), partition[key], "is not a GUID");
  }
}

void check_disk(const Field& disk) {
  check_path(disk["device"]);
  const Field partitions = disk["partitions"];
  std::set<std::string> labels;
  std::multimap<std::int64_t, const Value*> by_start;
  bool has_unnumbered = false;
  bool has_removed = false;
  partitions.each([&](const Field& partition) {
    const Value& own = partition.value();
    check_partition(partition);
    object_if(own["label"] && !labels.insert(own["label"].text).second, partition["label"], "is used twice");
    if (own["startMiB"].number != 0 && own["sizeMiB"]) by_start.emplace(own["startMiB"].number, &own);
    has_unnumbered = has_unnumbered || own["number"].number == 0;
    has_removed = has_removed || own["shouldExist"].is_false();
  });
  object_if(has_unnumbered && has_removed, partitions, "when one is to be removed, each needs a number");
  const Value* previous = nullptr;
  for (const auto& [start, partition] : by_start) {
    if (previous != nullptr) {
      const auto gap = static_cast<std::uint64_t>(start) - static_cast<std::uint64_t>((*previous)["startMiB"].number);
      object_if(gap < static_cast<std::uint64_t>(std::max<std::int64_t>((*previous)["sizeMiB"].number, 1)),
                partitions.child(*partition)["startMiB"], "lies within another partition");
    }
    previous = partition;
  }
}

void check_raid(const Field& raid) {
  check_choice(raid["level"], "linear raid0 0 stripe raid1 1 mirror raid4 4 raid5 5 raid6 6 raid10 10");
  object_if(has_any(raid, {"spares"}) && has_word("linear raid0 0 stripe", raid["level"].text()), raid["spares"],
            "this level has no spares");
  require(raid["devices"]);
  raid["devices"].each([](const Field& device) { check_path(device); });
}

void check_tang(const Field& tang) {
  check_url(tang["url"], "http https");
  require(tang["thumbprint"]);
  try {
    if (has_any(tang, {"advertisement"})) read_json(tang["advertisement"].text(), Comments::refuse);
  } catch (const ConfigError&) {
    tang["advertisement"].report(Rule::ignition, "is not valid JSON");
  }
}

void check_luks(const Field& luks) {
  object_if(luks["name"].text().find('/') != std::string::npos, luks["name"], "must not contain a slash");
  check_length(luks["label"], 47);
  check_path(luks["device"]);
  check_resource(luks["keyFile"], Severity::error);
  const Field clevis = luks["clevis"];
  const Field custom = clevis["custom"];
  clevis["tang"].each(check_tang);
  if (has_any(custom, {"pin", "config", "needsNetwork"})) {
    check_choice(custom["pin"], "tpm2 tang sss");
    require(custom["config"]);
  }
  const bool has_pins = has_any(clevis, {"tang", "tpm2", "threshold"});
  const bool has_custom = has_any(custom, {"pin"});
  object_if(has_pins && has_custom, clevis, "custom cannot stand beside tang, tpm2 or threshold");
  object_if(has_any(luks["cex"], {"enabled"}) && (has_pins || has_custom || has_any(luks["keyFile"], {"source"})),
            luks["cex"], "cannot stand beside clevis or a key file");
}

}  // namespace

void validate_filesystem(const Field& filesystem) {
  const bool is_spec2 = filesystem.origin().version.major == 2;
  const Field format = filesystem["format"];
  if (!is_spec2 || !filesystem["device"].text().starts_with('/')) check_path(filesystem["device"]);
  if (has_any(filesystem, {"path"})) check_path(filesystem["path"]);
  if (is_spec2 ||
      has_any(filesystem, {"format", "path", "label", "uuid", "wipeFilesystem", "mountOptions", "options"})) {
    require(format);
    check_choice(format, is_spec2 ? "ext4 btrfs xfs swap vfat" : "ext4 btrfs xfs swap vfat none");
  }
  constexpr std::pair<std::string_view, std::size_t> longest_labels[] = {
      {"ext4", 16}, {"btrfs", 256}, {"xfs", 12}, {"swap", 15}, {"vfat", 11}};
  for (const auto& [name, longest] : longest_labels) {
    if (format.text() == name) check_length(filesystem["label"], longest);
  }
}

void validate_disks(const Field& storage) {
  storage["disks"].each(check_disk);
  storage["raid"].each(check_raid);
  storage["filesystems"].each(validate_filesystem);
  storage["luks"].each(check_luks);
}

}  // namespace mcd::rendering
