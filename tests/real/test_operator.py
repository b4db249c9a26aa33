"""A year in one cluster's life, beside the real operator. Each test begins where the last one ended."""

import json
import shutil
import stat
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Callable, Iterator

import pytest
from manual.walkthrough import Shell, Walkthrough, at_workstation, on_node

from rigs import CHECKOUT
from rigs.kube import CONFIG_MAPS, MACHINE_CONFIG_POOLS, NODES, PREFIX
from rigs.needs import given, need_given, need_tree
from rigs.openshift import installer
from rigs.openshift.installer import CONFIG, resource
from rigs.openshift.machine import Machine
from rigs.openshift.release import Release
from rigs.openshift.stage import Stage
from rigs.openshift.version_operator import CLUSTER_VERSION, IMAGES
from rigs.pools.objects import Json, has

WORKERS: Json = {"machineConfigPoolSelector": {"matchLabels": {f"pools.operator.{PREFIX}worker": ""}}}
MIRRORS = [{"source": "quay.io/example", "mirrors": ["mirror.example.com/example"]}]
OVERLAY = "registry.example.com/machine-config-operator-mcd-agent"


@pytest.fixture(scope="module")
def cluster() -> Iterator[Stage]:
    """The pages name the versions, whichever branches the programs are of."""
    need_tree()
    first = second = Release("4.21.0", *map(need_given, ("source", "operator", "controller", "daemon")))
    if given("next-programs"):
        programs = (
            need_given("next-programs") / f"machine-config-{name}" for name in ("operator", "controller", "daemon")
        )
        second = Release("", need_given("next-source"), *programs)
    releases = [first, *(replace(second, version=version) for version in ("4.22.0", "4.22.1", "4.22.2"))]
    out = CHECKOUT / "build/reports/operator"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    with Stage(out, releases, given("feature-set") or "Default") as stage:
        for name, role in (("master-0", "master"), ("worker-a", "worker"), ("worker-b", "worker")):
            stage.join(name, role)
        stage.patch(f"{MACHINE_CONFIG_POOLS}/worker", {"spec": {"maxUnavailable": 2}})
        stage.settle()
        stage.troubles.clear()  # The agent has had no part in the cluster so far.
        yield stage


@pytest.fixture
def stage(cluster: Stage, request: pytest.FixtureRequest) -> Iterator[Stage]:
    if request.session.testsfailed:
        pytest.skip("an earlier test has failed")
    cluster.log(f"--- {request.node.name}")
    yield cluster
    assert cluster.troubles == []


@pytest.fixture(scope="module")
def workstation(cluster: Stage, tmp_path_factory: pytest.TempPathFactory) -> Shell:
    return at_workstation(tmp_path_factory.mktemp("workstation"), cluster.admin_file)


@pytest.fixture(scope="module")
def moving(cluster: Stage, workstation: Shell) -> Walkthrough:
    return Walkthrough("moving.md", workstation, on_node(cluster.machines["worker-a"]))


@pytest.fixture(scope="module")
def upgrading(workstation: Shell) -> Walkthrough:
    return Walkthrough("cluster-upgrades.md", workstation)


def boots(stage: Stage) -> list[int]:
    return [machine.boots for machine in stage.machines.values()]


def wait_for_agent(stage: Stage, name: str, image: str = "registry.example.com/mcd-agent") -> None:
    stage.wait(lambda: [image in each for each in stage.daemon_images(name)] == [True], f"{image} alone on {name}")
    stage.wait(lambda: stage.machines[name].node["mcd-agent-version"], f"the agent to manage {name}")


def metrics_of(machine: Machine, port: int) -> str:
    argv = [
        "nsenter",
        f"--net={machine.network.path}",
        "curl",
        "--silent",
        "--noproxy",
        "*",
        f"127.0.0.1:{port}/metrics",
    ]
    return subprocess.run(argv, capture_output=True, text=True).stdout


def paths_of(machine: Machine, config: Json) -> dict[str, object]:
    """What is at the config's paths, at the certificates', and in the unit directory."""
    paths = [file["path"] for file in config["spec"]["config"]["storage"]["files"]]
    paths += ["/etc/kubernetes/kubelet-ca.crt", "/home/core/.ssh/authorized_keys.d/ignition"]
    for path in machine.on_disk("/etc/systemd/system").rglob("*"):
        # To both daemons an empty drop-in is as good as none. They differ in when they delete one that Ignition made.
        is_of_note = path.is_symlink() or (path.is_file() and path.stat().st_size > 0)
        if is_of_note and "mcd-agent" not in path.name:
            paths.append(f"/{path.relative_to(machine.disk)}")

    def content(path: Path) -> object:
        return path.readlink().name if path.is_symlink() else (stat.S_IMODE(path.stat().st_mode), path.read_bytes())

    return {path: content(machine.on_disk(path)) for path in paths}


def assert_workers_agree(stage: Stage) -> None:
    ours, theirs = (paths_of(stage.machines[name], stage.config("worker")) for name in ("worker-a", "worker-b"))
    assert {path for path in {*ours, *theirs} if ours.get(path) != theirs.get(path)} == set()


def test_moving_to_the_agent(stage: Stage, moving: Walkthrough) -> None:
    before = boots(stage)
    moving.section("1. Observe")
    for machine in stage.machines.values():
        stage.wait(lambda: "\nmcd_config_drift 0\n" in metrics_of(machine, 8799), "the observer's verdict")
    stage.settle()
    moving.section("2. Check a node")
    moving.section("3. Move one node")
    stage.patch(f"{NODES}/master-0", {"metadata": {"labels": {"mcd-agent": "manage"}}})
    for name in ("worker-a", "master-0"):
        wait_for_agent(stage, name)
    stage.settle()
    assert boots(stage) == before and not stage.machines["worker-b"].node["mcd-agent-version"]


@pytest.mark.parametrize(
    ("change", "reboots"),
    [
        (resource(PREFIX + "v1", "KubeletConfig", "pods", spec={**WORKERS, "kubeletConfig": {"maxPods": 300}}), 1),
        (
            resource(
                PREFIX + "v1",
                "ContainerRuntimeConfig",
                "log",
                spec={**WORKERS, "containerRuntimeConfig": {"logLevel": "debug"}},
            ),
            1,
        ),
        (resource(CONFIG, "ImageDigestMirrorSet", "mirror", spec={"imageDigestMirrors": MIRRORS}), 0),
        (installer.pull_secret("second"), 0),
    ],
    ids=["KubeletConfig", "ContainerRuntimeConfig", "mirror set", "pull secret"],
)
def test_a_change_does_what_it_does_under_upstreams_daemon(stage: Stage, change: Json, reboots: int) -> None:
    workers = [stage.machines[name] for name in ("worker-a", "worker-b")]
    before, old = [(each.boots, len(each.actions())) for each in workers], stage.target("worker")
    stage.apply(change)
    stage.wait(lambda: stage.target("worker") != old, "a new config")
    stage.settle()
    ours, theirs = (
        (each.boots - booted, sorted(each.actions()[done:])) for each, (booted, done) in zip(workers, before)
    )
    assert ours == theirs and ours[0] == reboots
    assert_workers_agree(stage)


def test_a_rotated_ca_arrives_with_no_reboot(stage: Stage) -> None:
    before, added = boots(stage), stage.new_ca("kubelet-signer").pem
    old = stage.get("/api/v1/namespaces/openshift-config-managed/configmaps/kube-apiserver-client-ca")["data"]
    stage.apply(installer.bundle("kube-apiserver-client-ca", "openshift-config-managed", old["ca-bundle.crt"] + added))
    for machine in stage.machines.values():
        stage.wait(lambda: added in machine.on_disk("/etc/kubernetes/kubelet-ca.crt").read_text(), "the new CA")
    stage.settle()
    assert boots(stage) == before
    assert_workers_agree(stage)


def test_an_upgrade_with_the_daemonset(stage: Stage, upgrading: Walkthrough) -> None:
    before = boots(stage)
    upgrading.section("1. Ask whether the nodes are ready")
    upgrading.section("2. Upgrade the cluster")
    stage.settle()
    upgrading.section("3. Check the result")
    assert boots(stage) == [count + 1 for count in before]
    assert stage.config("worker")["metadata"]["annotations"][PREFIX + "release-image-version"] == "4.22.0"
    wait_for_agent(stage, "worker-a")
    assert_workers_agree(stage)


def test_that_upgrade_had_real_skew(stage: Stage) -> None:
    need_given("next-programs")
    notes = [config["metadata"].get("annotations", {}) for config in stage.caches.configs.all()]
    assert len({each.get(PREFIX + "generated-by-controller-version") for each in notes} - {None}) == 2


def test_moving_back(stage: Stage, moving: Walkthrough) -> None:
    before = boots(stage)
    stage.patch(f"{NODES}/master-0", {"metadata": {"labels": {"mcd-agent": None}}})
    with moving:
        moving.section("Moving back")
    for name in stage.machines:
        stage.wait(lambda: ["mcd-agent" in each for each in stage.daemon_images(name)] == [False], "upstream's pod")
    stage.settle()
    assert boots(stage) == before


def after_a_rollout(stage: Stage, change: Callable[[], object]) -> None:
    old = [stage.target(pool) for pool in ("master", "worker")]
    change()
    stage.wait(lambda: stage.target("master") not in old and stage.target("worker") not in old, "new configs")
    stage.settle()


def test_an_upgrade_with_the_overlay(stage: Stage, upgrading: Walkthrough) -> None:
    override = {"group": "", "kind": "ConfigMap", "namespace": installer.NAMESPACE, "name": IMAGES, "unmanaged": True}
    stage.patch(CLUSTER_VERSION, {"spec": {"overrides": [override]}})
    images = json.loads(stage.images_data()["images.json"]) | {"machineConfigOperator": OVERLAY + ":4.22.0"}
    after_a_rollout(
        stage, lambda: stage.patch(f"{CONFIG_MAPS}/{IMAGES}", {"data": {"images.json": json.dumps(images)}})
    )
    before = boots(stage)
    with upgrading:
        upgrading.rest()
    stage.settle()
    assert [now - then for now, then in zip(boots(stage), before)] == [2, 1, 1]
    for name in stage.machines:
        wait_for_agent(stage, name, OVERLAY + ":4.22.1")


def test_a_patch_upgrade_that_began_under_the_overlay_is_named_and_freed(stage: Stage, workstation: Shell) -> None:
    stage.patch(CLUSTER_VERSION, {"spec": {"desiredUpdate": {"version": "4.22.2"}}})

    def refuses_the_images() -> bool:
        """Until it is replaced, the old operator may be Degraded for the new release's OS image."""
        operator = stage.operators["machine-config"]
        return has(operator, "Degraded") and "images.json" in json.dumps(operator["status"]["conditions"])

    stage.wait(refuses_the_images, "the operator to refuse the old images")
    said = subprocess.run(workstation("oc mcd pool"), capture_output=True, text=True).stdout
    assert "override of machine-config-operator-images" in said and "refusing to read images.json" in said
    after_a_rollout(stage, lambda: stage.patch(CLUSTER_VERSION, {"spec": {"overrides": None}}))
    assert all(trouble.startswith("operator") for trouble in stage.troubles)
    stage.troubles.clear()
