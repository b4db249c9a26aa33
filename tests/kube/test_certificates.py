"""The ControllerConfig's files, and rotation of the API server's CA."""

import base64
import re
import signal
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest
import yaml
from kube_driver import Driver

from rigs import kube
from rigs.kube import Cluster, encoded, wait_for

HOST = "etc/kubernetes/kubeconfig"
KUBELET = "var/lib/kubelet/kubeconfig"
SECRET = "etc/mco/internal-registry-pull-secret.json"
WRITTEN = "var/lib/mcd-agent/written.json"
OBSERVED = "lastObservedServerCAAnnotation"


@pytest.fixture(autouse=True)
def remove_singletons(cluster: Cluster) -> Iterator[None]:
    yield
    cluster.delete(kube.CONTROLLER_CONFIG)
    cluster.delete(kube.CONFIG_MAPS + "/kubeconfig-data")


def sync(driver: Driver, *used: str) -> None:
    wait_for(lambda: driver("has_work"), "work")
    driver("sync", *used)


def ask_for_rotation(cluster: Cluster) -> None:
    config = kube.controller_config()
    config["metadata"]["annotations"] = {kube.PREFIX + "service-ca-rotate": "true"}
    cluster.create(config)


def publish(cluster: Cluster, **data: Any) -> None:
    metadata = {"name": "kubeconfig-data", "namespace": kube.NAMESPACE}
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **data})


def trusted_by(kubeconfig: Path) -> str:
    data = yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]["certificate-authority-data"]
    return base64.b64decode(data).decode()


def inodes(root: Path) -> dict[Path, int]:
    return {path: path.lstat().st_ino for path in root.rglob("*")}


def test_files_follow_the_controller_config(pod: Driver, cluster: Cluster, node: str, root: Path) -> None:
    (root / "etc/kubernetes/kubelet-ca.crt").touch(0o600)
    made = cluster.create(
        kube.controller_config(
            kubeAPIServerServingCAData=encoded("serving"),
            internalRegistryPullSecret=encoded('{"auths": "hunter2"}\n'),
            imageRegistryBundleData=[{"file": "registry", "data": encoded("ca")}],
        )
    )
    pod("certificates", False)
    sync(pod)
    assert (root / "etc/kubernetes/kubelet-ca.crt").read_text() == "serving\n"
    assert (root / "etc/kubernetes/kubelet-ca.crt").stat().st_mode & 0o777 == 0o600
    assert (root / "etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem").read_text() == "\n"
    assert (root / SECRET).read_text() == '{"auths": "hunter2"}\n' and "hunter2" not in pod.log()
    assert not (root / "etc/docker").exists()
    assert cluster.annotations(node)["lastSyncedControllerConfigResourceVersion"] == made["metadata"]["resourceVersion"]

    assert not pod("has_work")
    before, requests = inodes(root), sum(r["verb"] == "patch" for r in cluster.requests())
    pod("sync")
    assert (inodes(root), sum(r["verb"] == "patch" for r in cluster.requests())) == (before, requests)
    cluster.patch(kube.CONTROLLER_CONFIG, {"spec": {"internalRegistryPullSecret": encoded("{}")}})
    sync(pod)
    assert {path for path, inode in inodes(root).items() if before[path] != inode} == {root / SECRET, root / WRITTEN}
    assert (root / SECRET).stat().st_mode & 0o777 == 0o600


def kept_edits(root: Path) -> dict[str, str]:
    return {path.name: path.read_text() for path in (root / "var/lib/mcd-agent/edits").rglob("*") if path.is_file()}


def test_only_what_the_daemon_wrote_is_deleted_or_overwritten_with_no_copy(pod: Driver, cluster: Cluster, root: Path) -> None:
    certs = root / "etc/docker/certs.d"
    by_hand = {"own/ca.crt": "own", "own/client.key": "key", "shared/client.key": "key", "overwritten/ca.crt": "before"}
    for path, text in {**by_hand, "upstreams/ca.crt": "first"}.items():
        (certs / path).parent.mkdir(parents=True, exist_ok=True)
        (certs / path).write_text(text)
    names = ["alone", "shared", "overwritten", "upstreams", "edited", "from-config"]
    cluster.create(kube.controller_config(imageRegistryBundleData=[{"file": name, "data": encoded("first")} for name in names]))
    pod("certificates", False)
    sync(pod)
    bundles = [{"file": name, "data": encoded("second")} for name in names]
    cluster.patch(kube.CONTROLLER_CONFIG, {"spec": {"imageRegistryBundleData": bundles}})
    sync(pod)
    assert kept_edits(root) == {"ca.crt": "before"}

    (certs / "edited/ca.crt").write_text("edited")
    cluster.patch(kube.CONTROLLER_CONFIG, {"spec": {"imageRegistryBundleData": []}})
    sync(pod, "/etc/docker/certs.d/from-config/ca.crt")
    assert {str(path.relative_to(certs)) for path in certs.glob("*/*")} == {
        "own/ca.crt",
        "own/client.key",
        "shared/client.key",
        "edited/ca.crt",
        "from-config/ca.crt",
    }
    assert {path.name for path in certs.iterdir()} == {"own", "shared", "edited", "from-config"}


def test_registry_bundles_stay_inside_their_directory(pod: Driver, cluster: Cluster, root: Path) -> None:
    certs = root / "etc/docker/certs.d"
    certs.mkdir(parents=True)
    (certs / "file").touch()
    names = ["registry..5000", "../../escape", "/etc/escape", ".", "x" * 300]
    cluster.create(
        kube.controller_config(
            imageRegistryBundleData=[{"file": name, "data": encoded("cluster")} for name in names],
            imageRegistryBundleUserData=[{"file": "registry..5000", "data": encoded("user")}],
        )
    )
    pod("certificates", False)
    sync(pod)
    assert {path.name for path in certs.iterdir()} == {"registry:5000", "file"}
    assert [path.read_text() for path in root.rglob("ca.crt")] == ["user"]
    assert pod.log().count("not a registry's name") == 4


def test_a_failed_sync_is_tried_again(pod: Driver, cluster: Cluster, root: Path) -> None:
    (root / "etc/mco").touch()
    cluster.create(kube.controller_config())
    pod("certificates", False)
    wait_for(lambda: pod("has_work"), "work")
    assert "/etc/mco" in str(pod.failure("sync"))
    (root / "etc/mco").unlink()
    sync(pod)
    assert (root / SECRET).exists()


def test_rotation_waits_for_its_bundle(pod: Driver, cluster: Cluster, node: str, root: Path) -> None:
    ask_for_rotation(cluster)
    pod("certificates", False)
    sync(pod)
    assert OBSERVED not in cluster.annotations(node)
    before = (root / KUBELET).read_text()
    bundle = cluster.ca + cluster.new_ca().pem
    malformed = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    publish(cluster, binaryData={"ca-bundle.crt": encoded(malformed + bundle)})
    sync(pod)
    assert trusted_by(root / HOST) == bundle and (root / KUBELET).stat().st_mode & 0o777 == 0o600
    assert (root / KUBELET).read_text() == before.replace(encoded(cluster.ca), encoded(bundle))
    assert kept_edits(root).keys() == {"kubeconfig"}
    pod("sync")
    assert pod("kubelet_restarts") == 1 and cluster.annotations(node)[OBSERVED] == "true"


def test_a_bundle_with_nothing_new_changes_nothing(pod: Driver, cluster: Cluster, node: str, root: Path) -> None:
    before = (root / HOST).stat().st_ino
    publish(cluster, data={"ca-bundle.crt": "\n" + cluster.ca})
    ask_for_rotation(cluster)
    pod("certificates", False)
    sync(pod)
    assert cluster.annotations(node)[OBSERVED] == "true"
    assert pod("kubelet_restarts") == 0 and (root / HOST).stat().st_ino == before


def test_a_kill_does_not_lose_the_kubelets_restart(
    pod: Driver, start: Callable[..., Driver], cluster: Cluster, node: str, account: Path
) -> None:
    publish(cluster, data={"ca-bundle.crt": cluster.ca + cluster.new_ca().pem})
    ask_for_rotation(cluster)
    pod("certificates", True)
    wait_for(lambda: pod("has_work"), "work")
    pod.send("sync")
    assert pod.process.wait(60) == -signal.SIGKILL
    for restarts in 1, 0:
        again = start().connect(node, account).watch_node()
        again("certificates", False)
        sync(again)
        assert again("kubelet_restarts") == restarts


def test_an_outage_and_a_new_ca_need_no_restart_of_ours(
    pod: Driver, start: Callable[..., Driver], cluster: Cluster, node: str, root: Path, account: Path
) -> None:
    """One test, since the server takes seconds to start. The pod is stuck in a call; the other node is idle."""
    signer = cluster.new_ca("kube-apiserver-lb-signer")
    old_bundle, bundle = cluster.ca, cluster.ca + signer.pem
    publish(cluster, data={"ca-bundle.crt": bundle})
    ask_for_rotation(cluster)
    other_root, other_node = root.parent / "other", cluster.add_node()
    cluster.provision(other_root, other_node)
    idle = start(other_root).connect(other_node, account).watch_node()
    for driver in pod, idle:
        driver("certificates", False)
        sync(driver)
        assert driver("kubelet_restarts") == 0
    assert (trusted_by(root / HOST), trusted_by(root / KUBELET)) == (bundle, old_bundle)

    def kubelets_watches() -> list[str]:
        own = (each for each in cluster.requests() if each["user"]["username"] == f"system:node:{other_node}")
        return [each["requestURI"] for each in own if each["verb"] == "watch"]

    # A watch's lifetime also sets how soon it returns, and only this one tells the idle node of the new CA.
    assert int(wait_for(kubelets_watches, "the canary")[0].split("timeoutSeconds=")[1]) < 60

    cluster.stop_server()
    wait_for(lambda: not pod("is_watching"), "the outage")
    pod("events", ["Normal", "Reboot", "in the outage"])
    pod.send("annotate", {"state": "Working"})
    cluster.rotate_ca(signer)
    pod.receive()
    assert pod("kubelet_restarts") == 1 and trusted_by(root / KUBELET) == bundle
    assert cluster.annotations(node)["state"] == "Working"

    wait_for(lambda: re.search("waiting to watch nodes/.*certificate", pod.log()), "the TLS failure")
    (account / "ca.crt").write_text(bundle)
    cluster.annotate(node, desiredConfig="later")
    sync(idle)
    assert idle("kubelet_restarts") == 1 and trusted_by(other_root / KUBELET) == bundle
    wait_for(lambda: pod("node")["annotations"]["desiredConfig"] == "later", "the watch to return")
    assert pod("flush_events", 60000) and len(cluster.events(node)) == 1
