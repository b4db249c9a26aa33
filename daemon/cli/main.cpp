#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <span>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/loop.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/credentials.hpp"

namespace mcd::cli {
namespace {

using Run = ExitCode (*)(const Options&);

// As the kubelet makes a Node's name from a host's.
std::string node_name_of(std::string_view host) { return text::lowercase(text::trimmed(host)); }

ExitCode run_version(const Options&) {
  print_line("MachineConfigDaemon " MCD_VERSION "-mcd-agent");
  return exit_ok;
}

// Setting up the commands would be a fifth of the work of --once. It needs them only to list them in its help, or to
// refuse a word that names one.
bool may_need_commands(std::span<char*> arguments) {
  const auto may_concern_commands = [](std::string_view word) {
    const bool is_flag_or_path = word.starts_with("--") || word.find_first_of("/.") != std::string_view::npos;
    return !is_flag_or_path || word.starts_with("--help") || word.starts_with("-h");
  };
  return arguments.size() < 2 || std::string_view(arguments[1]) != "--once" ||
         std::ranges::any_of(arguments.subspan(2), may_concern_commands);
}

class CommandLine {
 public:
  explicit CommandLine(bool with_commands) {
    app_.require_subcommand(0, 1)->fallthrough();
    app_.set_version_flag("--version", "mcd-agent " MCD_VERSION);
    app_.get_formatter()->column_width(34);
    add_common_options();
    add_once();
    if (!with_commands) return;
    add_inspecting_commands();
    add_log();
    add_changing_commands();
    add_fragment_commands();
    add_pool();
    add_upstream_commands();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      refuse_stray_word();
      throw std::runtime_error(error.what() + std::string("; see `mcd-agent --help`"));
    }
    refuse_stray_word();
    if (once_ == (chosen_ != nullptr)) {
      throw std::runtime_error("give either --once or one command; see `mcd-agent --help`");
    }
    const bool is_service = chosen_ == run_start || chosen_ == run_firstboot;
    refuse_local_command_as_plugin(argv[0]);
    if (is_service || chosen_ == run_pool) refuse_unused({"--root", "--config", "--sysroot"});
    if (chosen_ == run_render || chosen_ == run_lint || chosen_ == run_log) refuse_unused({"--config", "--sysroot"});
    if (!once_ && chosen_ != run_start) refuse_unused({"--node-name"});
    if (!options_.name.empty() && options_.config.empty() && options_.base.empty() && options_.once_from.empty()) {
      throw std::runtime_error("--name picks a config from a file, so it needs --config, --base or --once-from");
    }
    if (once_) options_.operands = words_;
    take_defaults_from_environment();
    options_.node_name = node_name_of(options_.node_name);
    // Upstream's DaemonSet passes --v=2, and means debugging from 4.
    log::set_filter(secrets::without_credentials);
    log::configure(is_service ? log::Style::service : log::Style::command, options_.verbosity >= 4);
    return (once_ ? run_once : chosen_)(options_);
  }

 private:
  // A word that nothing else takes ends up among the paths of --once.
  void refuse_stray_word() const {
    if (once_ || words_.empty()) return;
    throw std::runtime_error((app_.get_subcommands().empty() ? "unknown command " : "this command does not take ") +
                             text::quoted(words_.front()) + "; see `mcd-agent --help`");
  }

  // A command passes flags that it does not know up to --once's. Ignoring one could act on the wrong node or root.
  void refuse_unused(std::initializer_list<const char*> flags) const {
    for (const char* flag : flags) {
      if (app_.count(flag) > 0) {
        throw std::runtime_error(std::string("this command does not take ") + flag + "; see `mcd-agent --help`");
      }
    }
  }

  // CLI11 would also read the variables of the commands that were not chosen, and let them override a flag.
  void take_defaults_from_environment() {
    const auto take = [&](std::string& option, const char* flag, const char* variable) {
      const auto& command = once_ ? app_ : *app_.get_subcommand("start");
      const char* value = std::getenv(variable);
      if (value != nullptr && option.empty() && command.count(flag) == 0) option = value;
    };
    if (once_ || chosen_ == run_start) take(options_.kubeconfig, "--kubeconfig", "KUBECONFIG");
    if (chosen_ != run_start) return;
    // The host service's own, which set-token writes. A pod has its service account.
    const auto own = paths::own_directory + "/kubeconfig";
    if (options_.kubeconfig.empty() && options_.root_mount == "/" && ::access(own.c_str(), F_OK) == 0) {
      options_.kubeconfig = own;
    }
    take(options_.node_name, "--node-name", "NODE_NAME");
    take(options_.node_name, "--node-name", "KUBELET_NODE_NAME");
  }

  // `oc mcd apply` would seem to mean the cluster.
  void refuse_local_command_as_plugin(std::string_view program) const {
    const bool is_for_workstations = chosen_ == run_pool || chosen_ == run_diff || chosen_ == run_render ||
                                     chosen_ == run_lint || chosen_ == run_version;
    if (!program.ends_with("kubectl-mcd") || is_for_workstations) return;
    throw std::runtime_error(
        "this command acts on this machine, so run it as mcd-agent; the plugin has pool, diff, render, lint and "
        "version");
  }

  CLI::App* add_command(const std::string& name, const std::string& purpose, Run command, const std::string& examples) {
    return app_.add_subcommand(name, purpose)->footer("Examples:\n" + examples)->callback([this, command] {
      chosen_ = command;
    });
  }

  void add_output(CLI::App* command, std::initializer_list<const char*> forms = {"text", "json"}) {
    command
        ->add_option("-o,--output", options_.output,
                     std::string("The form of the result (default: ") + *forms.begin() + ")")
        ->check(CLI::IsMember(forms));
  }

  CLI::Option* add_show_secrets(CLI::App* command) {
    return command->add_flag("--show-secrets", options_.show_secrets, "Also print the contents that are secret");
  }

  void add_name(CLI::App* command, const std::string& file) {
    command->add_option("--name", options_.name, "The config to take, when " + file + " holds several")
        ->type_name("NAME");
  }

  // Options that stand before or after the command.
  void add_local_options(CLI::App* command) {
    command->add_option("--root", options_.root, "The directory that stands for / (default: /)")->type_name("DIR");
    command
        ->add_option("--config", options_.config,
                     "A MachineConfig or Ignition config; - is standard input (default: the root's currentconfig)")
        ->type_name("FILE");
    add_name(command, "--config");
    command->add_option("--sysroot", options_.sysroot, "An offline ostree sysroot")->type_name("DIR");
    add_output(command);
    command->add_option("--lock-timeout", options_.lock_timeout, "How long to wait for another agent (default: 60)")
        ->type_name("SECONDS");
  }

  CLI::App* add_local_command(const std::string& name, const std::string& purpose, Run run_command,
                              const std::string& examples) {
    auto* command = add_command(name, purpose, run_command, examples);
    add_local_options(command);
    return command;
  }

  void add_policy(CLI::App* command) {
    command->add_option("--policy", options_.policy, "A MachineConfiguration with a node disruption policy")
        ->type_name("FILE");
  }

  CLI::Option* add_pool_name(CLI::App* command) {
    return command->add_option("--pool", options_.pool, "The MachineConfigPool whose MachineConfigs count")
        ->type_name("NAME");
  }

  // For the commands that take a change to a config.
  void add_change_options(CLI::App* command) {
    add_policy(command);
    command->add_option("--with", options_.with, "MachineConfigs to merge over the config; repeatable")
        ->type_name("PATH");
    add_pool_name(command);
    command->add_flag("--force", options_.force, "Also a config that is not whole, or that the root cannot carry out");
  }

  void add_update_options(CLI::App* command) {
    add_change_options(command);
    command->add_flag("--build-in-secrets", options_.build_in_secrets,
                      "Let an OS image get a pull secret or a private key");
  }

  void add_reboot(CLI::App* command) {
    command->add_flag("--reboot", options_.reboot, "Reboot if the update needs it");
  }

  void add_common_options() {
    app_.add_option("-v,--v", options_.verbosity, "Log level; 4 and above adds debugging");
    app_.add_option("--payload-version", options_.payload_version, "The release whose feature gates apply")
        ->envname("RELEASE_VERSION");
  }

  void add_once() {
    auto* once = app_.add_flag("--once", once_, "Report every difference between the node and a config; write nothing");
    add_show_secrets(&app_)->needs(
        app_.add_flag("--diff", options_.diff, "Add a unified diff of each drifted file")->needs(once));
    app_.add_option("PATH", words_, "With --once: only these paths, and those beneath them");
    add_local_options(&app_);
    app_.add_flag("--partial", options_.partial, "With --once: --root is a copy of some files, such as a sosreport")
        ->needs(once)
        ->needs("--root")
        ->excludes("--sysroot");
    app_.add_option("--node-name", options_.node_name,
                    "With --once: validate against this node's config in the cluster");
    app_.add_option("--kubeconfig", options_.kubeconfig, "With --node-name: the credentials (default: $KUBECONFIG)")
        ->type_name("FILE");
    app_.footer(
        "Exit codes: 0 done or no difference, 1 differences or not healthy, 2 error.\n\n"
        "Examples:\n"
        "  mcd-agent --once\n"
        "  mcd-agent --once --diff /etc/chrony.conf /etc/crio\n"
        "  mcd-agent --once --partial --root sosreport-worker-1 --config mcs.yaml --name rendered-worker-1234\n"
        "  mcd-agent --once --root /mnt/node --config rendered.yaml --output json\n"
        "  oc get mc rendered-worker-1234 -o yaml | mcd-agent --once --config -");
  }

  void add_inspecting_commands() {
    add_update_options(
        add_local_command("plan", "Show what an apply would change, and what it would need", run_plan,
                          "  mcd-agent plan --config rendered.yaml\n  mcd-agent plan --with chrony.yaml\n"
                          "  mcd-agent plan --config rendered.yaml --policy machineconfiguration.yaml"));

    auto* diff = add_command("diff", "Compare two configs, with no node, and show what the update would need", run_diff,
                             "  mcd-agent diff rendered-old.yaml rendered-new.yaml\n"
                             "  mcd-agent diff mcs.yaml --name rendered-worker-1234 --name rendered-worker-5678\n"
                             "  mcd-agent diff rendered.yaml --with mcs/ --stat\n"
                             "  mcd-agent diff old/mcs/ mcs/ --pool worker --fail-on reboot\n"
                             "  oc get mc rendered-master-1234 -o yaml |\n"
                             "    mcd-agent diff /etc/mcs-machine-config-content.json -");
    diff->add_option("CONFIG", options_.operands, "The old config or folder, then the new; - is standard input")
        ->expected(1, 2)
        ->required();
    diff->add_option("--name", options_.names, "The config to take from a List; twice for the old and the new")
        ->type_name("NAME")
        ->allow_extra_args(false);
    add_output(diff);
    add_change_options(diff);
    diff->add_flag("--stat", options_.stat, "A line for each change, without contents");
    diff->add_option("--fail-on", options_.fail_on, "What makes the exit code 1 (default: change)")
        ->check(CLI::IsMember({"reboot", "drain", "change"}));
    add_show_secrets(diff);

    auto* show =
        add_local_command("show", "Print the decoded content that the config wants at a path", run_show,
                          "  mcd-agent show /etc/chrony.conf\n"
                          "  mcd-agent show /var/lib/kubelet/config.json --config rendered.yaml --show-secrets");
    show->add_option("PATH", options_.operands, "An absolute path on the node")->expected(1)->required();
    add_show_secrets(show);

    add_local_command("status", "Report the node's config, last result and unfinished work", run_status,
                      "  mcd-agent status\n  mcd-agent status --output json | jq -r .current.controllerVersion");
    auto* doctor = add_local_command(
        "doctor", "Check for the known ways in which a node gets stuck, each with its remedy", run_doctor,
        "  mcd-agent doctor\n  mcd-agent doctor --bundle /var/tmp/node.tar.gz\n"
        "  oc get mc rendered-worker-1234 -o yaml | mcd-agent doctor --config -");
    auto* bundle = doctor->add_option(
        "--bundle", options_.bundle,
        "Also write findings and state, with no file's content, to a new archive; - is standard output");
    doctor->add_flag("--with-contents", options_.with_contents, "Add diffs, messages and logs to the bundle")
        ->needs(bundle->type_name("FILE.tar.gz"));
  }

  void add_log() {
    auto* command = add_command("log", "List the node's applies, repairs, rollbacks, trials and drift", run_log,
                                "  mcd-agent log --since 12h\n  mcd-agent log --diff /etc/chrony.conf\n"
                                "  mcd-agent log --kind apply,rollback -n 5 --output json");
    command->add_option("PATH", options_.operands, "Only entries about these paths, and those beneath them");
    command->add_option("--root", options_.root, "The directory that stands for / (default: /)")->type_name("DIR");
    add_output(command);
    command->add_option("--since", options_.since, "Only from this age, as in 12h, or this date or time in UTC")
        ->type_name("WHEN");
    command->add_flag("-b,--boot", options_.this_boot, "Only this boot");
    command
        ->add_option("--kind", options_.kinds,
                     "Only apply, repair, rollback, trial, recovery, drift or state; repeatable")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("KIND");
    command->add_option("-n,--last", options_.last, "Only the newest entries")
        ->check(CLI::Range(1, 1'000'000).description(""))
        ->type_name("COUNT");
    add_show_secrets(command)->needs(
        command->add_flag("--diff", options_.diff, "Add a unified diff of each kept edit"));
  }

  void add_changing_commands() {
    auto* apply = add_local_command("apply", "Bring the node to a config, as one transaction", run_apply,
                                    "  mcd-agent apply --config rendered.yaml --reboot\n"
                                    "  mcd-agent apply --root /mnt/node --config config.ign\n"
                                    "  mcd-agent apply --with chrony.yaml");
    add_update_options(apply);
    add_reboot(apply);
    apply->add_flag("--retry", options_.retry, "Also a config that has failed its trial");

    auto* repair = add_local_command("repair", "Put drifted paths right, with no restart or reboot", run_repair,
                                     "  mcd-agent repair --dry-run\n  mcd-agent repair /etc/chrony.conf");
    repair->add_option("PATH", options_.operands, "Only these paths, and those beneath them");
    repair->add_flag("--dry-run", options_.dry_run, "Show what would change, and write nothing");

    auto* rollback = add_local_command("rollback", "Go back to the previous config, the OS included", run_rollback,
                                       "  mcd-agent rollback\n  mcd-agent rollback --force --reboot");
    rollback->add_flag("--force", options_.force, "Also on a node that a cluster manages");
    add_policy(rollback);
    add_reboot(rollback);

    auto* recover =
        add_local_command("recover", "Finish or undo an interrupted update", run_recover, "  mcd-agent recover");
    recover->add_flag("--abandon", options_.abandon, "Set aside a journal that cannot be recovered; apply must follow");
    recover->add_flag("--skip-os", options_.skip_os,
                      "For early boot: leave what is pending for later, and fail only on a mix of two configs");
    add_reboot(recover);

    add_local_command("judge", "Watch the update on trial, and go back, with a reboot if need be, if it fails",
                      run_judge, "  mcd-agent judge");
  }

  void add_fragment_commands() {
    const char* paths = "Files and folders of MachineConfigs; - is standard input";
    auto* render = add_command("render", "Merge a pool's MachineConfigs, as the render controller does", run_render,
                               "  mcd-agent render mcs/ --pool worker\n"
                               "  oc get mc,mcp -o yaml | mcd-agent render - --pool infra --output json");
    render->add_option("PATH", options_.operands, paths)->required();
    add_pool_name(render)->required();
    add_output(render, {"yaml", "json"});

    auto* lint = add_command("lint", "Report every problem in MachineConfigs, with its file and line", run_lint,
                             "  mcd-agent lint mcs/\n"
                             "  mcd-agent lint mcs/ --base rendered.yaml --strict --output sarif");
    lint->add_option("PATH", options_.operands, paths)->required();
    lint->add_option("--base", options_.base,
                     "The pool's rendered config, to check the MachineConfigs as a change to it")
        ->type_name("FILE");
    add_name(lint, "--base");
    add_pool_name(lint);
    add_policy(lint);
    lint->add_flag("--strict", options_.strict, "Exit 1 for warnings too");
    add_output(lint, {"text", "json", "sarif"});
  }

  void add_pool() {
    auto* pool = add_command("pool", "From a workstation: say what each pool is doing, and what holds it up", run_pool,
                             "  mcd-agent pool\n  oc mcd pool worker --context production --output json");
    pool->add_option("NAME", options_.operands, "Only this MachineConfigPool")->expected(1);
    pool->add_option("--kubeconfig", options_.kubeconfig, "The credentials (default: $KUBECONFIG, else ~/.kube/config)")
        ->type_name("FILE");
    pool->add_option("--context", options_.context, "The kubeconfig's context (default: the current one)")
        ->type_name("NAME");
    add_output(pool);
  }

  void add_root_mount(CLI::App* command) {
    command->add_option("--root-mount", options_.root_mount, "Where the host's root is (default: /rootfs)")
        ->type_name("DIR");
  }

  void add_upstream_commands() {
    auto* start = add_command("start", "Run as the node's daemon in a cluster", run_start,
                              "  mcd-agent start --node-name worker-1\n"
                              "  mcd-agent start --root-mount / --once-from config.ign --skip-reboot");
    add_root_mount(start);
    start->add_option("--node-name", options_.node_name, "This node's name (default: $NODE_NAME)");
    start->add_option("--kubeconfig", options_.kubeconfig,
                      "Credentials for reading (default: $KUBECONFIG, else the pod's)");
    start->add_option("--metrics-url", options_.metrics_url,
                      "Where to serve metrics (default: 127.0.0.1:8797, or 127.0.0.1:8798 with --observe)");
    start->add_flag("--kubelet-healthz-enabled", options_.kubelet_healthz_enabled,
                    "Probe the kubelet; =false turns it off");
    start->add_option("--kubelet-healthz-endpoint", options_.kubelet_healthz_endpoint, "The kubelet's health URL");
    start->add_option("--once-from", options_.once_from, "Apply this file or URL with no cluster, then reboot");
    add_name(start, "--once-from");
    start->add_flag("--skip-reboot", options_.skip_reboot, "With --once-from: do not reboot");
    start->add_flag("--strict", options_.strict, "Degrade also for differences that upstream ignores");
    start->add_flag("--observe", options_.observe,
                    "Run beside upstream: change nothing, and report by events and metrics");
    start->add_option("--desired-configmap", options_.desired_configmap,
                      "HyperShift's mounted ConfigMap, as a directory in the host's root");
    for (const char* unused : {"--tls-cipher-suites", "--tls-min-version"}) {
      start->add_option(unused, "Accepted and unused, as in upstream: metrics are plain HTTP")
          ->expected(0, 1)
          ->take_all();
    }

    auto* firstboot = add_command("firstboot-complete-machineconfig", "Bring a new node's OS to its first config",
                                  run_firstboot, "  mcd-agent firstboot-complete-machineconfig --root-mount /");
    add_root_mount(firstboot);
    firstboot->add_flag("--persist-nics", options_.persist_nics, "Only pin the network interfaces' names");
    firstboot->add_option("--machineconfig-file", options_.machineconfig_file,
                          "In the host's root (default: /etc/ignition-machine-config-encapsulated.json)");

    add_command("version", "Print the version", run_version, "  mcd-agent version");
  }

  CLI::App app_{"Compares a node with a MachineConfig, and applies it all or not at all.", "mcd-agent"};
  Options options_;
  std::vector<std::string> words_;
  bool once_ = false;
  Run chosen_ = nullptr;
};

}  // namespace
}  // namespace mcd::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  ::umask(022);
  try {
    return mcd::cli::CommandLine(mcd::cli::may_need_commands({argv, argv + argc})).run(argc, argv);
  } catch (const mcd::loop::Stopped&) {
    mcd::log::error("stopped by a signal");
  } catch (const std::bad_alloc&) {
    mcd::log::error("out of memory");
  } catch (const std::exception& error) {
    mcd::log::error(error.what());
  }
  return mcd::cli::exit_error;
}
