#include "daemon/images/pin_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/store/current.hpp"
#include "daemon/store/unmanaged.hpp"
#include "fsops/durable.hpp"
#include "systemd/manager.hpp"

namespace mcd::images {
namespace {

constexpr auto drop_in = "/etc/crio/crio.conf.d/50-pinned-images";
// CRI-O reads every file among its drop-ins, hidden or not, and a half-written one would keep it from starting.
constexpr auto draft = "/etc/crio/.mcd-agent-pins";
// A copy of what the daemon last put there, by which it knows an edit.
constexpr auto last_written = "/etc/crio/.mcd-agent-last-pins";
// This marks a reload that is still due. It is in /run, since a boot makes it needless and the disk may be full.
constexpr auto reload_pending = "/run/mcd-agent-crio-reload-owed";
constexpr auto crio = "crio.service";

bool config_owns_drop_in(const fsops::Root& root) {
  std::vector<std::string> warnings;
  const auto current = store::load_current_or_copy(root, warnings);
  // On a new node, first boot has recorded only a part of it.
  if (!current || root.exists(paths::initial_annotations))
    throw std::runtime_error("the node's config is not known yet");
  return std::ranges::any_of(current->config->files, [](const auto& file) { return file.path == drop_in; });
}

// CRI-O reads its files when it starts, so it is reloaded only while it runs.
void reload_crio(const fsops::Root& root) {
  using Activity = systemd::UnitState::Activity;
  if (!systemd::Manager::is_running(root)) return;
  systemd::Manager manager(root, std::chrono::seconds(10));
  const auto activity = manager.state_of(crio).activity;
  // A reload would replace the job that it has, or wait for it.
  if (activity == Activity::starting || activity == Activity::restarting) {
    throw std::runtime_error(fmt::format("{} is starting or stopping", crio));
  }
  if (activity != Activity::running) return;
  manager.reload(crio);
  log::info(fmt::format("reloaded {} for its pinned images", crio));
}

// Empty content removes it.
void replace_drop_in(const fsops::Root& root, const std::string& content) {
  if (!content.empty()) fsops::write_file_beside_others(root, draft, content, fsops::owned_by_us(0644));
  if (root.read(drop_in) != root.read(last_written)) store::remove_unmanaged(root, drop_in);
  if (content.empty()) {
    for (const auto* path : {drop_in, last_written}) fsops::remove_tree(root, path);
    return;
  }
  fsops::move(root, draft, drop_in);
  fsops::write_file_beside_others(root, last_written, content, fsops::owned_by_us(0644));
}

}  // namespace

std::string pin_file_for(const std::vector<std::string>& images) {
  if (images.empty()) return "";
  return "[crio]\n  [crio.image]\n    pinned_images = [\"" + text::joined(images, "\", \"") + "\"]\n";
}

void pin(const host::Machine& machine, const std::vector<std::string>& images) {
  const fsops::Root& root = machine.root();
  const std::string wanted = pin_file_for(images);
  const auto differs = [&] { return root.read(drop_in).value_or("") != wanted; };
  if (!differs() && !root.exists(reload_pending)) return;

  // An update restarts CRI-O under this lock.
  fsops::Lock lock(root, paths::lock, fsops::Lock::Mode::shared);
  if (!lock.try_acquire()) throw std::runtime_error("an update holds " + paths::lock);
  if (differs() && config_owns_drop_in(root)) {
    if (images.empty()) return;
    throw std::runtime_error(
        fmt::format("the node's config has a {} of its own; give that file another name", drop_in));
  }
  if (differs()) {
    fsops::write_file_beside_others(root, reload_pending, "", fsops::owned_by_us(0644));
    replace_drop_in(root, wanted);
    log::info(fmt::format("pinned images in {}: {}", drop_in, images.size()));
  }
  reload_crio(root);
  fsops::remove_tree(root, reload_pending);
}

}  // namespace mcd::images
