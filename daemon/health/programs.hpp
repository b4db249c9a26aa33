#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/health/probe.hpp"

// An administrator's programs: the health checks and the hooks. They run as root.
namespace mcd::health {

// The paths of the programs in a directory, in the order in which they run.
std::vector<std::string> programs_in(const fsops::Root& root, const std::string& directory);

// Why root must not run a file that has this owner and mode, or nothing.
std::optional<std::string> objection_to(const fsops::Metadata& file);

// Throws rendering::Unreconcilable if the plan brings a check or a hook that would be refused when its turn comes.
void refuse_programs_that_cannot_run(const plan::Plan& plan);

struct Program {
  std::string name;  // For messages.
  std::string path;
  std::string input;
  Duration limit{};
  plan::Config incoming;  // The config that it is asked about, whose secrets it may know.
};

// The wait is a safe point. A program that is refused has failed.
std::optional<ProgramFailure> run_program(const fsops::Root& root, const Program& program, const Scrub& scrub);

// "; WHAT ends with: a | b", or nothing.
std::string last_lines(std::string_view what, const std::string& output, const Scrub& scrub,
                       const plan::Config& incoming = nullptr);

}  // namespace mcd::health
