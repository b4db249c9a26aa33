#!/usr/bin/python3
"""tidy.py BUILD_DIRECTORY [FUZZ_TARGET...]: runs clang-tidy on all that the build compiles, and on those sources.

clang-tidy spends most of its time in the system's headers, and spends it again for each unit. Each library has its own
namespace, so all of them are joined into one unit. So are the Catch2 programs, which have no main(), and the fuzz
targets, whose entry points are renamed.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

# meson compiles each target in a directory of its own, whose name says what kind of target it is.
JOINED = {"libraries": r"(?!tests/).*/lib\w+\.a\.p/", "tests": r"tests/.*-test\.p/"}
INCLUDE = '#define fuzz fuzz_{}  // NOLINT\n#include "{}"\n#undef fuzz\n'


@dataclass
class Unit:
    sources: list[Path] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def flags_for_parsing(command: str) -> list[str]:
    return [word for word in shlex.split(command) if word.startswith(("-D", "-I", "-isystem", "-std=", "-W"))]


def units_of(build: Path) -> dict[str, Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        name = next((name for name, pattern in JOINED.items() if re.match(pattern, entry["file"])), entry["file"])
        unit = units.setdefault(name, Unit())
        unit.sources.append(build / entry["file"])
        unit.flags += [flag for flag in flags_for_parsing(entry["command"]) if flag not in unit.flags]
    return units


def is_tidy(build: Path, name: str, unit: Unit) -> bool:
    source = unit.sources[0]
    if len(unit.sources) > 1:
        source = build / f"tidy-{name}.cpp"
        source.write_text("".join(INCLUDE.format(number, each) for number, each in enumerate(unit.sources)))
    argv = ["clang-tidy", "--quiet", str(source), "--", *unit.flags]
    result = subprocess.run(argv, cwd=build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    units = units_of(build)
    if targets := [Path(source).resolve() for source in sys.argv[2:]]:
        units["fuzz"] = Unit(targets, ["-std=c++20", "-I.."])
    largest_first = sorted(units.items(), key=lambda item: -len(item[1].sources))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda item: is_tidy(build, *item), largest_first))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
