#include "rendering/validation.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "rendering/ignition.hpp"
#include "rendering/merge.hpp"
#include "rendering/unit_text.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

void check_repeats(const Field& object) {
  std::map<std::string, std::uint32_t> lines;
  for (const Value& member : object.value().items) {
    if (member.items.empty()) continue;
    const Field own = object.child(member);
    if (member.type == Value::Type::object) {
      check_repeats(own);
      continue;
    }
    const bool may_repeat = is_appended(member.key);
    const bool is_read = has_word("files directories links units dropins users sshAuthorizedKeys", member.key);
    own.each([&](const Field& item) {
      if (!item.value().items.empty()) check_repeats(item);
      if (may_repeat || is_read) return;
      const auto [first, is_new] = lines.try_emplace(key_of(member.key, item.value()), item.value().place.line);
      if (!is_new) item.report(Rule::ignition, fmt::format("is a duplicate of the entry at line {}", first->second));
    });
  }
}

void check_other_resource(const Field& resource) { check_resource(resource, Severity::error); }

void check_header(const Field& header) {
  for (const Field& list : {header["config"]["merge"], header["security"]["tls"]["certificateAuthorities"]}) {
    list.each([](const Field& reference) {
      require(reference["source"]);
      check_other_resource(reference);
    });
  }
  check_other_resource(header["config"]["replace"]);
  for (const Field& proxy : {header["proxy"]["httpProxy"], header["proxy"]["httpsProxy"]}) {
    if (proxy.present()) check_url(proxy, "http https");
  }
}

void check_unit_text(const Field& holder) {
  const std::string fault = read_unit_text(holder.value()["contents"].text).fault;
  if (!fault.empty()) holder["contents"].report(Rule::ignition, "is not a unit file: " + fault);
}

void check_storage(const Field& storage) {
  storage["files"].each([](const Field& file) {
    const Value& contents = file.value()["contents"];
    if (file.value()["overwrite"].is_true() && !contents["source"] && !contents.is_redacted()) {
      file["contents"].report(Rule::ignition,
                              "needs a source, unless overwrite is false. Write `source: \"data:,TEXT\"`; `inline` and "
                              "`local` are Butane's");
    }
    file["append"].each(check_other_resource);
  });
  std::set<std::string_view> directories;
  for (const Value& directory : storage.value()["directories"].items) directories.insert(directory["path"].text);
  storage["links"].each([&](const Field& link) {
    if (link.value()["hard"].is_true() && directories.contains(link["target"].text())) {
      link["target"].report(Rule::ignition, "a hard link cannot point to a directory");
    }
  });
  validate_disks(storage);
}

}  // namespace

void require(const Field& field) {
  if (field.value().text.empty() && field.value().items.empty()) field.report(Rule::ignition, "is required");
}

void validate_ignition(const Field& config) {
  check_header(config["ignition"]);
  config["systemd"]["units"].each([](const Field& unit) {
    check_unit_text(unit);
    unit["dropins"].each(check_unit_text);
  });
  check_storage(config["storage"]);
  check_repeats(config);
}

}  // namespace mcd::rendering
