"""The daemon on a booted ostree node, against the real API server."""

import contextlib
import json
from pathlib import Path
from typing import Iterator

import pytest
from os_node import (
    ARGUMENTS,
    PAGES,
    agent,
    booted_arguments,
    config,
    files_of,
    is_staged,
    kill_at_staging,
    next_config,
    runs_next_os,
    undeployable_config,
)

from rigs.container_node import ContainerNode
from rigs.kube import NODES, PREFIX, session_cluster, wait_for
from rigs.managed import Controller, Process, Service
from rigs.ostree import FIRST_IMAGE, OstreeNode, write_files
from rigs.prometheus import Prometheus
from rigs.scratch import Json, Scratch, file, machine_config, service

A = config("a")
FAILURE = "ostree-finalize-staged-failure"
FORCE = "/run/machine-config-daemon-force"
ENCAPSULATED = "/etc/ignition-machine-config-encapsulated.json"
FIRSTBOOT = ("firstboot-complete-machineconfig", "--root-mount=/")


@pytest.fixture
def controller() -> Iterator[Controller]:
    with Controller(session_cluster()) as made:
        yield made


def provision(controller: Controller, node: OstreeNode, first: Json) -> None:
    """As Ignition does: the files, and what first boot and the daemon need."""
    name = first["metadata"]["name"]
    only_os = {**first, "spec": {**first["spec"], "config": machine_config(name)["spec"]["config"]}}
    write_files(node.path(), {"/etc/release-name": name, ENCAPSULATED: json.dumps(only_os)})
    controller.provision(node.path(), first)


@contextlib.contextmanager
def managed(controller: Controller, node: OstreeNode, first: Json = A) -> Iterator[Service]:
    provision(controller, node, first)
    with Service(controller, node) as started:
        controller.wait_done(first)
        controller.forget()
        yield started


@pytest.fixture
def daemon(controller: Controller, node: OstreeNode) -> Iterator[Service]:
    with managed(controller, node) as started:
        yield started


def wait_until_dead(daemon: Service) -> None:
    wait_for(lambda: daemon.show("ActiveState") == "failed", "the daemon to be killed")


def test_file_arguments_and_commit_in_one_update(controller: Controller, node: OstreeNode) -> None:
    role = {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}
    controller.cluster.patch(f"{NODES}/{controller.name}", role)
    with managed(controller, node) as daemon:
        assert "per-object-fsync=true" in (node.sysroot.repo / "config").read_text()
        b = next_config(node.sysroot)
        controller.hold("drain")
        controller.desire(b)
        controller.wait_request("drain", b)
        assert files_of(node) == "a" and not is_staged(node)
        assert "objects fetched" in daemon.log()

        node.sysroot.remote.available = False  # So the download came before the drain.
        controller.release()
        controller.hold("uncordon")
        seen = controller.wait_request("uncordon", b)
        assert (seen["state"], seen["currentConfig"], seen.cordoned) == ("Working", "a", True)
        assert node.boots == 2 and files_of(node) == "b" and runs_next_os(node)
        assert len(node.sysroot.boot_entries()) == 2

        controller.release()
        assert not controller.wait_done(b).cordoned
        assert controller.states() == ["Done", "Working", "Done"]
        assert controller.sequence("post-config-action") == ["Rebooting"]
        wait_for(lambda: len(node.sysroot.boot_entries()) == 1, "the rollback deployment to go")
        for reason in ("OSUpdateStarted", "OSUpdateStaged", "Reboot", "NodeDone"):
            controller.wait_event(reason)
        image = b["spec"]["osImageURL"]
        for reason in ("InClusterUpgrade", "OSUpgradeApplied"):
            controller.wait_event(reason, image)
        assert f"host: booted deployment: {image} (" in daemon.log() and not controller.events("OSUpgradeSkipped")
        agent(node, "--once")


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_at_staging(controller: Controller, node: OstreeNode, daemon: Service, when: str) -> None:
    b = next_config(node.sysroot)
    kill_at_staging(node, when)
    controller.desire(b)
    wait_until_dead(daemon)
    assert is_staged(node) == (when == "after") and controller.seen.cordoned
    daemon.start()
    assert not controller.wait_done(b).cordoned
    assert controller.states() == ["Done", "Working", "Done"]
    assert node.boots == 2 and files_of(node) == "b" and runs_next_os(node)
    assert "per-object-fsync" not in (node.sysroot.repo / "config").read_text()


def test_power_lost_after_staging_never_reports_the_new_config_from_the_old_os(
    controller: Controller, node: OstreeNode, daemon: Service
) -> None:
    b = next_config(node.sysroot)
    kill_at_staging(node, "after")
    controller.desire(b)
    wait_until_dead(daemon)
    node.power_cut()
    controller.hold("uncordon")
    node.start()
    seen = controller.wait_request("uncordon", b)
    assert seen["currentConfig"] == "a" and node.boots == 3 and runs_next_os(node)
    controller.release()
    controller.wait_done(b)
    assert controller.states() == ["Done", "Working", "Done"]


def test_an_os_that_is_given_up_raises_upstreams_alert_and_ours(controller: Controller, tmp_path: Path) -> None:
    with OstreeNode(tmp_path / "node", arguments=ARGUMENTS) as node, managed(controller, node) as daemon:
        daemon.kill()
        daemon.flags.append("--kubelet-healthz-enabled=false")
        daemon.start()
        with Prometheus(tmp_path / "prometheus", daemon.port, controller.name) as prometheus:
            node.break_finalization()
            controller.desire(next_config(node.sysroot))
            controller.wait(lambda seen: "Next: withdraw" in seen["reason"] and not seen.cordoned, "the way back", 180)
            labels = prometheus.wait_firing("MCDPivotError", "MCDAgentRollback")["MCDAgentRollback"]["labels"]
            assert (labels["config"], labels["cause"], node.boots) == ("b", "os", 3)
            controller.desire(A)
            prometheus.wait_firing()


@pytest.mark.parametrize("way_out", ["withdrawal", "force", "retry"])
def test_failed_finalization_degrades_with_the_journals_error_and_never_loops(
    controller: Controller, node: OstreeNode, daemon: Service, way_out: str
) -> None:
    b = next_config(node.sysroot)
    node.break_finalization()
    controller.desire(b)
    reason = controller.wait_state("Degraded", "Next: withdraw", timeout=120)
    assert "booted its old OS" in reason and "the files are back at a" in reason
    assert reason.endswith(f"{PREFIX}mcd-agent-request=retry")
    seen = controller.wait(lambda seen: not seen.cordoned, "the uncordon")
    assert "grub" in seen[FAILURE] and seen[FAILURE] in seen["reason"] and seen["currentConfig"] == "a"

    said = daemon.log().count("Next: withdraw")
    daemon.stop()
    daemon.start()
    daemon.wait_log("Next: withdraw", said + 1)
    # The second boot started its services on the new files, so the node was whole only after a third.
    assert node.boots == 3 and files_of(node) == "a" and not runs_next_os(node) and not is_staged(node)
    assert daemon.metric("mcd_pivot_errors_total") > 0

    node.break_finalization(False)
    if way_out == "force":
        node.path(FORCE).touch()
    elif way_out == "retry":
        controller.annotate(**{"mcd-agent-request": "retry"})
    else:
        controller.desire(A)
    tries_again = way_out != "withdrawal"
    seen = controller.wait_done(b if tries_again else A)
    assert not seen.cordoned and not seen[FAILURE]
    assert node.boots == 3 + tries_again and runs_next_os(node) == tries_again


def test_an_image_that_cannot_be_pulled_is_found_before_the_drain(
    controller: Controller, node: OstreeNode, daemon: Service
) -> None:
    controller.desire(config("b", image="ostree://origin:os/absent"))
    assert "the node is as it was" in controller.wait_state("Degraded", "after 3 attempts")
    assert not any(seen.cordoned for seen in controller.history) and daemon.metric("mcd_pivot_errors_total") > 0
    agent(node, "--once", config=A)
    controller.desire(A)
    controller.wait_done(A)

    # One that is pulled but cannot be staged is found after it.
    controller.desire(undeployable_config(node.sysroot))
    controller.wait_state("Degraded", "the update was rolled back")
    controller.desire(A)
    assert not controller.wait_done(A).cordoned
    assert node.boots == 1 and files_of(node) == "a" and not is_staged(node)


def test_a_config_can_bring_the_mirror_that_its_image_needs(controller: Controller, node: OstreeNode, daemon: Service) -> None:
    node.sysroot.remote.publish("os/next", {"usr/share/marker": "2"})
    b = config("b", PAGES, "ostree://mirror:os/next")
    remote = f'[remote "mirror"]\nurl={node.sysroot.remote.url}\ngpg-verify=false\n'
    b["spec"]["config"]["storage"]["files"].append(file("/etc/ostree/remotes.d/mirror.conf", remote))
    controller.desire(b)
    controller.wait_done(b)
    assert runs_next_os(node) and "to try again with the new /etc/ostree/remotes.d/mirror.conf" in daemon.log()


def test_done_and_the_rollbacks_removal_wait_for_the_kubelet(controller: Controller, node: OstreeNode, daemon: Service) -> None:
    def report_as_the_kubelet() -> None:
        status = {"nodeInfo": {"bootID": node.boot_id()}, "conditions": [{"type": "Ready", "status": "True"}]}
        controller.cluster.patch(f"{NODES}/{controller.name}/status", {"status": status})

    node.path("/etc/systemd/system/kubelet.service").write_text(service(command="sleep infinity").replace("oneshot", "simple"))
    node.run(["systemctl", "enable", "--now", "kubelet"])
    report_as_the_kubelet()
    b = next_config(node.sysroot)
    controller.desire(b)
    controller.wait_state("Working", "b is on trial, and the Node is not Ready: the kubelet has not reported from this boot")
    assert runs_next_os(node) and len(node.sysroot.boot_entries()) == 2
    assert (controller.seen["state"], controller.seen["desiredDrain"]) == ("Working", "drain-b")
    controller.hold("uncordon")
    report_as_the_kubelet()
    assert controller.wait_request("uncordon", b)["reason"] == "", "the trial is over"
    controller.release("uncordon")
    assert not controller.wait_done(b).cordoned
    wait_for(lambda: len(node.sysroot.boot_entries()) == 1, "the rollback deployment to go")


def test_a_leftover_pending_deployment_is_not_booted(controller: Controller, node: OstreeNode, daemon: Service) -> None:
    node.run(["ostree", "admin", "deploy", "--stage", "--karg-append=leftover", "origin:os/main"])
    controller.desire(config("b"))
    controller.wait_done("b")
    assert node.boots == 2 and files_of(node) == "b" and not runs_next_os(node)


def test_a_boot_loader_that_drops_an_argument_costs_one_reboot(
    controller: Controller, node: OstreeNode, daemon: Service
) -> None:
    node.dropped_argument = "new"
    controller.desire(config("b", "old new"))
    reason = controller.wait_state("Degraded", "Next: withdraw", timeout=120)
    assert "[new] in /proc/cmdline" in reason and node.boots == 2
    assert files_of(node) == "b" and len(node.sysroot.boot_entries()) == 2
    assert controller.events("OSUpgradeSkipped") and not controller.events("InClusterUpgrade")

    # With the boot entry right, there is nothing to stage.
    node.path(FORCE).touch()
    controller.wait_state("Degraded", "the attempts are used up; the files stay as they are. Next", timeout=120)
    assert node.boots == 3 and files_of(node) == "b"

    controller.desire(A)
    assert not controller.wait_done(A).cordoned
    assert node.boots == 4 and "new" not in node.sysroot.arguments()


def test_rpm_ostree_packages_then_into_layering_and_back_out(controller: Controller, tmp_path: Path) -> None:
    node = ContainerNode(tmp_path / "node", arguments=ARGUMENTS)
    node.install_standins("rpm-ostree", "rpm")
    base, layered = node.publish_container("os"), node.publish_container("layered")
    extensions = node.publish_extensions("kernel-rt-core kernel-rt-modules kernel-rt-modules-extra usbguard")
    packages = {"kernelType": "realtime", "extensions": ["usbguard"], "baseOSExtensionsContainerImage": extensions}
    b = config("b", "new", base, **packages)

    with node, managed(controller, node):
        for image, steps in [
            ("", ["rebase", "kargs", "override remove", "ostree install"]),
            (layered, ["--uninstall usbguard", "rebase"]),
            ("", ["rebase", "override remove", "ostree install"]),
        ]:
            node.take_calls()
            controller.desire(b, image or None)
            controller.wait_done(b, image)
            wait_for(lambda: len(node.sysroot.boot_entries()) == 1, "the rollback deployment to go")
            calls = [call for call in node.take_calls("rpm-ostree") if "--download-only" not in call]
            steps = ["cleanup -p", *steps, "cleanup -r"]
            assert len(calls) == len(steps) and all(step in call for step, call in zip(steps, calls)), calls
            assert node.path("/usr/share/image").read_text() == ("layered" if image else "os")
            assert node.path("/etc/machine-config-daemon/currentimage").read_text() == image
        assert node.boots == 4 and booted_arguments(node).endswith("mine new")

        # The files go back to the same config without the image, and not to the config before it.
        node.break_finalization()
        controller.desire(b, layered)
        controller.wait_state("Degraded", "the files are back at b. Next", timeout=120)
        seen = controller.wait(lambda seen: not seen.cordoned, "the uncordon")
        assert (seen["state"], seen["currentImage"], seen["desiredImage"]) == ("Degraded", "", layered)
        assert files_of(node) == "b" and node.path("/etc/machine-config-daemon/currentimage").read_text() == ""


def test_leaving_an_image_that_holds_the_config_keeps_its_files(
    controller: Controller, node: OstreeNode, daemon: Service
) -> None:
    held = {"/etc/release-name": "b", "/etc/only/in/the-config": "x", "/etc/issue": "over the stock image's"}
    unit = {"name": "vital.service", "enabled": True, "contents": service()}
    b = machine_config("b", [file(*each) for each in held.items()], [unit], kernelArguments=["old"], osImageURL=FIRST_IMAGE)
    held["/etc/systemd/system/vital.service"] = service()
    layered = node.sysroot.remote.publish("os/layered", {f"usr{path}": text for path, text in held.items()})
    for image in (layered, ""):
        controller.desire(b, image or None)
        controller.wait_done(b, image)
        assert node.path("/usr/etc/release-name").exists() == bool(image)
        assert {path: node.path(path).read_text() for path in held} == held
    assert node.boots == 3 and "Degraded" not in controller.states()
    agent(node, "--once")


@pytest.mark.parametrize("locked", [True, False])
def test_a_reboot_in_the_middle_of_staging(controller: Controller, node: OstreeNode, daemon: Service, locked: bool) -> None:
    b = next_config(node.sysroot)
    kill_at_staging(node, "after")
    controller.desire(b)
    wait_until_dead(daemon)
    daemon.kill()
    node.run(["systemctl", "disable", daemon.UNIT])
    if not locked:  # As between two of rpm-ostree's commands: the new image with the old arguments.
        node.run(["ostree", "admin", "deploy", "--stage", "origin:os/next"])
        node.path("/run/ostree/staged-deployment-locked").unlink(missing_ok=True)
    node.reboot()
    assert node.path("/usr/share/marker").exists() != locked and PAGES not in booted_arguments(node)
    node.run(["systemctl", "enable", "--now", "--no-block", daemon.UNIT])
    assert not controller.wait_done(b).cordoned
    assert node.boots == 3 and runs_next_os(node) and "Degraded" not in controller.states()


def test_a_host_without_ostree_logs_that_it_skips_the_os(controller: Controller, tmp_path: Path) -> None:
    first, second = machine_config("a"), machine_config("b", kernelArguments=["new"], osImageURL=FIRST_IMAGE)
    with Scratch(tmp_path / "root") as root:
        controller.provision(root.root, first)
        with Process(controller, root.root) as daemon:
            controller.wait_done(first)
            controller.desire(second)
            controller.wait_done(second)
            assert "has no ostree deployment" in daemon.log() and not any(seen.cordoned for seen in controller.history)


def test_first_boot_with_the_right_os_only_removes_its_file(controller: Controller, node: OstreeNode) -> None:
    provision(controller, node, A)
    agent(node, *FIRSTBOOT, "--persist-nics")
    assert node.path(ENCAPSULATED).exists()
    agent(node, *FIRSTBOOT)
    assert not list(node.path("/etc").glob("ignition-*")) and not node.path("/var/lib/mcd-agent").exists()
    assert "no such file" in agent(node, *FIRSTBOOT, status=2).stderr

    # Another file may hold a whole config, which is then written too.
    write_files(node.path(), {"/etc/whole.json": json.dumps(config("whole"))})
    before = node.boot_id()
    agent(node, *FIRSTBOOT, "--machineconfig-file=/etc/whole.json", status=None)
    node.wait_boot(after=before)
    assert files_of(node) == "whole" and not node.path("/etc/whole.json").exists()


def test_first_boot_from_upstreams_revert_unit_takes_that_away(tmp_path: Path) -> None:
    name, revert = "machine-config-daemon-revert.service", "/etc/mco/machineconfig-revert.json"
    unit = f"[Service]\nType=oneshot\nExecStart=mcd-agent {' '.join(FIRSTBOOT)} --machineconfig-file {revert}\n"
    unit += f"ExecStartPost=rm {revert}\n[Install]\nRequiredBy=multi-user.target\n"
    files = {f"/etc/systemd/system/{name}": unit, revert: json.dumps(config("whole")), "/etc/mco/proxy.env.backup": ""}
    with OstreeNode(tmp_path / "node", arguments=ARGUMENTS) as node:
        write_files(node.path(), files)
        before = node.boot_id()
        node.run(["systemctl", "enable", "--now", "--no-block", name], check=False)
        node.wait_boot(after=before)
        assert files_of(node) == "whole" and not list(node.path("/etc/mco").iterdir())
        assert not list(node.path("/etc/systemd/system").rglob(name))


@pytest.mark.parametrize("finalizes", [True, False])
def test_first_boot_killed_midway_and_then_the_daemons_first_run(
    controller: Controller, node: OstreeNode, finalizes: bool
) -> None:
    first = next_config(node.sysroot)
    provision(controller, node, first)
    for when in ("before", "after"):
        kill_at_staging(node, when)
        agent(node, *FIRSTBOOT, status=None)
        assert node.path(ENCAPSULATED).exists() and is_staged(node) == (when == "after")
    node.break_finalization(not finalizes)
    before = node.boot_id()
    agent(node, *FIRSTBOOT, status=None)
    node.wait_boot(after=before)
    assert not node.path(ENCAPSULATED).exists() and node.path(ENCAPSULATED + ".bak").exists()

    with Service(controller, node):
        if not finalizes:
            assert "grub" in controller.wait_state("Degraded", "Next: withdraw")
            assert node.boots == 2 and files_of(node) == "b"
            node.break_finalization(False)
            node.path(FORCE).touch()
        controller.wait_done(first)
        assert node.boots == (2 if finalizes else 3) and files_of(node) == "b"
        assert node.path("/usr/share/marker").exists() and booted_arguments(node).endswith(PAGES)
        assert not node.path("/etc/machine-config-daemon/node-annotations.json").exists()
        agent(node, "--once")
