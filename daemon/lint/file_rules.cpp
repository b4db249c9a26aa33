// The files that their programs pass over, or choke on, for how they are named, permitted or begun.
#include <algorithm>
#include <array>

#include "daemon/lint/checks.hpp"
#include "fsops/path.hpp"
#include "rendering/words.hpp"

namespace mcd::lint {
namespace {

using rendering::Rule;

struct FileRule {
  std::string_view places;  // Each a path, or a folder with a final slash. A * before that slash is any folder's rest.
  bool (*is_broken)(const FileFacts& file);
  const char* cause;
  Rule rule = Rule::no_effect;
};

using rendering::contains;
bool cannot_run(const FileFacts& file) { return (file.mode & 0111) == 0; }
bool is_idle_script(const FileFacts& file) { return file.content.starts_with("#!") && cannot_run(file); }
bool is_program(const FileFacts& file) { return file.content.starts_with("#!") || file.content.starts_with("\177ELF"); }

bool is_backup(const FileFacts& file) {
  return file.name.starts_with('.') || file.name.ends_with('~') || contains(file.name, ".rpm");
}

constexpr std::string_view own_programs = "/etc/mcd-agent/health.d/ /etc/mcd-agent/hooks.d/*/";
constexpr std::string_view dispatcher = "/etc/NetworkManager/dispatcher.d/ /etc/NetworkManager/dispatcher.d/*/";

const std::array file_rules = std::to_array<FileRule>({
    {"/usr/local/bin/ /usr/local/sbin/ /etc/NetworkManager/dispatcher.d/ /etc/NetworkManager/dispatcher.d/*/ "
     "/etc/cron.hourly/ /etc/cron.daily/ /etc/cron.weekly/ /etc/systemd/system-generators/",
     is_idle_script, "is a script that nobody may run; give it mode 0755"},
    {own_programs, [](const FileFacts& file) { return !is_backup(file) && (file.mode & 0122) != 0100; },
     "cannot run, so a node refuses it; give it mode 0755", Rule::node},
    {own_programs, [](const FileFacts& file) { return !is_backup(file) && !is_program(file); },
     "cannot run, since its first line does not begin with #!"},
    {dispatcher, [](const FileFacts& file) { return cannot_run(file) && !is_idle_script(file); },
     "is skipped, since nobody may run it; give it mode 0755 and a first line with #!"},
    {dispatcher, [](const FileFacts& file) { return (file.mode & 0022) != 0; },
     "is skipped, since others than root may write it; give it mode 0755"},
    {"/usr/local/bin/ /usr/local/sbin/ /etc/NetworkManager/dispatcher.d/",
     [](const FileFacts& file) {
       return file.content.starts_with("\xef\xbb\xbf#!") ||
              (file.content.starts_with("#!") && file.content.substr(0, file.content.find('\n')).ends_with('\r'));
     },
     "cannot run, for the byte order mark or the carriage return in its first line"},
    {"/etc/sysctl.d/ /etc/modprobe.d/ /etc/modules-load.d/ /etc/tmpfiles.d/ /etc/sysusers.d/ /etc/ssh/sshd_config.d/ "
     "/etc/ssh/ssh_config.d/ /etc/containers/registries.conf.d/ /etc/NetworkManager/conf.d/ /etc/security/limits.d/ "
     "/etc/systemd/*.d/",
     [](const FileFacts& file) { return !file.name.ends_with(".conf"); }, "is not read unless it ends in .conf"},
    {"/etc/udev/rules.d/ /etc/audit/rules.d/", [](const FileFacts& file) { return !file.name.ends_with(".rules"); },
     "is not read unless it ends in .rules"},
    {"/etc/containers/registries.d/", [](const FileFacts& file) { return !file.name.ends_with(".yaml"); },
     "is not read unless it ends in .yaml"},
    {"/etc/sudoers.d/", [](const FileFacts& file) { return contains(file.name, "."); },
     "is not read, since sudo skips a name with a dot"},
    {"/etc/sudoers.d/", [](const FileFacts& file) { return (file.mode & 0002) != 0; },
     "is not read, since anyone may write it; give it mode 0440"},
    {"/etc/NetworkManager/system-connections/", [](const FileFacts& file) { return (file.mode & 0077) != 0; },
     "is ignored, since others than root may read it; give it mode 0600"},
    {"/etc/ssh/sshd_config",
     [](const FileFacts& file) { return !contains(rendering::lowercase(file.content), "sshd_config.d"); },
     "has no `Include /etc/ssh/sshd_config.d/*.conf`, so sshd will not find the core user's keys", Rule::content},
});

bool is_at(std::string_view place, const std::string& path) {
  if (!place.ends_with('/')) return path == place;
  const std::string folder = fsops::parent_of(path) + '/';
  const auto star = place.find('*');
  if (star == std::string_view::npos) return folder == place;
  return folder.size() > star && folder.starts_with(place.substr(0, star)) && folder.ends_with(place.substr(star + 1));
}

}  // namespace

std::vector<std::pair<Rule, const char*>> faults_of_file(const std::string& path, const FileFacts& file) {
  std::vector<std::pair<Rule, const char*>> faults;
  static const auto places = [] {
    std::vector<std::vector<std::string_view>> split;
    split.reserve(file_rules.size());
    for (const FileRule& rule : file_rules) split.push_back(rendering::words_of(rule.places));
    return split;
  }();
  for (std::size_t index = 0; index < file_rules.size(); ++index) {
    const FileRule& rule = file_rules.at(index);
    const bool applies = std::ranges::any_of(places[index], [&](std::string_view place) { return is_at(place, path); });
    if (applies && rule.is_broken(file)) faults.emplace_back(rule.rule, rule.cause);
  }
  return faults;
}

}  // namespace mcd::lint
