#pragma once

#include "daemon/cli/commands.hpp"
#include "daemon/node/scheduler.hpp"
#include "daemon/sources/local/request.hpp"

// What the commands that run the engine have in common.
namespace mcd::cli {

// The machine must outlive it.
health::Outside outside_of(const host::Machine& machine);

void run_errand(const host::Machine& machine, lifecycle::Errand errand, host::LockTimeout patience,
                std::function<void(const engine::CommandResult&)> report, engine::ConfigSource source = {});

// An update that a command asks for.
struct Update {
  std::function<plan::Plan()> plan;
  const local::Request* request = nullptr;  // Adds sources and advice to the report.
  bool is_of_whole_node = true;             // A repair may name paths.
};

// Carries it out, and prints its report.
engine::Outcome run_update(const host::Machine& machine, const Common& common, lifecycle::Errand errand,
                           const Update& update);
// Prints what that would do, and writes nothing.
ExitCode preview(const host::Machine& machine, const Common& common, const Update& update);

// Tells the trail if `read` throws.
template <typename Read>
auto read_or_record_refusal(const host::Machine& machine, Read read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    engine::record_refusal(machine.parts(), error.what());
    throw;
  }
}

}  // namespace mcd::cli
