#include <unistd.h>

#include "daemon/cli/bundle.hpp"
#include "daemon/cli/output.hpp"
#include "daemon/cli/status.hpp"
#include "daemon/doctor/config_checks.hpp"
#include "daemon/runtime/log.hpp"
#include "daemon/sources/local/input.hpp"

namespace mcd::cli {
namespace {

doctor::Candidate candidate_of(const Common& common) {
  if (common.config.empty()) return {};
  auto candidate =
      doctor::read_candidate(local::read_input(common.config), local::name_of_input(common.config), common.name);
  if (candidate.config) log::warn_each(candidate.config->warnings);
  return candidate;
}

}  // namespace

ExitCode run_doctor(const Common& common, const DoctorOptions& options) {
  const bool streams = options.bundle == "-";
  if (streams && ::isatty(STDOUT_FILENO) == 1)
    throw std::runtime_error("--bundle - needs a pipe or a file, not a terminal");
  const host::Machine machine(common.root, common.sysroot);
  const auto candidate = candidate_of(common);
  auto survey = doctor::survey_node(machine, {candidate.config, common.patience(), true});
  doctor::check_candidate(machine, candidate, survey);
  const auto contents = options.with_contents ? Contents::scrubbed : Contents::none;
  streams ? print_bytes(make_bundle(machine, survey, contents)) : print(common, DoctorReport{survey});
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
