// The commands that report a node's health with no API server: `status` and `doctor`.
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "daemon/cli/bundle.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/input.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/survey_output.hpp"
#include "daemon/doctor/config_checks.hpp"
#include "daemon/runtime/log.hpp"

namespace mcd::cli {
namespace {

doctor::Candidate candidate_of(const Options& options) {
  if (options.config.empty()) return {};
  auto candidate = doctor::read_candidate(read_input(options.config), name_of_input(options.config), options.name);
  if (candidate.config) log::warn_each(candidate.config->warnings);
  return candidate;
}

}  // namespace

ExitCode run_status(const Options& options) {
  const update::Machine machine(options.root, options.sysroot);
  const auto named = options.config.empty() ? nullptr : read_config(options.config, {.name = options.name});
  const auto survey = doctor::survey_node(machine, {named, options.patience()});
  if (options.wants_json()) {
    print_json(status_json(survey));
  } else {
    print_state(survey);
    for (const auto& problem : survey.problems) print_problem(problem);
    print_verdict(survey, "; `mcd-agent doctor` has the remedies");
  }
  return survey.is_healthy() ? exit_ok : exit_differs;
}

ExitCode run_doctor(const Options& options) {
  const bool streams = options.bundle == "-";
  if (streams && ::isatty(STDOUT_FILENO) == 1)
    throw std::runtime_error("--bundle - needs a pipe or a file, not a terminal");
  const update::Machine machine(options.root, options.sysroot);
  const auto candidate = candidate_of(options);
  auto survey = doctor::survey_node(machine, {candidate.config, options.patience(), true});
  doctor::check_candidate(machine, candidate, survey);
  const auto contents = options.with_contents ? Contents::scrubbed : Contents::none;
  if (streams) {
    print_bytes(make_bundle(machine, survey, contents));
  } else if (options.wants_json()) {
    print_json(doctor_json(survey));
  } else {
    for (const auto& problem : survey.problems) {
      print_problem(problem);
      print_line("  remedy: " + problem.remedy);
    }
    print_verdict(survey, "");
  }
  // After the findings, which matter most when the disk is too full for the bundle.
  if (!streams && !options.bundle.empty()) {
    write_bundle(options.bundle, make_bundle(machine, survey, contents));
    log::info("wrote " + options.bundle +
              (options.with_contents ? ", with diffs and logs from which the recognised secrets are withheld"
                                     : ", with no file's content and no logs; --with-contents adds them"));
  }
  if (!candidate.errors.empty()) throw std::runtime_error(candidate.errors.front());
  return survey.is_healthy() ? exit_ok : exit_differs;
}

}  // namespace mcd::cli
