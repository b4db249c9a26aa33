"""The rpm-ostree and bootc backends. Those two are stand-ins; podman, skopeo, the registry and the deployments are real."""

import base64
import json
from pathlib import Path
from typing import Iterator

import pytest
from os_driver import Failed, Unreconcilable, change, spec, steady, system_of

from rigs.container_node import ContainerNode
from rigs.ostree import write_files
from rigs.scratch import machine_config

ABSENT = "example.com/os@sha256:" + "1" * 64
KERNEL = "kernel kernel-core kernel-modules kernel-modules-core kernel-modules-extra"
REALTIME = "{0} kernel-rt-core {0} kernel-rt-modules {0} kernel-rt-modules-extra"
CLEANUP = "rpm-ostree cleanup -p"
SWAP = f"rpm-ostree override remove {KERNEL} " + REALTIME.format("--install")
UNSWAP = f"rpm-ostree override reset {KERNEL} " + REALTIME.format("--uninstall")
STORED = "ostree-unverified-image:containers-storage:"
OFFERED = "kernel-rt-core kernel-rt-modules kernel-rt-modules-extra krb5-workstation libkadm5 usbguard"
POLICY = {"default": [{"type": "reject"}], "transports": {"docker": {"example.com": [{"type": "insecureAcceptAnything"}]}}}
REPOSITORY = "/etc/yum.repos.d/coreos-extensions.repo"


@pytest.fixture
def node(tmp_path: Path) -> Iterator[ContainerNode]:
    made = ContainerNode(tmp_path / "node", arguments=["root=LABEL=root", "a", "mine"])
    made.install_standins("rpm-ostree", "rpm")
    with made:
        yield made


def test_an_image_is_downloaded_first_and_then_staged_with_its_arguments(node: ContainerNode) -> None:
    system = system_of(node, "pod")
    image = node.publish_container("os", {"usr/marker": "2"})
    wanted = change(spec("a gone"), spec("--reboot a a", image=image))
    system("check", wanted)
    assert node.take_calls() == []
    system("download", wanted)
    assert node.take_calls("rpm-ostree") == [f"rpm-ostree rebase --experimental --download-only {STORED}{image}"]
    assert system.roles() == ["booted"]
    assert str(node.path("/run/ostree/auth.json").readlink()) == "/var/lib/kubelet/config.json"
    assert "InaccessiblePaths=\n" in node.run(["systemctl", "cat", "rpm-ostreed"]).stdout

    # Neither staging nor a repeated download needs the registry.
    node.registry.stop()
    write_files(node.path(), {"etc/mco/internal-registry-pull-secret.json": "{}"})
    for _ in range(2):
        system("stage", wanted)
        assert node.take_calls("rpm-ostree") == [
            CLEANUP,
            f"rpm-ostree rebase --experimental {STORED}{image}",
            "rpm-ostree kargs --delete-if-present=a --append=--reboot --append=a --append=a",
        ]
        system("download", wanted)
        node.take_calls()
    assert str(node.path("/run/ostree/auth.json").readlink()) == "/etc/mco/internal-registry-pull-secret.json"

    node.reboot()
    assert node.path("/usr/marker").exists() and node.sysroot.arguments() == "root=LABEL=root mine --reboot a a"
    # Upstream's daemon may change the OS next, when podman's copy is gone.
    assert (
        f"ostree-unverified-registry:{image}"
        in node.run(["sh", "-c", "cat /sysroot/ostree/deploy/*/deploy/*.origin"]).stdout
    )
    assert system.faults(wanted) == []
    system("drop_rollback")
    system("drop_rollback")
    assert node.take_calls("rpm-ostree") == ["rpm-ostree cleanup -r"]
    assert system.roles() == ["booted"]


def test_kernel_type_and_extensions_come_move_to_a_new_image_and_go(node: ContainerNode) -> None:
    system = system_of(node)
    accept = [{"type": "insecureAcceptAnything"}]
    policy = {"default": [{"type": "reject"}], "transports": {"docker": {"example.com": accept}}}
    image = node.publish_container("os")
    write_files(node.path(), {"etc/containers/policy.json": json.dumps(policy)})
    packages = {"kernel_type": "realtime", "extensions_image": node.publish_extensions(OFFERED)}
    first = spec(extensions=["kerberos"], **packages)
    second = spec(extensions=["usbguard"], image=image, **packages)
    third = spec(image=image, extensions_image=packages["extensions_image"])
    for transition, commands in [
        (change(spec(), first), [SWAP, "rpm-ostree install krb5-workstation libkadm5"]),
        (
            change(first, second),
            [
                UNSWAP + " --uninstall krb5-workstation --uninstall libkadm5",
                f"rpm-ostree rebase --experimental {STORED}{image}",
                SWAP,
                "rpm-ostree install usbguard",
            ],
        ),
        (change(second, third), [UNSWAP + " --uninstall usbguard"]),
    ]:
        assert system.faults(transition) != []
        node.registry.start()
        system("download", transition)
        node.registry.stop()
        system("stage", transition)
        assert node.take_calls("rpm-ostree") == [CLEANUP, *commands]
        assert not node.path(REPOSITORY).exists()
        assert "BindReadOnlyPaths" not in node.run(["systemctl", "cat", "rpm-ostreed"]).stdout
        if transition["to"] is second:
            seen = json.loads((node.standin_state / "policy-seen").read_text())
            ((scope, rule),) = seen["transports"]["containers-storage"].items()
            assert scope.startswith(f"[vfs@/var/lib/containers/storage]{image}@")
            assert (rule, seen["default"]) == (accept, policy["default"])
        node.reboot()
        assert system.faults(transition) == []
    assert json.loads(node.path("/etc/containers/policy.json").read_text()) == policy


def test_packages_that_the_image_holds_and_layering(node: ContainerNode) -> None:
    system = system_of(node)
    image = node.sysroot.remote.publish("os/next", {"usr/share/image-packages": "sysstat\n"})
    held = spec(image=image, extensions=["sysstat"], extensions_image=node.publish_extensions(OFFERED))
    system.update(change(spec(), held))
    assert node.take_calls("rpm-ostree")[1:] == [
        "rpm-ostree rebase --cache-only origin:os/next",
        "rpm-ostree install sysstat",
    ]
    node.reboot()
    assert system("deployments")[0]["packages"] == []
    assert system.faults(change(held, held)) == []

    image = node.publish_container("layered")
    layered = spec(image=image, extensions=["usbguard"], kernel_type="realtime")
    system("stage", change(held, layered, layered=True))
    assert node.take_calls("rpm-ostree")[1:] == [f"rpm-ostree rebase --experimental {STORED}{image}"]


def test_failures_leave_nothing_pending(node: ContainerNode) -> None:
    system = system_of(node)
    with pytest.raises(Unreconcilable, match="baseOSExtensionsContainerImage: .* is not a container image"):
        system("check", steady(extensions=["usbguard"], extensions_image="--help"))
    with pytest.raises(Failed, match="after 3 attempts: .*manifest unknown"):
        system("download", steady(image=ABSENT))
    assert system.log.count("running podman pull") == 3

    wanted = steady("b", extensions=["usbguard"], extensions_image=node.publish_extensions(OFFERED))
    write_files(node.standin_state, {"fail": "rpm-ostree install", "busy": ""})
    with pytest.raises(Failed, match="rpm-ostree install usbguard failed .*made to fail"):
        system("stage", wanted)
    commands = [call.split()[1] for call in node.take_calls("rpm-ostree")]
    assert commands == ["cleanup", "cancel", "cleanup", "kargs", "install", "cleanup"]
    assert system.roles() == ["booted"] and not node.path(REPOSITORY).exists()

    # A tool that reports success without doing the work.
    (node.sysroot.var / "usrlocal/bin/rpm-ostree").write_text("#!/bin/sh\n")
    with pytest.raises(Failed, match=r"the new deployment is wrong: missing expected kernel arguments: \[b\]"):
        system("stage", steady("b"))
    with pytest.raises(Failed, match=r"the new deployment is wrong"):
        system("stage", steady(kernel_type="realtime"))


def test_a_programs_error_is_quoted_without_its_secrets(node: ContainerNode) -> None:
    password, proxy_password, stranger = "Registry-pa55word", "Proxy-pa55", "Unkn0wn-pa55"
    auth = base64.b64encode(f"robot:{password}".encode()).decode()
    secret = {"auths": {"mirror1.example.com:5000": {"auth": auth}}}
    proxy = f"HTTPS_PROXY=http://me:{proxy_password}@proxy:3128\n"
    write_files(node.path(), {"var/lib/kubelet/config.json": json.dumps(secret), "etc/mco/proxy.env": proxy})
    cause = "mirror1.example.com:5000: unable to retrieve auth token: invalid username/password: unauthorized"
    cause += ': auth token: 401 Unauthorized: Get "https://host/token": x509: unknown authority'
    message = f"sent {auth} as {password} by {proxy_password} to http://you:{stranger}@other\n{cause}"
    write_files(node.standin_state, {"fail": "rpm-ostree rebase", "message": message})
    system, image = system_of(node), node.publish_container("os")
    node.run(["podman", "pull", image])
    with pytest.raises(Failed) as failure:
        system("stage", steady(image=image))
    for said in (str(failure.value), system.log):
        assert "sent [withheld] as [withheld] by [withheld] to [withheld]" in said and cause in said and image in said
        assert not any(each in said for each in (auth, password, proxy_password, stranger))


def test_an_image_that_is_no_os_is_found_by_the_download(node: ContainerNode) -> None:
    write_files(node.path(), {"etc/containers/policy.json": json.dumps(POLICY)})
    write_files(node.standin_state, {"fail": "rpm-ostree rebase", "message": "Target image does not have ostree.bootable"})
    with pytest.raises(Failed, match="ostree.bootable"):
        system_of(node)("download", steady(image=node.publish_container("os")))
    assert "BindReadOnlyPaths" not in node.run(["systemctl", "cat", "rpm-ostreed"]).stdout


def test_the_temporary_policy_matches_an_image_with_no_tag_or_digest(node: ContainerNode) -> None:
    write_files(node.path(), {"etc/containers/policy.json": json.dumps(POLICY)})
    system, image = system_of(node), node.publish_container("os:latest").removesuffix(":latest")
    system.update(steady(image=image))
    assert system("deployments")[0]["image"] == image == "example.com/os"


def test_without_podman_the_image_comes_from_the_registry(node: ContainerNode) -> None:
    node.run(["mount", "--bind", "/dev/null", "/usr/bin/podman"])
    system, image = system_of(node, "outside"), node.publish_container("os")
    system.update(steady(image=image))
    assert [call for call in node.take_calls() if "rebase" in call] == [
        f"rpm-ostree rebase --experimental {option}ostree-unverified-registry:{image}" for option in ("--download-only ", "")
    ]


def test_a_pull_goes_through_the_nodes_proxy(node: ContainerNode) -> None:
    write_files(node.path(), {"etc/mco/proxy.env": "# Settings\nHTTPS_PROXY=http://127.0.0.1:1\nNO_PROXY=other\n"})
    note = '#!/bin/sh\n[ "$1" != pull ] || echo "$HTTPS_PROXY $NO_PROXY" >/var/seen\nexec /usr/bin/podman "$@"\n'
    write_files(node.sysroot.var, {"usrlocal/bin/podman": note})
    (node.sysroot.var / "usrlocal/bin/podman").chmod(0o755)
    system_of(node)("download", steady(image=node.publish_container("os")))
    assert (node.sysroot.var / "seen").read_text() == "http://127.0.0.1:1 other\n"


def test_each_release_gets_the_packages_that_its_extensions_image_has(node: ContainerNode) -> None:
    system, before = system_of(node), spec()
    always = "NetworkManager-libreswan libreswan kernel-rt-core kernel-rt-modules kernel-rt-modules-extra"
    for minor, extensions, packages in [
        (18, ["ipsec", "wasm"], "crun-wasm kernel-rt-kvm"),
        (21, ["ipsec", "wasm"], "crun-wasm kernel-rt-kvm openvswitch3.5-ipsec"),
        (22, ["ipsec"], "openvswitch3.6-ipsec"),
    ]:
        after = spec(
            image=node.publish_container(f"os:4.{minor}"),
            extensions_image=node.publish_extensions(f"{always} {packages} usbguard"),
            extensions=extensions,
            kernel_type="realtime",
        )
        system.update(change(before, after))
        node.reboot()
        assert sorted(system("deployments")[0]["packages"]) == sorted(f"{always} {packages}".split())
        assert system.faults(change(after, after)) == []
        before = after


def test_a_failed_boot_loader_update_only_warns(node: ContainerNode) -> None:
    node.install_standins("mokutil")
    write_files(node.path(), {"etc/mco/proxy.env": "HTTPS_PROXY=http://127.0.0.1:1\n"})
    note = '#!/bin/sh\n[ "$1" != run ] || echo "$HTTPS_PROXY" >/var/seen\nexec /usr/bin/podman "$@"\n'
    write_files(node.sysroot.var, {"usrlocal/bin/podman": note})
    (node.sysroot.var / "usrlocal/bin/podman").chmod(0o755)
    system, image = system_of(node, "pod"), node.publish_container("os")
    system("stage", steady(image=image))
    assert (node.sysroot.var / "seen").read_text() == "http://127.0.0.1:1\n"
    assert "bootloader-update.service" in system.log and "cannot update the boot loader" in system.log
    # podman got as far as looking for the program, which this image lacks.
    assert f"-- {image} bootupctl update" in system.log and "`bootupctl` not found" in system.log
    assert system.roles() == ["staged", "booted"]


def test_nic_names_and_pivot_requests_survive_staging(node: ContainerNode) -> None:
    node.install_standins("nmstatectl")
    system, pin = system_of(node), "ifname=ens3:52:54:00:00:00:01"
    system("persist_nic_names")
    assert node.take_calls() == [
        "nmstatectl persist-nic-names --root / --kargs-out /run/mcd-agent/nmstate-kargs",
        f"rpm-ostree kargs --append-if-missing={pin}",
    ]
    write_files(node.path(), {"etc/pivot/kernel-args": "ADD nosmt\nDELETE mine\nnonsense\n"})
    system("stage", steady("b"))
    assert system("deployments")[0]["kernel_arguments"] == ["root=LABEL=root", "a", "mine", "b", pin, "nosmt"]

    # Releases before 4.21 pinned names on EL 8, and undo that on EL 9.
    for release, cleans_up in (("4.20.9", True), ("4.21.0", False), ("0.0.1-snapshot", False)):
        first = machine_config("first")
        first["metadata"]["annotations"] = {"machineconfiguration.openshift.io/release-image-version": release}
        write_files(node.path(), {"etc/ignition-machine-config-encapsulated.json": json.dumps(first)})
        node.run(["mcd-agent", "firstboot-complete-machineconfig", "--root-mount=/", "--persist-nics"])
        assert ("--cleanup" in node.take_calls("nmstatectl")[0]) == cleans_up

    node.path("/etc/os-release").write_text("ID=scos\nVERSION_ID=10\n")
    node.take_calls()
    system("persist_nic_names")
    nmstate, kargs = node.take_calls()
    assert "--cleanup" in nmstate and kargs == f"rpm-ostree kargs --delete-if-present={pin}"


def test_beside_rpm_ostree_bootc_takes_only_an_image_that_has_settings_for_it(node: ContainerNode) -> None:
    node.install_standins("bootc")
    system = system_of(node)
    for tag, files, tool in [
        ("plain", {"usr/marker": ""}, "rpm-ostree rebase"),
        ("kargs", {"usr/lib/bootc/kargs.d/10.toml": 'kargs = ["from-image"]\n'}, "bootc switch"),
    ]:
        wanted = change(spec("a"), spec("a", image=node.publish_container(f"os:{tag}", files)))
        system("download", wanted)
        node.take_calls()
        system("stage", wanted)
        assert [
            " ".join(call.split()[:2]) for call in node.take_calls() if " rebase " in call or " switch " in call
        ] == [tool]
    node.reboot()
    assert "from-image" in node.sysroot.arguments().split() and system.faults(wanted) == []


def test_bootc_switches_and_libostree_adds_the_arguments(tmp_path: Path) -> None:
    with ContainerNode(tmp_path / "node") as node:
        node.install_standins("bootc")
        system = system_of(node, "podman")
        image = node.publish_container("os:2", {"usr/lib/bootc/kargs.d/10.toml": 'kargs = ["from-image"]\n'})
        wanted = change(spec(), spec("a", image=image))
        system("check", wanted)
        system("download", wanted)
        assert node.has_stored(image) and node.take_calls() == []
        node.registry.stop()
        for _ in range(2):
            system("stage", wanted)
            assert node.take_calls("bootc") == [f"bootc switch --transport=containers-storage -- {image}"]
        node.reboot()
        assert node.sysroot.arguments() == "root=LABEL=root rw from-image a"
        assert system.faults(wanted) == []
