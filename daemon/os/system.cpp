#include "daemon/os/system.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>

#include "daemon/os/backend.hpp"
#include "daemon/os/boot.hpp"
#include "daemon/os/image.hpp"
#include "daemon/os/late_writes.hpp"
#include "daemon/os/next_units.hpp"
#include "daemon/os/nic_names.hpp"
#include "daemon/os/originals.hpp"
#include "daemon/os/release.hpp"
#include "daemon/os/words.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"
#include "systemd/manager.hpp"

namespace mcd::os {
namespace {

constexpr const char* pivot_arguments_file = "/etc/pivot/kernel-args";
constexpr const char* first_boot_file = "/etc/ignition-machine-config-encapsulated.json";

bool has_kind(const std::vector<Mismatch>& mismatches, std::string_view kind) {
  return std::ranges::any_of(mismatches, [&](const auto& each) { return each.kind == kind; });
}

std::string name_of(const DeploymentRecord& record) { return record.checksum + "." + std::to_string(record.serial); }

Deployment deployment_of(const DeploymentRecord& record) {
  return {.checksum = record.checksum,
          .serial = record.serial,
          .version = record.version,
          .image = image_of(record),
          .kernel_arguments = parse_command_line(record.options),
          .packages = record.packages,
          .removed_packages = record.removed_packages,
          .booted = record.booted,
          .staged = record.staged,
          .pending = record.pending,
          .rollback = record.rollback,
          .local_packages = record.local_packages};
}

// A bootable container image has a repository too, but no deployment.
bool has_deployments(const fsops::Root& sysroot) {
  const auto stateroots = sysroot.list("/ostree/deploy");
  return sysroot.exists("/ostree/repo") && std::ranges::any_of(stateroots, [&](const auto& name) {
           return !sysroot.list("/ostree/deploy/" + name + "/deploy").empty();
         });
}

class OstreeSystem final : public System {
 public:
  OstreeSystem(const fsops::Root& root, Sysroot sysroot)
      : root_(root.path()),
        sysroot_(std::move(sysroot)),
        backend_(sysroot_.is_booted() && runtime::find_program(root_, "rpm-ostree")
                     ? make_rpm_ostree_backend(root_, sysroot_)
                     : make_libostree_backend(root_, sysroot_)) {}

  bool is_booted() const override { return sysroot_.is_booted(); }

  std::vector<Deployment> deployments() override {
    std::vector<Deployment> result;
    for (const auto& record : sysroot_.list()) result.push_back(deployment_of(record));
    return result;
  }

  std::string booted_deployment() override { return name_of(sysroot_.booted()); }

  std::optional<std::string> pending_deployment() override {
    const auto next = sysroot_.list().front();
    return next.pending ? std::optional(name_of(next)) : std::nullopt;
  }

  bool has_boot_entry(const std::string& deployment) override {
    return std::ranges::any_of(sysroot_.list(),
                               [&](const auto& each) { return !each.staged && name_of(each) == deployment; });
  }

  std::vector<Mismatch> mismatches(const Transition& planned) override {
    const auto booted = sysroot_.booted();
    const auto transition = with_arguments_of_image(planned, booted);
    auto found = compare(transition, booted);
    if (!is_booted()) return found;
    const auto command_line = root_.read("/proc/cmdline");
    if (command_line && !has_kind(found, "kernel-arguments")) {
      if (auto mismatch = compare_running_kernel(transition, *command_line)) found.push_back(std::move(*mismatch));
    }
    if (auto mismatch = compare_fips(transition)) found.push_back(std::move(*mismatch));
    return found;
  }

  std::optional<std::string> unmounted_var() override {
    if (is_booted()) return std::nullopt;
    boost::system::error_code missing;
    for (const auto& record : sysroot_.list()) {
      if (!boost::filesystem::equivalent(directory_of(record), root_.path(), missing)) continue;
      const auto shared = (boost::filesystem::path(directory_of(record)) / "../../var").lexically_normal();
      if (!boost::filesystem::equivalent(shared, root_.outside_path("/var"), missing)) return shared.string();
    }
    return std::nullopt;
  }

  Originals originals(const Transition& transition) override {
    const auto booted = deployment_of(sysroot_.booted());
    const bool is_provisioning = transition.from == rendering::OsSpec() && root_.exists(first_boot_file);
    return find_originals(transition, booted, load_originals(root_).on(booted.image), is_provisioning);
  }

  void remember_originals(const Transition& transition) override {
    change_originals(root_, [&](const OriginalsRecord& record) { return record.after(transition); });
  }

  void check(const Transition& transition) override {
    if (compare_fips(transition)) {
      throw rendering::Unreconcilable("detected change to FIPS flag; refusing to modify FIPS on a running cluster");
    }
    const auto work = checked_work(transition);
    if (is_booted() || work.empty()) return;
    // The new deployment takes the default one's /etc, and older ones are deleted.
    for (const auto& record : sysroot_.list()) {
      if (!record.booted && boost::filesystem::equivalent(directory_of(record), root_.path())) {
        throw std::runtime_error(
            fmt::format("{} is not the default deployment; use {}", root_.path(), directory_of(work.booted)));
      }
    }
  }

  void download(const Transition& transition) override { backend_->download(checked_work(transition)); }

  void stage(const Transition& transition, const Managed& managed) override {
    try {
      drop_pending();
      auto work = checked_work(transition);
      // An image or a package can take a default away; arguments alone cannot.
      const bool changes_usr = !work.image.empty() || work.changes_packages();
      if (changes_usr) work.kept = managed.paths;
      if (!work.empty()) {
        if (is_booted()) lock_finalization(root_);
        Arguments brought;
        work.edit_arguments = [&](const Arguments& present) {
          brought = minus(present, parse_command_line(work.booted.options));
          auto with_brought = transition;
          auto& own = with_brought.originals.kernel_arguments;
          own.insert(own.end(), brought.begin(), brought.end());
          return edit_arguments(with_brought, present);
        };
        backend_->stage(work);
        // Whoever changes the OS next opens the origin, and podman's copy of the image may be gone by then.
        if (!work.image.empty() && !refspec_of(work.image))
          sysroot_.name_registry("ostree-unverified-registry:" + work.image);
        remember_arguments_of_image(transition, brought);
        if (changes_usr) enable_in_next_boot(managed.units);
        secure_next_boot(transition, work);
        if (is_booted()) unlock_finalization(root_);
        warn_of_unmounted_var();
      }
    } catch (...) {
      log::warn_on_failure("remove the pending deployment", [&] { drop_pending(); });
      throw;
    }
    log::warn_on_failure("release the downloaded image", [&] { sysroot_.release_holds(); });
  }

  void drop_pending() override {
    if (!is_booted()) return;
    backend_->drop_pending();
    unlock_finalization(root_);
  }

  void drop_rollback() override {
    if (!is_booted()) return;
    const auto records = sysroot_.list();
    if (std::ranges::any_of(records, [](const auto& each) { return each.rollback; })) {
      backend_->drop_rollback();
    }
  }

  void return_to(const std::string& deployment) override { sysroot_.make_default(deployment); }
  void protect(const std::string& deployment) override { sysroot_.protect(deployment); }

  std::optional<std::string> bring_back_writes() override {
    const auto records = sysroot_.list();
    const auto left = std::ranges::find_if(
        records, [](const auto& each) { return (each.pending || each.rollback) && !each.staged && !each.pinned; });
    if (left == records.end()) return std::nullopt;
    const fsops::Root directory(root_.outside_path(root_.resolve("/" + left->directory)));
    const auto [changed, failed] = os::bring_back_writes(directory, root_);
    if (changed > 0)
      log::info(fmt::format("brought back what was done to {} paths in the /etc of {}", changed, name_of(*left)));
    if (failed.empty()) return std::nullopt;
    sysroot_.pin(name_of(*left));
    return fmt::format(
        "what was written to {}{} could not be brought back; take it from /{}, and then unpin that deployment",
        text::quoted(failed.front()), failed.size() > 1 ? fmt::format(" and {} more", failed.size() - 1) : "",
        left->directory);
  }

  std::optional<std::string> finalization_error() override {
    return is_booted() ? read_finalization_error(root_) : std::nullopt;
  }

  void enable_per_object_fsync() override { sysroot_.enable_per_object_fsync(); }

 private:
  std::string directory_of(const DeploymentRecord& record) const { return sysroot_.path() + "/" + record.directory; }

  // bootc adds a new image's own arguments while it stages, which is after the transition's originals were found.
  void remember_arguments_of_image(const Transition& transition, Arguments brought) const {
    const auto listed = either(transition.from.kernel_arguments, transition.to.kernel_arguments);
    std::erase_if(brought, [&](const auto& argument) { return !has(listed, argument); });
    if (brought.empty()) return;
    const auto& earlier = transition.originals.kernel_arguments;
    brought.insert(brought.end(), earlier.begin(), earlier.end());
    change_originals(root_, [&](const OriginalsRecord& record) {
      return OriginalsRecord{record.own, transition.to.image, brought};
    });
  }

  // Originals bear only on what a transition gives up, so a validation does not read their closed record.
  Transition with_arguments_of_image(Transition transition, const DeploymentRecord& deployment) const {
    if (transition.from.kernel_arguments == transition.to.kernel_arguments) return transition;
    auto& own = transition.originals.kernel_arguments;
    if (const auto record = load_originals(root_); record.image == image_of(deployment)) {
      own = either(own, record.image_arguments);
    }
    return transition;
  }

  void warn_of_unmounted_var() {
    if (const auto shared = unmounted_var()) {
      log::warn(fmt::format("the history beneath {} does not reach the new deployment; mount {} there before an apply",
                            root_.outside_path("/var"), *shared));
    }
  }

  Release release_of(const DeploymentRecord& booted) const {
    return is_booted() ? read_release(root_) : read_release(fsops::Root(directory_of(booted)));
  }

  bool manages_packages(const Transition& transition, const DeploymentRecord& booted) const {
    return !transition.layered && release_of(booted).is_enterprise_coreos();
  }

  // Offline only the commit's metadata is asked: rpm may write beside its database, into files that the repository
  // shares.
  bool holds_package(const DeploymentRecord& booted, const std::string& name) const {
    if (has(booted.listed_packages, name)) return true;
    return is_booted() && runtime::find_program(root_, "rpm") &&
           runtime::run(root_, {.argv = {"rpm", "--query", "--quiet", "--whatprovides", name}}).status == 0;
  }

  std::vector<Mismatch> compare_image_and_arguments(const Transition& transition,
                                                    const DeploymentRecord& record) const {
    std::vector<Mismatch> found;
    const auto& wanted = transition.to.image;
    if (const auto image = image_of(record); !wanted.empty() && image != wanted) {
      found.push_back(
          {"image", wanted, image,
           fmt::format("expected target osImageURL {}, have {}", text::quoted(wanted), text::quoted(image))});
    }
    if (auto mismatch = compare_boot_entry(transition, parse_command_line(record.options))) {
      found.push_back(std::move(*mismatch));
    }
    return found;
  }

  std::vector<Mismatch> compare(const Transition& transition, const DeploymentRecord& booted) const {
    auto found = compare_image_and_arguments(transition, booted);
    if (!manages_packages(transition, booted)) return found;
    const auto in_image = [&](const std::string& name) { return holds_package(booted, name); };
    for (auto& mismatch : compare_packages(transition, booted.packages, in_image)) found.push_back(std::move(mismatch));
    return found;
  }

  std::optional<Mismatch> compare_fips(const Transition& transition) const {
    const auto enabled = is_booted() ? fips_enabled(root_) : std::nullopt;
    if (!enabled || *enabled == transition.to.fips) return std::nullopt;
    const std::string expected = transition.to.fips ? "enabled" : "disabled";
    const std::string found = *enabled ? "enabled" : "disabled";
    return Mismatch{"fips", expected, found, fmt::format("expected FIPS mode to be {}, but it is {}", expected, found)};
  }

  // The configs' edit, with what the node's own request files add.
  ArgumentEdit edit_arguments(const Transition& transition, const Arguments& present) const {
    auto edit = edit_for(transition, present);
    if (!is_booted()) return edit;
    const auto release = read_release(root_);
    const auto loader = boot_loader_of(release);
    add_requests(edit, root_.read(nic_arguments_file).value_or(""), transition, present, loader);
    if (release.is_coreos()) {
      add_requests(edit, root_.read(pivot_arguments_file).value_or(""), transition, present, loader,
                   release.is_enterprise_coreos() ? std::optional<std::string>("nosmt") : std::nullopt);
    }
    return edit;
  }

  static void add_package_work(Work& work, const Transition& transition, const std::vector<Mismatch>& found) {
    const auto& to = transition.to;
    const auto& layered = work.booted.packages;
    const bool new_image = !work.image.empty();
    const bool wrong_kernel = has_kind(found, "kernel-type");
    // The swap is made afresh on a new image, whose kernel may come in other packages.
    if (wrong_kernel || (new_image && to.kernel_type != "default")) {
      work.restore_kernel = kernel_type_of(layered) != "default";
      if (to.kernel_type != "default") work.kernel_type = to.kernel_type;
    }
    if (new_image || has_kind(found, "extensions")) {
      const auto wanted = extension_packages(to.extensions);
      work.extensions = to.extensions;
      work.install = wanted;
      std::erase_if(work.install, [&](const auto& name) { return has(layered, name); });
      work.uninstall = packages_given_up(transition, layered);
    }
    // rpm-ostree resolves what is layered again for a new image.
    if (work.changes_packages() || (new_image && !layered.empty())) work.extensions_image = to.extensions_image;
  }

  // A layered image brings its own kernel and extensions, so those that the old config layered go.
  static void shed_packages(Work& work, Transition transition) {
    transition.to.kernel_type = "default";
    transition.to.extensions.clear();
    add_package_work(work, transition, compare_packages(transition, work.booted.packages, [](auto&) { return false; }));
  }

  // The result refers to `transition`.
  Work checked_work(const Transition& transition) const {
    Work work{.booted = sysroot_.booted(),
              .edit_arguments = [&](const Arguments& present) { return edit_arguments(transition, present); }};
    const auto found = compare(transition, work.booted);
    if (has_kind(found, "image")) {
      work.image = transition.to.image;
      check_image("osImageURL", work.image);
    }
    check_arguments(transition, parse_command_line(work.booted.options), boot_loader_of(release_of(work.booted)));
    if (manages_packages(transition, work.booted)) {
      check_packages(transition);
      add_package_work(work, transition, found);
    } else if (transition.layered && !work.image.empty() && release_of(work.booted).is_enterprise_coreos()) {
      shed_packages(work, transition);
    }
    if (!work.extensions_image.empty()) check_pull_spec("baseOSExtensionsContainerImage", work.extensions_image);
    backend_->check(work);
    return work;
  }

  void enable_in_next_boot(const std::map<std::string, bool>& units) const {
    if (units.empty()) return;
    const auto next = sysroot_.list().front();
    if (is_booted() && !next.pending) return;  // A command that changes nothing stages nothing.
    const auto links = links_for_next_boot(root_, fsops::Root(directory_of(next)), units);
    if (!links.empty()) sysroot_.link_in_etc(links);
  }

  // A tool's success is not taken on trust: a wrong deployment found now costs no reboot.
  void secure_next_boot(const Transition& transition, const Work& work) const {
    const auto next = sysroot_.list().front();
    auto found = compare_image_and_arguments(with_arguments_of_image(transition, next), next);
    if (manages_packages(transition, next)) {
      // What a new image holds is known only once it has booted.
      const auto in_image = [&](const std::string& name) {
        return !work.image.empty() || holds_package(work.booted, name);
      };
      for (auto& each : compare_packages(transition, next.packages, in_image)) found.push_back(std::move(each));
    }
    if (!found.empty()) throw std::runtime_error("the new deployment is wrong: " + found.front().message);
    // Older libostree leaves this to a path unit, which a prompt reboot can outrun.
    if (next.staged) systemd::Manager(root_).start("ostree-finalize-staged.service");
    log::info("the next boot is deployment " + name_of(next));
  }

  fsops::Root root_;
  Sysroot sysroot_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<System> System::open(const fsops::Root& root, const std::string& sysroot) {
  const bool booted = root.exists("/run/ostree-booted");
  if (sysroot.empty()) {
    if (!booted && !has_deployments(root)) return nullptr;
    return std::make_unique<OstreeSystem>(root, Sysroot(root.path(), booted));
  }
  if (booted) throw std::runtime_error(root.path() + " is a booted ostree system, so it takes no offline sysroot");
  if (!has_deployments(fsops::Root(sysroot))) {
    throw std::runtime_error(sysroot + " is not an ostree sysroot: it has no ostree/repo, or no deployment");
  }
  return std::make_unique<OstreeSystem>(root, Sysroot(sysroot, false));
}

}  // namespace mcd::os
