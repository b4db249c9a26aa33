#include "daemon/sources/hypershift/configs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/plan/paths.hpp"
#include "daemon/plan/target.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"
#include "rendering/document.hpp"
#include "rendering/encoding.hpp"
#include "rendering/error.hpp"
#include "rendering/whole_config.hpp"

namespace mcd::hypershift {
namespace {

using rendering::ConfigError;

constexpr std::string_view gzip_magic = "\x1f\x8b";
constexpr std::string_view gzip_magic_in_base64 = "H4s";

std::string unpacked(std::string_view payload, const std::string& source) {
  try {
    auto bytes = payload.starts_with(gzip_magic_in_base64) ? rendering::decode_base64(text::trimmed(payload))
                                                           : std::string(payload);
    if (!bytes.starts_with(gzip_magic)) return bytes;
    if (auto plain = rendering::gunzip(bytes, rendering::max_input_bytes)) return std::move(*plain);
    throw ConfigError(fmt::format("it unpacks to more than {} MiB", rendering::max_input_bytes >> 20));
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("{}: {}", source, error.what()));
  }
}

std::string renamed(std::string_view bytes, const std::string& source, const std::string& name) {
  const auto parsed = plan::parse_config(bytes, source);
  rendering::require_ignition(*parsed);
  auto config = nlohmann::json::parse(parsed->json);
  config["metadata"]["name"] = name;
  return config.dump();
}

// The MachineConfig inside a served Ignition config, which is plain, gzip, or gzip in base64. Throws ConfigError.
std::string config_in_payload(std::string_view payload, const std::string& source, const std::string& name) {
  const auto served = plan::parse_config(unpacked(payload, source), source);
  const auto& files = served->files;
  const auto found = std::ranges::find_if(files, [](const auto& file) { return file.path == paths::served_config; });
  if (found == files.end()) {
    throw ConfigError(
        fmt::format("{}: storage.files: there is no {}, which holds the MachineConfig", source, paths::served_config));
  }
  return renamed(found->content, fmt::format("{} in {}", paths::served_config, source), name);
}

}  // namespace

Mounted read_mounted(const fsops::Root& root, const std::string& directory, const std::string& hash) {
  const auto read_hash = [&] {
    return std::string(text::trimmed(root.read(fsops::join(directory, "hash")).value_or("")));
  };
  if (auto found = read_hash(); found != hash) return {std::move(found)};
  const auto path = fsops::join(directory, "config");
  const auto payload = root.read(path, rendering::max_input_bytes);
  // The kubelet swaps both files at once, which it may have done between the two reads.
  if (auto found = read_hash(); found != hash) return {std::move(found)};
  if (!payload) throw ConfigError(path + " is missing");
  return {hash, config_in_payload(*payload, path, hash)};
}

void record_provisioned_config(const fsops::Root& root) {
  if (root.exists(paths::hosted_config)) return;
  const auto served = root.read(paths::served_config);
  if (!served) {
    throw std::runtime_error(
        fmt::format("neither {} nor {} says which config the node holds", paths::hosted_config, paths::served_config));
  }
  fsops::write_file(root, paths::hosted_config, plan::parse_config(*served, paths::served_config)->json,
                    fsops::owned_by_us(0600));
}

std::optional<std::string> recorded_config(const fsops::Root& root, const std::string& name) {
  const auto bytes = root.read(paths::hosted_config);
  return bytes ? std::optional(renamed(*bytes, paths::hosted_config, name)) : std::nullopt;
}

std::string name_of_provisioned_config(const fsops::Root& root) {
  try {
    return plan::parse_config(root.read(paths::served_config).value_or(""), paths::served_config)->name;
  } catch (const std::runtime_error&) {
    return "provisioned";  // If the file is needed, `record_provisioned_config` says what is wrong with it.
  }
}

}  // namespace mcd::hypershift
