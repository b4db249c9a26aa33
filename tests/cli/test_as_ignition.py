"""With no cluster, `append`, a file with no source, and `kernelArguments` mean what they mean to Ignition."""

import json
import subprocess
import tomllib

import pytest

from rigs import BUILD_DIR
from rigs.fragments import fragment, write_folder
from rigs.scratch import STATE, file, machine_config, service

BASE = file("/etc/base", "base")
HOSTS = "/etc/hosts"


def ignition(*files, **more):
    return {"ignition": {"version": "3.4.0"}, "storage": {"files": [BASE, *files]}, **more}


def appending(*texts, path=HOSTS, **more):
    return {"path": path, "append": [file(path, text)["contents"] for text in texts], **more}


def mode_of(root, path):
    return root.path(path).stat().st_mode & 0o777


@pytest.mark.parametrize("flag", ["--config", "--with"])
def test_append_gives_the_same_file_however_often_it_is_applied(root, tmp_path, flag):
    root.write(HOSTS, "own\n", 0o640)
    entries = [appending("one\n", "two\n"), appending("more", path="/etc/new", contents={"source": "data:,first"})]
    given = write_folder(tmp_path / "mcs", fragment("a", files=entries)) if flag == "--with" else tmp_path / "a.ign"
    if flag == "--config":
        given.write_text(json.dumps(ignition(*entries)))
    for expected in (2, 0, 0):
        changes = root.apply(None, flag, given)["changes"]
        assert len([change for change in changes if change["path"] != "/etc/base"]) == expected
        assert (root.read(HOSTS), mode_of(root, HOSTS), root.read("/etc/new")) == ("own\none\ntwo\n", 0o640, "firstmore")
        assert root.findings() == []
    root.path(f"{STATE}/currentconfig").unlink()
    root.path(f"{STATE}/mcd-agent-ledger.json").unlink()
    root.apply(None, flag, given)
    assert root.read(HOSTS) == "own\none\ntwo\n"


def test_only_the_appended_text_is_the_configs(root):
    root.write(HOSTS, "own\n")
    root.apply(ignition(appending("one\n")))
    root.write(HOSTS, "edited\none\nlater\n")
    assert root.findings() == []
    for config, content in ((ignition(appending("two\n")), "edited\ntwo\nlater\n"), (ignition(), "edited\nlater\n")):
        assert root.apply(config)["edits"] == [] and root.read(HOSTS) == content
    root.run("rollback")
    assert root.read(HOSTS) == "edited\nlater\ntwo\n"


@pytest.mark.parametrize("left", ["own\n", "own\n# one\n"])
def test_appended_text_that_is_gone_is_drift(root, left):
    root.apply(ignition(appending("one\n")))
    root.write(HOSTS, left)
    assert root.findings() == [(HOSTS, "content")]
    (difference,) = json.loads(root.run("--once", "--diff", "-o", "json", status=1).stdout)["paths"]
    assert [line for line in difference["diff"].splitlines()[2:] if line[0] in "+-"] == ["-one"]
    root.run("repair")
    assert root.read(HOSTS) == left + "one\n"


def test_what_ignition_appended_is_taken_over_and_leaves_with_the_entry(root):
    root.write("/etc/.ignition-result.json", "{}")
    root.write("/etc/base", "base")
    root.write(HOSTS, "own\none\nlater\n")
    root.write("/etc/made", "all")
    assert root.apply(ignition(appending("one\n"), appending("all", path="/etc/made")))["changes"] == []
    root.apply(ignition(), "--force")
    assert root.read(HOSTS) == "own\nlater\n" and not root.has("/etc/made")


def test_a_line_that_the_file_had_of_its_own_stays(root):
    root.write(HOSTS, "one\nown\n")
    root.apply(ignition(appending("one\n")))
    assert root.read(HOSTS) == "one\nown\none\n"
    root.apply(ignition())
    assert root.read(HOSTS) == "one\nown\n"


def test_appended_text_never_becomes_part_of_the_original(root):
    root.write(HOSTS, "own\n", 0o640)
    steps = [(appending("one\n"), "own\none\n"), (file(HOSTS, "whole\n"), "whole\n"), (appending("two\n"), "own\ntwo\n")]
    for entry, content in steps:
        assert root.apply(ignition(entry))["edits"] == [] and root.read(HOSTS) == content
    root.apply(ignition())
    assert (root.read(HOSTS), mode_of(root, HOSTS)) == ("own\n", 0o640) and not root.has(f"{STATE}/orig")


def test_a_rendered_config_still_may_not_append(root):
    assert "includes append" in root.run("apply", config=machine_config("rendered-a", [appending("one\n")]), status=2).stderr


@pytest.mark.parametrize("flag", ["--config", "--with"])
def test_a_file_with_no_source_keeps_its_content_and_what_the_entry_leaves_out(root, tmp_path, flag):
    root.write("/etc/a", "kept", 0o644)
    root.write("/etc/b", "kept", 0o600)
    entries = [{"path": "/etc/a", "mode": 0o600}, {"path": "/etc/b", "user": {"name": "core"}}, {"path": "/etc/c"}]
    given = tmp_path / "a.json"
    given.write_text(json.dumps(fragment("a", files=entries) if flag == "--with" else ignition(*entries)))
    root.apply(None, flag, given)
    assert [(root.read(f"/etc/{name}"), mode_of(root, f"/etc/{name}")) for name in "abc"] == [("kept", 0o600), ("kept", 0o600), ("", 0o644)]
    assert root.findings() == [] and root.apply(None)["changes"] == []
    root.path("/etc/a").chmod(0o644)
    (difference,) = json.loads(root.run("--once", "--diff", "-o", "json", status=1).stdout)["paths"]
    assert difference["content"] == "same"


def test_a_file_that_an_earlier_release_emptied_gets_its_content_back(root):
    entry = {"path": "/etc/a", "mode": 0o600}
    root.write(f"{STATE}/currentconfig", json.dumps(machine_config("a", [BASE, entry])))
    root.write(f"{STATE}/orig/etc/a.mcdorig", "the original")
    root.write("/etc/base", "base")
    root.write("/etc/a", "", 0o600)
    assert root.findings() == []
    root.apply(machine_config("a", [BASE, entry]))
    assert root.read("/etc/a") == "the original"


def test_the_presets_that_ignition_wrote_do_not_outlast_their_config(root):
    link = "/etc/systemd/system/multi-user.target.wants/updates.service"
    root.write("/usr/lib/systemd/system/updates.service", service())
    root.write("/usr/lib/systemd/system-preset/40-os.preset", "enable updates.service\n")
    root.write("/etc/systemd/system-preset/20-ignition.preset", "disable updates.service\n")
    root.write("/etc/.ignition-result.json", "{}")
    root.apply(ignition(systemd={"units": [{"name": "updates.service", "enabled": False}]}))
    assert not root.has(link)
    root.apply(ignition())
    assert root.has(link)


def test_lint_has_no_error_for_these_in_a_bare_config(root, tmp_path):
    config = ignition({"path": "/etc/a", "mode": 0o600}, appending("one\n"), kernelArguments={"shouldExist": ["a"]})
    (tmp_path / "a.ign").write_text(json.dumps(config))
    result = run_lint(tmp_path / "a.ign")
    assert (result["errors"], result["warnings"]) == (0, 0), result["problems"]


def run_lint(path):
    return json.loads(subprocess.run([BUILD_DIR / "mcd-agent", "lint", "-o", "json", path], capture_output=True).stdout)


def test_an_image_gets_ignitions_kernel_arguments_but_cannot_remove_one(root):
    root.path("/usr/lib/bootc").mkdir()
    assert root.apply(ignition(kernelArguments={"shouldExist": ["a=1", "b"]}))["unchecked"] == []
    assert tomllib.loads(root.read("/usr/lib/bootc/kargs.d/90-mcd-agent.toml")) == {"kargs": ["a=1", "b"]}
    assert root.findings() == []
    removing = ignition(kernelArguments={"shouldNotExist": ["quiet"]})
    assert "shouldNotExist needs a boot entry" in root.run("apply", config=removing, status=2).stderr
    assert [gap["field"] for gap in root.apply(removing, "--force")["unchecked"]] == ["kernelArguments.shouldNotExist"]


def test_lint_checks_ignitions_arguments_beside_those_of_the_spec(tmp_path):
    spec = {"kernelArguments": ["fine"], "config": ignition(kernelArguments={"shouldExist": ['open="quote']})}
    (tmp_path / "a.json").write_text(json.dumps({**machine_config("a"), "spec": spec}))
    (tmp_path / "a.ign").write_text(json.dumps(spec["config"]))
    for name in "a.json", "a.ign":
        lint = subprocess.run([BUILD_DIR / "mcd-agent", "lint", tmp_path / name], capture_output=True, text=True)
        assert lint.returncode == 1 and "kernelArguments" in lint.stdout and "spec.kernelArguments:" not in lint.stdout
