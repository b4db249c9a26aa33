"""`mcd-agent apply`: what it writes, what it leaves alone, and what it leaves pending."""

import base64
import gzip
import hashlib
import json
import os
import shutil
import stat
import subprocess

import pytest

from rigs import CHECKOUT
from rigs.needs import need_program, need_root
from rigs.scratch import CORE_ID, RECORDS, SHADOW_TIME, STATE, Json, file, machine_config, service

KEYS = "/home/core/.ssh/authorized_keys.d/ignition"


def actions(result):
    return [(action["type"], action.get("service")) for action in result["actions"]]


def metadata(path):
    status = os.lstat(path)
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def test_large_configs_there_and_back(root):
    def large(name, count):
        files = [file(f"/etc/large/{number % 7}/{number}", f"{name} {number}\n" * 200) for number in range(count)]
        units = [{"name": f"u{number}.service", "enabled": True, "contents": service()} for number in range(count // 2)]
        return machine_config(name, files=files, units=units)

    a, b = large("a", 46), large("b", 52)
    root.apply(a)
    first = root.snapshot()
    root.apply(b)
    assert root.findings() == [] and root.findings(a) != []
    root.apply(a)
    assert root.findings() == []
    assert root.snapshot() == first


def test_full_size_configs_there_and_back(root, shared):
    configs = shared / "configs"
    root.apply(configs / "master-a.json")
    assert root.findings(configs / "master-a.yaml") == []
    first = root.snapshot()
    root.apply(configs / "master-b.yaml")
    assert root.findings() == [] and root.findings(configs / "master-a.json") != []
    root.apply(configs / "master-a.yaml")
    assert root.findings() == []
    assert root.snapshot() == first

    changes = root.apply(configs / "master-spec2.yaml")["changes"]
    assert [change["path"] for change in changes] == ["/usr/local/bin/etcd-member-add.sh"]


def test_the_demo_runs(agent):
    need_root()
    output = subprocess.run([CHECKOUT / "tests/demo/run.sh", agent], check=True, capture_output=True, text=True).stdout
    assert "3 differences" in output and "holds: echo the original" in output


def test_only_what_differs_is_touched(root):
    root.apply(machine_config("a", files=[file("/etc/same", "1"), file("/etc/other", "1")]))
    same = root.snapshot(identity=True)["/etc/same"]
    config = machine_config("b", files=[file("/etc/same", "1"), file("/etc/other", "2")])
    assert root.apply(config)["changes"] == [{"path": "/etc/other", "change": "change", "edited": False}]
    assert root.snapshot(identity=True)["/etc/same"] == same

    before = root.snapshot(without=(), identity=True)
    assert root.apply(config)["changes"] == []
    assert root.snapshot(without=(), identity=True) == before


def test_a_hosted_nodes_new_currentconfig_is_as_closed_as_its_record(root):
    record = root.write("/etc/mcd-currentconfig.json", json.dumps(machine_config("a")), 0o600)
    root.apply(machine_config("b", files=[file("/etc/x")]))
    assert metadata(root.path(f"{STATE}/currentconfig")) == metadata(record) == (0o600, 0, 0)


def test_gzip_is_written_decompressed_and_reencoding_is_no_change(root):
    source = "data:;base64," + base64.b64encode(gzip.compress(b"a+b c\n")).decode()
    root.apply(machine_config("a", files=[{"path": "/etc/x", "contents": {"source": source, "compression": "gzip"}}]))
    assert root.read("/etc/x") == "a+b c\n"
    result = root.apply(machine_config("b", files=[file("/etc/x", "a+b c\n")]))
    assert result["changes"] == [] and result["actions"] == []
    assert json.loads(root.read(f"{STATE}/currentconfig"))["metadata"]["name"] == "b"


def test_an_empty_or_missing_source_is_an_empty_file(root):
    root.apply(machine_config("a", files=[{"path": "/etc/a", "contents": {"source": ""}}, {"path": "/etc/b"}]))
    assert root.read("/etc/a") == root.read("/etc/b") == ""


def test_a_decimal_644_is_refused_with_both_spellings(root):
    for command in ("apply", "--once"):
        error = root.run(command, config=machine_config("a", files=[file("/etc/x", mode=644)]), status=2).stderr
        assert all(word in error for word in ("/etc/x", "1204", "0644", "420"))


def test_an_owner_by_name_is_resolved_in_the_nodes_passwd(root):
    root.write("/usr/lib/group", "shipped:x:77:\n")
    config = machine_config("a", files=[file("/etc/x", user={"name": "core"}, group={"name": "shipped"})])
    root.apply(config)
    assert metadata(root.path("/etc/x")) == (0o644, CORE_ID, 77)
    os.chown(root.path("/etc/x"), 0, 0)
    assert root.findings() == [("/etc/x", "owner")]


def test_directories_links_and_special_bits(root):
    def config(content):
        return machine_config(
            content,
            version="3.6.0",
            files=[file("/etc/d/tool", content, 0o4755, user={"id": 5})],
            directories=[{"path": "/etc/d", "mode": 0o2750, "group": {"id": 6}}, {"path": "/usr/local"}],
            links=[{"path": "/etc/soft", "target": "/etc/d/tool"}, {"path": "/etc/hard", "target": "/etc/d/tool", "hard": True}],
        )

    for content in ("one", "two"):
        root.apply(config(content))
        assert metadata(root.path("/etc/d/tool")) == (0o4755, 5, 0)
        assert metadata(root.path("/etc/d")) == (0o2750, 0, 6)
        assert os.readlink(root.path("/etc/soft")) == "/etc/d/tool"
        assert root.path("/etc/hard").samefile(root.path("/etc/d/tool")) and root.read("/etc/hard") == content
        assert root.path("/usr/local").is_symlink()
        assert root.findings() == []


def test_absolute_links_resolve_inside_the_root(root, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    root.path("/etc/absolute").symlink_to(outside)
    root.path("/etc/climbing").symlink_to("../../../../..")
    root.apply(machine_config("a", files=[file("/etc/absolute/x", "x"), file("/etc/climbing/y", "y")]))
    assert list(outside.iterdir()) == []
    assert root.read(f"{outside}/x") == "x" and root.read("/y") == "y"


def test_a_wrong_hash_refuses_an_apply_and_only_warns_once_current(root):
    def config(digest_of):
        entry = file("/etc/x", "content")
        entry["contents"]["verification"] = {"hash": "sha256-" + hashlib.sha256(digest_of).hexdigest()}
        return machine_config("a", files=[entry])

    assert "verification" in root.run("apply", config=config(b"other"), status=2).stderr
    assert not root.has("/etc/x")
    root.apply(config(b"content"))
    root.write(f"{STATE}/currentconfig", json.dumps(config(b"other")))
    root.write("/etc/x", "drift")
    assert "warning" in root.run("apply").stderr
    assert "warning" in root.run("--once").stderr


def test_what_cannot_change_in_place_is_refused_in_upstreams_words(root):
    root.apply(machine_config("a"))
    config = machine_config("b", files=[file("/etc/x")])
    config["spec"]["config"]["storage"]["disks"] = [{"device": "/dev/sdb"}]
    error = root.run("apply", config=config, status=2).stderr
    assert "can't reconcile config a with b: ignition disks section contains changes" in error
    assert not root.has("/etc/x")


MIRROR = '[[registry]]\nlocation = "a.example"\n[[registry.mirror]]\nlocation = "b.example"\n'


@pytest.mark.parametrize(
    "path, before, after, needed",
    [
        ("/var/lib/kubelet/config.json", "1", "2", []),
        ("/etc/containers/policy.json", "1", "2", [("reload", "crio.service")]),
        ("/etc/motd", "1", "2", [("drain", None), ("reboot", None)]),
        ("/etc/containers/registries.conf", "", MIRROR + 'pull-from-mirror = "digest-only"\n', [("reload", "crio.service")]),
        ("/etc/containers/registries.conf", MIRROR, "", [("drain", None), ("reload", "crio.service")]),
    ],
)
def test_actions_follow_the_default_policy(root, path, before, after, needed):
    root.apply(machine_config("a", files=[file(path, before)]))
    result = root.apply(machine_config("b", files=[file(path, after)]))
    assert actions(result) == needed
    assert result["owed"] == result["actions"] and result["done"] == []


def test_a_file_that_was_edited_ahead_of_the_config_still_needs_its_action(root):
    root.apply(machine_config("a", files=[file("/etc/containers/policy.json", "1")]))
    root.write("/etc/containers/policy.json", "2")
    result = root.apply(machine_config("b", files=[file("/etc/containers/policy.json", "2")]))
    assert result["changes"] == [] and actions(result) == [("reload", "crio.service")]


def test_hand_edits_are_named_and_kept_for_root_alone_within_bounds(root):
    root.apply(machine_config("a", files=[file("/etc/x", "config"), file("/etc/leaves", "config")]))
    root.write("/etc/leaves", "edited too")
    for number in range(12):
        root.write("/etc/x", f"edit {number}")
        edits = root.apply(machine_config("b", files=[file("/etc/x", "config")]))["edits"]
        kept = {edit["path"]: root.read(edit["copy"]) for edit in edits}
        assert kept == {"/etc/x": f"edit {number}", **({} if number else {"/etc/leaves": "edited too"})}
    assert metadata(root.path("/var/lib/mcd-agent/edits")) == (0o700, 0, 0)
    copies = [path.name for path in root.path("/var/lib/mcd-agent/edits").glob("*/etc/*")]
    assert sorted(copies) == ["leaves"] + ["x"] * 10


def test_ssh_ownership_is_repaired_in_place_and_nothing_is_deleted(root):
    config = machine_config("a", keys=["ssh-ed25519 AAAA one", "ssh-ed25519 BBBB two"])
    root.apply(config)
    assert root.read(KEYS) == "ssh-ed25519 AAAA one\nssh-ed25519 BBBB two\n"
    root.write("/home/core/.ssh/known_hosts", "mine")
    inode = root.path(KEYS).stat().st_ino
    for path in ("/home/core/.ssh", KEYS):
        os.chown(root.path(path), 0, 0)
    assert root.findings() == [("/home/core/.ssh", "owner"), (KEYS, "owner")]

    assert actions(root.apply(config)) == []
    assert metadata(root.path("/home/core/.ssh")) == (0o700, CORE_ID, CORE_ID)
    assert metadata(root.path(KEYS)) == (0o600, CORE_ID, CORE_ID)
    assert root.path(KEYS).stat().st_ino == inode and root.read("/home/core/.ssh/known_hosts") == "mine"


def test_the_password_hash_is_set_and_the_first_one_comes_back(root, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", SHADOW_TIME)
    shadow = root.read("/etc/shadow")
    for name in ("a", "b"):
        result = root.run("apply", config=machine_config(name, password_hash=f"$6${name}$hash"))
        assert root.read("/etc/shadow") == shadow.replace("!locked", f"$6${name}$hash")
        assert "$6$" not in result.stdout + result.stderr
    root.write("/etc/shadow", root.read("/etc/shadow") + "added:*:1::::::\n", 0)
    root.apply(machine_config("c"))
    assert root.read("/etc/shadow") == shadow + "added:*:1::::::\n"
    assert metadata(root.path("/etc/shadow")) == (0, 0, 0)


def test_a_bare_directory_serves_as_a_root_and_the_result_says_what_it_lacks(root):
    for path in ("/etc", "/var", "/usr"):
        for child in root.path(path).iterdir():
            shutil.rmtree(child) if child.is_dir() and not child.is_symlink() else child.unlink()
    config = machine_config("a", files=[file("/opt/x", "x")], keys=["key"], password_hash="x", kernelArguments=["a=1"])
    said = root.run("apply", config=config).stdout
    assert all(word in said for word in ("no core user", "no ostree"))
    assert root.read("/opt/x") == "x" and root.findings() == []


def test_nothing_but_the_manifest_ever_appears_beside_a_static_pod(root, tmp_path):
    manifest = "/etc/kubernetes/manifests/etcd.yaml"
    root.write(manifest, "original")
    log = tmp_path / "calls"
    wrapper = ["env", "ASAN_OPTIONS=detect_leaks=0", need_program("strace"), "-y", "-o", log]
    for config in (machine_config("a", files=[file(manifest, "a")]), machine_config("b", files=[file(manifest, "b")]), machine_config("c")):
        root.run("apply", config=config, wrapper=wrapper)
        makes_a_name = ("rename", "link", "symlink", "mkdir", "mknod")
        calls = [line for line in log.read_text().splitlines() if line.startswith(makes_a_name) or "O_CREAT" in line]
        beside = f'<{root.path(manifest).parent}>, "'
        names = {line.split(beside)[1].split('"')[0] for line in calls if beside in line}
        assert names == {"etcd.yaml"}
    assert root.read(manifest) == "original"


def test_works_where_openat2_is_missing(root, tmp_path):
    wrapper = ["env", "ASAN_OPTIONS=detect_leaks=0", need_program("strace"), "-o", tmp_path / "calls"]
    wrapper += ["-e", "inject=openat2:error=ENOSYS"]
    root.run("apply", config=machine_config("a", files=[file("/usr/local/bin/x", "x")]), wrapper=wrapper)
    assert root.read("/var/usrlocal/bin/x") == "x"


def test_state_has_upstreams_paths_and_formats(root):
    config = machine_config("a", files=[file("/etc/new"), file("/etc/passwd", root.read("/etc/passwd") + "\n")])
    root.apply(config)
    assert json.loads(root.read(f"{STATE}/currentconfig")) == config
    assert root.read(f"{STATE}/currentimage") == root.read(f"{STATE}/noorig/etc/new.mcdnoorig") == ""
    assert root.read(f"{STATE}/orig/etc/passwd.mcdorig").endswith("/bin/sh\n")
    assert all(root.has(path) for path in RECORDS)


def test_a_currentconfig_that_was_closed_stays_closed(root):
    root.apply(machine_config("a"))
    root.path(f"{STATE}/currentconfig").chmod(0o600)
    root.apply(machine_config("b"))
    assert metadata(root.path(f"{STATE}/currentconfig")) == (0o600, 0, 0)


def test_what_once_from_adds_outlasts_the_next_update(root, agent):
    root.apply(machine_config("a", files=[file("/etc/a")]))
    root.write("/addition.json", json.dumps(machine_config("x", files=[file("/etc/added", "x")])))
    subprocess.run([agent, "start", "--root-mount", root.root, "--once-from=/addition.json", "--skip-reboot"], check=True)
    assert root.has("/etc/a")
    root.apply(machine_config("b"))
    assert root.read("/etc/added") == "x" and not root.has("/etc/a")


def test_a_directory_keeps_the_owner_that_its_entry_leaves_open(root):
    os.chown(root.write("/etc/data/kept", "").parent, 12, 34)
    open_ones: list[Json] = [{"path": "/etc/data", "mode": 0o750}, {"path": "/etc/new"}]
    root.apply(machine_config("a", directories=open_ones))
    assert metadata(root.path("/etc/data")) == (0o750, 12, 34) and metadata(root.path("/etc/new")) == (0o755, 0, 0)
    os.chown(root.path("/etc/new"), 56, 78)
    assert root.findings() == []
    root.apply(machine_config("b", directories=[{"path": "/etc/data", "user": {"id": 0}}]))
    assert metadata(root.path("/etc/data")) == (0o750, 0, 34)


def test_a_directorys_special_bits_need_spec_3_6_as_a_files_do(root):
    shared = [{"path": "/etc/shared", "mode": 0o2775}]
    result = root.run("apply", config=machine_config("a", directories=shared), status=2)
    assert "special mode bits need Ignition 3.6.0" in result.stderr and not root.has("/etc/shared")
    root.apply(machine_config("a", directories=shared, version="3.6.0"))
    assert metadata(root.path("/etc/shared"))[0] == 0o2775
    root.run("apply", config=machine_config("b", [file("/etc/tool", mode=0o2775)]), status=2)


def test_a_configured_ssh_directory_counts_under_either_spelling(root):
    ssh = {"path": "/var/home/core/.ssh", "mode": 0o750, "user": {"name": "core"}, "group": {"name": "core"}}
    before = root.snapshot()
    root.apply(machine_config("a", directories=[ssh], keys=["key"]))
    assert metadata(root.path(ssh["path"])) == (0o750, CORE_ID, CORE_ID) and root.findings() == []
    root.apply(machine_config("rendered-empty"))
    assert root.snapshot() == before


def test_the_key_file_is_right_as_ignition_ends_it(root):
    root.apply(machine_config("a", keys=["key\n"]))
    for text, findings in [("key\n\n", []), ("key\n", []), ("key", [(KEYS, "ssh-keys")]), ("key\nx", [(KEYS, "ssh-keys")])]:
        root.path(KEYS).write_text(text)
        assert root.findings() == findings
