#include "daemon/state/records.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "daemon/state/paths.hpp"

namespace mcd::state {
namespace {

using nlohmann::json;

constexpr int format_version = 1;
constexpr std::array<std::string_view, 4> original_names{"inherited", "none", "saved", "directory"};
constexpr std::array<std::string_view, 3> outcome_names{"applied", "failed", "os-failed"};

template <typename Enum, std::size_t size>
Enum enum_from(const json& value, const std::array<std::string_view, size>& names) {
  const auto found = std::find(names.begin(), names.end(), value.get<std::string>());
  if (found == names.end()) throw std::invalid_argument("an unknown value");
  return static_cast<Enum>(found - names.begin());
}

std::string finished(json record) {
  record["format"] = format_version;
  return record.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
}

// The parser's own messages are left out, because they quote the text.
template <typename Decode>
auto decode(std::string_view text, const std::string& path, Decode from_json) {
  const auto record = json::parse(text, nullptr, false);
  if (!record.is_object() || !record.contains("format")) {
    throw std::runtime_error(path + " is damaged: it is not a whole JSON record; `mcd-agent doctor` has the remedy");
  }
  if (record["format"] != format_version) {
    throw std::runtime_error(path + " does not have format 1, so a later release may have written it");
  }
  try {
    return from_json(record);
  } catch (const std::exception&) {
    throw std::runtime_error(path + " is damaged: a field is missing or wrong; `mcd-agent doctor` has the remedy");
  }
}

template <typename Record>
std::optional<Record> load(const fsops::Root& root, const std::string& path, Record (*from_json)(const json&)) {
  const auto text = root.read(path);
  if (!text) return std::nullopt;
  return decode(*text, path, from_json);
}

json to_json(const rendering::OsSpec& spec) {
  return {{"image", spec.image},
          {"extensionsImage", spec.extensions_image},
          {"kernelArguments", spec.kernel_arguments},
          {"kernelType", spec.kernel_type},
          {"extensions", spec.extensions},
          {"fips", spec.fips}};
}

rendering::OsSpec os_spec_from(const json& spec) {
  return {spec.at("image"),      spec.at("extensionsImage"), spec.at("kernelArguments"),
          spec.at("kernelType"), spec.at("extensions"),      spec.at("fips")};
}

json to_json(const Owed& owed) {
  json record{{"config", owed.config}, {"image", owed.image}, {"bootId", owed.boot_id}, {"actions", json::array()}};
  record["daemonReboots"] = owed.daemon_reboots;
  for (const auto& action : owed.actions) {
    record["actions"].push_back(
        {{"type", to_string(action.type)}, {"service", action.service}, {"causes", action.causes}});
  }
  if (owed.os) {
    record["os"] = {{"from", to_json(owed.os->from)}, {"to", to_json(owed.os->to)},   {"layered", owed.os->layered},
                    {"staged", owed.os_staged},       {"attempts", owed.os_attempts}, {"failure", owed.os_failure},
                    {"origin", owed.os_origin}};
  }
  return record;
}

Owed owed_from(const json& record) {
  Owed owed{record.at("config"), record.at("image"), record.at("bootId")};
  owed.daemon_reboots = record.at("daemonReboots");
  for (const auto& action : record.at("actions")) {
    const auto type = rendering::action_type_from(action.at("type").get<std::string>());
    if (!type) throw std::invalid_argument("an unknown action");
    owed.actions.push_back({*type, action.at("service"), action.at("causes")});
  }
  if (const auto os = record.find("os"); os != record.end()) {
    owed.os = os::Transition{os_spec_from(os->at("from")), os_spec_from(os->at("to")), os->at("layered")};
    owed.os_staged = os->at("staged");
    owed.os_attempts = os->at("attempts");
    owed.os_failure = os->at("failure");
    owed.os_origin = os->at("origin");
  }
  return owed;
}

Ledger ledger_from(const json& record) {
  Ledger ledger{.config = record.at("config"), .units = record.at("units"), .directories = record.at("directories")};
  for (const auto& [path, claim] : record.at("claims").items()) {
    ledger.claims[path] = {enum_from<Ledger::Claim::Original>(claim.at("original"), original_names),
                           {claim.value("mode", 0644U), claim.value("uid", 0U), claim.value("gid", 0U)},
                           claim.value("unit", "")};
  }
  if (record.contains("originalPasswordHash")) ledger.original_password_hash = record["originalPasswordHash"];
  return ledger;
}

Setback setback_from(const json& record) { return {record.at("reason"), owed_from(record.at("owed"))}; }

Result result_from(const json& record) {
  return {enum_from<Result::Outcome>(record.at("outcome"), outcome_names), record.at("config"), record.at("image"),
          record.at("reason")};
}

}  // namespace

std::string_view to_string(Result::Outcome outcome) { return outcome_names.at(static_cast<std::size_t>(outcome)); }

std::string encode(const Ledger& ledger) {
  json claims = json::object();
  for (const auto& [path, claim] : ledger.claims) {
    json& item = claims[path];
    item["original"] = original_names.at(static_cast<std::size_t>(claim.original));
    if (!claim.unit.empty()) item["unit"] = claim.unit;
    if (claim.original == Ledger::Claim::Original::directory) {
      item.update({{"mode", claim.metadata.mode}, {"uid", claim.metadata.uid}, {"gid", claim.metadata.gid}});
    }
  }
  json record{{"config", ledger.config},
              {"claims", std::move(claims)},
              {"units", ledger.units},
              {"directories", ledger.directories}};
  if (ledger.original_password_hash) record["originalPasswordHash"] = *ledger.original_password_hash;
  return finished(std::move(record));
}

std::string encode(const Owed& owed) { return finished(to_json(owed)); }

std::string encode(const Setback& setback) {
  return finished({{"reason", setback.reason}, {"owed", to_json(setback.owed)}});
}

std::string encode(const Result& result) {
  return finished({{"outcome", to_string(result.outcome)},
                   {"config", result.config},
                   {"image", result.image},
                   {"reason", result.reason}});
}

std::string encode(const HistoryHeader& header) {
  return finished({{"config", header.config}, {"image", header.image}});
}

std::optional<Ledger> load_ledger(const fsops::Root& root) { return load(root, paths::ledger, ledger_from); }
std::optional<Owed> load_owed(const fsops::Root& root) { return load(root, paths::owed, owed_from); }
std::optional<Setback> load_setback(const fsops::Root& root) { return load(root, paths::setback, setback_from); }

std::optional<Result> load_result(const fsops::Root& root) {
  try {
    return load(root, paths::last_result, result_from);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

HistoryHeader decode_history_header(std::string_view line, const std::string& path) {
  return decode(line, path, [](const json& record) { return HistoryHeader{record.at("config"), record.at("image")}; });
}

}  // namespace mcd::state
