"""Starting: a new node, a node that upstream managed, the flags, and upstream's daemon nearby."""

import contextlib
import functools
import http.server
import http.client
import json
import shutil
import socket
import socket
import subprocess
import threading
from pathlib import Path
from typing import Callable

import pytest
from hosts import CURRENT, QUIET, REBOOTS, A, B, C, Host, config, lay_down

from rigs.kube import ACCOUNT, NODES, Cluster, wait_for
from rigs.managed import Process, name_of
from rigs.scratch import STATE, Json, file, machine_config

ENCAPSULATED = "/etc/ignition-machine-config-encapsulated.json"


def leave_as_upstream(host: Host, on_disk: Json = A, **annotations: str) -> None:
    lay_down(host.root.root, on_disk)
    # Upstream takes the object from an informer, which leaves its kind out.
    host.root.write(CURRENT, json.dumps({"metadata": on_disk["metadata"], "spec": on_disk["spec"]}))
    host.root.write(f"{STATE}/currentimage", "")
    name = host.controller.publish(A)
    done = {"currentConfig": name, "desiredConfig": name, "state": "Done", "reason": "", "post-config-action": ""}
    done |= dict.fromkeys(["desiredDrain", "lastAppliedDrain"], f"uncordon-{name}")
    host.controller.annotate(**(done | annotations))
    host.controller.forget()


def untouched(host: Host) -> object:
    """Equal only while nothing at all is written. /proc must not be walked: some of its files never end."""
    return host.root.snapshot(["/proc"], identity=True)


@pytest.fixture
def run_upstream(bare: Host, tmp_path: Path, cleanup: contextlib.ExitStack) -> Callable[[], "subprocess.Popen[bytes]"]:
    """Starts a stand-in with the name and the arguments of upstream's daemon."""
    bare.root.path("/proc").mkdir()
    subprocess.run(["mount", "--bind", "/proc", bare.root.path("/proc")], check=True)
    program = shutil.copy("/bin/sh", tmp_path / "machine-config-daemon")

    def run() -> "subprocess.Popen[bytes]":
        return cleanup.enter_context(subprocess.Popen([program, "-c", "read _", "start"], stdin=subprocess.PIPE))

    return run


def test_a_new_node_takes_its_annotations_from_provisioning(new: Host) -> None:
    new.root.write(CURRENT, json.dumps(machine_config(name_of(A))))  # First boot records it without its files.
    leftovers = [ENCAPSULATED, "/etc/systemd/system-preset/20-ignition.preset", f"{STATE}/node-annotations.json"]
    for path in leftovers[:2]:
        new.root.write(path, "")
    inode = new.root.path(QUIET).stat().st_ino
    new.daemon.start()
    seen = new.controller.wait_done(A)
    assert (seen["firstPivotConfig"], seen["desiredDrain"], new.controller.states()) == (name_of(A), "", ["Done"])
    assert not any(map(new.root.has, leftovers)) and new.root.has(f"{STATE}/node-annotation.json.bak")
    assert json.loads(new.root.read(CURRENT))["spec"] == json.loads(json.dumps(A["spec"]))
    assert new.root.path(QUIET).stat().st_ino == inode


@pytest.mark.parametrize("variable", ["NODE_NAME", "KUBELET_NODE_NAME"])
def test_a_host_name_with_capitals_means_the_node_that_the_kubelet_makes_of_it(new: Host, variable: str) -> None:
    new.daemon.environment[variable] = new.daemon.environment.pop("NODE_NAME").title() + " "
    new.start()
    assert f"manages node {new.controller.name}," in new.daemon.log()


def test_a_new_node_is_not_done_before_it_validates(new: Host) -> None:
    new.root.write(REBOOTS, "not what was served")
    new.daemon.start()
    new.controller.wait_state("Degraded", REBOOTS)
    assert new.controller.states() == ["Degraded"]


def test_a_new_node_follows_a_controller_that_was_first(new: Host) -> None:
    new.controller.desire(B)
    new.start(B)
    assert new.root.read(QUIET) == "b" and not new.root.has(f"{STATE}/node-annotations.json")


def test_a_first_config_that_the_cluster_never_rendered(new: Host) -> None:
    new.root.write(CURRENT, json.dumps(machine_config(name_of(A))))
    new.controller.unpublish(A)
    new.daemon.start()
    assert new.controller.wait_state("Degraded").startswith(f"bootstrap generated MC {name_of(A)} ")
    new.root.write("/etc/mcs-machine-config-content.json", json.dumps(A))
    new.controller.wait_done(A)


def test_a_node_with_nothing_to_go_by_says_so(bare: Host) -> None:
    bare.daemon.start()
    assert "node-annotations.json" in bare.controller.wait_state("Degraded", "no currentConfig annotation")


def test_adoption_rewrites_nothing_and_adds_only_the_agents_version(bare: Host) -> None:
    leave_as_upstream(bare)
    for record in (CURRENT, f"{STATE}/orig", f"{STATE}/noorig"):
        if bare.root.has(record):  # The daemon would close it.
            bare.root.path(record).chmod(bare.root.path(record).stat().st_mode & 0o700)
    before = bare.root.snapshot(["/var/lib"], identity=True)
    bare.daemon.start()
    bare.wait_condition("Updated", "True")
    assert bare.root.snapshot(["/var/lib"], identity=True) == before
    bare.controller.wait(lambda seen: seen["mcd-agent-version"], "the version")
    first, last = bare.controller.history
    assert last.annotations == first.annotations | {"mcd-agent-version": last["mcd-agent-version"]}


def test_upstream_can_take_the_node_back(bare: Host) -> None:
    leave_as_upstream(bare)
    bare.root.write("/etc/nmstate/openshift/shipped", "the OS's")
    bare.start()
    target = config("more", {"/etc/nmstate/openshift/shipped": "ours", "/etc/nmstate/openshift/made": "ours"})
    bare.update(target)
    assert bare.daemon.stop() == 0
    recorded = json.loads(bare.root.read(CURRENT))
    assert (recorded["metadata"]["name"], recorded["spec"]) == (name_of(target), json.loads(json.dumps(target["spec"])))
    assert bare.root.read(f"{STATE}/currentimage") == ""
    assert bare.root.read(f"{STATE}/orig/etc/nmstate/openshift/shipped.mcdorig") == "the OS's"
    assert bare.root.has(f"{STATE}/noorig/etc/nmstate/openshift/made.mcdnoorig")
    wanted = dict.fromkeys(["currentConfig", "desiredConfig"], name_of(target))
    wanted |= dict.fromkeys(["desiredDrain", "lastAppliedDrain"], f"uncordon-{name_of(A)}")
    wanted["mcd-agent-version"] = bare.controller.seen["mcd-agent-version"]
    assert bare.controller.seen.annotations == wanted | {"state": "Done", "reason": "", "post-config-action": ""}


def test_an_update_that_upstream_rebooted_for_is_completed(bare: Host) -> None:
    request = f"drain-{bare.controller.publish(B)}"
    midway = {"desiredDrain": request, "lastAppliedDrain": request, "post-config-action": "Rebooting"}
    leave_as_upstream(bare, B, state="Working", desiredConfig=name_of(B), **midway)
    bare.controller.cordon()
    bare.daemon.start()
    seen = bare.controller.wait_done(B)
    assert not seen.cordoned and seen["post-config-action"] == "" and bare.controller.states() == ["Working", "Done"]


def test_an_empty_desired_image_is_removed_for_the_pool(bare: Host) -> None:
    leave_as_upstream(bare, desiredImage="", currentImage="")
    bare.daemon.start()
    bare.controller.wait_done(A)


def test_a_node_object_that_is_made_again_gets_its_annotations_back(host: Host, cluster: Cluster) -> None:
    host.update(B)
    cluster.delete(f"{NODES}/{host.controller.name}")
    host.daemon.wait_log("there is no Node")
    cluster.add_node(name=host.controller.name)
    cluster.wait_annotation(host.controller.name, "state", "Done")
    assert cluster.annotations(host.controller.name)["currentConfig"] == name_of(B)


def test_the_flags_of_upstreams_daemonset(new: Host, cluster: Cluster, tmp_path: Path) -> None:
    # In a mount namespace of its own, with the host at /rootfs, and under upstream's name.
    pod = tmp_path / "pod"
    script = f"""set -e
        mkdir {pod} {pod}/rootfs
        for name in $(ls /); do
            if [ -L /$name ]; then cp -P /$name {pod}; fi
            case $name in dev | etc | proc | run | usr | var) mkdir {pod}/$name; mount --rbind /$name {pod}/$name; esac
        done
        mount --rbind {new.root.root} {pod}/rootfs
        cp "$0" {pod}/machine-config-daemon
        exec /usr/sbin/chroot {pod} /machine-config-daemon "$@"
    """
    new.daemon.command = ["sh", "-c", script, *new.daemon.command]
    suites = "TLS_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
    new.daemon.flags = ["--payload-version=4.20.0", "--v=2", f"--tls-cipher-suites={suites}"]
    new.daemon.flags += ["--tls-min-version=VersionTLS12"]
    new.daemon.port = 8797
    earlier = len(cluster.requests())
    new.start()
    new.update(B)
    assert new.daemon.metric('mcd_state{reason="",state=') > 0
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 8798)) as probe:  # Older operators have one.
        probe.request("GET", "/health")
        assert probe.getresponse().status == 200
    new.wait_condition("Updated", "True")
    done = {(r["user"]["username"], r["verb"], r["objectRef"]["resource"]) for r in cluster.requests()[earlier:]}
    kubelet = f"system:node:{new.controller.name}"
    assert {each for each in done if each[0] == kubelet} == {(kubelet, "patch", "nodes"), (kubelet, "create", "events")}
    assert {(ACCOUNT, "watch", "nodes"), (ACCOUNT, "get", "machineconfigs"), (ACCOUNT, "get", "featuregates")} <= done


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--desired-configmap=desired"], "--desired-configmap must be an absolute path"),
        (["--desired-configmap=/etc/desired", "--observe"], "--desired-configmap cannot go with --observe"),
        (["--node-name", ""], "node-name is required"),
        (["--kubeconfig=/etc/none"], "/etc/none: no such file"),
    ],
)
def test_a_wrong_flag_is_refused(bare: Host, flags: list[str], message: str) -> None:
    bare.daemon.flags += flags
    bare.daemon.start()
    assert bare.daemon.wait() == 2 and message in bare.daemon.log()


def test_systemd_is_told_of_readiness_state_and_life(new: Host, draining: Json, cleanup: contextlib.ExitStack) -> None:
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(str(new.daemon.account / "notify"))
    listener.settimeout(60)
    new.daemon.environment |= {"NOTIFY_SOCKET": listener.getsockname(), "WATCHDOG_USEC": "400000"}

    def expect(*messages: str) -> None:
        for message in messages:
            wait_for(lambda: listener.recv(4096).decode() == message, message)

    new.daemon.start()
    expect("READY=1", "STATUS=Done", "WATCHDOG=1", "WATCHDOG=1")
    new.controller.hold("drain")
    new.controller.desire(draining)
    expect("STATUS=Working", "WATCHDOG=1", "WATCHDOG=1", "WATCHDOG=1")
    assert new.daemon.process
    new.daemon.process.terminate()
    expect("STOPPING=1")


@pytest.mark.parametrize("when", ["before", "during the drain"])
def test_nothing_is_done_while_upstream_runs(
    new: Host, draining: Json, run_upstream: Callable[[], "subprocess.Popen[bytes]"], when: str
) -> None:
    if when == "before":
        upstream = run_upstream()
        new.controller.desire(draining)
        before = untouched(new)
        new.daemon.start()
    else:
        new.start()
        new.controller.hold("drain")
        new.controller.desire(draining)
        new.controller.wait_request("drain", draining)
        upstream = run_upstream()
        before = untouched(new)
        new.controller.release()
    new.controller.wait_event("UpstreamDaemonRunning", f"process {upstream.pid},")
    assert untouched(new) == before
    assert new.controller.states() == ([] if when == "before" else ["Done", "Working"])
    upstream.communicate(b"\n")
    new.controller.wait_done(draining)


def test_it_gives_its_port_up_while_upstreams_daemon_is_back(
    new: Host, run_upstream: Callable[[], "subprocess.Popen[bytes]"]
) -> None:
    new.start()
    assert new.daemon.metric("mcd_agent_info") == 1
    upstream = run_upstream()
    new.controller.annotate(state="Degraded", reason="upstream's own")
    new.controller.wait_event("UpstreamDaemonRunning")
    socket.create_server(("127.0.0.1", new.daemon.port)).close()
    upstream.kill()
    upstream.wait()
    new.controller.wait_done(A)
    assert new.daemon.metric("mcd_agent_info") == 1


def test_a_second_daemon_under_upstreams_name_only_waits_its_turn(
    new: Host, run_upstream: object, tmp_path: Path, agent: Path
) -> None:
    new.start()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/machine-config-daemon").symlink_to(agent)
    with Process(new.controller, new.root.root, program=tmp_path / "bin/machine-config-daemon") as second:
        second.wait_log("another mcd-agent daemon manages this node")
        new.update(B)
        assert new.daemon.stop() == 0
        new.update(C)


def test_an_observer_reports_and_changes_nothing(
    bare: Host, run_upstream: Callable[[], object], cluster: Cluster
) -> None:
    leave_as_upstream(bare, desiredConfig=bare.controller.publish(B))
    bare.root.write(REBOOTS, "edited")
    run_upstream()
    before, earlier = untouched(bare), len(cluster.requests())
    bare.daemon.flags, bare.daemon.port = [f"--root-mount={bare.root.root}", "--observe"], 8799
    bare.daemon.start()
    assert bare.controller.wait_event("ConfigDriftDetected", REBOOTS)["source"]["component"] == "mcd-agent-observer"
    assert bare.daemon.metric("mcd_config_drift") > 0
    assert untouched(bare) == before

    # It follows upstream through an update, whose mixed state is no drift.
    bare.controller.annotate(state="Working")
    bare.wait_idle(0.5)
    bare.root.write(QUIET, "b")
    bare.root.write(REBOOTS, "a")
    bare.replace(CURRENT, json.dumps(B))
    bare.controller.annotate(state="Done", currentConfig=name_of(B))
    bare.daemon.wait_log(f"the node matches {name_of(B)}")
    assert bare.daemon.metric("mcd_config_drift") == 0
    assert bare.daemon.stop() == 0 and len(bare.controller.events("ConfigDriftDetected")) == 1
    writes = [request for request in cluster.requests()[earlier:] if request["verb"] not in ("get", "list", "watch")]
    assert {request["objectRef"]["resource"] for request in writes} == {"events"}


def test_once_validates_against_the_clusters_config(bare: Host) -> None:
    leave_as_upstream(bare, C)
    kubeconfig = bare.root.write("/etc/reader", bare.controller.cluster.account_kubeconfig())
    before = untouched(bare)

    def once(node: str, status: int) -> str:
        result = bare.root.run("--once", "--node-name", node, "--kubeconfig", kubeconfig, status=status)
        return result.stdout + result.stderr

    said = once(bare.controller.name, 1)
    assert f"validating against {name_of(A)}" in said and QUIET in said
    bare.controller.annotate(currentConfig=bare.controller.publish(C))
    once(bare.controller.name, 0)
    assert 'the cluster has no node "nobody"' in once("nobody", 2)
    assert untouched(bare) == before and bare.controller.events() == []


@pytest.mark.parametrize("source", ["file", "url", "missing url"])
def test_once_from(bare: Host, source: str, cleanup: contextlib.ExitStack) -> None:
    annotations = file(f"{STATE}/node-annotations.json", "{}")
    served = config("served", more=[file(ENCAPSULATED, "{}"), annotations])["spec"]["config"]
    bare.root.write("/var/served/config.ign", json.dumps(served))
    location = "/var/served/config.ign"
    if source != "file":
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(bare.root.path("/var/served")))
        server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        cleanup.callback(server.shutdown)
        location = f"http://127.0.0.1:{server.server_port}/{'config.ign' if source == 'url' else 'none'}?token=hunter2"
    bare.daemon.flags += [f"--once-from={location}", "--skip-reboot"]
    bare.daemon.start()
    if source == "missing url":
        assert bare.daemon.wait() == 2 and "404" in bare.daemon.log() and not bare.root.has(QUIET)
    else:
        assert bare.daemon.wait() == 0 and bare.root.read(QUIET) == "a"
        assert bare.root.has(annotations["path"]) and not bare.root.has(ENCAPSULATED)
    assert "hunter2" not in bare.daemon.log() and len(bare.controller.history) == 1
