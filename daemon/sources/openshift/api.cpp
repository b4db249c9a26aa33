#include "daemon/sources/openshift/api.hpp"

#include <utility>

#include "daemon/kube/json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"

namespace mcd::openshift {
namespace {

using Kind = kube::Error::Kind;
using nlohmann::json;

// The daemon renews the CA in the host's own kubeconfig, and nobody renews the copy in that of a host service.
kube::CredentialSource following_hosts_authority(const fsops::Root& host, kube::CredentialSource source) {
  return [&host, source = std::move(source)] {
    auto credentials = source();
    try {
      const auto hosts = kube::kubeconfig_source(host, std::string(kube::host_kubeconfig))();
      if (hosts.server == credentials.server && !credentials.authority.empty())
        credentials.authority += "\n" + hosts.authority;
    } catch (const std::runtime_error& error) {
      log::debug(error.what());
    }
    return credentials;
  };
}

}  // namespace

Api::Api(const fsops::Root& host, ApiOptions options)
    : host_(host),
      options_(std::move(options)),
      kubelet_(kube::kubeconfig_source(host, std::string(kubelet_kubeconfig))),
      kubelet_seen_(host.exists(kubelet_kubeconfig)) {
  const std::string& path = options_.kubeconfig;
  if (!path.empty()) {
    const bool on_host = path.starts_with('/') && host.exists(path);
    auto source = kube::kubeconfig_source(on_host ? host : own_root_, fsops::absolute(path));
    source();  // A mistake in a flag is an error now, and not something to wait out.
    account_.emplace(on_host ? following_hosts_authority(host, std::move(source)) : std::move(source));
    account_name_ = "the user of " + text::printable(path);
  } else if (own_root_.exists(fsops::join(options_.service_account_directory, "token"))) {
    account_.emplace(kube::in_cluster_source(own_root_, options_.service_account_directory, host));
    account_name_ = "the pod's service account";
  } else if (!kubelet_seen_) {
    throw kube::Error(Kind::credentials, "no credentials for the cluster: this is not a pod, and the host has no " +
                                             std::string(kubelet_kubeconfig) + "; give --kubeconfig");
  }
}

kube::Client& Api::reader() { return account_ ? *account_ : kubelet_; }

kube::Client& Api::writer() {
  // Only the reader has a watch, so only the reader notices a dead connection. The writer's idle connection has
  // probably died with it.
  if (account_ && account_session_ != account_->session_number()) {
    account_session_ = account_->session_number();
    kubelet_.reconnect();
  }
  // The file appears when the kubelet has joined, and is gone for a moment when it joins again.
  kubelet_seen_ = kubelet_seen_ || host_.exists(kubelet_kubeconfig);
  return kubelet_seen_ ? kubelet_ : reader();
}

std::string Api::identities() const {
  const std::string kubelet = "the kubelet (" + std::string(kubelet_kubeconfig) + ")";
  return "reading as " + (account_ ? account_name_ : kubelet) + ", writing as " +
         (kubelet_seen_ ? kubelet : account_name_);
}

void Api::report(const std::function<void(TaskReports&)>& change) {
  change(reports_);
  if (on_report_) on_report_();
}

void Api::set_release(const std::string& version) {
  if (std::exchange(release_, version) != version && on_release_) on_release_();
}

std::unique_ptr<kube::Call> Api::start(const Query& query, std::function<void()> on_news) {
  return std::make_unique<kube::Call>(reader(), kube::Request{.path = query.path}, query.task,
                                      [this, on_news = std::move(on_news)] {
                                        add_news();
                                        if (on_news) on_news();
                                      });
}

std::optional<std::string> Api::fetch(const Query& query) {
  const auto call = start(query);
  if (!loop::wait([&] { return call->is_answered(); }, options_.patience)) {
    loop::wait([&] { return call->is_answered() || call->is_retrying(); });
  }
  return call->body();
}

std::string Api::node_path() const { return kube::object_path(nodes_path, node_name()); }

void Api::watch_node() {
  node_watch_.emplace(
      reader(), nodes_path, node_name(),
      [this](const json* node) {
        if (node == nullptr) log::warn("there is no Node " + text::quoted(node_name()) + "; waiting for it");
        set_node(node);
      },
      kube::urgent_watch_renewal);
}

void Api::set_node(const json* node) {
  auto view = node != nullptr ? std::optional(parse_node(*node)) : std::nullopt;
  if (view && node_ ? !view->same_content(*node_) : view || node_) ++node_changes_;
  node_ = std::move(view);
}

NodeView Api::accept_node(const std::string& body) {
  const auto node = kube::parse_object(body);
  if (node_watch_) {
    node_watch_->offer(*node);
  } else {
    set_node(node.get());
  }
  return parse_node(*node);
}

std::optional<NodeView> Api::read_node() {
  const auto body = fetch({node_path(), "read the Node"});
  if (body) return accept_node(*body);
  if (!node_watch_) set_node(nullptr);
  return std::nullopt;
}

}  // namespace mcd::openshift
