#include "daemon/plan/image/os_image.hpp"

#include <fmt/core.h>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::plan {
namespace {

constexpr const char* baked_arguments = "/usr/lib/bootc/kargs.d/90-mcd-agent.toml";

bool has_bootc(const fsops::Root& root) { return root.exists("/usr/lib/bootc") || root.exists("/usr/bin/bootc"); }

std::string toml_string(std::string_view value) {
  std::string spelled = "\"";
  for (const char letter : value) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') spelled += '\\';
    spelled += byte < ' ' || byte == 0x7f ? fmt::format("\\u{:04x}", byte) : std::string(1, letter);
  }
  return spelled + '"';
}

}  // namespace

// A host that only has bootc installed is running systemd, and a build is not.
bool is_os_image(const fsops::Root& root) {
  return (has_bootc(root) || root.inspect("/ostree").type == fsops::Type::link) && !root.exists("/run/systemd/system");
}

std::optional<Entry> baked_arguments_entry(const fsops::Root& root, const rendering::OsSpec& os) {
  if (!has_bootc(root)) return std::nullopt;
  Entry entry{.path = baked_arguments, .role = Role::kernel_arguments};
  if (os.kernel_arguments.empty()) return entry;
  std::vector<std::string> arguments;
  arguments.reserve(os.kernel_arguments.size());
  for (const auto& argument : os.kernel_arguments) arguments.push_back(toml_string(argument));
  entry.type = fsops::Type::file;
  entry.data = make_data(fmt::format("kargs = [{}]\n", text::joined(arguments, ", ")));
  return entry;
}

void refuse_what_an_image_cannot_carry(const fsops::Root& root, const rendering::OsSpec& current,
                                       const rendering::MachineConfig& wanted) {
  const auto& os = wanted.os;
  std::vector<std::string> causes;
  if (!os.kernel_arguments.empty() && os.kernel_arguments != current.kernel_arguments && !has_bootc(root)) {
    causes.emplace_back("spec.kernelArguments need bootc, which this image lacks");
  }
  if (!os.forbidden_arguments.empty() && os.forbidden_arguments != current.forbidden_arguments) {
    causes.emplace_back("kernelArguments.shouldNotExist needs a boot entry, since an image can only add arguments");
  }
  if (!os.extensions.empty() && os.extensions != current.extensions) {
    causes.emplace_back("spec.extensions are packages, which the build must install itself");
  }
  if (os.kernel_type != "default" && os.kernel_type != current.kernel_type) {
    causes.emplace_back("spec.kernelType is a set of packages, which the build must install itself");
  }
  if (os.fips && !current.fips) causes.emplace_back("spec.fips is a mode, which the build must set up itself");
  if (causes.empty()) return;
  throw rendering::ConfigError(
      fmt::format("{}: would not take effect in this OS image: {}; take that out of the config, or pass --force",
                  wanted.source, text::joined(causes, "; ")));
}

std::string baked_config_path() { return "/usr" + paths::current_config; }

Config baked_config(const fsops::Root& root) {
  const auto bytes = root.read(baked_config_path());
  try {
    return bytes ? parse_config(*bytes, baked_config_path()) : nullptr;
  } catch (const rendering::ConfigError& error) {
    log::warn(error.what() + std::string("; taking all of /usr/etc for the OS's own"));
    return nullptr;
  }
}

}  // namespace mcd::plan
