"""`plan`, `repair`, `rollback` and the drift policy."""

import fcntl
import json

from rigs.scratch import file, machine_config, service

POLICY = "/etc/mcd-agent/config.toml"
UNIT = {"name": "a.service", "contents": service(), "enabled": True}


def result_of(root, *arguments, **options):
    return json.loads(root.run(*arguments, "--output", "json", **options).stdout)


def changes_in(result):
    return {change["path"]: change["change"] for change in result["changes"]}


def test_plan_writes_nothing_and_says_what_apply_then_does(root, tmp_path):
    root.write("/etc/shipped", "original")
    root.apply(machine_config("a", files=[file("/etc/shipped", "a"), file("/etc/gone"), file("/etc/kept", "a")]))
    second = machine_config("b", files=[file("/etc/kept", "b"), file("/etc/new")])
    before = root.snapshot(without=(), identity=True)
    plan = result_of(root, "plan", config=second, status=1)
    verbs = {"/etc/shipped": "restore", "/etc/gone": "delete", "/etc/kept": "change", "/etc/new": "create"}
    assert changes_in(plan) == verbs
    assert plan["actions"] == [{"type": kind, "causes": sorted(verbs)} for kind in ("drain", "reboot")]

    rule = {"path": "/etc", "actions": [{"type": "Reload", "reload": {"serviceName": "x.service"}}]}
    policy = tmp_path / "policy.json"
    policy.write_text(json.dumps({"kind": "MachineConfiguration", "spec": {"nodeDisruptionPolicy": {"files": [rule]}}}))
    shown = root.run("plan", "--policy", policy, config=second, status=1).stdout
    assert "reload x.service (for /etc/gone, " in shown and "reboot" not in shown
    assert root.snapshot(without=(), identity=True) == before

    applied = root.apply(second)
    assert {key: applied[key] for key in plan} == plan
    assert "nothing to change" in root.run("plan").stdout


def test_repair_keeps_the_edits_and_only_advises(root):
    root.apply(machine_config("a", files=[file("/usr/local/bin/x", "x"), file("/etc/y", "y")], units=[UNIT]))
    owed = root.read("/var/lib/mcd-agent/owed.json")
    for path in ("/usr/local/bin/x", "/etc/y", "/etc/systemd/system/a.service"):
        root.write(path, "# edited\n")
    root.path("/etc/systemd/system/multi-user.target.wants/a.service").unlink()

    assert 'does not manage "/etc/z"' in root.run("repair", "/etc/y", "/etc/z", status=2).stderr
    assert "use `mcd-agent apply`" in root.run("repair", config=machine_config("b"), status=2).stderr
    first = result_of(root, "repair", "/var/usrlocal/bin/x")
    assert changes_in(first) == {"/usr/local/bin/x": "change"}
    assert root.read(first["edits"][0]["copy"]) == root.read("/etc/y") == "# edited\n"

    rest = result_of(root, "repair")
    assert [(each["type"], each.get("service")) for each in rest["actions"]] == [
        ("daemon-reload", None),
        ("restart", "a.service"),
    ]
    assert rest["done"] == [] and root.read("/var/lib/mcd-agent/owed.json") == owed
    assert root.findings() == []


def test_rollback_goes_back_unless_a_cluster_would_undo_it(root):
    root.write("/etc/shipped", "original")
    root.apply(machine_config("a", files=[file("/etc/x", "a")]))
    assert "no config from before a" in root.run("rollback", status=2).stderr
    first = root.snapshot()
    root.apply(machine_config("b", files=[file("/etc/x", "b"), file("/etc/shipped", "b")], units=[UNIT]))
    second = root.snapshot()

    with open(root.write("/var/lib/mcd-agent/daemon.lock", "", 0o600)) as daemon:
        fcntl.flock(daemon, fcntl.LOCK_EX)
        assert "would undo a rollback" in root.run("rollback", status=2).stderr
        assert root.snapshot() == second
        assert result_of(root, "rollback", "--force")["config"] == "a"
    assert root.snapshot() == first
    assert result_of(root, "rollback")["config"] == "b"
    assert root.snapshot() == second

    root.write("/etc/machine-config-daemon/node-annotation.json.bak", "{}")
    assert "--force" in root.run("rollback", status=2).stderr


def test_each_rule_of_the_drift_policy(root):
    rules = ["degrade", "warn", "ignore", "create-only", "repair"]
    policy = '[drift.paths]\n"/etc/d" = "ignore"\n' + "".join(f'"/etc/d/{rule}" = "{rule}"\n' for rule in rules)

    def config(name, content):
        files = [file(f"/etc/d/{rule}", content) for rule in [*rules, "beneath"]]
        return machine_config(name, files=[*files, file(POLICY, policy)])

    def edited():
        return {rule for rule in rules if root.read(f"/etc/d/{rule}") == "edited"}

    root.apply(config("a", "a"))
    for rule in [*rules, "beneath"]:
        root.write(f"/etc/d/{rule}", "edited")
    root.write(POLICY, '[drift]\ndefault = "ignore"\n')
    findings = result_of(root, "--once", status=1)["findings"]
    assert {each["path"]: each["severity"] for each in findings} == {
        "/etc/d/degrade": "degrade",
        "/etc/d/warn": "warn",
        "/etc/d/repair": "repair",
        POLICY: "degrade",
    }
    root.run("repair")
    assert edited() == {"warn", "ignore", "create-only"}
    assert "allowed by the drift policy" in root.run("--once").stdout
    root.run("repair", "/etc/d/warn")
    assert edited() == {"ignore", "create-only"}
    root.apply(config("b", "b"))
    assert edited() == {"create-only"}
    root.path("/etc/d/create-only").unlink()
    assert root.findings() == [("/etc/d/create-only", "missing")]


def test_a_config_with_a_broken_policy_is_refused_with_the_line(root):
    before = root.snapshot(without=())
    config = machine_config("a", files=[file(POLICY, '[drift.paths]\n\n"/etc/*.conf" = "warn"\n')])
    assert f"{POLICY} in a: line 3" in root.run("apply", config=config, status=2).stderr
    assert root.snapshot(without=()) == before
