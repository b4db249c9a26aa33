"""Trials and hooks on a booted node with no cluster."""

import json
import subprocess
from typing import Optional

import pytest

from rigs.kube import wait_for
from rigs.node import Node
from rigs.ostree import write_files
from rigs.scratch import Json, file, machine_config

APP = "[Service]\nExecStart=sh -c '! grep crash /etc/app.conf && exec sleep infinity'\n[Install]\nWantedBy=multi-user.target\n"
RESTART = [{"type": "Restart", "restart": {"serviceName": "app.service"}}]
UNITS = ["mcd-agent-boot-recover.service", "mcd-agent-trial.service"]
OWN = "/var/lib/mcd-agent"


def config(app: str = "fine", motd: str = "a", *more: Json, settings: str = "") -> Json:
    """They all have one name, as the versions of a hand-written config do."""
    files = [file("/etc/app.conf", app), file("/etc/motd", motd), *more]
    files.append(file("/etc/mcd-agent/config.toml", f'[health]\ntimeout = "2s"\nwatch = "1s"\n{settings}'))
    return machine_config("edge", files, [{"name": "app.service", "enabled": True, "contents": APP}])


def agent(node: Node, *arguments: str, given: Optional[Json] = None) -> "subprocess.CompletedProcess[str]":
    flags = ["--config=-", "--policy=/var/policy.json"] if given else []
    return node.run(["mcd-agent", *arguments, *flags], check=False, input=json.dumps(given))


def wait_for_verdict(node: Node, boots: int) -> None:
    wait_for(lambda: node.boots >= boots, "the reboots", timeout=120)
    wait_for(lambda: not node.is_on_trial(), "the verdict", timeout=120)
    node.wait_boot()
    wait_for(lambda: node.run(["systemctl", "is-active", UNITS[1]], check=False).stdout == "inactive\n", "the judge's end")
    assert node.boots == boots


def apply_and_reboot(node: Node, target: Json) -> None:
    boot = node.boot_id()
    agent(node, "apply", "--reboot", given=target)
    node.wait_boot(after=boot)


@pytest.fixture
def node(unbooted: Node) -> Node:
    """It runs config()."""
    policy: Json = {"spec": {"nodeDisruptionPolicy": {"files": [{"path": "/etc/app.conf", "actions": RESTART}]}}}
    policy |= {"apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration"}
    write_files(unbooted.path(), {"/var/policy.json": json.dumps(policy)})
    argv = [str(unbooted.build_dir / "mcd-agent"), "apply", "--root", str(unbooted.path()), "--config=-"]
    subprocess.run(argv, input=json.dumps(config()), text=True, check=True)
    unbooted.start()
    return unbooted


def test_a_restart_that_fails_outright_leaves_the_service_up_and_is_not_tried_again(node: Node) -> None:
    strict = "[Unit]\nStartLimitBurst=1\nStartLimitIntervalSec=1h\n[Service]\nExecStartPre=sh -c '! grep crash /etc/app.conf'\n"
    write_files(node.path(), {"/etc/systemd/system/app.service.d/strict.conf": strict})
    node.run(["systemctl", "daemon-reload"])
    failed = agent(node, "apply", given=config("crash"))
    assert failed.returncode == 2 and failed.stderr.endswith("the update was rolled back\n")
    running = node.run(["systemctl", "show", "--property=ActiveState,InvocationID", "app"]).stdout
    assert "ActiveState=active" in running

    assert "--retry" in agent(node, "apply", given=config("crash")).stderr
    assert node.run(["systemctl", "show", "--property=ActiveState,InvocationID", "app"]).stdout == running
    assert "running: restart" in agent(node, "apply", "--retry", given=config("crash")).stderr
    assert agent(node, "apply", given=config("better")).returncode == 0 and node.status()["healthy"]

    # A rejection would stop the pool of a cluster's node.
    ledger = node.path("/etc/machine-config-daemon/mcd-agent-ledger.json")
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | {"fromCluster": True}))
    for _ in range(2):
        assert agent(node, "apply", given=config("crash")).stderr.endswith("the update was rolled back\n")


def test_a_failed_restart_is_not_tried_again_until_it_changes_or_is_asked_for(node: Node) -> None:
    crashing = config("crash")
    crashing["spec"]["config"]["storage"]["files"][-1] = file("/etc/mcd-agent/config.toml", '[health]\nwatch = "1m"')
    # Slow enough that the restart itself succeeds.
    write_files(node.path(), {"/etc/systemd/system/app.service.d/slow.conf": "[Service]\nExecStopPost=sleep 2\n"})
    node.run(["systemctl", "daemon-reload"])
    failed = agent(node, "apply", given=crashing)
    assert failed.returncode == 2 and "failed its trial, and the node went back to edge: app.service has failed" in failed.stderr
    assert node.path("/etc/app.conf").read_text() == "fine" and node.run(["systemctl", "is-active", "app"])
    assert not node.status()["healthy"] and "--retry" in agent(node, "doctor").stdout
    told = json.loads(agent(node, "log", "--boot", "--output=json").stdout)["entries"]
    story = ["apply booted", "apply committed", "trial started", "trial failed", "rollback committed", "trial passed"]
    assert [f"{each['kind']} {each['outcome']}" for each in told] == story and "app.service" in told[3]["reason"]
    assert told[-1]["reason"] == "this is the old config, after the rollback"
    wait_for(lambda: "trial failed: edge" in node.run(["journalctl", "MCD_AGENT_TRAIL=trial"]).stdout, "the journal")

    node.path("/etc/app.conf").write_text("edited")
    assert agent(node, "apply", "--policy=/var/policy.json").returncode == 0, "to mend drift is no retry"
    history = node.status()["history"]
    refused = agent(node, "apply", given=crashing)
    assert refused.returncode == 2 and "--retry" in refused.stderr and node.status()["history"] == history
    assert agent(node, "apply", "--retry", given=crashing).returncode == 2 and node.status()["history"] != history
    assert agent(node, "apply", given=config("better")).returncode == 0
    assert node.status()["healthy"] and node.status()["trial"] is None and not node.path(f"{OWN}/fallback").exists()

    node.run(["systemctl", "kill", "--signal=KILL", "app"])
    wait_for(lambda: "error [unit] the managed unit app.service has failed" in agent(node, "status").stdout, "the error")
    assert agent(node, "status").returncode == 1


def test_a_reboot_is_on_trial_and_status_shows_it(node: Node) -> None:
    gate = file("/etc/mcd-agent/health.d/gate", "#!/bin/sh\ntest -e /var/open\n", 0o755)
    patient = config("fine", "b", gate)
    patient["spec"]["config"]["storage"]["files"].pop()
    assert agent(node, "apply", given=patient).returncode == 0
    assert node.status()["trial"] == {"config": "edge", "stage": "waiting", "boots": 0}
    assert agent(node, "--once").returncode == 0
    apply_and_reboot(node, patient)
    assert node.status()["trial"] == {"config": "edge", "stage": "testing", "boots": 1}
    assert "testing: edge" in agent(node, "status").stdout
    assert agent(node, "apply", "--reboot", given=patient).returncode == 0
    node.path("/var/open").touch()
    wait_for_verdict(node, boots=2)
    assert node.status()["findings"] == []
    shown = agent(node, "log", "--boot").stdout
    assert "apply booted: edge, by the recovery at boot" in shown and "trial passed: edge, by the host's judge" in shown
    assert "apply committed" not in shown

    node.run(["rm", "-r", f"{OWN}/bin"])
    theirs = "/etc/mcd-agent/health.d/theirs"
    refused = agent(node, "apply", given=config("fine", "c", file(theirs, "#!/bin/sh\n", 0o755, user={"name": "core"})))
    assert refused.returncode == 2 and "would never run: it belongs to user 1000" in refused.stderr
    node.run(["install", "--owner=core", "/usr/bin/true", theirs])
    apply_and_reboot(node, config("fine", "c"))
    wait_for(lambda: node.boots == 4, "the way back")
    node.wait_boot()
    node.path(theirs).unlink()  # No config owns it, so it would fail the old one too.
    wait_for_verdict(node, boots=4)
    assert "theirs is refused: it belongs to user 1000" in node.status()["lastResult"]["reason"]
    assert node.path("/etc/motd").read_text() == "b"


def test_a_node_that_keeps_rebooting_goes_back(node: Node) -> None:
    panic = file("/etc/mcd-agent/health.d/panic", "#!/bin/sh\nsystemctl reboot --force\nsleep 60\n", 0o755)
    agent(node, "apply", "--reboot", given=config("fine", "b", panic))
    wait_for_verdict(node, boots=6)
    assert "rebooted 3 times and was never healthy" in node.status()["lastResult"]["reason"]
    assert node.path("/etc/motd").read_text() == "a"


def test_a_boot_that_ends_in_the_emergency_shell_goes_back(node: Node) -> None:
    mount = "[Mount]\nWhat=none\nWhere=/srv\nType=no-such-type\n[Install]\nRequiredBy=local-fs.target\n"
    broken = config()
    broken["spec"]["config"]["systemd"]["units"].append({"name": "srv.mount", "enabled": True, "contents": mount})
    # The container has no console on which the shell could wait.
    write_files(node.path(), {"/etc/systemd/system/emergency.service": "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=sleep infinity\n"})
    agent(node, "apply", "--reboot", given=broken)
    wait_for_verdict(node, boots=3)
    assert "emergency or rescue mode" in node.status()["lastResult"]["reason"]


@pytest.mark.parametrize(
    "dropin, cause",
    [
        ("[Service]\nExecStart=true\n", "systemd refuses its unit file"),
        ("[Unit]\nRequires=new.service\nAfter=new.service\n", "it requires new.service, which has failed"),
    ],
    ids=["bad setting", "failed dependency"],
)
def test_a_unit_that_systemd_no_longer_starts_goes_back(node: Node, dropin: str, cause: str) -> None:
    broken = config()
    units = broken["spec"]["config"]["systemd"]["units"]
    # A generator's, since a drop-in that systemd cannot load is refused beforehand.
    generator = f"#!/bin/sh\nmkdir $1/app.service.d\nprintf '{dropin}' >$1/app.service.d/more.conf\n"
    broken["spec"]["config"]["storage"]["files"].append(file("/etc/systemd/system-generators/more", generator, 0o755))
    units.append({"name": "new.service", "contents": "[Service]\nType=oneshot\nExecStart=false\n"})
    agent(node, "apply", "--reboot", given=broken)
    wait_for_verdict(node, boots=3)
    assert f"app.service cannot start: {cause}" in node.status()["lastResult"]["reason"]
    node.run(["systemctl", "is-active", "app"])


def test_a_unit_that_is_not_meant_to_start_may_lack_what_it_requires(node: Node) -> None:
    needy = "[Unit]\nRequires=gone.service\n"
    retired = config()
    units = retired["spec"]["config"]["systemd"]["units"]
    units[0] |= {"enabled": False, "contents": needy + APP}
    units.append({"name": "static.service", "contents": needy + "[Service]\nExecStart=true\n"})
    agent(node, "apply", "--reboot", given=retired)
    wait_for_verdict(node, boots=2)
    assert node.status()["lastResult"]["reason"] == (
        "static.service cannot start: it requires gone.service, which is not-found, but it is new or was not working before the update"
    )


def test_a_boot_that_hangs_before_its_mounts_goes_back(node: Node) -> None:
    order = "[Unit]\nDefaultDependencies=no\nBefore=local-fs.target\n[Install]\nWantedBy=local-fs.target\n"
    hanging = config(settings='boot-timeout = "3s"\n')
    contents = order + "[Service]\nType=oneshot\nExecStart=sleep infinity\n"
    hanging["spec"]["config"]["systemd"]["units"].append({"name": "mkfs.service", "enabled": True, "contents": contents})
    agent(node, "apply", "--reboot", given=hanging)
    wait_for_verdict(node, boots=3)
    assert "the boot has not reached sysinit.target" in node.status()["lastResult"]["reason"]


# As the first release with trials stored them. Never change this text: add to it.
STORED_TRIAL = """{"format":1,"stage":"%s","config":"edge","image":"","digest":"new","previousDigest":"old","node":"",
"controlPlane":false,"byDaemon":false,"actions":[{"type":"restart","service":"app.service","causes":["/etc/app.conf"]}],
"workingUnits":["app.service"],"otherUnits":[],"bootId":"0123456789abcdef0123456789abcdef","boots":3,"wasReady":false,
"origin":"","returns":0,"failure":"%s"}"""
STORED_FALLBACK = '{"config":"edge","format":1,"image":""}\n'
STORED_REJECTION = """{"format":1,"config":"edge","image":"","reason":"the stored reason","finalizationError":"",
"cause":"health","digest":"new","oldConfigSick":false}"""


def test_the_stored_records_of_each_stage_of_a_trial_open(node: Node) -> None:
    for stage, failure, reason in [("testing", "", "rebooted 3 times"), ("failed", "the stored failure", "the stored failure")]:
        fallback = STORED_FALLBACK + json.dumps(config(stage))
        write_files(node.path(), {f"{OWN}/trial.json": STORED_TRIAL % (stage, failure), f"{OWN}/fallback": fallback})
        assert agent(node, "judge").returncode == 1
        assert node.path("/etc/app.conf").read_text() == stage and reason in node.status()["lastResult"]["reason"]

    write_files(node.path(), {f"{OWN}/trial.json": STORED_TRIAL % ("gone-back", ""), f"{OWN}/rejected.json": STORED_REJECTION})
    assert agent(node, "judge").stdout == "the stored reason\n" and node.status()["trial"] is None


def test_a_masked_judge_leaves_no_trial_open(node: Node) -> None:
    node.run(["systemctl", "mask", UNITS[1]])
    apply_and_reboot(node, config("fine", "b"))
    assert node.status()["trial"] is None and node.path("/etc/motd").read_text() == "b"


def test_a_hook_is_refused_for_a_link_on_the_way_and_keeps_the_next_configs_secret(node: Node) -> None:
    path, impatient = "/etc/mcd-agent/hooks.d/before-reboot/a", '[hooks]\ndegrade-after = "1ms"\n'
    assert agent(node, "apply", given=config(settings=impatient)).returncode == 0
    node.run(["sh", "-c", f"mkdir -p $(dirname {path}) && mkdir -m 777 /var/open"])
    node.run(["sh", "-c", f"ln -s /usr/bin/true /var/open/link && ln -s /var/open/link {path}"])
    refused = agent(node, "apply", "--reboot", given=config("fine", "b", settings=impatient))
    assert refused.returncode == 2 and "the directory /var/open has mode 0777" in refused.stderr

    node.path(path).unlink()
    assert agent(node, "apply", given=config("fine", "a", file(path, "#!/bin/sh\n", 0o700), settings=impatient)).returncode == 0
    secret = "vq8Lr2mZx7Tn4Kc9Wd3H"
    telling = file(path, f"#!/bin/sh\necho no luck with {secret}\nexit 1\n", 0o700)
    held = agent(node, "apply", "--reboot", given=config("fine", "b", telling, settings=impatient))
    assert held.returncode == 2 and "exits with status 1; its output ends with" in held.stderr and secret not in held.stderr


def test_told_only_to_report_it_keeps_the_update(node: Node) -> None:
    check = file("/etc/mcd-agent/health.d/slow", "#!/bin/sh\nsleep 60\n", 0o755)
    result = agent(node, "apply", given=config("new", "a", check, settings='on-failure = "report"\nlater = 1\n'))
    assert result.returncode == 0 and 'unknown key "later" is ignored' in result.stderr
    assert node.path("/etc/app.conf").read_text() == "new" and node.status()["healthy"]
    assert "slow does not finish in time" in node.status()["lastResult"]["reason"]


def test_what_is_left_on_the_host_is_harmless_once_upstream_has_moved_on(node: Node) -> None:
    check = file("/etc/mcd-agent/health.d/fails", "#!/bin/sh\nexit 1\n", 0o755)
    assert agent(node, "apply", given=config("fine", "b", check)).returncode == 0
    current = node.path("/etc/machine-config-daemon/currentconfig")
    current.write_text(current.read_text().replace('"edge"', '"upstreams"'))
    boot = node.boot_id()
    node.run(["systemctl", "reboot"], check=False)
    node.wait_boot(after=boot)
    wait_for_verdict(node, boots=2)
    assert node.path("/etc/motd").read_text() == "b"
    node.run(["systemd-analyze", "verify", "--man=no", *UNITS])


def test_a_copy_that_cannot_run_keeps_no_node_from_booting(node: Node) -> None:
    assert agent(node, "apply", given=config("fine", "b")).returncode == 0
    node.path(f"{OWN}/bin/mcd-agent").write_text("#!/no/such/loader\n")
    boot = node.boot_id()
    node.run(["systemctl", "reboot"], check=False)
    node.wait_boot(after=boot)
    node.run(["systemctl", "is-active", "app", "multi-user.target"])
    assert json.loads(agent(node, "judge", "--output=json").stdout) == {"verdict": "passed", "reason": None}


def test_hooks_hold_a_local_reboot_and_hear_how_it_ended(node: Node) -> None:
    script = "#!/bin/sh\ncat >>/var/hooks\ntest -e /var/open\n"
    hooks = [file(f"/etc/mcd-agent/hooks.d/{name}/a", script, 0o755) for name in ("before-reboot", "after-update")]
    impatient = '[hooks]\ndegrade-after = "1s"\n'
    assert agent(node, "apply", given=config("fine", "a", *hooks, settings=impatient)).returncode == 0
    rebooting = config("fine", "b", *hooks, settings=impatient)
    held = agent(node, "apply", "--reboot", given=rebooting)
    assert held.returncode == 2 and "nothing was changed, as after 1s the hook" in held.stderr
    assert node.path("/etc/motd").read_text() == "a"

    node.path("/var/open").touch()
    apply_and_reboot(node, rebooting)
    wait_for_verdict(node, boots=2)
    calls = [json.loads(line) for line in node.path("/var/hooks").read_text().splitlines()]
    assert [call["outcome"] for call in calls if call["hook"] == "after-update"] == ["applied", "abandoned", "applied"]
