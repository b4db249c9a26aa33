"""`mcd-agent pool`, as an administrator without root runs it against a real API server."""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, Optional

import pytest
import yaml
from hosts import Host

from rigs import BUILD_DIR
from rigs.kube import CRDS, MACHINE_CONFIG_NODES, NODES, PREFIX, Cluster, encoded, free_port, kubeconfig, wait_for
from rigs.managed import Controller
from rigs.needs import need_program
from rigs.pools.upstream import schemaless_crd
from rigs.scratch import Json, file, machine_config

POOLS = f"/apis/{PREFIX}v1/machineconfigpools"
NOBODY = 65534
NUMBERS = itertools.count()


class Workstation:
    """A home directory, with the agent in it and an administrator's ~/.kube/config."""

    def __init__(self, home: Path, cluster: Cluster) -> None:
        self.home = home
        home.chmod(0o755)
        shutil.copy(BUILD_DIR / "mcd-agent", home)
        self.admin = yaml.safe_load(cluster.admin_kubeconfig())
        self.server, self.user = self.admin["clusters"][0]["cluster"], self.admin["users"][0]["user"]
        self.write(".kube/config", cluster.admin_kubeconfig())

    def write(self, name: str, text: str, mode: int = 0o644) -> str:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)
        (self.home / name).chmod(mode)
        return name

    def run(self, *arguments: str, status: int = 0, program: str = "./mcd-agent", **variables: str) -> str:
        """Returns the output, or for status 2 the errors."""
        environment = {"HOME": str(self.home), "PATH": f"{self.home}/bin:/usr/bin:/bin", **variables}
        result = subprocess.run(
            [program, *arguments],
            cwd=self.home,
            env=environment,
            user=NOBODY,
            group=NOBODY,
            extra_groups=[],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert self.user["token"] not in result.stdout + result.stderr
        assert status != 2 or result.stdout == ""
        self.errors = result.stderr
        return result.stderr if status == 2 else result.stdout


class Pool:
    """Its target is "new"."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.name = f"report-{next(NUMBERS)}"
        self.path = f"{POOLS}/{self.name}"
        self.nodes: list[str] = []
        spec = {"nodeSelector": {"matchLabels": {self.name: ""}}, "configuration": {"name": "new"}}
        kind = {"apiVersion": PREFIX + "v1", "kind": "MachineConfigPool"}
        cluster.create({**kind, "metadata": {"name": self.name}, "spec": spec})

    def add(self, config: str = "old") -> str:
        name = self.cluster.add_node({"currentConfig": config, "desiredConfig": config, "state": "Done"})
        self.nodes.append(name)
        self.adopt(name)
        return name

    def adopt(self, node: str) -> None:
        """By an apply, since the server records no managers for a Node that was made with no fields."""
        labelled = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": {self.name: ""}}}
        self.cluster.request("PATCH", f"{NODES}/{node}?fieldManager=labeller", labelled, "application/apply-patch+yaml")

    def annotate_as(self, manager: str, node: str, **annotations: str) -> None:
        patch = {"metadata": {"annotations": {PREFIX + key: value for key, value in annotations.items()}}}
        self.cluster.patch(f"{NODES}/{node}?fieldManager={manager}", patch)

    def report(self, workstation: Workstation, status: int) -> Json:
        result = json.loads(workstation.run("pool", self.name, "--output", "json", status=status))
        [report] = result["pools"]
        assert result["stuck"] == (report["state"] == "stuck") == (status == 1)
        return dict(report)


@pytest.fixture
def pool(cluster: Cluster) -> Iterator[Pool]:
    made = Pool(cluster)
    yield made
    cluster.delete(made.path)
    for node in made.nodes:
        cluster.delete(f"{NODES}/{node}")


@pytest.fixture
def workstation(cluster: Cluster) -> Iterator[Workstation]:
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        yield Workstation(Path(home), cluster)


def minutes_ago(minutes: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60 * minutes))


def condition(kind: str, status: str, since: str, message: str = "") -> Json:
    return {"type": kind, "status": status, "reason": kind, "message": message, "lastTransitionTime": since}


def run_advice(workstation: Workstation, step: str) -> None:
    """Runs the command that a next step quotes."""
    oc = workstation.home / "bin/oc"
    oc.parent.mkdir(exist_ok=True)
    shutil.copy(need_program("oc"), oc)
    workstation.run("-c", step.split("`")[1], program="/bin/sh")


def test_a_rollout_is_progressing_and_then_done(pool: Pool, workstation: Workstation) -> None:
    first, second = pool.add(), pool.add()
    pool.annotate_as("mcd-agent", first, desiredConfig="new", state="Working", **{"post-config-action": "Rebooting"})
    pool.cluster.patch(f"{NODES}/{first}", {"spec": {"unschedulable": True}})
    pool.cluster.patch(f"{NODES}/{first}/status", {"status": {"conditions": [condition("Ready", "Unknown", minutes_ago(4))]}})
    report = pool.report(workstation, 0)
    assert (report["state"], report["nodeCount"], report["updatedCount"], report["maxUnavailable"]) == ("progressing", 2, 0, 1)
    assert [(group["cause"], group["nodes"]) for group in report["groups"]] == [("rebooting", [first]), ("waiting", [second])]

    pool.cluster.delete(f"{NODES}/{first}")
    pool.cluster.annotate(second, currentConfig="new", desiredConfig="new")
    assert workstation.run("pool", pool.name) == f"pool {pool.name} is done: 1 of 1 node at new\n"


def test_upstreams_nodes_with_one_reason_are_one_group(pool: Pool, workstation: Workstation) -> None:
    failing = [pool.add(), pool.add()]
    pool.add()
    pool.cluster.patch(pool.path, {"spec": {"maxUnavailable": "67%"}})
    for node in failing:
        pool.annotate_as("machine-config-daemon", node, state="Degraded", reason=f"\x1b[2J {node} has drifted\n")
    group = pool.report(workstation, 1)["groups"][0]
    assert (group["cause"], group["daemon"], group["nodes"]) == ("degraded", "machine-config-daemon", sorted(failing))
    assert group["reason"] == "\\x1b[2J NODE has drifted" and minutes_ago(2) < group["since"] <= minutes_ago(0)
    text = workstation.run("pool", status=1, TZ="Asia/Tokyo")
    assert group["since"] in text and "machine-config-daemon-force" in text
    assert "\x1b" not in text and "mcd-agent-request" not in text


def test_our_daemon_is_known_by_what_it_writes(host: Host, pool: Pool, workstation: Workstation) -> None:
    node = host.controller.name
    pool.cluster.patch(pool.path, {"spec": {"configuration": {"name": pool.cluster.annotations(node)["currentConfig"]}}})
    pool.adopt(node)
    drifted = json.loads(host.root.read("/etc/machine-config-daemon/currentconfig"))["spec"]["config"]["storage"]["files"][0]
    host.root.write(drifted["path"], "drift")
    pool.cluster.wait_annotation(node, "state", "Degraded")
    [group] = pool.report(workstation, 1)["groups"]
    assert (group["cause"], group["daemon"]) == ("degraded", "mcd-agent") and drifted["path"] in group["reason"]
    assert f"oc annotate node {node} {PREFIX}mcd-agent-request=repair" in group["next"][0]


def test_a_blocked_drain_gives_the_controllers_error_and_its_age(pool: Pool, workstation: Workstation) -> None:
    node = pool.add()
    pool.annotate_as("machine-config-daemon", node, desiredConfig="new", state="Working", desiredDrain="drain-new")
    pool.cluster.patch(f"{NODES}/{node}", {"spec": {"unschedulable": True}})
    assert pool.report(workstation, 0)["groups"][0]["cause"] == "draining"

    spec = {"node": {"name": node}, "pool": {"name": pool.name}, "configVersion": {"desired": "new"}}
    pool.cluster.create({"apiVersion": PREFIX + "v1", "kind": "MachineConfigNode", "metadata": {"name": node}, "spec": spec})
    began = minutes_ago(40)
    steps = [condition("Cordoned", "True", began), condition("Drained", "Unknown", minutes_ago(1), "cannot evict db-0")]
    pool.cluster.patch(f"{MACHINE_CONFIG_NODES}/{node}/status", {"status": {"conditions": steps}})
    [group] = pool.report(workstation, 1)["groups"]
    assert (group["reason"], group["since"]) == ("cannot evict db-0", began)
    assert "(40 minutes ago)" in workstation.run("pool", pool.name, status=1)
    run_advice(workstation, group["next"][-1])
    assert pool.cluster.annotations(node)["desiredConfig"] == "old"


@pytest.mark.parametrize("cause", ["cordoned", "paused", "invalid-max-unavailable"])
def test_the_next_step_frees_the_pool(pool: Pool, workstation: Workstation, cause: str) -> None:
    path, spec = {
        "cordoned": (f"{NODES}/{pool.add()}", {"unschedulable": True}),
        "paused": (pool.path, {"paused": True}),
        "invalid-max-unavailable": (pool.path, {"maxUnavailable": "2"}),
    }[cause]
    pool.cluster.patch(path, {"spec": spec})
    group = pool.report(workstation, 0 if cause == "paused" else 1)["groups"][0]
    assert group["cause"] == cause and (group["since"] is None) == (cause == "invalid-max-unavailable")
    run_advice(workstation, group["next"][0])
    assert pool.report(workstation, 0)["state"] == "progressing"


def test_a_config_that_cannot_be_rendered_is_the_hold_up(pool: Pool, workstation: Workstation) -> None:
    pool.add("new")
    failure = condition("RenderDegraded", "True", minutes_ago(7), "99-bad: invalid mode")
    pool.cluster.patch(pool.path + "/status", {"status": {"conditions": [failure]}})
    [group] = pool.report(workstation, 1)["groups"]
    assert (group["cause"], group["nodes"]) == ("render-failed", [])
    assert (group["reason"], group["since"]) == (failure["message"], failure["lastTransitionTime"])


def test_a_large_pool_is_read_in_pages(pool: Pool, workstation: Workstation) -> None:
    for _ in range(120):
        pool.add()
    workstation.write(".kube/config", account(pool.cluster, "pages", ["machineconfigpools", "nodes"]))
    assert pool.report(workstation, 0)["groups"][0]["nodes"] == sorted(pool.nodes)
    asked = [each for each in pool.cluster.requests() if each["user"]["username"].endswith(":pages")]
    assert {each["verb"] for each in asked if each["objectRef"]["resource"] != "machineconfigs"} == {"list"}
    assert sum(each["objectRef"]["resource"] == "nodes" for each in asked) >= 2
    assert "warning: some times" in workstation.errors and "forbidden" in workstation.errors
    said = workstation.run("pool", pool.name)
    assert (
        "and 110 more: waiting" in said
        and "pending for 120 nodes at old: unknown; cannot read MachineConfig old" in said
    )


def test_a_paused_pool_says_what_it_will_bring(pool: Pool, workstation: Workstation, controller: Controller) -> None:
    def part(name: str, *files: Json, **spec: Any) -> Json:
        return machine_config(name, files, **spec)

    secret, same = file("/var/lib/kubelet/config.json", "planted-secret"), file("/etc/same", "a")
    respelt = same | {"contents": {"source": "data:;base64,YQ=="}}
    parts = [
        part("00-worker", file("/etc/chrony.conf", "a"), same, secret),
        part("99-chrony", file("/etc/chrony.conf", "b"), kernelArguments=["nosmt"]),
    ]
    rendered = [
        part("new", file("/etc/chrony.conf", "b"), same, secret, kernelArguments=["nosmt"]),
        part("old", file("/etc/chrony.conf", "a"), file("/etc/gone"), same),
        part("respelt", file("/etc/chrony.conf", "b"), respelt, secret, kernelArguments=["nosmt"]),
    ]
    for each in parts + rendered:
        controller.publish(each)
    wanted = {"source": [{"name": "00-worker"}, {"name": "99-chrony"}]}
    pool.cluster.patch(pool.path, {"spec": {"paused": True, "configuration": wanted}})
    pool.cluster.patch(
        pool.path + "/status",
        {"status": {"configuration": {"name": "old", "source": [{"name": "00-worker"}, {"name": "50-gone"}]}}},
    )
    nodes = [pool.add(name) for name in ("new", "old", "old", "respelt", "respelt")]
    pool.annotate_as("mcd-agent", nodes[3], state="Done", reason="ours")

    report = pool.report(workstation, 0)
    old, other = report["pending"]
    assert (report["state"], old["nodes"], old["rebootCount"], old["removedMachineConfigs"]) == (
        "paused",
        sorted(nodes[1:3]),
        2,
        ["50-gone"],
    )
    assert {each["path"]: (each["change"], each["machineConfigs"]) for each in old["paths"]} == {
        "/etc/chrony.conf": ("changed", ["99-chrony"]),
        "/etc/gone": ("removed", []),
        secret["path"]: ("added", ["00-worker"]),
    }
    assert (other["actions"], other["rebootCount"], other["upstreamActions"][-1]["type"]) == ([], 1, "reboot")
    said = workstation.run("pool", pool.name)
    assert "changed kernelArguments: added nosmt [99-chrony]" in said and "planted" not in said + json.dumps(report)


def test_one_context_that_cannot_be_read_hides_no_other(pool: Pool, workstation: Workstation) -> None:
    both = workstation.admin
    both["clusters"].append(
        {"name": "away", "cluster": workstation.server | {"server": f"https://127.0.0.1:{free_port()}"}}
    )
    both["contexts"].append({"name": "away", "context": both["contexts"][0]["context"] | {"cluster": "away"}})
    workstation.write(".kube/config", yaml.safe_dump(both))
    assert (
        workstation.run("pool", pool.name, "--context=test", "--context=test").count(
            f"context test\npool {pool.name} is done"
        )
        == 2
    )
    argv = [f"{BUILD_DIR}/mcd-agent", "pool", "--context", "away", "--context", "test", pool.name, "--output=json"]
    result = subprocess.run(argv, env={"HOME": workstation.home}, capture_output=True)
    away, here = json.loads(result.stdout)["contexts"]
    assert result.returncode == 2 and "check the network" in away["error"] and here["pools"][0]["state"] == "done"


def account(cluster: Cluster, name: str, resources: list[str]) -> str:
    """The kubeconfig of one that can list only these."""
    namespace = "openshift-machine-config-operator"
    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    cluster.create({**rbac, "kind": "ClusterRole", "rules": [{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]})
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    cluster.create({**rbac, "kind": "ClusterRoleBinding", "subjects": subjects, "roleRef": {"kind": "ClusterRole", "name": name}})
    review = {"user": f"system:serviceaccount:{namespace}:{name}", "resourceAttributes": {"verb": "list", "resource": resources[0]}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: cluster.request("POST", reviews, {"spec": review})["status"]["allowed"], "the rights")
    return cluster.account_kubeconfig(name)


def test_what_is_missing_is_named_with_the_way_out(pool: Pool, workstation: Workstation) -> None:
    def error(server: Optional[Json] = None, user: Optional[Json] = None) -> str:
        path = workstation.write("other", kubeconfig({**workstation.server, **(server or {})}, user or workstation.user))
        return workstation.run("pool", "--kubeconfig", path, status=2)

    assert 'no pool "typo"; its pools are' in workstation.run("pool", "typo", status=2) and pool.name in workstation.errors
    assert "oc login" in error(user={"token": "expired"}) and "expired" not in workstation.errors
    assert "check the network" in error({"server": f"https://127.0.0.1:{free_port()}"})
    assert "certificate-authority must be" in error({"certificate-authority-data": encoded(pool.cluster.new_ca().pem)})
    assert "has no MachineConfigPools" in error({"server": pool.cluster.url + "/elsewhere"})
    assert "other: insecure-skip-tls-verify" in error({"insecure-skip-tls-verify": True})
    assert "other: auth-provider: not supported" in error(user={"auth-provider": {"name": "oidc"}})
    assert "cannot read gone.token" in error(user={"tokenFile": "gone.token"})
    limited = workstation.write("limited", account(pool.cluster, "limited", ["machineconfigpools"]))
    assert "cluster-reader" in workstation.run("pool", KUBECONFIG=limited, status=2) and "nodes" in workstation.errors
    assert 'no context named "typo"; it has "test"' in workstation.run("pool", "--context", "typo", status=2)
    assert "cannot read gone" in workstation.run("pool", "--kubeconfig", "gone", status=2)
    assert "/gone/.kube/config: no such file" in workstation.run("pool", HOME="/gone", status=2)
    assert "does not take --root" in workstation.run("pool", "--root", "/tmp", status=2)


def test_a_server_that_never_answers_is_given_up(workstation: Workstation) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = {**workstation.server, "server": f"https://127.0.0.1:{silent.getsockname()[1]}"}
        workstation.write(".kube/config", kubeconfig(server, workstation.user))
        assert "check the network" in workstation.run("pool", status=2)


def test_kubeconfigs_merge_as_kubectls_do(pool: Pool, workstation: Workstation) -> None:
    def part(name: str, **fields: Any) -> str:
        return workstation.write(name, yaml.safe_dump({"apiVersion": "v1", "kind": "Config", **fields}))

    def named(kind: str, **entries: Json) -> list[Json]:
        return [{"name": name, kind: entry} for name, entry in entries.items()]

    workstation.write(".kube/config", "not: [a kubeconfig")
    workstation.write("a/ca.crt", pool.cluster.ca)
    workstation.write("b/token", workstation.user["token"] + "\n")
    contexts = named("context", good={"cluster": "c", "user": "u"}, bad={"cluster": "c", "user": "stale"})
    first = part("a/config", contexts=contexts, clusters=named("cluster", c={"server": pool.cluster.url, "certificate-authority": "ca.crt"}))
    users = named("user", u={"tokenFile": "token"}, stale={"token": "stale"})
    second = part("b/config", users=users, clusters=named("cluster", c={"server": "https://127.0.0.1:1"}), **{"current-context": "good"})
    third = part("c", users=named("user", u={"token": "stale"}), **{"current-context": "bad"})
    listed = ":".join(["missing", first, "", workstation.write("empty", ""), second, third])

    kubectl = shutil.copy(need_program("kubectl"), workstation.home)
    assert pool.name in workstation.run("get", "machineconfigpools", program=kubectl, KUBECONFIG=listed)
    assert pool.name in workstation.run("pool", pool.name, KUBECONFIG=listed)
    assert "oc login" in workstation.run("pool", "--context", "bad", KUBECONFIG=listed, status=2)
    whole = workstation.write("whole", pool.cluster.admin_kubeconfig())
    for arguments in (["pool", pool.name, "--kubeconfig", whole], ["--kubeconfig", whole, "pool", pool.name]):
        assert pool.name in workstation.run(*arguments, KUBECONFIG=third)


def test_a_client_certificate_and_an_exec_plugin_identify_the_user(pool: Pool, workstation: Workstation) -> None:
    def log_in(user: Json, status: int = 0) -> str:
        workstation.write(".kube/config", kubeconfig(workstation.server, user))
        return workstation.run("pool", pool.name, status=status)

    def plugin(script: str, **more: Any) -> Json:
        workstation.write(".kube/login", f"#!/bin/sh\n{script}\n", 0o755)
        return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", **more}}

    certificate, key = (path.read_text() for path in pool.cluster.client_pair("/O=system:masters/CN=administrator"))
    workstation.write(".kube/tls.crt", certificate)
    assert "done" in log_in({"client-certificate": "tls.crt", "client-key-data": encoded(key)})
    checks = 'echo "$KUBERNETES_EXEC_INFO" | grep -q ExecCredential && [ "$1" = get-token ] && printf %s "$ANSWER"'
    for status in (workstation.user, {"clientCertificateData": certificate, "clientKeyData": key}):
        answer = [{"name": "ANSWER", "value": json.dumps({"kind": "ExecCredential", "status": status})}]
        assert "done" in log_in(plugin(checks, args=["get-token"], env=answer))

    assert "login failed with status 3" in log_in(plugin("echo 'no browser' >&2; exit 3"), 2) and "no browser" in workstation.errors
    assert "printed no ExecCredential" in log_in(plugin(f"echo {workstation.user['token']}"), 2)
    assert "there is no terminal" in log_in(plugin("", interactiveMode="Always"), 2)
    assert "cannot run absent" in log_in(plugin("", command="absent", installHint="see the wiki"), 2) and "wiki" in workstation.errors


@pytest.mark.parametrize("name", ["kubectl", "oc"])
def test_a_client_runs_it_as_a_plugin(pool: Pool, workstation: Workstation, name: str) -> None:
    (workstation.home / "bin").mkdir()
    os.symlink("../mcd-agent", workstation.home / "bin/kubectl-mcd")
    client = shutil.copy(need_program(name), workstation.home)
    pool.cluster.patch(f"{NODES}/{pool.add()}", {"spec": {"unschedulable": True}})
    assert f"pool {pool.name} is stuck" in workstation.run("mcd", "pool", pool.name, "--context", "test", program=client, status=1)
    # It would look at the workstation, and pass for the cluster's.
    assert "acts on this machine" in workstation.run("mcd", "status", "--root", str(workstation.home), program=client, status=2)


def test_it_names_the_overlay_that_has_stopped_an_upgrade(
    pool: Pool, workstation: Workstation, cluster: Cluster, cleanup: contextlib.ExitStack
) -> None:
    """The operator's message is the one that the real one gives."""
    node, api = pool.add("new"), "config.openshift.io/v1"
    pool.annotate_as("mcd-agent", node, **{"mcd-agent-version": "0.3.0 4.22"})
    refusal = 'refusing to read images.json version "4.22.0", operator version "4.22.1"'
    history = [{"state": "Partial", "version": "4.22.1"}, {"state": "Completed", "version": "4.22.0"}]
    overrides = [{"kind": "ConfigMap", "name": "machine-config-operator-images", "unmanaged": True}]
    objects: list[tuple[str, str, Json]] = [
        (
            "ClusterVersion",
            "version",
            {"spec": {"overrides": overrides}, "status": {"desired": {"version": "4.22.1"}, "history": history}},
        ),
        (
            "ClusterOperator",
            "machine-config",
            {"status": {"conditions": [condition("Degraded", "True", minutes_ago(1), refusal)]}},
        ),
    ]
    for kind, name, fields in objects:
        crd = schemaless_crd(api, kind, kind.lower() + "s")
        cluster.add_crd(crd)
        cleanup.callback(cluster.delete, f"{CRDS}/{crd['metadata']['name']}")
        cluster.create({"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields})

    said = workstation.run("pool", pool.name)
    assert "OpenShift 4.22.0, to 4.22.1" in said and "mcd-agent 0.3.0, which knows OpenShift up to 4.22" in said
    assert "docs/cluster-upgrades.md" in said and refusal in said
    upgrade = json.loads(workstation.run("pool", pool.name, "--release=5.0", "--output=json", status=1))["upgrade"]
    assert (upgrade["from"], upgrade["to"]) == ("4.22.0", "5.0")
    assert [each["cause"] for each in upgrade["obstacles"] if node in each["nodes"] or not each["nodes"]] == [
        "unknown-release",
        "overlay",
        "operator",
    ]
    assert "is not a version" in workstation.run("pool", "--release=latest", status=2)
