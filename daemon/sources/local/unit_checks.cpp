#include "daemon/sources/local/unit_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/runtime/text.hpp"
#include "daemon/sources/local/tools.hpp"
#include "rendering/fragments/selection.hpp"
#include "systemd/unit_name.hpp"
#include "systemd/verification.hpp"

namespace mcd::local {
namespace {

using rendering::Rule;
using rendering::Value;

// In place of a unit of the OS that has only drop-ins here. Only one that is known to be no job refuses a second
// command.
std::string stand_in_for(const std::string& name) {
  const bool is_daemon =
      rendering::has_word("kubelet.service crio.service sshd.service chronyd.service NetworkManager.service", name);
  return fmt::format("[Service]\nType={}\nExecStart=/bin/true\n", is_daemon ? "notify" : "oneshot");
}

bool is_file_name(const std::string& name) {
  return name.ends_with(".conf") && name.find('/') == std::string::npos && name.size() < 256;
}

void verify(const Value& units, const std::string& program, std::set<std::string>& done,
            rendering::Diagnostics& problems) {
  const ScratchFolder folder;
  std::map<std::string, const Value*> blamed;  // By unit, and by file.
  std::vector<std::string> argv{program, "verify", "--man=no", "--generators=no", "--"};
  std::set<std::string> are_guesses;
  for (const Value& unit : units.items) {
    const std::string& name = unit["name"].text;
    const auto parsed = systemd::UnitName::parse(name);
    const bool has_text = !unit["contents"].text.empty();
    if (!parsed || parsed->is_template() || unit["mask"].is_true() || name.size() > 250 || blamed.contains(name))
      continue;
    if ((!has_text && (!name.ends_with(".service") || !unit["dropins"])) || unit["contents"].is_redacted() ||
        !done.insert(json_text_of(unit)).second)
      continue;
    folder.write(name, has_text ? unit["contents"].text : stand_in_for(name));
    if (!has_text && stand_in_for(name).find("oneshot") != std::string::npos) are_guesses.insert(name);
    blamed[name] = has_text ? &unit["contents"] : &unit["dropins"];
    for (const Value& dropin : unit["dropins"].items) {
      const auto file = name + ".d/" + dropin["name"].text;
      if (is_file_name(dropin["name"].text) && blamed.emplace(file, &dropin).second)
        folder.write(file, dropin["contents"].text);
    }
    argv.push_back(name);
  }
  if (blamed.empty()) return;
  auto said = run_tool(argv, {"SYSTEMD_UNIT_PATH=" + folder.path(), "SYSTEMD_LOG_LEVEL=info",
                              "SYSTEMD_LOG_TARGET=console", "SYSTEMD_COLORS=0", "LC_ALL=C"})
                  .errors;
  for (std::size_t at = 0; (at = said.find(folder.path(), at)) != std::string::npos;)
    said.erase(at, folder.path().size());
  const auto add = [&](Rule rule, const std::string& subject, const std::string& cause) {
    const auto found = blamed.find(subject);
    if (found == blamed.end() || found->second->place.origin->is_generated) return;
    problems.add(rule, found->second->place, fmt::format("{} {}", text::quoted(subject), cause));
  };
  for (const auto& [unit, cause] : systemd::parse_verification(said).unloadable) {
    if (!are_guesses.contains(unit)) add(Rule::node, unit, "cannot be loaded by systemd: " + text::printable(cause));
  }
  for (const auto& line : text::split(said, '\n')) {
    const auto pieces = text::split(line, '\'');
    if (!line.starts_with('/') || line.find(": Unknown key") == std::string::npos || pieces.size() < 3) continue;
    add(Rule::unknown_key, line.substr(1, line.find(':') - 1),
        fmt::format("has the key {}, which this machine's systemd does not know there",
                    rendering::key_in_quotes(pieces[1])));
  }
}

rendering::Selection with_units(const fragments::Inputs& inputs, const std::string& pool) {
  auto selection = select_pool(inputs, pool);
  std::erase_if(selection, [](const auto* fragment) { return !fragment->spec["config"]["systemd"]["units"]; });
  return selection;
}

Value units_of(const rendering::Selection& selection) {
  rendering::Diagnostics known;
  return selection.empty() ? Value() : merge(selection, known)["config"]["systemd"]["units"];
}

}  // namespace

void verify_units(fragments::Inputs& inputs, const fragments::Inputs& before) {
  const auto program = find_tool("systemd-analyze");
  std::set<std::string> done;
  for (const auto& pool : program ? pools_of(before) : std::set<std::string>()) {
    const Value units = units_of(with_units(before, pool));
    for (const Value& unit : units.items) done.insert(json_text_of(unit));
  }
  for (const auto& pool : pools_of(inputs)) {
    const auto selection = with_units(inputs, pool);
    if (selection.empty()) continue;
    if (!program) {
      return inputs.problems.add(Rule::note, selection.front()->place(),
                                 "the units are not checked, since systemd-analyze is not on the PATH");
    }
    verify(units_of(selection), *program, done, inputs.problems);
  }
}

}  // namespace mcd::local
