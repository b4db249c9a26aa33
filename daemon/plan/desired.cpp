#include "daemon/plan/desired.hpp"

#include <algorithm>

#include "daemon/plan/accounts/account_plan.hpp"
#include "daemon/plan/accounts/accounts.hpp"
#include "fsops/path.hpp"
#include "systemd/install.hpp"

namespace mcd::plan {
namespace {

using fsops::Type;

class Collector {
 public:
  Collector(const Config& config, const fsops::Root* root, const AccountPlan* accounts)
      : config_(config), root_(root), accounts_(accounts) {
    add_storage();
    for (const auto& unit : config->units) add_unit(unit);
    for (auto& entry : accounts != nullptr ? accounts->key_entries_of(*config) : core_keys()) {
      if (!entry.is_implied || !entries_.contains(entry.path)) add(std::move(entry));
    }
  }

  std::vector<Entry> take() {
    std::vector<Entry> sorted;
    sorted.reserve(entries_.size());
    for (auto& [path, entry] : entries_) sorted.push_back(std::move(entry));
    return sorted;
  }

 private:
  void add_storage() {
    for (const auto& file : config_->files) {
      add_owned({.path = file.path,
                 .type = Type::file,
                 .data = shared(file.content),
                 .metadata = {file.mode},
                 .checked_upstream = true,
                 .any_mode = file.any_mode,
                 .any_user = file.any_user,
                 .any_group = file.any_group,
                 .any_content = file.keeps_content,
                 .redacted_length = file.redacted_length},
                file);
    }
    for (const auto& directory : config_->directories) {
      add_owned({.path = directory.path,
                 .role = Role::directory,
                 .type = Type::directory,
                 .metadata = {directory.mode.value_or(0755)},
                 .any_mode = !directory.mode,
                 .any_user = directory.any_user,
                 .any_group = directory.any_group},
                directory);
    }
    for (const auto& link : config_->links) {
      add_owned({.path = link.path,
                 .role = Role::link,
                 .type = link.hard ? Type::file : Type::link,
                 .data = shared(link.target),
                 .metadata = {0777},
                 .hard_link = link.hard},
                link);
    }
  }

  void add_unit(const rendering::Unit& unit) {
    const auto path = unit_path(unit.name);
    const bool has_contents = unit.size() != 0;
    if (unit.mask == true) {
      add({path, Role::mask, Type::link, make_data("/dev/null"), {0777}, unit.name, false, has_contents});
    } else if (has_contents) {
      add({.path = path,
           .role = Role::unit,
           .type = Type::file,
           .data = shared(unit.contents),
           .unit = unit.name,
           .checked_upstream = true,
           .redacted_length = unit.redacted_length});
    }
    for (const auto& dropin : unit.dropins) {
      const Type type = dropin.size() == 0 ? Type::absent : Type::file;
      Entry entry{path + ".d/" + dropin.name, Role::dropin, type, shared(dropin.contents), {}, unit.name};
      entry.checked_upstream = true;
      entry.redacted_length = dropin.redacted_length;
      // Ignition lets a file take the place of an empty drop-in.
      if (type != Type::absent || !entries_.contains(entry.path)) add(std::move(entry));
    }
  }

  std::vector<Entry> core_keys() const {
    const auto core = root_ != nullptr ? find_user(*root_, core_user) : Account{};
    return core ? key_entries({"/home/core", core->id, core->group, config_->core.ssh_keys}) : std::vector<Entry>();
  }

  void add(Entry entry) { entries_.emplace(entry.path, std::move(entry)); }

  std::shared_ptr<const std::string> shared(const std::string& text) const { return {config_, &text}; }

  template <typename Item>
  void add_owned(Entry entry, const Item& item) {
    const auto user = id_of(item.user, true);
    const auto group = id_of(item.group, false);
    entry.metadata.uid = user.value_or(0);
    entry.metadata.gid = group.value_or(0);
    if (!user) entry.unknown_user = item.user.name;
    if (!group) entry.unknown_group = item.group.name;
    entry.any_user = entry.any_user || !user;
    entry.any_group = entry.any_group || !group;
    add(std::move(entry));
  }

  std::optional<std::uint32_t> id_of(const rendering::Owner& owner, bool is_user) {
    if (owner.name.empty() || root_ == nullptr) return owner.id;
    const auto [known, is_new] = ids_.try_emplace({is_user, owner.name});
    if (is_new && accounts_ != nullptr) {
      known->second = accounts_->id_of(owner.name, is_user);
    } else if (is_new) {
      const auto account = is_user ? find_user(*root_, owner.name) : find_group(*root_, owner.name);
      if (account) known->second = account->id;
    }
    return known->second;
  }

  const Config& config_;
  const fsops::Root* root_;
  const AccountPlan* accounts_;
  std::multimap<std::string, Entry> entries_;
  std::map<std::pair<bool, std::string>, std::optional<std::uint32_t>> ids_;
};

}  // namespace

std::string unit_path(const std::string& unit) { return fsops::join(systemd::config_directory, unit); }

std::vector<Entry> entries_of(const Config& config, const fsops::Root* root, std::vector<std::string>& warnings) {
  if (root != nullptr && !config->core.ssh_keys.empty() && !find_user(*root, core_user)) {
    warnings.emplace_back("this root has no core user, so the SSH keys are skipped");
  }
  return Collector(config, root, nullptr).take();
}

std::vector<Entry> entries_of(const Config& config, const fsops::Root& root, const AccountPlan& accounts) {
  return Collector(config, &root, &accounts).take();
}

void mark_checked_enablement(const fsops::Root& root, const rendering::MachineConfig& config, DesiredState& desired) {
  // Not those of other units, which Also= brings.
  std::multimap<std::string_view, DesiredState::value_type*> own_links;
  for (auto& item : desired) {
    const Entry& link = item.second;
    if (link.role != Role::enablement) continue;
    if (fsops::name_of(link.type == Type::link ? link.text() : link.path) == link.unit)
      own_links.emplace(link.unit, &item);
  }
  for (const auto& unit : config.units) {
    if (!unit.enabled || unit.size() == 0 || unit.mask == true) continue;
    const auto [first, last] = own_links.equal_range(unit.name);
    const auto is_there = [&](const auto& link) {
      return root.inspect_physical(link.second->first).type == Type::link;
    };
    if (std::any_of(first, last, is_there) == *unit.enabled) continue;
    for (auto link = first; link != last; ++link) link->second->second.checked_upstream = true;
  }
}

}  // namespace mcd::plan
