#include "rendering/fragments/statements.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace mcd::fragments {
namespace {

using rendering::Fragment;
using rendering::Selection;
using rendering::Value;
using Kind = Statement::Kind;

class StatementReader {
 public:
  Statements read(const Selection& selection) && {
    for (const Fragment* fragment : selection) read_spec(fragment->spec);
    return std::move(statements_);
  }

 private:
  void add(const std::string& subject, const Value& value, Kind kind = Kind::setting) {
    if (!value) return;
    auto said = json_from(value);
    // Rendering sets it, so a base differs in it from the very file that it was made of.
    if (said.is_object()) said.erase("overwrite");
    statements_[subject].push_back({value.place, said.dump(), kind});
  }

  void add_each(const std::string& subject, const Value& list) {
    for (const Value& item : list.items) add(subject, item, Kind::item);
  }

  void read_spec(const Value& spec) {
    for (const char* key : {"kernelArguments", "extensions"}) add_each(key, spec[key]);
    for (const char* key : {"osImageURL", "baseOSExtensionsContainerImage", "kernelType", "fips"}) {
      if (spec[key].is_true() || (!spec[key].text.empty() && spec[key].text != "default")) add(key, spec[key]);
    }
    const Value& config = spec["config"];
    add("ignition.kernelArguments", config["kernelArguments"]);
    add_each("ignition.passwd.groups", config["passwd"]["groups"]);
    for (const Value& list : config["storage"].items) {
      if (list.key != "files") add_each("ignition.storage." + list.key, list);
      if (list.key == "filesystems") continue;
      for (const Value& item : list.items) {
        if (item["path"]) add(item["path"].text, item);
      }
    }
    for (const Value& unit : config["systemd"]["units"].items) read_unit(unit);
    for (const Value& user : config["passwd"]["users"].items) read_user(user);
  }

  void read_unit(const Value& unit) {
    const std::string& name = unit["name"].text;
    const std::string path = "/etc/systemd/system/" + name;
    add(name, unit, Kind::summary);
    for (const char* key : {"contents", "mask"}) add(path, unit[key]);
    for (const char* key : {"enabled", "mask"}) add(fmt::format("units.{}.{}", name, key), unit[key]);
    for (const Value& dropin : unit["dropins"].items) add(fmt::format("{}.d/{}", path, dropin["name"].text), dropin);
  }

  void read_user(const Value& user) {
    if (user["name"].text != "core") return add("ignition.passwd.users", user, Kind::item);
    const Value& keys = user["sshAuthorizedKeys"];
    add("passwordHash", user["passwordHash"]);
    add_each("sshAuthorizedKeys", keys);
    add_each("/home/core/.ssh/authorized_keys.d/ignition", keys);
    const std::size_t changeable = (keys ? 1 : 0) + (user["passwordHash"] ? 1 : 0);
    if (changeable == 0 || user.items.size() > changeable + 1) add("ignition.passwd.users.core", user);
  }

  Statements statements_;
};

}  // namespace

Statements statements_of(const Selection& selection) { return StatementReader().read(selection); }

}  // namespace mcd::fragments
