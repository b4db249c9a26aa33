// Puts the systemd library on a command line, for the tests beside it.
//
//   systemd-driver ROOT install [VERB[+stale] UNIT | file PATH TEXT | link PATH TARGET | absent PATH]...
//   systemd-driver ROOT manage JOB_SECONDS [OPERATION [ARGUMENT]]...
//   systemd-driver ROOT serve STATUS

#include <deque>
#include <iostream>

#include "daemon/runtime/loop.hpp"
#include "systemd/install.hpp"
#include "systemd/manager.hpp"
#include "systemd/notify.hpp"

namespace {

using namespace mcd;
using Verb = systemd::InstallRequest::Verb;
using Arguments = std::deque<std::string>;

std::string take(Arguments& arguments) {
  auto first = arguments.at(0);
  arguments.pop_front();
  return first;
}

void install(const fsops::Root& root, Arguments& arguments) {
  const std::map<std::string, Verb> verbs{
      {"enable", Verb::enable}, {"disable", Verb::disable}, {"preset", Verb::preset}};
  systemd::Overlay overlay;
  std::vector<systemd::InstallRequest> requests;
  while (!arguments.empty()) {
    const auto word = take(arguments);
    const auto subject = take(arguments);
    if (word == "absent") {
      overlay[subject] = {};
    } else if (word == "file" || word == "link") {
      overlay[subject] = {word == "file" ? fsops::Type::file : fsops::Type::link, take(arguments)};
    } else {
      requests.push_back({subject, verbs.at(word.substr(0, word.find('+'))), word.ends_with("+stale")});
    }
  }
  const auto state = systemd::plan_install(root, overlay, requests);
  for (const auto& [path, link] : state.links) {
    std::cout << path << '\t' << link.target.value_or("") << '\t' << link.unit << '\n';
  }
  for (const auto& warning : state.warnings) std::cerr << warning << '\n';
}

void manage(const fsops::Root& root, Arguments& arguments) {
  using systemd::Manager;
  const std::map<std::string, void (Manager::*)(const std::string&)> operations{
      {"start", &Manager::start},
      {"stop", &Manager::stop},
      {"restart", &Manager::restart},
      {"reload", &Manager::reload},
  };
  Manager manager(root, std::chrono::seconds(std::stoi(take(arguments))));
  std::cout << std::boolalpha;
  while (!arguments.empty()) {
    const auto word = take(arguments);
    if (word == "daemon-reload") {
      manager.daemon_reload();
    } else if (word == "reboot") {
      manager.reboot(take(arguments), Manager::Shutdown::reboot);
    } else if (word == "boot-id") {
      std::cout << manager.boot_id() << '\n';
    } else if (word == "is-running") {
      std::cout << Manager::is_running(root) << '\n';
    } else if (word == "is-shutting-down") {
      std::cout << manager.is_shutting_down() << '\n';
    } else {
      (manager.*operations.at(word))(take(arguments));
    }
  }
}

void serve(const fsops::Root&, Arguments& arguments) {
  loop::defer_stop_signals();
  systemd::notify_status(take(arguments));
  systemd::notify_ready();
  loop::run_until(loop::stop_requested);
  systemd::notify_stopping();
  loop::run_until([] { return false; });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const fsops::Root&, Arguments&)> commands{
      {"install", install}, {"manage", manage}, {"serve", serve}};
  Arguments arguments(argv + 1, argv + argc);
  const fsops::Root root(take(arguments));
  commands.at(take(arguments))(root, arguments);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
