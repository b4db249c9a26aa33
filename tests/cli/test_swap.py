"""Taking over a node whose config has flaws that machine-config-daemon lived with."""

import copy
import json
import os

import pytest

from rigs.scratch import CORE_ID, STATE, Json, file, machine_config

WRONG_HASH = {"hash": "sha512-" + "0" * 128}
KEYS = "/home/core/.ssh/authorized_keys.d/ignition"


def hashed(path, content, verification=WRONG_HASH):
    entry = file(path, content)
    entry["contents"]["verification"] = verification
    return entry


# The flawed files, what the node holds for them, and words of the message.
FLAWS: dict[str, tuple[list[Json], dict[str, str], list[str]]] = {
    "hash": ([hashed("/etc/x", "x")], {"/etc/x": "x"}, ["files[0].contents.verification.hash", "/etc/x"]),
    "append": (
        [file("/etc/x", "x", append=[{"source": "data:,more"}])],
        {"/etc/x": "xmore"},
        ["/etc/x includes append"],
    ),
    "mode": ([file("/etc/x", "x", 644)], {"/etc/x": "x"}, ["invalid mode 01204 for /etc/x"]),
    "force file": ([file("/run/machine-config-daemon-force")], {}, ["cannot create /run/machine-config-daemon-force"]),
    "user": ([file("/etc/x", "x", user={"name": "gone"})], {"/etc/x": "x"}, ["user.name", '"gone"']),
    "group": ([file("/etc/x", "x", group={"name": "gone"})], {"/etc/x": "x"}, ["group.name", '"gone"']),
    "twins": ([file("/usr/local/x", "x"), file("/var/usrlocal/x", "x")], {"/var/usrlocal/x": "x"}, ["same file"]),
    "rivals": ([file("/usr/local/x", "1"), file("/var/usrlocal/x", "2")], {"/var/usrlocal/x": "2"}, ["same file"]),
    "beneath": ([file("/var/usrlocal/x/y"), file("/usr/local/x", "x")], {"/var/usrlocal/x": "x"}, ["lies beneath"]),
    "control path": ([file("/var/lib/mcd-agent/x", "x")], {"/var/lib/mcd-agent/x": "other"}, ["control path"]),
}


def config(name, files, **more):
    """`append` is a flaw only in a cluster's config."""
    prefix = "rendered-" if any("append" in each for each in files) else ""
    return machine_config(prefix + name, files=[*files, file("/etc/motd", name)], **more)


def inherit(root, current, held):
    """As machine-config-daemon leaves a node."""
    for path, content in {**held, "/etc/motd": current["metadata"]["name"].removeprefix("rendered-")}.items():
        root.write(path, content)
    root.write(f"{STATE}/currentconfig", json.dumps(current))


def doctor(root, candidate, status):
    report = json.loads(root.run("doctor", "--output", "json", config=candidate, status=status).stdout)
    assert report["healthy"] == (status == 0)
    return [finding for finding in report["findings"] if finding["check"] == "config"]


def lacking(words, text):
    return [word for word in words if word not in text]


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_that_an_update_leaves_unchanged_only_warns(root, tmp_path, flaw):
    files, held, words = FLAWS[flaw]
    old, new = config("a", files), config("b", files)
    inherit(root, old, held)
    assert lacking(["warning", *words], root.run("--once").stderr) == []
    assert root.findings(new) == [("/etc/motd", "content")]
    [finding] = doctor(root, old, 0)
    assert finding["severity"] == "warning" and finding["remedy"] and lacking(words, finding["message"]) == []

    root.write("/etc/motd", "drift")
    root.run("repair")
    assert root.read("/etc/motd") == "a"

    for name, each in (("a", old), ("b", new)):
        (tmp_path / name).write_text(json.dumps(each))
    assert json.loads(root.run("diff", tmp_path / "a", tmp_path / "b", "-o", "json", status=1).stdout)["refusal"] is None
    assert lacking(["warning", *words], root.run("apply", config=new).stderr) == []
    assert root.read("/etc/motd") == "b" and root.findings() == []
    assert {path: root.read(path) for path in held} == held
    assert not root.has("/run/machine-config-daemon-force")


@pytest.mark.parametrize("is_new", [True, False], ids=["new", "changed"])
@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_of_a_new_or_changed_entry_is_refused(root, flaw, is_new):
    files, held, words = FLAWS[flaw]
    inherit(root, config("a", [] if is_new else files), {} if is_new else held)
    changed = copy.deepcopy(files)
    changed[0]["contents"]["source"] += "more"
    before = root.snapshot(identity=True)
    assert lacking(words, root.run("apply", config=config("b", changed), status=2).stderr) == []
    root.run("--once", config=config("b", changed), status=1 if flaw == "hash" else 2)
    [finding] = doctor(root, config("b", changed), 1)
    assert finding["severity"] == "error" and lacking(words, finding["message"]) == []
    assert root.snapshot(identity=True) == before


@pytest.mark.parametrize(
    "before, after",
    [
        (file("/etc/x", "x"), hashed("/etc/x", "x")),
        (hashed("/etc/x", "x"), hashed("/etc/x", "x", {"hash": "sha512-" + "1" * 128})),
        (file("/etc/x", "x", append=[{"source": "data:,1"}]), file("/etc/x", "x", append=[{"source": "data:,2"}])),
    ],
)
def test_a_change_to_the_flawed_field_alone_is_a_change(root, before, after):
    inherit(root, config("a", [before]), {"/etc/x": "x"})
    assert "/etc/x" in root.run("apply", config=config("b", [after]), status=2).stderr


def test_an_inherited_flaw_does_not_excuse_another_entry(root):
    inherit(root, config("a", [hashed("/etc/x", "x")]), {"/etc/x": "x"})
    error = root.run("apply", config=config("b", [hashed("/etc/new", "x"), hashed("/etc/x", "x")]), status=2).stderr
    assert "/etc/new" in error and '"/etc/x"' not in error


def test_repair_keeps_the_owner_that_the_node_cannot_name(root):
    inherit(root, config("a", [file("/etc/x", "x", user={"name": "gone"}, group={"name": "core"})]), {"/etc/x": "drift"})
    os.chown(root.path("/etc/x"), 77, 88)
    assert root.findings() == [("/etc/x", "content"), ("/etc/x", "owner")]
    root.run("repair")
    status = root.path("/etc/x").stat()
    assert (root.read("/etc/x"), status.st_uid, status.st_gid) == ("x", 77, CORE_ID)


def test_repair_makes_no_setuid_file_for_an_unknown_owner(root):
    inherit(root, config("a", [file("/etc/x", "x", 0o4755, user={"name": "gone"})], version="3.6.0"), {})
    assert "left as it is" in root.run("repair", "/etc/x").stderr
    assert not root.has("/etc/x")


def test_a_file_over_the_ssh_keys_holds_up_only_a_change_of_keys(root):
    files = [file(KEYS, "other\n", 0o600)]
    inherit(root, config("a", files, keys=["one"]), {KEYS: "one\n"})
    root.apply(config("b", files, keys=["one"]))
    assert "same file" in root.run("apply", config=config("c", files, keys=["two"]), status=2).stderr
    root.apply(config("d", [], keys=["two"]))
    assert root.read(KEYS) == "two\n"


def test_doctor_lists_every_problem_of_a_config_that_cannot_be_parsed(root, tmp_path):
    inherit(root, config("a", []), {})
    files = [
        file("/etc/remote", contents={"source": "tftp://127.0.0.1/?token=hunter2"}),
        file("/etc/../x"),
        file("/etc/typed", "x", user={"id": "seven"}),
        hashed("/etc/hashed", "x"),
        file("/etc/owned", user={"name": "gone"}, group={"name": "gone"}),
        file("/etc/motd/beneath"),
    ]
    units = [{"name": "../x.service"}, {"name": "y.service", "dropins": [{"name": "z"}]}]
    path = tmp_path / "rendered.json"
    path.write_text(json.dumps(config("a", files, units=units, password_hash="$6$hunter2\n")))
    findings = doctor(root, path, 2)
    fields = ["files[0].contents.source", "files[1].path", "files[2].user.id", "files[3].contents.verification.hash"]
    fields += ["user.name", "group.name", "files[5].path", "units[0].name", "dropins[0].name", "users[0].passwordHash"]
    assert lacking(fields, " ".join(finding["message"] for finding in findings)) == []
    assert all(each["message"].startswith(f"{path}: ") and each["severity"] == "error" for each in findings)
    assert all(each["remedy"] for each in findings) and "hunter2" not in json.dumps(findings)


def test_doctor_still_checks_the_node_when_the_text_is_no_config(root):
    inherit(root, config("a", [file("/etc/x", "x")]), {"/etc/x": "drift"})
    result = root.run("doctor", config="a: b\n c: [\n", status=2)
    assert lacking(["error [config] standard input: line 2", "error [drift]", "not healthy: 2 errors"], result.stdout) == []
    assert "line 2" in result.stderr


def test_doctor_lists_each_change_that_only_provisioning_can_make(root):
    inherit(root, config("a", []), {})
    candidate = config("a", [], fips=True)
    candidate["spec"]["config"]["storage"]["disks"] = [{"device": "/dev/sdb"}]
    disks, fips = doctor(root, candidate, 1)
    assert "disks section" in disks["message"] and "FIPS" in fips["message"]


def test_doctor_says_which_differences_would_not_degrade_the_node(root):
    inherit(root, config("a", []), {})
    os.chown(root.path("/etc/motd"), 77, 0)
    [finding] = doctor(root, config("a", []), 1)
    assert finding["severity"] == "warning" and "ignores 1 of the differences" in finding["message"]
