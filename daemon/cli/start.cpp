#include <fmt/core.h>
#include <sys/prctl.h>

#include "daemon/cli/errands.hpp"
#include "daemon/engine/planning.hpp"
#include "daemon/kube/download.hpp"
#include "daemon/metrics/kubelet_probe.hpp"
#include "daemon/metrics/server.hpp"
#include "daemon/node/scheduler.hpp"
#include "daemon/os/boot.hpp"
#include "daemon/os/release.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/own_root.hpp"
#include "daemon/sources/hypershift/hosted_cluster.hpp"
#include "daemon/sources/local/input.hpp"
#include "daemon/sources/openshift/cluster.hpp"
#include "daemon/sources/openshift/readiness.hpp"
#include "daemon/tasks/tasks.hpp"
#include "fsops/path.hpp"
#include "systemd/notify.hpp"

namespace mcd::cli {
namespace {

using namespace std::chrono_literals;

// Upstream enters the host's root first, so a path is looked for there before it is among our own files.
plan::Config read_once_from(const fsops::Root& root, const std::string& source, const std::string& name) {
  if (source.starts_with("http://") || source.starts_with("https://")) {
    // A URL can carry a credential, so it does not name the config in messages.
    return local::parse_given_config(kube::download(source), "the --once-from URL", {.name = name});
  }
  const auto on_host = source.starts_with('/') ? root.read(source) : std::nullopt;
  return local::parse_given_config(on_host ? *on_host : local::read_input(source), source, {.name = name});
}

// A served config holds the kubelet back with this file until first boot has run, which on such a host it never does.
plan::Config without_first_boot(const plan::Config& config) {
  auto copy = std::make_shared<rendering::MachineConfig>(*config);
  std::erase_if(copy->files, [](const auto& file) { return file.path == paths::encapsulated_config; });
  return copy;
}

void apply_once(const host::Machine& machine, const Common& common, const StartOptions& options) {
  const auto config = without_first_boot(read_once_from(machine.root(), options.once_from, common.name));
  const plan::intent::Add intent{options.skip_reboot ? plan::Reboot::if_needed : plan::Reboot::always};
  run_update(machine, common, lifecycle::Errand::change({!options.skip_reboot}),
             {[&] { return engine::make_plan(machine.parts(), local::on_current_image(machine, config), intent); }});
}

fsops::Lock become_the_only_daemon(const host::Machine& machine) {
  fsops::Lock lock(machine.root(), paths::daemon_lock, fsops::Lock::Mode::exclusive);
  for (int tries = 0; !lock.try_acquire(); ++tries) {
    if (tries == 1) log::warn("another mcd-agent daemon manages this node; waiting for it to end");
    loop::sleep(250ms);
  }
  return lock;
}

[[noreturn]] void run_daemon(const host::Machine& machine, openshift::Api& api, engine::ControlPlane& control_plane,
                             const StartOptions& options) {
  std::optional<fsops::Lock> lock;
  if (!options.observe) {
    // Upstream's daemon holds the metrics port too, so this comes before anything is bound.
    node::wait_for_upstream_to_end(machine, control_plane);
    lock = become_the_only_daemon(machine);
  }

  metrics::Metrics metrics;
  const auto release = os::read_release(machine.root());
  metrics.set_host_os(release.id, release.version_id);
  metrics.set_version(MCD_VERSION);
  const std::string default_address = options.observe ? "127.0.0.1:8799" : "127.0.0.1:8797";
  const auto serve_metrics = [&] {
    return std::make_shared<metrics::Server>(options.metrics_url.empty() ? default_address : options.metrics_url,
                                             metrics);
  };
  if (options.observe) {
    const auto server = serve_metrics();
    node::observe_node(machine, control_plane, metrics, options.strict);
  }

  std::optional<metrics::KubeletProbe> probe;
  if (options.kubelet_healthz_enabled) probe.emplace(options.kubelet_healthz_endpoint, metrics);
  auto outside = outside_of(machine);
  outside.ask_for_peers = [&](const std::string& name) { return openshift::ask_for_peers(api.reader(), name); };
  node::manage_node(machine, control_plane, metrics, {tasks::make_tasks(api, machine), serve_metrics}, outside,
                    options.strict);
}

// HyperShift's pod lasts for one update, and nothing scrapes it.
[[noreturn]] void run_hosted(const host::Machine& machine, engine::ControlPlane& control_plane,
                             const StartOptions& options) {
  node::wait_for_upstream_to_end(machine, control_plane);
  const auto lock = become_the_only_daemon(machine);
  hypershift::wait_for_record(machine.root(), control_plane);
  metrics::Metrics metrics;
  node::manage_node(machine, control_plane, metrics, {}, outside_of(machine), options.strict);
}

void serve(const host::Machine& machine, const Common& common, const StartOptions& options) {
  openshift::Api api(machine.root(), {.node_name = common.node_name, .kubeconfig = common.kubeconfig});
  log::info(fmt::format("mcd-agent " MCD_VERSION " {} node {}, {}", options.observe ? "observes" : "manages",
                        common.node_name, api.identities()));
  // Operators of 4.17 to 4.21 from before March 2026 have the kubelet probe their daemon's pod there.
  std::optional<metrics::Server> liveness;
  if (fsops::name_of(fsops::absolute(common.arguments.front())) == "machine-config-daemon" &&
      options.desired_configmap.empty()) {
    liveness.emplace("127.0.0.1:8798", "/health", [] { return ""; });
  }
  systemd::notify_ready();
  api.watch_node();
  const bool is_hosted = !options.desired_configmap.empty();
  const auto control_plane =
      is_hosted ? hypershift::make_control_plane(api, machine.root(), options.desired_configmap)
                : openshift::make_control_plane(api, common.payload_version,
                                                options.observe ? "mcd-agent-observer" : "machineconfigdaemon");
  try {
    if (is_hosted) run_hosted(machine, *control_plane, options);
    run_daemon(machine, api, *control_plane, options);
  } catch (const loop::Stopped&) {
    systemd::notify_stopping();
    log::info("stopping, as a signal asked");
    // Short, since a server that is frozen must not hold the exit up.
    control_plane->flush(500ms);
  }
}

// On a FIPS node only the host's own OpenSSL is certified, whatever the image has.
void take_hosts_libraries(const Common& common, const std::string& root_mount) {
  const fsops::Root host(root_mount);
  if (host.path() == "/" || !os::fips_enabled(host).value_or(false)) return;
  log::info("the node is in FIPS mode, so the agent starts again with the host's libraries");
  runtime::restart_inside(host, common.arguments);
}

store::Actor actor_of(const StartOptions& options) {
  if (!options.once_from.empty()) return store::local_command("start --once-from");
  // An observer writes nothing, not even to the trail.
  return {options.observe ? store::Actor::Role::unknown : store::Actor::Role::daemon};
}

}  // namespace

ExitCode run_start(const Common& common, const StartOptions& options) {
  // So that this program is not taken for upstream's where it is installed under that name.
  ::prctl(PR_SET_NAME, "mcd-agent");
  if (!options.desired_configmap.empty() && (options.observe || !options.once_from.empty())) {
    throw std::runtime_error("--desired-configmap cannot go with --observe or --once-from");
  }
  if (!options.desired_configmap.empty() && !options.desired_configmap.starts_with('/')) {
    throw std::runtime_error("--desired-configmap must be an absolute path in the host's root");
  }
  if (options.once_from.empty() && common.node_name.empty()) {
    throw std::runtime_error("node-name is required: pass --node-name, or set NODE_NAME");
  }
  if (options.observe && !options.once_from.empty()) {
    throw std::runtime_error("--observe changes nothing, so it cannot go with --once-from");
  }
  const bool is_inside_host = !runtime::own_root().empty();
  if (!is_inside_host && options.once_from.empty()) take_hosts_libraries(common, options.root_mount);
  const host::Machine machine(is_inside_host ? "/" : options.root_mount, "", actor_of(options));
  if (!options.once_from.empty()) {
    apply_once(machine, common, options);
    return exit_ok;
  }

  loop::defer_stop_signals();
  serve(machine, common, options);
  return exit_ok;
}

}  // namespace mcd::cli
