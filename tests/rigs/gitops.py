"""Objects and files such as people keep in a GitOps repository."""

import json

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


def tuned(data, **more):
    recommend = [{"machineConfigLabels": {ROLE: "master"}, "priority": 1, "profile": "p", **more}]
    return thing("tuned.openshift.io/v1", "Tuned", "t", profile=[{"name": "p", "data": data}], recommend=recommend)


def in_settings(made):
    return made | {"metadata": made["metadata"] | {"namespace": "openshift-config"}}


def policy(service="chronyd.service", name="cluster"):
    rule = {"path": CHRONY, "actions": [{"type": "Restart", "restart": {"serviceName": service}}]}
    return thing("operator.openshift.io/v1", "MachineConfiguration", name, nodeDisruptionPolicy={"files": [rule]})


REBOOT = ["drain", "reboot"]


def kubelet(pods, selector=MASTERS):
    return thing(MCO, "KubeletConfig", "k", machineConfigPoolSelector=selector, kubeletConfig={"maxPods": pods})


CHART = {"chart/Chart.yaml": "name: c\n", "chart/templates/mc.yaml": "kind: MachineConfig\nspec: {{ .Values.spec }}\n"}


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


def version(number):
    return {"v.yaml": thing(CONFIG, "ClusterVersion", desiredUpdate={"version": number})}


def elsewhere(revision, **source):
    source |= {"repoURL": "https://git.invalid/other", "targetRevision": revision}
    return {"other.yaml": thing("argoproj.io/v1alpha1", "Application", source=source)}


PAUSED = pool("worker")
PAUSED["spec"]["paused"] = True
NODES_AND_WEB = {"nodes/mc.yaml": config(), "web/app.yaml": thing("apps/v1", "Deployment")}
GENERATOR = {"kind": "PolicyGenerator", "policies": [{"name": "p", "manifests": [{"path": "nodes"}]}]}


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


def flux(path, cluster="east"):
    made = {"path": path, "sourceRef": {"name": "own"}, "kubeConfig": {"secretRef": {"name": cluster}}}
    return {"flux.yaml": thing("kustomize.toolkit.fluxcd.io/v1", "Kustomization", **made)}


HUB, WEST = in_space(placed("east")), ("/spec/clusterSets/-", "west")
APP, WEB_APP = application("nodes", file="app.yaml"), application("web", file="app.yaml")
REMOTE = "https://git.invalid/base"
NODE_CHART = CHART | {"chart/values.yaml": "spec: a\n"}
WRAPPER = {"east/Chart.yaml": {"name": "east", "dependencies": [{"name": "c", "repository": "file://../chart"}]}}


def application_set(path, **generator):
    template = {"spec": {"source": {"path": path}, "destination": {"name": "{{name}}"}}}
    return {"set.yaml": thing("argoproj.io/v1alpha1", "ApplicationSet", generators=[generator], template=template)}


def elements(*folders):
    return application_set("{{folder}}", list={"elements": [{"name": "east", "folder": each} for each in folders]})


def patch_file(base, content, **target):
    return over(base, patches=[{"path": "patch.yaml"} | ({"target": target} if target else {})]) | {
        "hub/patch.yaml": content
    }


def policy_patch(**spec):
    return patch_file({"p.yaml": acm_policy(config(), "inform")}, acm_policy(None) | {"spec": spec})


NODE_BASE = {"nodes/mc.yaml": config()} | listing("mc.yaml", folder="nodes")
FAR_CHART = elsewhere("v1", chart="theirs", helm={"valueFiles": ["values.yaml", "$own/sites/{{name}}.yaml"]})


def component(value, kind="MachineConfig"):
    patches = [operation("/spec/kernelArguments", [value], kind=kind)]
    return {"more/kustomization.yaml": {"kind": "Component", "patches": patches}}


def listed(files, is_built):
    return files | (listing(*files) if is_built else {})


def with_spec(name, **spec):
    made = thing(MCO, "MachineConfig", name, **spec)
    made["metadata"]["labels"] = {ROLE: "worker"}
    return made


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
