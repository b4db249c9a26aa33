#include <fmt/core.h>

#include "daemon/os/backend.hpp"
#include "daemon/os/boot.hpp"
#include "daemon/os/containers.hpp"
#include "daemon/os/image.hpp"
#include "daemon/os/programs.hpp"
#include "daemon/runtime/text.hpp"
#include "rendering/error.hpp"

namespace mcd::os {
namespace {

class LibostreeBackend final : public Backend {
 public:
  LibostreeBackend(const fsops::Root& root, const Sysroot& sysroot) : root_(root), sysroot_(sysroot) {}

  void check(const Work& work) override {
    if (work.changes_packages()) refuse("changing the kernel type or the extensions needs rpm-ostree");
    if (work.image.empty()) return;
    const auto image = "osImageURL " + text::quoted(work.image);
    if (work.booted.has_packages()) {
      refuse(fmt::format("keeping the layered packages on {} needs rpm-ostree", image));
    }
    if (refspec_of(work.image)) return;
    if (!sysroot_.is_booted() || !runtime::find_program(root_, "bootc") || !runtime::find_program(root_, "podman")) {
      refuse(image + " is a container image and needs rpm-ostree or else bootc and podman");
    }
  }

  void download(const Work& work) override { fetch(work, During::download); }

  void stage(const Work& work) override {
    fetch(work, During::staging);
    const auto refspec = refspec_of(work.image);
    const bool switches = !work.image.empty() && !refspec;
    if (switches) {
      update_boot_loader(root_, work.image);
      link_pull_secret(root_);
      with_retries("switch to " + work.image, for_staging_command, [&] {
        run_logged(root_, {"bootc", "switch", "--transport=containers-storage", "--", work.image}, OnStop::finish,
                   proxy_settings(root_));
      });
      lock_finalization(root_);
    }
    // bootc has no way to set arguments, so what it staged is staged again with them.
    const auto present = parse_command_line(switches ? sysroot_.list().front().options : work.booted.options);
    const auto edit = work.edit_arguments(present);
    if (switches && edit.empty()) return sysroot_.keep_in_etc(work.kept);
    sysroot_.deploy({.on_pending = switches,
                     .refspec = refspec.value_or(""),
                     .kernel_arguments = edit.applied_to(present),
                     .kept = work.kept});
    if (switches) lock_finalization(root_);
  }

  void drop_pending() override { sysroot_.drop_pending(); }
  void drop_rollback() override { sysroot_.drop_rollback(); }

 private:
  [[noreturn]] void refuse(const std::string& need) const {
    throw rendering::Unreconcilable(
        need + (sysroot_.is_booted() ? ", which this host lacks" : ", which cannot work on an offline sysroot"));
  }

  // `bootc switch` cannot download without staging, so its images come by way of podman's storage.
  void fetch(const Work& work, During during) {
    if (work.image.empty()) return;
    if (const auto refspec = refspec_of(work.image)) return fetch_ref(sysroot_, *refspec, during);
    store_image(root_, work.image, during);
  }

  const fsops::Root& root_;
  const Sysroot& sysroot_;
};

}  // namespace

std::unique_ptr<Backend> make_libostree_backend(const fsops::Root& root, const Sysroot& sysroot) {
  return std::make_unique<LibostreeBackend>(root, sysroot);
}

}  // namespace mcd::os
