#include <algorithm>
#include <utility>

#include "daemon/os/backend.hpp"
#include "daemon/os/boot.hpp"
#include "daemon/os/boot_image.hpp"
#include "daemon/os/containers.hpp"
#include "daemon/os/image.hpp"
#include "daemon/os/programs.hpp"
#include "daemon/os/words.hpp"
#include "daemon/runtime/log.hpp"
#include "fsops/durable.hpp"
#include "rendering/error.hpp"
#include "systemd/manager.hpp"

namespace mcd::os {
namespace {

using Argv = std::vector<std::string>;

// Upstream's names, so that either daemon cleans up after the other.
constexpr const char* paths_dropin = "/run/systemd/system/rpm-ostreed.service.d/bug2111817.conf";
constexpr const char* policy_dropin = "/run/systemd/system/rpm-ostreed.service.d/temporal-policy-binding.conf";
constexpr const char* temporary_policy = "/run/tmp-rpm-ostree-policy.json";

void add_each(Argv& argv, const char* option, const Packages& packages) {
  for (const auto& package : packages) argv.insert(argv.end(), {option, package});
}

void add_missing(Packages& list, const Packages& packages, const Packages& present) {
  std::ranges::copy_if(packages, std::back_inserter(list), [&](const auto& name) { return !has(present, name); });
}

bool mentions(const std::exception& error, const std::string& words) {
  return std::string_view(error.what()).find(words) != std::string_view::npos;
}

class RpmOstreeBackend final : public Backend {
 public:
  RpmOstreeBackend(const fsops::Root& root, const Sysroot& sysroot) : root_(root), sysroot_(sysroot) {}

  void check(const Work& work) override {
    if (!work.extensions_image.empty() && !has_podman()) {
      throw rendering::Unreconcilable("baseOSExtensionsContainerImage needs podman, which this host lacks");
    }
    if (!work.image.empty() && !refspec_of(work.image) && has_rpm_ostree_without_containers(root_)) {
      throw rendering::Unreconcilable(
          "osImageURL: this host's rpm-ostree is too old for container images; only first boot can replace it, with "
          "`mcd-agent firstboot-complete-machineconfig`");
    }
  }

  // A rebase from a registry reads the manifest there each time, even with --cache-only, and the commit may restart the
  // node's DNS server. So the image waits in podman's storage, from which staging needs no network.
  void download(const Work& work) override {
    if (!work.extensions_image.empty()) store_image(root_, work.extensions_image, During::download);
    if (work.image.empty()) return;
    if (const auto refspec = refspec_of(work.image)) return fetch_ref(sysroot_, *refspec, During::download);
    if (has_podman()) store_image(root_, work.image, During::download);
    if (needs_bootc(work)) return;
    // Even --download-only resolves the layered packages against the new image, which can fail until the kernel swap is
    // undone and the extensions repository is there.
    if (has_podman() && (!work.booted.packages.empty() || !work.booted.removed_packages.empty())) return;
    // rpm-ostree refuses a rebase to the pending deployment's image, which it has anyway.
    if (image_of(sysroot_.list().front()) != work.image) import_image(work.image);
    sysroot_.hold_container_images();
  }

  void stage(const Work& work) override {
    if (needs_bootc(work)) return make_libostree_backend(root_, sysroot_)->stage(work);
    prepare_daemon();
    Packages offered;
    auto install = work.install;
    auto uninstall = work.uninstall;
    if (!work.extensions_image.empty()) {
      store_image(root_, work.extensions_image, During::staging);
      offered = add_extensions_repository(root_, work.extensions_image);
      add_missing(install, optional_packages(work.extensions, offered), work.booted.packages);
      add_missing(uninstall, optional_packages(work.extensions, work.booted.packages), offered);
    }
    // Each command resolves every layered package against the new repository, which may lack those that are to go. So
    // the first command uninstalls them.
    if (work.restore_kernel) restore_kernel(work.booted, std::exchange(uninstall, {}));
    if (!work.image.empty()) rebase(work, std::exchange(uninstall, {}));
    change_arguments(work);
    if (!work.kernel_type.empty()) swap_kernel(work.kernel_type, offered, std::exchange(uninstall, {}));
    change_packages(install, uninstall);
    // A command that changes nothing stages nothing.
    if (!work.kept.empty() && sysroot_.list().front().staged) sysroot_.keep_in_etc(work.kept);
    remove_temporary_files();
  }

  void drop_pending() override {
    clear_inaccessible_paths();
    try {
      run({"cleanup", "-p"});
    } catch (const std::runtime_error& error) {
      // The daemon carries on with a transaction when its client is killed.
      if (!mentions(error, "Transaction in progress")) throw;
      run({"cancel"});
      run({"cleanup", "-p"});
    }
    remove_temporary_files();
  }

  void drop_rollback() override {
    clear_inaccessible_paths();
    run({"cleanup", "-r"});
  }

 private:
  void run(Argv arguments) const {
    arguments.insert(arguments.begin(), "rpm-ostree");
    run_logged(root_, std::move(arguments));
  }

  // Each such command stages a deployment, and none but the last is fit to boot.
  void run_step(const Argv& arguments) const {
    with_retries("run rpm-ostree " + arguments.front(), for_staging_command, [&] { run(arguments); });
    lock_finalization(root_);
  }

  bool has_podman() const { return runtime::find_program(root_, "podman").has_value(); }

  // Only bootc honours an image's own kernel arguments and bound images, and only rpm-ostree layers packages. Any other
  // image goes through rpm-ostree, as it does upstream.
  bool needs_bootc(const Work& work) const {
    if (work.image.empty() || refspec_of(work.image) || !has_podman() || !runtime::find_program(root_, "bootc"))
      return false;
    store_image(root_, work.image, During::staging);
    if (!has_bootc_settings(root_, work.image)) return false;
    if (!work.changes_packages() && !work.booted.has_packages()) return true;
    log::warn("the kargs.d and bound images of " + work.image + " are passed over, as bootc cannot layer packages");
    return false;
  }

  // Makes the image readable for the daemon, and returns how a rebase names it.
  std::string source_of(const std::string& image) const {
    if (!has_podman()) return "ostree-unverified-registry:" + image;
    let_daemon_read_storage(image);
    return "ostree-unverified-image:containers-storage:" + image;
  }

  // Unpacks the image into the repository, which shortens the drain and shows whether it is an OS at all.
  void import_image(const std::string& image) const {
    prepare_daemon();
    try {
      import_from(source_of(image), image);
    } catch (...) {
      log::warn_on_failure("remove the temporary signature policy", [&] { remove_temporary_policy(); });
      throw;
    }
    remove_temporary_policy();
  }

  void import_from(const std::string& source, const std::string& image) const {
    const Argv argv{"rpm-ostree", "rebase", "--experimental", "--download-only", source};
    try {
      with_retries("import " + image, for_download, [&] { run_logged(root_, argv, OnStop::end); });
    } catch (const std::runtime_error& error) {
      // rpm-ostree reads through skopeo, which until this version fails on some signed multi-architecture images.
      // The way round that turns SELinux off for a while, so no other failure leads to it.
      if (mentions(error, "ignature") && has_podman() && is_older_than(root_, "skopeo", {1, 22, 2}))
        throw OldSkopeoFailed(error.what());
      throw;
    }
  }

  void prepare_daemon() const {
    clear_inaccessible_paths();
    link_pull_secret(root_);
  }

  // The unit hides /var/lib/containers from the daemon.
  void clear_inaccessible_paths() const {
    if (root_.exists(paths_dropin)) return;
    fsops::write_file(root_, paths_dropin, "[Service]\nInaccessiblePaths=\n", fsops::owned_by_us(0644));
    systemd::Manager(root_).daemon_reload();
  }

  // The next client starts it again, with the drop-ins as they are now.
  void stop_daemon() const {
    systemd::Manager manager(root_);
    manager.daemon_reload();
    manager.stop("rpm-ostreed.service");
  }

  // Only the daemon sees the changed policy, and only until the import or the staging ends.
  void let_daemon_read_storage(const std::string& image) const {
    if (const auto policy = policy_accepting(root_, image)) {
      const auto binding =
          std::string("[Service]\nBindReadOnlyPaths=") + temporary_policy + ":/etc/containers/policy.json\n";
      fsops::write_file(root_, temporary_policy, *policy, fsops::owned_by_us(0644));
      fsops::write_file(root_, policy_dropin, binding, fsops::owned_by_us(0644));
    }
    stop_daemon();
  }

  void remove_temporary_files() const {
    remove_extensions_repository(root_);
    remove_temporary_policy();
  }

  void remove_temporary_policy() const {
    if (!root_.exists(temporary_policy)) return;
    // The policy goes last: it marks this as unfinished, and the unit cannot start without it while it has the drop-in.
    fsops::remove_tree(root_, policy_dropin);
    stop_daemon();
    fsops::remove_tree(root_, temporary_policy);
  }

  void restore_kernel(const DeploymentRecord& booted, const Packages& uninstall) const {
    auto removed = booted.removed_packages;
    std::erase_if(removed, [](const auto& name) { return name != "kernel" && !name.starts_with("kernel-"); });
    auto layered = booted.packages;
    std::erase_if(layered,
                  [](const auto& name) { return !name.starts_with("kernel-rt-") && !name.starts_with("kernel-64k-"); });
    layered.insert(layered.end(), uninstall.begin(), uninstall.end());
    // `override reset` insists on a package.
    if (removed.empty()) return change_packages({}, layered);
    Argv argv{"override", "reset"};
    argv.insert(argv.end(), removed.begin(), removed.end());
    add_each(argv, "--uninstall", layered);
    run_step(argv);
  }

  void rebase(const Work& work, const Packages& uninstall) const {
    Argv argv{"rebase"};
    if (const auto refspec = refspec_of(work.image)) {
      fetch_ref(sysroot_, *refspec, During::staging);
      // --cache-only would also bar reading the RPMs. A bare ref would inherit the booted deployment's remote.
      if (work.booted.packages.empty()) argv.emplace_back("--cache-only");
      argv.push_back(refspec->find(':') == std::string::npos ? ":" + *refspec : *refspec);
    } else {
      if (has_podman()) store_image(root_, work.image, During::staging);
      update_boot_loader(root_, work.image);
      argv.insert(argv.end(), {"--experimental", source_of(work.image)});
    }
    add_each(argv, "--uninstall", uninstall);
    run_step(argv);
  }

  // rpm-ostree appends before it deletes, and then deletes the first copy. The edit names only copies that are there,
  // so it never takes back what it appended.
  void change_arguments(const Work& work) const {
    const auto edit = work.edit_arguments(parse_command_line(sysroot_.list().front().options));
    if (edit.empty()) return;
    Argv argv{"kargs"};
    for (const auto& argument : edit.removed) argv.push_back("--delete-if-present=" + argument);
    for (const auto& argument : edit.appended) argv.push_back("--append=" + argument);
    run_step(argv);
  }

  void swap_kernel(const std::string& type, const Packages& offered, const Packages& uninstall) const {
    Argv argv{"override", "remove"};
    const auto& standard = kernel_packages("default");
    argv.insert(argv.end(), standard.begin(), standard.end());
    add_each(argv, "--install", kernel_packages(type));
    add_each(argv, "--install", optional_packages({type}, offered));
    add_each(argv, "--uninstall", uninstall);
    run_step(argv);
  }

  // Only rpm-ostree knows what the pending image holds, and it refuses to layer such a package.
  void change_packages(Packages install, const Packages& uninstall) const {
    while (!install.empty() || !uninstall.empty()) {
      // Not `update`, which pulls the image again: a tag may have moved, and podman's copy may be gone.
      const auto& operands = install.empty() ? uninstall : install;
      Argv argv{install.empty() ? "uninstall" : "install"};
      argv.insert(argv.end(), operands.begin(), operands.end());
      if (!install.empty()) add_each(argv, "--uninstall", uninstall);
      try {
        return run_step(argv);
      } catch (const std::runtime_error& error) {
        const auto provided = [&](const auto& name) { return mentions(error, name + "\" is already provided by"); };
        if (std::erase_if(install, provided) == 0) throw;
      }
    }
  }

  const fsops::Root& root_;
  const Sysroot& sysroot_;
};

}  // namespace

std::unique_ptr<Backend> make_rpm_ostree_backend(const fsops::Root& root, const Sysroot& sysroot) {
  return std::make_unique<RpmOstreeBackend>(root, sysroot);
}

}  // namespace mcd::os
