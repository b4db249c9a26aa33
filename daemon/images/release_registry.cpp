#include "daemon/images/release_registry.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <utility>

#include "daemon/images/logins.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"
#include "fsops/place.hpp"
#include "rendering/encoding.hpp"

namespace mcd::images {
namespace {

constexpr auto registry_timeout = std::chrono::seconds(10);
constexpr auto manifest_types =
    "Accept: application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

// A pod's own trust store lacks the cluster's root CA, so the host's is used.
std::string trust_store_of(const fsops::Root& root) {
  constexpr auto fedora = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";
  for (const char* path : {fedora, "/etc/ssl/certs/ca-certificates.crt"}) {
    if (auto bundle = root.read(path).value_or(""); !bundle.empty()) return bundle;
  }
  throw std::runtime_error(fmt::format("the host has no trust store at {}", fedora));
}

std::string authorization_on(const fsops::Root& root) {
  const auto login = login_for(fmt::format("{}/openshift/release-images", release_registry),
                               root.read(secrets::kubelet_pull_secret).value_or(""));
  if (!login) {
    throw std::runtime_error(fmt::format("{}: auths: no entry for {}", secrets::kubelet_pull_secret, release_registry));
  }
  return "Authorization: Basic " + rendering::encode_base64(login->user + ":" + login->password);
}

// libcurl's messages for a refusal and a timeout include a duration, so each probe would cost a write to the cluster.
// Those two get fixed words.
std::string trouble_with(const kube::HttpResponse& response, const std::string& url) {
  if (response.is_refused) return fmt::format("nothing listens on {}", release_registry);
  if (response.has_timed_out) return fmt::format("GET {}: no answer in {} s", url, registry_timeout.count());
  if (response.error) return response.error->what();
  return response.status == 200 || response.status == 404 ? "" : fmt::format("GET {}: HTTP {}", url, response.status);
}

// A repository to which nothing was pushed does not exist.
std::vector<std::string> tags_or_none(const kube::HttpResponse& response) {
  return response.status == 200 ? tags_in(response.body) : std::vector<std::string>();
}

constexpr auto release_storage = "/var/lib/iri-registry";
constexpr int removals_in_a_turn = 16;

// Nothing is flushed: what a power cut brings back is removed again.
bool clear_directory(const fsops::Root& root, const std::string& path, int& removals_left) {
  const fsops::Fd directory = root.open_physical_directory(path);
  if (!directory) return true;
  const auto mount = fsops::inspect_at(directory.get(), "", path).mount;
  for (const std::string& name : fsops::list_at(directory.get(), path)) {
    const fsops::Place place{directory.get(), name, fsops::join(path, name)};
    if (const fsops::Node node = place.inspect(); node.type == fsops::Type::directory) {
      if (node.mount != mount) fsops::fail("remove", place.path, EBUSY);
      if (!clear_directory(root, place.path, removals_left)) return false;
    }
    if (removals_left-- <= 0) return false;
    if (!fsops::remove_node(place)) fsops::fail("remove", place.path, ENOTEMPTY);
  }
  return true;
}

}  // namespace

void ReleaseRegistry::survey(std::function<void(Releases)> done) {
  done_ = std::move(done);
  try {
    authorization_ = authorization_on(root_);
    session_.emplace(kube::Credentials{.authority = trust_store_of(root_)});
  } catch (const std::runtime_error& error) {
    const Releases unreachable{.state = Releases::State::unreachable, .problem = error.what()};
    transfer_ = kube::Transfer::failed({kube::Error::Kind::credentials, error.what()},
                                       [this, unreachable](const kube::HttpResponse&) { finish(unreachable); });
    return;
  }
  get("release-bundles/tags/list", [this](const kube::HttpResponse& first) {
    get("release-images/tags/list", [this, bundles = tags_or_none(first)](const kube::HttpResponse& second) {
      look_for_manifest(releases_of(bundles, tags_or_none(second)));
    });
  });
}

void ReleaseRegistry::look_for_manifest(const Releases& releases) {
  if (releases.state != Releases::State::available) return finish(releases);
  const std::string digest = releases.image.substr(releases.image.find('@') + 1);
  get("release-images/manifests/" + digest, [this, releases](const kube::HttpResponse& response) {
    if (response.status == 200) return finish(releases);
    finish({Releases::State::image_missing, releases.names, releases.image, "the registry lacks " + releases.image});
  });
}

void ReleaseRegistry::get(const std::string& path, std::function<void(const kube::HttpResponse&)> found_or_missing) {
  const std::string url = fmt::format("https://{}/v2/openshift/{}", release_registry, path);
  auto answered = [this, url, next = std::move(found_or_missing)](const kube::HttpResponse& response) {
    std::string trouble = trouble_with(response, url);
    try {
      if (trouble.empty()) return next(response);
    } catch (const std::runtime_error& error) {
      trouble = fmt::format("GET {}: {}", url, error.what());
    }
    finish({.state = Releases::State::unreachable, .problem = trouble});
  };
  transfer_ = session_->start({.url = url, .headers = {authorization_, manifest_types}, .timeout = registry_timeout},
                              std::move(answered));
}

void ReleaseRegistry::finish(Releases releases) {
  cancel();
  done_(std::move(releases));
}

void ReleaseRegistry::ask_if_closed(std::function<void(bool)> done) {
  // By address: with a name, a refusal from ::1 could hide how 127.0.0.1 fared.
  const std::string url = fmt::format("http://127.0.0.1{}/", release_registry.substr(release_registry.find(':')));
  session_.emplace();
  transfer_ = session_->start({.url = url, .timeout = registry_timeout},
                              [this, done = std::move(done)](const kube::HttpResponse& response) {
                                cancel();
                                done(response.is_refused);
                              });
}

// A parsed trust store takes a megabyte or two, so no connection is kept.
void ReleaseRegistry::cancel() {
  transfer_ = {};
  session_.reset();
}

bool has_release_storage(const fsops::Root& root) { return root.exists(release_storage); }

bool clear_some_release_storage(const fsops::Root& root) {
  int removals_left = removals_in_a_turn;
  const std::string physical = root.resolve(release_storage);
  return clear_directory(root, physical, removals_left);
}

}  // namespace mcd::images
