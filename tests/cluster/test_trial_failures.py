"""Not every unit that systemd calls failed has crashed, and not every unit that cannot start is called failed."""

import pytest
from test_trial_commands import agent, apply_and_reboot, wait_for_verdict
from test_trial_evidence import CHECK, WANTED, config, node, reason  # noqa: F401

from rigs.kube import wait_for
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import Json, file


def test_a_service_whose_own_assertion_fails_goes_back(node: Node) -> None:
    needs = file("/etc/systemd/system/sshd.service.d/needs.conf", "[Unit]\nAssertPathExists=/nonexistent\n")
    apply_and_reboot(node, config("a", "fine", needs))
    wait_for_verdict(node, boots=3)
    assert "sshd.service cannot start: its assertion failed" in reason(node)


def test_a_start_that_someone_cancels_only_warns(node: Node) -> None:
    stops = "[Unit]\nBefore=sshd.service\n[Service]\nType=oneshot\nExecStart=systemctl stop --no-block sshd.service\n"
    apply_and_reboot(node, config("b", units=({"name": "stops.service", "enabled": True, "contents": stops + WANTED},)))
    wait_for_verdict(node, boots=2)
    assert reason(node) == "sshd.service was never started, but someone cancelled its start"


LOW_LIMIT = "[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=2\n"
STAYS = "[Service]\nExecStart=sleep infinity\n"


def enabled(name: str, text: str) -> Json:
    return {"name": name, "enabled": True, "contents": text + WANTED}


def add_units_of_os(node: Node, units: dict[str, str]) -> None:
    """They are started now, and by each boot."""
    write_files(node.path(), {f"/usr/lib/systemd/system/{name}": text + WANTED for name, text in units.items()})
    node.run(["systemctl", "enable", "--now", *units])


def meddler(script: str) -> dict[str, str]:
    """Like CRI-O, it acts on other units early in the next boot, whatever the update is."""
    command = f"sh -c 'if test -e /var/meddled; then {script}; fi; touch /var/meddled; exec sleep infinity'"
    return {"meddler.service": f"[Unit]\nAfter=tuner.service routes.path\n[Service]\nExecStart={command}\n"}


def test_a_service_of_the_os_that_someone_restarts_up_to_its_start_limit_only_warns(node: Node) -> None:
    add_units_of_os(node, {"tuner.service": LOW_LIMIT + STAYS} | meddler("while systemctl restart tuner; do :; done"))
    apply_and_reboot(node, config("b"))
    wait_for_verdict(node, boots=2)
    assert reason(node) == "tuner.service has failed with result start-limit-hit, but someone restarted it too often"


def test_a_service_that_shares_a_new_units_crash_loop_goes_back(node: Node) -> None:
    apply_and_reboot(node, config(units=(enabled("app.service", LOW_LIMIT + STAYS),)))
    wait_for_verdict(node, boots=2)
    helper = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=false\nRestart=always\n"
    app = "[Unit]\nRequires=helper.service\n" + LOW_LIMIT + STAYS
    apply_and_reboot(node, config(units=(enabled("app.service", app), enabled("helper.service", helper))))
    wait_for_verdict(node, boots=4)
    assert "went back to edge: app.service has failed with result start-limit-hit" in reason(node)


def test_a_path_unit_whose_job_is_started_too_often_only_warns(node: Node) -> None:
    job = {"name": "routes.service", "contents": LOW_LIMIT + "[Service]\nExecStart=true\n"}
    units = (enabled("routes.path", "[Path]\nPathChanged=/run/routes\n"), job)
    apply_and_reboot(node, config(units=units))
    wait_for_verdict(node, boots=2)
    add_units_of_os(node, meddler("while systemctl is-active routes.path; do date >/run/routes; done"))
    apply_and_reboot(node, config("b", units=units))
    wait_for_verdict(node, boots=3)
    assert "routes.path has failed with result unit-start-limit-hit, but it only started its service" in reason(node)


def test_an_update_that_breaks_the_job_of_a_path_unit_goes_back_although_it_had_never_run(node: Node) -> None:
    def with_job(command: str) -> Json:
        job = {"name": "routes.service", "contents": LOW_LIMIT + f"[Service]\nExecStart={command}\n"}
        return config(units=(enabled("routes.path", "[Path]\nPathExists=/var/routes\n"), job))

    apply_and_reboot(node, with_job("rm /var/routes"))
    wait_for_verdict(node, boots=2)
    agent(node, "apply", given=with_job("false"))
    node.run(["sh", "-c", "systemctl stop routes.path; touch /var/routes; systemctl reboot"], check=False)
    wait_for_verdict(node, boots=5)
    assert "went back to edge: routes.path has failed with result unit-start-limit-hit" in reason(node)


TRIGGERS = {
    "nightly.path": "[Path]\nPathExists=/nonexistent\nUnit=",
    "nightly.timer": "[Timer]\nOnBootSec=1d\nUnit=",
    "nightly.socket": "[Socket]\nListenStream=/run/nightly\nService=",
}


@pytest.mark.parametrize("name", TRIGGERS)
def test_a_trigger_goes_back_if_its_service_is_missing_but_not_if_that_is_masked(node: Node, name: str) -> None:
    def starting(service: str, mask: bool = False) -> Json:
        backup: Json = {"name": "backup.service", "mask": mask, "contents": None if mask else STAYS}
        return config(units=(enabled(name, f"{TRIGGERS[name]}{service}.service\n"), backup))

    apply_and_reboot(node, starting("backup"))
    wait_for_verdict(node, boots=2)
    apply_and_reboot(node, starting("misspelt"))
    wait_for_verdict(node, boots=4)
    assert f"went back to edge: {name} cannot start: it would start misspelt.service, which is not-found" in reason(node)
    apply_and_reboot(node, starting("backup", mask=True))
    wait_for_verdict(node, boots=5)
    assert node.status()["lastResult"]["reason"] is None


# Each is left failed by a stop. The last is still starting then.
UNCLEAN = {
    "tuner.service": "[Service]\nExecStart=sh -c 'trap \"exit 143\" TERM; sleep infinity & wait'\n",
    "stubborn.service": "[Service]\nTimeoutStopSec=1\nExecStart=sh -c 'trap \"\" TERM; exec sleep infinity'\n",
    "untidy.service": STAYS + "ExecStop=false\n",
    "slow.service": "[Service]\nExecStartPre=sh -c '! test -e /var/meddled || sleep 99'\nExecStart=sleep infinity\n",
}


def test_a_service_that_someone_stops_only_warns_however_it_ends(node: Node) -> None:
    follower = {"follower.service": "[Unit]\nRequires=slow.service\nAfter=slow.service\n" + STAYS}
    add_units_of_os(node, UNCLEAN | follower)
    add_units_of_os(node, meddler("sleep 1; systemctl stop " + " ".join(UNCLEAN)))
    apply_and_reboot(node, config("b"))
    wait_for_verdict(node, boots=2)
    warnings = dict(warning.split(" ", 1) for warning in reason(node).split("; "))
    assert warnings.pop("follower.service").endswith("but someone cancelled its start")
    assert set(warnings) == set(UNCLEAN) and all(each.endswith("but someone stopped it") for each in warnings.values())


@pytest.mark.parametrize(
    ("ending", "script"),
    [
        ("systemd-notify STOPPING=1; sleep 0.2", "true"),
        ("true", "until systemctl is-failed tuner; do sleep 0.1; done; systemctl stop tuner"),
        ("test -e /run/again || exec sleep infinity", "systemctl stop tuner; touch /run/again; systemctl start tuner"),
    ],
    ids=["that it announces", "before a stop", "after a stop"],
)
def test_a_crash_is_not_taken_for_a_stop(node: Node, ending: str, script: str) -> None:
    program = f"sh -c 'grep -q crashes /etc/motd || exec sleep infinity; {ending}; exit 1'"
    add_units_of_os(node, {"tuner.service": f"[Service]\nNotifyAccess=all\nExecStart={program}\n"} | meddler(script))
    apply_and_reboot(node, config("crashes"))
    wait_for_verdict(node, boots=3)
    assert "went back to edge: tuner.service has failed with result exit-code" in reason(node)


@pytest.mark.parametrize(
    ("program", "relation", "helper", "why"),
    [
        (STAYS, "BindsTo=helper", "", "has stopped: it requires helper.service, which has failed"),
        (UNCLEAN["tuner.service"], "BindsTo=helper", "", "has failed with result exit-code"),
        (STAYS, "BindsTo=helper", "Restart=always\nRestartSec=6", "has stopped: it requires helper.service, which failed at first"),
        (UNCLEAN["tuner.service"], "BindsTo=middle", "", "has failed with result exit-code"),
        (STAYS, "Requires=helper", "Type=notify\nRestart=always\nRestartSec=6", "cannot start: it requires helper.service"),
    ],
    ids=["cleanly", "uncleanly", "before a restart", "through another", "before its start"],
)
def test_a_service_that_a_new_units_crash_takes_down_goes_back(
    node: Node, program: str, relation: str, helper: str, why: str
) -> None:
    add_units_of_os(node, {"tuner.service": program})
    needs = file("/etc/systemd/system/tuner.service.d/a.conf", f"[Unit]\n{relation}.service\nAfter=helper.service\n")
    middle = {"name": "middle.service", "contents": "[Unit]\nBindsTo=helper.service\nAfter=helper.service\n" + STAYS}
    crashes = {"name": "helper.service", "contents": f"[Service]\nExecStart=sh -c 'sleep 1; exit 1'\n{helper}\n"}
    apply_and_reboot(node, config("a", "fine", needs, units=(middle, crashes)))
    wait_for_verdict(node, boots=3)
    assert f"went back to edge: tuner.service {why}" in reason(node)


def test_a_bound_service_that_comes_back_with_the_other_passes_and_may_then_be_stopped(node: Node) -> None:
    once = "sh -c 'sleep 1; ! rm /var/crashes-once && exec sleep infinity'"
    helper = f"[Unit]\nWants=tuner.service\n[Service]\nExecStart={once}\nRestart=always\nRestartSec=6\n"
    write_files(node.path(), {"/usr/lib/systemd/system/helper.service": helper})
    add_units_of_os(node, {"tuner.service": "[Unit]\nBindsTo=helper.service\nAfter=helper.service\n" + STAYS})
    wait_for(lambda: "rm: cannot remove" in node.run(["journalctl", "--unit=helper"]).stdout, "its first look")
    write_files(node.path(), {"/var/crashes-once": ""})
    apply_and_reboot(node, config("b"))
    wait_for_verdict(node, boots=2)
    assert node.path("/etc/motd").read_text() == "b"
    assert node.run(["systemctl", "show", "--value", "--property=NRestarts", "helper"]).stdout == "1\n"

    # The check fails once, so that the units are looked at again.
    check = file(CHECK, "#!/bin/sh\nsystemctl stop tuner; ! mkdir /run/looked\n", 0o755)
    stopped = agent(node, "apply", given=config("b", "fine", check))
    assert stopped.returncode == 0, stopped.stderr
    assert node.run(["systemctl", "is-active", "tuner"], check=False).stdout == "inactive\n"


def test_a_service_that_stops_uncleanly_in_a_restart_has_not_failed(node: Node) -> None:
    tuner = "[Unit]\nAfter=slow.service\nWants=slow.service\n[Service]\nExecStop=false\n" + STAYS
    write_files(node.path(), {"/usr/lib/systemd/system/slow.service": "[Service]\nType=oneshot\nExecStart=sleep 3\n"})
    add_units_of_os(node, {"tuner.service": tuner} | meddler("sleep 1; systemctl restart tuner"))
    apply_and_reboot(node, config("b"))
    wait_for_verdict(node, boots=2)
    assert node.status()["lastResult"]["reason"] is None and node.path("/etc/motd").read_text() == "b"

    # A start can wait for ever, so it hides no failure from a person.
    write_files(node.path(), {"/usr/lib/systemd/system/slow.service": "[Service]\nType=oneshot\nExecStart=sleep 999\n"})
    node.run(["sh", "-c", "systemctl daemon-reload; systemctl restart --no-block tuner"])
    wait_for(lambda: "the unit tuner.service has failed with result exit-code" in agent(node, "doctor").stdout, "the error")


def boot_with_crio_held_back(node: Node, commands: str) -> None:
    add_units_of_os(node, {"crio.service": f"[Unit]\nStartLimitIntervalSec=0\n{commands}Restart=always\nRestartSec=1\n"})
    write_files(node.path(), {"/var/held": ""})
    apply_and_reboot(node, config("b"))


def test_a_node_service_whose_program_keeps_exiting_goes_back_before_the_timeout(node: Node) -> None:
    # Its first start must be past the test before the file is made, or it would not have worked before the update.
    program = "sh -c 'test ! -e /var/held && systemd-notify --ready && exec sleep infinity'"
    boot_with_crio_held_back(node, f"[Service]\nType=notify\nNotifyAccess=all\nExecStart={program}\n")
    wait_for(lambda: node.boots == 3, "the way back", timeout=180)
    assert node.path("/etc/motd").read_text() == "a"


def test_a_node_service_may_wait_by_its_condition_as_an_on_premises_kubelet_does(node: Node) -> None:
    boot_with_crio_held_back(node, STAYS + "ExecCondition=sh -c 'test ! -e /var/held || exit 255'\n")
    restarts = ["systemctl", "show", "--value", "--property=NRestarts", "crio"]
    wait_for(lambda: int(node.run(restarts).stdout) > 35, "more than a crash loop's 30 s", timeout=180)
    node.path("/var/held").unlink()
    wait_for_verdict(node, boots=2)
    assert node.path("/etc/motd").read_text() == "b"
