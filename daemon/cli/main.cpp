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

// As the kubelet makes a Node's name from a host's.
std::string node_name_of(std::string_view host) { return text::lowercase(text::trimmed(host)); }

ExitCode run_version(const Common&) {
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
    common_.arguments = {argv, argv + argc};
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      // The value of a flag that a command does not know pushes a good word aside.
      if (app_.get_subcommands().empty() || app_.remaining(true).empty()) refuse_stray_word();
      throw std::runtime_error(error.what() + std::string("; see `mcd-agent --help`"));
    }
    refuse_stray_word();
    if (once_ == !chosen_.empty()) {
      throw std::runtime_error("give either --once or one command; see `mcd-agent --help`");
    }
    const bool is_service = chosen_ == "start" || chosen_ == "firstboot-complete-machineconfig";
    refuse_local_command_as_plugin(argv[0]);
    if (is_service || chosen_ == "pool" || chosen_ == "finish-reboot")
      refuse_unused({"--root", "--config", "--sysroot"});
    if (chosen_ == "render" || chosen_ == "lint" || chosen_ == "log") refuse_unused({"--config", "--sysroot"});
    if (!once_ && chosen_ != "start") refuse_unused({"--node-name"});
    if (!common_.name.empty() && common_.config.empty() && lint_.base.empty() && start_.once_from.empty()) {
      throw std::runtime_error("--name picks a config from a file, so it needs --config, --base or --once-from");
    }
    take_defaults_from_environment();
    common_.node_name = node_name_of(common_.node_name);
    // Upstream's DaemonSet passes --v=2, and means debugging from 4.
    log::set_filter(secrets::without_credentials);
    log::configure(is_service ? log::Style::service : log::Style::command, verbosity_ >= 4);
    return once_ ? run_once(common_, validation_) : run_();
  }

 private:
  // A word that nothing else takes ends up among the paths of --once.
  void refuse_stray_word() const {
    if (once_ || validation_.paths.empty()) return;
    throw std::runtime_error((app_.get_subcommands().empty() ? "unknown command " : "this command does not take ") +
                             text::quoted(validation_.paths.front()) + "; see `mcd-agent --help`");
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
    if (once_ || chosen_ == "start") take(common_.kubeconfig, "--kubeconfig", "KUBECONFIG");
    if (chosen_ != "start") return;
    // The host service's own, which set-token writes. A pod has its service account.
    const auto own = paths::own_directory + "/kubeconfig";
    if (common_.kubeconfig.empty() && start_.root_mount == "/" && ::access(own.c_str(), F_OK) == 0) {
      common_.kubeconfig = own;
    }
    take(common_.node_name, "--node-name", "NODE_NAME");
    take(common_.node_name, "--node-name", "KUBELET_NODE_NAME");
  }

  // `oc mcd apply` would seem to mean the cluster.
  void refuse_local_command_as_plugin(std::string_view program) const {
    const bool is_for_workstations =
        chosen_ == "pool" || chosen_ == "diff" || chosen_ == "render" || chosen_ == "lint" || chosen_ == "version";
    if (!program.ends_with("kubectl-mcd") || is_for_workstations) return;
    throw std::runtime_error(
        "this command acts on this machine, so run it as mcd-agent; the plugin has pool, diff, render, lint and "
        "version");
  }

  // `options` are the command's own, if it has any.
  template <typename Run, typename... Options>
  CLI::App* add_command(const std::string& name, const std::string& purpose, const std::string& examples, Run* command,
                        const Options&... options) {
    return app_.add_subcommand(name, purpose)->footer("Examples:\n" + examples)->callback([=, this, &options...] {
      chosen_ = name;
      run_ = std::bind(command, std::cref(common_), std::cref(options)...);
    });
  }

  void add_output(CLI::App* command, std::initializer_list<const char*> forms = {"text", "json"}) {
    command
        ->add_option("-o,--output", common_.output,
                     std::string("The form of the result (default: ") + *forms.begin() + ")")
        ->check(CLI::IsMember(forms));
  }

  static CLI::Option* add_show_secrets(CLI::App* command, bool& are_shown) {
    return command->add_flag("--show-secrets", are_shown, "Also print the contents that are secret");
  }

  void add_name(CLI::App* command, const std::string& file) {
    command->add_option("--name", common_.name, "The config to take, when " + file + " holds several")
        ->type_name("NAME");
  }

  // Options that stand before or after the command.
  void add_local_options(CLI::App* command) {
    command->add_option("--root", common_.root, "The directory that stands for / (default: /)")->type_name("DIR");
    command
        ->add_option("--config", common_.config,
                     "A MachineConfig or Ignition config; - is standard input (default: the root's currentconfig)")
        ->type_name("FILE");
    add_name(command, "--config");
    command->add_option("--sysroot", common_.sysroot, "An offline ostree sysroot")->type_name("DIR");
    add_output(command);
    command->add_option("--lock-timeout", common_.lock_timeout, "How long to wait for another agent (default: 60)")
        ->type_name("SECONDS");
  }

  template <typename... Arguments>
  CLI::App* add_local_command(const Arguments&... arguments) {
    auto* command = add_command(arguments...);
    add_local_options(command);
    return command;
  }

  static void add_policy(CLI::App* command, std::string& file) {
    command->add_option("--policy", file, "A MachineConfiguration with a node disruption policy")->type_name("FILE");
  }

  static CLI::Option* add_pool_name(CLI::App* command, std::string& pool) {
    return command->add_option("--pool", pool, "The MachineConfigPool whose MachineConfigs count")->type_name("NAME");
  }

  // For the commands that take a change to a config.
  static void add_change_options(CLI::App* command, local::Changes& changes) {
    add_policy(command, changes.policy);
    command->add_option("--with", changes.with, "MachineConfigs to merge over the config; repeatable")
        ->type_name("PATH");
    add_pool_name(command, changes.pool);
    command->add_flag("--force", changes.force, "Also a config that is not whole, or that the root cannot carry out");
  }

  static void add_update_options(CLI::App* command, local::Changes& changes) {
    add_change_options(command, changes);
    command->add_flag("--build-in-secrets", changes.build_in_secrets,
                      "Let an OS image get a pull secret or a private key");
  }

  static void add_reboot(CLI::App* command, bool& reboots) {
    command->add_flag("--reboot", reboots, "Reboot if the update needs it");
  }

  void add_common_options() {
    app_.add_option("-v,--v", verbosity_, "Log level; 4 and above adds debugging");
    app_.add_option("--payload-version", common_.payload_version, "The release whose feature gates apply")
        ->envname("RELEASE_VERSION");
  }

  void add_once() {
    auto* once = app_.add_flag("--once", once_, "Report every difference between the node and a config; write nothing");
    add_show_secrets(&app_, validation_.show_secrets)
        ->needs(app_.add_flag("--diff", validation_.diff, "Add a unified diff of each drifted file")->needs(once));
    app_.add_option("PATH", validation_.paths, "With --once: only these paths, and those beneath them");
    add_local_options(&app_);
    app_.add_flag("--partial", validation_.partial, "With --once: --root is a copy of some files, such as a sosreport")
        ->needs(once)
        ->needs("--root")
        ->excludes("--sysroot");
    app_.add_option("--node-name", common_.node_name,
                    "With --once: validate against this node's config in the cluster");
    app_.add_option("--kubeconfig", common_.kubeconfig, "With --node-name: the credentials (default: $KUBECONFIG)")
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
        add_local_command("plan", "Show what an apply would change, and what it would need",
                          "  mcd-agent plan --config rendered.yaml\n  mcd-agent plan --with chrony.yaml\n"
                          "  mcd-agent plan --config rendered.yaml --policy machineconfiguration.yaml",
                          run_plan, plan_),
        plan_);

    auto* diff = add_command("diff", "Compare two configs, with no node, and show what the update would need",
                             "  mcd-agent diff rendered-old.yaml rendered-new.yaml\n"
                             "  mcd-agent diff mcs.yaml --name rendered-worker-1234 --name rendered-worker-5678\n"
                             "  mcd-agent diff rendered.yaml --with mcs/ --stat\n"
                             "  mcd-agent diff old/mcs/ mcs/ --pool worker --fail-on reboot\n"
                             "  mcd-agent diff --against origin/main . --fail-on reboot --output markdown\n"
                             "  oc get mc rendered-master-1234 -o yaml |\n"
                             "    mcd-agent diff /etc/mcs-machine-config-content.json -",
                             run_diff, diff_);
    diff->add_option("CONFIG", diff_.configs, "The old config or folder, then the new; - is standard input")
        ->expected(1, 2)
        ->required();
    diff->add_option("--name", diff_.names, "The config to take from a List; twice for the old and the new")
        ->type_name("NAME")
        ->allow_extra_args(false);
    diff->add_option("--against", diff_.against, "The git revision to compare a path of the work tree with")
        ->type_name("REF");
    diff->add_option("--trust", diff_.trusted, "Pass what cannot be evaluated at or beneath this path; repeatable")
        ->type_name("PATH")
        ->allow_extra_args(false);
    diff->add_option("--daemon", diff_.daemon, "The daemon that --fail-on asks about (default: both)")
        ->check(CLI::IsMember({"mcd-agent", "machine-config-daemon"}));
    add_output(diff, {"text", "json", "markdown"});
    add_change_options(diff, diff_.changes);
    diff->add_flag("--stat", diff_.stat, "A line for each change, without contents");
    diff->add_option("--fail-on", diff_.fail_on, "What makes the exit code 1 (default: change)")
        ->check(CLI::IsMember({"reboot", "drain", "change"}));
    add_show_secrets(diff, diff_.show_secrets);

    auto* show =
        add_local_command("show", "Print the decoded content that the config wants at a path",
                          "  mcd-agent show /etc/chrony.conf\n"
                          "  mcd-agent show /var/lib/kubelet/config.json --config rendered.yaml --show-secrets",
                          run_show, show_);
    show->add_option("PATH", show_.path, "An absolute path on the node")->required();
    add_show_secrets(show, show_.show_secrets);

    add_local_command("status", "Report the node's config, last result and unfinished work",
                      "  mcd-agent status\n  mcd-agent status --output json | jq -r .current.controllerVersion",
                      run_status);
    auto* doctor =
        add_local_command("doctor", "Check for the known ways in which a node gets stuck, each with its remedy",
                          "  mcd-agent doctor\n  mcd-agent doctor --bundle /var/tmp/node.tar.gz\n"
                          "  oc get mc rendered-worker-1234 -o yaml | mcd-agent doctor --config -",
                          run_doctor, doctor_);
    auto* bundle = doctor->add_option(
        "--bundle", doctor_.bundle,
        "Also write findings and state, with no file's content, to a new archive; - is standard output");
    doctor->add_flag("--with-contents", doctor_.with_contents, "Add diffs, messages and logs to the bundle")
        ->needs(bundle->type_name("FILE.tar.gz"));
  }

  void add_log() {
    auto* command = add_command("log", "List the node's applies, repairs, rollbacks, trials and drift",
                                "  mcd-agent log --since 12h\n  mcd-agent log --diff /etc/chrony.conf\n"
                                "  mcd-agent log --kind apply,rollback -n 5 --output json",
                                run_log, log_);
    command->add_option("PATH", log_.paths, "Only entries about these paths, and those beneath them");
    command->add_option("--root", common_.root, "The directory that stands for / (default: /)")->type_name("DIR");
    add_output(command);
    command->add_option("--since", log_.since, "Only from this age, as in 12h, or this date or time in UTC")
        ->type_name("WHEN");
    command->add_flag("-b,--boot", log_.this_boot, "Only this boot");
    command
        ->add_option("--kind", log_.kinds,
                     "Only apply, repair, rollback, reboot, trial, recovery, drift or state; repeatable")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("KIND");
    command->add_option("-n,--last", log_.last, "Only the newest entries")
        ->check(CLI::Range(1, 1'000'000).description(""))
        ->type_name("COUNT");
    add_show_secrets(command, log_.show_secrets)
        ->needs(command->add_flag("--diff", log_.diff, "Add a unified diff of each kept edit"));
  }

  void add_changing_commands() {
    auto* apply = add_local_command("apply", "Bring the node to a config, as one transaction",
                                    "  mcd-agent apply --config rendered.yaml --reboot\n"
                                    "  mcd-agent apply --root /mnt/node --config config.ign\n"
                                    "  mcd-agent apply --with chrony.yaml",
                                    run_apply, apply_);
    add_update_options(apply, apply_.changes);
    add_reboot(apply, apply_.reboot);
    apply->add_flag("--retry", apply_.retry, "Also a config that has failed its trial");
    apply->add_flag("--now", apply_.now, "Also restart or reboot outside every window");

    auto* repair =
        add_local_command("repair", "Put drifted paths right, with no restart or reboot",
                          "  mcd-agent repair --dry-run\n  mcd-agent repair /etc/chrony.conf", run_repair, repair_);
    repair->add_option("PATH", repair_.paths, "Only these paths, and those beneath them");
    repair->add_flag("--dry-run", repair_.dry_run, "Show what would change, and write nothing");

    auto* rollback =
        add_local_command("rollback", "Go back to the previous config, the OS included",
                          "  mcd-agent rollback\n  mcd-agent rollback --force --reboot", run_rollback, rollback_);
    rollback->add_flag("--force", rollback_.force, "Also on a node that a cluster manages");
    add_policy(rollback, rollback_.policy);
    add_reboot(rollback, rollback_.reboot);

    auto* recover = add_local_command("recover", "Finish or undo an interrupted update", "  mcd-agent recover",
                                      run_recover, recover_);
    recover->add_flag("--abandon", recover_.abandon, "Set aside a journal that cannot be recovered; apply must follow");
    recover->add_flag("--skip-os", recover_.skip_os,
                      "For early boot: leave what is pending for later, and fail only on a mix of two configs");
    add_reboot(recover, recover_.reboot);

    add_local_command("judge", "Watch the update on trial, and go back, with a reboot if need be, if it fails",
                      "  mcd-agent judge\n  mcd-agent judge --accept", run_judge, judge_)
        ->add_flag("--accept", judge_.accept, "End the trial as passed, however the node fares");

    add_command("finish-reboot", "For the shutdown: the last step of a soft reboot or a kexec",
                "  mcd-agent finish-reboot", run_finish_reboot);
  }

  void add_fragment_commands() {
    const char* paths = "Files and folders of MachineConfigs; - is standard input";
    auto* render = add_command("render", "Merge a pool's MachineConfigs, as the render controller does",
                               "  mcd-agent render mcs/ --pool worker\n"
                               "  oc get mc,mcp -o yaml | mcd-agent render - --pool infra --output json",
                               run_render, render_);
    render->add_option("PATH", render_.paths, paths)->required();
    add_pool_name(render, render_.pool)->required();
    add_output(render, {"yaml", "json"});

    auto* lint = add_command("lint", "Report every problem in MachineConfigs, with its file and line",
                             "  mcd-agent lint mcs/\n"
                             "  mcd-agent lint mcs/ --base rendered.yaml --strict --output sarif",
                             run_lint, lint_);
    lint->add_option("PATH", lint_.paths, paths)->required();
    lint->add_option("--base", lint_.base, "The pool's rendered config, to check the MachineConfigs as a change to it")
        ->type_name("FILE");
    add_name(lint, "--base");
    add_pool_name(lint, lint_.pool);
    add_policy(lint, lint_.policy);
    lint->add_option("--ignore", lint_.ignored, "A rule whose warnings and notes to leave out; repeatable")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("RULE");
    lint->add_flag("--strict", lint_.strict, "Exit 1 for warnings too");
    add_output(lint, {"text", "json", "sarif"});
  }

  void add_pool() {
    auto* pool =
        add_command("pool", "From a workstation: say what each pool is doing, and what holds it up",
                    "  mcd-agent pool\n  oc mcd pool worker --context production --output json", run_pool, pool_);
    pool->add_option("NAME", pool_.name, "Only this MachineConfigPool");
    pool->add_option("--kubeconfig", common_.kubeconfig, "The credentials (default: $KUBECONFIG, else ~/.kube/config)")
        ->type_name("FILE");
    pool->add_option("--context", pool_.contexts, "The kubeconfig's context (default: the current one); repeatable")
        ->allow_extra_args(false)
        ->type_name("NAME");
    pool->add_option("--release", pool_.release, "Say what would stop an upgrade to this version of OpenShift")
        ->type_name("VERSION");
    add_output(pool);
  }

  static void add_root_mount(CLI::App* command, std::string& root) {
    command->add_option("--root-mount", root, "Where the host's root is (default: /rootfs)")->type_name("DIR");
  }

  void add_upstream_commands() {
    auto* start = add_command("start", "Run as the node's daemon in a cluster",
                              "  mcd-agent start --node-name worker-1\n"
                              "  mcd-agent start --root-mount / --once-from config.ign --skip-reboot",
                              run_start, start_);
    add_root_mount(start, start_.root_mount);
    start->add_option("--node-name", common_.node_name, "This node's name (default: $NODE_NAME)");
    start->add_option("--kubeconfig", common_.kubeconfig,
                      "Credentials for reading (default: $KUBECONFIG, else the pod's)");
    start->add_option("--metrics-url", start_.metrics_url,
                      "Where to serve metrics (default: 127.0.0.1:8797, or 127.0.0.1:8799 with --observe)");
    start->add_flag("--kubelet-healthz-enabled", start_.kubelet_healthz_enabled,
                    "Probe the kubelet; =false turns it off");
    start->add_option("--kubelet-healthz-endpoint", start_.kubelet_healthz_endpoint, "The kubelet's health URL");
    start->add_option("--once-from", start_.once_from, "Apply this file or URL with no cluster, then reboot");
    add_name(start, "--once-from");
    start->add_flag("--skip-reboot", start_.skip_reboot, "With --once-from: do not reboot");
    start->add_flag("--strict", start_.strict, "Degrade also for differences that upstream ignores");
    start->add_flag("--observe", start_.observe,
                    "Run beside upstream: change nothing, and report by events and metrics");
    start->add_option("--desired-configmap", start_.desired_configmap,
                      "HyperShift's mounted ConfigMap, as a directory in the host's root");
    for (const char* unused : {"--tls-cipher-suites", "--tls-min-version"}) {
      start->add_option(unused, "Accepted and unused, as in upstream: metrics are plain HTTP")
          ->expected(0, 1)
          ->take_all();
    }

    auto* firstboot =
        add_command("firstboot-complete-machineconfig", "Bring a new node's OS to its first config",
                    "  mcd-agent firstboot-complete-machineconfig --root-mount /", run_firstboot, firstboot_);
    add_root_mount(firstboot, firstboot_.root_mount);
    firstboot->add_flag("--persist-nics", firstboot_.persist_nics, "Only pin the network interfaces' names");
    firstboot->add_option("--machineconfig-file", firstboot_.machineconfig_file,
                          "In the host's root (default: /etc/ignition-machine-config-encapsulated.json)");

    add_command("version", "Print the version", "  mcd-agent version", run_version);
  }

  CLI::App app_{"Compares a node with a MachineConfig, and applies it all or not at all.", "mcd-agent"};
  std::string chosen_;  // The command's name.
  std::function<ExitCode()> run_;
  bool once_ = false;
  int verbosity_ = 0;
  Common common_;
  OnceOptions validation_;
  local::Changes plan_;
  DiffOptions diff_;
  ShowOptions show_;
  DoctorOptions doctor_;
  LogOptions log_;
  ApplyOptions apply_;
  RepairOptions repair_;
  RollbackOptions rollback_;
  RecoverOptions recover_;
  JudgeOptions judge_;
  RenderOptions render_;
  LintOptions lint_;
  PoolOptions pool_;
  StartOptions start_;
  FirstBootOptions firstboot_;
};

}  // namespace
}  // namespace mcd::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // A parent that ignores it would leave no status to wait for.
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
