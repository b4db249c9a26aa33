#include "daemon/health/programs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "daemon/plan/paths.hpp"
#include "daemon/runtime/process.hpp"
#include "daemon/runtime/text.hpp"
#include "fsops/path.hpp"
#include "rendering/error.hpp"

namespace mcd::health {
namespace {

constexpr std::size_t quoted_lines = 8;
constexpr std::size_t longest_line = 450;  // The kubelet names the bad field of its config only after 300 bytes.
constexpr std::size_t quoted_bytes = 1000;
constexpr std::size_t scrubbed_bytes = std::size_t{64} << 10;

std::optional<std::string> objection_to_owner(const fsops::Metadata& metadata) {
  if (metadata.uid != 0) return fmt::format("belongs to user {}, and not to root", metadata.uid);
  if ((metadata.mode & (S_IWGRP | S_IWOTH)) == 0) return std::nullopt;
  return fmt::format("has mode {}, so others than root can write to it", text::octal(metadata.mode));
}

// Whoever can write to a directory on the way can put another program there.
std::optional<std::string> objection_to_path(const fsops::Root& root, const std::string& path) {
  std::vector<std::string> steps;
  const auto physical = root.resolve(path, fsops::Follow::all, [&](const std::string& link) {
    steps.push_back(link);
    return false;
  });
  steps.push_back(physical);
  const auto node = root.inspect_physical(physical);
  if (node.type != fsops::Type::file) return node ? "it is not a regular file" : "it is a link to nothing";
  if (const auto objection = objection_to(node.metadata)) return "it " + *objection;
  for (const auto& start : steps) {
    for (auto above = fsops::parent_of(start); above != "/"; above = fsops::parent_of(above)) {
      if (const auto objection = objection_to_owner(root.inspect_physical(above).metadata)) {
        return fmt::format("the directory {} {}", above, *objection);
      }
    }
  }
  return std::nullopt;
}

// Hidden files do not run, and nor do the backups that editors and package managers leave.
bool is_program_name(std::string_view name) {
  constexpr std::array backups{"~", ".rpmnew", ".rpmorig", ".rpmsave"};
  return !name.starts_with('.') &&
         std::ranges::none_of(backups, [&](const char* suffix) { return name.ends_with(suffix); });
}

}  // namespace

std::vector<std::string> programs_in(const fsops::Root& root, const std::string& directory) {
  std::vector<std::string> found;
  for (const auto& name : root.list(directory)) {
    auto path = fsops::join(directory, name);
    if (is_program_name(name) && root.inspect(path).type != fsops::Type::directory) found.push_back(std::move(path));
  }
  return found;
}

std::optional<std::string> objection_to(const fsops::Metadata& file) {
  if ((file.mode & S_IXUSR) == 0) return fmt::format("has mode {}, and so is not executable", text::octal(file.mode));
  return objection_to_owner(file);
}

void refuse_programs_that_cannot_run(const plan::Plan& plan) {
  for (const auto& change : plan.changes) {
    const auto& entry = change.entry;
    const auto folder = fsops::parent_of(entry.path);
    const bool is_program = (folder == paths::health_checks || fsops::parent_of(folder) == paths::hooks) &&
                            is_program_name(fsops::name_of(entry.path));
    const bool is_written =
        change.verb == plan::PathChange::Verb::create || change.verb == plan::PathChange::Verb::change;
    if (!is_program || !is_written || entry.type != fsops::Type::file || entry.hard_link) continue;
    // A node that has it already must be able to go on.
    const auto* file = plan.target.config->file_at(entry.path);
    if (plan.previous && file != nullptr && std::ranges::count(plan.previous->config->files, *file) > 0) continue;
    if (const auto objection = objection_to(entry.metadata)) {
      throw rendering::Unreconcilable(fmt::format("{}: {} would never run: it {}; give it to root, with `mode: 0755`",
                                                  text::printable(plan.target.config->name), text::quoted(entry.path),
                                                  *objection));
    }
  }
}

std::optional<ProgramFailure> run_program(const fsops::Root& root, const Program& program, const Scrub& scrub) {
  const auto name = text::printable(program.name);
  // Both streams in their order, and also what a program wrote before it was ended.
  std::string output;
  const auto keep = [&](std::string_view line) {
    output.append(line).push_back('\n');
    if (output.size() > 2 * scrubbed_bytes) output.erase(0, output.find('\n', output.size() - scrubbed_bytes) + 1);
  };
  std::string summary;
  try {
    if (const auto objection = objection_to_path(root, program.path)) {
      return ProgramFailure{fmt::format("{} is refused: {}", name, *objection)};
    }
    const auto outcome = runtime::run(root, {.argv = {program.path},
                                             .input = program.input,
                                             .on_line = keep,
                                             .timeout = std::chrono::ceil<std::chrono::seconds>(program.limit),
                                             .stoppable = true});
    if (outcome.status == 0) return std::nullopt;
    summary = fmt::format("{} exits with status {}", name, outcome.status);
  } catch (const runtime::TimedOut&) {
    summary = name + " does not finish in time";
  } catch (const std::runtime_error& error) {
    summary = fmt::format("{} fails: {}", name, error.what());
  }
  return ProgramFailure{std::move(summary), last_lines("its output", output, scrub, program.incoming)};
}

std::string last_lines(std::string_view what, const std::string& output, const Scrub& scrub,
                       const plan::Config& incoming) {
  if (output.empty()) return "";
  // A secret of several lines is known by its first, so more is scrubbed than is shown.
  const auto lines = text::split(scrub(output, incoming), '\n');
  std::vector<std::string> kept;
  std::size_t size = 0;
  for (auto line = lines.rbegin(); line != lines.rend() && kept.size() < quoted_lines; ++line) {
    auto shown = text::truncated(text::printable(text::trimmed(*line)), longest_line);
    if (shown.empty() || std::ranges::find(kept, shown) != kept.end()) continue;
    if (size += shown.size(); size > quoted_bytes) break;
    kept.insert(kept.begin(), std::move(shown));
  }
  return kept.empty() ? "" : fmt::format("; {} ends with: {}", what, text::joined(kept, " | "));
}

}  // namespace mcd::health
