#include "daemon/plan/image/image_secrets.hpp"

#include <fmt/core.h>

#include <map>

#include "daemon/plan/originals.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"
#include "daemon/secrets/keys.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "rendering/error.hpp"

namespace mcd::plan {
namespace {

// Empty for neither.
std::string_view kind_of_secret(const std::string& path, std::string_view content) {
  const bool is_for_logins = path == secrets::kubelet_pull_secret || path == secrets::internal_pull_secret ||
                             path.ends_with("/auth.json") || path.ends_with("/.dockercfg");
  if (is_for_logins ? !secrets::logins_of_pull_secret(content).empty() : secrets::holds_pull_secret(content)) {
    return "a pull secret";
  }
  // These two hold a key in binary, where nothing marks it.
  const bool is_key_store = !content.empty() && (path.ends_with(".p12") || path.ends_with(".pfx"));
  return is_key_store || secrets::holds_private_key(content) ? "a private key" : "";
}

// Each text of a config, by where it is. The recorded config holds them all, also those that reach no file.
std::map<std::string, std::string_view> texts_of(const rendering::MachineConfig& config) {
  std::map<std::string, std::string_view> texts;
  for (const auto& file : config.files) texts[file.path] = file.content;
  for (const auto& unit : config.units) {
    texts[unit.name] = unit.contents;
    for (const auto& dropin : unit.dropins) texts[unit.name + ".d/" + dropin.name] = dropin.contents;
  }
  for (const auto& [section, value] : config.provisioning) texts[section] = value;
  return texts;
}

}  // namespace

void refuse_to_build_secrets_in(const rendering::MachineConfig* current, const rendering::MachineConfig& wanted) {
  auto built_in = current != nullptr ? texts_of(*current) : decltype(texts_of(wanted))();
  std::vector<std::string> causes;
  for (const auto& [place, content] : texts_of(wanted)) {
    if (built_in[place] == content) continue;
    const bool has_luks_key = place == "storage.luks" && content.find("\"data:") != std::string_view::npos;
    const auto kind = has_luks_key ? "a private key" : kind_of_secret(place, content);
    if (!kind.empty()) causes.push_back(fmt::format("{} holds {}", text::quoted(place), kind));
  }
  if (causes.empty()) return;
  throw rendering::ConfigError(
      fmt::format("{}: {}, and anyone who can pull this OS image could read that; deliver it to the running machine "
                  "instead, or run `mcd-agent apply` with --build-in-secrets",
                  wanted.source, text::joined(causes, "; ")));
}

bool is_secret_of_image(const fsops::Root& root, const std::string& path, const std::string& physical) {
  constexpr std::uint64_t most_searched_bytes = std::uint64_t{16} << 20;
  const auto node = root.inspect_physical(physical);
  if (node.type != fsops::Type::file || node.size == 0) return false;
  if (node.size <= most_searched_bytes) {
    const auto content = root.read(physical).value_or("");
    if (!kind_of_secret(path, content).empty()) return true;
    if (!secrets::credentials_in(content, secrets::Reading::file).empty()) return !is_as_packaged(root, path);
  }
  // A package's file is public whatever its mode, as sshd_config is.
  return fsops::is_closed_to_others(root, physical) && !is_as_packaged(root, path);
}

}  // namespace mcd::plan
