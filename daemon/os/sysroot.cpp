#include "daemon/os/sysroot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>
#include <optional>

#include "daemon/os/records_json.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/own_root.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/scrubber.hpp"
#include "fsops/error.hpp"
#include "fsops/root.hpp"

namespace mcd::os {

// A helper near this executable comes first, so that a build or an unpacked release never runs another version's.
std::string find_helper() {
  std::vector<boost::filesystem::path> directories;
  struct stat self {};
  if (stat("/proc/self/exe", &self) == 0) {
    const auto here = runtime::own_root() / boost::filesystem::read_symlink("/proc/self/exe").parent_path();
    directories = {here, here / "../libexec/mcd-agent", here / "daemon/os"};
  }
  directories.emplace_back(MCD_HELPER_DIRECTORY);
  std::vector<std::string> tried;
  for (const auto& directory : directories) {
    tried.push_back((directory / "mcd-agent-ostree").lexically_normal().string());
    // A neighbouring directory may be one that anybody can write to.
    struct stat helper {};
    if (stat(tried.back().c_str(), &helper) == 0 && (helper.st_uid == 0 || helper.st_uid == self.st_uid)) {
      return tried.back();
    }
  }
  throw std::runtime_error("cannot find the ostree helper at any of " + text::joined(tried, ", "));
}

namespace {

using nlohmann::json;

// What the root's loader said, if it could not start the helper. A helper that has started always prints a reply.
std::optional<std::string> loader_complaint(const runtime::Outcome& outcome) {
  if (!outcome.output.empty() || (outcome.status != 1 && outcome.status != 127)) return std::nullopt;
  return text::truncated(text::trimmed(outcome.errors.substr(0, outcome.errors.find('\n'))), 300);
}

// Only a host's own libostree is sure to understand its boot, and libselinux looks for SELinux once, as it is loaded.
// So for a booted root the helper is loaded inside it. Where that fails, as on an EL8 boot image, our own libraries do
// what they can.
runtime::Outcome run_helper(const Sysroot& sysroot, json request, runtime::Command command) {
  const auto& helper = command.argv.at(0);
  if (sysroot.is_booted() && sysroot.path() != "/") {
    const fsops::Fd program(fsops::must("open", helper, [&] { return ::open(helper.c_str(), O_RDONLY | O_CLOEXEC); }));
    request["path"] = "/";
    auto inside = command;
    inside.input = request.dump();
    inside.executable = program.get();
    auto outcome = runtime::run(fsops::Root(sysroot.path()), inside);
    const auto complaint = loader_complaint(outcome);
    if (!complaint) return outcome;
    request["loader_complaint"] = *complaint;
  }
  request["path"] = sysroot.path();
  command.input = request.dump(-1, ' ', false, json::error_handler_t::replace);
  return runtime::run(fsops::Root("/"), command);
}

json ask(const Sysroot& sysroot, const std::string& operation, json request = json::object()) {
  request["operation"] = operation;
  request["booted"] = sysroot.is_booted();
  // A remote's URL can hold a password.
  const auto shown = [](std::string_view text) {
    return secrets::Scrubber("", secrets::Reading::message).scrubbed(text);
  };
  const auto log_progress = [&](std::string_view line) {
    if (!line.empty() && !line.starts_with('{')) log::info("ostree: " + shown(line));
  };
  const auto outcome =
      run_helper(sysroot, std::move(request),
                 {.argv = {find_helper()}, .on_line = log_progress, .stoppable = operation == "fetch"});

  const auto lines = text::split(outcome.output, '\n');
  auto reply = json::parse(lines.empty() ? "" : lines.back(), nullptr, false);
  if (outcome.status == 0 && reply.is_object()) return reply;
  const auto cause = reply.contains("error") ? reply["error"].get<std::string>()
                                             : fmt::format("the helper ended with status {}: {}", outcome.status,
                                                           text::truncated(text::trimmed(outcome.errors), 1000));
  throw std::runtime_error(fmt::format("ostree in {}: {}", sysroot.path(), shown(cause)));
}

}  // namespace

// Links are left as they are: /proc/PID/root reads as "/".
Sysroot::Sysroot(const std::string& path, bool booted) : path_(fsops::absolute(path)), booted_(booted) {}

std::vector<DeploymentRecord> Sysroot::list() const { return ask(*this, "list").at("deployments"); }

DeploymentRecord Sysroot::booted() const {
  const auto records = list();
  return *std::ranges::find_if(records, [](const auto& record) { return record.booted; });
}

NextBoot Sysroot::next_boot() const { return ask(*this, "next-boot"); }

void Sysroot::fetch(const std::string& refspec, bool refresh) const {
  ask(*this, "fetch", {{"refspec", refspec}, {"refresh", refresh}});
}

void Sysroot::hold_container_images() const { ask(*this, "hold-container-images"); }
void Sysroot::release_holds() const { ask(*this, "release-holds"); }
void Sysroot::deploy(const DeployRequest& request) const { ask(*this, "deploy", {{"deployment", request}}); }
void Sysroot::keep_in_etc(const std::vector<std::string>& paths) const {
  ask(*this, "keep-in-etc", {{"paths", paths}});
}
void Sysroot::link_in_etc(const std::map<std::string, std::string>& links) const {
  ask(*this, "link-in-etc", {{"links", links}});
}
void Sysroot::name_registry(const std::string& reference) const {
  ask(*this, "name-registry", {{"reference", reference}});
}
void Sysroot::drop_pending() const { ask(*this, "drop-pending"); }
void Sysroot::drop_rollback() const { ask(*this, "drop-rollback"); }
void Sysroot::make_default(const std::string& deployment) const { ask(*this, "make-default", {{"name", deployment}}); }
void Sysroot::protect(const std::string& deployment) const { ask(*this, "protect", {{"name", deployment}}); }
void Sysroot::pin(const std::string& deployment) const { ask(*this, "pin", {{"name", deployment}}); }
void Sysroot::enable_per_object_fsync() const { ask(*this, "enable-per-object-fsync"); }

}  // namespace mcd::os
