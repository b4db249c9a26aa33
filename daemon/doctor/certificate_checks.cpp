#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "daemon/doctor/checks.hpp"
#include "daemon/kube/credentials.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/sources/openshift/api.hpp"
#include "daemon/tasks/pem.hpp"

namespace mcd::doctor {
namespace {

using tasks::Certificate;
using Chain = std::vector<Certificate>;

constexpr const char* serving_certificate = "/var/lib/kubelet/pki/kubelet-server-current.pem";

std::int64_t seconds_of(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? ::timegm(&parts) : 0;
}

// Empty while it is valid.
std::string why_invalid(const Certificate& certificate) {
  const auto start = seconds_of(X509_get0_notBefore(certificate.parsed.get()));
  const auto end = seconds_of(X509_get0_notAfter(certificate.parsed.get()));
  const auto now = std::time(nullptr);
  if (now > end) return "expired at " + text::timestamp(end);
  return now < start ? fmt::format("is not valid until {}, so the clock may be wrong", text::timestamp(start)) : "";
}

// Old certificates stay in a bundle through a rotation, so one valid one is enough.
Chain check_bundle(const std::string& pem, const std::string& path) {
  auto bundle = tasks::certificates_in(pem);
  if (bundle.has_malformed) {
    throw std::runtime_error(fmt::format("the CA bundle in {} holds a malformed certificate", path));
  }
  auto chain = std::move(bundle.certificates);
  if (chain.empty()) throw std::runtime_error(fmt::format("the CA bundle in {} holds no certificate", path));
  if (std::ranges::none_of(chain, [](const auto& each) { return why_invalid(each).empty(); })) {
    throw std::runtime_error(
        fmt::format("the CA bundle in {} has no valid certificate: the last {}", path, why_invalid(chain.back())));
  }
  return chain;
}

void check_pair(const std::string& pem, const std::string& key_pem, const std::string& subject) {
  const auto chain = tasks::certificates_in(pem).certificates;
  if (chain.empty()) throw std::runtime_error(subject + " is not a PEM certificate");
  if (const auto why = why_invalid(chain.front()); !why.empty()) throw std::runtime_error(subject + " " + why);
  if (!chain.front().matches_key(key_pem)) throw std::runtime_error(subject + " does not match its key");
}

// Returns its CA bundle.
Chain check_kubeconfig(const fsops::Root& root, const std::string& path, const std::string& renewal,
                       Problems& problems) {
  Chain authority;
  const std::string replace = "take that part from the same file on a healthy node, then restart the kubelet";
  attempt(problems, {"certificates", path, "", replace}, [&] {
    if (!root.exists(path)) return;
    if (const auto pem = kube::authority_of(root, path); !pem.empty()) authority = check_bundle(pem, path);
  });
  if (authority.empty()) return authority;
  attempt(problems, {"certificates", path, "", renewal}, [&] {
    const auto credentials = kube::kubeconfig_source(root, path)();
    if (credentials.certificate.empty()) return;
    check_pair(credentials.certificate, credentials.key, "the client certificate of " + path);
  });
  return authority;
}

}  // namespace

void check_certificates(const fsops::Root& root, Problems& problems) {
  const std::string renew =
      "restart the kubelet, then approve its request: `oc get csr`, `oc adm certificate approve NAME`";
  const std::string host_path(kube::host_kubeconfig);
  const std::string kubelet_path(openshift::kubelet_kubeconfig);
  const auto hosts = check_kubeconfig(root, host_path, "copy the file from a healthy node", problems);
  const auto kubelets = check_kubeconfig(root, kubelet_path, renew, problems);
  if (!hosts.empty() && !kubelets.empty() &&
      std::find_first_of(hosts.begin(), hosts.end(), kubelets.begin(), kubelets.end()) == hosts.end()) {
    problems.push_back({"certificates", kubelet_path,
                        fmt::format("{} and {} trust no CA in common", kubelet_path, host_path),
                        "copy certificate-authority-data from the one that the API server's certificate matches to the "
                        "other, then restart the kubelet"});
  }

  attempt(problems, {"certificates", serving_certificate, "", renew}, [&] {
    if (const auto pem = root.read(serving_certificate)) check_pair(*pem, *pem, serving_certificate);
  });
  const auto& bundle = paths::kubelet_ca;
  attempt(problems, {"certificates", bundle, "", "start the daemon, which rewrites it, or copy it from a healthy node"},
          [&] {
            // A node that has joined no cluster has no bundle there yet.
            const auto pem = root.read(bundle).value_or("");
            if (pem.find("-----BEGIN") != std::string::npos) check_bundle(pem, bundle);
          });
}

}  // namespace mcd::doctor
