#include "daemon/doctor/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/doctor/checks.hpp"
#include "daemon/host/boot_units.hpp"
#include "daemon/lifecycle/advice.hpp"
#include "daemon/plan/coverage/coverage.hpp"
#include "daemon/plan/coverage/field_gaps.hpp"
#include "daemon/plan/damaged_record.hpp"
#include "daemon/plan/paths.hpp"
#include "daemon/plan/validation.hpp"
#include "daemon/runtime/text.hpp"
#include "daemon/secrets/of_node/node_secrets.hpp"
#include "daemon/store/current.hpp"
#include "daemon/store/records.hpp"

namespace mcd::doctor {
namespace {

namespace records = store::records;
using Phase = fsops::Transaction::Phase;

constexpr std::chrono::seconds longest_wait{2};

class Surveyor {
 public:
  Surveyor(const host::Machine& machine, const SurveyOptions& options)
      : machine_(machine), root_(machine.root()), options_(options), problems_(survey_.problems) {}

  Survey run() {
    {
      const auto lock = try_lock();
      read_records();
      read_current();
      read_deployments();
      if (options_.config) survey_.configs.push_back(options_.config);
      // A failure's reason must be scrubbed of the older configs' secrets too.
      if (options_.thorough || (survey_.result && !survey_.result->reason.empty())) read_history_entries();
      if (!survey_.is_busy) {
        check_transaction();
        validate();
        if (options_.thorough) check_backups(root_, survey_);
      }
    }
    check_result();
    check_what_is_pending();
    check_trial();
    if (survey_.validation) check_blind_spots(machine_, survey_);
    if (options_.thorough) {
      check_kept_edits(root_, problems_);
      check_mounts(machine_, survey_);
      check_certificates(root_, problems_);
      check_finalization();
    }
    return std::move(survey_);
  }

 private:
  bool awaits_os() const { return survey_.pending && survey_.pending->os; }

  std::string scrubbed(const std::string& message) const {
    return secrets::scrubber_for(root_, survey_.configs, secrets::Reading::message).scrubbed(message);
  }

  bool has_pending_deployment() const {
    const auto& deployments = survey_.deployments;
    return std::ranges::any_of(deployments, [](const auto& each) { return each.pending; });
  }

  std::shared_ptr<void> try_lock() {
    std::shared_ptr<void> lock;
    attempt(problems_, {"state", paths::own_directory, "", "make it a directory that root can write to"}, [&] {
      survey_.has_daemon = machine_.has_daemon();
      try {
        lock = machine_.lock_shared(std::min(options_.patience, longest_wait));
      } catch (const fsops::Error&) {
        throw;
      } catch (const std::runtime_error&) {
        survey_.is_busy = true;
        problems_.push_back({"busy", paths::lock, "another mcd-agent is changing the node, so nothing was validated",
                             "try again when it is done; `lslocks` shows which process holds the lock"});
      }
    });
    return lock;
  }

  template <typename Read>
  void read_record(const std::string& path, const std::string& afterwards, Read read) {
    const auto remedy = fmt::format("run `mv {0} {0}.damaged`{1}", path, afterwards);
    attempt(problems_, {"state", path, "", remedy}, [&] {
      try {
        read();
      } catch (const plan::DamagedRecord& record) {
        const bool is_later = record.cause() == plan::DamagedRecord::Cause::later_format;
        problems_.push_back({"state", path, record.problem(),
                             (is_later ? "use the release that wrote it; failing that, " : "") + remedy});
      }
    });
  }

  void read_records() {
    read_record(
        paths::ledger,
        "; the next update writes a new one, and judges the existing backups as it does machine-config-daemon's",
        [&] { survey_.ledger = plan::load_ledger(root_); });
    if (survey_.ledger) survey_.ledger->original_password_hash.reset();
    if (survey_.ledger && survey_.ledger->accounts) survey_.ledger->accounts->originals.clear();
    const std::string apply_again =
        "; once no record is damaged, run `mcd-agent apply` and reboot, as a restart may be pending";
    read_record(records::pending, apply_again, [&] { survey_.pending = records::load_pending(root_); });
    read_record(records::revert, apply_again, [&] { is_reverting_ = records::load_revert(root_).has_value(); });
    read_record(records::trial, "; the update is then accepted with no trial",
                [&] { survey_.trial = records::load_trial(root_); });
    read_record(records::fallback, "; if the pending update then fails, the files stay at the new config", [&] {
      if (const auto fallback = records::load_fallback(root_)) survey_.configs.push_back(fallback->config);
    });
    read_record(paths::history, "; rollback then has no config to go back to",
                [&] { survey_.history = store::list_history(root_); });
    read_record(records::rejected, "; the update that was given up may then be tried again", [&] {
      survey_.rejected = records::load_rejection(root_);
      if (root_.inspect(records::rejected) && !survey_.rejected) {
        throw std::runtime_error(records::rejected + " is damaged or unreadable");
      }
    });
    read_record(records::result, "; it is only a report", [&] {
      survey_.result = records::load_result(root_);
      const auto node = root_.inspect(records::result);
      survey_.result_time = node.modified_ns / 1'000'000'000;
      if (node && !survey_.result) throw std::runtime_error(records::result + " is damaged or unreadable");
    });
  }

  void read_current() {
    const auto& path = store::current_config_path(root_);
    const std::string from_a_file =
        "run `mcd-agent repair --config FILE` with the node's config; in a cluster, the "
        "daemon fetches it by itself";
    const bool is_whole = attempt(problems_, {"state", path, "", from_a_file}, [&] {
      survey_.current = store::load_current(root_);
      if (!survey_.current) throw std::runtime_error(path + " is missing");
    });
    try {
      std::vector<std::string> warnings;
      if (!is_whole) survey_.current = store::load_current_or_copy(root_, warnings);
      if (!survey_.current) return;
      if (!is_whole) problems_.back().remedy = "run `mcd-agent repair`, which restores it from the history";
      survey_.configs.push_back(survey_.current->config);
      survey_.previous = store::previous_in_history(root_, *survey_.current);
    } catch (const std::runtime_error&) {
      return;  // The ledger or the history, each of which has been reported.
    }
  }

  void read_history_entries() {
    for (const auto& entry : survey_.history) {
      const auto remedy = "run `rm " + entry.path + "`; rollback then skips that config";
      attempt(problems_, {"state", entry.path, "", remedy, true}, [&] {
        survey_.configs.push_back(store::load_from_history(root_, entry).config);
        if (entry.header.config.empty()) throw std::runtime_error(entry.path + " is damaged: its header is wrong");
      });
    }
  }

  void check_transaction() {
    const std::string abandon = "run `mcd-agent recover --abandon`, then `mcd-agent apply`";
    attempt(problems_, {"transaction", paths::own_directory, "", abandon}, [&] {
      const auto transaction = machine_.transaction();
      survey_.transaction = transaction.phase();
      if (!survey_.transaction && !is_reverting_) return;
      const auto path = survey_.transaction ? transaction.journal_path(*survey_.transaction) : records::revert;
      if (survey_.transaction) transaction.load(*survey_.transaction);
      const std::string files = survey_.transaction == Phase::undo ? ", and the files may be a mix of two configs" : "";
      problems_.push_back({"transaction", path, "an update was interrupted" + files, "run `mcd-agent recover`"});
    });
  }

  void validate() {
    if (!survey_.current && !options_.config) return;
    auto target = survey_.current.value_or(plan::Target());
    if (options_.config) target.config = options_.config;
    const bool has_policy = attempt(
        problems_,
        {"drift-policy", paths::settings, "", "correct that line where the file comes from, or remove the file"},
        [&] { plan::load_settings(root_, target.config, target.config); });
    // Until the pending reboot, the booted OS is rightly the old one.
    const auto scope = awaits_os() && has_pending_deployment() ? plan::Check::paths : plan::Check::paths_and_os;
    attempt(problems_, {"drift", "", "", "mend that, so that the node can be compared with its config"}, [&] {
      survey_.validation = has_policy ? plan::validate(machine_.root(), machine_.os(), target, scope)
                                      : plan::plan_paths(root_, {.target = target, .previous = target});
      for (const auto& finding : survey_.validation->findings) report_drift(finding);
      survey_.gaps = plan::examination_of(*survey_.validation).gaps;
      if (scope == plan::Check::paths_and_os) return;
      for (auto& gap : plan::gaps_of_os_fields(target, plan::Gap::Reason::pending_reboot)) {
        survey_.gaps.push_back(std::move(gap));
      }
    });
  }

  void report_drift(const plan::Finding& finding) {
    if (finding.kind == "unfinished-transaction") return;
    if (finding.path.empty() && awaits_os()) {
      return problems_.push_back(
          {"os", "", finding.message, "run `mcd-agent recover --reboot`, which stages the OS again or gives it up"});
    }
    if (finding.path.empty()) {
      return problems_.push_back({"os", "", finding.message,
                                  "run `mcd-agent apply --reboot`; in a cluster, create " + paths::force_file +
                                      " instead, so that the node is drained first"});
    }
    const bool is_allowed = finding.severity == plan::Finding::Severity::warn;
    problems_.push_back({"drift", finding.path, (is_allowed ? "allowed by the drift policy: " : "") + finding.message,
                         "run `mcd-agent repair " + text::shell_word(finding.path) + "`", is_allowed, finding.change});
  }

  void read_deployments() {
    if (machine_.os() == nullptr) return;
    attempt(problems_, {"os", "", "", "see what `ostree admin status` says"},
            [&] { survey_.deployments = machine_.os()->deployments(); });
  }

  void report_failure(const std::string& check, const std::string& config, const std::string& reason,
                      const std::string& in_a_cluster) {
    problems_.push_back({check, "", fmt::format("the last attempt at {} failed: {}", config, reason),
                         fmt::format("mend the cause; then in a cluster {}, and elsewhere run `mcd-agent apply`, with "
                                     "that config or, to give it up, with none",
                                     in_a_cluster)});
  }

  // The daemon also records why a node that had no update to make is degraded.
  bool is_about_the_node_as_it_is(const lifecycle::Result& result) const {
    return result.outcome == lifecycle::Result::Outcome::failed && !result.was_reverted && !survey_.rejected &&
           survey_.current && survey_.current->name() == result.target;
  }

  void check_result() {
    const auto& rejected = survey_.rejected;
    const bool failed_its_trial = rejected && rejected->cause == lifecycle::Rejection::Cause::health;
    if (auto& result = survey_.result; result && !result->reason.empty()) {
      result->reason = scrubbed(result->reason);
      if (result->outcome == lifecycle::Result::Outcome::applied) {
        problems_.push_back({"trial", "",
                             fmt::format("{} was accepted, but: {}", result->target.config, result->reason),
                             "mend that; `systemctl --failed` shows how things stand now", true});
      } else if (is_about_the_node_as_it_is(*result)) {
        problems_.push_back({"last-result", "", "the daemon last reported: " + result->reason,
                             "mend that; the daemon then reports Done by itself"});
      } else if (result->outcome == lifecycle::Result::Outcome::failed &&
                 !(failed_its_trial && rejected->target == result->target)) {
        report_failure("last-result", result->target.config, result->reason, "the daemon tries again by itself");
      }
    }
    const auto in_a_cluster = fmt::format("withdraw the config, or {}", lifecycle::advice::how_to_request("retry"));
    if (failed_its_trial) {
      problems_.push_back({"trial", "", scrubbed(rejected->reason),
                           fmt::format("correct the config. In a cluster you can also {}; elsewhere `mcd-agent apply "
                                       "--retry` tries it again, and `mcd-agent apply --config {}` gives it up",
                                       in_a_cluster, paths::current_config)});
    } else if (rejected) {
      report_failure("finalization", rejected->target.config, scrubbed(rejected->reason), in_a_cluster);
    } else if (const auto& last = survey_.result; last && last->outcome == lifecycle::Result::Outcome::os_failed) {
      report_failure("finalization", last->target.config, last->reason, in_a_cluster);
    }
  }

  void check_trial() {
    const auto& trial = survey_.trial;
    if (!trial) return;
    const auto remedy = fmt::format(
        "wait; `journalctl -u {}` says for what. If that unit is not running, run `mcd-agent judge`", host::trial_unit);
    if (const auto* failed = std::get_if<lifecycle::Trial::Failed>(&trial->stage)) {
      problems_.push_back({"trial", records::trial,
                           fmt::format("{} has failed its trial, and the node is going back: {}", trial->target.config,
                                       scrubbed(failed->reason)),
                           remedy});
    } else if (!survey_.pending) {
      problems_.push_back({"trial", records::trial,
                           trial->target.config + " is on trial until the node is known to be healthy", remedy, true});
    }
  }

  void check_what_is_pending() {
    const auto& pending = survey_.pending;
    if (pending && !survey_.is_busy) {
      std::vector<std::string> actions;
      for (const auto& action : pending->actions) actions.push_back(rendering::describe(action));
      problems_.push_back(
          {"owed", records::pending,
           pending->target.config + " is not known to be in effect; it still needs: " + text::joined(actions, ", "),
           "run `mcd-agent recover --reboot` on the running node; in a cluster, the daemon sees to it", true});
    }
    if (!pending && has_pending_deployment()) {
      problems_.push_back({"os", "", "a deployment that no update asked for would be booted next",
                           "run `rpm-ostree cleanup -p`, or `ostree admin undeploy 0`", true});
    }
    attempt(problems_, {"force-file", paths::force_file, "", "make /run a directory"}, [&] {
      if (!root_.inspect(paths::force_file)) return;
      problems_.push_back({"force-file", paths::force_file, "the force file tells the daemon to drain and reboot",
                           "run `rm " + paths::force_file + "` unless you want that", true});
    });
  }

  void check_finalization() {
    const auto is_reported = [](const Problem& problem) { return problem.check == "finalization"; };
    if (machine_.os() == nullptr || std::ranges::any_of(problems_, is_reported)) return;
    attempt(problems_, {"finalization", "", "", "see whether `journalctl` works", true}, [&] {
      const auto error = machine_.os()->finalization_error();
      if (!error) return;
      problems_.push_back(
          {"finalization", "", "the last boot failed to finalize its deployment: " + scrubbed(*error),
           "mend the cause, which is often a full /boot; `mcd-agent recover` takes back an update that waits for it",
           !awaits_os()});
    });
  }

  const host::Machine& machine_;
  const fsops::Root& root_;
  const SurveyOptions& options_;
  Survey survey_;
  Problems& problems_;
  bool is_reverting_ = false;
};

}  // namespace

bool Survey::is_healthy() const { return std::ranges::all_of(problems, &Problem::is_warning); }

Survey survey_node(const host::Machine& machine, const SurveyOptions& options) {
  return Surveyor(machine, options).run();
}

}  // namespace mcd::doctor
