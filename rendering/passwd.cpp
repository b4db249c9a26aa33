#include <algorithm>
#include <set>

#include "rendering/ignition.hpp"

namespace mcd::rendering {
namespace {

User read_user(const Field& field) {
  User user{.name = field["name"].text()};
  const bool is_core = user.name == "core";
  if (user.name.empty()) field["name"].refuse(Rule::node, "is required");
  check_no_nul(field["name"]);

  const Field hash = field["passwordHash"];
  // It becomes a field of /etc/shadow.
  if (check_no_nul(hash) && hash.text().find_first_of(":\n\r") != std::string::npos) {
    hash.refuse(Rule::node, "must not contain a colon or a newline");
  }
  if (hash.present()) user.password_hash = hash.text();

  std::set<std::string_view> seen;
  field["sshAuthorizedKeys"].each([&](const Field& key) {
    if (!key.present() || (is_core && !check_no_nul(key))) return;
    if (seen.insert(key.text()).second) return user.ssh_keys.push_back(key.text());
    key.report(Rule::ignition, is_core ? Severity::fatal : Severity::error, "duplicate SSH key");
  });

  user.uid = field["uid"].integer();
  user.gecos = field["gecos"].text();
  user.home = field["homeDir"].text();
  user.shell = field["shell"].text();
  user.primary_group = field["primaryGroup"].text();
  user.groups = field["groups"].texts();
  user.no_create_home = field["noCreateHome"].value().is_true();
  user.no_user_group = field["noUserGroup"].value().is_true();
  user.is_system = field["system"].value().is_true();
  user.should_exist = field["shouldExist"].flag().value_or(true);

  Value others = field.value();
  for (const char* key : {"name", "passwordHash", "sshAuthorizedKeys"}) others.take(key);
  if (!others.items.empty()) user.other_fields = json_text_of(others);
  return user;
}

}  // namespace

void read_users(const Field& users, Reading& reading) {
  MachineConfig& config = reading.config;
  std::set<std::string_view> names;
  Value others{.type = Value::Type::list};
  users.each([&](const Field& field) {
    const std::size_t known = field.diagnostics().fatal_count();
    if (!names.insert(field["name"].text()).second) field["name"].refuse(Rule::ignition, "duplicate user");
    const User user = read_user(field);
    if (field.diagnostics().fatal_count() != known) return;
    config.users.push_back(user);
    config.user_order.push_back(user.name);
    if (user.name != "core") return others.items.push_back(field.value());
    // An empty hash means none, never an empty password.
    config.core = {user.ssh_keys, user.password_hash == "" ? std::nullopt : user.password_hash};
    if (!user.other_fields.empty()) config.provisioning[other_core_fields] = user.other_fields;
  });
  std::ranges::sort(config.users, {}, &User::name);
  if (!others.items.empty()) config.provisioning[other_users] = json_text_of(others);
}

void read_groups(const Field& groups, Reading& reading) {
  groups.each([&](const Field& field) {
    reading.config.groups.push_back({.name = field["name"].text(),
                                     .gid = field["gid"].integer(),
                                     .password_hash = field["passwordHash"].text(),
                                     .is_system = field["system"].value().is_true(),
                                     .should_exist = field["shouldExist"].flag().value_or(true)});
  });
}

}  // namespace mcd::rendering
