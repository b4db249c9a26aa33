"""What the gate makes of each kind of object that changes nodes."""

import json

import pytest
import yaml

from rigs.gitops import (
    CONFIG,
    MASTERS,
    MCO,
    NODE_BASE,
    OVERLAYS,
    PAUSED,
    REBOOT,
    acm_policy,
    beneath,
    config,
    in_settings,
    kubelet,
    listing,
    mirrors,
    placed,
    policy,
    pool,
    template,
    thing,
    tuned,
)


def profile(**annotations):
    made = thing("performance.openshift.io/v2", "PerformanceProfile", nodeSelector={"node-role.kubernetes.io/rt": ""})
    made["metadata"]["annotations"] = annotations
    return made


def cloud(text):
    return in_settings(thing("v1", "ConfigMap", "cloud-provider-config") | {"data": {"config": text}})


BOTH = ("master", "worker")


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


@pytest.mark.parametrize(("kind", "name"), [("SealedSecret", "pull-secret"), ("ExternalSecret", "registries")])
def test_what_makes_the_pull_secret_changes_it(repository, kind, name):
    made = [
        in_settings(thing("a.example.com/v1", kind, name, target={"name": "pull-secret"}, data=each)) for each in "ab"
    ]
    repository.change({"it.yaml": made[0]}, {"it.yaml": made[1]})
    assert "changed /var/lib/kubelet/config.json" in repository.gate()


def test_a_pool_that_no_file_names_is_refused(repository):
    repository.change(OVERLAYS, {"base/mc.yaml": config("b")})
    repository.gate("--pool=wroker", status=2)


def test_a_ca_bundle_counts_when_the_overlay_gives_it_its_namespace(repository):
    bundles = [
        {"ca.yaml": thing("v1", "ConfigMap", "user-ca-bundle") | {"data": {"ca-bundle.crt": text}}} for text in "ab"
    ]
    repository.change(bundles[0] | listing("ca.yaml", namespace="openshift-config"), bundles[1])
    assert set(repository.needs(status=0)) == {"master", "worker"}


def test_a_named_pool_counts_though_another_overlay_has_it(repository):
    pools = beneath("pools", {"p.yaml": pool("worker", "gpu")} | listing("p.yaml"))
    repository.change(NODE_BASE | pools | {"nodes/mc.yaml": config(role="gpu")}, {"nodes/mc.yaml": config("b", "gpu")})
    repository.gate("--pool=infra", status=1)


def test_to_pause_a_pool_or_unbind_a_policy_changes_no_node(repository):
    repository.change(placed("east") | {"p.yaml": pool("worker")}, {"binding.yaml": None, "p.yaml": PAUSED})
    repository.gate()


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


def test_a_policy_that_only_checks_for_fips_changes_nothing(repository):
    check = thing(MCO, "MachineConfig", "99-worker-fips", fips=True)
    repository.change({"own.yaml": config()}, {"check.yaml": acm_policy(check, "inform")})
    repository.gate()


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
