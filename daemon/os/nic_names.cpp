#include "daemon/os/nic_names.hpp"

#include "daemon/os/programs.hpp"
#include "daemon/os/release.hpp"
#include "daemon/runtime/log.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"
#include "rendering/release.hpp"
#include "rendering/words.hpp"

namespace mcd::os {
namespace {

constexpr const char* nmstate_output = "/run/mcd-agent/nmstate-kargs";

std::vector<std::string> ask_nmstate(const fsops::Root& root, bool cleanup) {
  fsops::write_file(root, nmstate_output, "", fsops::owned_by_us(0600));
  const std::string outside = fsops::absolute(root.path());
  std::vector<std::string> argv{"nmstatectl", "persist-nic-names"};
  if (cleanup) argv.emplace_back("--cleanup");
  // The agent's image need not ship nmstate, since RHCOS does.
  const fsops::Root ours("/");
  const bool use_ours = runtime::find_program(ours, "nmstatectl").has_value();
  argv.insert(argv.end(), {"--root", use_ours ? outside : "/", "--kargs-out",
                           use_ours ? fsops::join(outside, nmstate_output + 1) : nmstate_output});
  run_logged(use_ours ? ours : root, argv);
  const auto output = root.read(nmstate_output);
  fsops::remove_tree(root, nmstate_output);
  return rendering::split_kernel_arguments(output.value_or(""));
}

}  // namespace

void persist_nic_names(const fsops::Root& root, std::string_view release) {
  const auto host = read_release(root);
  if (!host.is_enterprise_coreos() || (host.base_major != 9 && host.base_major != 10)) return;
  const bool cleanup = host.base_major == 10 || rendering::is_before_release(release, 21);
  std::vector<std::string> arguments;
  if (cleanup) {
    log::warn_on_failure("unpin the network interfaces' names", [&] { arguments = ask_nmstate(root, true); });
  } else {
    arguments = ask_nmstate(root, false);
  }
  if (arguments.empty()) return;

  std::string requests;
  std::vector<std::string> argv{"rpm-ostree", "kargs"};
  for (const auto& argument : arguments) {
    requests += (cleanup ? "DELETE " : "ADD ") + argument + "\n";
    argv.push_back((cleanup ? "--delete-if-present=" : "--append-if-missing=") + argument);
  }
  fsops::write_file(root, nic_arguments_file, requests, fsops::owned_by_us(0644));
  run_logged(root, argv);
}

}  // namespace mcd::os
