#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace mcd::metrics {

// What holds an update back.
enum class Hold { nothing, annotation, before_drain, before_reboot, window, pause };

struct Rollback {
  enum class Cause { apply, os, trial };
  std::string config;  // The one that failed.
  Cause cause = Cause::apply;
  bool operator==(const Rollback&) const = default;
};

// Upstream's metrics, whose names the cluster's alerts rely on, and ours.
class Metrics {
 public:
  // By kind and severity.
  using DriftCounts = std::map<std::pair<std::string, std::string>, std::size_t>;

  Metrics();

  // `id` is that of os-release.
  void set_host_os(std::string_view id, std::string_view version);
  void set_version(std::string_view version);
  // Empty while every config is of a release that the agent knows.
  void set_unknown_release(std::string_view release);
  void set_state(std::string_view state, std::string_view reason);
  void set_update_state(std::string_view config, std::string_view error);
  // Whether drift degrades the node. The metric holds the time when it began to.
  void set_config_drift(bool drifted);
  // Kinds that were reported before and are left out now become 0.
  void set_drift_findings(const DriftCounts& counts);
  // These two have no series until they are first set, so that a restart does not pass for the end of either.
  void set_hold(Hold hold);
  void set_rollback(const std::optional<Rollback>& rollback);
  void pivot_failed();
  void pivot_succeeded();
  bool has_pivot_errors() const;
  void reboot_failed();
  void set_kubelet_failures(int count);
  void set_unsupported_packages(std::string_view node, std::size_t count);

  // In Prometheus's text format.
  std::string render() const;

 private:
  // By metric name, then by rendered labels.
  std::map<std::string_view, std::map<std::string, std::int64_t>> series_;
};

}  // namespace mcd::metrics
