"""Prints the benchmark's tables. docs/performance.md gives the method."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import commands
import daemons
import endurance
import gate
import growth
import reboots
import rollout
import trials
import workload
from measuring import heading
from rigs.kube import session_cluster
from rigs.pools.stage import Options

PARTS = ["commands", "daemon", "scaling", "growth", "fragments", "trial", "soak", "fleet", "rollout", "reboots"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("--peer", type=Path, help="upstream's machine-config-daemon, to run beside ours")
    parser.add_argument("--controller", type=Path, help="upstream's machine-config-controller, for the rollout")
    parser.add_argument("--crds", type=Path, help="a folder with openshift/api in it, for the rollout")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--updates", type=int, default=1000, help="for the soak")
    parser.add_argument("--nodes", type=int, default=100, help="for the fleet")
    parser.add_argument("--storage", default="/var/tmp", help="a directory on ext4")
    options = parser.parse_args()
    parts = options.only or [part for part in PARTS if part != "reboots" and (part != "rollout" or options.controller)]
    if "rollout" in parts and not options.controller:
        parser.error("the rollout needs --controller")

    with tempfile.TemporaryDirectory(prefix="mcd-bench-", dir=options.storage) as directory:
        storage = Path(directory)
        file_system = subprocess.check_output(["findmnt", "-no", "FSTYPE", "--target", storage], text=True).strip()
        name = workload.full_size()["metadata"]["name"]
        print(f"{name} on {file_system}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; medians")
        if {"commands", "daemon"} & set(parts):
            heading("", "mcd-agent", "Floor", "Upstream", "Ratio")
        if "commands" in parts:
            commands.run_commands(storage, options.peer, options.runs)
            commands.run_sizes(options.peer)
        if {"daemon", "soak", "fleet"} & set(parts):
            daemons.add_singletons(session_cluster(), for_peer=options.peer is not None)
        if "daemon" in parts:
            daemons.run_daemons(session_cluster(), storage, options.peer, options.runs)
        if "scaling" in parts:
            commands.run_scaling(storage, options.runs)
        if "growth" in parts:
            growth.run_growth(storage, min(options.runs, 3))
        if "fragments" in parts:
            commands.run_fragments(storage, options.runs)
            gate.run_gate(storage, options.runs)
        if "trial" in parts:
            trials.run_trials(storage, min(options.runs, 3))
        if "soak" in parts:
            endurance.run_soak(session_cluster(), storage, options.updates)
        if "fleet" in parts:
            endurance.run_fleet(session_cluster(), storage, options.nodes)
        if "rollout" in parts:
            rollout.run_rollouts(Options(options.controller, options.peer, options.crds), min(options.runs, 3))
        if "reboots" in parts:
            reboots.run_reboots(storage, min(options.runs, 3))


if __name__ == "__main__":
    main()
