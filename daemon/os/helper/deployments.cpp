#include "daemon/os/helper/deployments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>

#include "daemon/os/helper/defaults.hpp"
#include "daemon/os/helper/glib.hpp"
#include "daemon/os/helper/next_boot.hpp"
#include "fsops/durable.hpp"

namespace mcd::os::helper {
namespace {

// The agent's scratch directory, which an offline deploy copies with the rest of /etc.
constexpr const char* scratch_directory = "etc/.mcd-agent-stage";

// libostree keeps its pins in this group of the origin file, and no new deployment inherits the group.
constexpr const char* transient_group = "libostree-transient";
constexpr const char* own_pin = "pinned-by-mcd-agent";

bool has_own_pin(OstreeDeployment* deployment) {
  GKeyFile* origin = ostree_deployment_get_origin(deployment);
  return origin != nullptr && g_key_file_get_boolean(origin, transient_group, own_pin, nullptr);
}

bool has_others_pin(OstreeDeployment* deployment) {
  return ostree_deployment_is_pinned(deployment) && !has_own_pin(deployment);
}

std::string name_of(OstreeDeployment* deployment) {
  return fmt::format("{}.{}", ostree_deployment_get_csum(deployment), ostree_deployment_get_deployserial(deployment));
}

std::string origin_string(GKeyFile* origin, const char* key) {
  g_autofree char* value = g_key_file_get_string(origin, "origin", key, nullptr);
  return value != nullptr ? value : "";
}

void append_origin_list(std::vector<std::string>& list, GKeyFile* origin, const char* group, const char* key) {
  gsize count = 0;
  g_auto(GStrv) values = g_key_file_get_string_list(origin, group, key, &count, nullptr);
  list.insert(list.end(), values, values + count);
}

void read_origin(DeploymentRecord& record, GKeyFile* origin) {
  if (origin == nullptr) return;
  record.refspec = origin_string(origin, "refspec");
  if (record.refspec.empty()) record.refspec = origin_string(origin, "baserefspec");
  record.container_reference = origin_string(origin, "container-image-reference");
  record.custom_url = origin_string(origin, "custom-url");
  append_origin_list(record.packages, origin, "packages", "requested");
  append_origin_list(record.removed_packages, origin, "overrides", "remove");
  append_origin_list(record.local_packages, origin, "packages", "requested-local");
  append_origin_list(record.local_packages, origin, "packages", "requested-local-fileoverride");
  append_origin_list(record.local_packages, origin, "overrides", "replace-local");
}

void read_commit(DeploymentRecord& record, OstreeRepo* repo) {
  g_autoptr(GVariant) commit = nullptr;
  call("read commit " + record.checksum, ostree_repo_load_variant, repo, OSTREE_OBJECT_TYPE_COMMIT,
       record.checksum.c_str(), &commit);
  g_autoptr(GVariant) metadata = g_variant_get_child_value(commit, 0);
  const char* text = nullptr;
  if (g_variant_lookup(metadata, "version", "&s", &text)) record.version = text;

  g_autoptr(GVariant) packages =
      g_variant_lookup_value(metadata, "rpmostree.rpmdb.pkglist", G_VARIANT_TYPE("a(sssss)"));
  if (packages == nullptr || !record.booted) return;
  for (gsize i = 0; i < g_variant_n_children(packages); ++i) {
    g_variant_get_child(packages, i, "(&s&s&s&s&s)", &text, nullptr, nullptr, nullptr, nullptr);
    record.listed_packages.emplace_back(text);
  }
}

// libostree parses and prints the arguments again for every boot entry, at shutdown too, when it is too late to refuse.
void check_round_trip(const std::vector<std::string>& arguments) {
  std::string line;
  for (const auto& argument : arguments) line += (line.empty() ? "" : " ") + argument;
  g_autoptr(OstreeKernelArgs) parsed = ostree_kernel_args_from_string(line.c_str());
  g_autofree char* printed = ostree_kernel_args_to_string(parsed);
  if (line != printed) {
    throw std::runtime_error(fmt::format("libostree would write the kernel arguments [{}] as [{}]", line, printed));
  }
}

OstreeSysroot* new_sysroot(const std::string& path) {
  g_autoptr(GFile) file = g_file_new_for_path(path.c_str());
  return ostree_sysroot_new(file);
}

}  // namespace

Deployments::Deployments(const std::string& path, bool booted, bool for_writing)
    : sysroot_(new_sysroot(path), g_object_unref), path_(path), booted_(booted) {
  if (for_writing) {
    if (booted) ostree_sysroot_set_mount_namespace_in_use(sysroot_.get());
    call("lock the sysroot", ostree_sysroot_lock, sysroot_.get());
  }
  call("load the sysroot", ostree_sysroot_load, sysroot_.get(), nullptr);
  if (all().empty()) throw std::runtime_error("the sysroot has no deployment");
  if (current() == nullptr) throw std::runtime_error("none of the sysroot's deployments is the booted one");
  if (!for_writing || booted) return;
  // Seen as an offline sysroot, nothing protects the deployment that this machine runs.
  for (auto* deployment : all()) {
    if (boost::filesystem::equivalent(directory_of(deployment), "/")) {
      throw std::runtime_error("this machine is booted from the sysroot, so it cannot be changed as an offline one");
    }
  }
}

std::vector<OstreeDeployment*> Deployments::all() const {
  g_autoptr(GPtrArray) array = ostree_sysroot_get_deployments(sysroot_.get());
  std::vector<OstreeDeployment*> deployments;
  for (guint i = 0; i < array->len; ++i) deployments.push_back(static_cast<OstreeDeployment*>(array->pdata[i]));
  return deployments;
}

OstreeDeployment* Deployments::current() const {
  return booted_ ? ostree_sysroot_get_booted_deployment(sysroot_.get()) : all().front();
}

bool Deployments::is_expendable(OstreeDeployment* deployment) const {
  if (ostree_deployment_is_staged(deployment)) return true;
  return deployment != current() && !has_others_pin(deployment) &&
         g_str_equal(ostree_deployment_get_osname(deployment), ostree_deployment_get_osname(current()));
}

std::string Deployments::directory_of(OstreeDeployment* deployment) const {
  g_autofree char* relative = ostree_sysroot_get_deployment_dirpath(sysroot_.get(), deployment);
  return path_ + "/" + relative;
}

std::vector<DeploymentRecord> Deployments::list() const {
  std::vector<DeploymentRecord> records;
  bool past_current = false;
  for (auto* deployment : all()) {
    auto& record = records.emplace_back();
    record.checksum = ostree_deployment_get_csum(deployment);
    record.serial = ostree_deployment_get_deployserial(deployment);
    record.directory = directory_of(deployment).substr(path_.size() + 1);
    auto* entry = ostree_deployment_get_bootconfig(deployment);
    if (const char* options = entry != nullptr ? ostree_bootconfig_parser_get(entry, "options") : nullptr) {
      record.options = options;
    }
    record.booted = deployment == current();
    record.staged = ostree_deployment_is_staged(deployment);
    record.pinned = has_others_pin(deployment);
    record.pending = !past_current && !record.booted;
    record.rollback =
        past_current && g_str_equal(ostree_deployment_get_osname(deployment), ostree_deployment_get_osname(current()));
    past_current = past_current || record.booted;
    read_origin(record, ostree_deployment_get_origin(deployment));
    read_commit(record, repo());
  }
  return records;
}

NextBoot Deployments::next_boot() const { return compare_with_booted(repo(), all().front(), current()); }

void Deployments::deploy(const DeployRequest& request) {
  check_round_trip(request.kernel_arguments);
  OstreeDeployment* base = request.on_pending ? all().front() : current();
  g_autoptr(GKeyFile) origin = nullptr;
  g_autofree char* commit = nullptr;
  if (request.refspec.empty()) {
    commit = g_strdup(ostree_deployment_get_csum(base));
    if (GKeyFile* inherited = ostree_deployment_get_origin(base)) {
      g_autofree char* text = g_key_file_to_data(inherited, nullptr, nullptr);
      origin = g_key_file_new();
      call("copy the origin", g_key_file_load_from_data, origin, text, static_cast<gsize>(-1), G_KEY_FILE_NONE);
      ostree_deployment_origin_remove_transient_state(origin);
    }
  } else {
    call("resolve " + request.refspec, ostree_repo_resolve_rev, repo(), request.refspec.c_str(), FALSE, &commit);
    origin = ostree_sysroot_origin_new_from_refspec(sysroot_.get(), request.refspec.c_str());
  }

  auto* sysroot = sysroot_.get();
  // An interrupted deploy leaves a directory that would be in the way.
  call("clean the sysroot", ostree_sysroot_prepare_cleanup, sysroot, nullptr);
  OstreeDeployment* merge = current();
  const std::string stateroot = ostree_deployment_get_osname(merge);
  auto arguments = string_vector(request.kernel_arguments);
  g_autoptr(OstreeDeployment) made = nullptr;
  call(fmt::format("{} commit {}", booted_ ? "stage" : "deploy", commit),
       booted_ ? ostree_sysroot_stage_tree : ostree_sysroot_deploy_tree, sysroot, stateroot.c_str(), commit, origin,
       merge, arguments.data(), &made, nullptr);
  keep_defaults(directory_of(current()), directory_of(made), request.kept, booted_ ? Merge::pending : Merge::done);
  if (booted_) return;
  boost::filesystem::remove_all(directory_of(made) + "/" + scratch_directory);
  call("write the boot entries", ostree_sysroot_simple_write_deployment, sysroot, stateroot.c_str(), made, merge,
       OSTREE_SYSROOT_SIMPLE_WRITE_DEPLOYMENT_FLAGS_NONE, nullptr);
}

void Deployments::keep_in_etc(const std::vector<std::string>& paths) const {
  keep_defaults(directory_of(current()), directory_of(all().front()), paths, Merge::pending);
}

void Deployments::link_in_etc(const std::map<std::string, std::string>& links) const {
  const fsops::Root next(directory_of(all().front()));
  for (const auto& [path, target] : links) {
    target.empty() ? fsops::remove_tree(next, path) : fsops::write_link(next, path, target);
  }
}

void Deployments::name_registry(const std::string& reference) const {
  auto* next = all().front();
  GKeyFile* origin = ostree_deployment_get_origin(next);
  if (next == current() || origin == nullptr || origin_string(origin, "container-image-reference").empty()) return;
  g_key_file_set_string(origin, "origin", "container-image-reference", reference.c_str());
  call("write the origin of " + name_of(next), ostree_sysroot_write_origin_file, sysroot_.get(), next, origin, nullptr);
}

void Deployments::drop_pending() {
  std::vector<OstreeDeployment*> kept{current()};
  bool past_current = false;
  for (auto* deployment : all()) {
    if (deployment == current()) {
      past_current = true;
    } else if (past_current || !is_expendable(deployment)) {
      kept.push_back(deployment);
    }
  }
  write(kept);
}

void Deployments::drop_rollback() {
  auto kept = all();
  const auto older = std::ranges::find(kept, current()) + 1;
  kept.erase(std::remove_if(older, kept.end(), [&](auto* deployment) { return is_expendable(deployment); }),
             kept.end());
  write(kept);
}

bool Deployments::is_named(OstreeDeployment* deployment, const std::string& name) const {
  return !ostree_deployment_is_staged(deployment) && name == name_of(deployment) &&
         g_str_equal(ostree_deployment_get_osname(deployment), ostree_deployment_get_osname(current()));
}

void Deployments::protect(const std::string& name) {
  for (auto* deployment : all()) {
    const bool is_wanted = is_named(deployment, name);
    GKeyFile* origin = ostree_deployment_get_origin(deployment);
    if (origin == nullptr || has_others_pin(deployment) || is_wanted == has_own_pin(deployment)) continue;
    for (const char* key : {"pinned", own_pin}) {
      is_wanted ? g_key_file_set_boolean(origin, transient_group, key, TRUE)
                : void(g_key_file_remove_key(origin, transient_group, key, nullptr));
    }
    call("write the origin of " + name_of(deployment), ostree_sysroot_write_origin_file, sysroot_.get(), deployment,
         origin, nullptr);
  }
}

void Deployments::pin(const std::string& name) {
  for (auto* deployment : all()) {
    if (is_named(deployment, name))
      call("pin " + name, ostree_sysroot_deployment_set_pinned, sysroot_.get(), deployment, TRUE);
  }
}

void Deployments::make_default(const std::string& name) {
  auto kept = all();
  const auto wanted = std::ranges::find_if(kept, [&](auto* deployment) { return is_named(deployment, name); });
  if (wanted == kept.end()) throw std::runtime_error(fmt::format("deployment {} no longer exists", name));
  std::rotate(kept.begin(), wanted, wanted + 1);
  kept.erase(std::remove_if(kept.begin() + 1, kept.end(), [&](auto* deployment) { return is_expendable(deployment); }),
             kept.end());
  // On s390x, zipl copies the entries to the boot record, and this file stays until it has. libostree runs it only
  // when the entries change, so after a failure they are changed and changed back.
  if (kept == all() && kept.size() > 1 && boost::filesystem::exists(path_ + "/boot/ostree-bootloader-update.stamp")) {
    write({kept.rbegin(), kept.rend()});
    return make_default(name);
  }
  write(kept);
}

void Deployments::write(const std::vector<OstreeDeployment*>& deployments) {
  if (deployments == all()) return;
  g_autoptr(GPtrArray) array = g_ptr_array_new_with_free_func(g_object_unref);
  for (auto* deployment : deployments) g_ptr_array_add(array, g_object_ref(deployment));
  call("write the boot entries", ostree_sysroot_write_deployments, sysroot_.get(), array, nullptr);
}

}  // namespace mcd::os::helper
