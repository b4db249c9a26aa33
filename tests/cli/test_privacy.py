"""The records are closed to other users, and an OS image holds nothing that it was not told to."""

import base64
import json
import os
import subprocess

import pytest

from rigs import BUILD_DIR
from rigs.needs import need_program
from rigs.scratch import STATE, file, machine_config

OWN = "/var/lib/mcd-agent"
BASE = file("/etc/base", "base")
WITH_SECRET = machine_config("a", [BASE, file("/etc/token", "SECRET", 0o600)])
LEFT_OPEN = [
    f"{STATE}/orig/etc/closed/key.mcdorig",
    f"{STATE}/noorig/etc/closed/name.mcdnoorig",
    f"{STATE}/bootstrapconfigdiff",
    f"{STATE}/previous-logs/1/log",
    "/etc/mcs-machine-config-content.json",
    "/etc/ignition-machine-config-encapsulated.json.bak",
    "/etc/mco/internal-registry-pull-secret.json",
]


def holding(root, text, **more):
    found = subprocess.run(["grep", "-rls", text, "."], cwd=root.root, capture_output=True, text=True, **more)
    return sorted(path[1:] for path in found.stdout.split())


def open_to_others(root):
    return holding(root, "SECRET", user=65534, group=65534, extra_groups=[])


@pytest.mark.parametrize("command", [["apply"], ["repair"], ["start", "--skip-reboot", "--once-from"]], ids=lambda c: c[0])
def test_records_that_upstream_left_open_are_closed_even_with_nothing_to_change(root, command):
    current = root.write(f"{STATE}/currentconfig", json.dumps(WITH_SECRET))
    root.write("/etc/base", "base")
    root.write("/etc/token", "SECRET", 0o600)
    for path in LEFT_OPEN:
        root.write(path, "SECRET")
    assert len(open_to_others(root)) == len(LEFT_OPEN) + 1
    if command[0] == "start":
        subprocess.run([BUILD_DIR / "mcd-agent", *command, current, "--root-mount", root.root], check=True)
    else:
        root.run(*command)
    assert open_to_others(root) == []


def test_the_images_own_record_is_left_for_ostree_to_update(root):
    for top in ("", "/usr"):
        root.write(f"{top}{STATE}/currentconfig", json.dumps(machine_config("baked", [BASE])))
    root.run("repair")
    assert root.path(f"{STATE}/currentconfig").stat().st_mode & 0o777 == 0o644


def test_another_user_can_still_compare_the_node_with_a_config_of_their_own(root):
    public = machine_config("a", [BASE])
    root.apply(public)
    program = os.open(BUILD_DIR / "mcd-agent", os.O_RDONLY)
    argv = [f"/proc/self/fd/{program}", "--once", "--root", ".", "--config", "-", "-o", "json"]
    result = subprocess.run(
        argv, input=json.dumps(public), cwd=root.root, user=65534, pass_fds=[program], capture_output=True, text=True
    )
    os.close(program)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["unchecked"] == [{"path": "", "field": "transaction", "reason": "unreadable"}]


@pytest.fixture
def image(root):
    root.path("/usr/lib/bootc").mkdir()
    return root


def test_an_image_has_no_history(image):
    image.write(f"{OWN}/history/00000001", "from a base image: SECRET")
    image.apply(WITH_SECRET)
    image.apply(machine_config("b", [BASE]))
    assert holding(image, "SECRET") == [] and not image.has(f"{OWN}/history")


def test_an_image_keeps_public_originals_and_no_secret_one(image):
    image.write("/etc/public", "the original")
    image.write("/etc/closed", "SECRET", 0o600)
    image.write("/etc/private/inside", "SECRET").parent.chmod(0o700)
    image.write("/etc/marked", "password = SECRET-hunter2\n")
    image.write("/etc/shadow", "core:$6$SECRET:19000::::::\n", 0)
    paths = ["/etc/public", "/etc/closed", "/etc/private/inside", "/etc/marked"]
    replacing = machine_config("a", [BASE, *(file(path, "config") for path in paths)], password_hash="$6$config")
    assert image.run("apply", config=replacing).stderr.count("the image keeps no copy") == 3
    image.write("/etc/base", "SECRET edit", 0o600)
    image.apply(machine_config("b", [BASE]))
    assert holding(image, "SECRET") == [] and image.read("/etc/public") == "the original"


def test_an_image_keeps_a_closed_original_that_a_package_ships(image, tmp_path):
    spec = "Name: t\nVersion: 1\nRelease: 1\nSummary: t\nLicense: MIT\nBuildArch: noarch\n%description\n%install\n"
    spec += "mkdir %{buildroot}/var; echo shipped | tee %{buildroot}/var/a >%{buildroot}/var/b\n%files\n%attr(600,-,-) /var/?\n"
    (tmp_path / "t.spec").write_text(spec)
    subprocess.run([need_program("rpmbuild"), "-bb", "--quiet", "-D", f"_topdir {tmp_path}", tmp_path / "t.spec"], check=True)
    image.use_rpm_of_this_machine(next(tmp_path.glob("RPMS/*/*.rpm")))
    image.path("/ostree").symlink_to("sysroot/ostree")
    image.path("/var/b").write_text("SECRET")
    image.apply(machine_config("a", [BASE, file("/var/a", "config"), file("/var/b", "config")]))
    image.apply(machine_config("b", [BASE]))
    assert image.read("/var/a") == "shipped\n" and not image.has("/var/b")


def generated_key(*arguments):
    return subprocess.run([need_program("openssl"), *arguments], check=True, capture_output=True, text=True).stdout


LOGIN = json.dumps({"auths": {"registry.example": {"auth": "dXNlcjpTRUNSRVQ="}}})
ED25519 = ("genpkey", "-algorithm", "ed25519")
SECRETS = {
    "the kubelet's pull secret": lambda: machine_config("a", [file("/var/lib/kubelet/config.json", LOGIN, 0o600)]),
    "ostree's pull secret": lambda: machine_config("a", [file("/etc/ostree/auth.json", LOGIN)]),
    "a pull secret in a unit": lambda: machine_config(
        "a", units=[{"name": "a.service", "contents": f"[Service]\nExecStart=echo {json.dumps(LOGIN)}\n"}]
    ),
    "a key": lambda: machine_config("a", [file("/etc/tls.pem", generated_key(*ED25519))]),
    "a key in a kubeconfig": lambda: machine_config(
        "a", [file("/etc/k", f"client-key-data: {base64.b64encode(generated_key(*ED25519).encode()).decode()}\n")]
    ),
}


@pytest.mark.parametrize("kind", SECRETS)
def test_an_image_build_refuses_a_secret_unless_told_to_build_it_in(image, kind):
    config = SECRETS[kind]()
    before = image.snapshot(without=(), identity=True)
    for command in (["plan"], ["apply"], ["apply", "--force"], ["repair"]):
        said = image.run(*command, config=config, status=2).stderr
        assert "--build-in-secrets" in said and "dXNlcj" not in said
    assert image.snapshot(without=(), identity=True) == before
    image.apply(config, "--build-in-secrets")
    # What the image has already needs no flag again.
    config["spec"]["config"]["storage"]["files"].append(BASE)
    image.apply(config)
