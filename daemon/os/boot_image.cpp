#include "daemon/os/boot_image.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <charconv>
#include "daemon/os/boot.hpp"
#include "daemon/os/containers.hpp"
#include "daemon/os/host_unit.hpp"
#include "daemon/os/image.hpp"
#include "daemon/runtime/milestones.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/durable.hpp"
#include "systemd/manager.hpp"

namespace mcd::os {
namespace {

// The ID of each boot that has staged a commit this way, one a line.
constexpr const char* detours_file = "/var/lib/mcd-agent/deployed-from-self";
// A power cut loses a staged deployment, so there is a second try.
constexpr std::size_t most_detours = 2;

// rpm-ostree in a container cannot enter the SELinux domain that may write an unknown policy's labels. systemd turns
// enforcement off and on again, so that neither a failure nor the agent's death can leave it off.
std::vector<std::string> permissive_while_it_runs(const fsops::Root& root) {
  if (text::trimmed(root.read("/sys/fs/selinux/enforce").value_or("")) != "1") return {};
  const auto setenforce = runtime::find_program(root, "setenforce");
  if (!setenforce) throw std::runtime_error("SELinux is enforcing, and the host has no setenforce");
  return {fmt::format("ExecStartPre={} 0", *setenforce), fmt::format("ExecStopPost={} 1", *setenforce)};
}

bool has_staged_another_commit(System& system) {
  const auto all = system.deployments();
  const auto booted = std::ranges::find_if(all, &Deployment::booted);
  return all.front().pending && all.front().checksum != booted->checksum;
}

std::string version_output(const fsops::Root& root, const std::string& program) {
  if (!runtime::find_program(root, program)) return "";
  return runtime::run(root, {.argv = {program, "--version"}, .timeout = std::chrono::minutes(1)}).output;
}

}  // namespace

bool is_too_old_for(const fsops::Root& root, System& system, const std::string& image) {
  if (image.empty() || refspec_of(image) || !system.is_booted() || !has_rpm_ostree_without_containers(root))
    return false;
  return std::ranges::none_of(system.deployments(),
                              [&](const auto& each) { return each.booted && each.image == image; });
}

void deploy_from_self(const fsops::Root& root, System& system, const std::string& image) {
  check_pull_spec("osImageURL", image);
  auto boots = text::split(root.read(detours_file).value_or(""), '\n');
  const auto boot_id = systemd::Manager(root).boot_id();
  std::erase(boots, boot_id);
  if (boots.size() >= most_detours) {
    throw std::runtime_error(fmt::format(
        "the host's programs are still too old for {} after {} reboots into its base commit: {}; use a newer boot "
        "image, "
        "or mend that and remove {}",
        image, boots.size(), system.finalization_error().value_or("no finalization error was logged"), detours_file));
  }

  log::milestone(fmt::format("the boot image is too old to read {}, so that deploys its own base commit first", image));
  store_image(root, image, During::download);
  // An earlier run keeps SELinux permissive until it ends. This waits for that, so it comes before the mode is read.
  const HostUnit unit(root, "mcd-agent-deploy-from-self");
  update_boot_loader(root, image);
  std::vector<std::string> argv{
      "podman", "run", "--rm", "--privileged", "--pid=host", "--net=host", "--volume=/:/run/host"};
  argv.insert(argv.end(), {"--", with_registry(image), "rpm-ostree", "ex", "deploy-from-self", "/run/host"});
  if (!has_staged_another_commit(system)) unit.run(argv, permissive_while_it_runs(root));
  if (!has_staged_another_commit(system)) throw std::runtime_error(image + " has staged no new commit");
  unlock_finalization(root);
  boots.push_back(boot_id);
  fsops::write_file(root, detours_file, text::joined(boots, "\n") + "\n", fsops::owned_by_us(0644));
}

void forget_deploys_from_self(const fsops::Root& root) { fsops::remove_tree(root, detours_file); }

bool tells_of_version_before(std::string_view output, const ToolVersion& version) {
  const auto words = text::split(output, ' ');
  if (words.size() < 3 || words[1] != "version") return false;
  const auto parts = text::split(words[2], '.');
  ToolVersion found{};
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (i == parts.size()) return false;
    if (std::from_chars(parts[i].data(), parts[i].data() + parts[i].size(), found.at(i)).ec != std::errc())
      return false;
  }
  return found < version;
}

bool tells_of_no_container_feature(std::string_view output) {
  const auto is_feature = [](const std::string& line) { return text::trimmed(line) == "- container"; };
  return output.starts_with("rpm-ostree:") && std::ranges::none_of(text::split(output, '\n'), is_feature);
}

bool is_older_than(const fsops::Root& root, const std::string& program, const ToolVersion& version) {
  return tells_of_version_before(version_output(root, program), version);
}

bool has_rpm_ostree_without_containers(const fsops::Root& root) {
  return tells_of_no_container_feature(version_output(root, "rpm-ostree"));
}

}  // namespace mcd::os
