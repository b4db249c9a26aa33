#include <fmt/core.h>

#include <algorithm>

#include "daemon/cli/output.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/of_node/secret_files.hpp"
#include "daemon/sources/local/input.hpp"
#include "fsops/path.hpp"
#include "rendering/encoding.hpp"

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

}  // namespace

ExitCode run_show(const Common& common, const ShowOptions& options) {
  const host::Machine machine(common.root, common.sysroot);
  const auto& root = machine.root();
  const auto config = common.config.empty() ? local::current_target(machine).config
                                            : local::read_config(common.config, local::for_comparing(common.name));
  const auto version = diff::version_in(*config, entry_at(root, config, local::node_path(root, options.path)));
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
