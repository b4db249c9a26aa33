#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "daemon/sources/local/changes.hpp"

// Each command has a file, its own options, and one report, from which both its text and its JSON come. It prints that
// and returns the exit code. An exception means exit_error.
namespace mcd::cli {

// These keep their meaning in every release.
enum ExitCode { exit_ok = 0, exit_differs = 1, exit_error = 2 };

// The flags that may also stand before the command.
struct Common {
  std::string root = "/";
  std::string sysroot;
  std::string config;
  std::string name;  // Of the config, in a List.
  std::string output = "text";
  unsigned lock_timeout = 60;
  std::string node_name;
  std::string kubeconfig;
  std::string payload_version;
  std::vector<std::string> arguments;  // The command line, with the program's name.

  bool wants_json() const { return output == "json"; }
  std::chrono::seconds patience() const { return std::chrono::seconds(lock_timeout); }
};

using Paths = std::vector<std::string>;

struct OnceOptions {
  Paths paths;
  bool diff = false;
  bool show_secrets = false;
  bool partial = false;
};
struct DiffOptions {
  Paths configs;
  std::vector<std::string> names;
  local::Changes changes;
  std::string against;
  Paths trusted;
  std::string fail_on;
  std::string daemon;
  bool stat = false;
  bool show_secrets = false;
};
struct RenderOptions {
  Paths paths;
  std::string pool;
};
struct LintOptions {
  Paths paths;
  std::string base;
  std::string pool;
  std::string policy;
  std::vector<std::string> ignored;
  bool strict = false;
};
struct ShowOptions {
  std::string path;
  bool show_secrets = false;
};
struct DoctorOptions {
  std::string bundle;
  bool with_contents = false;
};
struct LogOptions {
  Paths paths;
  std::string since;
  std::vector<std::string> kinds;
  int last = 0;
  bool this_boot = false;
  bool diff = false;
  bool show_secrets = false;
};
struct PoolOptions {
  std::string name;
  std::vector<std::string> contexts;
  std::string release;
};
struct ApplyOptions {
  local::Changes changes;
  bool reboot = false;
  bool retry = false;
  bool now = false;
};
struct RepairOptions {
  Paths paths;
  bool dry_run = false;
};
struct RollbackOptions {
  std::string policy;
  bool force = false;
  bool reboot = false;
};
struct RecoverOptions {
  bool abandon = false;
  bool skip_os = false;
  bool reboot = false;
};
struct JudgeOptions {
  bool accept = false;
};

struct StartOptions {
  std::string root_mount = "/rootfs";
  std::string metrics_url;
  bool kubelet_healthz_enabled = true;
  std::string kubelet_healthz_endpoint = "http://localhost:10248/healthz";
  std::string once_from;
  bool skip_reboot = false;
  std::string desired_configmap;
  bool strict = false;
  bool observe = false;
};
struct FirstBootOptions {
  std::string root_mount = "/rootfs";
  std::string machineconfig_file;
  bool persist_nics = false;
};

ExitCode run_once(const Common& common, const OnceOptions& options);
ExitCode run_plan(const Common& common, const local::Changes& changes);
ExitCode run_diff(const Common& common, const DiffOptions& options);
ExitCode run_render(const Common& common, const RenderOptions& options);
ExitCode run_lint(const Common& common, const LintOptions& options);
ExitCode run_show(const Common& common, const ShowOptions& options);
ExitCode run_status(const Common& common);
ExitCode run_doctor(const Common& common, const DoctorOptions& options);
ExitCode run_log(const Common& common, const LogOptions& options);
ExitCode run_pool(const Common& common, const PoolOptions& options);
ExitCode run_apply(const Common& common, const ApplyOptions& options);
ExitCode run_repair(const Common& common, const RepairOptions& options);
ExitCode run_rollback(const Common& common, const RollbackOptions& options);
ExitCode run_recover(const Common& common, const RecoverOptions& options);
ExitCode run_judge(const Common& common, const JudgeOptions& options);
ExitCode run_finish_reboot(const Common& common);
ExitCode run_start(const Common& common, const StartOptions& options);
ExitCode run_firstboot(const Common& common, const FirstBootOptions& options);

}  // namespace mcd::cli
