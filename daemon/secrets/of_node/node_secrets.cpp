#include "daemon/secrets/of_node/node_secrets.hpp"

#include "daemon/kube/credentials.hpp"
#include "daemon/plan/accounts/accounts.hpp"
#include "daemon/plan/desired.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/of_node/secret_files.hpp"
#include "daemon/secrets/pull_secrets.hpp"
#include "daemon/sources/openshift/api.hpp"

namespace mcd::secrets {
namespace {

using secrets::Scrubber;

// What cannot be read is not learned, and is in no bundle either.
template <typename Read>
void if_readable(Read read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    log::debug(error.what());
  }
}

void teach_config(Scrubber& scrubber, const fsops::Root& root, const plan::Config& config) {
  std::vector<std::string> warnings;
  for (const auto& entry : plan::entries_of(config, nullptr, warnings)) {
    if (entry.type != fsops::Type::file || entry.hard_link) continue;
    bool is_closed = false;
    plan::Entry on_disk = entry;
    if_readable([&] {
      is_closed = fsops::is_closed_to_others(root, root.resolve(entry.path));
      on_disk.data = plan::make_data(root.read(entry.path, Scrubber::max_learned_bytes).value_or(""));
    });
    if (!is_closed && !is_secret_in(*config, entry) && !is_secret_by_itself(on_disk)) continue;
    const auto teach = [&](const plan::Entry& version) {
      is_secret_by_name_or_content(version) ? scrubber.learn_text(version.text())
                                            : scrubber.learn_closed_file(version.text());
    };
    teach(entry);
    if (on_disk.text() != entry.text()) teach(on_disk);
  }
  for (const auto& user : config->users) scrubber.learn(user.password_hash.value_or(""));
  for (const auto& group : config->groups) scrubber.learn(group.password_hash);
  for (const auto& [field, value] : config->provisioning) scrubber.learn_text(secrets::percent_decoded(value));
}

void teach_node(Scrubber& scrubber, const fsops::Root& root) {
  for (const char* path : {secrets::kubelet_pull_secret, secrets::internal_pull_secret}) {
    if_readable([&] { scrubber.learn_text(root.read(path, Scrubber::max_learned_bytes).value_or("")); });
  }
  for (const auto path : {kube::host_kubeconfig, openshift::kubelet_kubeconfig}) {
    if_readable([&] {
      const auto credentials = kube::kubeconfig_source(root, std::string(path))();
      scrubber.learn(credentials.token);
      scrubber.learn_text(credentials.key);
    });
  }
  if_readable([&] {
    for (const auto& line : text::split(root.read(plan::shadow_path).value_or(""), '\n')) {
      if (const auto fields = text::split(line, ':'); fields.size() > 1) scrubber.learn(fields[1]);
    }
  });
  if_readable(
      [&] { scrubber.learn(plan::load_ledger(root).value_or(plan::Ledger()).original_password_hash.value_or("")); });
}

}  // namespace

Scrubber scrubber_for(const fsops::Root& root, const std::vector<plan::Config>& configs, secrets::Reading reading) {
  std::string public_names;
  for (const auto& config : configs) {
    public_names += config->name + " " + config->os.image + " ";
    for (const auto& file : config->files) public_names += file.path + " ";
    for (const auto& unit : config->units) public_names += unit.name + " ";
  }
  Scrubber scrubber(std::move(public_names), reading);
  for (const auto& config : configs) teach_config(scrubber, root, config);
  teach_node(scrubber, root);
  return scrubber;
}

}  // namespace mcd::secrets
