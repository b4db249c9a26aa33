"""The manifests, applied to a real API server."""

import json
import shutil

import pytest
import yaml

from rigs.images import PACKAGING, run
from rigs.kube import ACCOUNT, NAMESPACE, PREFIX, session_cluster, wait_for
from rigs.managed import Controller, Process
from rigs.scratch import Scratch, file, machine_config

MANIFESTS = PACKAGING / "kubernetes"
ACCOUNTS = {"base": "mcd-agent", "host-service": "mcd-agent-host"}
VERSION = run(PACKAGING / "version.sh").strip()


def pod_spec():
    daemon_set = session_cluster().get(f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/mcd-agent")
    return daemon_set and daemon_set["spec"]["template"]["spec"]


@pytest.mark.parametrize("mode", ["base", "observe", "host-service"])
def test_a_second_apply_changes_nothing(kubectl, mode):
    kubectl("apply", "--validate=strict", "-k", MANIFESTS / mode)
    versions = ["get", "-k", MANIFESTS / mode, "--output=jsonpath={range .items[*]}{.metadata.resourceVersion} {end}"]
    before = kubectl(*versions).split()
    kubectl("apply", "--validate=strict", "-k", MANIFESTS / mode)
    assert kubectl(*versions).split() == before != []
    assert (pod_spec() is None) == (mode == "host-service")


def test_the_pod_fits_any_node(kubectl):
    kubectl("apply", "-k", MANIFESTS / "base")
    spec = pod_spec()
    container, proxy = spec["containers"]
    assert not proxy["securityContext"].get("privileged") and proxy["securityContext"]["runAsUser"] != 0
    assert "rootfs" not in [mount["name"] for mount in proxy["volumeMounts"]]
    # Nothing that the sidecar lacks keeps the agent from starting.
    sources = [volume.get("secret") or volume["configMap"] for volume in spec["volumes"] if "hostPath" not in volume]
    assert [source.get("optional") for source in sources] == [True, True]
    assert container["image"] == f"localhost/mcd-agent:{VERSION}"
    assert container["resources"] == {"requests": {"cpu": "10m", "memory": "32Mi"}}
    assert spec["tolerations"] == [{"operator": "Exists"}]
    # Admission sees pods, and not the DaemonSet that makes them.
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "agent", "namespace": NAMESPACE}, "spec": spec}
    admitted = json.loads(kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", input=json.dumps(pod)))
    assert admitted["spec"]["priority"] > 2_000_000_000


def test_another_mode_and_a_later_version_apply_in_place(kubectl, tmp_path):
    kubectl("apply", "-k", MANIFESTS / "observe")
    assert pod_spec()["containers"][0]["args"] == ["start", "--observe"]
    later = shutil.copytree(MANIFESTS / "base", tmp_path / "later")
    for path in later.iterdir():
        path.write_text(path.read_text().replace(VERSION, "99.0.0"))
    kubectl("apply", "-k", later)
    container = pod_spec()["containers"][0]
    assert (container["image"], container["args"]) == ("localhost/mcd-agent:99.0.0", ["start"])


def test_the_observer_reports_drift_with_no_right_to_write(kubectl, tmp_path):
    kubectl("apply", "-k", MANIFESTS / "observe")
    rights = kubectl("auth", "can-i", "--list", f"--as={ACCOUNT}", f"--namespace={NAMESPACE}").splitlines()
    assert [line for line in rights if "openshift" in line and ("create" in line or "patch" in line)] == []

    config = machine_config("observed", [file("/etc/motd", "hello")])
    flags = pod_spec()["containers"][0]["args"][1:]
    with Scratch(tmp_path / "root") as root, Controller(session_cluster()) as controller:
        controller.annotate(currentConfig=controller.publish(config), state="Done")
        root.write("/etc/motd", "edited")
        with Process(controller, root.root, flags):
            controller.wait_event("ConfigDriftDetected", "/etc/motd")


@pytest.mark.parametrize("mode", ["base", "observe"])
def test_prometheus_is_led_to_the_agent_and_past_upstreams_pod(kubectl, mode, tmp_path):
    applied = json.loads(kubectl("apply", "-k", MANIFESTS / mode, "--output=json"))["items"]
    assert all(each["metadata"]["name"].startswith("mcd-agent") for each in applied) and "k8s-app" not in str(applied)
    kinds = {each["kind"]: each for each in applied}
    service, monitor, pod = kinds["Service"], kinds["ServiceMonitor"]["spec"], kinds["DaemonSet"]["spec"]["template"]
    (endpoint,), (port,), (agent, proxy) = monitor["endpoints"], service["spec"]["ports"], pod["spec"]["containers"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert endpoint["tlsConfig"]["serverName"] == f"{service['metadata']['name']}.{NAMESPACE}.svc"
    (listens,) = proxy["ports"]
    assert (endpoint["port"], port["targetPort"]) == (port["name"], listens["name"])
    flags = dict(argument.split("=") for argument in proxy["args"])
    assert flags["--secure-listen-address"] == f":{listens['containerPort']}" and 9001 < listens["containerPort"] < 10000

    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in proxy["volumeMounts"]}
    secret = service["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"]
    assert mounted[flags["--tls-cert-file"].removesuffix("/tls.crt")]["secret"]["secretName"] == secret
    directory, name = flags["--config-file"].rsplit("/", 1)
    assert mounted[directory]["configMap"]["name"] == kinds["ConfigMap"]["metadata"]["name"]
    asked = yaml.safe_load(kinds["ConfigMap"]["data"][name])["authorization"]["resourceAttributes"]
    assert (asked["namespace"], asked["resource"], asked["subresource"]) == (NAMESPACE, "namespace", "metrics")
    for review in ("tokenreviews", "subjectaccessreviews"):
        wait_for(lambda: "yes" in kubectl("auth", "can-i", "create", review, f"--as={ACCOUNT}", status=None), review)

    with Scratch(tmp_path / "root") as root, Controller(session_cluster()) as controller:
        daemon = Process(controller, root.root, agent["args"][1:])
        daemon.flags.remove(f"--metrics-url=127.0.0.1:{daemon.port}")
        daemon.port = int(flags["--upstream"].removeprefix("http://127.0.0.1:"))
        with daemon:
            assert "mcd_config_drift 0" in daemon.metrics()


@pytest.mark.parametrize("mode", ["base", "observe", "host-service"])
def test_rights_go_only_to_the_agents_accounts(kubectl, mode):
    built = yaml.safe_load_all(kubectl("kustomize", MANIFESTS / mode))
    subjects = {(subject["kind"], subject["name"]) for each in built for subject in each.get("subjects", [])}
    assert {("ServiceAccount", "mcd-agent")} <= subjects <= {("ServiceAccount", name) for name in ACCOUNTS.values()}


def test_the_host_service_gets_the_same_sidecar_in_a_pod_of_its_own(kubectl):
    def built(mode):
        kinds = {each["kind"]: each for each in yaml.safe_load_all(kubectl("kustomize", MANIFESTS / mode))}
        return kinds, kinds["DaemonSet"]["spec"]["template"]

    (kinds, pod), (_, base) = built("host-service"), built("base")
    assert pod["spec"]["containers"] == base["spec"]["containers"][1:] and pod["spec"]["hostNetwork"]
    assert kinds["Service"]["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert {"ServiceMonitor", "PrometheusRule", "ConfigMap"} <= kinds.keys()


def test_the_host_service_has_the_daemons_rights_and_none_of_a_pods(kubectl):
    def rights(account):
        lines = kubectl("auth", "can-i", "--list", f"--as={account}", f"--namespace={NAMESPACE}").splitlines()
        return {" ".join(line.split()) for line in lines}

    kubectl("apply", "-k", MANIFESTS / "base")
    kubectl("apply", "-k", MANIFESTS / "host-service")
    of_a_pod = ["securitycontextconstraints", "subjectaccessreviews", "tokenreviews"]
    host = ACCOUNT + "-host"
    wait_for(lambda: sorted(each.split(".")[0] for each in rights(ACCOUNT) - rights(host)) == of_a_pod, "the rights")
    assert rights(host) < rights(ACCOUNT)


def test_only_the_observer_runs_on_nodes_without_the_label(kubectl):
    kubectl("apply", "-k", MANIFESTS / "base")
    assert pod_spec()["nodeSelector"] == {"kubernetes.io/os": "linux", "mcd-agent": "manage"}
    applied = json.loads(kubectl("apply", "-k", MANIFESTS / "observe", "--output=json"))["items"]
    assert pod_spec()["nodeSelector"] == {"kubernetes.io/os": "linux"}
    # The server refuses to change this, so it must stay as the first release had it.
    (selector,) = [each["spec"]["selector"] for each in applied if each["kind"] == "DaemonSet"]
    assert selector == {"matchLabels": {"app.kubernetes.io/name": "mcd-agent"}}


def test_the_account_may_read_pools_but_not_watch_them(kubectl):
    kubectl("apply", "-k", MANIFESTS / "base")
    rights = kubectl("auth", "can-i", "--list", f"--as={ACCOUNT}").splitlines()
    (pools,) = [line for line in rights if line.startswith("machineconfigpools.")]
    assert pools.endswith("[get list]")


@pytest.mark.parametrize("mode", ACCOUNTS)
def test_a_daemon_may_write_only_its_own_nodes_status(kubectl, mode):
    kubectl("apply", "-k", MANIFESTS / mode)
    own, other = (session_cluster().add_node() for _ in range(2))
    token = ["create", "token", ACCOUNTS[mode], f"--namespace={NAMESPACE}"]
    bound = kubectl(*token, "--bound-object-kind=Node", f"--bound-object-name={own}").strip()

    def create(node, credential):
        spec = {"node": {"name": node}, "pool": {"name": "worker"}, "configVersion": {"desired": "rendered-1"}}
        resource = {"apiVersion": PREFIX + "v1", "kind": "MachineConfigNode", "metadata": {"name": node}, "spec": spec}
        argv = ["create", f"--token={credential}", "--dry-run=server", "--validate=false", "-f", "-"]
        return kubectl(*argv, input=json.dumps(resource), status=None)

    refusal = "only the MachineConfigNode of the node"
    wait_for(lambda: refusal in create(other, bound), "the policy to take effect")
    assert refusal in create(own, kubectl(*token).strip())
    assert "created" in create(own, bound)
