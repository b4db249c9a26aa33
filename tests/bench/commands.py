"""Rows for the local commands."""

import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Optional, Sequence

import workload
from measuring import AGENT, CONFIG, PEER, BenchNode, cells, heading, row, time_outside
from rigs import BUILD_DIR
from rigs.fragments import write_folder
from rigs.scratch import Scratch

# The container has no ostree, so the kernel arguments are left out, as upstream leaves them out.
APPLY = [AGENT, "apply", "--force", "--config", CONFIG]
PEER_APPLY = [PEER, "start", "--root-mount=/", "--node-name=bench", "--skip-reboot", f"--once-from={CONFIG}"]
EMPTY = "/usr/bin/bench-empty"
LIBRARY = re.compile(r"\.so(\.\d+)*$")
READING_CALL = re.compile(r"^\d+ +p?read(?:64)?\(\d+<(/[^>]*)>")
WRITING_CALL = re.compile(r"^\d+ +(rename|link|symlink|unlink|mkdir|fsync|fchmod|fchown|open.*O_(CREAT|WRONLY|RDWR))")


def calls_of(node: BenchNode, argv: Sequence[str]) -> list[str]:
    log = node.storage / "calls"
    subprocess.run(["strace", "-f", "-y", "-o", log, *node.command(argv)], check=True, capture_output=True)
    return log.read_text().split(f'execve("{argv[0]}"', 1)[1].splitlines()[1:]


def files_read(node: BenchNode, argv: Sequence[str]) -> set[str]:
    """With the shared libraries, since the loader reads the header of each."""
    paths = (match[1] for call in calls_of(node, argv) if (match := READING_CALL.match(call)))
    return {path for path in paths if not path.startswith("/proc/")}


def floor_of(node: BenchNode, argv: Sequence[str]) -> list[str]:
    """The command that loads the same libraries and reads the same files, each of them once."""
    read = files_read(node, argv)
    libraries = files_read(node, [EMPTY])
    assert libraries == {path for path in read if LIBRARY.search(path)}, "the floor must link what the agent links"
    return [EMPTY, *sorted(read - libraries)]


def count_calls(node: BenchNode, argv: Sequence[str]) -> str:
    calls = calls_of(node, argv)
    programs = sum("execve(" in call and "ENOENT" not in call for call in calls)
    return f"{programs} programs, {sum(bool(WRITING_CALL.match(call)) for call in calls)} writing calls"


def check_of_units() -> list[str]:
    """It fails, since the units' programs are missing."""
    units = [unit["name"] for unit in workload.full_size()["spec"]["config"]["systemd"]["units"]]
    return ["/bin/sh", "-c", '! systemd-analyze verify --man=no -- default.target "$@"', "sh", *units]


def run_commands(storage: Path, peer: Optional[Path], runs: int) -> None:
    first, floor, peer_first, again, once, empty = [], [], [], [], [], []
    checked_floor = []
    peer_again, calls, peer_calls = [], "", ""
    # Ours, its floor and upstream take turns, so that a slow spell of the machine falls on all of them.
    for run in range(runs):
        with BenchNode(storage, None) as node:
            first += node.time(1, *APPLY)
            sizes = [str(workload.FILES_WRITTEN), str(workload.MEAN_FILE_BYTES)]
            floor += node.time(1, "/usr/bin/bench-tool", "write", "/var/tmp", *sizes)
            checked_floor.append(floor[-1] + node.time(1, *check_of_units())[0])
            only_reading = floor_of(node, [AGENT, "--once"])
            for _ in range(4):
                again += node.time(10, *APPLY)
                once += node.time(10, AGENT, "--once")
                empty += node.time(10, *only_reading)
            if run == 0:
                calls = count_calls(node, APPLY)
        if peer:
            with BenchNode(storage, peer) as node:
                peer_first += node.time(1, *PEER_APPLY)
                peer_again += node.time(1, *PEER_APPLY)
                if run == 0:
                    peer_calls = count_calls(node, PEER_APPLY)
    row("First apply", "ms", first, floor, peer_first)
    row("... with systemd-analyze in the floor", "ms", first, checked_floor)
    row("Apply with nothing to change", "ms", again, empty, peer_again)
    cells("... which runs", calls, "", peer_calls, "")
    row("`--once`", "ms", once, empty)


def stripped_mib(*programs: Path) -> float:
    total = 0
    with tempfile.NamedTemporaryFile() as copy:
        for program in programs:
            subprocess.run(["strip", "-o", copy.name, program], check=True)
            total += Path(copy.name).stat().st_size
    return total / 2**20


def run_sizes(peer: Optional[Path]) -> None:
    ours = stripped_mib(BUILD_DIR / "mcd-agent", BUILD_DIR / "daemon/os/mcd-agent-ostree")
    row("Stripped executables", "MiB", [ours], peer=[stripped_mib(peer)] if peer else [])


def run_scaling(storage: Path, runs: int) -> None:
    heading("Generated config", "First apply", "Peak memory", "`--once`", "Peak memory")
    for name, files, size in (("1x", 1, 1), ("10x the files", 10, 1), ("10x the bytes", 1, 10)):
        config = storage / "scaled.json"
        config.write_text(json.dumps(workload.generated(files, size)))
        applies, checks = [], []
        for _ in range(runs):
            root = Scratch(Path(tempfile.mkdtemp(dir=storage)), mount=False).root
            subprocess.run(["sync", "--file-system", storage], check=True)
            applies += time_outside(1, BUILD_DIR / "mcd-agent", "apply", "--root", root, "--config", config)
            checks += time_outside(5, BUILD_DIR / "mcd-agent", "--once", "--root", root)
        shown = []
        for samples in (applies, checks):
            shown.append(f"{statistics.median(time for time, _ in samples):,.1f} ms")
            shown.append(f"{statistics.median(peak for _, peak in samples) / 1024:.1f} MiB")
        cells(name, *shown)


def run_fragments(storage: Path, runs: int) -> None:
    agent = BUILD_DIR / "mcd-agent"
    root = Scratch(Path(tempfile.mkdtemp(dir=storage)), mount=False)
    root.apply(workload.full_size())
    heading("MachineConfigs", "`render`", "`lint`", "Both, in runs of a full-size `--once`")
    for count in (200, 2000):
        folder = write_folder(storage / f"fragments-{count}", *workload.fragments(count))
        commands = [
            ["render", str(folder), "--pool", "worker"],
            ["lint", str(folder)],
            ["--once", "--root", str(root.root)],
        ]
        samples: list[list[float]] = [[] for _ in commands]
        for _ in range(runs):
            for command, times in zip(commands, samples):
                times += [time for time, _ in time_outside(5, agent, *command)]
        render, lint, once = (statistics.median(times) for times in samples)
        cells(f"{count:,}", f"{render:,.1f} ms", f"{lint:,.1f} ms", f"{(render + lint) / once:.1f}")
