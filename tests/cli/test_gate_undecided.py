"""What the gate cannot evaluate must not pass, and what cannot reach a node must."""

import json

import pytest
import yaml

from rigs.gitops import (
    APP,
    CHART,
    CONFIG,
    FAR_CHART,
    GENERATOR,
    HUB,
    MCO,
    ROLE,
    NODES_AND_WEB,
    NODE_BASE,
    NODE_CHART,
    PAUSED,
    REMOTE,
    WEB_APP,
    WEST,
    WRAPPER,
    acm_policy,
    application,
    application_set,
    beneath,
    bound,
    component,
    config,
    elements,
    elsewhere,
    flux,
    in_settings,
    kubelet,
    listing,
    mirrors,
    operation,
    over,
    patch_file,
    placed,
    policy_patch,
    pool,
    renamed,
    template,
    thing,
    two_policies,
    version,
)

WITH_HELM = {"kustomization.yaml": {"helmCharts": [{"name": "c", "version": "1"}]}}


def numbered(mode):
    return {
        "t.yaml": template("a") | {"objects": [config(mode="${{M}}")], "parameters": [{"name": "M", "value": mode}]}
    }


def site(**data):
    return {"site.yaml": thing("v1", "ConfigMap", "site") | {"data": data}}


def node(*roles):
    labels = {f"node-role.kubernetes.io/{role}": "" for role in roles}
    return {"n.yaml": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": labels}}}


def network(**spec):
    return {"network.yaml": thing("operator.openshift.io/v1", "Network", **spec)}


LOOKS_UP = {"p.yaml": acm_policy(config('{{hub fromConfigMap "" "site" (printf "%s-ntp" .ManagedClusterName) hub}}'))}
MOVES = [{"target": {"kind": "Placement"}, "patch": "- {op: add, path: /spec/clusterSets/-, value: west}"}]
PRUNES = acm_policy(config())
PRUNES["spec"]["policy-templates"][0]["objectDefinition"]["spec"]["pruneObjectBehavior"] = "DeleteAll"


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


def on_condition(kind):
    files = placed("east")
    files["placement.yaml"]["spec"]["clusterConditions"] = [{"type": kind, "status": "True"}]
    return files


def managed(**labels):
    made = thing("cluster.open-cluster-management.io/v1", "ManagedCluster", "east")
    return {"cluster.yaml": made | {"metadata": {"name": "east", "labels": labels}}}


def generator(**placement):
    defaults = {"policyDefaults": {"remediationAction": "enforce", "placement": placement}}
    return NODES_AND_WEB | {"generator.yaml": GENERATOR | defaults}


def looking_up(call):
    return {"p.yaml": acm_policy(config("{{hub " + call + " hub}}"))}


def generated_site(value):
    return listing(folder="hub", configMapGenerator=[{"name": "site", "literals": [f"east-ntp={value}"]}])


BY_LABEL = placed("east")
BY_LABEL["placement.yaml"]["spec"]["predicates"] = [{"labelSelector": {"matchLabels": {"env": "prod"}}}]
TWO_PLACES = bound("outer", "east") | bound("other", "west") | {"p.yaml": acm_policy(config())}
APART = listing("policy.yaml", folder="a", namePrefix="a-") | {"a/policy.yaml": acm_policy(config())}
SERVER = ("/spec/destination/name", "west")
COPIES = {
    "source": {"kind": "ConfigMap", "fieldPath": "data.server"},
    "targets": [{"select": {"kind": "Application"}, "fieldPaths": ["spec.destination.name"]}],
}
ANY_KIND = [{"path": "patch.yaml", "target": {"name": "where"}}]
PLACED_APART = placed("a") | {"policy.yaml": None}
MOVED = {"placement.yaml": placed("b")["placement.yaml"]}
INFORMS = placed("east") | {"policy.yaml": acm_policy(config(), "inform")}
APP_TEMPLATE = "{{ if .Values.on }}\n" + yaml.safe_dump(APP["app.yaml"]) + "{{ end }}\n"
APP_CHART = {"apps/Chart.yaml": "name: apps\n", "apps/templates/app.yaml": APP_TEMPLATE}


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


def version_patch(number):
    edit = [{"op": "add", "path": "/spec/desiredUpdate", "value": {"version": number}}]
    return patch_file({"v.yaml": thing(CONFIG, "ClusterVersion", channel="a")}, edit, kind="ClusterVersion")


SUBSTITUTES = flux("nodes")
SUBSTITUTES["flux.yaml"]["spec"]["postBuild"] = {"substituteFrom": [{"kind": "ConfigMap", "name": "site"}]}
DECRYPTS = {"secrets.yaml": thing("viaduct.ai/v1", "ksops") | {"files": ["nodes/mc.yaml"]}}
JINJA = {"mc.j2": "kind: MachineConfig\n{{ ntp }}"}
ALL_VALUES = CHART | {"chart/templates/mc.yaml": "kind: MachineConfig\n{{ with .Values }}{{ .ntp }}{{ end }}\n"}
WITH_COMPONENT = NODE_BASE | application("nodes", kustomize={"components": ["../more"]})
FLUX_COMPONENT = NODE_BASE | flux("nodes")
FLUX_COMPONENT["flux.yaml"]["spec"]["components"] = ["../more"]
FAR_RELEASE = release("a")
FAR_RELEASE["release.yaml"]["spec"]["valuesFrom"] = [{"kind": "ConfigMap", "name": "site"}]
BY_CLUSTER = looking_up("$c := .ManagedClusterName hub}}{{hub lookup `v1` $kind $c $name")


def site_in(namespace, value):
    return {"site.yaml": site(a=value)["site.yaml"] | {"metadata": {"name": "site", "namespace": namespace}}}


def chosen_by_elements(field, value):
    files = elements("nodes", "web")
    spec = files["set.yaml"]["spec"]
    spec["template"]["spec"]["source"] |= {"repoURL": "https://git.invalid/own", field: "{{chosen}}"}
    spec["generators"][0]["list"]["elements"][1]["chosen"] = value
    return NODES_AND_WEB | files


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


def subscription(path, labels=None, **spec):
    made = thing(SUBSCRIPTIONS, "Subscription", placement={"placementRef": {"name": "where"}}, channel="hub/own", **spec)
    made["metadata"] |= {"annotations": {"apps.open-cluster-management.io/git-path": path}, "labels": labels}
    return {"subscription.yaml": made}


def overriding(value):
    return subscription("nodes", packageOverrides=[{"packageOverrides": [{"path": "spec.fips", "value": value}]}])


def subscribed_to(url):
    return {"channel.yaml": thing(SUBSCRIPTIONS, "Channel", "own", pathname=url)}


def on_terms(held=None, action="enforce", name="inner", notes=None, outer=(), entry=(), **spec):
    made = acm_policy(held or config(), action)
    made["metadata"]["annotations"] = {f"policy.open-cluster-management.io/{key}": "true" for key in notes or []}
    made["spec"].update(outer)
    inner = made["spec"]["policy-templates"][0]["objectDefinition"]
    inner["metadata"]["name"] = name
    inner["spec"] |= spec
    inner["spec"]["object-templates"][0].update(entry)
    return {"p.yaml": made}


def marked(kind, text="a", **marks):
    made = config(text)
    made["metadata"][kind] = made["metadata"].get(kind, {}) | {
        f"kustomize.toolkit.fluxcd.io/{key}": value for key, value in marks.items()
    }
    return {"mc.yaml": made}


def skipping(files, name):
    notes = {"annotations": {"argocd.argoproj.io/hook": "Skip"}}
    return files | {name: files[name] | {"metadata": files[name]["metadata"] | notes}}


def crd(*keys):
    schema = {"properties": {key: {"properties": {"name": {"type": "string"}}} for key in keys}}
    made = thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a.helm.toolkit.fluxcd.io/", schema=schema)
    return {"crd.yaml": made}


def folded_lookup():
    text = yaml.safe_dump(raw_policy("a", "LOOKUP")["p.yaml"], default_style='"', width=1000)
    return {"p.yaml": text.replace("LOOKUP", '{{ lookup \\"apps/v1\\"\\\n          \\ \\"DaemonSet\\" \\"\\" \\"\\" }}')}


def site_config(name, **more):
    clusters = [{"clusterName": name, "clusterLabels": {"env": name}, **more}]
    return {f"{name}.yaml": thing("ran.openshift.io/v1", "SiteConfig", name, clusters=clusters)}


def asking(**selector):
    files = placed("east")
    files["placement.yaml"]["spec"]["predicates"] = [{"labelSelector": selector}]
    return files


def values_for(cluster):
    apps = {"n": {"destination": {"name": cluster}, "source": {"repoURL": "a", "path": "nodes"}}}
    return {"apps/values.yaml": {"spec": {"project": "p"}, "applications": apps}}


def polled(interval):
    return {"git.yaml": thing("source.toolkit.fluxcd.io/v1", "GitRepository", "own", interval=interval)}


def selecting(folder, env, name="config.yaml"):
    return {f"{folder}/{name}": {"targets": [{"clusterSelector": {"matchLabels": {"env": env}}}]}}


def lacking(**edits):
    return listing("mc.yaml", "made.yaml", **edits) | {"mc.yaml": mirrors()}


def lone_patch(text):
    return {"p.yaml": {"apiVersion": MCO, "kind": "MachineConfigPool", "name": "worker", "patch": text}}


def paused(value):
    return {"p.yaml": acm_policy(thing(MCO, "MachineConfigPool", "worker", paused=value))}


UPDATED_POOL = {"apiVersion": MCO, "kind": "MachineConfigPool", "metadata": {"name": "worker"}, "status": {"a": 1}}
SUBSCRIPTIONS = "apps.open-cluster-management.io/v1"
NEVER = {"evaluationInterval": {"compliant": "never"}}
PRUNING = {"pruneObjectBehavior": "DeleteAll"}
A_TUNED = thing("tuned.openshift.io/v1", "Tuned", profile=[])


def generator_with(**more):
    return {"generator.yaml": GENERATOR | more}


def with_schema(text):
    policies = [{"name": "p", "manifests": [{"path": "nodes", "openapi": {"path": "schema.json"}}]}]
    return generator_with(policies=policies) | {"schema.json": text}


def by_chart_ref(value):
    return {"r.yaml": thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", chartRef={"name": "own"}, values={"a": value})}


def with_values_at(revision):
    chart = FAR_CHART["other.yaml"]["spec"]["source"]
    values = {"repoURL": "https://git.invalid/own", "ref": "own", "targetRevision": revision}
    return {"other.yaml": thing("argoproj.io/v1alpha1", "Application", sources=[chart, values])}


def sriov_pool(**spec):
    return {"s.yaml": thing("sriovnetwork.openshift.io/v1", "SriovNetworkPoolConfig", **spec)}


def overridden(*clusters):
    """The folder is that of the first generator."""
    second = {"list": {"elements": [{"name": each, "folder": "web"} for each in clusters]}}
    return with_go({"list": {"elements": [{"folder": "nodes"}]}}, second)


def with_go(*generators):
    files = application_set("{{.folder}}", matrix={"generators": list(generators)})
    files["set.yaml"]["spec"]["goTemplate"] = True
    return files


def after_clusters(*folders):
    return with_go({"clusters": {}}, {"list": {"elements": [{"folder": each} for each in folders]}})


def patched(files):
    files["set.yaml"]["spec"]["templatePatch"] = "spec: {source: {path: nodes}}"
    return files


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
        (raw_policy("a", pruneObjectBehavior="DeleteAll"), raw_policy("b", pruneObjectBehavior="DeleteAll"), "prunes"),
        (raw_policy("a", text=BY_NAME), raw_policy("b", text=BY_NAME), "wraps"),
        (raw_policy("a") | bound("a", "east") | bound("b", "west"), raw_policy("b"), "placement"),
        (NODE_BASE | beneath("apps", APP | listing()), beneath("apps", listing("app.yaml")), "which clusters"),
        (NODES_AND_WEB | BY_PLACEMENT | PLACED_APART, MOVED, "has values"),
        (NODES_AND_WEB | BY_PLACEMENT | BY_LABEL | {"policy.yaml": None} | managed(env="a"), managed(env="b"), "has values"),
        (NODES_AND_WEB | subscription("web"), subscription("nodes"), "which clusters"),
        (NODES_AND_WEB | subscription("nodes") | PLACED_APART, MOVED, "has values"),
        (NODES_AND_WEB | overriding("a"), overriding("b"), "which clusters"),
        (NODES_AND_WEB | subscription("nodes") | subscribed_to("a"), subscribed_to("b"), "has values"),
        (NODES_AND_WEB | subscription("nodes", {"subscription-pause": "true"}), subscription("nodes"), "which clusters"),
        (subscription(None, packageFilter={"version": 1}), subscription(None, packageFilter={"version": 2}), "not among"),
        (NODES_AND_WEB | subscription("nodes") | {".kubernetesignore": "a"}, {".kubernetesignore": "b"}, "laid over"),
        (skipping(placed("a"), "policy.yaml"), placed("a"), "no longer skipped"),
        (skipping(placed("a"), "binding.yaml"), placed("a"), "placement"),
        (skipping(placed("a"), "placement.yaml"), placed("a"), "placement"),
        (lacking(), lacking(patches=[operation("/spec/fips", True, kind="MachineConfig")]), "could not be built"),
        (listing("made.yaml"), listing("made.yaml", labels=[{"pairs": {ROLE: "master"}}]), "could not be built"),
        (lacking(), lacking(labels=[{"pairs": {ROLE: "master"}}]), "could not be built"),
        ({}, paused(False), "unpaused"),
        (beneath("a", NODES_AND_WEB), {"a/fleet.yaml": {"targets": [{"clusterName": "west"}]}}, "which clusters"),
        ({"mc.tmpl": 'kind: MachineConfig\n{{ $a := env "NTP" }}'}, {"prod.env": "NTP=b"}, "has values"),
        (marked("labels", ssa="Ignore"), marked("labels", ssa="IfNotPresent"), "no longer skipped"),
        (on_terms(**PRUNING), on_terms(name="other"), "prunes"),
        (NODES_AND_WEB | values_for("east"), values_for("west"), "which clusters"),
        ({"mc.j2": "kind: MachineConfig\n{{ ntp }} {{ '{{ $a := 1 }}' }}"}, {"all.yml": "ntp: b"}, "has values"),
        ({"mc.tmpl": "kind: MachineConfig\n{{ .ntp }}"}, {"data.yml": "ntp: b"}, "has values"),
        (BY_LABEL | site_config("prod", crSuppression=["ManagedCluster"]), site_config("prod"), "placement"),
        (asking(matchExpressions=[{"key": "env", "operator": "Exists"}]), site_config("dev"), "placement"),
        (asking(matchExpressions=[{"key": "env", "operator": "NotIn", "values": ["a"]}]), site_config("b"), "placement"),
        (asking(matchLabels={"env": ""}), site_config("dev"), "placement"),
        (asking(matchLabels={"env": True}), site_config("true"), "placement"),
        (NODES_AND_WEB | selecting("nodes", "dev"), selecting("nodes", "prod"), "which clusters"),
        (lone_patch("a"), lone_patch("b"), "among other data"),
        (folded_lookup(), {"d.yaml": thing("apps/v1", "DaemonSet")}, "has values"),
        (on_terms(remediationAction="InformOnly"), on_terms(), "terms"),
        (on_terms(**PRUNING), on_terms(name="other", **PRUNING), "prunes"),
        (on_terms(**NEVER), on_terms(), "terms"),
        (on_terms(**NEVER), on_terms(severity="high", **NEVER), "terms"),
        (raw_policy("a", **NEVER), raw_policy("a"), "terms"),
        (on_terms(), on_terms(entry={"objectSelector": {"matchLabels": {"rack": "a"}}}), "terms"),
        (on_terms(A_TUNED), on_terms(A_TUNED, namespaceSelector={"include": ["a"]}), "terms"),
        (on_terms(action="inform"), on_terms(action="inform", entry={"complianceType": "mustonlyhave"}), "terms"),
        (on_terms(notes=["disable-templates"]), on_terms(), "terms"),
        (on_terms(), on_terms(outer={"hubTemplateOptions": {"serviceAccountName": "a"}}), "terms"),
        (on_terms(), on_terms(aSettingOfALaterRelease="on"), "terms"),
        (NODES_AND_WEB | generator_with(policyDefaults=NEVER), generator_with(), "generator"),
        (NODES_AND_WEB | with_schema("{}"), with_schema("[]"), "generator"),
        (marked("annotations", ssa="IfNotPresent"), marked("annotations"), "no longer skipped"),
        (marked("labels", reconcile="Disabled"), marked("labels"), "no longer skipped"),
        (marked("labels", "${A}"), marked("labels", "${A}", substitute="disabled"), "another way"),
        ({"mc.yaml": config()}, noted("argocd.argoproj.io/hook", "PreSync"), "another way"),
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
        (NODES_AND_WEB | overridden("east"), overridden("east", "west"), "which clusters"),
        (NODES_AND_WEB | patched(elements("nodes")), patched(elements("nodes", "web")), "which clusters"),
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
        (on_terms(), on_terms(name="other", notes=["standards"], severity="high", entry={"recordDiff": "Log"})),
        (on_terms(), on_terms(evaluationInterval={"compliant": "1h"}, namespaceSelector={"include": ["a"]}, **PRUNING)),
        (marked("labels"), marked("labels", substitute="disabled")),
        (paused(False), paused(True)),
        (NODES_AND_WEB, selecting("web", "prod", "fleet.yaml")),
        ({"mc.yaml": config(units=[{"name": "a.service", "contents": "# {{.name}}"}])}, {"play.yaml": "name: b"}),
        (BY_LABEL | site_config("prod"), site_config("dev")),
        (NODES_AND_WEB | flux("nodes") | polled("1m"), polled("5m")),
        (NODES_AND_WEB | selecting("web", "dev"), selecting("web", "prod")),
        (raw_policy("a", '{{ $a := "the name" }}') | {"play.yaml": "name: a"}, {"play.yaml": "name: b"}),
        (folded_lookup(), {"d.yaml": thing("apps/v1", "Deployment")}),
        (raw_policy("a", "{{- /* the name */}}") | {"play.yaml": "name: a"}, {"play.yaml": "name: b"}),
        (on_terms(UPDATED_POOL, "inform"), on_terms(UPDATED_POOL, "inform", **NEVER)),
        (subscription(None), subscription(None, {"team": "a"})),
        (NODES_AND_WEB | crd("sourceRef", "chartRef"), {"web/app.yaml": thing("apps/v1", "Deployment", replicas=2)}),
        ({"mc.yaml": config()}, noted("argocd.argoproj.io/sync-wave", "5")),
        (raw_policy("a") | bound("a", "east") | bound("b", "east"), raw_policy("b", severity="high")),
        (sriov_pool(maxUnavailable=1), sriov_pool(maxUnavailable=2, nodeSelector={"a": ""})),
        ({"mc.yaml": config()}, noted("argocd.argoproj.io/hook", "Skip")),
        (NODES_AND_WEB | synced(automated={}), synced(automated={}, retry={"limit": 5})),
        (NODES_AND_WEB | elements("nodes"), elements("nodes", "web")),
        (NODES_AND_WEB | matrix(["east"], ["nodes"]), matrix(["east"], ["nodes", "web"])),
        (NODES_AND_WEB | after_clusters("nodes"), after_clusters("nodes", "web")),
    ],
)
def test_an_edit_that_moves_nothing_for_nodes_passes(repository, before, after):
    repository.change(before, after)
    repository.gate()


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


def test_a_chart_may_have_a_link_to_itself(repository):
    repository.write(CHART | {"chart/templates/a.tpl": "{{ .Files.Get `a` }}"})
    (repository.top / "chart/again").symlink_to(".")
    repository.change({}, {"README.md": "news"})
    repository.gate()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_placement_counts_as_windows_saves_it(repository, encoding):
    repository.change(placed("east"), {})
    for place, status in (("east", 0), ("west", 2)):
        text = yaml.safe_dump(placed(place)["placement.yaml"]).replace("\n", "\r\n")
        (repository.top / "placement.yaml").write_bytes(text.encode(encoding))
        repository.gate(status=status)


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
