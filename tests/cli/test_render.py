"""`render`: the merge, the choice of a pool's configs, and folders as people keep them."""

import json
import os
import random

import pytest
import yaml

from rigs.fragments import GENERATED, ROLE, agent, agent_json, fragment, gzipped, random_fragment, write_folder
from rigs.scratch import Json, file, machine_config, service

A = fragment("50-a", files=[file("/etc/a", "a")])


def render(*configs, pool="worker", status=0):
    done = agent("render", "-", "--pool", pool, "-o", "json", input=json.dumps(configs), status=status)
    return json.loads(done.stdout)["spec"] if status == 0 else done.stderr


def storage(*configs, **more):
    return render(*configs, **more)["config"]["storage"]


def arguments(*configs, pool):
    return render(*configs, pool=pool)["kernelArguments"]


def pool_object(name, selector):
    return {"kind": "MachineConfigPool", "metadata": {"name": name}, "spec": {"machineConfigSelector": selector}}


def test_entries_are_merged_field_by_field_in_the_order_of_the_names():
    unit: Json = {"name": "a.service", "contents": service(), "dropins": [{"name": "a.conf", "contents": "#1\n"}]}
    core = {"name": "core", "sshAuthorizedKeys": ["one", "two"]}
    first = fragment("10-z", files=[file("/etc/a", "a", 0o600, user={"id": 7})], units=[unit], users=[core])
    second = fragment(
        "9-a",
        files=[file("/etc/0", "0"), {"path": "/etc/a", "mode": 0o755}],
        units=[{"name": "a.service", "enabled": False, "dropins": [{"name": "b.conf"}]}],
        users=[{"name": "core", "sshAuthorizedKeys": ["three", "one"]}],
    )
    assert render(second, first)["config"] == {
        "ignition": {"version": "3.5.0"},
        "passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["one", "two", "three"]}]},
        "storage": {
            "files": [file("/etc/a", "a", 0o755, user={"id": 7}, overwrite=True), file("/etc/0", "0", overwrite=True)]
        },
        "systemd": {"units": [{**unit, "enabled": False, "dropins": [*unit["dropins"], {"name": "b.conf"}]}]},
    }


def test_a_link_takes_the_place_of_a_file_and_nothing_of_the_file_comes_back():
    link = fragment("60-b", links=[{"path": "/etc/a", "target": "b"}])
    assert storage(A, link) == {"links": [{"path": "/etc/a", "target": "b"}]}
    again: Json = {"path": "/etc/a", "contents": {"source": "data:,c"}}
    assert storage(A, link, fragment("70-c", files=[again])) == {"files": [{**again, "overwrite": True}]}


def test_compression_does_not_outlive_its_contents():
    assert storage(fragment("00", files=[gzipped("/etc/a", "z")]), A)["files"] == [file("/etc/a", "a", overwrite=True)]


def test_the_os_fields_follow_the_controllers_rules():
    generated = fragment("99-generated", osImageURL="default")
    generated["metadata"]["annotations"] = {GENERATED: "1"}
    first = fragment(
        "1", kernelArguments=["a", "b"], extensions=["usbguard"], kernelType="realtime", fips=True, osImageURL="own"
    )
    second = fragment("2", kernelArguments=["a"], extensions=["usbguard"], kernelType="default", fips=False)
    assert render(first, second, generated) == {
        "config": {"ignition": {"version": "3.5.0"}},
        "kernelArguments": ["a", "b", "a"],
        "extensions": ["usbguard", "usbguard"],
        "kernelType": "realtime",
        "fips": True,
        "osImageURL": "own",
        "baseOSExtensionsContainerImage": "",
    }
    assert render(generated)["osImageURL"] == "default"
    assert "kernel-devel" in render(first, fragment("2", extensions=["kernel-devel"]), status=2)


def test_spec_2_is_translated():
    old = fragment(
        "old",
        version="2.2.0",
        files=[
            file("/etc/a", "1", filesystem="root"),
            file("/etc//b/", "2", filesystem="root"),
            file("/etc/a", "3", filesystem="root"),
        ],
        units=[
            {
                "name": "a.service",
                "dropins": [{"name": "a.conf", "contents": "#1"}, {"name": "b.conf", "contents": "#2"}],
            },
            {"name": "a.service", "enable": True, "mask": False, "dropins": [{"name": "b.conf", "contents": ""}]},
        ],
        users=[{"name": "core", "sshAuthorizedKeys": ["one", "two"]}, {"name": "core", "sshAuthorizedKeys": ["two"]}],
    )
    config = render(old)["config"]
    assert config["storage"]["files"] == [file("/etc/a", "3", overwrite=True), file("/etc/b", "2", overwrite=True)]
    dropins = [{"name": "b.conf"}, {"name": "a.conf", "contents": "#1"}]
    assert config["systemd"]["units"] == [{"name": "a.service", "enabled": True, "dropins": dropins}]
    assert config["passwd"]["users"] == [{"name": "core", "sshAuthorizedKeys": ["two", "one"]}]


def test_keys_count_as_they_do_for_ignition():
    config = fragment("a", files=[{"Path": "/etc/a", "contents": {"SOURCE": "data:,a"}, "mode": 0o644}])
    config["spec"]["config"]["kernelArguments"] = {"shouldExist": ["needs 3.3"]}
    assert render(config)["config"] == render(A)["config"]


def test_a_custom_pool_overrides_the_workers_whatever_the_names():
    configs = [
        fragment(name, role, kernelArguments=[role])
        for name, role in (("1", "infra"), ("2", "worker"), ("3", "master"))
    ]
    assert arguments(*configs, pool="infra") == ["worker", "infra"]
    assert arguments(*configs, pool="worker") == ["worker"]
    assert arguments(*configs, pool="master") == ["master"]
    assert "the inputs name worker" in render(configs[1], pool="master", status=2)


def test_a_pool_among_the_inputs_selects_by_its_own_selector():
    configs = [fragment(role, role, kernelArguments=[role]) for role in ("infra", "master", "worker")]
    configs[1]["metadata"]["labels"]["extra"] = "yes"

    def selected(selector):
        return arguments(*configs, pool_object("infra", selector), pool="infra")

    assert selected({"matchLabels": {ROLE: "infra"}}) == ["infra"]
    assert selected({"matchExpressions": [{"key": ROLE, "operator": "NotIn", "values": ["worker"]}]}) == [
        "infra",
        "master",
    ]
    assert selected({"matchExpressions": [{"key": "extra", "operator": "Exists"}]}) == ["master"]
    assert selected({"matchExpressions": [{"key": "extra", "operator": "DoesNotExist"}]}) == ["worker", "infra"]
    assert selected(None) == ["worker", "infra"], "a manifest that only pauses a pool has no selector"


def test_another_pools_error_does_not_count_but_an_unreadable_role_does():
    assert storage(A, fragment("b", "master", kernelType="rt")) == storage(A)
    assert "fill the template in first" in render(A, fragment("b", "${ROLE}"), status=2)


def test_what_only_a_node_refuses_is_rendered_with_a_warning():
    remote = fragment("a", files=[{"path": "/etc/a", "contents": {"source": "https://example.test/a"}}])
    assert "a node would refuse this" in agent("render", "-", "--pool", "worker", input=json.dumps(remote)).stderr


def test_yaml_and_json_say_the_same_and_the_result_is_a_config(root):
    texts = [
        "yes",
        "0644",
        "1e3",
        "2001-01-01",
        "1:20",
        "~",
        " a",
        "a: b",
        "a\n",
        " a\n\n",
        "a\r\nb",
        "é\u2028\t\x1b",
        "",
    ]
    config = fragment(
        "a", units=[{"name": f"u{n}.service", "contents": t} for n, t in enumerate(texts)], files=[file("/etc/a", "a")]
    )
    as_json = agent_json("render", "-", "--pool", "worker", input=json.dumps(config))
    as_yaml = agent("render", "-", "--pool", "worker", input=json.dumps(config)).stdout
    assert yaml.safe_load(as_yaml) == as_json and as_yaml.isascii()
    assert root.apply(as_yaml)["config"] == as_json["metadata"]["name"] and root.findings(as_json) == []


def test_the_order_and_the_packaging_of_the_inputs_do_not_matter(tmp_path):
    chance = random.Random(1)
    compared = 0
    for number in range(8):
        configs = [random_fragment(chance, f"c{n}", chance.choice(["worker", "infra"])) for n in range(5)]
        whole = agent("render", write_folder(tmp_path / str(number), *configs), "--pool", "infra", status=None)
        chance.shuffle(configs)
        text = yaml.safe_dump_all([configs[0], {"kind": "List", "items": configs[1:3]}, None, configs[3:]])
        assert agent("render", "-", "--pool", "infra", input=text, status=whole.returncode).stdout == whole.stdout
        compared += whole.returncode == 0
    assert compared >= 3


def test_a_folder_as_people_keep_it(tmp_path):
    folder = write_folder(tmp_path / "mcs", A)
    write_folder(folder / "deep/er", fragment("60-b", kernelArguments=["b"]))
    write_folder(folder / ".git", fragment("70-hidden", kernelArguments=["hidden"]))
    write_folder(tmp_path / "elsewhere", fragment("80-c", kernelArguments=["c"]))
    (folder / "linked").symlink_to("../elsewhere")
    (folder / "loop").symlink_to(".")
    (folder / "same.yaml").symlink_to("50-a.yaml")
    (folder / "dangling").symlink_to("nowhere")
    (folder / "README.md").write_text("# MachineConfigs: all of them\n")
    (folder / "empty.yaml").touch()
    (folder / "values.yaml").write_text("- one\n- replicas: 3\n")
    (folder / "50-a.bu").write_text("variant: openshift\nmetadata: {name: 50-a}\n")
    (folder / "namespace.yaml").write_text("kind: Namespace\n")
    done = agent("render", folder, folder / "50-a.yaml", "--pool", "worker")
    assert yaml.safe_load(done.stdout)["spec"]["kernelArguments"] == ["b", "c"] and done.stderr == ""


@pytest.mark.parametrize(
    "name, text, status, message",
    [
        ("b.bu", "variant: openshift\nmetadata: {name: b}\n", 2, "b.bu"),
        ("b.yaml.j2", "kind: MachineConfig\n", 0, "b.yaml.j2: is a template"),
        ("b.ign", '{"ignition": {"version": "3.2.0"}}', 0, "b.ign:1: is a bare Ignition config"),
        ("kustomization.yaml", "resources: [50-a.yaml, ../base]\n", 2, "kustomize cannot build it"),
        ("k.yaml", "kind: KubeletConfig\nmetadata: {name: pods}\n", 0, 'KubeletConfig "pods" is passed over, but'),
        ("t.yaml", "kind: SyncSet\nobjects: [{kind: MachineConfig, spec: {}}]\n", 0, "wraps an object that can"),
        ("ci.yaml", "a: !vault b\n", 0, "ci.yaml:1: is not counted"),
        ("b.yaml", json.dumps(fragment("b", None)), 0, "no pool selects it"),
        ("b.yaml", "kind: MachineConfig\nmetadata:\n  name: {{ .name }}\n", 2, "line 3 has a template's placeholder"),
        ("b.yaml", "kind: MachineConfig\nspec: {}\nspec: {}\n", 2, 'b.yaml:3: duplicate key "spec"'),
        ("b.yaml", json.dumps(A), 2, 'the name "50-a" is also used at'),
        ("b.yaml", json.dumps({**A, "kind": "Machineconfig"}), 2, "should be MachineConfig"),
    ],
)
def test_what_is_not_counted_is_named(tmp_path, name, text, status, message):
    (write_folder(tmp_path, A) / name).write_text(text)
    assert message in agent("render", tmp_path, "--pool", "worker", status=status).stderr


def test_what_cannot_be_read_is_an_error_and_never_a_wait(tmp_path):
    def error():
        return agent("render", tmp_path, "--pool", "worker", status=2).stderr

    assert "found no MachineConfig" in error()
    write_folder(tmp_path, A)
    (tmp_path / "b.yaml").symlink_to("nowhere")
    assert "cannot follow the link" in error()
    os.mkfifo(tmp_path / "nowhere")
    assert "b.yaml: is a device, FIFO or socket" in error()


def test_the_limits_hold_for_all_the_files_together(tmp_path):
    def error(folder):
        return agent("render", tmp_path / folder, "--pool", "worker", status=2).stderr

    write_folder(tmp_path.joinpath("deep", *"d" * 32), A)
    assert "limit of 32 levels" in error("deep")
    for folder, count, size in (("many", 10_001, 0), ("large", 2, 33 << 20)):
        (tmp_path / folder).mkdir()
        for number in range(count):
            with open(tmp_path / folder / f"{number}.yaml", "w") as made:
                made.truncate(size)
    assert "limit of 10000 files" in error("many") and "bytes in all files" in error("large")
    (tmp_path / "aliases").mkdir()
    for name in "ab":
        (tmp_path / f"aliases/{name}.yaml").write_text(f"- &a {'x' * 65536}\n" + "- *a\n" * 600)
    assert "b.yaml: with the files before it, expands to more than 64 MiB" in error("aliases")


def test_a_rendered_config_among_the_inputs_is_no_part_of_a_pool():
    assert storage(A, machine_config("rendered-worker-1", files=[file("/etc/old")])) == storage(A)
