#include "daemon/os/containers.hpp"

#include <nlohmann/json.hpp>

#include "daemon/os/boot_image.hpp"
#include "daemon/os/image.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "fsops/durable.hpp"

namespace mcd::os {
namespace {

using nlohmann::json;

constexpr const char* policy_file = "/etc/containers/policy.json";
constexpr const char* old_podmans_policy = "/etc/machine-config-daemon/policy-for-old-podman.json";
constexpr const char* runtime_auth_file = "/run/ostree/auth.json";
constexpr const char* repository_file = "/etc/yum.repos.d/coreos-extensions.repo";
// For a host on which an administrator has taken upstream's name.
constexpr const char* own_repository_file = "/etc/yum.repos.d/mcd-agent-extensions.repo";
constexpr const char* extensions_directory = "/run/mco-extensions/mcd-agent";
constexpr const char* extensions_container = "mcd-agent-extensions";

std::string pull_secret(const fsops::Root& root) {
  const auto merged = root.read(secrets::internal_pull_secret);
  return merged && json::accept(*merged) ? secrets::internal_pull_secret : secrets::kubelet_pull_secret;
}

bool is_temporary_repository(const fsops::Root& root, const char* path) {
  return root.read(path).value_or("").find("baseurl=/run/mco-extensions/") != std::string::npos;
}

}  // namespace

// The file follows the cluster, and our own environment stays as it was at the start, so the file wins.
std::vector<std::string> proxy_settings(const fsops::Root& root) {
  auto lines = text::split(root.read("/etc/mco/proxy.env").value_or(""), '\n');
  std::erase_if(lines, [](const std::string& line) {
    const auto name = line.substr(0, line.find('='));
    return (name != "HTTP_PROXY" && name != "HTTPS_PROXY" && name != "NO_PROXY") || name == line;
  });
  for (auto& line : lines) std::erase(line, '"');
  return lines;
}

bool has_bootc_settings(const fsops::Root& root, const std::string& image) {
  const auto podman = [&](const char* verb) {
    return runtime::run_checked(root, {.argv = {"podman", "image", verb, "--", with_registry(image)}});
  };
  const auto settings = std::string(text::trimmed(podman("mount"))) + "/usr/lib/bootc";
  const bool has_any = !root.list(settings + "/kargs.d").empty() || !root.list(settings + "/bound-images.d").empty();
  podman("unmount");
  return has_any;
}

void link_pull_secret(const fsops::Root& root) {
  // ostree's manual tells administrators to put their own credentials there.
  const auto node = root.inspect(runtime_auth_file);
  if (node && node.target != secrets::internal_pull_secret && node.target != secrets::kubelet_pull_secret) return;
  fsops::write_link(root, runtime_auth_file, pull_secret(root));
}

std::optional<std::string> stored_image_id(const fsops::Root& root, const std::string& image) {
  if (!runtime::find_program(root, "podman")) return std::nullopt;
  const auto outcome =
      runtime::run(root, {.argv = {"podman", "image", "inspect", "--format={{.Id}}", "--", with_registry(image)}});
  if (outcome.status != 0) return std::nullopt;
  return std::string(text::trimmed(outcome.output));
}

void store_image(const fsops::Root& root, const std::string& image, During during) {
  if ((during == During::staging || is_pinned_by_digest(image)) && stored_image_id(root, image)) return;
  std::vector<std::string> argv{"podman", "pull"};
  for (const auto& secret : {pull_secret(root), std::string(runtime_auth_file), std::string("/etc/ostree/auth.json")}) {
    if (!root.exists(secret)) continue;
    argv.push_back("--authfile=" + secret);
    break;
  }
  // It cannot parse a policy that mentions sigstore, so OpenShift's configs bring one that does not.
  if (root.exists(old_podmans_policy) && is_older_than(root, "podman", {4, 4, 1})) {
    argv.push_back(std::string("--signature-policy=") + old_podmans_policy);
  }
  argv.insert(argv.end(), {"--", with_registry(image)});
  with_retries("pull " + image, patience_in(during),
               [&] { run_logged(root, argv, OnStop::end, proxy_settings(root)); });
}

std::optional<std::string> policy_accepting(const fsops::Root& root, const std::string& image) {
  const auto content = root.read(policy_file);
  const auto id = stored_image_id(root, image);
  if (!content || !id) return std::nullopt;
  try {
    auto policy = json::parse(*content);
    const auto accept = json::array({{{"type", "insecureAcceptAnything"}}});
    if (policy["default"] == accept && !policy["transports"].contains("containers-storage")) return std::nullopt;
    const auto store = runtime::run_checked(
        root, {.argv = {"podman", "info", "--format={{.Store.GraphDriverName}}@{{.Store.GraphRoot}}"}});
    const auto scope = "[" + std::string(text::trimmed(store)) + "]" + full_name(image) + "@" + *id;
    policy["transports"]["containers-storage"][scope] = accept;
    return policy.dump(2);
  } catch (const json::exception& error) {
    throw std::runtime_error(std::string(policy_file) + ": " + error.what());
  }
}

Packages add_extensions_repository(const fsops::Root& root, const std::string& image) {
  const std::string directory = extensions_directory;
  const std::string container = extensions_container;
  fsops::make_directories(root, directory);
  // The container is never started, so any command will do. --replace takes over one that a crash left.
  run_logged(root, {"podman", "create", "--replace", "--net=none", "--pull=never", "--name=" + container, "--",
                    with_registry(image), "true"});
  run_logged(root, {"podman", "cp", container + ":/usr/share/rpm-ostree/extensions", directory});
  run_logged(root, {"podman", "rm", "--force", container});
  // podman's label is one that rpm-ostreed may not read.
  if (root.exists("/sys/fs/selinux/enforce")) run_logged(root, {"chcon", "-R", "-t", "var_run_t", directory});
  const bool is_taken = root.inspect(repository_file) && !is_temporary_repository(root, repository_file);
  const std::string id = is_taken ? "mcd-agent-extensions" : "coreos-extensions";
  fsops::write_file(root, is_taken ? own_repository_file : repository_file,
                    "[" + id + "]\nenabled=1\nmetadata_expire=1m\nbaseurl=" + directory +
                        "/extensions/\ngpgcheck=0\nskip_if_unavailable=False\n",
                    fsops::owned_by_us(0644));
  return packages_among(root.list(directory + "/extensions"));
}

void remove_extensions_repository(const fsops::Root& root) {
  // The file outlives a power cut and the directory does not. One that names another directory is not ours.
  for (const char* path : {repository_file, own_repository_file}) {
    if (is_temporary_repository(root, path)) fsops::remove_tree(root, path);
  }
  fsops::remove_tree(root, extensions_directory);
}

}  // namespace mcd::os
