// mcd-agent-ostree: the only program that links libostree. It reads one JSON request from standard input and prints one
// JSON reply, which has "error" on failure. Progress goes to standard error. The protocol is private to one build.

#include <iostream>

#include "daemon/os/helper/deployments.hpp"
#include "daemon/os/helper/enter.hpp"
#include "daemon/os/helper/repository.hpp"
#include "daemon/os/records_json.hpp"

namespace mcd::os::helper {
namespace {

using nlohmann::json;

// A writer holds the lock through a whole download, so a reader takes none. A writer switches to its new state in a
// single step, and only then deletes the old one. So two readings in a row that agree are both whole.
json list_without_lock(const std::string& path, bool booted) {
  constexpr int most_readings = 20;
  json previous;
  for (int reading = 0; reading < most_readings; ++reading) {
    json found;
    try {
      found = {{"deployments", Deployments(path, booted, false).list()}};
    } catch (const std::runtime_error& error) {
      found = {{"error", error.what()}};
    }
    if (found != previous) {
      previous = std::move(found);
    } else if (found.contains("error")) {
      throw std::runtime_error(found["error"].get<std::string>());
    } else {
      return found;
    }
  }
  throw std::runtime_error("another program keeps changing the deployments");
}

json serve(const json& request) {
  const std::string operation = request.at("operation");
  const std::string path = request.at("path");
  const bool booted = request.at("booted");
  const bool writes = operation != "list" && operation != "next-boot";
  if (booted) enter(path, writes);
  if (request.contains("loader_complaint"))
    check_foreign_libraries(request.at("loader_complaint"), operation == "deploy");
  if (operation == "list") return list_without_lock(booted ? "/" : path, booted);

  Deployments deployments(booted ? "/" : path, booted, writes);
  if (operation == "next-boot") return deployments.next_boot();
  if (operation == "deploy") {
    deployments.deploy(request.at("deployment").get<DeployRequest>());
  } else if (operation == "keep-in-etc") {
    deployments.keep_in_etc(request.at("paths"));
  } else if (operation == "link-in-etc") {
    deployments.link_in_etc(request.at("links"));
  } else if (operation == "name-registry") {
    deployments.name_registry(request.at("reference"));
  } else if (operation == "drop-pending") {
    deployments.drop_pending();
  } else if (operation == "drop-rollback") {
    deployments.drop_rollback();
  } else if (operation == "make-default") {
    deployments.make_default(request.at("name"));
  } else if (operation == "protect") {
    deployments.protect(request.at("name"));
  } else if (operation == "pin") {
    deployments.pin(request.at("name"));
  } else if (operation == "fetch") {
    fetch(deployments.repo(), request.at("refspec"), request.at("refresh"));
  } else if (operation == "hold-container-images") {
    hold_container_images(deployments.repo());
  } else if (operation == "release-holds") {
    release_holds(deployments.repo());
  } else if (operation == "enable-per-object-fsync") {
    enable_per_object_fsync(deployments.repo());
  } else {
    throw std::runtime_error("unknown operation " + operation);
  }
  return json::object();
}

void reply(const json& answer) { std::cout << answer.dump(-1, ' ', false, json::error_handler_t::replace) << '\n'; }

int run() {
  die_with_parent();
  // GIO must not load the plug-ins of the root that we enter, which were built for another GLib.
  g_setenv("GIO_USE_VFS", "local", TRUE);
  g_setenv("GIO_USE_PROXY_RESOLVER", "dummy", TRUE);
  g_setenv("GIO_MODULE_DIR", "/dev/null", TRUE);
  // Staging runs systemctl, which otherwise does nothing in a chroot and fails from another PID namespace.
  g_setenv("SYSTEMD_IGNORE_CHROOT", "1", TRUE);
  g_setenv("SYSTEMCTL_FORCE_BUS", "1", TRUE);
  // libostree prints its own news, and standard output is for the reply.
  g_set_print_handler([](const char* text) { std::cerr << text; });
  try {
    reply(serve(json::parse(std::cin)));
    return 0;
  } catch (const std::exception& error) {
    reply({{"error", error.what()}});
    return 1;
  }
}

}  // namespace
}  // namespace mcd::os::helper

int main() { return mcd::os::helper::run(); }  // NOLINT(bugprone-exception-escape): only when out of memory.
