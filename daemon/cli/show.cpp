#include <fmt/core.h>

#include <algorithm>

#include "daemon/cli/output.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/clusters.hpp"
#include "daemon/sources/local/folders.hpp"
#include "daemon/sources/local/input.hpp"
#include "fsops/path.hpp"
#include "rendering/document.hpp"
#include "rendering/encoding.hpp"
#include "rendering/fragments/generators.hpp"
#include "rendering/fragments/selection.hpp"

namespace mcd::cli {
namespace {

using nlohmann::json;

// By the config's spelling, or else by where both lead on the node.
plan::Entry entry_at(const fsops::Root& root, const plan::Config& config, const std::string& path) {
  std::vector<std::string> warnings;
  const auto entries = plan::entries_of(config, nullptr, warnings);
  auto found = std::ranges::find_if(entries, [&](const auto& entry) { return entry.path == path; });
  if (found == entries.end()) {
    const auto physical = root.resolve(path);
    found = std::ranges::find_if(entries, [&](const auto& entry) {
      return fsops::name_of(entry.path) == fsops::name_of(path) && root.resolve(entry.path) == physical;
    });
  }
  if (found == entries.end()) {
    throw std::runtime_error(fmt::format("{} has no content for {}", config->name, text::quoted(path)));
  }
  return *found;
}

struct ContentReport {
  const std::string& config;
  const plan::Entry& entry;
  const diff::Summary& summary;
};

void print_text(const ContentReport& report) {
  const auto& [config, entry, summary] = report;
  if (summary.type == "file") return print_content(entry.text());
  print_line(entry.path + " should be " + (summary.type == "absent" ? "empty or absent" : describe(summary)));
}

json json_of(const ContentReport& report) {
  const auto& [config, entry, summary] = report;
  json result{{"config", config}, {"path", entry.path}, {"content", nullptr}, {"encoding", nullptr}};
  result.update(summary_json(summary));
  if (summary.type != "file") return result;
  const bool is_text = diff::is_text(entry.text());
  result.update({{"content", is_text ? std::string(entry.text()) : rendering::encode_base64(entry.text())},
                 {"encoding", is_text ? "utf-8" : "base64"},
                 {"size", entry.text().size()},
                 {"sha256", rendering::sha256_hex(entry.text())}});
  return result;
}

struct Owner {
  std::string cluster;
  std::string pool;
  std::vector<fragments::Source> sources;  // In the order of the merge.
};

struct OwnersReport {
  std::string path;
  std::vector<Owner> owners;
};

void add_owners(const std::string& cluster, const fragments::Inputs& inputs, OwnersReport& report) {
  constexpr std::string_view units = "/etc/systemd/system/";
  auto pools = pools_of(inputs);
  pools.merge(pools_of_generators(inputs));
  for (const auto& pool : pools) {
    Owner owner{cluster, pool};
    for (const auto* fragment : select_pool(inputs, pool)) {
      const auto& config = fragment->spec["config"];
      const auto note = [&](const rendering::Value& entry, const std::string& path) {
        if (path == report.path)
          owner.sources.push_back({fragment->origin.file, entry.place.line, fragment->origin.config});
      };
      for (const char* list : {"files", "links", "directories"}) {
        for (const auto& entry : config["storage"][list].items) note(entry, entry["path"].text);
      }
      for (const auto& unit : config["systemd"]["units"].items) {
        note(unit, fmt::format("{}{}", units, unit["name"].text));
        for (const auto& each : unit["dropins"].items)
          note(each, fmt::format("{}{}.d/{}", units, unit["name"].text, each["name"].text));
      }
      for (const auto& user : config["passwd"]["users"].items) {
        if (user["sshAuthorizedKeys"]) note(user, "/home/core/.ssh/authorized_keys.d/ignition");
      }
    }
    std::ranges::move(generated_changes({}, inputs, pool).sources[report.path], std::back_inserter(owner.sources));
    if (!owner.sources.empty()) report.owners.push_back(std::move(owner));
  }
}

void print_text(const OwnersReport& report) {
  for (const auto& [cluster, pool, sources] : report.owners) {
    std::vector<std::string> places;
    for (const auto& each : sources)
      places.insert(places.begin(), fmt::format("{} [{}:{}]", each.config, each.file, each.line));
    print_line(
        fmt::format("{}{}pool {}: {}", cluster, cluster.empty() ? "" : ", ", pool, text::joined(places, ", over ")));
  }
}

json json_of(const OwnersReport& report) {
  json owners = json::array();
  for (const auto& [cluster, pool, sources] : report.owners) {
    json& owner = owners.emplace_back(json{{"cluster", text_json(cluster)}, {"pool", pool}});
    for (const auto& each : sources)
      owner["configs"].push_back({{"config", each.config}, {"file", each.file}, {"line", each.line}});
  }
  return {{"path", report.path}, {"owners", owners}};
}

ExitCode print_owners(const Common& common, const OwnersReport& report) {
  if (report.owners.empty())
    throw std::runtime_error(
        fmt::format("no MachineConfig in {} has {}", local::name_of_input(common.config), text::quoted(report.path)));
  print(common, report);
  return exit_ok;
}

}  // namespace

ExitCode run_show(const Common& common, const ShowOptions& options) {
  const host::Machine machine(common.root, common.sysroot);
  const auto& root = machine.root();
  OwnersReport owners{local::node_path(root, options.path)};
  if (local::is_folder(common.config)) {
    local::for_each_cluster_in({common.config},
                               [&](const auto& name, const auto& inputs) { add_owners(name, inputs, owners); });
    return print_owners(common, owners);
  }
  const auto bytes = common.config.empty() ? "" : local::read_input(common.config);
  if (common.name.empty() && rendering::holds_several(bytes, "MachineConfig")) {
    fragments::Inputs inputs;
    read_inputs({{local::name_of_input(common.config), bytes, true}}, inputs);
    add_owners("", inputs, owners);
    // Otherwise the error below says how to pick one of the configs.
    if (!owners.owners.empty()) return print_owners(common, owners);
  }
  const auto config = common.config.empty() ? local::current_target(machine).config
                                            : local::parse_given_config(bytes, local::name_of_input(common.config),
                                                                        local::for_comparing(common.name));
  const auto version = diff::version_in(*config, entry_at(root, config, owners.path));
  const auto& entry = version.entry;
  const auto summary = diff::summary_of(version);
  const bool is_file = summary.type == "file";
  if (entry.redacted_length) {
    throw std::runtime_error(fmt::format("the content of {} is redacted in {}; it should be {}{}",
                                         text::quoted(entry.path), config->name, describe(summary),
                                         entry.size() ? ", of " + counted(version.size, "byte") : ""));
  }
  if (is_file && !options.show_secrets &&
      (version.is_secret || fsops::is_closed_to_others(root, root.resolve(entry.path)))) {
    throw std::runtime_error(text::quoted(entry.path) + " is secret, so its content is withheld; pass --show-secrets");
  }

  print(common, ContentReport{config->name, entry, summary});
  return exit_ok;
}

}  // namespace mcd::cli
