#include "daemon/tasks/tasks.hpp"

#include <malloc.h>

#include <algorithm>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/tasks/certificates.hpp"
#include "daemon/tasks/pin_keeper.hpp"
#include "daemon/tasks/release_keeper.hpp"

namespace mcd::tasks {
namespace {

class Tasks {
 public:
  Tasks(openshift::Api& api, const host::Machine& machine) : api_(api), machine_(machine) {}

  void run() {
    keep_certificates();
    log::warn_on_failure("keep pinned images", [this] { pins_.run(); });
    log::warn_on_failure("look after internal release images", [this] { releases_.run(); });
    log::warn_on_failure("report irreconcilable changes", [this] { report_storage(); });
  }

 private:
  // On a new node, first boot has recorded only a part of the config.
  bool is_new_node() const { return machine_.disk().has(host::Disk::Mark::provisioning); }

  // Until the node's config is known, every path may be its own.
  bool config_writes_to(const std::string& path) const {
    const auto current = is_new_node() ? std::nullopt : machine_.disk().load_current().target;
    return !current || std::ranges::count(current->config->files, path, &rendering::File::path) > 0;
  }

  // A failure is logged and retried, and is no reason to hold up a config.
  void keep_certificates() {
    certificates_.restore_missing();
    if (!certificates_.has_work()) return;
    try {
      certificates_.sync([this](const std::string& path) { return config_writes_to(path); });
    } catch (const std::exception& error) {
      log::debug(error.what());
    }
  }

  // Whenever the node is Done at another config: how that config's storage differs from what it was provisioned with.
  void report_storage() {
    if (!api_.node() || api_.node()->annotation("state") != "Done") return;
    const std::string config = api_.node()->annotation("currentConfig");
    if (config == storage_compared_for_ || is_new_node()) return;
    storage_compared_for_ = config;
    if (auto changes = storage_changes(); changes && api_.reports().storage != changes) {
      api_.report([&](openshift::TaskReports& reports) { reports.storage = std::move(changes); });
    }
    // This runs while the daemon rests, after that has trimmed the heap, so the parsed configs need a trim of their
    // own.
    ::malloc_trim(0);
  }

  decltype(openshift::TaskReports::storage) storage_changes() const {
    const auto served = machine_.root().read(paths::served_config);
    if (!served) return std::nullopt;
    const auto provisioned = plan::parse_config(*served, paths::served_config)->provisioning;
    const auto current = machine_.disk().load_current().target;
    if (!current) return std::nullopt;
    return openshift::storage_changes(provisioned, current->config->provisioning);
  }

  void restart_kubelet() const {
    if (machine_.is_running()) machine_.services().run({rendering::Action::Type::restart, "kubelet.service"});
  }

  openshift::Api& api_;
  const host::Machine& machine_;
  Certificates certificates_{api_, machine_.root(), [this] { restart_kubelet(); }};
  PinKeeper pins_{api_, machine_};
  ReleaseKeeper releases_{api_, machine_};
  std::string storage_compared_for_;
};

}  // namespace

std::function<void()> make_tasks(openshift::Api& api, const host::Machine& machine) {
  return [tasks = std::make_shared<Tasks>(api, machine)] { tasks->run(); };
}

}  // namespace mcd::tasks
