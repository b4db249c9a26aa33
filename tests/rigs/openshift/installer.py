"""What OpenShift's installer and the other operators have made before the machine-config operator starts."""

import json

from rigs import kube
from rigs.kube import NAMESPACE, PREFIX
from rigs.pools.objects import Json

CONFIG = "config.openshift.io/v1"
NAMESPACES = "openshift-config openshift-config-managed openshift-machine-api openshift-kube-apiserver-operator".split()


def resource(api: str, kind: str, name: str, namespace: str = "", **fields: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def pull_secret(password: str) -> Json:
    auths = json.dumps({"auths": {"registry.example.com": {"auth": kube.encoded(f"stage:{password}")}}})
    data = {".dockerconfigjson": kube.encoded(auths)}
    return resource("v1", "Secret", "pull-secret", "openshift-config", type="kubernetes.io/dockerconfigjson", data=data)


def bundle(name: str, namespace: str, pem: str) -> Json:
    return resource("v1", "ConfigMap", name, namespace, data={"ca-bundle.crt": pem})


INFRASTRUCTURE = {
    "controlPlaneTopology": "HighlyAvailable",
    "infrastructureTopology": "HighlyAvailable",
    "apiServerURL": "https://api.stage.example.com:6443",
    "apiServerInternalURI": "https://api-int.stage.example.com:6443",
    "infrastructureName": "stage-0aaaa",
    "platform": "None",
    "platformStatus": {"type": "None"},
}


def first_objects(server_ca: str, client_ca: str, feature_set: str) -> list[Json]:
    network = {"networkType": "OVNKubernetes", "serviceNetwork": ["172.30.0.0/16"]}
    gates = {} if feature_set == "Default" else {"featureSet": feature_set}
    objects = [resource("v1", "Namespace", name) for name in NAMESPACES]
    objects += [resource(CONFIG, kind, "cluster", spec={}) for kind in "APIServer Image Node Proxy Scheduler".split()]
    objects += [
        resource(CONFIG, "Infrastructure", "cluster", spec={"platformSpec": {"type": "None"}}),
        resource(CONFIG, "Network", "cluster", spec=network),
        resource(CONFIG, "DNS", "cluster", spec={"baseDomain": "stage.example.com"}),
        resource(CONFIG, "FeatureGate", "cluster", spec=gates),
        resource(CONFIG, "ClusterVersion", "version", spec={"clusterID": "00000000-0000-4000-8000-000000000000"}),
        resource("v1", "ConfigMap", "root-ca", "kube-system", data={"ca.crt": server_ca}),
        resource("v1", "ConfigMap", "bootstrap", "kube-system", data={"status": "complete"}),
        resource("v1", "ConfigMap", "coreos-bootimages", NAMESPACE, data={"stream": "{}"}),
        bundle("initial-kube-apiserver-server-ca", "openshift-config", client_ca),
        bundle("kube-apiserver-client-ca", "openshift-config-managed", client_ca),
        bundle("kube-apiserver-server-ca", "openshift-config-managed", server_ca),
        pull_secret("first"),
    ]
    users = [{"name": "core", "sshAuthorizedKeys": ["ssh-ed25519 AAAA stage"]}]
    for role in ("master", "worker"):
        spec = {"config": {"ignition": {"version": "3.4.0"}, "passwd": {"users": users}}}
        objects.append(resource(PREFIX + "v1", "MachineConfig", f"99-{role}-ssh", spec=spec))
        objects[-1]["metadata"]["labels"] = {PREFIX + "role": role}
    return objects
