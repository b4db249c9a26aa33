// Lets pytest use daemon/kube and daemon/openshift. Each line of input is a JSON array, a command and its arguments,
// and gets one line of output. The loop turns in between, as it does in the daemon.
#include <sys/epoll.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "daemon/kube/download.hpp"
#include "daemon/kube/json.hpp"
#include "daemon/kube/url.hpp"
#include "daemon/metrics/kubelet_probe.hpp"
#include "daemon/metrics/server.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/sources/openshift/events.hpp"
#include "daemon/sources/openshift/node_status.hpp"
#include "daemon/tasks/certificates.hpp"

namespace {

using namespace mcd;
using nlohmann::json;

template <typename Names>
std::size_t index_of(const Names& names, const json& name) {
  return std::find(names.begin(), names.end(), name.get<std::string>()) - names.begin();
}

json to_json(const std::optional<openshift::NodeView>& node) {
  if (!node) return nullptr;
  return {{"version", node->resource_version},
          {"annotations", node->annotations},
          {"pool", node->pool()},
          {"unschedulable", node->unschedulable}};
}

openshift::AnnotationPatch patch_from(const json& object) {
  openshift::AnnotationPatch patch;
  for (const auto& item : object.items()) {
    patch[item.key()] = item.value().is_null() ? std::nullopt : std::optional(item.value().get<std::string>());
  }
  return patch;
}

class Driver {
 public:
  explicit Driver(const char* root) : host_(root) {}

  json run(const std::string& command, const json& a) {
    if (command == "proxy_for") return kube::proxy_for(kube::parse_url(a[0]));
    if (command == "download") return kube::download(a[0], a[1]);
    if (command == "call") return client_.call({.path = a[0], .timeout = loop::Duration(a[1])});
    if (command == "watched") return {{"seen", seen_}, {"waiting", watch_->waiting_for()}};
    if (command == "identities") return api_->identities();
    if (command == "node") return to_json(api_->node());
    if (command == "node_changes") return api_->node_changes();
    if (command == "is_watching") return api_->is_watching();
    if (command == "read_node") return to_json(api_->read_node());
    if (command == "annotate_if") return annotate(patch_from(a[0]), a[1]);
    if (command == "machine_config") {
      return json::parse(api_->fetch(openshift::machine_config_query(a[0].get<std::string>())).value_or("null"));
    }
    if (command == "feature_gates") {
      return openshift::feature_gates_in(api_->fetch(openshift::feature_gates_query()), a[0].get<std::string>())
          .enabled;
    }
    if (command == "flush_events") return events_->flush(loop::Duration(a[0]));
    if (command == "flush_status") {
      loop::run_until([&] { return !status_->is_busy(); }, loop::Duration(a[0]));
      return status_->is_written();
    }
    if (command == "has_work") return certificates_->has_work();
    if (command == "kubelet_restarts") return kubelet_restarts_;
    if (command == "policy") {
      const auto found = openshift::disruption_policy_in(api_->fetch(openshift::disruption_policy_query()));
      return {{"lagging", found.is_lagging}, {"covers", found.policy.paths.contains(a[0])}};
    }
    act(command, a);
    return nullptr;
  }

 private:
  // Offers the patch at each piece of news, with certificates synced in between, as the daemon does.
  bool annotate(const openshift::AnnotationPatch& patch, const std::string& version) {
    openshift::NodeWriter writer(*api_);
    bool is_written = false;
    do {
      writer.offer(patch, version, [&] { is_written = true; });
      loop::run_until([&] { return !writer.is_busy(); });
      if (certificates_ && certificates_->has_work()) certificates_->sync();
    } while (!is_written && writer.is_failing());
    return is_written;
  }

  // Until the answers that it needs have come.
  void sync(const json& used) {
    for (bool was_waiting = true; was_waiting;) {
      certificates_->sync(
          [&](const std::string& directory) { return std::count(used.begin(), used.end(), directory) > 0; });
      was_waiting = certificates_->is_waiting_for_server();
      loop::run_until([&] { return !certificates_->is_waiting_for_server(); });
      was_waiting = was_waiting && certificates_->has_work();
    }
  }

  void act(const std::string& command, const json& a) {
    if (command == "watch") {
      const auto note = [this](const json* object) { seen_.push_back(object ? (*object)["value"] : json()); };
      watch_.emplace(client_, "/things", a[0], note, loop::Duration(a[1]));
    } else if (command == "offer") {
      watch_->offer(a[0]);
    } else if (command == "api") {
      openshift::ApiOptions options{a[0], a[1], a[2]};
      if (!a[3].is_null()) options.patience = loop::Duration(a[3]);
      events_.emplace(api_.emplace(host_, options));
    } else if (command == "watch_node") {
      api_->watch_node();
    } else if (command == "annotate") {
      annotate(patch_from(a[0]), "");
    } else if (command == "events") {
      for (const json& event : a) {
        const auto record = event[0] == "Normal" ? &openshift::Events::normal : &openshift::Events::warning;
        ((*events_).*record)(event[1].get<std::string>(), event[2].get<std::string>());
      }
    } else if (command == "status") {
      openshift::FeatureGates gates;
      if (!a.empty()) gates = {a[0].get<std::string>(), {a[1].get<std::string>()}};
      status_.emplace(*api_, gates);
    } else if (command == "conditions") {
      for (const json& change : a) set_condition(change);
    } else if (command == "certificates") {
      certificates_.emplace(*api_, host_, [this, die = a[0].get<bool>()] {
        if (die) raise(SIGKILL);
        ++kubelet_restarts_;
      });
    } else if (command == "sync") {
      sync(a);
    } else if (command == "serve_metrics") {
      server_.emplace(a[0], metrics_);
    } else if (command == "fill_metrics") {
      fill_metrics(a[0]);
    } else if (command == "drift") {
      metrics_.set_config_drift(!a.empty());
      metrics_.set_drift_findings(a.get<metrics::Metrics::DriftCounts>());
    } else if (command == "probe") {
      probe_.emplace(a[0], metrics_, loop::Duration(a[1]));
    } else {
      throw std::invalid_argument("unknown command " + command);
    }
  }

  void set_condition(const json& change) {
    const std::array conditions = {"updated",      "prepared",    "executed", "applied_files", "applied_os",
                                   "image_pulled", "post_action", "rebooted", "resumed",       "degraded"};
    status_->set(static_cast<openshift::Condition>(index_of(conditions, change[0])),
                 static_cast<openshift::Truth>(index_of(std::array{"no", "yes", "unknown"}, change[1])),
                 change[2].get<std::string>());
  }

  void fill_metrics(const std::string& text) {
    metrics_.set_host_os("rhcos", "9.6");
    metrics_.set_state("Working", "");
    metrics_.set_state("Degraded", text + "\xff");
    metrics_.set_update_state("rendered-worker-1", text);
    metrics_.set_unsupported_packages("node-1", 3);
    metrics_.pivot_failed();
    metrics_.pivot_succeeded();
    metrics_.pivot_failed();
    metrics_.reboot_failed();
  }

  fsops::Root host_;
  kube::Client client_{kube::kubeconfig_source(host_, "/etc/kubeconfig")};
  json seen_ = json::array();
  int kubelet_restarts_ = 0;
  metrics::Metrics metrics_;
  std::optional<kube::ObjectWatch> watch_;
  std::optional<openshift::Api> api_;
  std::optional<openshift::Events> events_;
  std::optional<openshift::NodeStatus> status_;
  std::optional<tasks::Certificates> certificates_;
  std::optional<metrics::Server> server_;
  std::optional<metrics::KubeletProbe> probe_;
};

json answer(Driver& driver, json request) {
  const std::array kinds = {"network",  "tls",        "credentials", "unauthorized", "throttled",
                            "server",   "not_served", "expired",     "not_found",    "forbidden",
                            "conflict", "invalid",    "too_large"};
  const std::string command = request[0];
  request.erase(0);
  try {
    return {{"result", driver.run(command, request)}};
  } catch (const kube::Error& error) {
    return {{"error", error.what()},
            {"kind", kinds.at(static_cast<std::size_t>(error.kind()))},
            {"transient", error.transient()}};
  } catch (const loop::Stopped&) {
    return {{"error", "stopped"}, {"kind", "other"}, {"transient", false}};
  } catch (const std::exception& error) {
    return {{"error", error.what()}, {"kind", "other"}, {"transient", false}};
  }
}

}  // namespace

int main(int, char** argv) try {
  log::configure(log::Style::service, false);
  loop::defer_stop_signals();
  Driver driver(argv[1]);
  for (std::string line;;) {
    {
      bool readable = false;
      const auto input = loop::Source::on_ready(STDIN_FILENO, EPOLLIN, [&](std::uint32_t) { readable = true; });
      loop::run_until([&] { return readable; });
    }
    if (!std::getline(std::cin, line)) return 0;
    std::cout << kube::serialized(answer(driver, json::parse(line))) << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
