// `pool`: what each pool is doing, seen from an administrator's workstation.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "daemon/cli/output.hpp"
#include "daemon/cli/pool_pending.hpp"
#include "daemon/kube/user_config.hpp"
#include "daemon/pool/advice.hpp"
#include "daemon/pool/reading.hpp"
#include "daemon/pool/upgrade.hpp"
#include "daemon/pool/verdict.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/release.hpp"

namespace mcd::cli {
namespace {

using pool::Group;
using pool::PoolVerdict;

std::string_view state_of(const PoolVerdict& pool) {
  constexpr std::array names{"done", "progressing", "paused", "stuck"};
  return names.at(static_cast<std::size_t>(pool.state));
}

std::string some_of(std::vector<std::string> nodes) {
  constexpr std::size_t most_named = 10;
  if (nodes.size() <= most_named) return text::joined(nodes, ", ");
  const auto more = nodes.size() - most_named;
  nodes.resize(most_named);
  return fmt::format("{} and {} more", text::joined(nodes, ", "), more);
}

std::string age_of(pool::Moment since, std::int64_t now) {
  if (!since) return "unknown; the cluster does not record it";
  const auto minutes = static_cast<std::size_t>(std::max<std::int64_t>(now - *since, 0) / 60);
  constexpr std::size_t hour = 60;
  constexpr std::size_t day = 24 * hour;
  const auto age = minutes >= 2 * day    ? counted(minutes / day, "day")
                   : minutes >= 2 * hour ? counted(minutes / hour, "hour")
                                         : counted(minutes, "minute");
  return fmt::format("{} ({} ago) or earlier", text::timestamp(*since), minutes == 0 ? "moments" : age);
}

void print_group(const Group& group, const std::string& pool, std::int64_t now) {
  const auto& standing = group.standing;
  const auto advice = pool::advice_for(group, pool);
  print_line(fmt::format("  {}{}{}", some_of(group.nodes), group.nodes.empty() ? "" : ": ", advice.summary),
             standing.is_stuck ? Colour::red : Colour::none);
  if (!standing.reason.empty()) print_line("    reason: " + standing.reason);
  if (standing.cause != pool::Cause::waiting) print_line("    since:  " + age_of(standing.since, now));
  const char* label = "    next:   ";
  for (const auto& step : advice.next) print_line(std::exchange(label, "    or:     ") + step);
}

void print_pool(const PoolVerdict& pool, std::int64_t now) {
  constexpr std::array colours{Colour::green, Colour::yellow, Colour::yellow, Colour::bold};
  auto line =
      fmt::format("pool {} is {}: {} of {} at {}", pool.name, state_of(pool), pool.updated_count,
                  counted(pool.nodes.size(), "node"), pool.target.config.empty() ? "no config" : pool.target.config);
  const bool is_done = pool.state == PoolVerdict::State::done;
  if (!is_done && pool.max_unavailable) line += fmt::format(", {} at a time", *pool.max_unavailable);
  print_line(line + (pool.target.is_paused && pool.state != PoolVerdict::State::paused ? ", paused" : ""),
             colours.at(static_cast<std::size_t>(pool.state)));
  for (const Group& group : pool.groups) print_group(group, pool.name, now);
  if (pool.ambiguous.empty()) return;
  print_line(fmt::format("  {}: in two custom pools, so updated by none", some_of(pool.ambiguous)), Colour::yellow);
  print_line("    next:   remove the label of all but one with `oc label node NODE LABEL-`");
}

nlohmann::json group_json(const Group& group, const std::string& pool) {
  const auto& standing = group.standing;
  const auto advice = pool::advice_for(group, pool);
  return {{"cause", to_string(standing.cause)},
          {"stuck", standing.is_stuck},
          {"nodes", group.nodes},
          {"daemon", text_json(std::string(to_string(standing.daemon)))},
          {"summary", advice.summary},
          {"reason", text_json(standing.reason)},
          {"since", text_json(standing.since ? text::timestamp(*standing.since) : "")},
          {"next", advice.next}};
}

nlohmann::json pool_json(const PoolVerdict& pool) {
  auto groups = nlohmann::json::array();
  for (const Group& group : pool.groups) groups.push_back(group_json(group, pool.name));
  return {{"name", pool.name},
          {"state", state_of(pool)},
          {"config", text_json(pool.target.config)},
          {"image", text_json(pool.target.image.value_or(""))},
          {"paused", pool.target.is_paused},
          {"nodeCount", pool.nodes.size()},
          {"updatedCount", pool.updated_count},
          {"maxUnavailable", pool.max_unavailable ? nlohmann::json(*pool.max_unavailable) : nlohmann::json()},
          {"groups", groups},
          {"ambiguousNodes", pool.ambiguous}};
}

void print_upgrade(const pool::Upgrade& upgrade) {
  if (upgrade.to.empty()) return;
  print_line(upgrade.from == upgrade.to ? "OpenShift " + upgrade.to
                                        : fmt::format("OpenShift {}, to {}", upgrade.from, upgrade.to));
  for (const auto& fleet : upgrade.fleets) {
    auto daemon = fleet.daemon.empty() ? "an unknown daemon" : fleet.daemon;
    if (!fleet.version.empty())
      daemon += fmt::format(" {}, which knows OpenShift up to {}", fleet.version, fleet.newest_release);
    if (fleet.version.empty() && daemon == "mcd-agent") daemon += " 0.2.0 or older";
    print_line(fmt::format("  {}: {}", some_of(fleet.nodes), daemon));
  }
  for (const auto& obstacle : upgrade.obstacles) {
    print_line(fmt::format("  before an upgrade: {}{}{}", some_of(obstacle.nodes), obstacle.nodes.empty() ? "" : ": ",
                           obstacle.summary),
               Colour::yellow);
    print_line("    next:   " + obstacle.next);
  }
}

nlohmann::json upgrade_json(const pool::Upgrade& upgrade) {
  auto daemons = nlohmann::json::array();
  for (const auto& fleet : upgrade.fleets) {
    daemons.push_back({{"daemon", text_json(fleet.daemon)},
                       {"version", text_json(fleet.version)},
                       {"newestRelease", text_json(fleet.newest_release)},
                       {"nodes", fleet.nodes}});
  }
  auto obstacles = nlohmann::json::array();
  for (const auto& each : upgrade.obstacles) {
    obstacles.push_back({{"cause", each.cause}, {"summary", each.summary}, {"next", each.next}, {"nodes", each.nodes}});
  }
  return {
      {"from", text_json(upgrade.from)}, {"to", text_json(upgrade.to)}, {"daemons", daemons}, {"obstacles", obstacles}};
}

struct ClusterReport {
  std::string context;
  std::string error;  // Why the rest is unknown.
  std::vector<PoolVerdict> pools;
  std::map<std::string, std::vector<pool::Pending>> pending;  // By the pool's name.
  pool::Upgrade upgrade;
  std::int64_t now = 0;
  bool is_stuck() const { return std::ranges::count(pools, PoolVerdict::State::stuck, &PoolVerdict::state) > 0; }
};

void print_text(const ClusterReport& report) {
  for (const auto& pool : report.pools) {
    print_pool(pool, report.now);
    std::ranges::for_each(report.pending.at(pool.name), print_pending);
  }
  print_upgrade(report.upgrade);
}

nlohmann::json json_of(const ClusterReport& report) {
  auto list = nlohmann::json::array();
  for (const auto& pool : report.pools) {
    auto& pending = list.emplace_back(pool_json(pool))["pending"] = nlohmann::json::array();
    for (const auto& each : report.pending.at(pool.name)) pending.push_back(pending_json(each));
  }
  return {{"stuck", report.is_stuck()}, {"pools", list}, {"upgrade", upgrade_json(report.upgrade)}};
}

struct FleetReport {
  std::vector<ClusterReport> clusters;
};

void print_text(const FleetReport& report) {
  for (const auto& cluster : report.clusters) {
    if (&cluster != &report.clusters.front()) print_line("");
    print_line("context " + cluster.context, Colour::bold);
    cluster.error.empty() ? print_text(cluster) : print_line("cannot be read: " + cluster.error, Colour::red);
  }
}

nlohmann::json json_of(const FleetReport& report) {
  auto list = nlohmann::json::array();
  for (const auto& cluster : report.clusters) {
    list.push_back(cluster.error.empty() ? json_of(cluster) : nlohmann::json::object());
    list.back().update({{"context", cluster.context}, {"error", text_json(cluster.error)}});
  }
  return {{"stuck", std::ranges::any_of(report.clusters, &ClusterReport::is_stuck)}, {"contexts", list}};
}

ClusterReport report_on(const std::string& context, const Common& common, const PoolOptions& options) {
  const auto credentials = kube::user_credentials(common.kubeconfig, context);
  kube::Client client([&] { return kube::Credentials(credentials); });
  const auto cluster = pool::read_pools(client, credentials.server, options.name);
  ClusterReport report{
      .context = context, .upgrade = pool::judge_upgrade(cluster, options.release), .now = std::time(nullptr)};
  report.pools = pool::judge_pools(cluster, report.now);
  std::erase_if(report.pools,
                [&](const PoolVerdict& pool) { return !options.name.empty() && pool.name != options.name; });
  const auto objects = pool::objects_of(client);
  for (const auto& pool : report.pools) report.pending[pool.name] = find_pending(pool, objects);
  return report;
}

ExitCode exit_code_of(const ClusterReport& report, const PoolOptions& options) {
  if (!report.error.empty()) return exit_error;
  const bool is_unready = !options.release.empty() && !report.upgrade.obstacles.empty();
  return report.is_stuck() || is_unready ? exit_differs : exit_ok;
}

}  // namespace

ExitCode run_pool(const Common& common, const PoolOptions& options) {
  if (!options.release.empty() && !rendering::is_after_release(options.release, "0.0")) {
    throw std::runtime_error(
        fmt::format("--release {} is not a version such as 4.22 or 4.22.1", text::quoted(options.release)));
  }
  if (options.contexts.size() < 2) {
    const auto report = report_on(options.contexts.empty() ? "" : options.contexts.front(), common, options);
    print(common, report);
    return exit_code_of(report, options);
  }
  FleetReport fleet;
  ExitCode worst = exit_ok;
  for (const auto& context : options.contexts) {
    try {
      fleet.clusters.push_back(report_on(context, common, options));
    } catch (const std::runtime_error& error) {
      fleet.clusters.push_back({context, pool::fit_to_show(error.what())});
    }
    worst = std::max(worst, exit_code_of(fleet.clusters.back(), options));
  }
  print(common, fleet);
  return worst;
}

}  // namespace mcd::cli
