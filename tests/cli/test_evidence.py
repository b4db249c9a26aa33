"""Evidence from elsewhere: some paths, a sosreport, a List and a sanitized config; and a repair's dry run."""

import copy
import json
import os
import re
import shutil
import subprocess

import pytest

from rigs import BUILD_DIR
from rigs.scratch import STATE, file, machine_config, service, snapshot

UNITS = "/etc/systemd/system"
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
KUBELET_CONF = "/etc/kubernetes/kubelet.conf"
CA = "first\n-----BEGIN CERTIFICATE-----\nAAAA\nBBBB\n-----END CERTIFICATE-----\nlast\n"
NEVER_APPLIED = "is redacted, as in a sanitized must-gather, so this config is never applied"

CONFIG = machine_config(
    "rendered-worker-a",
    files=[
        file("/etc/chrony.conf", "server a\n"),
        file("/etc/crio/crio.conf.d/00-default", "[crio]\n"),
        file("/etc/crio/crio.conf.d/01-more", "[crio.image]\n", user={"name": "core"}),
        file("/etc/kubernetes/ca.pem", CA),
        file(KUBELET_CONF, "kind: KubeletConfiguration\ntoken: abcdef\nmaxPods: 250\n"),
        file("/etc/kubernetes/large", "large\n"),
        file("/etc/kubernetes/shared", "shared\n", 0o664),
        file("/usr/local/bin/tool", "tool\n", 0o755),
        file("/var/lib/kubelet/config.json", "{}", 0o600),
    ],
    directories=[{"path": "/etc/crio", "mode": 0o755}],
    links=[{"path": "/etc/kubernetes/link", "target": "/etc/chrony.conf"}],
    units=[
        {"name": "on.service", "enabled": True, "contents": service()},
        {"name": "off.service", "enabled": False, "contents": service()},
        {"name": "masked.service", "mask": True},
        {
            "name": "crio.service",
            "dropins": [{"name": "10-a.conf", "contents": "[Service]\nNice=1\n"}, {"name": "20-b.conf", "contents": ""}],
        },
    ],
    keys=["ssh-ed25519 AAAA one"],
    password_hash="$6$salt$hash",
)


def agent(*arguments, status=0, wrapper=(), **more):
    result = subprocess.run([*wrapper, BUILD_DIR / "mcd-agent", *arguments], capture_output=True, text=True, **more)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def saved(path, value):
    path.write_text(json.dumps(value))
    return path


def kinds(result):
    return [(finding["path"], finding["kind"]) for finding in json.loads(result.stdout)["findings"]]


def gaps(result):
    return {gap["path"]: gap["reason"] for gap in json.loads(result.stdout)["unchecked"] if gap["path"]}


def ignition(config):
    return config["spec"]["config"]


def changed(config, name, files=(), units=()):
    """With these entries in the place of those of the same path or name."""
    result = copy.deepcopy(config)
    result["metadata"]["name"] = name
    for section, entries, key, new in (("storage", "files", "path", files), ("systemd", "units", "name", units)):
        merged = {entry[key]: entry for entry in [*ignition(result)[section][entries], *new]}
        ignition(result)[section][entries] = copy.deepcopy(list(merged.values()))
    return result


def sanitized(config):
    """As mco-sanitize does it: a text counts its bytes, and an object those of its encoding."""
    result = copy.deepcopy(config)
    units = ignition(result)["systemd"]["units"]
    for entry in [*ignition(result)["storage"]["files"], *units, *(d for unit in units for d in unit.get("dropins", []))]:
        if "contents" in entry:
            text = entry["contents"] if isinstance(entry["contents"], str) else json.dumps(entry["contents"])
            entry["contents"] = {"_REDACTED": "This field has been redacted", "length": len(text.encode())}
    return result


def sosreport(root, target):
    """What sos collects of the node, as a user with a umask of 022 has it after unpacking."""
    for collected in ("/etc/crio", "/etc/kubernetes", "/etc/systemd"):
        shutil.copytree(root.path(collected), f"{target}{collected}", symlinks=True)
    shutil.copy(root.path("/etc/chrony.conf"), target / "etc")
    for path in (target / "etc/kubernetes").iterdir():
        if not path.is_symlink():
            text = re.sub("-----BEGIN.*?-----END", "-----SCRUBBED", path.read_text(), flags=re.S)
            path.write_text(re.sub("(token:).*", r"\1 *******", text))
    (target / "sos_strings/openshift").mkdir(parents=True)
    (target / "etc/kubernetes/large").rename(target / "sos_strings/openshift/etc.kubernetes.large.tailed")
    (target / "etc/kubernetes/large").symlink_to("../../sos_strings/openshift/etc.kubernetes.large.tailed")
    (target / "sos_commands").mkdir()
    for path in [target, *target.rglob("*")]:
        if not path.is_symlink():
            path.chmod(0o700 if path.is_dir() else path.stat().st_mode & 0o755)
        elif (link := os.readlink(path)).startswith("/"):
            path.unlink()
            path.symlink_to(os.path.relpath(link, "/" / path.parent.relative_to(target)))
        os.lchown(path, NOBODY, NOBODY)
    return target


def test_once_checks_only_the_paths_that_are_named(root, tmp_path):
    root.apply(CONFIG)
    for path in ("/etc/chrony.conf", "/etc/crio/crio.conf.d/00-default", "/usr/local/bin/tool", f"{UNITS}/on.service"):
        root.path(path).write_text(root.read(path) + "# edited\n")

    def found(*paths):
        return [path for path, _ in kinds(root.run("--once", "-o", "json", *paths, status=1))]

    assert found("/etc/crio/") == ["/etc/crio/crio.conf.d/00-default"]
    assert found("/etc//chrony.conf", f"{UNITS}/on.service") == ["/etc/chrony.conf", f"{UNITS}/on.service"]
    for spelling in ("/usr/local", "/var/usrlocal/bin/tool", "/var/usrlocal/bin", "/var", "/etc/../usr/local/bin"):
        assert found(spelling) == ["/usr/local/bin/tool"]
    assert len(found("/")) == 4
    assert root.run("--once", KUBELET_CONF).stdout == "no difference from rendered-worker-a in what was checked\n1 path checked\n"
    # A managed link means itself, and not the drifted file that it leads to.
    root.run("--once", "/etc/kubernetes/link")
    diff = root.run("--once", "--diff", "/etc/chrony.conf", status=1).stdout
    assert diff.count("+# edited") == 1

    relative = agent("--once", "--root", root.root, "../chrony.conf", cwd=root.path("/etc/crio"), status=1)
    assert '"/etc/chrony.conf"' in relative.stdout
    assert "lies outside the root" in agent("--once", "--root", root.root, "etc", cwd=tmp_path, status=2).stderr

    assert 'does not manage "/etc/cri"' in root.run("--once", KUBELET_CONF, "/etc/cri", status=2).stderr
    assert f'only paths in "{UNITS}/crio.service.d"' in root.run("--once", f"{UNITS}/crio.service", status=2).stderr
    assert "cannot be empty" in root.run("--once", "", status=2).stderr
    assert 'unknown command "/etc"' in root.run("/etc", status=2).stderr
    assert 'does not take "/etc"' in root.run("status", "/etc", status=2).stderr


def test_a_path_that_the_drift_policy_hides_is_not_reported_as_matching(root):
    policy = file("/etc/mcd-agent/config.toml", '[drift.paths]\n"/etc/chrony.conf" = "ignore"\n')
    root.apply(changed(CONFIG, "a", files=[policy]))
    root.write("/etc/chrony.conf", "edited\n")
    assert 'nothing was checked: for "/etc/chrony.conf", the drift policy' in root.run("--once", "/etc/chrony.conf", status=2).stderr
    assert gaps(root.run("--once", "/etc", "-o", "json")) == {"/etc/chrony.conf": "ignored"}


def test_a_whole_node_counts_only_the_paths_that_were_checked(root):
    policy = file("/etc/mcd-agent/config.toml", '[drift.paths]\n"/etc/motd" = "ignore"\n')
    root.apply(machine_config("a", files=[policy, file("/etc/motd")]))
    headline, _, *listed = root.run("--once").stdout.splitlines()
    assert (headline, listed) == ("the node matches a (1 path checked; 1 more may change freely)", ["  /etc/motd"])


def test_a_repair_of_some_paths_says_nothing_of_the_others(root):
    root.apply(CONFIG)
    root.write("/etc/chrony.conf", "edited\n")
    for flags in ([], ["--dry-run"]):
        assert root.run("repair", KUBELET_CONF, *flags).stdout.startswith("nothing to change at the paths that were named\n")


def test_doctor_refuses_a_sanitized_config_once_and_invents_no_drift(root):
    root.apply(CONFIG)
    findings = json.loads(root.run("doctor", "-o", "json", config=sanitized(CONFIG), status=2).stdout)["findings"]
    (error,) = (each for each in findings if each["severity"] == "error")
    assert NEVER_APPLIED in error["message"]


def test_diff_says_which_arguments_come_and_go_and_withholds_their_passwords(tmp_path):
    old = saved(tmp_path / "old.json", machine_config("a", kernelArguments=["rw", "quiet"]))
    new = saved(tmp_path / "new.json", machine_config("b", kernelArguments=["rw", "nosmt", "rd.iscsi.password=hunter2"]))
    line = "changed kernelArguments: added nosmt rd.iscsi.password=%s; removed quiet\n"
    assert line % "[withheld]" in agent("diff", old, new, status=1).stdout
    assert "hunter2" not in agent("diff", old, new, "-o", "json", status=1).stdout
    assert line % "hunter2" in agent("diff", old, new, "--show-secrets", status=1).stdout


def test_a_rendered_config_given_to_with_is_named_as_one(root, tmp_path):
    refusal = root.run("apply", "--with", saved(tmp_path / "whole.json", CONFIG), status=2).stderr
    assert "rendered-worker-a is a rendered config" in refusal and "--config" in refusal


def test_a_sosreport_shows_only_the_real_edits(root, tmp_path):
    root.apply(CONFIG)
    clean = sosreport(root, tmp_path / "clean")
    root.write("/etc/chrony.conf", "server b\n")
    root.write(KUBELET_CONF, root.read(KUBELET_CONF).replace("250", "500"))
    root.path("/etc/crio/crio.conf.d/00-default").chmod(0o755)
    root.path(f"{UNITS}/multi-user.target.wants/off.service").symlink_to(f"{UNITS}/off.service")
    edited = sosreport(root, tmp_path / "edited")
    # The test's own folders are closed to other users.
    program = shutil.copy(BUILD_DIR / "mcd-agent", tmp_path)
    tmp_path.chmod(0o755)

    def check(tree, *arguments, status, config=CONFIG):
        argv = [*AS_NOBODY, f"./{os.path.basename(program)}", "--once", "--partial", "--root", tree.name, "--config", "-", *arguments]
        result = subprocess.run(argv, input=json.dumps(config), capture_output=True, text=True, cwd=tmp_path)
        assert result.returncode == status, result.stdout + result.stderr
        assert status == 2 or result.stderr == ""
        return result

    before = snapshot(edited, identity=True)
    result = check(clean, "-o", "json", status=0)
    assert {path: reason for path, reason in gaps(result).items() if not path.startswith("/home/")} == {
        "/etc/kubernetes/ca.pem": "scrubbed",
        KUBELET_CONF: "scrubbed",
        "/etc/kubernetes/large": "truncated",
        "/etc/kubernetes/shared": "narrower-mode",
        "/etc/shadow": "not-collected",
        f"{UNITS}/crio.service.d/20-b.conf": "not-collected",
        "/usr/local/bin/tool": "not-collected",
        "/var/lib/kubelet/config.json": "not-collected",
    }
    assert gaps(result)["/home/core/.ssh/authorized_keys.d/ignition"] == "not-collected"
    assert {gap.get("field") for gap in json.loads(result.stdout)["unchecked"]} >= {"owners", "labels", "directoryModes"}
    assert json.loads(result.stdout)["checked"] == {"full": 10, "partly": 3, "not": 8}
    assert "of 21 paths, 10 checked in full, 3 in part and 8 not at all\n" in check(clean, status=0).stdout

    result = check(edited, "-o", "json", status=1)
    assert kinds(result) == [
        ("/etc/chrony.conf", "content"),
        ("/etc/crio/crio.conf.d/00-default", "mode"),
        (KUBELET_CONF, "content"),
        (f"{UNITS}/multi-user.target.wants/off.service", "enablement"),
    ]
    # The times of a copy are not the node's.
    assert not any("changed" in finding for finding in json.loads(result.stdout)["findings"])
    text = check(edited, "--diff", status=1).stdout
    assert f'"{KUBELET_CONF}" from line 3' in text
    assert "changed /etc/chrony.conf\n" in text and "-server a\n+server b\n" in text
    assert "abcdef" not in text and "owned by" not in text
    assert kinds(check(edited, "-o", "json", "/etc/crio", status=1)) == [("/etc/crio/crio.conf.d/00-default", "mode")]
    assert len(kinds(check(edited, "-o", "json", config=sanitized(CONFIG), status=1))) == 2
    assert snapshot(edited, identity=True) == before

    assert "nothing was checked" in check(clean, "/usr/local/bin/tool", status=2).stderr
    (tmp_path / "empty").mkdir()
    assert "nothing was checked" in check(tmp_path / "empty", status=2).stderr
    os.chown(clean / "etc/crio", 0, 0)
    assert gaps(check(clean, "-o", "json", status=0))["/etc/crio/crio.conf.d/00-default"] == "unreadable"
    assert "add --partial" in agent("--once", "--root", edited, "--config", "-", input=json.dumps(CONFIG), status=2).stderr
    assert "--partial requires --root" in agent("--once", "--partial", status=2).stderr


def test_name_picks_a_config_from_a_list(root, tmp_path):
    newer = changed(CONFIG, "rendered-worker-b", files=[file("/etc/chrony.conf", "server b\n")])
    broken = machine_config("99-broken", files=[file("relative", "x")])
    listed = saved(tmp_path / "list.json", {"apiVersion": "v1", "kind": "List", "items": [CONFIG, newer, broken]})
    names = '"rendered-worker-a", "rendered-worker-b", "99-broken"'
    assert "99-broken" not in root.run("apply", "--name", "rendered-worker-a", config=listed).stderr
    for command in (["--once"], ["plan"], ["apply"], ["repair"], ["status"], ["doctor"], ["show", "/etc/chrony.conf"]):
        assert root.run(*command, "--name", "rendered-worker-a", config=listed, status=None).returncode != 2
        assert f"({names}) where one is expected; pick one with --name" in root.run(*command, config=listed, status=2).stderr
        assert f'no config named "c"; it holds {names}' in root.run(*command, "--name", "c", config=listed, status=2).stderr
    assert root.run("show", "/etc/chrony.conf", "--name", "rendered-worker-b", config=listed).stdout == "server b\n"
    assert "needs --config" in root.run("--once", "--name", "rendered-worker-a", status=2).stderr

    one = saved(tmp_path / "one.json", CONFIG)
    both = ["--name", "rendered-worker-a", "--name", "rendered-worker-b"]
    for arguments in ([*both, listed], [listed, listed, *both], ["-", *both], [one, listed, "--name", "rendered-worker-b"]):
        assert "-server a\n+server b\n" in agent("diff", *arguments, input=listed.read_text(), status=1).stdout
    assert 'no config named "c"' in agent("diff", one, one, "--name", "c", status=2).stderr
    assert "does not go with a folder" in agent("diff", tmp_path, tmp_path, "--name", "c", status=2).stderr

    fragment = machine_config("99-motd", files=[file("/etc/motd", "hello")])
    fragment["metadata"]["labels"] = {"machineconfiguration.openshift.io/role": "worker"}
    saved(tmp_path / "motd.json", fragment)
    agent("lint", tmp_path / "motd.json", "--base", listed, "--name", "rendered-worker-b")
    assert "from rendered-worker-b" in agent("diff", listed, "--name", "rendered-worker-b", "--with", tmp_path / "motd.json", status=1).stdout
    agent("start", "--root-mount", root.root, "--once-from", listed, "--name", "rendered-worker-b", "--skip-reboot")
    assert root.read("/etc/chrony.conf") == "server b\n"


def test_a_node_is_compared_with_a_sanitized_config_as_far_as_it_goes(root):
    root.apply(CONFIG)
    config = sanitized(CONFIG)
    # Neither a file's length nor a unit's equal one proves anything.
    root.write("/etc/chrony.conf", "a much longer text\n")
    root.write(f"{UNITS}/off.service", service(command="/bin/TRUE"))
    result = root.run("--once", "-o", "json", config=config)
    assert gaps(result)["/etc/chrony.conf"] == gaps(result)[f"{UNITS}/off.service"] == "redacted"
    text = root.run("--once", config=config).stdout
    assert "matches" not in text and "12 paths not checked in full, because the content is redacted" in text

    root.write(f"{UNITS}/crio.service.d/10-a.conf", "[Service]\nNice=10\n")
    root.write(f"{UNITS}/crio.service.d/20-b.conf", "[Service]\n")
    root.path(f"{UNITS}/multi-user.target.wants/on.service").unlink()
    root.path(KUBELET_CONF).unlink()
    root.path("/usr/local/bin/tool").chmod(0o700)
    result = root.run("--once", "--diff", "--show-secrets", "-o", "json", config=config, status=1)
    assert kinds(result) == [
        (KUBELET_CONF, "missing"),
        (f"{UNITS}/crio.service.d/10-a.conf", "content"),
        (f"{UNITS}/crio.service.d/20-b.conf", "content"),
        (f"{UNITS}/multi-user.target.wants/on.service", "enablement"),
        ("/usr/local/bin/tool", "mode"),
    ]
    contents = {path["path"]: path["content"] for path in json.loads(result.stdout)["paths"]}
    assert (contents[f"{UNITS}/crio.service.d/10-a.conf"], contents["/usr/local/bin/tool"]) == ("redacted", "unknown")

    shown = root.run("show", f"{UNITS}/crio.service.d/10-a.conf", config=config, status=2)
    assert shown.stdout == "" and "is redacted in rendered-worker-a" in shown.stderr and "of 17 bytes" in shown.stderr
    assert "bytes" not in root.run("show", "/etc/chrony.conf", config=config, status=2).stderr
    assert "/etc/chrony.conf" in root.run("show", "/etc/kubernetes/link", config=config).stdout


def test_diff_claims_of_sanitized_configs_only_what_the_lengths_prove(tmp_path):
    plain = saved(tmp_path / "plain.json", CONFIG)
    old = saved(tmp_path / "old.json", sanitized(CONFIG))
    for other in (old, plain):
        result = agent("diff", old, other, "-o", "json")
        assert [json.loads(result.stdout)[key] for key in ("paths", "actions")] == [[], []]
        assert set(gaps(result).values()) == {"redacted"}
        assert "nothing changes in what could be compared" in agent("diff", old, other).stdout
        assert "--fail-on reboot cannot be decided" in agent("diff", old, other, "--fail-on", "reboot", status=2).stderr

    newer = changed(
        CONFIG,
        "rendered-worker-b",
        files=[file("/etc/chrony.conf", "server longer\n"), file("/etc/motd", "new")],
        units=[{"name": "on.service", "enabled": True, "contents": service(command="/bin/longer")}],
    )
    new = saved(tmp_path / "new.json", sanitized(newer))
    result = agent("diff", old, new, "-o", "json", "--fail-on", "reboot", status=1)
    parsed = json.loads(result.stdout)
    assert [(path["path"], path["content"]) for path in parsed["paths"]] == [("/etc/motd", "redacted"), (f"{UNITS}/on.service", "redacted")]
    assert parsed["actions"][-1] == {"type": "reboot", "causes": ["/etc/motd", "on.service"]}
    assert gaps(result)["/etc/chrony.conf"] == "redacted-other-length"
    assert "a node would then need at least:" in agent("diff", old, new, status=1).stdout


def test_sanitized_fragments_are_linted_and_merged_and_stay_redacted(root, tmp_path):
    def fragment(name, **entries):
        config = machine_config(name, **entries)
        config["metadata"]["labels"] = {"machineconfiguration.openshift.io/role": "worker"}
        return config

    folder = tmp_path / "mcs"
    folder.mkdir()
    files = [file(f"/etc/{name}", "secret", overwrite=True) for name in ("kept", "replaced")]
    units = [{"name": "a.service", "enabled": True, "contents": service(), "dropins": [{"name": "a.conf", "contents": "[Unit]\n"}]}]
    saved(folder / "00.json", sanitized(fragment("00-base", files=files, units=units)))
    saved(folder / "99.json", fragment("99-own", files=[file("/etc/replaced", "known"), {"path": "/etc/kept", "mode": 0o644}]))

    problems = json.loads(agent("lint", folder, "-o", "json", status=1).stdout)["problems"]
    assert [problem["rule"] for problem in problems] == ["redacted"]
    assert "4 entries are redacted" in problems[0]["message"]
    rendered = json.loads(agent("render", folder, "--pool", "worker", "-o", "json").stdout)
    kept, replaced = ignition(rendered)["storage"]["files"]
    assert "_REDACTED" in kept["contents"] and replaced["contents"] == {"source": "data:,known"}
    assert "/etc/kept" in gaps(agent("diff", folder, folder, "-o", "json"))

    before = root.snapshot(without=(), identity=True)
    assert NEVER_APPLIED in root.run("apply", config=rendered, status=2).stderr
    assert "never applied" in root.run("apply", "--with", folder, status=2).stderr
    assert root.snapshot(without=(), identity=True) == before


@pytest.mark.parametrize("version", ["3.5.0", "2.2.0"])
def test_a_sanitized_config_is_never_written(root, tmp_path, version):
    def config(name, content):
        more = {"filesystem": "root"} if version == "2.2.0" else {}
        return machine_config(name, files=[file("/etc/motd", content) | more], version=version)

    redacted = saved(tmp_path / "redacted.json", sanitized(config("a", "first")))
    root.apply(config("a", "first"))
    root.apply(config("b", "second"))
    root.write("/etc/first-boot.json", redacted.read_text())
    (kept,) = (path for path in root.path("/var/lib/mcd-agent/history").iterdir() if "first" in path.read_text())
    kept.write_text(kept.read_text().split("\n")[0] + "\n" + redacted.read_text())
    # A refusal goes on the trail, and changes nothing else.
    trail = ["/var/lib/mcd-agent/trail"]
    before = root.snapshot(without=trail, identity=True)

    for command in (["apply"], ["apply", "--force"], ["plan"], ["repair"], ["repair", "--dry-run"]):
        assert NEVER_APPLIED in root.run(*command, config=redacted, status=2).stderr
    assert "never applied" in root.run("apply", "--with", redacted, status=2).stderr
    assert NEVER_APPLIED in root.run("rollback", status=2).stderr
    for command in (
        ["start", "--once-from", redacted, "--skip-reboot"],
        ["firstboot-complete-machineconfig", "--machineconfig-file", "/etc/first-boot.json"],
    ):
        assert NEVER_APPLIED in agent(*command, "--root-mount", root.root, status=2).stderr
    assert root.snapshot(without=trail, identity=True) == before
    assert NEVER_APPLIED in root.read(trail[0])

    # Version 0.1.0 took such a config, and emptied its files. The real one mends that.
    root.write(f"{STATE}/currentconfig", redacted.read_text())
    root.write("/etc/motd", "")
    root.apply(config("a", "first"))
    assert root.read("/etc/motd") == "first" and root.findings() == []


def test_a_dry_run_prints_the_plan_that_repair_runs(root):
    root.apply(CONFIG)
    assert root.run("repair", "--dry-run").stdout == "nothing to change: the node is at rendered-worker-a\n"
    root.write("/etc/chrony.conf", "edited\n")
    root.path("/usr/local/bin/tool").unlink()
    root.write(f"{UNITS}/on.service", service(command="/bin/false"))
    text = root.run("repair", "--dry-run", status=1).stdout
    assert text.startswith("repairing rendered-worker-a would change 3 paths\n  change  /etc/chrony.conf (edited by hand)\n")
    assert "restart on.service" in text

    for paths, count in ((["/var/usrlocal/bin"], 1), ([], 2)):
        before = root.snapshot(without=(), identity=True)
        planned = json.loads(root.run("repair", "--dry-run", "-o", "json", *paths, status=1).stdout)
        assert root.snapshot(without=(), identity=True) == before
        done = json.loads(root.run("repair", "-o", "json", *paths).stdout)
        assert len(planned["changes"]) == count and planned == {key: done[key] for key in planned}
    assert root.findings() == []
