#include "daemon/host/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/filesystem/operations.hpp>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/durable.hpp"
#include "fsops/path.hpp"
#include "rendering/quadlet.hpp"
#include "systemd/install.hpp"
#include "systemd/unit_file.hpp"

namespace mcd::host {
namespace {

const std::string quadlet_directory = "/etc/containers/systemd";
const std::string quadlet_generator = "/usr/lib/systemd/system-generators/podman-system-generator";

bool is_among_units(const std::string& path) {
  return fsops::is_within(path, quadlet_directory) ||
         std::ranges::any_of(plan::unit_directories, [&](const auto& each) { return fsops::is_within(path, each); });
}

// The unit directories as they will be, beneath a directory that goes with this object.
class FutureUnits {
 public:
  explicit FutureUnits(const fsops::Root& root)
      : root_(root), top_(boost::filesystem::unique_path("/run/mcd-agent-units-%%%%%%%%").string()) {}
  FutureUnits(const FutureUnits&) = delete;
  FutureUnits& operator=(const FutureUnits&) = delete;
  ~FutureUnits() {
    log::warn_on_failure("remove " + top_, [&] { fsops::remove_tree(root_, top_); });
  }

  const std::string& top() const { return top_; }

  void make(const plan::Plan& plan) const {
    using Verb = plan::PathChange::Verb;
    systemd::Overlay tree;
    for (const auto& directory : plan::unit_directories) systemd::add_files_beneath(root_, directory, tree);
    systemd::add_files_beneath(root_, quadlet_directory, tree);
    for (const auto& change : plan.changes) {
      const auto& entry = change.entry;
      if (change.in_place || entry.any_content) continue;
      if (change.verb == Verb::remove) {
        tree.erase(entry.path);
      } else if (change.verb == Verb::restore || entry.hard_link) {
        tree[entry.path] = systemd::pending_copy_of(root_, entry.hard_link ? change.linked : change.original.source);
      } else {
        tree[entry.path] = {entry.type, std::string(entry.text())};
      }
    }
    std::set<std::string> linked;
    for (const auto& [path, node] : tree) {
      if (node.type == fsops::Type::link && is_among_units(path)) linked.insert(node.data);
    }
    fsops::make_closed_directory(root_, top_);
    for (auto& [path, node] : tree) {
      if (node.type == fsops::Type::link && (is_among_units(node.data) || tree.contains(node.data)))
        node.data.insert(0, top_);
      if (is_among_units(path) || linked.contains(path)) put(top_ + path, node);
    }
  }

 private:
  void put(const std::string& path, const systemd::PendingNode& node) const {
    fsops::make_directories(root_, fsops::parent_of(path));
    const auto directory = root_.open_physical_directory(root_.resolve(fsops::parent_of(path)));
    const fsops::Place place{directory.get(), fsops::name_of(path), path};
    if (node.type == fsops::Type::file) fsops::create_file(place, node.data, fsops::owned_by_us(0644));
    if (node.type == fsops::Type::link) fsops::create_link(place, node.data, fsops::owned_by_us(0777));
  }

  const fsops::Root& root_;
  std::string top_;
};

// The search path is systemd's, without what is gone by the next boot. Generators will make their units again.
systemd::Verification verify(const fsops::Root& root, const std::string& top, const std::set<std::string>& units) {
  runtime::Command command{
      .argv = {"systemd-analyze", "verify", "--man=no", "--", "default.target"},
      .environment = {fmt::format("SYSTEMD_UNIT_PATH=/etc/systemd/system.control:/run/systemd/generator.early:{0}{1}:"
                                  "/etc/systemd/system.attached:/run/systemd/generator:{0}{2}:/usr/lib/systemd/system:"
                                  "/run/systemd/generator.late",
                                  top, plan::unit_directories.front(), plan::unit_directories.back()),
                      "SYSTEMD_LOG_LEVEL=info", "SYSTEMD_LOG_TARGET=console", "SYSTEMD_COLORS=0", "LC_ALL=C"},
      .timeout = std::chrono::minutes(1)};
  command.argv.insert(command.argv.end(), units.begin(), units.end());
  auto said = runtime::run(root, command).errors;
  for (std::size_t at = 0; !top.empty() && (at = said.find(top, at)) != std::string::npos;) said.erase(at, top.size());
  return systemd::parse_verification(said);
}

// The services that podman's generator makes of the quadlets beneath `top`.
std::set<std::string> generate(const fsops::Root& root, const std::string& top, const std::string& into) {
  fsops::make_directories(root, into);
  runtime::run(
      root,
      {.argv = {quadlet_generator, "--no-kmsg-log", into},
       .environment = {fmt::format("QUADLET_UNIT_DIRS={}{}:/usr/share/containers/systemd", top, quadlet_directory)},
       .timeout = std::chrono::minutes(1)});
  const auto names = root.list(into);
  return {names.begin(), names.end()};
}

// The generator's own complaints quote a quadlet's text, so only its silence is used.
void add_refused_quadlets(const fsops::Root& root, const plan::Plan& plan, const FutureUnits& future,
                          std::vector<plan::Hazard>& hazards) {
  const auto after = generate(root, future.top(), future.top() + "/after");
  for (const auto& [service, path] : rendering::quadlets_of(*plan.target.config)) {
    if (after.contains(service) || !fsops::is_within(path, quadlet_directory)) continue;
    if (root.exists(path) && !generate(root, "", future.top() + "/before").contains(service)) continue;
    hazards.push_back({fmt::format("podman refuses the quadlet {}, so there would be no {}; `{} --dryrun` says why",
                                   text::quoted(path), service, quadlet_generator),
                       !plan::changes_usr(plan)});
  }
}

void add_hazards_in_units(const fsops::Root& root, const plan::Plan& plan, std::vector<plan::Hazard>& hazards) {
  const auto units = plan::units_changed_by(plan);
  const auto is_of_a_quadlet = [](const auto& change) {
    return fsops::is_within(change.entry.path, quadlet_directory);
  };
  const bool has_quadlets = std::ranges::any_of(plan.changes, is_of_a_quadlet) && root.exists(quadlet_generator);
  if (!units && !has_quadlets) return;
  const FutureUnits future(root);
  future.make(plan);
  if (has_quadlets) add_refused_quadlets(root, plan, future, hazards);
  const auto after = units ? verify(root, future.top(), *units) : systemd::Verification();
  if (plan::hazards_between({}, after, plan).empty()) return;
  std::ranges::move(plan::hazards_between(verify(root, "", *units), after, plan), std::back_inserter(hazards));
}

// No service starts without such a file, so none can make it either. A generator or the initrd may write one in /run.
void add_missing_environments(const fsops::Root& root, const plan::Plan& plan, std::vector<plan::Hazard>& hazards) {
  for (const auto* drop_in : plan::drop_ins_that_reach_the_judge(plan)) {
    for (const auto& path : systemd::values_of(drop_in->text(), "Service", "EnvironmentFile")) {
      if (!path.starts_with('/') || path.starts_with("/run/") || path.find_first_of("%*?[") != path.npos) continue;
      const auto change = std::ranges::find(plan.changes, root.resolve(path), &plan::PathChange::physical);
      if (change == plan.changes.end() ? root.exists(path) : change->verb != plan::PathChange::Verb::remove) continue;
      hazards.push_back({fmt::format("{} would keep services from starting, as its EnvironmentFile {} does not exist; "
                                     "add that file, or put a - before its path",
                                     text::quoted(drop_in->path), text::quoted(path)),
                         !plan.os || !path.starts_with("/usr/")});
    }
  }
}

}  // namespace

std::vector<plan::Hazard> find_boot_hazards(const fsops::Root& root, const plan::Plan& plan) {
  auto hazards = plan::hazards_to_the_judge(plan);
  add_missing_environments(root, plan, hazards);
  try {
    add_hazards_in_units(root, plan, hazards);
  } catch (const std::runtime_error& error) {
    hazards.push_back({fmt::format("the units were not checked: {}", error.what()), false});
  }
  return hazards;
}

}  // namespace mcd::host
