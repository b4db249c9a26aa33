"""How the processor time of each command grows with its input."""

import base64
import itertools
import json
import random
import resource
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Callable, Optional, Union

import workload
from measuring import cells, heading
from rigs.fragments import agent, write_folder
from rigs.kube import NODES, PREFIX, session_cluster
from rigs.scratch import TRAIL, Json, Scratch, file, machine_config

SIZES = (1, 10, 100)
SECRET_BYTES = 300 << 10
EMPTY = machine_config("rendered-master-empty")
POOL_NUMBERS = itertools.count()

# Runs the agent, and notes its time under a row's name.
Timed = Callable[..., None]
Run = Callable[..., object]


def saved(root: Scratch, config: Json) -> Path:
    return root.write(f"/{config['metadata']['name']}.json", json.dumps(config))


def whole_config(root: Scratch, size: int, timed: Timed) -> None:
    config = workload.generated(size)
    first, second = saved(root, config), saved(root, workload.variant(config, 1))
    timed("First `apply`", "apply", "--config", first)
    timed("`apply` with nothing to change", "apply")
    timed("`--once`", "--once")
    timed("`plan`", "plan", "--config", second, status=1)
    timed("`diff`", "diff", first, second, status=1)
    timed("`show`", "show", "/etc/bench/0/0.conf")
    timed("`apply` of one change", "apply", "--config", second)
    timed("`rollback`", "rollback")
    timed("`recover`", "recover")
    timed("`status`", "status", status=None)
    for unit in config["spec"]["config"]["systemd"]["units"]:
        root.write(f"/etc/systemd/system/{unit['name']}", "[Service]\nExecStart=/bin/false\n")
    timed("`--once --diff`, every unit drifted", "--once", "--diff", status=1)
    timed("`doctor`, every unit drifted", "doctor", status=1)
    timed("`repair`, every unit drifted", "repair")
    timed("`log --diff`, every unit's edit kept", "log", "--diff")
    timed("`apply` that removes it all", "apply", "--force", "--config", saved(root, EMPTY))


def provisioning(root: Scratch, size: int, timed: Timed) -> None:
    config = saved(root, workload.generated(size))
    mount = ["--root-mount", root.root]
    timed("`start --once-from`", "start", *mount, "--once-from", config, "--skip-reboot", run=agent)
    first_boot = ["firstboot-complete-machineconfig", *mount, "--machineconfig-file", f"/{config.name}"]
    timed("`firstboot-complete-machineconfig`", *first_boot, run=agent)


def fragments(root: Scratch, size: int, timed: Timed) -> None:
    folder = write_folder(root.path("/fragments"), *workload.fragments(20 * size))
    timed("`render`", "render", folder, "--pool", "worker", run=agent)
    timed("`lint`", "lint", folder, run=agent)


def degraded_pool(root: Scratch, size: int, timed: Timed) -> None:
    cluster, name = session_cluster(), f"growth-{next(POOL_NUMBERS)}"
    spec = {"nodeSelector": {"matchLabels": {name: ""}}, "configuration": {"name": "new"}}
    cluster.create({"apiVersion": PREFIX + "v1", "kind": "MachineConfigPool", "metadata": {"name": name}, "spec": spec})
    stuck = {"currentConfig": "old", "desiredConfig": "new", "state": "Degraded"}
    nodes = [cluster.add_node({**stuck, "reason": f"reason {number}"}) for number in range(5 * size)]
    for node in nodes:
        cluster.patch(f"{NODES}/{node}", {"metadata": {"labels": {name: ""}}})
    kubeconfig = root.write("/kubeconfig", cluster.admin_kubeconfig())
    timed("`pool`, every node Degraded", "pool", name, "--kubeconfig", kubeconfig, status=1, run=agent)
    for node in nodes:
        cluster.delete(f"{NODES}/{node}")


def one_directory(root: Scratch, size: int, timed: Timed) -> None:
    root.apply(machine_config("wide", [file(f"/etc/wide/{number}") for number in range(50 * size)]))
    timed("`apply` that empties one directory", "apply", "--config", saved(root, EMPTY))


def deep_path(root: Scratch, size: int, timed: Timed) -> None:
    deep = machine_config("deep", [file("/etc" + "/d" * 5 * size + "/file")])
    timed("`apply` that makes a deep path", "apply", "--config", saved(root, deep))
    timed("`apply` that removes a deep path", "apply", "--config", saved(root, EMPTY))


def secret_files(root: Scratch, size: int, timed: Timed) -> None:
    paths = [f"/etc/keys/{number}.key" for number in range(size)]
    root.apply(machine_config("keys", [file(path, "", 0o600) for path in paths]))
    for number, path in enumerate(paths):
        root.write(path, base64.encodebytes(random.Random(number).randbytes(SECRET_BYTES)), 0o600)
    root.write("/var/log/pods/x_mcd-agent-abcde_1/mcd-agent/0.log", "an ordinary line of the log\n" * 1000)
    bundle = ["--with-contents", "--bundle", root.path("/bundle.tar.gz")]
    timed("`doctor --bundle --with-contents`, with secret files", "doctor", *bundle, status=1)


def long_trail(root: Scratch, size: int, timed: Timed) -> None:
    """At 100x the trail is nearly full."""
    root.apply(EMPTY)
    entry = {"format": 1, "time": 1700000000, "by": "daemon", "kind": "drift", "outcome": "found", "config": "a"}
    lines = (json.dumps({**entry, "reason": f"/etc/bench/{number}.conf is missing"}) + "\n" for number in range(25 * size))
    root.write(TRAIL, "".join(lines), 0o600)
    timed("`log`", "log")


SCENARIOS = (whole_config, provisioning, fragments, degraded_pool, one_directory, deep_path, secret_files, long_trail)


def processor_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1000


def run_growth(storage: Path, runs: int) -> None:
    samples: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for scenario in SCENARIOS:
        for size in SIZES * runs:
            with Scratch(Path(tempfile.mkdtemp(dir=storage))) as root:

                def timed(name: str, *argv: Union[str, Path], status: Optional[int] = 0, run: Run = root.run) -> None:
                    before = processor_ms()
                    run(*argv, status=status)
                    samples[name][size].append(processor_ms() - before)

                scenario(root, size, timed)

    heading("Processor time", *(f"{size}x" for size in SIZES), "Worst tenfold step")
    for name, by_size in samples.items():
        times = [statistics.median(by_size[size]) for size in SIZES]
        worst = max(larger / smaller for smaller, larger in zip(times, times[1:]))
        cells(name, *(f"{time:,.0f} ms" for time in times), f"{worst:.1f}x")
