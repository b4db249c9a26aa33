"""The gate on repositories as people keep them. The kustomize of kubectl and oc is real, and Butane is a stand-in."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from rigs import BUILD_DIR
from rigs.needs import need_program

MCO, CONFIG = "machineconfiguration.openshift.io/v1", "config.openshift.io/v1"
ROLE = "machineconfiguration.openshift.io/role"
MASTERS = {"matchLabels": {"pools.operator.machineconfiguration.openshift.io/master": ""}}
CHRONY = "/etc/chrony.conf"


def thing(api, kind, name="cluster", **spec):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def config(text="a", role="worker", path=CHRONY, name="99-own", units=(), **fields):
    entry = {"path": path, "contents": {"source": "data:," + text}, **fields}
    ignition = {"ignition": {"version": "3.2.0"}, "storage": {"files": [entry]}, "systemd": {"units": list(units)}}
    made = thing(MCO, "MachineConfig", name, config=ignition)
    made["metadata"]["labels"] = {ROLE: role}
    return made


def pool(*roles, nodes="infra"):
    selector = {"matchExpressions": [{"key": ROLE, "operator": "In", "values": list(roles)}]}
    return thing(
        MCO, "MachineConfigPool", "infra", machineConfigSelector=selector, nodeSelector={"matchLabels": {nodes: ""}}
    )


def acm_policy(inner, action="enforce"):
    api = "policy.open-cluster-management.io/v1"
    templates = {"object-templates": [{"complianceType": "musthave", "objectDefinition": inner}]}
    inside = {"policy-templates": [{"objectDefinition": thing(api, "ConfigurationPolicy", "inner", **templates)}]}
    return thing(api, "Policy", "outer", remediationAction=action, **inside)


def template(value):
    made = {"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "t"}}
    return made | {"objects": [config("${TEXT}")], "parameters": [{"name": "TEXT", "value": value}]}


def mirrors(kind="ImageDigestMirrorSet", key="imageDigestMirrors"):
    return thing(CONFIG, kind, "site", **{key: [{"source": "a.example.com", "mirrors": ["b.example.com"]}]})


def profile(**annotations):
    made = thing("performance.openshift.io/v2", "PerformanceProfile", nodeSelector={"node-role.kubernetes.io/rt": ""})
    made["metadata"]["annotations"] = annotations
    return made


def tuned(data, **more):
    recommend = [{"machineConfigLabels": {ROLE: "master"}, "priority": 1, "profile": "p", **more}]
    return thing("tuned.openshift.io/v1", "Tuned", "t", profile=[{"name": "p", "data": data}], recommend=recommend)


def in_settings(made):
    return made | {"metadata": made["metadata"] | {"namespace": "openshift-config"}}


def cloud(text):
    return in_settings(thing("v1", "ConfigMap", "cloud-provider-config") | {"data": {"config": text}})


def policy(service="chronyd.service", name="cluster"):
    rule = {"path": CHRONY, "actions": [{"type": "Restart", "restart": {"serviceName": service}}]}
    return thing("operator.openshift.io/v1", "MachineConfiguration", name, nodeDisruptionPolicy={"files": [rule]})


class Repository:
    def __init__(self, home: Path) -> None:
        self.top, self.tools = home / "repository", home / "bin"
        self.top.mkdir()
        self.tools.mkdir()
        for name in ("git", "kubectl", "systemd-analyze"):
            (self.tools / name).symlink_to(need_program(name))
        self.git("init", "--quiet")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.top, check=True)

    def write(self, files):
        for name, content in files.items():
            path = self.top / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))

    def install_butane(self):
        (self.tools / "butane").write_text(BUTANE)
        (self.tools / "butane").chmod(0o755)

    def change(self, before, after):
        self.write(before)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=before")
        self.write(after)

    def run(self, *arguments, status=0):
        environment = os.environ | {"PATH": str(self.tools)}
        done = subprocess.run(
            [BUILD_DIR / "mcd-agent", *arguments], cwd=self.top, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        self.errors = done.stderr
        return done.stdout

    def gate(self, *arguments, status=0):
        return self.run("diff", "--against=HEAD", ".", "--fail-on=reboot", *arguments, status=status)

    def needs(self, status):
        """The actions of each pool that has any."""
        pools = json.loads(self.gate("--output=json", status=status))["pools"]
        names = ["/".join(filter(None, [each["cluster"], each["pool"]])) for each in pools]
        return {
            name: [action["type"] for action in each["actions"]] for name, each in zip(names, pools) if each["actions"]
        }


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


REBOOT = ["drain", "reboot"]
BOTH = ("master", "worker")


def kubelet(pods, selector=MASTERS):
    return thing(MCO, "KubeletConfig", "k", machineConfigPoolSelector=selector, kubeletConfig={"maxPods": pods})


@pytest.mark.parametrize(
    ("before", "after", "needs"),
    [
        (kubelet(1), kubelet(2), {"master": REBOOT}),
        (kubelet(1), None, {"master": REBOOT}),
        (None, kubelet(1, {"matchLabels": {"by": "hand"}}), dict.fromkeys(BOTH, REBOOT)),
        (kubelet(1, {"matchLabels": {"a": "b"}}), kubelet(1, {"matchLabels": {"a": "c"}}), dict.fromkeys(BOTH, REBOOT)),
        (
            None,
            thing(
                MCO,
                "ContainerRuntimeConfig",
                machineConfigPoolSelector=MASTERS,
                containerRuntimeConfig={"pidsLimit": 2048},
            ),
            {"master": REBOOT},
        ),
        (None, mirrors(), dict.fromkeys(BOTH, ["reload"])),
        (mirrors(), None, dict.fromkeys(BOTH, ["drain", "reload"])),
        (None, mirrors("ImageTagMirrorSet", "imageTagMirrors"), dict.fromkeys(BOTH, ["drain", "reload"])),
        (
            None,
            thing(CONFIG, "Image", registrySources={"allowedRegistries": ["a.example.com"]}),
            dict.fromkeys(BOTH, ["reload"]),
        ),
        (None, thing(CONFIG, "Image", additionalTrustedCA={"name": "cas"}), {}),
        (None, thing(CONFIG, "Node", workerLatencyProfile="Default"), {"worker": REBOOT}),
        (None, thing(CONFIG, "Proxy", httpProxy="http://proxy.example.com"), dict.fromkeys(BOTH, REBOOT)),
        (cloud("a"), cloud("b"), dict.fromkeys(BOTH, REBOOT)),
        (None, thing(CONFIG, "Infrastructure", cloudConfig={"name": ""}, platformSpec={"type": "AWS"}), {}),
        (None, thing(CONFIG, "Infrastructure", cloudConfig={"name": "own"}), dict.fromkeys(BOTH, REBOOT)),
        (
            None,
            thing(CONFIG, "Infrastructure", platformSpec={"vsphere": {"ingressIPs": ["192.0.2.1"]}}),
            dict.fromkeys(BOTH, REBOOT),
        ),
        (None, profile(), {"rt": REBOOT}),
        (None, profile() | {"metadata": {"name": "$name"}}, {"rt": REBOOT}),
        (tuned("[bootloader]\ncmdline=a\n"), tuned("[bootloader]\ncmdline=b\n"), {"master": REBOOT}),
        (tuned("[bootloader]\ncmdline=a\n"), tuned("[bootloader]\ncmdline=a\n", operand={"debug": True}), {}),
        (profile(), profile(**{"performance.openshift.io/enable-rps": "true"}), {"rt": REBOOT}),
        (profile(), profile(team="a"), {}),
        (tuned("[sysctl]\na=1\n"), tuned("[sysctl]\na=2\n"), {}),
        (config("a", "infra"), config("b", "infra"), {"infra": REBOOT}),
        (acm_policy(config("a")), acm_policy(config("b")), {"worker": REBOOT}),
        (acm_policy(kubelet(1)), acm_policy(kubelet(2)), {"master": REBOOT}),
        (template("a"), template("b"), {"worker": REBOOT}),
        (None, thing("v1", "ConfigMap") | {"data": {"extra.yaml": yaml.safe_dump(config())}}, {"worker": REBOOT}),
    ],
)
def test_an_object_has_its_real_effect(repository, before, after, needs):
    repository.change({"it.yaml": before}, {"it.yaml": after})
    assert repository.needs(status=int(REBOOT in needs.values())) == needs


def test_a_new_pool_gives_its_nodes_the_configs_that_waited_for_it(repository):
    repository.change({"mc.yaml": config(role="infra")}, {"pool.yaml": pool("worker", "infra")})
    assert repository.needs(status=1) == {"infra": REBOOT}


CHART = {"chart/Chart.yaml": "name: c\n", "chart/templates/mc.yaml": "kind: MachineConfig\nspec: {{ .Values.spec }}\n"}
WITH_HELM = {"kustomization.yaml": {"helmCharts": [{"name": "c", "version": "1"}]}}


def placed(label):
    placement = thing("cluster.open-cluster-management.io/v1beta1", "Placement", "where", clusterSets=[label])
    binding = thing("policy.open-cluster-management.io/v1", "PlacementBinding", "both")
    binding |= {"placementRef": {"name": "where"}, "subjects": [{"name": "outer"}]}
    return {"policy.yaml": acm_policy(config()), "placement.yaml": placement, "binding.yaml": binding}


def application(path, server="east", file="argo/app.yaml", **source):
    source["path"] = path
    return {file: thing("argoproj.io/v1alpha1", "Application", source=source, destination={"name": server})}


def listing(*resources, folder=".", **more):
    return {f"{folder}/kustomization.yaml": {"resources": list(resources), **more}}


def two_policies(action):
    both = acm_policy(config(name="98", path="/etc/other"))
    del both["spec"]["remediationAction"]
    both["spec"]["policy-templates"] += acm_policy(config())["spec"]["policy-templates"]
    for entry, own in zip(both["spec"]["policy-templates"], ("inform", action)):
        entry["objectDefinition"]["spec"]["remediationAction"] = own
    return {"p.yaml": both}


def numbered(mode):
    return {
        "t.yaml": template("a") | {"objects": [config(mode="${{M}}")], "parameters": [{"name": "M", "value": mode}]}
    }


def site(**data):
    return {"site.yaml": thing("v1", "ConfigMap", "site") | {"data": data}}


def node(*roles):
    labels = {f"node-role.kubernetes.io/{role}": "" for role in roles}
    return {"n.yaml": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": labels}}}


def version(number):
    return {"v.yaml": thing(CONFIG, "ClusterVersion", desiredUpdate={"version": number})}


def network(**spec):
    return {"network.yaml": thing("operator.openshift.io/v1", "Network", **spec)}


def elsewhere(revision, **source):
    source |= {"repoURL": "https://git.invalid/other", "targetRevision": revision}
    return {"other.yaml": thing("argoproj.io/v1alpha1", "Application", source=source)}


LOOKS_UP = {"p.yaml": acm_policy(config('{{hub fromConfigMap "" "site" (printf "%s-ntp" .ManagedClusterName) hub}}'))}
MOVES = [{"target": {"kind": "Placement"}, "patch": "- {op: add, path: /spec/clusterSets/-, value: west}"}]
PRUNES = acm_policy(config())
PRUNES["spec"]["policy-templates"][0]["objectDefinition"]["spec"]["pruneObjectBehavior"] = "DeleteAll"
PAUSED = pool("worker")
PAUSED["spec"]["paused"] = True


NODES_AND_WEB = {"nodes/mc.yaml": config(), "web/app.yaml": thing("apps/v1", "Deployment")}
GENERATOR = {"kind": "PolicyGenerator", "policies": [{"name": "p", "manifests": [{"path": "nodes"}]}]}


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (placed("east"), placed("west"), "placement"),
        (placed("east") | {"binding.yaml": None}, placed("east"), "placement"),
        (placed("east") | {"policy.yaml": PRUNES}, {"binding.yaml": None}, "placement"),
        (NODES_AND_WEB | application("web"), application("./nodes/"), "which clusters"),
        (
            NODES_AND_WEB | {"generator.yaml": GENERATOR},
            {"kustomization.yaml": {"generators": ["generator.yaml"]}},
            "generator",
        ),
        ({".site/mc.yaml": config()}, {".site/mc.yaml": config("b")}, "hidden"),
        (CHART | {"chart/values.yaml": "spec: a\n"}, {"chart/values.yaml": "spec: b\n"}, "Helm chart"),
        (WITH_HELM, {"kustomization.yaml": {"helmCharts": [{"name": "c", "version": "2"}]}}, "Helm chart"),
        (CHART | {"east/values.yaml": "spec: a\n"}, {"east/values.yaml": "spec: b\n"}, "has values"),
        (CHART | {"chart/templates/a.tpl": "{{ .Files.Get `a` }}", "chart/a": "a"}, {"chart/a": "b"}, "Helm chart"),
        ({"mc.j2": "kind: MachineConfig\n{{ ntp }}", "all.yml": "ntp: a"}, {"all.yml": "ntp: b"}, "has values"),
        (LOOKS_UP | site(**{"east-ntp": "a"}), site(**{"east-ntp": "b"}), "has values"),
        (numbered("420"), numbered("384"), "wraps"),
        (two_policies("inform"), two_policies("enforce"), "enforced"),
        (placed("a") | listing(*placed("a")), listing(*placed("a"), patches=MOVES), "placement"),
        (placed("a") | listing("policy.yaml", "placement.yaml"), listing(*placed("a")), "placement"),
        ({"a/b/mc.yaml": config()}, application("a", directory={"recurse": True}), "which clusters"),
        (
            NODES_AND_WEB | application("nodes") | listing("app.yaml", folder="argo") | listing("../argo", folder="a"),
            listing("../argo", folder="b"),
            "which clusters",
        ),
        (node("worker"), node("worker", "infra"), "another pool"),
        ({"p.yaml": PAUSED}, {"p.yaml": pool("worker")}, "unpaused"),
        ({"p.yaml": thing(MCO, "MachineConfigPool", "worker", paused=True)}, {"p.yaml": None}, "unpaused"),
        ({}, {"k.yaml": thing("kataconfiguration.openshift.io/v1", "KataConfig")}, "KataConfig"),
        (network(), network(migration={"mtu": {"machine": {"to": 9000}}}), "Network"),
        (network(), network(defaultNetwork={"ovnKubernetesConfig": {"ipsecConfig": {"mode": "Full"}}}), "Network"),
        ({}, {"s.yaml": in_settings(thing("a.example.com/v1", "VaultSecret", to="pull-secret"))}, "VaultSecret"),
        (elsewhere("v1", path="theirs"), elsewhere("v2", path="theirs"), "not among these files"),
        (elsewhere("v1", path="."), elsewhere("v2", path="."), "not among these files"),
        (NODES_AND_WEB | elsewhere("v1", path="web"), elsewhere("v2", path="web"), "not among these files"),
        (elsewhere("v1", chart="theirs"), elsewhere("v2", chart="theirs"), "not among these files"),
        (version("4.20.1"), version("4.21.0"), "ClusterVersion"),
        ({"mc.yaml.j2": "kind: MachineConfig\n"}, {"mc.yaml.j2": None}, "template"),
        ({"p.yaml": acm_policy(config("{{hub a hub}}"))}, {"p.yaml": acm_policy(config("{{hub b hub}}"))}, "wraps"),
        ({"p.yaml": acm_policy(config(), "inform")}, {"p.yaml": acm_policy(config())}, "enforced"),
        ({"p.yaml": pool("worker")}, {"p.yaml": pool("worker", nodes="other")}, "other nodes"),
        (
            {"os.yaml": thing(MCO, "MachineOSConfig", a=1)},
            {"os.yaml": thing(MCO, "MachineOSConfig", a=2)},
            "MachineOSConfig",
        ),
    ],
)
def test_what_differs_and_was_not_evaluated_cannot_pass(repository, before, after, named):
    repository.change(before, {"app.yaml": thing("apps/v1", "Deployment")})
    assert json.loads(repository.gate("--output=json"))["unchecked"] == []
    repository.write(after)
    [gap] = json.loads(repository.gate("--output=json", status=2))["unchecked"]
    assert gap["reason"] == "not-evaluated" and named in gap["message"] and "cannot decide" in repository.errors


def operation(path, value, **target):
    return {"target": target, "patch": json.dumps([{"op": "add", "path": path, "value": value}])}


def over(base, **edits):
    """An overlay of a base that has these files."""
    files = {f"base/{name}": content for name, content in base.items()}
    return files | listing(*base, folder="base") | listing("../base", folder="hub", **edits)


def beneath(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def in_space(files):
    return {name: each | {"metadata": each["metadata"] | {"namespace": "hub"}} for name, each in files.items()}


def renamed(policy, name):
    return policy | {"metadata": {"name": name}}


def bound(name, place):
    files = {f"{name}-{file}": each for file, each in placed(place).items() if file != "policy.yaml"}
    files[f"{name}-placement.yaml"]["metadata"]["name"] = place
    files[f"{name}-binding.yaml"]["metadata"]["name"] = name
    files[f"{name}-binding.yaml"] |= {"placementRef": {"name": place}, "subjects": [{"name": name}]}
    return files


def on_condition(kind):
    files = placed("east")
    files["placement.yaml"]["spec"]["clusterConditions"] = [{"type": kind, "status": "True"}]
    return files


def managed(**labels):
    made = thing("cluster.open-cluster-management.io/v1", "ManagedCluster", "east")
    return {"cluster.yaml": made | {"metadata": {"name": "east", "labels": labels}}}


def flux(path, cluster="east"):
    made = {"path": path, "sourceRef": {"name": "own"}, "kubeConfig": {"secretRef": {"name": cluster}}}
    return {"flux.yaml": thing("kustomize.toolkit.fluxcd.io/v1", "Kustomization", **made)}


def generator(**placement):
    defaults = {"policyDefaults": {"remediationAction": "enforce", "placement": placement}}
    return NODES_AND_WEB | {"generator.yaml": GENERATOR | defaults}


def looking_up(call):
    return {"p.yaml": acm_policy(config("{{hub " + call + " hub}}"))}


def generated_site(value):
    return listing(folder="hub", configMapGenerator=[{"name": "site", "literals": [f"east-ntp={value}"]}])


HUB, WEST = in_space(placed("east")), ("/spec/clusterSets/-", "west")
BY_LABEL = placed("east")
BY_LABEL["placement.yaml"]["spec"]["predicates"] = [{"labelSelector": {"matchLabels": {"env": "prod"}}}]
TWO_PLACES = bound("outer", "east") | bound("other", "west") | {"p.yaml": acm_policy(config())}
APART = listing("policy.yaml", folder="a", namePrefix="a-") | {"a/policy.yaml": acm_policy(config())}
APP, WEB_APP = application("nodes", file="app.yaml"), application("web", file="app.yaml")
SERVER = ("/spec/destination/name", "west")
COPIES = {
    "source": {"kind": "ConfigMap", "fieldPath": "data.server"},
    "targets": [{"select": {"kind": "Application"}, "fieldPaths": ["spec.destination.name"]}],
}
ANY_KIND = [{"path": "patch.yaml", "target": {"name": "where"}}]
REMOTE = "https://git.invalid/base"
PLACED_APART = placed("a") | {"policy.yaml": None}
MOVED = {"placement.yaml": placed("b")["placement.yaml"]}
INFORMS = placed("east") | {"policy.yaml": acm_policy(config(), "inform")}
NODE_CHART = CHART | {"chart/values.yaml": "spec: a\n"}
WRAPPER = {"east/Chart.yaml": {"name": "east", "dependencies": [{"name": "c", "repository": "file://../chart"}]}}
APP_TEMPLATE = "{{ if .Values.on }}\n" + yaml.safe_dump(APP["app.yaml"]) + "{{ end }}\n"
APP_CHART = {"apps/Chart.yaml": "name: apps\n", "apps/templates/app.yaml": APP_TEMPLATE}


def application_set(path, **generator):
    template = {"spec": {"source": {"path": path}, "destination": {"name": "{{name}}"}}}
    return {"set.yaml": thing("argoproj.io/v1alpha1", "ApplicationSet", generators=[generator], template=template)}


def elements(*folders):
    return application_set("{{folder}}", list={"elements": [{"name": "east", "folder": each} for each in folders]})


def argo_cluster(env):
    labels = {"argocd.argoproj.io/secret-type": "cluster", "env": env}
    return {"east.yaml": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "east", "labels": labels}}}


def synced(**policy):
    return {"app.yaml": APP["app.yaml"] | {"spec": APP["app.yaml"]["spec"] | {"syncPolicy": policy}}}


def git_source(tag):
    return {"git.yaml": thing("source.toolkit.fluxcd.io/v1", "GitRepository", "own", ref={"tag": tag})}


def release(value):
    chart = {"spec": {"chart": "./chart", "sourceRef": {"name": "own"}}}
    return {"release.yaml": thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", chart=chart, values={"spec": value})}


def instance(env):
    api = "siteconfig.open-cluster-management.io/v1alpha1"
    return {"cluster.yaml": thing(api, "ClusterInstance", extraLabels={"ManagedCluster": {"env": env}})}


def upgrade(enable):
    made = thing("ran.openshift.io/v1alpha1", "ClusterGroupUpgrade", enable=enable, managedPolicies=["outer"])
    return {"upgrade.yaml": made}


def hosted(name, replicas=2):
    return {
        "pool.yaml": thing("hypershift.openshift.io/v1beta1", "NodePool", replicas=replicas, config=[{"name": name}])
    }


def patch_file(base, content, **target):
    return over(base, patches=[{"path": "patch.yaml"} | ({"target": target} if target else {})]) | {
        "hub/patch.yaml": content
    }


def policy_patch(**spec):
    return patch_file({"p.yaml": acm_policy(config(), "inform")}, acm_policy(None) | {"spec": spec})


def version_patch(number):
    edit = [{"op": "add", "path": "/spec/desiredUpdate", "value": {"version": number}}]
    return patch_file({"v.yaml": thing(CONFIG, "ClusterVersion", channel="a")}, edit, kind="ClusterVersion")


SUBSTITUTES = flux("nodes")
SUBSTITUTES["flux.yaml"]["spec"]["postBuild"] = {"substituteFrom": [{"kind": "ConfigMap", "name": "site"}]}
DECRYPTS = {"secrets.yaml": thing("viaduct.ai/v1", "ksops") | {"files": ["nodes/mc.yaml"]}}
JINJA = {"mc.j2": "kind: MachineConfig\n{{ ntp }}"}
ALL_VALUES = CHART | {"chart/templates/mc.yaml": "kind: MachineConfig\n{{ with .Values }}{{ .ntp }}{{ end }}\n"}
NODE_BASE = {"nodes/mc.yaml": config()} | listing("mc.yaml", folder="nodes")
WITH_COMPONENT = NODE_BASE | application("nodes", kustomize={"components": ["../more"]})
FLUX_COMPONENT = NODE_BASE | flux("nodes")
FLUX_COMPONENT["flux.yaml"]["spec"]["components"] = ["../more"]
FAR_RELEASE = release("a")
FAR_RELEASE["release.yaml"]["spec"]["valuesFrom"] = [{"kind": "ConfigMap", "name": "site"}]
FAR_CHART = elsewhere("v1", chart="theirs", helm={"valueFiles": ["values.yaml", "$own/sites/{{name}}.yaml"]})


BY_CLUSTER = looking_up("$c := .ManagedClusterName hub}}{{hub lookup `v1` $kind $c $name")


def site_in(namespace, value):
    return {"site.yaml": site(a=value)["site.yaml"] | {"metadata": {"name": "site", "namespace": namespace}}}


def chosen_by_elements(field, value):
    files = elements("nodes", "web")
    spec = files["set.yaml"]["spec"]
    spec["template"]["spec"]["source"] |= {"repoURL": "https://git.invalid/own", field: "{{chosen}}"}
    spec["generators"][0]["list"]["elements"][1]["chosen"] = value
    return NODES_AND_WEB | files


def component(value, kind="MachineConfig"):
    patches = [operation("/spec/kernelArguments", [value], kind=kind)]
    return {"more/kustomization.yaml": {"kind": "Component", "patches": patches}}


def play(**task):
    return {"site.yml": [{"hosts": "all", "tasks": [task]}]}


def labelled_node(**labels):
    return {"n.yaml": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": labels}}}


def curator(number, curation="upgrade"):
    api = "cluster.open-cluster-management.io/v1beta1"
    return {"c.yaml": thing(api, "ClusterCurator", desiredCuration=curation, upgrade={"desiredUpdate": number})}


def noted(key, value):
    return {"mc.yaml": config() | {"metadata": config()["metadata"] | {"annotations": {key: value}}}}


def hive_patch(text):
    patches = [{"apiVersion": MCO, "kind": "KubeletConfig", "name": "k", "patch": text}]
    return {"s.yaml": thing("hive.openshift.io/v1", "SyncSet", patches=patches)}


def operators_patch(text):
    patches = {"a": {"targetObjectRef": {"apiVersion": CONFIG, "kind": "Proxy"}, "patchTemplate": text}}
    return {"s.yaml": thing("redhatcop.redhat.io/v1alpha1", "Patch", patches=patches)}


def channel(name):
    return {"v.yaml": thing(CONFIG, "ClusterVersion", channel=name, desiredUpdate={"version": "4.20.1"})}


RAW = "{{ range $a }}\n- objectDefinition:\n    apiVersion: " + MCO + "\n    kind: MachineConfig\n{{ end }}\n"
BY_NAME = "{{hub .PolicyMetadata.name hub}}"
ADDS_COMPONENT = operation("/spec/source/kustomize", {"components": ["../more"]}, kind="Application")
ADDS_VALUES = operation("/spec/source/helm/valueFiles/-", "$own/more.yaml", kind="Application")


def raw_policy(name, text="", **spec):
    made = renamed(acm_policy(None), name)
    inner = made["spec"]["policy-templates"][0]["objectDefinition"]
    inner |= {"metadata": {"name": name}, "spec": {"object-templates-raw": RAW + text, **spec}}
    return {"p.yaml": made}


FOLDED = {"p.yaml": yaml.safe_dump(raw_policy("a", '{{ fromConfigMap "" "site" "a" }} \n')["p.yaml"], width=20)}
HELD_BACK = acm_policy(config())
HELD_BACK["spec"]["dependencies"] = [{"kind": "Policy", "name": "window", "compliance": "Compliant"}]
NOT_RECONCILED = {"metadata": {"name": "cluster", "annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}}
DECISIONS = {"labelSelector": {"matchLabels": {"cluster.open-cluster-management.io/placement": "where"}}}
BY_PLACEMENT = application_set("nodes", clusterDecisionResource=DECISIONS)


def subscription(path):
    made = thing("apps.open-cluster-management.io/v1", "Subscription", placement={"placementRef": {"name": "where"}})
    made["metadata"]["annotations"] = {"apps.open-cluster-management.io/git-path": path}
    return {"subscription.yaml": made}


def by_chart_ref(value):
    return {"r.yaml": thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", chartRef={"name": "own"}, values={"a": value})}


def with_values_at(revision):
    chart = FAR_CHART["other.yaml"]["spec"]["source"]
    values = {"repoURL": "https://git.invalid/own", "ref": "own", "targetRevision": revision}
    return {"other.yaml": thing("argoproj.io/v1alpha1", "Application", sources=[chart, values])}


def sriov_pool(**spec):
    return {"s.yaml": thing("sriovnetwork.openshift.io/v1", "SriovNetworkPoolConfig", **spec)}


def matrix(clusters, folders):
    lists = [[{"name": each} for each in clusters], [{"folder": each} for each in folders]]
    return application_set("{{.folder}}", matrix={"generators": [{"list": {"elements": each}} for each in lists]})


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (over(HUB), over(HUB, patches=[operation(*WEST, kind="Placement", namespace="hub")]), "placement"),
        (over(HUB), over(HUB, patches=[operation(*WEST, name="wh.*")]), "placement"),
        (over(HUB), over(HUB, namespace="other"), "placement"),
        (over(placed("east"), namePrefix="a-"), over(placed("east")), "placement"),
        (
            over(HUB, patches=ANY_KIND) | {"hub/patch.yaml": thing("v1", "Any", clusterSets=["a"])},
            {"hub/patch.yaml": thing("v1", "Any", clusterSets=["b"])},
            "placement",
        ),
        (
            {"dev/mc.yaml": config(name="50-dev"), "prod/mc.yaml": config(name="99-prod")},
            {"dev/mc.yaml": config("b", name="50-dev")},
            "overridden",
        ),
        (
            {"p.yaml": acm_policy(config())},
            {"p.yaml": yaml.safe_dump(acm_policy(config())).replace("musthave", "mustonlyhave")},
            "other terms",
        ),
        (TWO_PLACES, {"p.yaml": renamed(acm_policy(config()), "other")}, "placement"),
        (placed("east"), placed("west") | {"policy.yaml": None, "moved.yaml": acm_policy(config())}, "placement"),
        (APART, bound("a-outer", "east"), "placement"),
        (on_condition("Approved"), placed("east"), "placement"),
        (BY_LABEL | managed(env="dev"), managed(env="prod"), "placement"),
        (generator(placementName="where") | PLACED_APART, MOVED, "placement"),
        (generator(placementPath="placement.yaml") | PLACED_APART, MOVED, "generator"),
        (
            generator() | listing(generators=["generator.yaml"]),
            listing(generators=["generator.yaml"], patches=[operation(*WEST, kind="Placement")]),
            "generator",
        ),
        (
            NODES_AND_WEB | over(APP),
            over(APP, patches=[operation(*SERVER, kind="Application", namespace=".*")]),
            "which clusters",
        ),
        (
            NODES_AND_WEB | over(WEB_APP),
            over(WEB_APP, patches=[operation("/spec/source/path", "nodes", kind="Application")]),
            "which clusters",
        ),
        (
            NODES_AND_WEB | over(APP | site(server="a"), replacements=[COPIES]),
            over(APP | site(server="b"), replacements=[COPIES]),
            "which clusters",
        ),
        (
            NODES_AND_WEB | over(APP),
            over(APP, patches=[operation("/spec/no/such", 1, kind="Application")]),
            "cannot build",
        ),
        ({"a/b/mc.yaml": config()} | flux("./a"), flux("./a", "west"), "which clusters"),
        (
            listing(REMOTE),
            listing(REMOTE, patches=[operation("/spec/kernelType", "realtime", name="99-own")]),
            "remote",
        ),
        (looking_up('fromConfigMap "" "site" .ManagedClusterName') | site(east="a"), site(east="b"), "has values"),
        (looking_up('.ManagedClusterName | fromConfigMap "" "site"') | site(east="a"), site(east="b"), "has values"),
        (looking_up('(lookup "v1" "ConfigMap" "" "site").data.a') | site(a="a"), site(a="b"), "has values"),
        (LOOKS_UP | generated_site("a"), generated_site("b"), "has values"),
        (
            LOOKS_UP | over(site(**{"east-ntp": "a"})),
            over(site(**{"east-ntp": "a"}), patches=[operation("/data/east-ntp", "b", kind="ConfigMap")]),
            "has values",
        ),
        (policy_patch(remediationAction="inform"), policy_patch(remediationAction="enforce"), "enforced"),
        (version_patch("4.20.1"), version_patch("4.21.0"), "ClusterVersion"),
        (
            NODES_AND_WEB | application("nodes", file="all/app.yaml") | application("web"),
            application("all"),
            "which clusters",
        ),
        (
            NODES_AND_WEB | APP_CHART | {"apps/values.yaml": "on: false"},
            {"apps/values.yaml": "on: true"},
            "which clusters",
        ),
        (NODES_AND_WEB | synced(), synced(automated={}), "which clusters"),
        (NODES_AND_WEB | elements("web"), elements("web", "nodes"), "which clusters"),
        (
            NODES_AND_WEB | application_set("nodes", git={"files": [{"path": "fleet/**/config.json"}]}),
            {"fleet/west/config.json": "{}"},
            "which clusters",
        ),
        (
            NODES_AND_WEB | application_set("nodes", clusters={"selector": {"env": "prod"}}) | argo_cluster("dev"),
            argo_cluster("prod"),
            "has values",
        ),
        (
            {"nodes/mc.off.yaml": config()} | application("nodes", directory={"exclude": "*.off.yaml"}),
            {"nodes/mc.off.yaml": None, "nodes/mc.yaml": config()},
            "which clusters",
        ),
        (listing(REMOTE, folder="far"), application("far"), "which clusters"),
        (generator() | listing(generators=["../generator.yaml"], folder="hub"), application("hub"), "which clusters"),
        (NODES_AND_WEB | flux("nodes") | git_source("v1"), git_source("v2"), "has values"),
        (NODES_AND_WEB | SUBSTITUTES | site(NTP="a"), site(NTP="b"), "has values"),
        (NODE_CHART | release("a"), release("b"), "which clusters"),
        (NODE_CHART | WRAPPER, {"east/values.yaml": {"c": {"spec": "b"}}}, "Helm chart"),
        ({"a/Chart.yaml": "name: a", "a/charts/b.tgz": "1"}, {"a/charts/b.tgz": "2"}, "Helm chart"),
        (NODE_CHART | {"chart/templates/_a.tpl": "{{ .Values.ntp }}"}, {"east.yaml": "ntp: a"}, "has values"),
        (generator(labelSelector={"env": "prod"}) | managed(env="dev"), managed(env="prod"), "placement"),
        (BY_LABEL | instance("dev"), instance("prod"), "placement"),
        (looking_up(".ManagedClusterLabels.ntp") | managed(ntp="a"), managed(ntp="b"), "has values"),
        (INFORMS | upgrade(False), upgrade(True), "placement"),
        (
            generator(),
            {
                "generator.yaml": GENERATOR
                | {
                    "policyDefaults": generator()["generator.yaml"]["policyDefaults"]
                    | {"complianceType": "mustnothave"}
                }
            },
            "generator",
        ),
        (
            generator()
            | {"nodes/mc.yaml": None, "base/mc.yaml": config()}
            | listing("mc.yaml", folder="base")
            | listing("../base", folder="nodes"),
            {"generator.yaml": generator(labelSelector={"env": "prod"})["generator.yaml"]},
            "generator",
        ),
        (NODES_AND_WEB | DECRYPTS | listing(generators=["secrets.yaml"]), listing(), "generator"),
        (hosted("a"), hosted("b"), "NodePool"),
        ({"mc.jsonnet": "{kind: 'MachineConfig', a: 1}"}, {"mc.jsonnet": "{kind: 'MachineConfig', a: 2}"}, "template"),
        ({"mc.j2": "kind: MachineConfig\n{{ ntp }}"}, {"group_vars/all": "ntp: b"}, "has values"),
        (
            {"role/templates/mc.j2": "kind: MachineConfig\n{{ lookup('file', 'a.conf') }}", "role/files/a.conf": "a"},
            {"role/files/a.conf": "b"},
            "has values",
        ),
        ({"a.yaml": config("a"), "b.yaml": config("b")}, {"a.yaml": config("b"), "b.yaml": config("a")}, "twice"),
        (NODE_CHART | {"east.yaml": {"c": {"spec": "a"}}}, {"east.yaml": {"c": {"spec": "b"}}}, "has values"),
        (NODE_CHART, {"helmfile.yaml": {"releases": [{"values": [{"spec": "b"}]}]}}, "has values"),
        (NODE_CHART, {"east.yaml": {"spec": "b", "extra": [thing("v1", "Namespace")]}}, "has values"),
        (NODE_CHART | {"web/Chart.yaml": "name: web"}, {"web/east.yaml": "spec: b"}, "has values"),
        (NODE_CHART, {"chart/values.yaml": "spec: a\nother: null\n"}, "Helm chart"),
        (CHART | {"chart/values.yaml": "a: |\n  # b\n"}, {"chart/values.yaml": "a: |\n  # c\n"}, "Helm chart"),
        (ALL_VALUES, {"east.yaml": "ntp: b"}, "has values"),
        (NODE_CHART, {"chart/.argocd-source.yaml": {"helm": {"values": "spec: b"}}}, "laid over"),
        (FAR_CHART | {"sites/east.yaml": "ntp: a"}, {"sites/east.yaml": "ntp: b"}, "laid over"),
        (FAR_RELEASE | site(values="a"), site(values="b"), "has values"),
        (WITH_COMPONENT | component("a"), component("b"), "laid over"),
        (FLUX_COMPONENT | component("a"), component("b"), "laid over"),
        (NODE_BASE | over(APP, patches=[ADDS_COMPONENT]) | component("a"), component("b"), "laid over"),
        (over(FAR_CHART, patches=[ADDS_VALUES]) | {"more.yaml": "ntp: a"}, {"more.yaml": "ntp: b"}, "laid over"),
        (raw_policy("a"), raw_policy("a", text="kind: MachineConfig"), "wraps"),
        (raw_policy("a", pruneObjectBehavior="DeleteAll"), raw_policy("b", pruneObjectBehavior="DeleteAll"), "wraps"),
        (raw_policy("a", text=BY_NAME), raw_policy("b", text=BY_NAME), "wraps"),
        (raw_policy("a") | bound("a", "east") | bound("b", "west"), raw_policy("b"), "placement"),
        (NODE_BASE | beneath("apps", APP | listing()), beneath("apps", listing("app.yaml")), "which clusters"),
        (NODES_AND_WEB | BY_PLACEMENT | PLACED_APART, MOVED, "has values"),
        (NODES_AND_WEB | BY_PLACEMENT | BY_LABEL | {"policy.yaml": None} | managed(env="a"), managed(env="b"), "has values"),
        (NODES_AND_WEB | subscription("web"), subscription("nodes"), "which clusters"),
        (NODES_AND_WEB | subscription("nodes") | PLACED_APART, MOVED, "has values"),
        (subscription("a"), subscription("b"), "not among these files"),
        (by_chart_ref("a"), by_chart_ref("b"), "not among these files"),
        (by_chart_ref("a") | git_source("v1"), git_source("v2"), "has values"),
        (with_values_at("v1"), with_values_at("v2"), "not among these files"),
        (NODES_AND_WEB | flux(None), flux(None, "west"), "which clusters"),
        (NODES_AND_WEB | flux("/nodes"), flux("/nodes", "west"), "which clusters"),
        (NODES_AND_WEB | flux("nodes") | {".sourceignore": "nodes/"}, {".sourceignore": None}, "laid over"),
        (NODE_CHART | {"chart/.helmignore": "templates/mc.yaml"}, {"chart/.helmignore": None}, "Helm chart"),
        ({"mc.yaml": "# +argocd:skip-file-rendering\n" + yaml.safe_dump(config())}, {"mc.yaml": config()}, "skipped"),
        (NODES_AND_WEB | {"app.yaml": APP["app.yaml"] | NOT_RECONCILED}, APP, "which clusters"),
        ({"p.yaml": HELD_BACK}, {"p.yaml": acm_policy(config())}, "other terms"),
        (FOLDED | site(a="a"), site(a="b"), "has values"),
        (sriov_pool(), sriov_pool(rdmaMode="exclusive"), "SriovNetworkPoolConfig"),
        (sriov_pool(rdmaMode="shared"), sriov_pool(rdmaMode="shared", nodeSelector={"a": ""}), "SriovNetworkPoolConfig"),
        (JINJA | play(vars={"ntp": "a"}), play(vars={"ntp": "b"}), "has values"),
        (JINJA, {"inventory/hosts": "[all]\neast ntp=b\n"}, "has values"),
        ({"t.yaml": template("a")}, {"east.env": "TEXT=b\n"}, "has values"),
        (play(k8s={"definition": config()}), play(k8s={"definition": config("b")}), "among other data"),
        ({}, play(k8s={"kind": "MachineConfig", "name": "99-own", "state": "absent"}), "among other data"),
        ({"east.yaml": {"objects": [config()]}}, {"east.yaml": {"objects": []}}, "among other data"),
        (BY_CLUSTER | site_in("east", "a"), site_in("east", "b"), "has values"),
        (chosen_by_elements("targetRevision", "v1"), chosen_by_elements("targetRevision", "v2"), "which clusters"),
        (chosen_by_elements("repoURL", "a"), chosen_by_elements("repoURL", "b"), "which clusters"),
        ({"t.yaml": yaml.safe_dump(template("a")).replace("TEXT", "text")}, {"east.env": "text=b\n"}, "has values"),
        (JINJA | {"hosts": "[a:vars]\nntp=a\n"}, {"hosts": "[b:vars]\nntp=a\n"}, "has values"),
        (hive_patch("a"), hive_patch("b"), "wraps"),
        (operators_patch("a"), operators_patch("b"), "wraps"),
        ({"p.yaml": pool("worker", nodes="gpu")} | labelled_node(a=""), labelled_node(a="", gpu=""), "another pool"),
        (network(serviceNetwork=["192.0.2.0/24"]), network(serviceNetwork=["192.0.2.0/24", "fd02::/112"]), "Network"),
        (curator("4.20.1"), curator("4.20.2"), "ClusterCurator"),
        (curator("4.20.1", "install"), curator("4.20.1"), "ClusterCurator"),
        (noted("argocd.argoproj.io/hook", "Skip"), {"mc.yaml": config()}, "no longer skipped"),
        (noted("kustomize.toolkit.fluxcd.io/reconcile", "disabled"), {"mc.yaml": config()}, "no longer skipped"),
        ({}, {"k.yaml": kubelet(1) | {"kind": "KubeletConfiguration"}}, "KubeletConfiguration"),
        (NODES_AND_WEB | matrix(["east"], ["nodes"]), matrix(["east", "web"], ["nodes"]), "which clusters"),
    ],
)
def test_no_indirect_way_to_other_clusters_or_values_passes(repository, before, after, named):
    repository.change(before, after)
    gaps = json.loads(repository.gate("--output=json", status=2))["unchecked"]
    assert any(named in gap["message"] for gap in gaps)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (over(HUB), over(HUB, patches=[operation(*WEST, kind="Placement", name="other")])),
        (INFORMS, upgrade(False)),
        (on_condition("ManagedClusterConditionAvailable"), placed("east")),
        (
            TWO_PLACES | {"z.yaml": bound("outer", "west")["outer-binding.yaml"]},
            {"z.yaml": None, "a.yaml": bound("outer", "west")["outer-binding.yaml"]},
        ),
        (hosted("a"), hosted("a", replicas=3)),
        (NODES_AND_WEB | elements("web"), elements("web", "docs")),
        ({".github/ci.yaml": "variant: a\nuses: openshift@1"}, {".github/ci.yaml": "variant: a\nuses: openshift@2"}),
        (CHART | {"chart/templates/_a.tpl": "{{ $name }}", "site.yml": "name: a"}, {"site.yml": "name: b"}),
        (over(HUB), over(HUB, commonAnnotations={"team": "a"})),
        (NODES_AND_WEB | over(WEB_APP), over(WEB_APP, patches=[operation(*SERVER, kind="Application")])),
        (BY_LABEL | managed(env="dev", owner="a"), managed(env="dev", owner="b")),
        (listing(REMOTE), listing(REMOTE, patches=[operation("/spec/replicas", 2, kind="Deployment")])),
        (
            looking_up('lookup "v1" "ConfigMap" $space $name') | site(extra=yaml.safe_dump(config(name="1"))),
            site(extra=yaml.safe_dump(config(name="1")) + "\n"),
        ),
        (NODES_AND_WEB | over(WEB_APP), over(WEB_APP, patches=[{"patch": json.dumps(thing("v1", "Service"))}])),
        (LOOKS_UP | site(**{"east-ntp": "a", "east-dns": "a"}), site(**{"east-ntp": "a", "east-dns": "b"})),
        (NODE_CHART, {"chart/values.yaml": "# The whole spec.\nspec: a\n"}),
        (NODE_CHART | {"web/Chart.yaml": "name: web"}, {"web/values.yaml": "spec: b", "web/.argocd-source.yaml": "a: b"}),
        (FAR_CHART | {"web/values.yaml": "ntp: a"}, {"web/values.yaml": "ntp: b"}),
        (WITH_COMPONENT | component("a", "Deployment"), component("b", "Deployment")),
        ({"t.yaml": template("a"), "east.env": "TEXT=a\n"}, {"east.env": "TEXT=a\nOTHER=b\n"}),
        (JINJA | play(vars={"ntp": "a"}), play(vars={"ntp": "a", "dns": "b"})),
        ({"p.yaml": pool("worker")} | labelled_node(a=""), labelled_node(a="", gpu="")),
        (BY_CLUSTER | site_in("multicluster-engine", "a"), site_in("multicluster-engine", "b")),
        (channel("stable"), channel("eus")),
        (raw_policy("a") | bound("a", "east") | bound("b", "east"), raw_policy("b", severity="high")),
        (sriov_pool(maxUnavailable=1), sriov_pool(maxUnavailable=2, nodeSelector={"a": ""})),
        ({"mc.yaml": config()}, noted("argocd.argoproj.io/hook", "Skip")),
        (NODES_AND_WEB | synced(automated={}), synced(automated={}, retry={"limit": 5})),
        (NODES_AND_WEB | elements("nodes"), elements("nodes", "web")),
        (NODES_AND_WEB | matrix(["east"], ["nodes"]), matrix(["east"], ["nodes", "web"])),
    ],
)
def test_an_edit_that_moves_nothing_for_nodes_passes(repository, before, after):
    repository.change(before, after)
    repository.gate()


@pytest.mark.parametrize("delivery", [application("nodes"), flux("nodes"), {"generator.yaml": GENERATOR}])
def test_a_folder_that_is_delivered_is_judged_apart_from_those_that_are_not(repository, delivery):
    before = delivery | {"nodes/b.yaml": mirrors(), "drafts/mc.yaml": config(), "examples/policy.yaml": policy()}
    repository.change(before, {"drafts/mc.yaml": None, "nodes/mc.yaml": config()})
    assert repository.needs(status=1)["nodes/worker"] == REBOOT


def for_site(name, inner, place=None):
    files = {f"{name}.yaml": renamed(acm_policy(inner), name)} | bound(name, place or name)
    return {file: each for file, each in files.items() if not (place and each["kind"] == "Placement")}


def listed(files, is_built):
    return files | (listing(*files) if is_built else {})


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "pools"),
    [
        (
            for_site("dev", config(name="50-dev")) | for_site("prod", config(name="99-prod")),
            for_site("dev", config("b", name="50-dev")),
            ["policy dev/worker"],
        ),
        (for_site("dev", config(name="50-dev")), for_site("prod", config(name="99-prod")), ["policy prod/worker"]),
        (for_site("dev", policy()) | for_site("prod", config()), for_site("prod", config("b")), ["policy prod/worker"]),
        ({"hub.yaml": policy()} | for_site("prod", config()), for_site("prod", config("b")), ["policy prod/worker"]),
        (for_site("quiet", policy(), "prod") | for_site("prod", config()), for_site("prod", config("b")), []),
    ],
)
def test_policies_are_judged_together_only_if_they_are_placed_together(repository, before, after, pools, is_built):
    repository.change(listed(before, is_built), listed(before | after, is_built))
    assert [name for name, needs in repository.needs(status=int(bool(pools))).items() if needs == REBOOT] == pools


def in_config_map(inner, name="site"):
    return thing("v1", "ConfigMap", name) | {"data": {"extra.yaml": yaml.safe_dump(inner)}}


def with_spec(name, **spec):
    made = thing(MCO, "MachineConfig", name, **spec)
    made["metadata"]["labels"] = {ROLE: "worker"}
    return made


def beside_an_enforced_policy(own, other):
    return (
        for_site("prod", own)
        | for_site("check", other, "prod")
        | {"check.yaml": renamed(acm_policy(other, "inform"), "check")}
    )


def in_one_policy(own, other):
    both = two_policies("enforce")["p.yaml"]
    for entry, inner in zip(both["spec"]["policy-templates"], (other, own)):
        entry["objectDefinition"]["spec"]["object-templates"][0]["objectDefinition"] = inner
    return {"p.yaml": both}


@pytest.mark.parametrize(
    "layout",
    [
        beside_an_enforced_policy,
        in_one_policy,
        lambda own, other: {"own.yaml": own, "other.yaml": in_config_map(other)},
        lambda own, other: {"own.yaml": in_config_map(own, "a"), "other.yaml": in_config_map(other, "b")},
        lambda own, other: {"own.yaml": own, "other.yaml": template("") | {"objects": [other]}},
        lambda own, other: {"dev/own.yaml": own, "prod/other.yaml": other},
    ],
)
@pytest.mark.parametrize(
    ("was", "now", "other"),
    [
        (config("a", name="50-own"), config("b", name="50-own"), config("c", name="99-other")),
        (
            with_spec("50-own", fips=False),
            with_spec("50-own", kernelType="realtime"),
            with_spec("9", kernelType="realtime"),
        ),
        (
            with_spec("50-own", extensions=["ipsec"]),
            with_spec("50-own", fips=False),
            with_spec("9", extensions=["ipsec"]),
        ),
        (mirrors(), mirrors() | {"spec": {}}, renamed(mirrors(), "other")),
    ],
)
def test_what_a_cluster_may_not_get_hides_no_change(repository, layout, was, now, other):
    repository.change(layout(was, other), layout(now, other))
    said = repository.run("diff", "--against=HEAD", ".", "--fail-on=drain", "--daemon=mcd-agent", status=2)
    assert "may not get" in said


def test_what_a_cluster_surely_gets_may_hide_a_change(repository):
    last = {"last.yaml": config("c", name="99-last"), "sub/other.yaml": in_config_map(config("d", name="10"))}
    repository.change(listed(last | {"own.yaml": config("a", name="50")}, True), {"own.yaml": config("b", name="50")})
    repository.gate()


@pytest.mark.parametrize(
    ("others", "status"), [({}, 0), ({"b/own.yaml": mirrors()}, 2), ({"a/own.yaml": mirrors()}, 2)]
)
def test_a_folder_may_be_renamed_but_a_config_that_moves_may_reach_another_cluster(repository, others, status):
    repository.change({"a/mc.yaml": config()} | others, {"a/mc.yaml": None, "b/mc.yaml": config()})
    repository.gate(status=status)


@pytest.mark.parametrize(
    ("file", "content", "status"),
    [
        ("nodes/policy.yaml", policy(), 0),
        ("policy.yaml", policy(), 0),
        ("examples/policy.yaml", policy(), 1),
        ("nodes-old/policy.yaml", policy(), 1),
        ("nodes/site.yaml", in_config_map(policy()), 1),
    ],
)
def test_a_disruption_policy_counts_only_for_what_it_surely_comes_with(repository, file, content, status):
    repository.change({"nodes/mc.yaml": config("a"), file: content}, {"nodes/mc.yaml": config("b")})
    repository.gate(status=status)
    assert ("--policy" in repository.errors) == bool(status)
    repository.write({"../given.yaml": policy()})
    repository.gate("--policy=../given.yaml")


def included(arguments):
    profiles = [{"name": "common", "data": f"[bootloader]\ncmdline={arguments}\n"}]
    return {"common.yaml": thing("tuned.openshift.io/v1", "Tuned", "common", profile=profiles)}


def labelled_pool(**labels):
    return pool("worker", "infra") | {"metadata": {"name": "infra", "labels": labels}}


@pytest.mark.parametrize(
    ("was", "now", "other", "status"),
    [
        (labelled_pool(), labelled_pool(big="yes"), kubelet(9, {"matchLabels": {"big": "yes"}}), 2),
        (labelled_pool(), labelled_pool(team="a"), kubelet(9, {"matchLabels": {"big": "team"}}), 0),
        (pool("worker"), pool("worker", "gpu"), config(role="gpu"), 2),
        (pool("worker"), pool("worker", "gpu"), config("gpu"), 0),
        (included("a")["common.yaml"], included("b")["common.yaml"], tuned("[main]\ninclude=common\n"), 2),
        (included("a")["common.yaml"], included("b")["common.yaml"], tuned("[main]\nsummary=common\n"), 0),
    ],
)
def test_an_object_may_decide_what_one_in_another_overlay_does(repository, was, now, other, status):
    overlays = listing("it.yaml", folder="a") | listing("it.yaml", folder="b")
    repository.change(overlays | {"a/it.yaml": was, "b/it.yaml": other}, {"a/it.yaml": now})
    assert ("elsewhere" in repository.gate(status=status)) == bool(status)


@pytest.mark.parametrize(
    "delivery",
    [
        application_set("{{path}}", git={"directories": [{"path": "overlays/*"}]}),
        application_set("overlays/{{name}}", clusters={}),
        application_set("{{path}}", git={"files": [{"path": "overlays/**/config.json"}]}),
        elements("overlays/staging", "overlays/prod"),
    ],
)
def test_an_overlay_that_a_set_delivers_counts_though_another_includes_it(repository, delivery):
    prod = listing("../staging", folder="overlays/prod", patches=patch("prod")["patches"])
    before = delivery | prod | listing("mc.yaml", folder="overlays/staging") | {"overlays/staging/mc.yaml": config()}
    repository.change(before, {"overlays/staging/mc.yaml": config("b")})
    assert repository.needs(status=1) == {"overlays/staging/worker": REBOOT}


@pytest.mark.parametrize(("directory", "status"), [({"recurse": True}, 0), ({"exclude": "policy.yaml"}, 1)])
def test_a_disruption_policy_that_its_delivery_may_leave_out_does_not_count(repository, directory, status):
    before = application("nodes", directory=directory) | {"nodes/policy.yaml": policy(), "nodes/mc.yaml": config()}
    repository.change(before, {"nodes/mc.yaml": config("b")})
    repository.gate(status=status)


def test_what_is_trusted_passes_unless_it_is_seen_to_reboot(repository):
    repository.change({"mc.yaml": config()}, {"apps/web.yaml": elsewhere("v2", chart="web")["other.yaml"]})
    repository.gate("--trust=app", status=2)
    repository.gate("--trust=./apps/")
    repository.gate(f"--trust={repository.top}/apps")
    repository.run("diff", "--against=HEAD", repository.top, "--fail-on=reboot", "--trust=apps")
    repository.write({"apps/mc.yaml": config(name="1", path="/etc/1")})
    repository.gate("--trust=apps", status=1)


def test_trust_does_not_reach_a_deleted_file_of_the_same_name(repository):
    before = {f"{folder}/app.yaml": elsewhere("v1", chart=folder)["other.yaml"] for folder in ("web", "nodes")}
    repository.change(before, {"web/app.yaml": elsewhere("v2", chart="web")["other.yaml"], "nodes/app.yaml": None})
    assert "nodes/app.yaml" in repository.gate("--trust=web", status=2)


def test_an_input_that_differs_between_two_folders_is_named_once(repository):
    for folder, number in (("old", "4.20.1"), ("new", "4.21.0")):
        repository.write({f"{folder}/mc.yaml": config(), f"{folder}/sub/v.yaml": version(number)["v.yaml"]})
    gaps = json.loads(repository.run("diff", "./old/", "new", "--output=json", status=2))["unchecked"]
    assert [gap["file"] for gap in gaps] == ["new/sub/v.yaml"]
    repository.run("diff", "./old/", "new", "--trust=new/sub")


@pytest.mark.parametrize("kind", ["Kustomization", "Component"])
def test_a_remote_that_can_be_fetched_is_judged(repository, kind):
    is_base = kind == "Kustomization"
    for tag in "ab":
        own = with_spec("99-own", kernelArguments=[tag])
        remote = (
            listing("mc.yaml", folder="../remote")
            if is_base
            else listing(folder="../remote", kind=kind, patches=[{"path": "mc.yaml"}])
        )
        repository.write(remote | {"../remote/mc.yaml": own})
        for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=next"], ["tag", tag]):
            repository.git("-C", "../remote", *step)
    for name in ("sh", "sed", "basename", "uname"):  # For git's submodule command.
        (repository.tools / name).symlink_to(need_program(name))

    def pinned(tag):
        url = f"file://{repository.top.parent}/remote?ref={tag}"
        return listing(url) if is_base else listing("mc.yaml", components=[url]) | {"mc.yaml": config()}

    repository.change(pinned("a"), pinned("b"))
    assert repository.needs(status=1) == {"worker": REBOOT} and "not evaluated" not in repository.gate(status=1)
    repository.write(pinned("mistyped"))
    assert "reboot" not in repository.gate(status=2)


def test_to_delete_a_file_that_an_overlay_makes_a_config_map_of_cannot_pass(repository):
    generated = [{"name": "user-ca-bundle", "files": ["ca-bundle.crt"]}]
    overlay = listing(namespace="openshift-config", configMapGenerator=generated)
    repository.change(overlay | {"ca-bundle.crt": "a"}, {"ca-bundle.crt": None})
    assert "cannot build" in repository.gate(status=2)


@pytest.mark.parametrize(("kind", "name"), [("SealedSecret", "pull-secret"), ("ExternalSecret", "registries")])
def test_what_makes_the_pull_secret_changes_it(repository, kind, name):
    made = [
        in_settings(thing("a.example.com/v1", kind, name, target={"name": "pull-secret"}, data=each)) for each in "ab"
    ]
    repository.change({"it.yaml": made[0]}, {"it.yaml": made[1]})
    assert "changed /var/lib/kubelet/config.json" in repository.gate()


@pytest.mark.parametrize(
    "overlay",
    [
        listing("../mc.yaml", folder="east"),
        listing("../base", folder="east", secretGenerator=[{"name": "s", "envs": [".env"], "files": ["a=tls.key"]}]),
        listing("../base", folder="east", patches=["patch.yaml"])
        | {"east/patch.yaml": with_spec("99-own", fips=False)},
    ],
)
def test_an_overlay_is_judged_though_plain_kustomize_would_refuse_it(repository, overlay):
    source = "mc.yaml" if overlay["east/kustomization.yaml"]["resources"] == ["../mc.yaml"] else "base/mc.yaml"
    base = listing("mc.yaml", folder="base") if source != "mc.yaml" else {}
    repository.change(overlay | base | {source: config("a")}, {source: config("b")})
    assert f"[{source}:" in repository.gate("--stat", status=1)


def test_no_file_from_outside_the_checkout_is_built_into_an_overlay(repository):
    repository.write({"../outside.yaml": config(path="/etc/planted")})
    repository.change({}, listing("../outside.yaml"))
    assert "planted" not in repository.gate(status=2) + repository.errors


@pytest.mark.parametrize("folder", [".", "nodes", "clusters/east", "clusters/east/nodes"])
def test_a_folders_first_kustomization_changes_only_what_it_leaves_out(repository, folder):
    files = {f"{folder}/mc.yaml": config(), f"{folder}/more.yaml": config(name="1", path="/etc/1")}
    repository.change(files | {"clusters/west/mc.yaml": config("west")}, listing("mc.yaml", "more.yaml", folder=folder))
    repository.gate()
    repository.write(listing("mc.yaml", folder=folder))
    assert "removed /etc/1" in repository.gate("--stat", status=1)


def test_a_chart_may_have_a_link_to_itself(repository):
    repository.write(CHART | {"chart/templates/a.tpl": "{{ .Files.Get `a` }}"})
    (repository.top / "chart/again").symlink_to(".")
    repository.change({}, {"README.md": "news"})
    repository.gate()


def test_a_generators_output_is_judged_policy_by_policy(repository):
    for pods in (1, 2):
        policies = for_site("dev", kubelet(2)) | for_site("prod", kubelet(1)) | for_site("stage", kubelet(pods))
        repository.write({f"{pods}.yaml": yaml.safe_dump_all(policies.values())})
    said = repository.run("diff", "1.yaml", "2.yaml", "--fail-on=reboot", status=1)
    assert "policy stage: pool master needs a reboot" in said and "policy dev" not in said


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_placement_counts_as_windows_saves_it(repository, encoding):
    repository.change(placed("east"), {})
    for place, status in (("east", 0), ("west", 2)):
        text = yaml.safe_dump(placed(place)["placement.yaml"]).replace("\n", "\r\n")
        (repository.top / "placement.yaml").write_bytes(text.encode(encoding))
        repository.gate(status=status)


def test_two_policies_may_hold_one_name(repository):
    repository.change(listed(for_site("dev", config("a")) | for_site("prod", config("b")), True), {})
    assert repository.run("lint", ".", "--strict").endswith("2 configs: 0 errors, 0 warnings\n")


def test_a_name_that_was_there_twice_is_no_change(repository):
    repository.change({"a.yaml": config("a"), "b.yaml": config("b")}, {"mirrors.yaml": mirrors()})
    repository.gate()


def test_a_subfolder_is_split_into_clusters_as_the_whole_checkout_is(repository):
    before = {"site/clusters/east/mc.yaml": config(name="50-a"), "site/clusters/west/mc.yaml": config(name="99-a")}
    repository.change(before, {"site/clusters/east/mc.yaml": config("b", name="50-a")})
    repository.run("diff", "--against=HEAD", "site", "--fail-on=reboot", status=1)


def test_a_pool_that_no_file_names_is_refused(repository):
    repository.change(OVERLAYS, {"base/mc.yaml": config("b")})
    repository.gate("--pool=wroker", status=2)


def test_a_ca_bundle_counts_when_the_overlay_gives_it_its_namespace(repository):
    bundles = [
        {"ca.yaml": thing("v1", "ConfigMap", "user-ca-bundle") | {"data": {"ca-bundle.crt": text}}} for text in "ab"
    ]
    repository.change(bundles[0] | listing("ca.yaml", namespace="openshift-config"), bundles[1])
    assert set(repository.needs(status=0)) == {"master", "worker"}


def test_what_helm_has_fetched_and_git_ignores_is_no_change(repository):
    repository.change({"a/Chart.yaml": "name: a", ".gitignore": "*.tgz"}, {"a/charts/b.tgz": "1"})
    repository.gate()


def test_a_patch_file_can_switch_a_policy_on(repository):
    repository.change(policy_patch(disabled=True), policy_patch(disabled=False))
    assert repository.needs(status=1) == {"hub/worker": REBOOT}


@pytest.mark.parametrize("remotes", [[], [REMOTE]])
def test_no_overlay_is_built_twice_and_none_that_the_change_cannot_reach(repository, remotes):
    kubectl = repository.tools / "kubectl"
    real, log = kubectl.resolve(), repository.tools / "built"
    kubectl.unlink()
    kubectl.write_text(f'#!/bin/sh\n/bin/cat "$2/kustomization.yaml" >>{log}\nexec {real} "$@"\n')
    kubectl.chmod(0o755)
    base = HUB | APP
    before = NODES_AND_WEB | over(base) | listing("../base", folder="other")
    before |= listing("../base", *remotes, folder="hub")
    repository.change(before, listing("../base", *remotes, folder="hub", patches=[operation(*WEST, kind="Placement")]))
    repository.gate(status=2)
    built = log.read_text()
    assert (built.count("/hub"), built.count(REMOTE), built.count("resources")) == (2, len(remotes), 2 + len(remotes))


def test_an_applications_path_starts_at_the_top_of_the_checkout(repository):
    file = "site/argo/app.yaml"
    before = {"site/nodes/mc.yaml": config()} | listing("mc.yaml", folder="site/nodes")
    repository.change(before | application("site/nodes", file=file), application("site/nodes", "west", file))
    assert "which clusters" in repository.run("diff", "--against=HEAD", "site", "--fail-on=reboot", status=2)


def appends(argument):
    return {"patch.yaml": [{"op": "add", "path": "/spec/kernelArguments", "value": [argument]}]}


TRANSFORMER = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "t"}, "path": "patch.yaml"}
TRANSFORMED = listing("mc.yaml", transformers=["t.yaml"]) | {"mc.yaml": config()}
TRANSFORMED["t.yaml"] = TRANSFORMER | {"target": {"kind": "MachineConfig"}}


@pytest.mark.parametrize("east, west", [("clusters/east", "clusters/west"), ("east", "west")])
def test_plain_folders_for_two_clusters_are_judged_apart(repository, east, west):
    before = {f"{east}/mc.yaml": config(), f"{east}/b.yaml": mirrors(), f"{west}/policy.yaml": policy()}
    if east == "east":
        before |= application(east) | application(west, "west", "argo/west.yaml")
    repository.change(before, {f"{east}/mc.yaml": None, f"{west}/mc.yaml": config()})
    assert repository.needs(status=1) == {f"{east}/worker": REBOOT, f"{west}/worker": ["restart"]}


def test_a_change_is_followed_to_wherever_it_leads(repository):
    repository.change({"t.yaml": tuned("[main]\ninclude=common\n")} | included("a"), included("b"))
    assert repository.needs(status=1) == {"master": REBOOT}
    repository.change({"common.yaml": None} | TRANSFORMED | appends("a"), appends("b"))
    assert repository.needs(status=1) == {"worker": REBOOT}
    repository.run("diff", "--against=HEAD", "kustomization.yaml", "--fail-on=reboot", status=1)


@pytest.mark.parametrize("delivery", [application, flux])
def test_an_overlay_that_is_deployed_counts_though_another_includes_it(repository, delivery):
    before = OVERLAYS | delivery("base") | {"overlays/west/kustomization.yaml": None}
    repository.change(before, {"base/mc.yaml": config("b")})
    assert repository.needs(status=1) == {"base/worker": REBOOT}


@pytest.mark.parametrize("link, target", [("b/more.yaml", "../a/more.yaml"), ("c", "a")])
def test_a_new_link_gives_another_cluster_the_config(repository, link, target):
    repository.change(
        {"a/mc.yaml": config(), "b/mc.yaml": config(), "a/more.yaml": config(name="1", path="/etc/1")}, {}
    )
    (repository.top / "a/again.yaml").symlink_to("mc.yaml")
    (repository.top / link).symlink_to(target)
    assert repository.needs(status=1) == {f"{link[0]}/worker": REBOOT}


def test_a_submodule_is_compared_with_its_old_commit(repository):
    repository.write({"vendor/mc.yaml": config()})
    for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=first"]):
        repository.git("-C", "vendor", *step)
    repository.change({}, {"vendor/README.md": "news"})
    for status, after in ((0, {}), (1, {"vendor/mc.yaml": None})):
        repository.write(after)
        repository.git("-C", "vendor", "add", "--all")
        repository.git("-C", "vendor", "commit", "--quiet", "--message=next")
        repository.gate(status=status)


@pytest.mark.parametrize("state", ["absent", "behind"])
def test_a_changed_submodule_must_be_checked_out(repository, state):
    repository.write({"vendor/README.md": "a", ".gitmodules": '[submodule "vendor"]\npath = vendor\nignore = all\n'})
    for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=first"]):
        repository.git("-C", "vendor", *step)
    repository.change({}, {"vendor/mc.yaml": config()})
    for step in (["add", "--all"], ["commit", "--quiet", "--message=next"]):
        repository.git("-C", "vendor", *step)
    repository.git("update-index", "vendor")
    repository.gate(status=1)
    repository.git("-C", "vendor", "checkout", "--quiet", "HEAD^")
    if state == "absent":
        shutil.rmtree(repository.top / "vendor/.git")
    repository.gate(status=2)
    assert 'the submodule "vendor" has changed' in repository.errors


def test_a_hooks_environment_does_not_move_the_top(repository, monkeypatch):
    repository.change(NODE_BASE, {"README.md": "a"})
    monkeypatch.setenv("GIT_DIR", str(repository.top / ".git"))
    repository.run("diff", "--against=HEAD", "nodes", "--fail-on=reboot")


def test_a_named_pool_counts_though_another_overlay_has_it(repository):
    pools = beneath("pools", {"p.yaml": pool("worker", "gpu")} | listing("p.yaml"))
    repository.change(NODE_BASE | pools | {"nodes/mc.yaml": config(role="gpu")}, {"nodes/mc.yaml": config("b", "gpu")})
    repository.gate("--pool=infra", status=1)


def test_to_pause_a_pool_or_unbind_a_policy_changes_no_node(repository):
    repository.change(placed("east") | {"p.yaml": pool("worker")}, {"binding.yaml": None, "p.yaml": PAUSED})
    repository.gate()


def test_what_cannot_reach_a_node_is_not_mentioned(repository):
    references = {"parts": [{"components": [{"allOf": [{"path": "mc.yaml"}]}]}]}
    compared = {"compare/metadata.yaml": references, "compare/mc.yaml": "kind: MachineConfig\nspec: {{ .spec }}\n"}
    after = {"compare/mc.yaml": "kind: MachineConfig\nspec: {{ .other }}\n", ".github/ci.yaml": "on: push\n"}
    after |= application("nodes", file="compare/app.yaml") | {"compare/plain.yaml": kubelet(1)}
    after |= listing(folder="unused", kind="Component", patches=[{"path": "patch.yaml"}]) | {
        "unused/patch.yaml": config()
    }
    repository.change(NODES_AND_WEB | compared | application("web"), after | application("web", "west"))
    assert repository.gate() == "no change reaches a node\n"


@pytest.mark.parametrize("how", ["link", "untracked", "ignored", "assumed", "staged", "deleted"])
def test_the_revision_shares_no_change_with_the_work_tree(repository, how):
    repository.write(
        {"a/other/app.yaml": thing("apps/v1", "Deployment"), "a/b/mc.yaml": config(), "data": config(name="98")}
    )
    (repository.top / "a/other/link.yaml").symlink_to("../../data")
    repository.change({".gitignore": "ignored.yaml\n"}, {})
    if how == "assumed":
        repository.git("update-index", "--assume-unchanged", "a/b/mc.yaml")
    new = config(name="97", path="/etc/new")
    changes = {
        "link": {"data": config(name="98", path="/etc/new")},
        "assumed": {"a/b/mc.yaml": config("b")},
        "deleted": {"a/b/mc.yaml": config(path="/etc/b")},
    }
    repository.write(changes.get(how, {f"a/b/{how}.yaml": new}))
    if how in ("staged", "deleted"):
        repository.git(*(["add", "--all"] if how == "staged" else ["rm", "-rf", "a/b", "a/other/link.yaml"]))
    repository.gate(status=1)


def patch(text):
    operation = {"op": "replace", "path": "/spec/config/storage/files/0/contents/source", "value": "data:," + text}
    patches = [{"target": {"kind": "MachineConfig"}, "patch": json.dumps([operation])}]
    return {"resources": ["../../base"], "patches": patches, "generators": ["secrets.yaml"]}


OVERLAYS = {
    "base/kustomization.yaml": {"resources": ["mc.yaml", "app.yaml"]},
    "base/mc.yaml": config(),
    "base/app.yaml": thing("apps/v1", "Deployment", replicas=1),
    "overlays/east/kustomization.yaml": patch("east"),
    "overlays/east/secrets.yaml": thing("viaduct.ai/v1", "ksops"),
    "overlays/west/kustomization.yaml": {"resources": ["../../base"]},
}


def test_each_overlay_is_a_cluster_and_a_finding_names_its_source(repository):
    repository.change(OVERLAYS, {"overlays/east/kustomization.yaml": patch("other")})
    assert repository.needs(status=1) == {"overlays/east/worker": REBOOT}
    assert "[base/mc.yaml:" in repository.run("diff", "--against=HEAD", "overlays/east", "--stat", status=1)
    assert repository.run("lint", ".", "--strict").endswith("1 config: 0 errors, 0 warnings\n")

    repository.write({"base/mc.yaml": config(mode=644)})
    [problem] = json.loads(repository.run("lint", ".", "--output=json", status=1))["problems"]
    assert problem["file"] == "base/mc.yaml"
    assert "mode: 644" in (repository.top / "base/mc.yaml").read_text().splitlines()[problem["line"] - 1]


@pytest.mark.parametrize("path", ["overlays", "overlays/west", "overlays/west/kustomization.yaml", "west"])
def test_a_change_to_a_base_above_the_path_counts(repository, path):
    (repository.top / "west").symlink_to("overlays/west")
    repository.change(OVERLAYS, {"base/mc.yaml": config("b")})
    if path == "west":
        repository.top /= "west"
        path = "."
    assert f"reboot (for {CHRONY}" in repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=1)


@pytest.mark.parametrize(
    "user", [WRAPPER, listing(folder="east", helmGlobals={"chartHome": ".."}, helmCharts=[{"name": "chart"}])]
)
def test_a_change_to_a_chart_above_the_path_cannot_pass(repository, user):
    repository.change(NODE_CHART | user, {"other.txt": "a"})
    repository.run("diff", "--against=HEAD", "east", "--fail-on=reboot")
    repository.write({"chart/values.yaml": "spec: b\n"})
    assert "Helm chart" in repository.run("diff", "--against=HEAD", "east", "--fail-on=reboot", status=2)


EAST = beneath("east", NODE_BASE)
EAST_APP = "east/app.yaml"
UNUSED = {"mc.yaml": config()} | version("4.21.0")
FAR_COMPONENT = application("east/nodes", file="app.yaml", kustomize={"components": ["../../more"]})


@pytest.mark.parametrize(
    ("before", "after", "named", "status"),
    [
        (EAST | beneath("east", FAR_COMPONENT) | component("a"), component("b"), "more", 2),
        (
            EAST
            | beneath("apps", FAR_COMPONENT | listing("app.yaml"))
            | listing("../apps", "nodes", folder="east")
            | component("a"),
            component("b"),
            "more",
            2,
        ),
        (beneath("east", FAR_CHART), {"sites/east.yaml": "ntp: b"}, "sites/east.yaml", 2),
        (NODE_BASE | application("nodes", file=EAST_APP), {"nodes/mc.yaml": config("b")}, "nodes", 1),
        (OVERLAYS | application("overlays/west", file=EAST_APP), {"base/mc.yaml": config("b")}, "overlays/west", 1),
        (NODES_AND_WEB | beneath("east", flux("/nodes")), {"nodes/mc.yaml": None}, "nodes", 1),
        (application("for nodes", file=EAST_APP), {"for nodes/mc.yaml": config()}, "for nodes", 1),
        (NODE_CHART | application("chart", file=EAST_APP), {"chart/values.yaml": "spec: b"}, "chart", 2),
        (
            NODE_CHART | application("chart", file=EAST_APP, helm={"valueFiles": ["../values/east.yaml"]}),
            {"values/east.yaml": "spec: b"},
            "values/east.yaml",
            2,
        ),
        (
            NODE_BASE | application("argo", file=EAST_APP) | application("nodes"),
            {"nodes/mc.yaml": config("b")},
            "nodes",
            1,
        ),
        (
            beneath("hub", placed("east")) | application("hub", file=EAST_APP),
            beneath("hub", placed("west")),
            "hub/policy.yaml",
            2,
        ),
        (
            NODE_CHART | {"wrapper/Chart.yaml": WRAPPER["east/Chart.yaml"]} | application("wrapper", file=EAST_APP),
            {"chart/values.yaml": "spec: b"},
            "chart",
            2,
        ),
        (
            {"nodes/mc.yaml": config(role="gpu"), "east/p.yaml": pool("worker")} | application("nodes", file=EAST_APP),
            {"east/p.yaml": pool("worker", "gpu")},
            ".",
            2,
        ),
        (NODES_AND_WEB | beneath("east", elements("nodes")), {"nodes/mc.yaml": config("b")}, "nodes", 1),
        (
            beneath("east", application_set("{{path}}", git={"directories": [{"path": "parts/*"}]})),
            {"parts/new/mc.yaml": config()},
            "parts/new",
            1,
        ),
        (
            EAST | beneath("east", application_set("east/nodes", git={"files": [{"path": "fleet/**/config.json"}]})),
            {"fleet/west/config.json": "{}"},
            "east/set.yaml",
            2,
        ),
        (
            NODES_AND_WEB | {"east/g.yaml": GENERATOR | {"policies": [{"manifests": [{"path": "../nodes"}]}]}},
            {"nodes/mc.yaml": config("b")},
            "nodes",
            1,
        ),
    ],
)
def test_a_change_to_what_is_named_outside_the_path_counts(repository, before, after, named, status):
    gate = ["diff", "--against=HEAD", "east", "--fail-on=reboot", "--output=json"]
    repository.change(before, listing("mc.yaml", "v.yaml", folder="other") | beneath("other", UNUSED))
    repository.run(*gate)
    repository.write(after)
    report = json.loads(repository.run(*gate, status=status))
    assert named in [gap["file"] for gap in report["unchecked"]] + [each["cluster"] for each in report["pools"]]


def test_what_is_named_outside_the_path_counts_only_if_it_may_change_nodes(repository):
    before = NODES_AND_WEB | application("web", file=EAST_APP) | beneath("east", elsewhere("v1", path="."))
    repository.change(before, {"web/app.yaml": thing("apps/v1", "Deployment", replicas=2), "nodes/mc.yaml": config("b")})
    repository.run("diff", "--against=HEAD", "east", "--fail-on=reboot")


@pytest.mark.parametrize("name", ["staging", "default", "database", "common", "prod-base"])
def test_an_overlay_counts_though_the_one_beside_it_includes_it(repository, name):
    needs = {} if name in ("common", "prod-base") else {f"overlays/{name}/worker": REBOOT}
    own = f"overlays/{name}/kustomization.yaml"
    before = OVERLAYS | {own: patch("a"), "overlays/east/kustomization.yaml": patch("b") | {"resources": [f"../{name}"]}}
    repository.change(before, {own: patch("c")})
    assert repository.needs(status=len(needs)) == needs


def test_a_path_that_is_a_link_to_somewhere_new_is_refused(repository):
    (repository.top / "live").symlink_to("v1")
    repository.change({"v1/mc.yaml": config(), "v2/mc.yaml": config("b")}, {})
    (repository.top / "live").unlink()
    (repository.top / "live").symlink_to("v2")
    repository.run("diff", "--against=HEAD", "live", "--fail-on=reboot", status=2)
    assert 'the link "live" has changed' in repository.errors


def test_a_name_that_an_overlay_has_twice_is_named_with_its_files(repository):
    repository.change(NODE_BASE, {"nodes/copy.yaml": config("b")} | listing("mc.yaml", "copy.yaml", folder="nodes"))
    repository.gate(status=2)
    assert "nodes/mc.yaml" in repository.errors and "nodes/copy.yaml" in repository.errors


def test_the_label_that_a_kubelet_config_waited_for_reboots_its_pool(repository):
    label = {"pools.operator.machineconfiguration.openshift.io/infra": ""}
    before = {"pool.yaml": pool("worker", "infra"), "k.yaml": kubelet(1, {"matchLabels": label})}
    repository.change(before, {"pool.yaml": before["pool.yaml"] | {"metadata": {"name": "infra", "labels": label}}})
    assert repository.needs(status=1) == {"infra": REBOOT}


def test_a_new_pool_is_not_tied_to_an_overlay_that_has_its_own(repository):
    west = {"west/p.yaml": pool("worker", "infra"), "west/mc.yaml": config(role="infra")}
    before = NODE_BASE | west | listing("p.yaml", "mc.yaml", folder="west") | listing("../nodes", folder="east")
    repository.change(before, {"east/p.yaml": pool("worker", "infra")} | listing("../nodes", "p.yaml", folder="east"))
    repository.gate()


def test_a_disruption_policy_in_another_overlay_is_weighed(repository):
    other = policy()
    rule = {"path": "/etc/containers/registries.conf", "actions": [{"type": "Reboot"}]}
    other["spec"]["nodeDisruptionPolicy"]["files"].append(rule)
    repository.change(NODE_BASE | {"mco/p.yaml": other} | listing("p.yaml", folder="mco"), {"nodes/mc.yaml": config("b")})
    assert "mco/p.yaml asks for less" in repository.gate(status=1)
    repository.gate("--policy=mco/p.yaml")
    repository.change({}, {"nodes/m.yaml": mirrors()} | listing("mc.yaml", "m.yaml", folder="nodes"))
    assert "asks for more" in repository.gate(status=2)
    repository.gate("--policy=mco/p.yaml", status=1)


def mirrored(mirror):
    return thing(CONFIG, "ImageTagMirrorSet", imageTagMirrors=[{"source": "*.example.com", "mirrors": [mirror]}])


def sourced(**sources):
    return thing(CONFIG, "Image", registrySources=sources)


@pytest.mark.parametrize(
    ("refused", "words"),
    [
        (sourced(allowedRegistries=["a.example.com"], blockedRegistries=["b.example.com"]), "together with allowed"),
        (sourced(insecureRegistries=["a.example.com/*"]), "wildcard"),
        (mirrors(key="repositoryDigestMirrors"), "which has imageDigestMirrors"),
        (mirrored("https://b.example.com"), "no scheme"),
        (mirrored("b.example.com:5000/a:latest"), "no tag"),
        (thing(MCO, "KubeletConfig", kubeletConfig={"featureGates": {"A": True}}), "featureGates"),
        (thing(MCO, "KubeletConfig", logLevel=11), "from 0 to 10"),
        (thing(MCO, "ContainerRuntimeConfig", containerRuntimeConfig={"pidsLimit": -1}), "at least 20"),
        (thing(MCO, "ContainerRuntimeConfig", containerRuntimeConfig={"logLevel": "warning"}), "one of"),
    ],
)
def test_a_generator_that_the_cluster_would_refuse_stops_only_its_own_change(repository, refused, words):
    repository.change({"good.yaml": mirrored("b.example.com:5000/a") | {"metadata": {"name": "a"}}}, {"it.yaml": refused})
    repository.gate(status=2)
    assert "it.yaml:" in repository.errors and words in repository.errors
    [problem] = json.loads(repository.run("lint", ".", "--output=json", status=1))["problems"]
    assert problem["file"] == "it.yaml" and words in problem["message"]
    repository.change({}, {"more.yaml": mirrors() | {"metadata": {"name": "more"}}})
    repository.gate()


@pytest.mark.parametrize(("most", "status"), [(2, 0), ("10%", 0), ("2", 2), ("two", 2)])
def test_a_pool_that_would_never_update_is_refused(repository, most, status):
    repository.change({"mc.yaml": config()}, {"p.yaml": thing(MCO, "MachineConfigPool", "worker", maxUnavailable=most)})
    repository.gate(status=status)


def test_a_change_that_breaks_a_build_is_refused_and_its_mending_is_not_guessed(repository):
    broken = {"base/kustomization.yaml": {"resources": ["mc.yaml", "typo.yaml"]}}
    repository.change(OVERLAYS, broken)
    assert (
        "is refused" in repository.gate(status=2) and 'base/kustomization.yaml: lists "typo.yaml"' in repository.errors
    )
    repository.change(broken, OVERLAYS)
    assert "not evaluated" in repository.gate(status=2)
    repository.write(broken | {"base/typo.yaml": config(name="1", path="/etc/1")})
    repository.gate(status=1)
    repository.write({"base/mc.yaml": yaml.safe_dump(config()) + "a: ["})
    assert "base/mc.yaml:" in repository.run("lint", ".", status=1)


@pytest.mark.parametrize("member", ["resources", "components"])
def test_to_add_the_folder_that_an_overlay_lacked_cannot_pass(repository, member):
    overlay = {"resources": ["mc.yaml"]}
    overlay.setdefault(member, []).append("more")
    more = {"more/app.yaml": thing("apps/v1", "Deployment")}
    more |= listing("app.yaml", folder="more", kind="Component" if member == "components" else "Kustomization")
    repository.change({"kustomization.yaml": overlay, "mc.yaml": config()}, more)
    assert "not evaluated" in repository.gate(status=2)


def test_a_policy_that_only_checks_for_fips_changes_nothing(repository):
    check = thing(MCO, "MachineConfig", "99-worker-fips", fips=True)
    repository.change({"own.yaml": config()}, {"check.yaml": acm_policy(check, "inform")})
    repository.gate()


def test_kustomize_is_needed_only_for_an_overlay_that_the_change_reaches(repository):
    (repository.tools / "kubectl").unlink()
    repository.change(OVERLAYS, {"base/app.yaml": thing("apps/v1", "Deployment", replicas=2)})
    assert repository.gate() == "no change reaches a node\n"
    repository.write({"base/mc.yaml": config("b")})
    repository.gate(status=2)
    assert "none of kustomize, kubectl and oc is on the PATH" in repository.errors


def test_oc_builds_an_overlay_as_kubectl_does(repository):
    repository.change(OVERLAYS, {"base/mc.yaml": config("b")})
    by_kubectl = repository.gate(status=1)
    (repository.tools / "kubectl").unlink()
    (repository.tools / "oc").symlink_to(need_program("oc"))
    assert repository.gate(status=1) == by_kubectl


def test_a_patch_of_another_kind_counts_when_it_is_aimed_at_a_config(repository):
    overlay = {"resources": ["mc.yaml"], "patches": [{"path": "patch.yaml", "target": {"kind": "MachineConfig"}}]}
    before = {
        "kustomization.yaml": overlay,
        "mc.yaml": config(),
        "patch.yaml": thing("v1", "Any", kernelArguments=["a"]),
    }
    repository.change(before, {"patch.yaml": thing("v1", "Any", kernelArguments=["b"])})
    assert repository.needs(status=1) == {"worker": REBOOT}


@pytest.mark.parametrize("kind", ["Kustomization", "Component"])
def test_a_folder_that_no_overlay_includes_is_judged_by_itself(repository, kind):
    labelled = {"resources": ["app.yaml"], "commonAnnotations": {"part": "nodes"}}
    files = {"kustomization.yaml": labelled, "app.yaml": thing("apps/v1", "Deployment"), "nodes/mc.yaml": config("a")}
    files["nodes/kustomization.yaml"] = {"kind": kind, "resources": ["mc.yaml"]}
    repository.change(files, {"nodes/mc.yaml": config("b")})
    assert repository.needs(status=1) == {"nodes/worker": REBOOT}


def test_a_broken_config_stops_only_the_change_that_touches_it(repository):
    repository.change({"broken.yaml": config(mode=644)}, {"mirrors.yaml": mirrors()})
    repository.gate()
    repository.write({"broken.yaml": config("b", mode=644)})
    repository.gate(status=2)


def test_a_unit_that_systemd_cannot_load_stops_only_the_change_that_brings_it(repository):
    broken = {"mc.yaml": config(units=[{"name": "own.service", "contents": "[Service]\nType=simple\n"}])}
    repository.change({"mc.yaml": config()}, broken)
    repository.gate(status=2)
    assert '"own.service" cannot be loaded by systemd' in repository.errors
    repository.change(broken, {"mirrors.yaml": mirrors()})
    repository.gate()


def test_a_file_that_does_not_parse_stops_only_the_change_that_touches_it(repository):
    broken = yaml.safe_dump(kubelet(1)) + "a: ["
    repository.change({"broken.yaml": broken, "mc.yaml": config()}, {"m.yaml": mirrors()})
    assert "broken.yaml" not in repository.gate()
    repository.write({"mc.yaml": config("b")})
    repository.gate(status=1)
    repository.write({"broken.yaml": broken + "b"})
    repository.gate(status=2)
    assert "broken.yaml" in repository.errors


def test_render_takes_one_overlay(repository):
    repository.write(OVERLAYS)
    assert "data:,east" in repository.run("render", "overlays/east", "--pool=worker")
    repository.run("render", ".", "--pool=worker", status=2)
    assert "name one overlay" in repository.errors


def test_kustomizes_output_can_be_given_as_two_files(repository):
    repository.write({f"{pods}.yaml": yaml.safe_dump_all([config(), kubelet(pods)]) for pods in (1, 2)})
    assert "pool master needs a reboot" in repository.run("diff", "1.yaml", "2.yaml", "--fail-on=reboot", status=1)


def butane_source(text):
    metadata = {"name": "99-own", "labels": {ROLE: "worker"}}
    files = [{"path": CHRONY, "contents": {"source": "data:," + text}}]
    return {"variant": "openshift", "version": "4.18.0", "metadata": metadata, "storage": {"files": files}}


def butane_output(text):
    built = config(text)
    built["spec"]["config"] = {"ignition": {"version": "3.4.0"}, "storage": built["spec"]["config"]["storage"]}
    return built


BUTANE = """#!/usr/bin/python3
import json, sys, yaml
source = yaml.safe_load(open(sys.argv[-1]))
for contents in (each["contents"] for each in source["storage"]["files"] if "local" in each["contents"]):
    contents["source"] = "data:," + open(f"{sys.argv[2]}/{contents.pop('local')}").read()
config = {"ignition": {"version": "3.4.0"}, "storage": source["storage"]}
api = "machineconfiguration.openshift.io/v1"
print(json.dumps({"apiVersion": api, "kind": "MachineConfig", "metadata": source["metadata"], "spec": {"config": config}}))
"""


def test_a_butane_source_is_built_or_held_against_its_output(repository):
    repository.change({"own.bu": butane_source("a")}, {"own.bu": butane_source("b")})
    repository.gate(status=2)
    assert "own.bu is a Butane source, and butane is not on the PATH" in repository.errors
    repository.change({"own.yaml": config("b")}, {"own.bu": butane_source("c")})
    repository.gate(status=2)
    assert "run butane again" in repository.errors

    repository.install_butane()
    assert "out of date" in repository.run("lint", ".", status=1)
    repository.change({"own.yaml": None}, {"own.bu": butane_source("d")})
    assert repository.needs(status=1) == {"worker": REBOOT}
    including = butane_source("")
    including["storage"]["files"][0]["contents"] = {"local": "files/chrony.conf"}
    repository.change({"own.bu": including, "files/chrony.conf": "a"}, {"files/chrony.conf": "b"})
    assert repository.needs(status=1) == {"worker": REBOOT}

    repository.change({"own.yaml": butane_output("b")} | listing("own.yaml"), {"files/chrony.conf": "c"})
    assert "out of date" in repository.run("lint", ".", status=1)
    repository.change({"files/chrony.conf": "b"}, {"own.bu": including | {"version": "4.19.0"}})
    repository.gate()


def test_a_butane_source_is_held_against_its_own_clusters_output_when_either_changes(repository):
    def cluster(name, source, output):
        return beneath(name, {"src/own.bu": butane_source(source), "own.yaml": butane_output(output)} | listing("own.yaml"))

    repository.install_butane()
    repository.change(cluster("east", "a", "a") | cluster("west", "b", "stale"), cluster("east", "c", "c"))
    assert repository.needs(status=1) == {"east/worker": REBOOT}
    repository.change({}, {"west/m.yaml": mirrors()} | listing("own.yaml", "m.yaml", folder="west"))
    repository.gate()
    repository.write(cluster("west", "d", "stale"))
    repository.gate(status=2)
    assert "west/src/own.bu: its output among these files is out of date" in repository.errors


def including(name):
    source = butane_source("")
    source["storage"]["files"][0]["contents"] = {"local": name}
    return source


@pytest.mark.parametrize(
    ("before", "edited", "path", "status"),
    [
        ({"butane/own.bu": including("a.conf")}, "files/worker/a.conf", ".", 1),
        ({"butane/own.bu": including("a.conf")}, "files/a.conf", "butane", 1),
        ({"own.bu": including("a.conf"), "dev/a.conf": "a"}, "prod/a.conf", ".", 2),
        ({"butane/prod/own.bu": including("a.conf"), "files/dev/a.conf": "a"}, "files/prod/a.conf", ".", 1),
        ({"butane/prod/own.bu": including("a.conf"), "files/prod/a.conf": "a"}, "files/dev/a.conf", ".", 0),
    ],
)
def test_butanes_files_are_the_nearest_in_the_checkout(repository, before, edited, path, status):
    repository.install_butane()
    repository.change(before | {edited: "a"}, {edited: "b"})
    repository.run("diff", "--against=HEAD", path, "--fail-on=reboot", status=status)


@pytest.mark.parametrize("is_built", [False, True])
def test_a_butane_source_belongs_to_the_output_in_its_parallel_folder(repository, is_built):
    def cluster(name, text):
        own = listed({"own.yaml": butane_output(text), "policy.yaml": policy()}, is_built)
        return {f"butane/{name}/own.bu": butane_source(text)} | beneath(f"clusters/{name}", own)

    repository.install_butane()
    repository.change(cluster("east", "a") | cluster("west", "b"), cluster("east", "c"))
    assert repository.needs(status=0) == {"clusters/east/worker": ["restart"]}
    repository.write({"butane/east/own.bu": yaml.safe_dump(butane_source("c")).replace("worker", "master")})
    repository.gate(status=2)
    assert "out of date" in repository.errors


@pytest.mark.parametrize("name", ["files/chrony.conf", "chrony.conf"])
def test_butanes_files_may_lie_in_another_folder(repository, name):
    source = butane_source("")
    source["storage"]["files"][0]["contents"] = {"local": name}
    before = {"butane/own.bu": source, "files/chrony.conf": "a", "nodes/own.yaml": config("a")}
    repository.change(before | listing("own.yaml", folder="nodes"), {"files/chrony.conf": "b"})
    repository.gate(status=2)
    assert "run butane again" in repository.errors

    repository.install_butane()
    repository.change({"nodes/own.yaml": None, "nodes/kustomization.yaml": None}, {"files/chrony.conf": "c"})
    assert repository.needs(status=1) == {"worker": REBOOT}


def with_extensions(*names):
    made = config()
    made["spec"]["extensions"] = list(names)
    return made


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (config("a"), config("%61")),
        (config(), config(mode=0o644)),
        (with_extensions("usbguard", "ipsec"), with_extensions("ipsec", "usbguard")),
    ],
)
def test_another_spelling_reboots_only_under_upstreams_daemon(repository, before, after):
    repository.change({"mc.yaml": before}, {"mc.yaml": after})
    assert "under machine-config-daemon it would need" in repository.gate(status=1)
    repository.gate("--daemon=machine-config-daemon", status=1)
    repository.gate("--daemon=mcd-agent")


def test_it_relies_only_on_a_policy_that_the_cluster_would_use(repository):
    repository.change({"mc.yaml": config("a")}, {"mc.yaml": config("b"), "policy.yaml": policy()})
    repository.gate()
    for refused in (policy("chronyd"), policy(name="mine")):
        repository.write({"policy.yaml": refused})
        repository.gate(status=2)
    repository.write({"policy.yaml": acm_policy(policy(), "inform")})
    repository.gate(status=1)
    status = {"nodeDisruptionPolicyStatus": {"clusterPolicies": policy()["spec"]["nodeDisruptionPolicy"]}}
    repository.write({"policy.yaml": policy() | {"spec": {"managementState": "Managed"}, "status": status}})
    repository.gate(status=1)


def test_in_markdown_text_stays_text_and_contents_stay_out(repository):
    hostile = "/etc/a\n```\n@someone <img>"
    files = {"[x](y)/kustomization.yaml": {"resources": ["mc.yaml"]}, "[x](y)/mc.yaml": config("planted", path=hostile)}
    repository.change({}, files)
    said = repository.gate("--output=markdown", status=1)
    outside, _, fenced = said.partition("```text\n")
    assert "**needs a reboot**" in outside and "[x]" not in outside and "@someone" not in outside
    assert [line for line in fenced.splitlines() if line.startswith("`")] == ["```"] and "planted" not in said


def test_show_names_the_owner_of_a_path(repository):
    repository.write(
        {"a.yaml": config(name="50-a"), "b.yaml": config(name="60-b"), "c.yaml": config(role="master", path="/etc/c")}
    )
    assert repository.run("show", CHRONY, "--config=.") == "pool worker: 60-b [b.yaml:13], over 50-a [a.yaml:13]\n"
    repository.run("show", "/etc/other", "--config=.", status=2)
    repository.run("show", "--config=.", "--pool", "worker", CHRONY, status=2)
    assert "--pool" in repository.errors


def unit(name, contents=None, dropin=None):
    made = (
        {"name": name, "contents": contents}
        if contents
        else {"name": name, "dropins": [{"name": "a.conf", "contents": dropin}]}
    )
    return config(units=[made])


@pytest.mark.parametrize(
    ("objects", "severity", "words"),
    [
        ([pool("infra")], "error", "would lose their kubelet"),
        ([config(role="workers")], "warning", "did you mean worker"),
        ([config(path="/etc/containers/registries.conf", text="", name="50-a")], "warning", "that OpenShift generates"),
        ([config(path="/etc/kubernetes/kubelet.conf")], "error", "the kubelet will not start"),
        ([unit("kubelet.service", dropin="[Service]\nExecStart=/bin/other\n")], "error", "more than one ExecStart"),
        ([unit("var-a.mount", "[Mount]\nWhat=/dev/a\nWhere=/var/b\n")], "error", "doesn't match unit name"),
        ([unit("mnt-a.mount", "[Mount]\nWhat=/dev/a\nWhere=/mnt/a\n")], "warning", "through a link"),
        ([unit("a.service", "[Service]\nExecStart=/bin/a\n[Install]\nWantedby=a.target\n")], "warning", '"Wantedby"'),
        (
            [
                config(name="1", units=[{"name": "a.service", "mask": True}]),
                config(name="2", units=[{"name": "a.service", "enabled": True}]),
            ],
            "warning",
            "stays masked",
        ),
        ([config(path="/etc/ssh/sshd_config")], "warning", "Include"),
        ([config(path="/etc/NetworkManager/system-connections/a.nmconnection")], "warning", "mode 0600"),
        ([config("%23!/bin/sh", path="/etc/mcd-agent/hooks.d/before-drain/a")], "error", "cannot run"),
        ([config("%23!/bin/sh%0D%0A", path="/usr/local/bin/a", mode=0o755)], "warning", "carriage return"),
        ([config(path="/etc/NetworkManager/dispatcher.d/10-a")], "warning", "nobody may run"),
        ([config(path="/etc/udev/rules.d/a.conf")], "warning", ".rules"),
    ],
)
def test_lint_knows_what_a_config_means(repository, objects, severity, words):
    repository.write({"all.yaml": yaml.safe_dump_all(objects)})
    [problem] = json.loads(repository.run("lint", ".", "--strict", "--output=json", status=1))["problems"]
    assert problem["severity"] == severity and words in problem["message"]
    repository.run(
        "lint",
        ".",
        "--strict",
        f"--ignore={problem['rule']}",
        status=int(severity == "error" and problem["rule"] != "content"),
    )


def test_a_rule_can_be_silenced_for_one_object_and_a_missing_systemd_is_said(repository):
    quiet = config(
        path="/tmp/a", name="quiet", units=[{"name": "a.service", "contents": "[Service]\nExecStart=/bin/a\n"}]
    )
    quiet["metadata"]["annotations"] = {"mcd-agent.lint/ignore": "suspect, no-effect"}
    repository.write({"quiet.yaml": quiet, "loud.yaml": config(path="/tmp/b")})
    (repository.tools / "systemd-analyze").unlink()
    said = repository.run("lint", ".")
    assert "/tmp/b" in said and "/tmp/a" not in said and "systemd-analyze is not on the PATH" in said
