#include <fmt/core.h>

#include <algorithm>

#include "daemon/lint/checks.hpp"
#include "daemon/plan/paths.hpp"
#include "fsops/path.hpp"
#include "rendering/content_checks.hpp"
#include "rendering/disruption.hpp"
#include "rendering/error.hpp"
#include "rendering/message.hpp"
#include "rendering/unit_text.hpp"

namespace mcd::lint {
namespace {

using rendering::Rule;
using rendering::Value;

bool is_within_any(const std::string& path, std::initializer_list<const char*> directories) {
  return std::ranges::any_of(directories, [&](const char* directory) { return fsops::is_within(path, directory); });
}

class Warnings {
 public:
  Warnings(const rendering::MachineConfig& config, Root root, rendering::Diagnostics& problems)
      : config_(config), root_(root), problems_(problems) {}

  void check(const Value& spec) {
    const Value& storage = spec["config"]["storage"];
    for (const char* list : {"files", "links", "directories"}) {
      for (const Value& node : storage[list].items) check_place(node);
    }
    for (const Value& file : storage["files"].items) check_file(file);
    for (const Value& unit : spec["config"]["systemd"]["units"].items) check_unit(unit);
    check_placeholders(spec, "");
  }

 private:
  // What OpenShift generates is as it means it, and is not the reader's to mend.
  void warn(Rule rule, const Value& value, const std::string& subject, std::string_view cause) {
    if (rule != Rule::content && value.place.origin->is_generated) return;
    problems_.add(rule, value.place, fmt::format("{} {}", rendering::in_quotes(subject), cause));
  }

  void check_place(const Value& node) {
    const std::string& path = node["path"].text;
    if (root_ == Root::at_hand || !path.starts_with('/')) return;
    if (is_within_any(path, {"/run", "/var/run", "/var/lock", "/tmp", "/dev", "/sys", "/proc"})) {
      warn(Rule::no_effect, node, path,
           "is in memory, so a reboot loses it, and the node then differs from its config; have tmpfiles.d make it");
    } else if (is_within_any(path, {"/usr", "/bin", "/sbin", "/lib", "/lib64"}) &&
               !fsops::is_within(path, "/usr/local")) {
      warn(Rule::content, node, path,
           "is read-only on CoreOS, so only an image build can write it; use /etc or /usr/local");
    }
  }

  void check_file(const Value& file) {
    const std::string& path = file["path"].text;
    const std::string* content = content_of(config_, path);
    if (content == nullptr) return;
    const Value& source = file["contents"]["source"];
    const Value& blamed = source ? source : file;
    if (const auto fault = rendering::fault_in_content(path, *content)) warn(Rule::content, blamed, path, *fault);
    if (path == paths::disruption_policy) check_policy(blamed, *content);
    if (source && source.text.empty()) {
      warn(Rule::suspect, source, path, "has an empty source, which machine-config-daemon fails on; write \"data:,\"");
    }
    const std::string directory = fsops::parent_of(path);
    const bool is_program = directory == "/usr/local/bin" || directory == "/usr/local/sbin" ||
                            fsops::is_within(directory, "/etc/NetworkManager/dispatcher.d");
    if (is_program && content->starts_with("#!") && (file["mode"].number & 0111) == 0) {
      warn(Rule::no_effect, file["mode"] ? file["mode"] : file, path,
           "is a script that nobody may run; give it mode 0755");
    }
    const bool needs_suffix = directory == "/etc/sysctl.d" || directory == "/etc/modprobe.d" ||
                              directory == "/etc/modules-load.d" || directory == "/etc/tmpfiles.d" ||
                              directory == "/etc/ssh/sshd_config.d" ||
                              directory == "/etc/containers/registries.conf.d" ||
                              (directory.starts_with("/etc/systemd/") && directory.ends_with(".d"));
    if (needs_suffix && !path.ends_with(".conf"))
      warn(Rule::no_effect, file, path, "is not read unless it ends in .conf");
    if (directory == "/etc/sudoers.d" && fsops::name_of(path).find('.') != std::string::npos) {
      warn(Rule::no_effect, file, path, "is not read, since sudo skips a name with a dot");
    }
  }

  void check_policy(const Value& blamed, const std::string& content) {
    try {
      rendering::parse_disruption_policy(content, "");
    } catch (const rendering::ConfigError&) {
      warn(Rule::content, blamed, paths::disruption_policy,
           "is not a valid policy, so local commands will refuse to run");
    }
  }

  void check_unit(const Value& unit) {
    const std::string& name = unit["name"].text;
    const auto text = rendering::read_unit_text(unit["contents"].text);
    bool can_be_enabled = text.has_install_settings || !text.has_settings || !text.fault.empty();
    for (const Value& dropin : unit["dropins"].items) {
      if (dropin["contents"].is_redacted()) {
        can_be_enabled = true;
        continue;
      }
      const std::string& contents = dropin["contents"].text;
      can_be_enabled = can_be_enabled || rendering::read_unit_text(contents).has_install_settings;
      if (root_ == Root::unknown && contents.empty() && !dropin.is_merged) {
        warn(Rule::no_effect, dropin, dropin["name"].text,
             "is an empty drop-in, which is not written, so a vendor's of that name stays in force; give it a comment");
      }
    }
    const bool is_enabled = unit["enabled"].is_true();
    if (unit["mask"].is_true()) {
      // To mask what another config brings is what a mask is for.
      const auto is_beside_mask = [&](const Value& value) { return value.place.origin == unit["mask"].place.origin; };
      if ((is_enabled && is_beside_mask(unit["enabled"])) || (text.has_settings && is_beside_mask(unit["contents"]))) {
        warn(Rule::no_effect, unit["mask"], name, "is masked, so its contents and `enabled: true` have no effect");
      }
    } else if (is_enabled && !can_be_enabled && root_ == Root::unknown) {
      warn(Rule::no_effect, unit["enabled"], name, "has no [Install] section, so enabling it has no effect");
    }
  }

  // Scripts and units have braces of their own, and GRUB has variables.
  void check_placeholders(const Value& value, std::string_view key) {
    if (key == "contents") return;
    const auto has = [&](const char* mark) { return value.text.find(mark) != std::string::npos; };
    if (has("{{") || (has("${") && key != "kernelArguments" && key != "sshAuthorizedKeys")) {
      warn(Rule::suspect, value, std::string(key),
           "seems to hold a template's placeholder, which is taken as it stands");
    }
    for (const Value& item : value.items) check_placeholders(item, item.key.empty() ? key : item.key);
  }

  const rendering::MachineConfig& config_;
  Root root_;
  rendering::Diagnostics& problems_;
};

}  // namespace

void add_warnings(const Value& spec, const rendering::MachineConfig& config, Root root,
                  rendering::Diagnostics& problems) {
  Warnings(config, root, problems).check(spec);
}

}  // namespace mcd::lint
