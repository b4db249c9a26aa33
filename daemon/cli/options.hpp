#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace mcd::cli {

// These keep their meaning in every release.
enum ExitCode { exit_ok = 0, exit_differs = 1, exit_error = 2 };

struct Options {
  // Of every local command.
  std::string root = "/";
  std::string sysroot;
  std::string config;
  std::string name;  // Of the config, in a List.
  std::string output = "text";
  unsigned lock_timeout = 60;

  bool diff = false;
  bool partial = false;
  bool dry_run = false;
  bool show_secrets = false;
  bool reboot = false;
  bool force = false;
  bool retry = false;
  bool build_in_secrets = false;
  bool abandon = false;
  bool skip_os = false;
  bool stat = false;
  std::string policy;
  std::string pool;
  std::string base;
  std::string fail_on;
  std::vector<std::string> with;
  std::vector<std::string> names;  // Of the two configs of `diff`.
  std::string bundle;
  bool with_contents = false;
  std::string context;
  std::vector<std::string> operands;

  // Of `log`.
  std::string since;
  std::vector<std::string> kinds;
  int last = 0;
  bool this_boot = false;

  // Upstream's.
  std::string payload_version;
  int verbosity = 0;
  std::string node_name;
  std::string root_mount = "/rootfs";
  std::string kubeconfig;
  std::string metrics_url;
  bool kubelet_healthz_enabled = true;
  std::string kubelet_healthz_endpoint = "http://localhost:10248/healthz";
  std::string once_from;
  bool skip_reboot = false;
  std::string desired_configmap;
  bool persist_nics = false;
  std::string machineconfig_file;

  bool strict = false;
  bool observe = false;

  bool wants_json() const { return output == "json"; }
  std::chrono::seconds patience() const { return std::chrono::seconds(lock_timeout); }
};

}  // namespace mcd::cli
