"""Input as people have it, and bad input, through the command line."""

import base64
import gzip
import json
import resource
import subprocess

import pytest

from rigs import BUILD_DIR
from rigs.scratch import STATE, file, machine_config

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


def test_an_unknown_key_warns_and_names_the_nearest(root):
    warning = root.run("apply", config=machine_config("a", files=[{"path": "/etc/x", "content": {}}])).stderr
    assert "files[0]" in warning and 'unknown key "content"' in warning and 'nearest known key is "contents"' in warning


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
    "remote source": (with_file(contents={"source": "https://example.com/x"}), ["files[1].contents.source"]),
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
