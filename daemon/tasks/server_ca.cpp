#include "daemon/tasks/server_ca.hpp"

#include <algorithm>
#include <array>

#include "daemon/kube/credentials.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/store/unmanaged.hpp"
#include "daemon/tasks/pem.hpp"
#include "fsops/durable.hpp"

namespace mcd::tasks {
namespace {

// The first word is the format's version. Any other content counts as `now`, which is always safe.
constexpr std::string_view record_now = "1 now\n";
constexpr std::string_view record_when_needed = "1 when-needed\n";

bool rotates_routinely(const Certificate& certificate) {
  std::array<char, 256> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(certificate.parsed.get()), NID_commonName, name.data(), name.size());
  const std::array signers = {"kube-apiserver-localhost-signer", "kube-apiserver-lb-signer",
                              "openshift-kube-apiserver-operator_localhost-recovery-serving-signer"};
  return std::ranges::any_of(signers, [&](const char* signer) {
    return std::string_view(name.data()).find(signer) != std::string_view::npos;
  });
}

void replace_authority(const fsops::Root& host, std::string_view kubeconfig, std::string_view bundle) {
  store::write_unmanaged(host, host.resolve(kubeconfig, fsops::Follow::all),
                         kube::with_authority(host, kubeconfig, bundle),
                         host.inspect(kubeconfig, fsops::Follow::all).metadata);
}

}  // namespace

ServerCa::ServerCa(const fsops::Root& host, std::function<void()> restart_kubelet)
    : host_(host), restart_kubelet_(std::move(restart_kubelet)) {
  if (const auto record = host.read(paths::kubelet_ca_pending))
    due_ = record == record_when_needed ? Due::when_needed : Due::now;
}

void ServerCa::adopt(std::string_view bundle) {
  const auto known = certificates_in(kube::authority_of(host_, kube::host_kubeconfig)).certificates;
  const auto offered = certificates_in(bundle);
  // One of them would make OpenSSL reject the whole bundle.
  if (offered.has_malformed) log::warn("leaving out a malformed certificate of the API server's CA bundle");
  std::string valid;
  Due due = Due::nothing;
  for (const Certificate& certificate : offered.certificates) {
    valid += certificate.pem;
    const bool is_new = std::ranges::find(known, certificate) == known.end();
    if (is_new) due = std::max(due, rotates_routinely(certificate) ? Due::when_needed : Due::now);
  }
  if (due == Due::nothing) return;
  // The record comes first: once the kubeconfig is written, nothing else shows that a certificate was new.
  due = std::max(due, due_);
  fsops::write_file_beside_others(host_, paths::kubelet_ca_pending, due == Due::now ? record_now : record_when_needed,
                                  fsops::owned_by_us(0600));
  due_ = due;
  replace_authority(host_, kube::host_kubeconfig, valid);
  log::info("wrote the API server's new CA bundle to " + std::string(kube::host_kubeconfig));
}

void ServerCa::update_kubelet() {
  // Without a kubeconfig of its own, the kubelet makes one from the host's.
  if (host_.exists(openshift::kubelet_kubeconfig)) {
    replace_authority(host_, openshift::kubelet_kubeconfig, kube::authority_of(host_, kube::host_kubeconfig));
  }
  log::info("restarting the kubelet with the API server's new CA bundle");
  restart_kubelet_();
  fsops::remove_tree(host_, paths::kubelet_ca_pending);
  due_ = Due::nothing;
}

}  // namespace mcd::tasks
