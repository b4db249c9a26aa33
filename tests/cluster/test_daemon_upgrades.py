"""The daemon follows its cluster from one release to the next."""

import contextlib
import json

from hosts import QUIET, REBOOTING, A, Host, Live, config

from rigs import kube
from rigs.kube import PREFIX, Cluster, wait_for
from rigs.scratch import Json

RELEASE = PREFIX + "release-image-version"


def list_gates(cluster: Cluster, enabled: dict[str, list[str]]) -> None:
    gates = [{"version": version, "enabled": [{"name": name} for name in names]} for version, names in enabled.items()]
    cluster.patch(kube.FEATURE_GATE + "/status", {"status": {"featureGates": gates}})


def test_it_follows_the_release_and_its_gates_with_no_restart(
    new: Host, cluster: Cluster, cleanup: contextlib.ExitStack
) -> None:
    cluster.create(
        {"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"}, "spec": {}}
    )
    cleanup.callback(cluster.delete, kube.FEATURE_GATE)
    list_gates(cluster, {"4.22.0": ["ImageModeStatusReporting"], "4.21.0": [], "4.20.0": []})
    settings = kube.controller_config()
    settings["metadata"]["annotations"] = {RELEASE: "4.21.0"}
    cluster.create(settings)
    cleanup.callback(cluster.delete, kube.CONTROLLER_CONFIG)
    new.daemon.environment["RELEASE_VERSION"] = "4.20.0"
    new.start()
    assert "ImagePulledFromRegistry" not in new.wait_condition("Updated", "True")

    list_gates(cluster, {"4.22.0": ["ImageModeStatusReporting"], "4.21.0": ["ImageModeStatusReporting"], "4.20.0": []})
    assert "AppliedOSImage" not in new.wait_condition("ImagePulledFromRegistry", "False")
    cluster.patch(kube.CONTROLLER_CONFIG, {"metadata": {"annotations": {RELEASE: "4.22.0"}}})
    new.wait_condition("AppliedOSImage", "False")


def test_a_config_of_a_newer_release_is_applied_with_a_warning(host: Host) -> None:
    def of(release: str) -> Json:
        made = config(release, {QUIET: release})
        made["metadata"]["annotations"] = {RELEASE: release}
        return made

    assert host.controller.seen["mcd-agent-version"].endswith(" 4.22")
    host.update(of("4.22.9"))
    assert not host.controller.events("UnknownRelease")
    host.update(of("5.0.0"))
    host.controller.wait_event("UnknownRelease", "is of OpenShift 5.0.0, and this mcd-agent knows only up to 4.22")
    host.restart_after_kill()
    wait_for(lambda: host.daemon.metric('mcd_agent_unknown_release{release="5.0.0"}') == 1, "the metric")
    host.update(A)
    assert host.daemon.metric("mcd_agent_unknown_release") == 0


def test_a_watcher_sees_the_reboot_and_the_resumption_before_the_end(live: Live, cluster: Cluster) -> None:
    live.start()
    name = live.controller.name
    report: Json = wait_for(lambda: cluster.get(f"{kube.MACHINE_CONFIG_NODES}/{name}"), "the report")
    version = report["metadata"]["resourceVersion"]
    live.update(REBOOTING)
    query = f"{kube.MACHINE_CONFIG_NODES}?watch=1&fieldSelector=metadata.name%3D{name}&resourceVersion={version}"
    seen: list[list[str]] = []
    with contextlib.closing(cluster.send("GET", query)) as connection:
        for line in connection.getresponse():
            status = json.loads(line)["object"].get("status", {})
            true = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
            steps = [step for step in ("RebootedNode", "Resumed", "Updated") if step in true]
            seen += [steps] * (steps not in seen[-1:])
            if "Updated" in true and status["configVersion"].get("current") == REBOOTING["metadata"]["name"]:
                break
    assert seen[-3:] == [["RebootedNode"], ["RebootedNode", "Resumed"], ["Updated"]]


def test_on_a_fips_node_it_runs_with_the_hosts_libraries(live: Live) -> None:
    node, controller = live.node, live.controller
    boot = node.boot_id()
    node.run(
        [
            "sh",
            "-ec",
            f"mount -t tmpfs tmpfs /proc/sys; cd /proc/sys; mkdir -p crypto kernel/random; echo 1 >crypto/fips_enabled; echo {boot} >kernel/random/boot_id",
        ]
    )
    # An image of its own, in which the account is, and a library that the host does not have.
    script = """mkdir -p /run/image && mount -t tmpfs tmpfs /run/image && cd /run/image
        mkdir -p usr rootfs proc dev etc var run/secrets/kubernetes.io lib && ln -s usr/lib64 lib64 && ln -s /run var
        cp -r /var/lib/pod/serviceaccount run/secrets/kubernetes.io && cp /usr/lib/*/libcrypto.so.3 lib
        ln -s ../usr/lib/$(uname -m)-linux-gnu lib
        for name in usr proc dev; do mount --rbind /$name $name; done; mount --rbind / rootfs
        LD_LIBRARY_PATH=/lib exec chroot . mcd-agent start --node-name=$0 --kubelet-healthz-enabled=false"""
    node.run(
        [
            "systemd-run",
            "--unit=fips",
            "--property=PrivateMounts=yes",
            "sh",
            "-ec",
            script.replace("$", "$$"),
            controller.name,
        ]
    )
    controller.wait_done(A)
    live.update(config("b", {QUIET: "b"}))
    pid = node.run(["systemctl", "show", "--value", "--property=MainPID", "fips"]).stdout.strip()
    loaded = {
        line.split()[4] for line in node.path(f"/proc/{pid}/maps").read_text().splitlines() if "libcrypto" in line
    }
    assert loaded == {node.run(["sh", "-c", "stat -c %i /usr/lib/*/libcrypto.so.3"]).stdout.strip()}
    assert "reading as the pod's service account" in node.run(["journalctl", "--unit=fips"]).stdout
