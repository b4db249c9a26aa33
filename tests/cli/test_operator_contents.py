"""What `--once --diff`, `diff` and `show` print."""

import hashlib
import json
import os
import pty
import random
import subprocess

import pytest

from rigs import BUILD_DIR
from rigs.scratch import file, machine_config, service

DROPIN = {"name": "x.conf", "contents": "[Unit]\n"}


def lines(items):
    return "".join(f"{item}\n" for item in items)


def patch(directory, text, *options):
    done = subprocess.run(
        ["patch", "-p1", "--batch", "--fuzz=0", "-d", directory, *options], input=text.encode(), capture_output=True
    )
    assert done.returncode == 0 and b"offset" not in done.stdout, done


def on_terminal(root, *arguments, **environment):
    ours, theirs = pty.openpty()
    kept = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    argv = [BUILD_DIR / "mcd-agent", *arguments, "--root", root.root]
    with subprocess.Popen(argv, stdout=theirs, env={**kept, "TERM": "xterm", **environment}):
        os.close(theirs)
        output = b""
        with pytest.raises(OSError):
            while True:
                output += os.read(ours, 65536)
    os.close(ours)
    return output.replace(b"\r\n", b"\n").decode()


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *options, status=1, old_name="old.json"):
        paths = [tmp_path / old_name, tmp_path / "new.json"]
        for path, config in zip(paths, (old, new)):
            path.write_text(json.dumps(config))
        done = subprocess.run([BUILD_DIR / "mcd-agent", "diff", *paths, *options], capture_output=True, text=True)
        assert done.returncode == status, done
        return json.loads(done.stdout) if "json" in options else done.stdout + done.stderr

    return run


def test_patch_undoes_the_drift_that_is_shown(root):
    chance = random.Random(6)

    def text(most, kinds):
        body = lines(chance.randrange(kinds) for _ in range(chance.randrange(1, most)))
        return body[:-1] if chance.random() < 0.3 else body

    pairs = {f"/etc/random/{n}": (text(60, 2 + n), text(60, 2 + n)) for n in range(60)}
    pairs["/etc/many-rounds"] = (lines(range(4000)), lines(chance.sample(range(4000), 3000)))
    pairs["/etc/with space"] = ("a\tb\né\n-- x\n", "a\tc\né\n++ x\n")
    pairs["/etc/emptied"] = ("a\n", "")
    pairs["/etc/filled"] = ("", "a\n")
    files = [file(path, pair[0]) for path, pair in pairs.items()]
    root.apply(machine_config("a", files=[*files, file("/etc/gone", "g\n")]))
    for path, pair in pairs.items():
        root.write(path, pair[1])
    root.path("/etc/gone").unlink()

    before = root.snapshot(without=(), identity=True)
    shown = root.run("--once", "--diff", status=1).stdout
    assert root.snapshot(without=(), identity=True) == before
    assert "-a\tb\n+a\tc\n" in shown
    patch(root.root, shown, "--reverse")
    assert root.findings() == []


def test_a_diff_is_short_and_what_cannot_be_one_is_summarised(root):
    edited = [*range(100), *(f"new {n}" for n in range(2000)), *range(100, 5000), *range(5001, 9000)]
    pairs = {
        "/etc/long": (lines(range(9000)), lines(edited)),
        "/etc/binary": (b"\0a", b"\0bc"),
        "/etc/latin": ("e\n", b"\xe9\n"),
        "/etc/endless": ("a\n", "\n" * 200_001),
        "/etc/huge": ("a\n", ""),
        "/etc/mode": ("a\n", "a\n"),
        "/etc/link": ("a\n", ""),
    }
    config = machine_config("a", files=[file(path, pair[0]) for path, pair in pairs.items()])
    for path, pair in pairs.items():
        root.write(path, pair[1])
    os.truncate(root.path("/etc/huge"), 1 << 40)
    root.path("/etc/mode").chmod(0o755)
    root.path("/etc/link").unlink()
    root.path("/etc/link").symlink_to("shadow")

    result = json.loads(root.run("--once", "--diff", "-o", "json", config=config, status=1).stdout)
    paths = {each["path"]: each for each in result["paths"]}
    signs = [line[0] for line in paths["/etc/long"]["diff"].splitlines()[2:]]
    assert [signs.count(sign) for sign in "@+- "] == [2, 2000, 1, 12]
    kinds = [paths[f"/etc/{name}"]["content"] for name in ("binary", "latin", "endless", "huge", "mode")]
    assert kinds == ["binary", "binary", "too-large", "too-large", "same"]
    assert paths["/etc/binary"]["to"]["sha256"] == hashlib.sha256(b"\0bc").hexdigest()
    assert (paths["/etc/huge"]["to"]["size"], paths["/etc/huge"]["to"]["sha256"]) == (1 << 40, None)
    assert (paths["/etc/mode"]["from"]["mode"], paths["/etc/mode"]["to"]["mode"]) == ("0644", "0755")
    assert paths["/etc/link"]["to"]["target"] == "shadow" and "locked" not in json.dumps(result)


def test_a_terminal_gets_colour_and_no_control_character_from_a_file(root):
    root.apply(machine_config("a", files=[file("/etc/motd", "a\tb\x1b]0;x\x07\n"), file("/etc/plain", "a\n")]))
    root.write("/etc/motd", "a\tb\x1b[2J\r\n")
    root.write("/etc/plain", "b\n")
    piped = root.run("--once", "--diff", status=1).stdout
    assert "| +a\tb\\x1b[2J\\x0d\n" in piped and not set("\x1b\x07\r") & set(piped)
    assert on_terminal(root, "--once", "--diff", NO_COLOR="1") == piped
    assert "\x1b[32m+b\x1b[0m\n" in on_terminal(root, "--once", "--diff")
    patch(root.root, piped, "--reverse")
    assert (root.read("/etc/plain"), root.path("/etc/motd").read_bytes()) == ("a\n", b"a\tb\x1b[2J\r\n")

    assert on_terminal(root, "show", "/etc/motd") == "a\tb\\x1b]0;x\\x07\n"
    assert root.run("show", "/etc/motd").stdout == "a\tb\x1b]0;x\x07\n"


def test_show_finds_every_kind_of_entry(root):
    config = machine_config(
        "a",
        files=[file("/usr/local/bin/tool", b"\0\xff", 0o755, user={"name": "core"})],
        units=[{"name": "a.service", "dropins": [DROPIN], "mask": True}],
    )
    tool = json.loads(root.run("show", "/var/usrlocal/bin/tool", "-o", "json", config=config).stdout)
    assert (tool["path"], tool["content"], tool["encoding"]) == ("/usr/local/bin/tool", "AP8=", "base64")
    assert (tool["mode"], tool["owner"], tool["size"]) == ("0755", "core:0", 2)
    assert root.run("show", "/etc/systemd/system//a.service.d/x.conf", config=config).stdout == "[Unit]\n"
    assert "a link to /dev/null" in root.run("show", "/etc/systemd/system/a.service", config=config).stdout
    assert 'a has no content for "/etc/passwd"' in root.run("show", "/etc/passwd", config=config, status=2).stderr


def test_diff_names_every_change_and_what_causes_the_reboot(diff, tmp_path):
    old = machine_config(
        "old",
        files=[file("/etc/changed", "a\n"), file("/etc/gone", "g\n"), file("/etc/owned", user={"name": "core"})],
        units=[{"name": "a.service", "contents": service(), "enabled": True}],
        keys=["ssh-ed25519 one"],
        kernelArguments=["a"],
    )
    new = machine_config(
        "new",
        files=[file("/etc/changed", "b\n"), file("/etc/added", "n\n"), file("/etc/owned", user={"name": "root"})],
        units=[{"name": "a.service", "contents": service(), "enabled": False, "dropins": [DROPIN]}],
        keys=["ssh-ed25519 two"],
        kernelArguments=["a", "b"],
    )
    result = diff(old, new, "-o", "json")
    assert {each["path"]: each["content"] for each in result["paths"]} == {
        "/etc/added": "text",
        "/etc/changed": "text",
        "/etc/gone": "text",
        "/etc/owned": "same",
        "/etc/systemd/system/a.service.d/x.conf": "text",
        "/home/core/.ssh/authorized_keys.d/ignition": "withheld",
    }
    fields = [(each["field"], each["from"], each["to"]) for each in result["fields"]]
    assert fields == [("kernelArguments", "a", "a b"), ("units.a.service.enabled", "true", "false")]
    assert result["reboot"] and result["drain"]
    causes = ["/etc/added", "/etc/changed", "/etc/gone", "/etc/owned", "a.service", "kernelArguments"]
    assert result["actions"][-1] == {"type": "reboot", "causes": causes}

    tree = tmp_path / "tree"
    (tree / "etc").mkdir(parents=True)
    (tree / "etc/changed").write_text("a\n")
    (tree / "etc/gone").write_text("g\n")
    patch(tree, diff(old, new))
    assert {path.name: path.read_text() for path in tree.rglob("*") if path.is_file()} == {
        "added": "n\n",
        "changed": "b\n",
        "x.conf": "[Unit]\n",
    }


def test_diff_follows_the_policy_and_ignores_encodings(diff, tmp_path):
    old = machine_config("old", files=[file("/etc/chrony.conf", "a")])
    same = machine_config("new", files=[{**file("/etc/chrony.conf"), "contents": {"source": "data:;base64,YQ=="}}])
    assert diff(old, same, status=0) == "no change from old to new\n"

    rule = {"path": "/etc/chrony.conf", "actions": [{"type": "Restart", "restart": {"serviceName": "chronyd.service"}}]}
    policy = tmp_path / "policy.json"
    policy.write_text(json.dumps({"kind": "MachineConfiguration", "spec": {"nodeDisruptionPolicy": {"files": [rule]}}}))
    result = diff(old, machine_config("new", files=[file("/etc/chrony.conf", "b")]), "--policy", policy, "-o", "json")
    assert result["actions"] == [{"type": "restart", "service": "chronyd.service", "causes": ["/etc/chrony.conf"]}]
    assert not result["reboot"]


def test_diff_shows_a_refused_update_and_explains_a_bootstrap_mismatch(diff):
    old = machine_config("rendered-master-1", files=[file("/etc/mco/proxy.env", "a\n")])
    new = machine_config("rendered-master-2", files=[file("/etc/mco/proxy.env", "b\n")], fips=True)
    shown = diff(old, new, status=2, old_name="mcs-machine-config-content.json")
    assert "-a\n+b\n" in shown and 'changed fips: from "false" to "true"' in shown
    assert "can't reconcile config rendered-master-1 with rendered-master-2" in shown
    assert "bootstrap generated MC" in shown and "/etc/mco/proxy.env is usually rendered from the Proxy" in shown

    broken = machine_config("new", files=[file("/etc/mcd-agent/config.toml", '[drift]\ndefault = "no"\n')])
    result = diff(old, broken, "-o", "json", status=2)
    assert "line 2" in result["refusal"] and result["actions"] == result["hints"] == []


@pytest.mark.parametrize("arguments", [["plan", "--diff"], ["diff", "-"], ["diff", "-", "-"], ["show", "etc/x"]])
def test_misuse_is_an_error(root, arguments):
    result = root.run(*arguments, config=machine_config("a"), status=2)
    assert result.stdout == "" and result.stderr.startswith("error: ")
