"""Input as people have it, and bad input, through the command line."""

import base64
import gzip
import json
import random
import resource
import subprocess
from pathlib import Path

import pytest

from rigs import BUILD_DIR
from rigs.fragments import fragment, random_fragment, write_folder
from rigs.scratch import STATE, TRAIL, file, machine_config

YAML = """\
# A comment.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: a
  creationTimestamp: null
  managedFields:
  - {manager: oc, fieldsV1: {"f:spec": {".": {}}}}
spec:
  kernelArguments: null
  config:
    ignition: {version: 3.5.0}
    storage:
      files:
      - &first {path: /etc/a, mode: 0640, contents: {source: "data:,caf%C3%A9"}}
      - {<<: *first, path: /etc/b, mode: 0o640}
      - {<<: *first, path: /etc/c, mode: 416}
"""
CLEAN = machine_config("a", files=[file(f"/etc/{name}", "café", 0o640) for name in "abc"])
FORMS = {
    "yaml": YAML,
    "bom and crlf": b"\xef\xbb\xbf" + YAML.replace("\n", "\r\n").encode(),
    "utf-16 yaml": YAML.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 json": json.dumps(CLEAN, indent=4).encode("utf-16"),
    "documents": "---\n" + YAML + "---\n# nothing more\n",
    "list": json.dumps({"apiVersion": "v1", "kind": "List", "items": [CLEAN]}),
    "bare ignition": json.dumps(CLEAN["spec"]["config"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_result_of_a_clean_file(root, form):
    assert root.run("apply", config=FORMS[form]).stderr == ""
    assert root.findings(CLEAN) == [] and root.findings() == []
    assert "managedFields" not in root.read(f"{STATE}/currentconfig")


def typo(**parts):
    fields = parts.pop("fields", {})
    config = fragment("a", None, files=fields.pop("files", [file("/etc/good")]), **fields)
    config["spec"]["config"] |= parts
    return config


SETTINGS = "/etc/mcd-agent/config.toml"
TYPOS = {
    "case": (typo(Systemd={"units": [{"name": "a.service"}]}), 'should be "systemd"'),
    "list": (typo(passwd={"user": [{"name": "core"}]}), 'nearest known key is "users"'),
    "butane": (typo(fields={"files": [{"path": "/etc/good", "contents": {"inline": "a"}}]}), 'unknown key "inline"'),
    "kernel type": (typo(fields={"kernelType": "realtme"}), 'nearest known type is "realtime"'),
    "nested": (typo(kernelArguments=["nosmt"]), "use spec.kernelArguments"),
    "settings": (typo(fields={"files": [file(SETTINGS, '[drift.path]\n"/a" = "warn"')]}), 'known key is "paths"'),
}


@pytest.mark.parametrize("case", TYPOS)
def test_a_typo_refuses_the_update_that_introduces_it_and_then_only_warns(root, tmp_path, case):
    config, words = TYPOS[case]
    path = write_folder(tmp_path / "mcs", config) / "a.yaml"
    root.apply(machine_config("b"))
    before = root.snapshot(without=[TRAIL], identity=True)
    current = root.path(f"{STATE}/currentconfig")
    for command in (["plan", "--config"], ["apply", "--config"], ["apply", "--with"], ["diff", current]):
        error = root.run(*command, path, status=2).stderr.splitlines()[-1]
        assert words in error and "--force" in error
    assert root.snapshot(without=[TRAIL], identity=True) == before
    root.apply(path, "--force")
    for name in "cd":
        assert words in root.run("apply", config={**config, "metadata": {"name": name}}).stderr


def test_a_harmless_leftover_only_warns(root):
    config = typo(networkd={}, fields={"files": [file("/etc/a", filesystem="root"), file(SETTINGS, "[later]")]})
    assert root.run("apply", config=config).stderr.count("unknown key") == 3


def test_an_offline_root_waits_for_no_window_but_checks_its_zone_if_it_has_any(root):
    def windowed(zone):
        settings = f'[[window]]\nstart = "0:00"\nlength = "1m"\ntimezone = "{zone}"\n'
        return machine_config("a", [file(SETTINGS, settings), file("/etc/motd", zone)])

    root.run("apply", config=windowed("Asia/Tokyo"))
    for zone in ("UTC", "Europe/Paris"):
        root.write(f"/usr/share/zoneinfo/{zone}", Path("/usr/share/zoneinfo", zone).read_bytes())
    assert 'no time zone "Europe/Pariss"' in root.run("apply", config=windowed("Europe/Pariss"), status=2).stderr
    root.run("apply", "--reboot", config=windowed("Europe/Paris"))
    assert root.path("/etc/motd").read_text() == "Europe/Paris"


def test_embedded_configs_are_applied_and_their_revoked_keys_go(root):
    def parent(key):
        child = json.dumps(machine_config("", files=[file("/etc/child", "c")], keys=[key])["spec"]["config"])
        config = machine_config("", files=[file("/etc/parent")])["spec"]["config"]
        config["ignition"]["config"] = {"merge": [file("", child)["contents"]]}
        return config

    for key in ("one", "two"):
        assert root.run("apply", config=parent(key)).stderr == ""
        assert root.read("/home/core/.ssh/authorized_keys.d/ignition") == key + "\n"
    assert root.read("/etc/child") == "c" and root.has("/etc/parent")
    assert root.findings() == root.findings(parent("two")) == []
    root.run("rollback")
    assert root.read("/home/core/.ssh/authorized_keys.d/ignition") == "one\n" and root.findings() == []


def test_config_and_with_over_nothing_agree(root, tmp_path):
    chance = random.Random(1)
    for held in ("/etc/a", "/etc/b"):
        root.write(held, "the node's own")
    kept = {"path": "/etc/b", "filesystem": "root", "mode": 0o600, "overwrite": False}
    configs = [
        fragment("a", files=[{"path": "/etc/a", "Mode": 384, "contents": {"source": "data:,a"}}]),
        fragment("a", version="2.2.0", files=[kept, file("/etc/a/../c", filesystem="root")]),
        typo(kernelArguments={"shouldExist": ["a"]}),
        *(random_fragment(chance, "a", "worker") for _ in range(40)),
    ]
    for number, config in enumerate(configs):
        path = write_folder(tmp_path / "mcs", config) / "a.yaml"
        outcomes = []
        for flag in ("--config", "--with"):
            done = root.run("plan", flag, path, "-o", "json", *["--force"][: number < 3], status=None)
            plan = json.loads(done.stdout) if done.returncode == 1 else {}
            changes = [{**change, "sources": None} for change in plan.get("changes", [])]
            outcomes.append((done.returncode, changes, [action["type"] for action in plan.get("actions", [])]))
        assert outcomes[0] == outcomes[1], config
        assert number >= 3 or outcomes[0][0] == 1


def with_file(**fields):
    return machine_config("a", files=[file("/etc/good"), {"path": "/etc/x", **fields}])


def with_paths(*paths):
    return machine_config("a", files=[file(path) for path in ("/etc/good", *paths)])


ALIAS_BOMB = "a0: &a0 [x,x,x,x,x,x,x,x,x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
BAD = {
    "json syntax": ('{\n"ignition": {,}}', ["line 2"]),
    "yaml syntax": ("a: b\n c: [\n", ["line 2"]),
    "empty": ("", ["empty"]),
    "several configs": (YAML + "---\n" + YAML.replace("name: a", "name: b"), ["2", "one"]),
    "butane": ("variant: openshift\nversion: 4.19.0\n", ["butane"]),
    "wrong type": (with_file(mode="rw"), ["files[1].mode"]),
    "dot dot": (with_paths("/etc/../x"), ["files[1].path", ".."]),
    "slash in a unit": (machine_config("a", units=[{"name": "../x.service"}]), ["units[0].name", "slash"]),
    "beneath a file": (with_paths("/etc/good/x"), ["/etc/good/x", "beneath"]),
    "beneath a file by a link": (with_paths("/usr/local/x", "/var/usrlocal/x/y"), ["/var/usrlocal/x/y", "beneath"]),
    "one file twice": (with_paths("/usr/local/x", "/var/usrlocal/x"), ["/usr/local/x", "/var/usrlocal/x", "same file"]),
    "currentconfig": (with_paths(f"{STATE}/currentconfig"), ["currentconfig", "control path"]),
    "a backup": (with_paths(f"{STATE}/orig/etc/x.mcdorig"), ["control path"]),
    "the journal": (with_paths("/var/lib/mcd-agent/journal.undo"), ["control path"]),
    "above the journal": (with_paths("/var/lib"), ["control path"]),
    "a stage": (with_paths("/etc/.mcd-agent-stage/x"), ["control path"]),
    "http with no hash": (with_file(contents={"source": "http://127.0.0.1/x"}), ["files[1].contents.source"]),
    "base64": (with_file(contents={"source": "data:;base64,!!!"}), ["files[1].contents.source", "base64"]),
    "gzip": (with_file(contents={"source": "data:,plain", "compression": "gzip"}), ["files[1].contents", "gzip"]),
    "unknown user": (with_file(user={"name": "nobody-here"}), ["user.name", "/etc/x", "nobody-here"]),
    "too deep": ("[" * 100_000, ["100"]),
    "alias bomb": (ALIAS_BOMB, ["line 7", "expands to more than"]),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_names_the_file_and_the_cause_and_touches_nothing(root, tmp_path, case):
    config, words = BAD[case]
    path = tmp_path / "bad.yaml"
    path.write_text(config if isinstance(config, str) else json.dumps(config))
    before = root.snapshot(without=(), identity=True)
    error = root.run("apply", config=path, status=2).stderr
    assert [word for word in [str(path), *words] if word not in error] == [], error
    assert root.snapshot(without=(), identity=True) == before


def gzip_bomb():
    source = "data:;base64," + base64.b64encode(gzip.compress(bytes(16 << 20)) * 256).decode()
    return json.dumps(with_file(contents={"source": source, "compression": "gzip"})).encode()


@pytest.mark.parametrize("make, limit", [(gzip_bomb, "256 MiB"), (lambda: b" " * (65 << 20), "64 MiB")])
def test_input_past_the_limits_is_refused_under_a_memory_cap(root, tmp_path, make, limit):
    (tmp_path / "huge").write_bytes(make())
    agent = BUILD_DIR / "mcd-agent"
    # ASan reserves terabytes of address space, so there the cap is its own.
    sanitized = b"__asan_init" in agent.read_bytes()
    result = subprocess.run(
        [agent, "apply", "--root", root.root, "--config", tmp_path / "huge"],
        env={"ASAN_OPTIONS": "hard_rss_limit_mb=2048"},
        preexec_fn=None if sanitized else lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and limit in result.stderr, result.stderr
