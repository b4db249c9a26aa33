"""`diff` with fragments and folders, `--fail-on`, and the advice on reboots."""

import json
import re
import shutil

import pytest
import yaml

from rigs import CHECKOUT
from rigs.fragments import agent, agent_json, fragment, write_folder
from rigs.scratch import file, machine_config, service

EXAMPLE = CHECKOUT / "packaging/disruption-policy.yaml"
BASE = machine_config(
    "rendered-worker-1",
    files=[file("/etc/kept", "kept\n"), file("/etc/chrony.conf", "old\n")],
    units=[{"name": "kubelet.service", "contents": service()}],
    keys=["ssh-rsa OLD"],
    kernelArguments=["quiet"],
)
CHRONY = fragment("chrony", files=[file("/etc/chrony.conf", "one\ntwo\n")])
SSH = fragment("ssh", users=[{"name": "core", "sshAuthorizedKeys": ["ssh-rsa NEW"]}])
KARGS = fragment("kargs", kernelArguments=["nosmt"])
REGISTRIES = fragment("mirror", files=[file("/etc/containers/registries.conf", '[[registry]]\nlocation = "a.test"\n')])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.json").write_text(json.dumps(BASE))


@pytest.fixture
def folder(tmp_path):
    def make(name, *configs):
        shutil.rmtree(tmp_path / name, ignore_errors=True)
        return write_folder(tmp_path / name, *configs).name

    return make


def sources_in(item):
    return [(source["file"], source["removed"]) for source in item["sources"]]


def test_a_key_merged_over_a_rendered_config_changes_one_path_and_reboots_nothing(folder):
    result = agent_json("diff", "base.json", "--with", folder("mcs", SSH), status=1)
    assert [sources_in(path) for path in result["paths"]] == [[("mcs/ssh.yaml", False)]]
    assert not result["reboot"] and "cannot see a MachineConfig" in result["hints"][0]
    assert "--with" in agent("diff", "base.json", "mcs/ssh.yaml", status=2).stderr
    assert "--with" in agent("diff", "base.json", "mcs", status=2).stderr
    assert agent_json("diff", "base.json", "mcs/ssh.yaml", "--force", status=1)["reboot"]


def test_what_the_base_holds_already_is_no_change_and_nobodys_source(folder):
    held = [CHRONY, SSH, KARGS, fragment("more", extensions=["usbguard"])]
    with open("base.json", "w") as base:
        base.write(agent("render", folder("mcs", *held), "--pool", "worker", "-o", "json").stdout)
    assert agent("diff", "base.json", "--with", "mcs").stdout.startswith("no change")
    folder("mcs", *held, fragment("new", kernelArguments=["audit=1"]))
    (field,) = agent_json("diff", "base.json", "--with", "mcs", status=1)["fields"]
    assert field["to"] == "nosmt audit=1" and sources_in(field) == [("mcs/new.yaml", False)]


def test_each_change_and_each_reboot_names_its_file_and_line(folder):
    unit = fragment(
        "unit", units=[{"name": "a.service", "enabled": True, "dropins": [{"name": "a.conf", "contents": "#\n"}]}]
    )
    shown = agent(
        "diff", "base.json", "--with", folder("a", CHRONY, unit), "--with", folder("b", KARGS), "--stat", status=1
    )
    assert shown.stdout.splitlines()[1:5] == [
        "changed /etc/chrony.conf (+2 -1) [a/chrony.yaml:13]",
        "added /etc/systemd/system/a.service.d/a.conf (+1 -0) [a/unit.yaml:16]",
        "changed kernelArguments [b/kargs.yaml:9]",
        "changed units.a.service.enabled [a/unit.yaml:14]",
    ]
    causes = "/etc/chrony.conf [a/chrony.yaml:13], a.service [a/unit.yaml:13], kernelArguments [b/kargs.yaml:9]"
    assert f"  reboot (for {causes})\n" in shown.stdout and "+one" not in shown.stdout
    assert "\n+one\n" in agent("diff", "base.json", "--with", "a", status=1).stdout


def test_two_folders_show_a_removal_and_blame_only_what_changed(folder):
    override = fragment("zz", files=[file("/etc/chrony.conf", "three\n")])
    result = agent_json("diff", folder("old", CHRONY, override, KARGS, SSH), folder("new", CHRONY, SSH), status=1)
    assert sources_in(result["paths"][0]) == [("old/zz.yaml", True)]
    assert sources_in(result["actions"][-1]) == [("old/zz.yaml", True), ("old/kargs.yaml", True)]
    assert sources_in(agent_json("diff", "new", "old", status=1)["paths"][0]) == [("old/zz.yaml", False)]
    assert agent_json("diff", folder("none"), "new", status=1)["reboot"]


def test_the_pool_is_chosen_or_else_each_is_compared(folder):
    master = fragment("m", "master", kernelArguments=["m"])
    folder("old", SSH), folder("new", SSH, master)
    said = agent("diff", "old", "new", status=1).stdout
    assert "pool master needs a reboot\n" in said and "pool worker has no change\n" in said
    agent("diff", "old", "new", "--pool", "worker")
    agent("diff", "old", "new", "--pool", "master", status=1)
    agent("diff", "old", "old", "--pool", "master")
    assert 'no input names the pool "mastre"' in agent("diff", "old", "new", "--pool", "mastre").stderr
    agent("diff", folder("none"), "none", "--pool", "worker", status=2)
    assert not agent_json("diff", "base.json", "--with", "new", status=1)["reboot"], "the base's name gives the pool"
    assert agent_json("diff", "base.json", "--with", "new", "--pool", "master", status=1)["reboot"]


@pytest.mark.parametrize(
    "config, statuses",
    [
        (fragment("same", kernelArguments=["quiet"]), [0, 0, 0]),
        (SSH, [0, 0, 1]),
        (REGISTRIES, [0, 1, 1]),
        (KARGS, [1, 1, 1]),
        (fragment("fips", fips=True), [2, 2, 2]),
        (fragment("directory", directories=[{"path": "/etc/d"}]), [2, 2, 2]),
        (fragment("typo", extensions=["usbgaurd"]), [2, 2, 2]),
    ],
)
def test_fail_on(folder, config, statuses):
    for level, status in zip(["reboot", "drain", "change"], statuses):
        command = ["diff", "base.json", "--with", folder("mcs", config), "--fail-on", level]
        agent(*command, status=status or 2)  # Something may have been removed.
        result = agent_json(*command, "--force", status=status)
        assert ("mcs/" in (result["refusal"] or "")) == (status == 2)


def test_a_gate_on_whole_configs_refuses_what_only_the_controller_does():
    changed = json.dumps(BASE).replace('"directories": []', '"directories": [{"path": "/etc/d"}]')
    assert "controller would refuse" in agent("diff", "base.json", "-", input=changed, status=1).stdout
    assert (
        "directories section" in agent("diff", "base.json", "-", "--fail-on", "reboot", input=changed, status=2).stderr
    )


def test_the_change_that_mends_a_broken_config_passes(folder):
    folder("old", SSH, fragment("typo", kernelType="rt")), folder("new", SSH)
    assert "the old side is taken without it" in agent("diff", "old", "new").stderr
    assert "old/typo.yaml:8" in agent("diff", "new", "old", status=2).stderr


def test_the_advised_rule_avoids_the_reboot(folder):
    shown = agent("diff", "base.json", "--with", folder("mcs", CHRONY), status=1).stdout
    spec = shown.partition("there would be no reboot:\n")[2].partition("hint:")[0]
    with open("mcs/policy.yaml", "w") as policy:
        policy.write("kind: MachineConfiguration\nspec:\n" + spec)
    result = agent_json("diff", "base.json", "--with", "mcs", "--fail-on", "drain", "--force")
    assert [action["service"] for action in result["actions"]] == ["chronyd.service"] and result["advice"] is None


def test_there_is_no_advice_for_a_reboot_that_stays_or_is_asked_for(folder):
    assert agent_json("diff", "base.json", "--with", folder("mcs", CHRONY, KARGS), status=1)["advice"] is None
    policy = "spec: {nodeDisruptionPolicy: {files: [{path: /etc/chrony.conf, actions: [{type: Reboot}]}]}}"
    result = agent_json("diff", "base.json", "--with", "mcs/chrony.yaml", "--policy", "-", input=policy, status=1)
    assert result["reboot"] and result["advice"] is None


def test_the_shipped_example_is_the_advice(folder):
    spec = yaml.safe_load(EXAMPLE.read_text())["spec"]
    paths = [rule["path"] for rule in spec["nodeDisruptionPolicy"]["files"]]
    known = re.findall(r'\{"(/etc/[^"]+)",', (CHECKOUT / "daemon/lint/policy_advice.cpp").read_text())
    assert paths == known
    folder("mcs", fragment("all", files=[file(path + "/x.conf" * path.endswith(".d"), "#\n") for path in paths]))
    assert agent_json("diff", "base.json", "--with", "mcs", status=1)["advice"] == spec
    agent(
        "diff", "base.json", "--with", "mcs", "--policy", EXAMPLE, "--fail-on", "drain", "--force", "--daemon=mcd-agent"
    )


def test_openshifts_verdicts_on_small_configs_over_a_full_size_one(shared):
    accepted = {"chrony": 1, "ssh": 0, "kargs": 1}
    base = shared / "configs/master-a.yaml"
    for case in sorted(set((shared / "cases").glob("*.yaml")) - {shared / "cases/policy.yaml"}):
        agent("diff", base, "--with", case, "--fail-on", "reboot", "--force", status=accepted.get(case.stem, 2))
        agent("lint", case, "--base", base, "--strict", status=0 if case.stem in accepted else 1)
