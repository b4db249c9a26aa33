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
#include "systemd/unit_file.hpp"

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
    if (const auto fault = rendering::fault_in_content(path, *content)) {
      problems_.add({.rule = Rule::content,
                     .file = blamed.place.origin->file,
                     .line = blamed.place.line,
                     .cause = fmt::format("{} {}", rendering::in_quotes(path), *fault),
                     .origin = blamed.place.origin,
                     .serial = blamed.place.serial,
                     .stops_node = path});
    }
    if (path == paths::disruption_policy) check_policy(blamed, *content);
    if (source && source.text.empty()) {
      warn(Rule::suspect, source, path, "has an empty source, which machine-config-daemon fails on; write \"data:,\"");
    }
    for (const auto& [rule, cause] :
         faults_of_file(path, {fsops::name_of(path), file["mode"] ? file["mode"].number : 0644, *content})) {
      // A node at hand refuses such a file by itself.
      if (rule != Rule::node || root_ == Root::unknown)
        warn(rule, file["mode"] && std::string_view(cause).find("mode") != std::string_view::npos ? file["mode"] : file,
             path, cause);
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
    if (name.ends_with(".mount")) check_mount_point(unit);
    const bool is_enabled = unit["enabled"].is_true();
    if (unit["mask"].is_true()) {
      // To mask what another config brings is what a mask is for.
      const auto is_beside_mask = [&](const Value& value) { return value.place.origin == unit["mask"].place.origin; };
      if ((is_enabled && is_beside_mask(unit["enabled"])) || (text.has_settings && is_beside_mask(unit["contents"]))) {
        warn(Rule::no_effect, unit["mask"], name, "is masked, so its contents and `enabled: true` have no effect");
      } else if (is_enabled && unit["enabled"].place.origin->config > unit["mask"].place.origin->config) {
        warn(Rule::no_effect, unit["enabled"], name,
             fmt::format("stays masked by {}; add `mask: false`",
                         rendering::escaped(unit["mask"].place.origin->config)));
      }
    } else if (is_enabled && !can_be_enabled && root_ == Root::unknown) {
      warn(Rule::no_effect, unit["enabled"], name, "has no [Install] section, so enabling it has no effect");
    }
  }

  void check_mount_point(const Value& unit) {
    for (const auto& where : systemd::values_of(unit["contents"].text, "Mount", "Where")) {
      if (!is_within_any(where, {"/mnt", "/home", "/srv", "/opt", "/root", "/usr/local"})) continue;
      warn(Rule::content, unit["contents"], unit["name"].text,
           "has a Where= that leads through a link on CoreOS, which systemd refuses; use the path beneath /var, and "
           "name the unit after it");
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
