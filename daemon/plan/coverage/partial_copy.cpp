#include "daemon/plan/coverage/partial_copy.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "daemon/plan/accounts/accounts.hpp"
#include "daemon/plan/coverage/field_gaps.hpp"
#include "daemon/plan/ownership.hpp"
#include "daemon/plan/unit_links.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/error.hpp"
#include "fsops/path.hpp"

namespace mcd::plan {
namespace {

using fsops::Type;
using Reason = Gap::Reason;

// sos takes secrets out of the files that it collects: a value becomes asterisks, and a PEM block one line.
constexpr std::string_view scrubbed_value = "******";
constexpr std::string_view scrubbed_block = "-----SCRUBBED";

bool has_mark(std::string_view text, std::string_view mark) { return text.find(mark) != std::string_view::npos; }

// With its line end.
std::string_view take_line(std::string_view& text) {
  const auto line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
  text.remove_prefix(line.size());
  return line;
}

bool looks_scrubbed(std::string_view text) { return has_mark(text, scrubbed_value) || has_mark(text, scrubbed_block); }

// The first line of `wanted`, counted from 1, in which `copy` differs other than by scrubbing.
std::optional<std::size_t> first_edited_line(std::string_view wanted, std::string_view copy) {
  for (std::size_t number = 1; !wanted.empty() || !copy.empty(); ++number) {
    auto line = take_line(wanted);
    const auto copied = take_line(copy);
    if (line == copied) continue;
    if (has_mark(copied, scrubbed_block) && has_mark(line, "BEGIN")) {
      for (; !wanted.empty() && !has_mark(line, "-----END") && !has_mark(line, "---- END"); ++number) {
        line = take_line(wanted);
      }
    } else if (line.empty() || !has_mark(copied, scrubbed_value)) {
      return number;
    }
  }
  return std::nullopt;
}

// Of a file past its size limit, sos keeps the end elsewhere, and puts a link to that in the file's place.
bool is_tailed(const fsops::Node& node) {
  return node.target.ends_with(".tailed") && node.target.find("sos_strings/") != std::string::npos;
}

// For a user other than root, tar applies the umask and drops the special bits. Neither touches the owner's bits.
bool may_be_from_unpacking(std::uint32_t wanted, std::uint32_t found) {
  return (found & ~wanted) == 0 && (found & S_IRWXU) == (wanted & S_IRWXU);
}

class CopyExaminer {
 public:
  CopyExaminer(const fsops::Root& root, const Target& target) : root_(root), config_(*target.config), resolver_(root) {
    plan_.target = target;
  }

  Examination run() {
    const auto settings = load_settings(root_, plan_.target.config, plan_.target.config);
    plan_.drift_policy = settings.drift;
    plan_.warnings = settings.warnings;
    // The copy has no accounts, so no name is looked up.
    for (auto& entry : entries_of(plan_.target.config, nullptr, plan_.warnings)) want(std::move(entry));
    want_unit_links();
    add_own_flaws(config_, plan_.desired, plan_.flaws);
    warn_of(plan_.flaws, plan_.warnings);
    for (const auto& [physical, entry] : plan_.desired) {
      if (!plan_.flaws.unwritable.contains(physical)) examine(physical, entry);
    }
    // sos never collects the password hashes.
    if (config_.core.password_hash &&
        plan_.desired.emplace(shadow_path, Entry{shadow_path, Role::account_file}).second) {
      gaps_.push_back({shadow_path, Reason::not_collected});
    }
    return examination_of(std::move(plan_), std::move(gaps_));
  }

 private:
  void want(Entry entry) {
    entry.any_user = entry.any_group = true;
    // sos makes its own directories, with mode 0700.
    if (entry.type == Type::directory) entry.any_mode = true;
    auto physical = entry.path;
    try {
      physical = resolver_.physical_path(entry, [&](const std::string& link) { return plan_.desired.contains(link); });
    } catch (const fsops::Error&) {
      // Comparing the path fails in the same way, and makes it a gap.
    }
    plan_.desired.emplace(std::move(physical), std::move(entry));
  }

  // The planner's warnings would be of the unit files that were not collected.
  void want_unit_links() {
    try {
      const PlanRequest request{.target = plan_.target, .previous = plan_.target};
      const Ownership nothing_owned(resolver_, {.target = plan_.target});
      std::vector<std::string> ignored;
      auto links = plan_unit_links(root_, request, nothing_owned, plan_.desired, {}, ignored);
      for (auto& entry : links.entries) want(std::move(entry));
      mark_checked_enablement(root_, config_, plan_.desired);
    } catch (const fsops::Error& error) {
      plan_.warnings.push_back(fmt::format("the units' enablement is not checked: {}", error.what()));
    }
  }

  void examine(const std::string& physical, const Entry& entry) {
    try {
      const auto node = root_.inspect_physical(physical);
      if (!node) return gaps_.push_back({entry.path, Reason::not_collected});
      if (is_tailed(node)) return gaps_.push_back({entry.path, Reason::truncated});
      // For a file that has no read bit, sos stores an empty one.
      if (node.type == Type::file && (node.metadata.mode & 0444U) == 0 && node.size == 0) {
        return gaps_.push_back({entry.path, Reason::unreadable});
      }
      auto found = compare(root_, physical, entry);
      std::erase_if(found.findings,
                    [&](Finding& finding) { return is_explained(finding, physical, entry, found.node); });
      plan_.report(entry, found);
    } catch (const fsops::Error&) {
      gaps_.push_back({entry.path, Reason::unreadable});
    }
  }

  // Whether collecting or unpacking accounts for the finding. Where it only may, that leaves a gap.
  bool is_explained(Finding& finding, const std::string& physical, const Entry& entry, const fsops::Node& node) {
    if (entry.hard_link && node.type == Type::file) return leave_gap(entry, Reason::hard_link);
    if (entry.type == Type::link && node.type == Type::link) {
      // sos makes each absolute link relative.
      return destination_of(physical, entry.text()) == destination_of(physical, node.target);
    }
    if (finding.kind == "mode") {
      return may_be_from_unpacking(entry.metadata.mode, node.metadata.mode) && leave_gap(entry, Reason::narrower_mode);
    }
    return finding.kind == "content" && entry.type == Type::file && is_only_scrubbed(finding, physical, entry) &&
           leave_gap(entry, Reason::scrubbed);
  }

  bool leave_gap(const Entry& entry, Reason reason) {
    gaps_.push_back({entry.path, reason});
    return true;
  }

  std::string destination_of(const std::string& link, std::string_view target) const {
    return root_.resolve(target.starts_with('/') ? std::string(target) : fsops::join(fsops::parent_of(link), target));
  }

  // For a file that was both edited and scrubbed, this makes the finding point to the edit.
  bool is_only_scrubbed(Finding& finding, const std::string& physical, const Entry& entry) const {
    const auto copy = root_.read(physical).value_or("");
    if (!looks_scrubbed(copy)) return false;
    const auto line = entry.redacted_length ? std::nullopt : first_edited_line(entry.text(), copy);
    if (!line) return true;
    finding.message = fmt::format("content mismatch for file {} from line {}: expected {}, found {}",
                                  text::quoted(entry.path), *line, finding.expected, finding.found);
    return false;
  }

  const fsops::Root& root_;
  const rendering::MachineConfig& config_;
  Resolver resolver_;
  Plan plan_;
  std::vector<Gap> gaps_;
};

}  // namespace

Examination examine_partial_copy(const fsops::Root& root, const Target& target) {
  auto examination = CopyExaminer(root, target).run();
  auto& gaps = examination.gaps;
  for (auto& gap : gaps_of_os_fields(target, Reason::in_a_copy)) gaps.push_back(std::move(gap));
  for (const auto& [section, value] : target.config->provisioning)
    gaps.push_back({"", Reason::in_a_copy, "ignition." + section});
  for (const char* field : {"owners", "labels", "directoryModes"}) gaps.push_back({"", Reason::in_a_copy, field});
  return examination;
}

}  // namespace mcd::plan
