#include "daemon/tasks/side_tasks.hpp"

#include "daemon/runtime/log.hpp"
#include "daemon/tasks/pin_keeper.hpp"
#include "daemon/tasks/release_keeper.hpp"
#include "daemon/tasks/storage_reporter.hpp"

namespace mcd::tasks {
namespace {

class SideTasks final : public node::BackgroundTask {
 public:
  SideTasks(openshift::Api& api, const update::Machine& machine)
      : pins_(api, machine), releases_(api, machine), storage_(api, machine.root()) {}

  void run() override {
    log::warn_on_failure("keep pinned images", [this] { pins_.run(); });
    log::warn_on_failure("look after internal release images", [this] { releases_.run(); });
    log::warn_on_failure("report irreconcilable changes", [this] { storage_.run(); });
  }

 private:
  PinKeeper pins_;
  ReleaseKeeper releases_;
  StorageReporter storage_;
};

}  // namespace

std::unique_ptr<node::BackgroundTask> make_side_tasks(openshift::Api& api, const update::Machine& machine) {
  return std::make_unique<SideTasks>(api, machine);
}

}  // namespace mcd::tasks
