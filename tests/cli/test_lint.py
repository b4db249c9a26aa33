"""What `lint` finds, and how it reports it."""

import json
import urllib.parse

import pytest

from rigs.fragments import GENERATED, agent, agent_json, fragment, gzipped, write_folder
from rigs.scratch import Json, file, machine_config, service

SECRET = "hunter2hunter2"
HASH = {"source": "data:,a", "verification": {"hash": "sha256-" + "0" * 64}}

SEVERAL = """\
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: several
  labels: {machineconfiguration.openshift.io/role: worker}
spec:
  kernelType: rt
  extensions:
    - usbguard
    - usbgaurd
  config:
    ignition: {version: 3.2.0}
    storage:
      files:
        - path: /etc/a
          mode: 644
          contents:
            source: https://example.test/a
        - path: etc/b
          contents: {source: "data:,b"}
          mdoe: 0644
    systemd:
      units:
        - name: a.service
          contents: |
            [Service]
            ExecStart
"""


def problems(*configs, options=()):
    return agent_json("lint", "-", *options, input=json.dumps(configs), status=None)["problems"]


def found(*configs, **more):
    return [(problem["rule"], problem["message"]) for problem in problems(*configs, **more)]


def unit(**fields):
    return fragment("a", units=[{"name": "a.service", **fields}])


def with_file(path, content="", **more):
    return fragment("a", files=[file(path, content, **more)])


def with_mount(**fields):
    filesystems = [{"name": "root", "mount": {"device": "/dev/a", **fields}}]
    return fragment("a", config={"ignition": {"version": "2.2.0"}, "storage": {"filesystems": filesystems}})


def test_every_problem_is_reported_once_with_its_line(tmp_path):
    (tmp_path / "a b.yaml").write_text("kind: Namespace\n---\n" + SEVERAL)
    write_folder(tmp_path, fragment("inherits", "infra"))
    wanted = [
        (9, "controller"),
        (12, "controller"),
        (18, "controller"),
        (20, "node"),
        (21, "ignition"),
        (23, "unknown-key"),
        (27, "ignition"),
    ]
    result = agent_json("lint", ".", cwd=tmp_path, status=1)
    assert [(problem["line"], problem["rule"]) for problem in result["problems"]] == wanted
    assert (result["configs"], result["errors"], result["warnings"]) == (2, 6, 1)

    text = agent("lint", ".", cwd=tmp_path, status=1).stdout.splitlines()
    assert text[2].startswith('a b.yaml:18: error: storage.files[].mode (in "/etc/a"): ') and "write 0644" in text[2]
    assert text[-1] == "2 configs: 6 errors, 1 warning"

    sarif = json.loads(agent("lint", ".", "-o", "sarif", cwd=tmp_path, status=1).stdout)
    (run,) = sarif["runs"]
    places = [each["locations"][0]["physicalLocation"] for each in run["results"]]
    assert [(place["region"]["startLine"], each["ruleId"]) for place, each in zip(places, run["results"])] == wanted
    assert sarif["version"] == "2.1.0" and places[0]["artifactLocation"]["uri"] == "a%20b.yaml"
    assert {rule for _, rule in wanted} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_lines_in_json(tmp_path, encoding, newline):
    text = json.dumps(
        {"kind": "List", "items": [fragment("a"), with_file("/etc/a", mode=644) | {"metadata": {"name": "B"}}]},
        indent=1,
    )
    (tmp_path / "a.json").write_text(text, encoding, newline=newline)
    errors = [each for each in agent_json("lint", tmp_path, status=1)["problems"] if each["severity"] == "error"]
    assert [text.splitlines()[each["line"] - 1].strip(" ,") for each in errors] == ['"name": "B"', '"mode": 644']


def test_exit_codes(tmp_path):
    agent("lint", tmp_path, status=2)
    agent("lint", tmp_path / "missing", status=2)
    write_folder(tmp_path, with_file("/etc/a"), {"kind": "KubeletConfig", "metadata": {"name": "only-a-note"}})
    agent("lint", tmp_path, "--strict")
    agent("lint", tmp_path, "--pool", "master", status=2)
    write_folder(tmp_path, with_file("/run/a"))
    agent("lint", tmp_path)
    agent("lint", tmp_path, "--strict", status=1)
    (tmp_path / "b.yaml").write_text("kind: MachineConfig\n\tspec:")
    agent("lint", tmp_path, status=1)


@pytest.mark.parametrize(
    "config, rule, message",
    [
        ({**fragment("a"), "apiVersion": "v1"}, "object", "apiVersion: must be"),
        (fragment("A_b"), "object", "metadata.name"),
        (fragment("a", config={}), "schema", "ignition.version: is required"),
        (fragment("a", fips="yes"), "schema", "expected true or false"),
        (fragment("a", version="3.6.0", files=[]), "controller", "3.6.0 is unknown"),
        (fragment("a", version="2.2.0", users=[{"name": "b"}]), "controller", "no user but core"),
        (fragment("a", version="2.2.0", files=[file("/etc/a")]), "ignition", "filesystem"),
        (fragment("a", version="2.2.0", disks=[{"device": "/a", "partitions": [{"label": "a"}]}]), "controller", "sizeMiB"),
        (with_mount(format="zfs"), "ignition", "format"),
        (with_mount(format="xfs", label="x" * 13), "ignition", "longer than 12"),
        (fragment("a", config={"ignition": {"version": "3.2.0"}, "kernelArguments": ["a"]}), "unknown-key", "3.3.0"),
        (with_file("/etc/a", "x" * 1_600_000), "controller", "etcd takes"),
        (fragment("a", files=[{"path": "/etc/a"}]), "ignition", "needs a source"),
        (with_file("/etc/a", contents=HASH), "node", "does not match"),
        (with_file("/etc/a", append=[{"source": "data:,a"}]), "node", "includes append"),
        (with_file("/etc/a", contents={"source": "data:,a", "compression": "gzip"}), "node", "gzip"),
        (with_file("/run/machine-config-daemon-force"), "node", "cannot create"),
        (with_file("/var/lib/mcd-agent/a"), "node", "reserved"),
        (with_file("/etc/mcd-agent/config.toml", "["), "node", "config.toml"),
        (fragment("a", kernelArguments=["a;b"]), "node", "a;b"),
        (fragment("a", kernelArguments=['a="b']), "node", "unclosed quote"),
        (fragment("a", kernelArguments=["a" * 2000]), "node", "has room for"),
        (with_file("/etc/containers/registries.conf", "\n[[registry]\n"), "content", "at its line 2, so CRI-O"),
        (with_file("/etc/containers/registries.conf.d/a.conf", "[[registry]]\n"), "content", "no location"),
        (with_file("/etc/crio/crio.conf.d/99-a", "a = b"), "content", "not valid TOML"),
        (with_file("/etc/containers/policy.json", '{"default": [{}]} // no'), "content", "not valid JSON"),
        (with_file("/etc/containers/policy.json", "{}"), "content", 'lacks the list "default"'),
        (with_file("/etc/kubernetes/kubelet.conf", "maxPods: 3"), "content", "KubeletConfiguration"),
        (with_file("/usr/bin/a"), "content", "read-only"),
        (with_file("/var/run/a"), "no-effect", "a reboot loses it"),
        (with_file("/etc/sysctl.d/99-a"), "no-effect", "ends in .conf"),
        (with_file("/etc/sudoers.d/a.conf"), "no-effect", "sudo skips"),
        (with_file("/usr/local/bin/a", "#!/bin/sh\n"), "no-effect", "nobody may run"),
        (unit(dropins=[{"name": "a.conf"}]), "no-effect", "stays in force"),
        (unit(enabled=True, contents="[Service]\nExecStart=a\n"), "no-effect", "no [Install]"),
        (unit(mask=True, contents=service()), "no-effect", "is masked"),
        (with_file("/etc/a", mode=444), "suspect", "decimal 444"),
        (with_file("/etc/${NAME}"), "suspect", "placeholder"),
        (fragment("a", None, fips=False), "passed-over", "no pool selects it"),
        (fragment("a", directories=[{"path": "/etc/d"}]), "note", "only at installation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_problem(config, rule, message):
    all_found = found(config)
    assert [text for name, text in all_found if name == rule and message in text], all_found
    assert {name for name, _ in all_found} - {"note", "no-effect"} <= {rule}


def test_sound_configs_have_no_problems():
    contents = {
        "/etc/containers/registries.conf": '# é\n[[registry]]\nlocation = "a.test"\n',
        "/etc/crio/crio.conf.d/99-a": "[crio.runtime]\npids_limit = 1\n",
        "/etc/containers/policy.json": '{"default": [{"type": "reject"}]}',
        "/etc/kubernetes/kubelet.conf": "kind: KubeletConfiguration\n",
    }
    units = [{"name": "a.service", "enabled": True, "contents": service(command="podman --format {{.Id}} ${A}")}]
    files = [file(path, text) for path, text in contents.items()]
    first = fragment("a", files=files, units=units, kernelArguments=["$tuned_params"], extensions=["usbguard"])
    masking = fragment("b", files=files[:1], units=[{"name": "a.service", "mask": True}])
    other_pool = fragment("c", "master", files=[file("/etc/crio/crio.conf.d/99-a", "")])
    assert found(first, masking, other_pool) == []


def test_problems_that_show_only_in_the_merge_are_laid_at_a_file(tmp_path):
    first = fragment(
        "1", files=[file("/etc/a", "1", user={"id": 1}), gzipped("/etc/z", "z"), file("/etc/systemd/system/a.service")]
    )
    second = fragment("2", files=[file("/etc/a", "2", user={"name": "b"}), {"path": "/etc/z", "mode": 0o600}])
    third = fragment("3", units=[{"name": "a.service", "contents": service()}])
    result = agent_json("lint", ".", cwd=write_folder(tmp_path, first, second, third), status=1)["problems"]
    assert [(each["file"], each["rule"]) for each in result] == [
        ("1.yaml", "ignition"),
        ("2.yaml", "override"),
        ("2.yaml", "ignition"),
        ("2.yaml", "content"),
    ]
    assert result[1]["message"] == 'overrides the contents of "/etc/a" that 1 sets at 1.yaml:16'


def test_with_a_base_what_cannot_change_is_an_error_and_the_bases_own_flaws_are_not(tmp_path):
    disks = [{"device": "/dev/sdb"}]
    base = machine_config("rendered-worker-1", files=[file("/run/a", contents=HASH)], directories=[{"path": "/etc/d"}])
    (tmp_path / "base").write_text(json.dumps(base))
    options = ["--base", tmp_path / "base"]
    assert found(fragment("a", directories=[{"path": "/etc/d"}], files=[file("/etc/a")]), options=options) == []
    changes: list[Json] = [
        {"directories": [{"path": "/etc/e"}]},
        {"links": [{"path": "/etc/l", "target": "a"}]},
        {"users": [{"name": "second"}]},
        {"users": [{"name": "core", "shell": "/bin/sh"}]},
        {"groups": [{"name": "g"}]},
        {"disks": disks},
        {"fips": True},
    ]
    for parts in changes:
        write_folder(tmp_path / "mcs", fragment("a", **parts), fragment("z", kernelArguments=["innocent"]))
        (problem,) = agent_json("lint", "mcs", *options, cwd=tmp_path, status=1)["problems"]
        assert (problem["rule"], problem["file"]) == ("reconcile", "mcs/a.yaml") and problem["line"]
    allowing = {"kind": "MachineConfiguration", "spec": {"irreconcilableValidationOverrides": {"storage": ["Disks"]}}}
    assert found(fragment("a", disks=disks), allowing, options=options) == []


def test_what_openshift_generates_is_not_warned_of():
    generated = unit(dropins=[{"name": "10-mco-default-env.conf"}])
    generated["metadata"]["annotations"] = {GENERATED: "1"}
    assert found(generated) == []


def test_no_message_holds_a_secret(tmp_path):
    quoted = urllib.parse.quote(f'password = "{SECRET}')
    paths = ["/etc/containers/registries.conf", "/etc/containers/policy.json", "/etc/mcd-agent/disruption-policy.yaml"]
    sources = [
        f"data:,{SECRET} ",
        f"https://a:{SECRET}@b.test",
        f"{SECRET}:a",
        f"data:;base64,{SECRET}",
        f"data:{SECRET}",
    ]
    files = [{"path": f"/etc/{number}", "contents": {"source": source}} for number, source in enumerate(sources)]
    files += [{"path": path, "contents": {"source": "data:," + quoted}} for path in paths]
    files += [file("/etc/kubernetes/kubelet.conf", f"{SECRET}: 1\n{SECRET}: 2\n")]
    users = [{"name": "core", "passwordHash": f"{SECRET}:{{{{", "sshAuthorizedKeys": [SECRET, SECRET]}]
    units = [{"name": "a.service", "contents": f"[Service] {SECRET}", f"Environment=PASSWORD={SECRET}": "b"}]
    write_folder(tmp_path, fragment("a", files=files, users=users, units=units))
    write_folder(tmp_path, fragment("b", users=[{"name": "core", "passwordHash": SECRET + ":"}]))
    (tmp_path / "c.yaml").write_text(f"kind: MachineConfig\nTOKEN={SECRET}: 1\nTOKEN={SECRET}: 2\n")
    assert len(agent_json("lint", tmp_path, status=1)["problems"]) >= 15
    for command in (["lint"], ["lint", "-o", "sarif"], ["render", "--pool", "worker"], ["diff", tmp_path]):
        done = agent(*command, tmp_path, status=None)
        assert done.returncode != 0 and "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "version, storage, status, words",
    [
        ("2.0.0", {"links": [{"filesystem": "root", "path": "/a", "target": "b"}]}, 0, "needs Ignition 2.1.0"),
        ("2.1.0", {"files": [{"filesystem": "root", "path": "/a", "append": True}]}, 0, "needs Ignition 2.2.0"),
        ("2.2.0", {"files": [{"filesystem": "root", "path": "/a", "append": True, "overwrite": True}]}, 1, "beside"),
        ("2.0.0", {"files": [{"filesystem": "root", "path": "/a", "contents": {"source": "tftp://a/b"}}]}, 1, "scheme"),
        ("2.2.0", {"files": [{"filesystem": "root", "path": "/a", "mode": mode} for mode in (644, 420)]}, 1, "0777"),
    ],
)
def test_each_spec_2_is_read_as_the_render_controller_reads_it(version, storage, status, words):
    config = fragment("a")
    config["spec"]["config"] = {"ignition": {"version": version}, "storage": storage}
    assert words in agent("lint", "-", input=json.dumps(config), status=status).stdout
