#include "daemon/tasks/storage_reporter.hpp"

#include <malloc.h>

#include <utility>

#include "daemon/node/configs.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/update/current.hpp"

namespace mcd::tasks {

void StorageReporter::run() {
  if (!api_.node() || api_.node()->annotation("state") != "Done") return;
  const std::string config = api_.node()->annotation("currentConfig");
  // On a new node, first boot has recorded only a part of the config.
  if (config == compared_ || node::is_new_node(root_)) return;
  compared_ = config;
  if (!root_.exists(paths::served_config)) return;
  compare();
  // This runs while the daemon rests, after that has trimmed the heap, so the parsed configs need a trim of their own.
  ::malloc_trim(0);
}

void StorageReporter::compare() {
  const auto provisioned =
      plan::parse_config(root_.read(paths::served_config).value_or(""), paths::served_config)->provisioning;
  const auto current = update::load_current(root_);
  if (!current) return;
  auto changes = openshift::storage_changes(provisioned, current->config->provisioning);
  if (api_.reports().storage == changes) return;
  api_.report([&](openshift::TaskReports& reports) { reports.storage = std::move(changes); });
}

}  // namespace mcd::tasks
