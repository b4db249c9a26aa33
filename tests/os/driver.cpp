// os-driver ROOT SYSROOT OPERATION: calls one function of daemon/os, with the transition as JSON on standard input, and
// prints its result as JSON. It exits 1 on an error, and 2 when the transition is unreconcilable.

#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "daemon/os/nic_names.hpp"
#include "daemon/os/packages.hpp"
#include "daemon/os/release.hpp"
#include "daemon/os/system.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "rendering/error.hpp"

namespace mcd::rendering {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OsSpec, image, extensions_image, kernel_arguments, kernel_type, extensions, fips)
}

namespace mcd::os {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Transition, from, to, layered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mismatch, kind, expected, found, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Deployment, checksum, serial, version, image, kernel_arguments, packages,
                                   removed_packages, booted, staged, pending, rollback)
}  // namespace mcd::os

namespace {

using namespace mcd;
using nlohmann::json;
using os::System;

json perform(const fsops::Root& root, const std::string& sysroot, const std::string& operation) {
  if (operation == "release") {
    const auto release = os::read_release(root);
    return json::array({release.id, release.version_id, release.is_coreos(), release.is_enterprise_coreos()});
  }
  if (operation == "persist_nic_names") {
    os::persist_nic_names(root, "");
    return nullptr;
  }

  const auto system = System::open(root, sysroot);
  if (!system) return "no ostree";
  const auto transition = [] { return json::parse(std::cin).get<os::Transition>(); };
  if (operation == "is_booted") return system->is_booted();
  if (operation == "booted_deployment") return system->booted_deployment();
  if (operation == "deployments") return system->deployments();
  if (operation == "unsupported_packages") return os::count_unsupported_packages(system->deployments());
  if (operation == "mismatches") return system->mismatches(transition());
  if (operation == "finalization_error") {
    const auto error = system->finalization_error();
    return error ? json(*error) : json();
  }

  const std::map<std::string, void (System::*)(const os::Transition&)> steps{{"check", &System::check},
                                                                             {"download", &System::download}};
  const std::map<std::string, void (System::*)()> chores{{"drop_pending", &System::drop_pending},
                                                         {"drop_rollback", &System::drop_rollback},
                                                         {"enable_per_object_fsync", &System::enable_per_object_fsync}};
  if (operation == "stage") {
    system->stage(transition(), {});
  } else if (operation == "return_to") {
    system->return_to(json::parse(std::cin).get<std::string>());
  } else if (steps.contains(operation)) {
    (*system.*steps.at(operation))(transition());
  } else {
    (*system.*chores.at(operation))();
  }
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::runtime_error("usage: os-driver ROOT SYSROOT OPERATION");
    log::configure(log::Style::command, false);
    loop::defer_stop_signals();
    std::cout << perform(fsops::Root(argv[1]), argv[2], argv[3]) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
    return dynamic_cast<const rendering::Unreconcilable*>(&error) != nullptr ? 2 : 1;
  }
}
