// What the units say of a trial.
#include "tests/health/on_trial.hpp"

namespace mcd::health {
namespace {

TEST_CASE_METHOD(OnTrial, "after a boot a failed unit that something may start again has until the timeout") {
  units["app.service"] = {.activity = Activity::failed, .result = "exit-code", .has_trigger = true};
  CHECK_FALSE(watch(9min));
  SECTION("and may recover") {
    units["app.service"] = {Activity::running};
    CHECK(passes());
  }
  SECTION("and then fails the trial") {
    CHECK(failure() == "app.service has failed with result exit-code after 10m; journal of app.service");
    CHECK(checks_run == 0);
  }
  SECTION("which is longer on a control plane") {
    trial.terms.is_control_plane = true;
    CHECK_FALSE(watch(10min));
    CHECK(failure().find("after 20m") != std::string::npos);
  }
}

TEST_CASE_METHOD(OnTrial, "after a restart a crash loop fails at once, and one crash does not") {
  trial.boots = 0;
  units["app.service"] = {.activity = Activity::running, .restarts = 1};
  CHECK_FALSE(watch(19s));
  SECTION("one crash") { CHECK(passes()); }
  SECTION("a loop") {
    units["app.service"] = {.activity = Activity::running, .restarts = 4};
    CHECK(failure() == "app.service keeps restarting; journal of app.service");
    CHECK(elapsed < 20s);
  }
}

TEST_CASE_METHOD(OnTrial, "a unit that is new or was failing only warns, unless it is required") {
  units["new.service"] = {Activity::failed};
  SECTION("by default") {
    CHECK(watch(0s).value().summary == "new.service has failed, but it is new or was not working before the update");
    CHECK(passes());
  }
  SECTION("required") {
    settings.required = {"new.service"};
    CHECK(failure().starts_with("new.service has failed"));
  }
  SECTION("required and absent") {
    settings.required = {"absent.service"};
    CHECK(failure().starts_with("absent.service is not running"));
  }
}

TEST_CASE_METHOD(OnTrial, "an ignored unit counts for nothing") {
  units["app.service"] = {Activity::failed};
  settings.ignored = {"app.service"};
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "the kubelet must run in a cluster, and only there") {
  units["kubelet.service"] = {Activity::ended};
  SECTION("in one") { CHECK(failure().starts_with("kubelet.service is not running")); }
  SECTION("in none") {
    trial.terms = {};
    standing = Standing::silent;
    CHECK(passes());
  }
}

TEST_CASE_METHOD(OnTrial, "a steady kubelet or CRI-O that keeps exiting is not waited out, and any other service is") {
  const auto crashes_for = [&](const std::string& unit, bool has_program_exited = true) {
    trial.working_units.insert(unit);
    wanted.insert(unit);
    auto& state = units[unit] = {Activity::restarting};
    do {
      state.program_exited_at += has_program_exited ? 1 : 0;
      ++state.restarts;
    } while (!watch(10s));
    return elapsed;
  };
  SECTION("the kubelet") { CHECK(crashes_for(kubelet_unit) < 45s); }
  SECTION("CRI-O") { CHECK(crashes_for("crio.service") < 45s); }
  SECTION("one that needed restarts before too") {
    trial.restarted_units = {kubelet_unit, "crio.service"};
    CHECK(crashes_for(GENERATE(as<std::string>(), kubelet_unit, "crio.service")) >= 10min);
  }
  SECTION("one that only a command before it holds back") { CHECK(crashes_for(kubelet_unit, false) >= 10min); }
  SECTION("another") { CHECK(crashes_for("app.service") >= 10min); }
}

TEST_CASE_METHOD(OnTrial, "the restarts of a kubelet that was held back do not count as its crashes") {
  trial.working_units.insert(kubelet_unit);
  wanted.insert(kubelet_unit);
  auto& kubelet = units[kubelet_unit] = {Activity::restarting};
  for (; kubelet.restarts < 12; ++kubelet.restarts) REQUIRE_FALSE(watch(10s));
  while (kubelet.program_exited_at < 3) {
    ++kubelet.program_exited_at;
    REQUIRE_FALSE(watch(10s));
    ++kubelet.restarts;  // It keeps its exit for as long as the new start is queued.
    REQUIRE_FALSE(watch(10s));
  }
  SECTION("so it may recover") {
    kubelet = {.activity = Activity::running, .restarts = kubelet.restarts};
    CHECK(passes());
  }
  SECTION("and its own exits still do") {
    ++kubelet.program_exited_at;
    CHECK_FALSE(watch(10s).value().is_healthy);
  }
}

TEST_CASE_METHOD(OnTrial, "a unit that fails only as someone stops it") {
  trial.boots = GENERATE(0, 1);
  const systemd::UnitState failed{.activity = Activity::failed, .result = "exit-code"};
  stopped = {"app.service", kubelet_unit, "needed.service"};
  SECTION("only warns, also between two censuses") {
    units["app.service"].running_for = {};
    REQUIRE_FALSE(watch(1s));
    units["app.service"] = failed;
    CHECK(watch(5s).value().summary == "app.service has failed with result exit-code, but someone stopped it");
    CHECK(passes());
  }
  SECTION("may be started again while the journal is read") {
    units["app.service"] = failed;
    while_journal_is_read = [&] {
      units["app.service"] = {Activity::running};
      stopped.clear();
    };
    CHECK(passes());
  }
  SECTION("may be followed by another while the journal is read") {
    trial.working_units.insert("needed.service");
    wanted.insert("needed.service");
    units["app.service"] = failed;
    units["needed.service"] = {Activity::starting};
    while_journal_is_read = [&] { units["needed.service"] = failed; };
    CHECK(passes());
  }
  SECTION("has until the timeout if it must run") {
    units[kubelet_unit] = failed;
    CHECK_FALSE(watch(9min));
    SECTION("and may be started again") {
      units[kubelet_unit] = {Activity::running};
      CHECK(passes());
    }
    SECTION("and may crash then") {
      stopped.clear();
      CHECK_FALSE(watch(15s).value().is_healthy);
    }
    SECTION("and no longer") { CHECK(failure().starts_with("kubelet.service has failed with result exit-code after")); }
  }
}

TEST_CASE_METHOD(OnTrial, "a service that went down with one that it is bound to") {
  trial.boots = GENERATE(0, 1);
  const auto activity = GENERATE(Activity::ended, Activity::failed);
  units["app.service"] = {.activity = activity, .hindrance = "why", .failed_requirement = "bound.service"};
  stopped = {"app.service"};
  SECTION("fails the trial if that crashed") { CHECK((failure().starts_with("app.service has ") && elapsed == 0s)); }
  SECTION("may come back with that") {
    units["app.service"].awaits_requirement = true;
    CHECK_FALSE(watch(9min));
    units["app.service"] = {Activity::running};
    CHECK(passes());
  }
  SECTION("only warns if someone stopped that") {
    stopped.insert("bound.service");
    CHECK(watch(0s).value().summary.ends_with("but someone stopped it"));
  }
}

TEST_CASE_METHOD(OnTrial, "a job that has ended needs what it is bound to no more") {
  trial.ended_units = {"app.service"};
  units["app.service"] = {.activity = Activity::ended, .hindrance = "why"};
  CHECK((passes() && watch(0s).value().summary.empty()));
}

TEST_CASE_METHOD(OnTrial, "a start that fell with a stopped requirement was cancelled") {
  has_cycle = false;
  units["app.service"] = {.hindrance = "why", .failed_requirement = "needed.service", .is_meant_to_start = true};
  CHECK(failure().starts_with("app.service cannot start"));
  stopped = {"needed.service"};
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "a path unit whose service reached the start limit") {
  trial.working_units = wanted = {"routes.path"};
  auto& path = units["routes.path"] = {
      .activity = Activity::failed, .result = "unit-start-limit-hit", .result_of_service = "exit-code"};
  SECTION("only warns if that worked or timed out") {
    path.result_of_service = GENERATE("start-limit-hit", "success", "timeout");
    CHECK(passes());
  }
  SECTION("gets one more boot if that failed") {
    CHECK(watch(0s).value().doubted_jobs == std::set<std::string>{"routes.path"});
  }
  SECTION("fails the trial in that boot") {
    trial.doubted_jobs = {"routes.path"};
    CHECK(failure().starts_with("routes.path has failed with result unit-start-limit-hit"));
  }
  SECTION("only warns with no reboot, as the job would") {
    trial.boots = 0;
    CHECK(passes());
  }
}

TEST_CASE_METHOD(OnTrial, "a service that the update changed may exit until something outside answers") {
  trial.changed_paths = {"/etc/app.conf", "/etc/systemd/system/app.service"};
  auto& unit = units["app.service"] = {GENERATE(Activity::restarting, Activity::running)};
  while (elapsed < 9min) {
    ++unit.restarts;
    unit.running_for = {};
    REQUIRE_FALSE(watch(6s));
  }
  unit.activity = Activity::running;
  CHECK(passes());
}

TEST_CASE_METHOD(OnTrial, "a unit that has worked must start while it is wanted") {
  units["app.service"] = {.hindrance = "why", .is_meant_to_start = true};
  SECTION("nothing wants it") {
    wanted.clear();
    CHECK(passes());
  }
  SECTION("it cannot") { CHECK(failure().starts_with("app.service cannot start: why;")); }
  SECTION("a cycle has dropped it") {
    units["app.service"].hindrance.clear();
    CHECK(failure().starts_with("app.service was never started"));
  }
  SECTION("someone has cancelled its start") {
    units["app.service"].hindrance.clear();
    has_cycle = false;
    CHECK(watch(1s).value().summary == "app.service was never started, but someone cancelled its start");
    CHECK(passes());
  }
  SECTION("a condition or a conflict says no") {
    units["app.service"] = {};
    CHECK(passes());
  }
}

TEST_CASE_METHOD(OnTrial,
                 "a failure that nothing will retry is final once the boot has ended, and shows the evidence") {
  trial.working_units = {"sshd.service"};
  trial.changed_paths = {"/etc/a", "/etc/b", "/etc/c", "/etc/ssh/x.conf"};
  units["sshd.service"] = {Activity::failed};
  system = SystemState::starting;
  CHECK_FALSE(watch(2min));
  system = SystemState::running;
  CHECK(failure() ==
        "sshd.service has failed; it worked before the update, which changed /etc/ssh/x.conf, /etc/a, /etc/b and more; "
        "journal of sshd.service");
  CHECK(elapsed <= 2min + 5s);
}

TEST_CASE_METHOD(OnTrial, "a new image may lose a service of its own, unless people depend on that") {
  using Source = systemd::UnitState::Source;
  const auto [name, source, changes_image, is_kept] =
      GENERATE(table<std::string, Source, bool, bool>({{"tuned.service", Source::os, true, true},
                                                       {"tuned.service", Source::os, false, false},
                                                       {"tuned.service", Source::amended_os, true, false},
                                                       {"sshd.service", Source::os, true, false},
                                                       {"dbus.socket", Source::os, true, false}}));
  trial.working_units = wanted = {name};
  trial.changes_image = changes_image;
  units[name] = {.activity = Activity::failed, .source = source};
  CHECK(passes() == is_kept);
}

TEST_CASE_METHOD(OnTrial, "a job that fails") {
  auto& job = units["app.service"] = {.activity = Activity::failed, .result = "exit-code", .is_job = true};
  const auto only_warns = [&] {
    const auto verdict = watch(0s).value();
    return verdict.is_healthy && verdict.summary.starts_with("app.service ");
  };
  SECTION("gets one more boot") { CHECK(watch(0s).value().doubted_jobs == std::set<std::string>{"app.service"}); }
  SECTION("fails the trial in that boot") {
    trial.doubted_jobs = {"app.service"};
    const auto verdict = watch(0s).value();
    CHECK((!verdict.is_healthy && verdict.doubted_jobs.empty()));
  }
  SECTION("unless the doubt was about another") {
    trial.doubted_jobs = {"other.service"};
    CHECK(only_warns());
  }
  SECTION("only warns if it times out") {
    job.result = "timeout";
    CHECK(only_warns());
  }
  SECTION("or is the OS's, even with a drop-in") {
    job.source = systemd::UnitState::Source::amended_os;
    CHECK(only_warns());
  }
  SECTION("or is still running after the boot") {
    job.activity = Activity::starting;
    CHECK(only_warns());
  }
  SECTION("with no reboot counts only if the update ran it") {
    trial.boots = 0;
    CHECK(only_warns());
    trial.actions = {{rendering::Action::Type::restart, "app.service"}};
    const auto verdict = watch(0s).value();
    CHECK((!verdict.is_healthy && verdict.doubted_jobs.empty()));
  }
}

TEST_CASE_METHOD(OnTrial, "a service that was reloaded is watched, however long it has run") {
  trial.boots = 0;
  trial.actions = {{rendering::Action::Type::reload, "app.service"}};
  CHECK_FALSE(watch(4s));
  SECTION("and no longer") { CHECK((passes() && elapsed == 5s)); }
  SECTION("and may die of it") {
    units["app.service"] = {Activity::failed};
    CHECK(failure().starts_with("app.service has failed"));
  }
}

TEST_CASE_METHOD(OnTrial, "a service that requires a job which has timed out gets one more boot") {
  trial.working_units.insert("wait.service");
  units["wait.service"] = {.activity = Activity::failed, .result = "timeout", .is_job = true};
  units["app.service"] = {.hindrance = "why", .failed_requirement = "wait.service", .is_meant_to_start = true};
  CHECK(watch(0s).value().doubted_jobs == std::set<std::string>{"wait.service"});

  // An update that needs no reboot has not drained the node.
  trial.boots = 0;
  const auto verdict = watch(1h).value();
  CHECK((!verdict.is_healthy && verdict.doubted_jobs.empty()));
}

TEST_CASE_METHOD(OnTrial, "a lesser service of the OS that others brought to its start limit only warns") {
  using Source = systemd::UnitState::Source;
  trial.boots = GENERATE(0, 1);
  const auto [name, restarts, source, is_kept] =
      GENERATE(table<std::string, unsigned, Source, bool>({{"irqbalance.service", 0, Source::os, true},
                                                           {"irqbalance.service", 5, Source::os, false},
                                                           {"irqbalance.service", 0, Source::amended_os, false},
                                                           {"app.service", 0, Source::local, false},
                                                           {"chronyd.service", 0, Source::os, false}}));
  trial.working_units = wanted = {name};
  units[name] = {.activity = Activity::failed, .restarts = restarts, .result = "start-limit-hit", .source = source};
  CHECK(passes() == is_kept);
}

TEST_CASE_METHOD(OnTrial, "a service that is gone counts only if its quadlet is still there") {
  units["app.service"] = {.is_missing = true};
  SECTION("a release has dropped it") { CHECK(passes()); }
  SECTION("podman refuses it") {
    trial.quadlets = {"app.service"};
    CHECK(failure().starts_with("app.service is gone"));
  }
}

}  // namespace
}  // namespace mcd::health
