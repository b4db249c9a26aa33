#include "rendering/translation.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "rendering/ignition.hpp"
#include "rendering/validation.hpp"

namespace mcd::rendering {
namespace {

// Spec 2 cannot tell these from unset.
void drop_zeroes(Value& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (const Value& member = object[key]; member.text.empty() && member.number == 0 && !member.is_redacted())
      object.take(key);
  }
}

// Reverses the list and keeps the first entry of each name. That one inherits the others' list `inherited`.
void keep_last(Value* list, const char* key, const char* inherited = "") {
  if (list == nullptr) return;
  std::map<std::string, std::size_t> index;
  std::vector<Value> kept;
  for (auto item = list->items.rbegin(); item != list->items.rend(); ++item) {
    const auto [known, is_new] = index.try_emplace((*item)[key].text, kept.size());
    if (is_new) {
      kept.push_back(std::move(*item));
    } else if (Value more = item->take(inherited)) {
      Value* own = kept[known->second].find(inherited);
      if (own == nullptr) own = &kept[known->second].set(inherited, {.type = Value::Type::list});
      std::ranges::move(more.items, std::back_inserter(own->items));
    }
  }
  list->items = std::move(kept);
}

void drop_repeats(Value* list) {
  if (list == nullptr) return;
  std::set<std::string> seen;
  std::erase_if(list->items, [&](const Value& item) { return !seen.insert(item.text + item["name"].text).second; });
}

// The controller refuses these repeats. For a node, the one that was written last wins.
void drop_refused_repeats(Value& object, const Field& field, const char* list, const char* key) {
  Value* items = object.find(list);
  if (items == nullptr) return;
  std::map<std::string, std::uint32_t> last;
  for (const Value& item : items->items) last[item[key].text] = std::max(last[item[key].text], item.place.index);
  const auto is_replaced = [&](const Value& item) { return last[item[key].text] != item.place.index; };
  field[list].each([&](const Field& item) {
    if (is_replaced(item.value())) item[key].report(Rule::controller, "is a duplicate of a later entry");
  });
  std::erase_if(items->items, is_replaced);
}

// `field` points into the node, so it is used before that changes.
void translate_node(Value& node, const Field& field, std::string_view list) {
  const Origin& origin = field.origin();
  if (field["filesystem"].text().empty()) field["filesystem"].refuse(Rule::ignition, "is required; write root");
  if (node["append"].is_true() && node["overwrite"].is_true()) {
    field["append"].report(Rule::ignition, "cannot be true beside overwrite");
  }
  // The controller spells these out for directories and links too, which only Ignition then makes.
  const bool has_defaults = list == "files" || origin.dialect == Dialect::cluster;
  const bool lacks_mode = has_defaults && origin.version.minor < 2 && list != "links" && !node["mode"];
  if (lacks_mode) field["mode"].report(Rule::suspect, "is missing, which before Ignition 2.2.0 means 0000");
  if (lacks_mode) node.set("mode", make_number(0));
  node.take("filesystem");
  // A relative path stays as it is, to be refused.
  if (node["path"].text.starts_with('/')) node.find("path")->text = simplest_path(node["path"].text);
  for (const char* key : {"user", "group"}) {
    if (Value* owner = node.find(key)) drop_zeroes(*owner, {"name"});
    if (has_defaults && origin.version.minor == 0 && node[key].items.empty())
      node.set(key, {}).set("id", make_number(0));
  }
  drop_zeroes(node, {"hard"});
}

void translate_contents(Value& file, Dialect dialect) {
  Value contents = file.take("contents");
  if (!contents) contents = {.type = Value::Type::object, .place = file.place};
  drop_zeroes(contents, {"compression"});
  // The controller's empty source would have a node empty a file that it must not overwrite.
  const bool keeps_content = dialect != Dialect::cluster && file["overwrite"].is_false();
  if (!contents["source"] && !contents.is_redacted() && !keeps_content) contents.set("source", make_text(""));
  if (file.take("append").is_true()) {
    file.set("append", {.type = Value::Type::list}).items.push_back(std::move(contents));
    file.set("overwrite", make_flag(false));
  } else {
    file.set("contents", std::move(contents));
    if (!file["overwrite"]) file.set("overwrite", make_flag(true));
  }
}

void check_filesystem(const Field& filesystem) {
  if (filesystem["name"].text() != "root") {
    filesystem["name"].refuse(Rule::controller, "Ignition 2 configs can declare no filesystem but root");
  }
  const Field mount = filesystem["mount"];
  const Field path = filesystem["path"];
  if (mount.present() == path.present()) filesystem.report(Rule::ignition, "needs either mount or path");
  if (path.present() && !path.text().starts_with('/')) check_path(path);
  if (!mount.present()) return;
  // Earlier releases did not look into it, so a node may hold one of any shape.
  try {
    validate_filesystem(mount);
    if (mount["create"].present() && (mount["wipeFilesystem"].flag() == true || mount["options"].size() != 0)) {
      mount["create"].report(Rule::ignition, "cannot stand beside wipeFilesystem or options");
    }
  } catch (const FieldError& error) {
    mount.report(Rule::ignition, error.diagnostic.cause);
  }
}

// The controller looks at the modes before it drops the files that a later entry replaces.
void check_replaced_modes(const Field& files) {
  std::map<std::string, Field> earlier;
  files.each([&](const Field& file) {
    const auto replaced = earlier.extract(file["path"].text());
    if (!replaced.empty() && replaced.mapped()["mode"].integer() > 0777) {
      replaced.mapped()["mode"].report(Rule::controller,
                                       "cannot exceed 0777, although a later entry replaces this one");
    }
    earlier.emplace(file["path"].text(), file);
  });
}

void translate_storage(Value& storage, const Field& field) {
  field["filesystems"].each(check_filesystem);
  field["disks"].each([](const Field& disk) {
    // Its converter gives each a size in sectors, if only 0, and then refuses that.
    disk["partitions"].each([](const Field& partition) {
      partition.report(Rule::controller, "cannot be translated; use Ignition 3, with sizeMiB and startMiB");
    });
  });
  storage.take("filesystems");
  check_replaced_modes(field["files"]);
  keep_last(storage.find("files"), "path");
  for (const char* list : {"files", "directories", "links"}) {
    for (Value& node : storage.items_of(list)) translate_node(node, field[list].child(node), list);
    drop_refused_repeats(storage, field, list, "path");
  }
  for (Value& file : storage.items_of("files")) translate_contents(file, field.origin().dialect);
  for (Value& raid : storage.items_of("raid")) drop_zeroes(raid, {"spares"});
  for (Value& disk : storage.items_of("disks")) {
    drop_zeroes(disk, {"wipeTable"});
    for (Value& partition : disk.items_of("partitions")) {
      // A machine only compares them, in spec 3's unit.
      constexpr std::int64_t sectors_in_a_mib = 2048;
      for (const std::string key : {"size", "start"}) {
        if (const Value sectors = partition.take(key))
          partition.set(key + "MiB", make_number(sectors.number / sectors_in_a_mib));
      }
    }
  }
}

void translate_units(Value& systemd, const Field& field) {
  for (Value& unit : systemd.items_of("units"))
    drop_refused_repeats(unit, field["units"].child(unit), "dropins", "name");
  keep_last(systemd.find("units"), "name", "dropins");
  for (Value& unit : systemd.items_of("units")) {
    drop_repeats(unit.find("dropins"));
    if (Value enable = unit.take("enable"); enable.is_true() && !unit["enabled"])
      unit.set("enabled", std::move(enable));
    drop_zeroes(unit, {"mask", "contents"});
    for (Value& dropin : unit.items_of("dropins")) drop_zeroes(dropin, {"contents"});
  }
}

void translate_passwd(Value& passwd, const Field& field) {
  field["users"].each([](const Field& user) {
    if (user["name"].text() != "core")
      user["name"].refuse(Rule::controller, "Ignition 2 configs can set no user but core");
    if (user["create"].present()) user["create"].report(Rule::no_effect, "is not translated to Ignition 3");
  });
  keep_last(passwd.find("users"), "name", "sshAuthorizedKeys");
  for (Value& user : passwd.items_of("users")) {
    user.take("create");
    drop_repeats(user.find("sshAuthorizedKeys"));
    drop_zeroes(user,
                {"gecos", "homeDir", "noCreateHome", "primaryGroup", "noUserGroup", "noLogInit", "shell", "system"});
  }
  for (Value& group : passwd.items_of("groups")) drop_zeroes(group, {"passwordHash", "system"});
}

}  // namespace

void translate_spec2(Value& config, const Field& field) {
  if (config["networkd"])
    field["networkd"].refuse(Rule::controller, "networkd units are not supported; write them as files");
  config.take("networkd");
  if (Value* references = config.find("ignition")->find("config")) {
    if (Value* list = references->find("append")) list->key = "merge";
  }
  if (Value* storage = config.find("storage")) translate_storage(*storage, field["storage"]);
  if (Value* systemd = config.find("systemd")) translate_units(*systemd, field["systemd"]);
  if (Value* passwd = config.find("passwd")) translate_passwd(*passwd, field["passwd"]);
}

}  // namespace mcd::rendering
