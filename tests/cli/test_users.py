"""Users and groups with no cluster, compared with the programs that Ignition runs."""

import fcntl
import json
import os
import shutil
import subprocess

import pytest

from rigs import BUILD_DIR
from rigs.needs import need_program
from rigs.scratch import SHADOW_TIME, STATE, Json, Scratch, file, machine_config, with_accounts

LEDGER = f"{STATE}/mcd-agent-ledger.json"
OLD, NEW = "ssh-ed25519 AAAAold", "ssh-ed25519 AAAAnew 100% \"mine\""
ANN: Json = {"name": "ann", "sshAuthorizedKeys": [OLD], "passwordHash": "$6$ann$secret", "groups": ["video"]}
FILES = ["/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow", "/etc/subuid", "/etc/subgid"]


def config(name, users=(), groups=(), files=()):
    return with_accounts(machine_config(name, files), users, groups)


def keys_of(user):
    return f"/var/home/{user}/.ssh/authorized_keys.d/ignition"


def row(root, path, name):
    return next((line.split(":") for line in root.read(path).splitlines() if line.startswith(name + ":")), None)


def furnish(root):
    root.write("/etc/group", "root:x:0:\nwheel:x:10:core\nvideo:x:39:\nusers:x:100:\ndaemon:x:990:\ncore:x:1000:\n")
    root.write("/etc/gshadow", "root:::\nwheel:::core\nvideo:::\nusers:::\ndaemon:::\ncore:!::\n", 0)
    for path in ("/etc/subuid", "/etc/subgid"):
        root.write(path, "core:524288:65536\n")
    defaults = "UID_MIN 1000\nSYS_UID_MIN 201\nSUB_UID_MIN 524288\nHOME_MODE\t0700\nPASS_MAX_DAYS 90\nPASS_MIN_DAYS 0\n"
    root.write("/etc/login.defs", defaults + "#UID_MIN 5\nSUB_GID_MIN 524288\nUSERGROUPS_ENAB yes\n")
    root.write("/etc/default/useradd", "GROUP=100\nHOME=/var/home\nINACTIVE=30\nEXPIRE=2040-01-02\nSHELL=/bin/bash\n")
    root.write("/etc/skel/.bashrc", "rc\n")
    root.write("/etc/skel/.config/tool", "tool\n", 0o600)
    root.path("/etc/skel/.link").symlink_to(".bashrc")
    root.path("/root").symlink_to("var/roothome")


@pytest.fixture(autouse=True)
def furnished(root, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", SHADOW_TIME)
    furnish(root)


def provision(root, users, groups=()):
    """Runs groupadd, useradd and usermod with the arguments that Ignition gives them, and writes the keys."""
    valued = {"gid": "--gid", "uid": "--uid", "gecos": "--comment", "homeDir": "--home-dir", "primaryGroup": "--gid"}
    valued |= {"shell": "--shell", "passwordHash": "--password"}
    switches = {"system": "--system", "noUserGroup": "--no-user-group"}

    def run(program, account, *more):
        argv = [word for key, flag in valued.items() if key in account for word in (flag, str(account[key]))]
        argv += [flag for key, flag in switches.items() if account.get(key)]
        argv += ["--groups", ",".join(account["groups"])] if "groups" in account else []
        subprocess.run([need_program(program), "--root", root.root, *more, *argv, account["name"]], check=True)

    # useradd needs /proc to copy the skeleton's modes.
    root.path("/proc").mkdir()
    subprocess.run(["mount", "-t", "proc", "-o", "ro", "proc", root.path("/proc")], check=True)
    for group in groups:
        run("groupadd", group)
    for user in users:
        if row(root, "/etc/passwd", user["name"]):
            run("usermod", user)
        else:
            run("useradd", {"passwordHash": "*", **user}, "--no-create-home" if user.get("noCreateHome") else "--create-home")
        if "sshAuthorizedKeys" in user:
            path = root.write(keys_of(user["name"]), "\n".join(user["sshAuthorizedKeys"]) + "\n", 0o600)
            for made in (path, path.parent, path.parents[1]):
                os.chown(made, *map(int, row(root, "/etc/passwd", user["name"])[2:4]))
                made.chmod(0o600 if made == path else 0o700)
    subprocess.run(["umount", root.path("/proc")], check=True)


def accounts(root):
    return {path: node[:4] for path, node in root.snapshot().items() if path in FILES or path.startswith("/var/home")}


GROUPS = [{"name": "team"}, {"name": "fixed", "gid": 1003, "passwordHash": "$6$g$secret"}, {"name": "svc", "system": True}]
USERS = [
    {"name": "zoe", "gecos": "Zoë Z,,,", "shell": "/bin/zsh", "groups": ["wheel", "team"]},
    ANN,
    {"name": "core", "groups": ["wheel", "fixed"], "shell": "/bin/bash", "passwordHash": "$6$core$secret"},
    {"name": "numbered", "uid": 2000, "homeDir": "/var/home/elsewhere", "primaryGroup": "team"},
    {"name": "shared", "noUserGroup": True, "noCreateHome": True},
    {"name": "service", "system": True},
    {"name": "low", "uid": 500},
]


def test_accounts_are_made_as_useradd_makes_them(root, tmp_path):
    result = root.run("apply", config=config("a", USERS, GROUPS))
    assert "secret" not in result.stdout + result.stderr and "reboot" not in result.stdout
    with Scratch(tmp_path / "real") as real:
        furnish(real)
        provision(real, USERS, GROUPS)
        assert accounts(root) == accounts(real)
    # Quiet, since it would also warn of the shells that this root lacks.
    subprocess.run([need_program("pwck"), "--read-only", "--quiet", "--root", root.root], check=True)
    subprocess.run([need_program("grpck"), "--read-only", "--root", root.root], check=True)
    assert root.findings() == [] and root.apply(None)["changes"] == root.apply(None)["unchecked"] == []


@pytest.mark.parametrize("has_result", [True, False])
def test_a_provisioned_machine_is_taken_over_as_it_is_and_a_key_can_rotate(root, has_result):
    provision(root, USERS, GROUPS)
    if has_result:
        root.write("/etc/.ignition-result.json", "{}")
    assert root.findings(config("a", USERS, GROUPS)) == []
    result = root.apply(config("a", USERS, GROUPS))
    assert result["changes"] == result["unchecked"] == []

    others = [user for user in USERS if user != ANN]
    root.write("/var/home/ann/.ssh/authorized_keys", OLD + "\n")
    assert root.apply(config("b", [*others, {**ANN, "sshAuthorizedKeys": [NEW]}], GROUPS))["actions"] == []
    assert root.read(keys_of("ann")) == NEW + "\n" and root.read("/var/home/ann/.ssh/authorized_keys") == ""

    root.apply(config("c", others, GROUPS))
    assert not root.has(keys_of("ann")) and root.has("/var/home/ann/.bashrc") and row(root, "/etc/passwd", "ann")
    assert row(root, "/etc/shadow", "ann")[1] == "*" and row(root, "/etc/group", "video")[3] == ""
    root.run("rollback")
    assert root.read(keys_of("ann")) == NEW + "\n" and row(root, "/etc/shadow", "ann")[1] == ANN["passwordHash"]


def test_root_and_the_accounts_that_the_os_ships_are_managed_too(root):
    root.write("/usr/lib/group", "docker:x:982:\n")
    root.write("/usr/lib/passwd", "shipped:x:1001:982::/var/lib/shipped:/sbin/nologin\n")
    admin = {"name": "root", "sshAuthorizedKeys": [NEW], "passwordHash": "$6$root"}
    root.apply(config("a", [admin, {"name": "ann"}, {"name": "shipped"}, {"name": "core", "groups": ["docker"]}]))
    assert root.read("/var/roothome/.ssh/authorized_keys.d/ignition") == NEW + "\n" and root.findings() == []
    assert row(root, "/etc/group", "docker") == ["docker", "x", "982", "core"] and row(root, "/etc/group", "wheel")[3] == "core"
    assert row(root, "/etc/passwd", "ann")[2] == "1002" and not row(root, "/etc/passwd", "shipped")
    root.apply(config("b"))
    assert row(root, "/etc/shadow", "root")[1] == "!" and os.listdir(root.path("/var/roothome")) == []


def test_a_file_may_belong_to_a_user_that_the_config_makes(root):
    owned = file("/home/ann/.bashrc", "mine", user={"name": "ann"}, group={"name": "team"})
    wanted = config("a", [ANN], [{"name": "team", "gid": 77}], [owned, file("/etc/subuid", "ann:1:1\n")])
    wanted["spec"]["config"]["storage"]["directories"] = [{"path": "/var/home/ann", "mode": 0o750}]
    root.apply(wanted)
    tree = root.snapshot()
    assert tree["/var/home/ann/.bashrc"][1:4] == (1001, 77, b"mine") and tree["/var/home/ann"][:2] == ("drwxr-x---", 1001)
    assert root.read("/etc/subuid") == "ann:1:1\n" and root.findings() == []


def test_drift_of_accounts_is_found_and_repaired(root):
    root.apply(config("a", [ANN]))
    made = accounts(root)
    subprocess.run([need_program("usermod"), "--root", root.root, "-G", "", "-p", "$6$other", "ann"], check=True)
    assert root.findings() == [("/etc/group", "account"), ("/etc/gshadow", "account"), ("/etc/shadow", "password")]
    said = root.run("--once", "--diff", status=1)
    assert "missing member ann of group video" in said.stdout + said.stderr and "$6$" not in said.stdout + said.stderr
    root.run("repair")
    assert accounts(root) == made

    subprocess.run([need_program("userdel"), "--root", root.root, "--remove", "ann"], check=True)
    assert ("/etc/passwd", "account") in root.findings()
    root.run("repair")
    assert accounts(root) == made


def test_only_an_account_that_the_agent_made_is_deleted(root):
    before = [root.read(path) for path in FILES]
    root.apply(config("a", [ANN], [{"name": "team"}]))
    gone = config("b", *([{"name": name, "shouldExist": False} for name in names] for names in (["ann", "core"], ["team"])))
    assert root.apply(gone)["unchecked"] == [{"path": "", "field": "passwd.users.core.shouldExist", "reason": "foreign-account"}]
    assert [root.read(path) for path in FILES] == before and root.findings() == []
    assert root.has("/var/home/ann/.bashrc") and not root.has(keys_of("ann"))


@pytest.mark.parametrize(
    "user, field",
    [
        ({"name": "core", "uid": 1234}, "core.uid"),
        ({"name": "core", "homeDir": "/srv/core"}, "core.homeDir"),
        ({"name": "ann", "uid": 0}, "ann.uid"),
        ({"name": "ann", "uid": -1}, "ann.uid"),
        ({"name": "ann", "groups": ["absent"]}, "ann.groups"),
        ({"name": "ann", "primaryGroup": "absent"}, "ann.primaryGroup"),
        ({"name": "ann", "gecos": "two\nlines"}, "ann.gecos"),
        ({"name": "ann", "shell": "/bin/sh:x"}, "ann.shell"),
        ({"name": "ann", "homeDir": "relative"}, "ann.homeDir"),
        ({"name": "wheel"}, "wheel.primaryGroup"),
        ({"name": "../ann"}, "../ann.name"),
    ],
)
def test_an_account_that_cannot_be_made_so_is_refused(root, user, field):
    before = root.snapshot()
    assert f"passwd.users.{field}: " in root.run("apply", config=config("a", [user]), status=2).stderr
    assert root.snapshot() == before


def test_an_obstacle_that_the_node_already_has_holds_no_key_up(root):
    root.apply(config("a", [{**ANN, "uid": 1500}]))
    subprocess.run([need_program("usermod"), "--root", root.root, "--uid", "1600", "ann"], check=True)
    result = root.apply(config("b", [{**ANN, "uid": 1500, "sshAuthorizedKeys": [NEW]}]))
    assert [gap["field"] for gap in result["unchecked"]] == ["passwd.users.ann.uid"]
    assert root.read(keys_of("ann")) == NEW + "\n" and row(root, "/etc/passwd", "ann")[2] == "1600"


@pytest.mark.parametrize("uid, status", [(3000, 0), (1001, 2)], ids=["merged", "in conflict"])
def test_an_account_that_another_program_adds_meanwhile_is_kept(root, tmp_path, uid, status):
    (tmp_path / "config").write_text(json.dumps(config("a", [ANN])))
    argv = [BUILD_DIR / "mcd-agent", "apply", "--root", root.root, "--config", tmp_path / "config"]
    with open(root.write("/etc/.pwd.lock", "", 0o600), "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        agent = subprocess.Popen(argv, stderr=subprocess.PIPE, text=True)
        assert agent.stderr and any("release /etc/.pwd.lock" in line for line in agent.stderr)
        root.write("/etc/passwd", root.read("/etc/passwd") + f"added:x:{uid}:100:::\n")
        root.write("/etc/group", root.read("/etc/group").replace("39:", "39:added"))
    assert agent.wait() == status and row(root, "/etc/passwd", "added")
    assert row(root, "/etc/group", "video")[3] == ("added" if status else "added,ann")
    assert root.has("/var/home/ann") == bool(row(root, "/etc/passwd", "ann")) == (status == 0)


def appending(path, text):
    return {"path": path, "append": [file(path, text)["contents"]]}


@pytest.mark.parametrize(
    "path, line, anns",
    [
        ("/etc/subuid", "svc:589824:65536\n", "ann:655360:65536"),
        ("/etc/subgid", "# more\nsvc:900000:10\n", "ann:589824:65536"),
        ("/etc/group", "docker:x:1001:\n", "ann:x:1002:"),
        ("/etc/passwd", "svc:x:1001:100::/:/bin/false\n", "ann:x:1002:1002::/var/home/ann:/bin/bash"),
    ],
)
@pytest.mark.parametrize("came_first", [False, True], ids=["together", "the text first"])
def test_a_config_may_append_to_an_account_file_and_make_accounts_in_it(root, path, line, anns, came_first):
    if came_first:
        root.apply(config("a", files=[appending(path, line)]))
    both = config("a", [ANN], files=[appending(path, line)])
    assert root.apply(both)["unchecked"] == []
    assert root.read(path).count(line) == 1 and anns in root.read(path).splitlines()
    assert root.findings() == [] and root.apply(both)["changes"] == []

    root.apply(config("a", [ANN, {"name": "bob"}]))
    assert line not in root.read(path) and row(root, path, "ann") and row(root, path, "bob")
    root.apply(config("a"))
    assert row(root, path, "ann") and row(root, path, "bob") and root.findings() == []


@pytest.mark.parametrize("path", ["/etc/subuid", "/etc/group"])
def test_an_account_is_not_made_in_a_file_that_the_same_update_gives_back(root, path):
    original = root.read(path)
    root.apply(config("a", files=[file(path, original + "svc:900:900:\n")]))
    refusal = root.run("apply", config=config("a", [ANN]), status=2).stderr
    assert f"puts the original {path} back" in refusal and not row(root, "/etc/passwd", "ann")
    root.apply(config("a"))
    assert root.read(path) == original
    root.apply(config("a", [ANN]))
    assert row(root, path, "ann")


def test_an_account_is_not_made_in_a_file_that_the_config_writes_whole(root):
    both = config("a", [ANN], files=[file("/etc/group", root.read("/etc/group"))])
    assert "writes this file whole, and also changes an account" in root.run("apply", config=both, status=2).stderr


def test_a_rendered_config_keeps_to_the_clusters_rule(root, tmp_path):
    assert [gap["reason"] for gap in root.apply(config("rendered-a", [ANN]))["unchecked"]] == ["provisioning"]
    assert not row(root, "/etc/passwd", "ann") and root.findings() == []
    assert "non-core user" in root.run("apply", config=config("rendered-b", [{"name": "bob"}]), status=2).stderr

    for name, users in ("a", []), ("b", [ANN]):
        (tmp_path / name).write_text(json.dumps(config(name, users)))
    argv = [BUILD_DIR / "mcd-agent", "diff", tmp_path / "a", tmp_path / "b"]
    alone = subprocess.run(argv, capture_output=True, text=True)
    gate = subprocess.run([*argv, "--fail-on", "reboot"], capture_output=True, text=True)
    assert "can't reconcile" not in alone.stdout + alone.stderr and "$6$" not in alone.stdout + alone.stderr
    assert gate.returncode != 0 and "non-core user" in gate.stdout + gate.stderr


def test_users_that_an_earlier_release_skipped_are_left_until_the_config_changes(root):
    provision(root, [ANN])
    skipped = config("a", [ANN, {"name": "bob"}])
    root.write(f"{STATE}/currentconfig", json.dumps(skipped))
    root.write(LEDGER, json.dumps({"format": 1, "config": "a", "claims": {}, "units": [], "directories": []}))
    assert root.findings() == []
    result = root.apply(skipped)
    assert result["changes"] == [] and [gap["reason"] for gap in result["unchecked"]] == ["provisioning"]

    assert root.apply(config("b", [{"name": "bob"}]))["unchecked"] == []
    assert row(root, "/etc/passwd", "bob") and not root.has(keys_of("ann"))
    assert row(root, "/etc/shadow", "ann")[1] == "*" and row(root, "/etc/group", "video")[3] == ""


def test_an_image_has_its_homes_made_at_boot(root):
    root.path("/usr/lib/bootc").mkdir()
    shutil.rmtree(root.path("/var/home"))
    root.write("/etc/shadow", root.read("/etc/shadow").replace("root:!", "root:$6$original"), 0)
    users = [{**ANN, "sshAuthorizedKeys": [OLD, NEW]}, {"name": "root", "passwordHash": "$6$new"}]
    root.apply(config("a", users))
    assert not root.has("/var/home") and root.findings() == []
    assert not any(b"$6$original" in node[3] for node in root.snapshot(without=()).values() if isinstance(node[3], bytes))

    def boot():
        subprocess.run([need_program("systemd-tmpfiles"), "--create", f"--root={root.root}"], check=True)

    root.path("/usr/lib/bootc").rmdir()
    root.path("/var/home").mkdir()
    boot()
    assert root.read(keys_of("ann")) == f"{OLD}\n{NEW}\n" and root.findings() == []
    assert root.path("/var/home/ann/.config/tool").stat().st_uid == 1001

    root.apply(config("b", users[1:]))
    boot()
    assert not root.has(keys_of("ann"))


def test_a_fragment_can_add_a_user(root, tmp_path):
    root.apply(config("a", [ANN]))
    (tmp_path / "bob.json").write_text(json.dumps(config("bob", [{"name": "bob", "sshAuthorizedKeys": [NEW]}])))
    assert root.apply(None, "--with", tmp_path / "bob.json")["unchecked"] == []
    assert (root.read(keys_of("ann")), root.read(keys_of("bob"))) == (OLD + "\n", NEW + "\n")
