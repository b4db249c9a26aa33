#include "rendering/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "rendering/message.hpp"
#include "rendering/words.hpp"

namespace mcd::rendering {
namespace {

// Each member is `key:type`, or a bare key for a string. `[]` makes a list, and `any` is not looked into.
// `@N` marks a key that came with Ignition 3.N, and `%N` one that came with 2.N.
constexpr std::pair<std::string_view, std::string_view> definitions[] = {
    {"MachineConfig", "apiVersion kind metadata:Metadata spec:Spec status:any"},
    {"Metadata",
     "name generateName namespace selfLink uid resourceVersion generation:int creationTimestamp deletionTimestamp "
     "deletionGracePeriodSeconds:int labels:strings annotations:strings ownerReferences:[]any finalizers:[]string "
     "clusterName"},
    {"Spec",
     "config:any osImageURL baseOSExtensionsContainerImage kernelType kernelArguments:[]string extensions:[]string "
     "fips:bool"},

    {"MachineConfiguration", "apiVersion kind metadata:any spec:OperatorSpec status:any"},
    {"OperatorSpec",
     "nodeDisruptionPolicy:Policy irreconcilableValidationOverrides:Overrides managementState logLevel "
     "operatorLogLevel observedConfig:any unsupportedConfigOverrides:any managedBootImages:any "
     "bootImageSkewEnforcement:any forceRedeploymentReason failedRevisionLimit:int succeededRevisionLimit:int"},
    {"Overrides", "storage:[]string"},
    {"Policy", "files:[]FileRule units:[]UnitRule sshkey:KeyRule"},
    {"FileRule", "path actions:[]any"},
    {"UnitRule", "name actions:[]any"},
    {"KeyRule", "actions:[]any"},

    {"Ignition3", "ignition:Header storage:Storage systemd:Systemd passwd:Passwd kernelArguments:KernelArguments@3"},
    {"Header", "version config:References timeouts:Timeouts security:Security proxy:Proxy@1"},
    {"References", "merge:[]Reference replace:Reference"},
    {"Timeouts", "httpResponseHeaders:int httpTotal:int"},
    {"Security", "tls:Tls"},
    {"Tls", "certificateAuthorities:[]Reference"},
    {"Proxy", "httpProxy httpsProxy noProxy:[]string"},
    {"Reference", "source compression@1 httpHeaders:[]HttpHeader@1 verification:Verification"},
    {"Resource", "source compression httpHeaders:[]HttpHeader@1 verification:Verification"},
    {"HttpHeader", "name value"},
    {"Verification", "hash"},
    {"Storage",
     "files:[]File directories:[]Directory links:[]Link disks:[]Disk filesystems:[]Filesystem raid:[]Raid "
     "luks:[]Luks@2"},
    {"File", "path overwrite:bool user:Owner group:Owner mode:int contents:Resource append:[]Resource"},
    {"Directory", "path overwrite:bool user:Owner group:Owner mode:int"},
    {"Link", "path overwrite:bool user:Owner group:Owner target hard:bool"},
    {"Owner", "id:int name%1"},
    {"Disk", "device wipeTable:bool partitions:[]Partition"},
    {"Partition",
     "label number:int sizeMiB:int startMiB:int typeGuid guid wipePartitionEntry:bool shouldExist:bool resize:bool@2"},
    {"Filesystem", "path device format options:[]string mountOptions:[]string@1 wipeFilesystem:bool label uuid"},
    {"Raid", "name level spares:int devices:[]string options:[]string"},
    {"Luks",
     "name label uuid device keyFile:Resource wipeVolume:bool clevis:Clevis cex:Cex@5 options:[]string discard:bool@4 "
     "openOptions:[]string@4"},
    {"Clevis", "custom:ClevisPin tpm2:bool tang:[]Tang threshold:int"},
    {"ClevisPin", "pin config needsNetwork:bool"},
    {"Tang", "url thumbprint advertisement@4"},
    {"Cex", "enabled:bool"},
    {"Systemd", "units:[]Unit"},
    {"Unit", "name enabled:bool mask:bool contents dropins:[]Dropin"},
    {"Dropin", "name contents"},
    {"Passwd", "users:[]User groups:[]Group"},
    {"User",
     "name passwordHash sshAuthorizedKeys:[]string uid:int gecos homeDir noCreateHome:bool primaryGroup "
     "groups:[]string noUserGroup:bool system:bool noLogInit:bool shell shouldExist:bool@2"},
    {"Group", "name gid:int passwordHash system:bool shouldExist:bool@2"},
    {"KernelArguments", "shouldExist:[]string shouldNotExist:[]string"},

    {"Ignition2", "ignition:Header2 storage:Storage2 systemd:Systemd2 networkd:Systemd passwd:Passwd2"},
    {"Header2", "version config:References2 timeouts:Timeouts%1 security:Security%2"},
    {"References2", "append:[]Reference replace:Reference"},
    {"Storage2",
     "files:[]File2 directories:[]Directory2%1 links:[]Link2%1 disks:[]Disk2 filesystems:[]Filesystem2 raid:[]Raid"},
    {"File2", "filesystem path overwrite:bool%2 user:Owner group:Owner mode:int contents:Resource append:bool%2"},
    {"Directory2", "filesystem path overwrite:bool%2 user:Owner group:Owner mode:int"},
    {"Link2", "filesystem path overwrite:bool%2 user:Owner group:Owner target hard:bool"},
    {"Disk2", "device wipeTable:bool partitions:[]Partition2"},
    {"Partition2", "label number:int size:int start:int typeGuid guid"},
    {"Filesystem2", "name mount:any path"},
    {"Systemd2", "units:[]Unit2"},
    {"Unit2", "name enable:bool enabled:bool%1 mask:bool contents dropins:[]Dropin"},
    {"Passwd2", "users:[]User2 groups:[]Group"},
    {"User2",
     "name passwordHash sshAuthorizedKeys:[]string uid:int gecos homeDir noCreateHome:bool primaryGroup "
     "groups:[]string noUserGroup:bool system:bool noLogInit:bool shell create:any"},
};

struct Member {
  std::string_view type;
  IgnitionVersion since{2, 0};
};
using Members = std::map<std::string_view, Member>;

std::map<std::string_view, Members> parse_definitions() {
  std::map<std::string_view, Members> types;
  for (const auto& [type, members] : definitions) {
    for (std::string_view member : words_of(members)) {
      const std::size_t at = member.find_first_of("@%");
      const auto since = at == std::string_view::npos ? Member().since
                                                      : IgnitionVersion{member[at] == '@' ? 3 : 2, member.back() - '0'};
      member = member.substr(0, at);
      const std::size_t colon = member.find(':');
      types[type][member.substr(0, colon)] = {colon == std::string_view::npos ? "string" : member.substr(colon + 1),
                                              since};
    }
  }
  return types;
}

bool says_nothing(const Value& value) {
  return !value || (value.is_container() && std::ranges::all_of(value.items, says_nothing));
}

// Nothing is lost when one of these is ignored: what spec 2 left in many a config, and a place to keep YAML anchors.
bool is_harmless(const Value& member) {
  return says_nothing(member) || (member.key == "filesystem" && member.text == "root") || member.key.starts_with("x-");
}

// The render controller reads each spec 2 by its own schema. A machine reads them all as 2.2.
bool is_too_new(IgnitionVersion since, const Origin& origin) {
  const bool counts = since.major == 3 || (since.minor > 0 && origin.dialect == Dialect::cluster);
  return counts && !origin.version.at_least(since.major, since.minor);
}

class Conformer {
 public:
  explicit Conformer(KeyCase key_case) : key_case_(key_case) {}

  void conform(Value& value, const Field& field, std::string_view type) {
    constexpr std::size_t most_errors = 1000;
    if (!value || type == "any") return;
    try {
      if (errors_ <= most_errors) return conform_value(value, field, type);
    } catch (const FieldError& error) {
      ++errors_;
      field.diagnostics().add(error.diagnostic);
    }
    value = {.key = value.key, .place = value.place};
  }

  std::optional<Diagnostic> first_redaction;
  std::size_t redactions = 0;
  bool has_respelt_keys = false;

 private:
  void conform_value(Value& value, const Field& field, std::string_view type) {
    if (value.is_redacted()) field.fail("is redacted, and only the contents of files, units and drop-ins may be");
    if (type == "string") {
      field.text();
    } else if (type == "int") {
      field.integer();
    } else if (type == "bool") {
      field.flag();
    } else if (type == "strings" || type.starts_with("[]")) {
      type == "strings" ? field.expect_object() : static_cast<void>(field.size());
      for (Value& item : value.items) conform(item, field.child(item), type == "strings" ? "string" : type.substr(2));
    } else {
      field.expect_object();
      conform_object(value, field, type);
    }
  }

  void conform_object(Value& object, const Field& field, std::string_view type) {
    static const auto types = parse_definitions();
    const Members& members = types.at(type);
    std::vector<std::string_view> respelt;  // Each is looked for once, however many spellings there are.
    for (Value& member : object.items) {
      auto known = members.find(member.key);
      if (known == members.end()) known = report_unknown(member, field, members, respelt);
      if (known == members.end()) {
        member.type = Value::Type::absent;
      } else if (const auto since = known->second.since; is_too_new(since, field.origin())) {
        report_key(member, field,
                   fmt::format("the key \"{}\" needs Ignition {}.{}.0, and is ignored{}", member.key, since.major,
                               since.minor, member.key == "kernelArguments" ? "; use spec.kernelArguments" : ""));
        member.type = Value::Type::absent;
      } else if (member.key == "contents" && member.is_redacted()) {
        note_redaction(field.child(member));
      } else {
        conform(member, field.child(member), known->second.type);
      }
    }
    // An empty Ignition config is an error, and so it stays.
    std::erase_if(object.items, [&](const Value& member) {
      return !member || (member.is_container() && member.items.empty() && (type != "Spec" || member.key != "config"));
    });
  }

  // Ignition's parser takes a key in any case. Returns the member that this one is respelt to, if any.
  Members::const_iterator report_unknown(Value& member, const Field& object, const Members& members,
                                         std::vector<std::string_view>& respelt) {
    const std::string lower = lowercase(member.key);
    auto known = std::ranges::find_if(members, [&](const auto& each) { return lowercase(each.first) == lower; });
    if (known != members.end() && key_case_ == KeyCase::any && std::ranges::count(respelt, known->first) == 0) {
      respelt.push_back(known->first);
      if (!object.value()[known->first]) {
        report_key(member, object,
                   fmt::format("the key {} should be {}", in_quotes(member.key), in_quotes(known->first)));
        member.key = known->first;
        has_respelt_keys = true;
        return known;
      }
    }
    if (warnings_ > most_warnings) return members.end();
    std::vector<std::string_view> keys;
    for (const auto& each : members) keys.push_back(each.first);
    report_key(member, object,
               fmt::format("unknown key {} is ignored; the nearest known key is {}", key_in_quotes(member.key),
                           in_quotes(nearest_word(member.key, keys).word)));
    return members.end();
  }

  // The key may be a line of content, so the location is the object's.
  void report_key(const Value& member, const Field& object, const std::string& cause) {
    if (warnings_ > most_warnings) return;
    const bool is_last = ++warnings_ > most_warnings;
    Diagnostic made =
        object.diagnostic(Rule::unknown_key, is_last ? "further unknown keys are ignored without a warning" : cause);
    made.line = member.place.line;
    made.is_mistake = !is_harmless(member);
    made.declared = member.key;
    object.diagnostics().add(std::move(made));
  }

  // Taken for unknown keys, a redaction would leave an empty file.
  void note_redaction(const Field& contents) {
    const Value& length = contents.value()["length"];
    if (length.type != Value::Type::number || length.number < 0) {
      contents["length"].refuse(Rule::schema, "redacted contents need a length of 0 or more");
    }
    if (redactions++ == 0) first_redaction = contents.diagnostic(Rule::redacted, "");
  }

  static constexpr std::size_t most_warnings = 100;
  KeyCase key_case_;
  std::size_t errors_ = 0;
  std::size_t warnings_ = 0;
};

}  // namespace

bool conform(Value& value, const Field& field, std::string_view type, KeyCase key_case) {
  Conformer conformer(key_case);
  conformer.conform(value, field, type);
  if (auto& first = conformer.first_redaction) {
    const std::size_t count = conformer.redactions;
    first->cause = fmt::format(
        "is redacted, as in a sanitized must-gather, so this config is never applied; the contents of {} {} are "
        "redacted "
        "and cannot be checked, but `mcd-agent --once --config` and `mcd-agent diff` can compare the rest",
        count, count == 1 ? "entry" : "entries");
    field.diagnostics().add(std::move(*first));
  }
  return conformer.has_respelt_keys;
}

}  // namespace mcd::rendering
