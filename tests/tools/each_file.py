#!/usr/bin/python3
"""each_file.py BUILD_DIRECTORY: checks that each source of that build compiles by itself.

It makes no object code, which would take as long again. Most of the time left goes to a few system headers, so those
are precompiled, by clang, which loads them several times as fast as g++. A source gets only the ones that it includes
anyway, and so a missing include still shows.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HEAVY_HEADERS = ("string", "memory", "functional", "chrono", "map", "nlohmann/json.hpp", "catch2/catch.hpp")
FEWEST_TO_SHARE = 3


@dataclass(frozen=True)
class Prelude:
    """Sources with equal preludes can share a precompiled header."""

    compiler: tuple[str, ...]
    headers: tuple[str, ...]


def without_output(command: str) -> list[str]:
    words = iter(shlex.split(command))
    kept = []
    for word in words:
        if word in ("-o", "-MF", "-MQ"):
            next(words)
        elif word not in ("-c", "-MD", "ccache"):
            kept.append(word)
    return ["clang++", *kept[1:]]


def prelude_of(build: Path, argv: list[str]) -> Prelude:
    included = subprocess.run([*argv, "-M"], cwd=build, capture_output=True, text=True).stdout.split()
    headers = (name for name in HEAVY_HEADERS if any(path.endswith(f"/{name}") for path in included))
    flags = (word for word in argv[1:] if word.startswith(("-std=", "-f", "-O", "-W", "-pthread", "-D_")))
    return Prelude((argv[0], *flags), tuple(headers))


def precompile(prelude: Prelude, header: Path) -> list[str]:
    """Returns the flags that use it."""
    header.write_text("".join(f"#include <{name}>\n" for name in prelude.headers))
    options = ["-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run([*prelude.compiler, *options, header, "-o", f"{header}.pch"], check=True)
    return ["-include-pch", f"{header}.pch"]


def compiles(build: Path, argv: list[str]) -> bool:
    result = subprocess.run([*argv, "-fsyntax-only"], cwd=build, capture_output=True, text=True)
    print(result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    commands = [without_output(entry["command"]) for entry in json.loads((build / "compile_commands.json").read_text())]
    with ThreadPoolExecutor(os.cpu_count()) as pool, tempfile.TemporaryDirectory(dir=build) as folder:
        preludes = list(pool.map(lambda argv: prelude_of(build, argv), commands))
        shared = [prelude for prelude, sources in Counter(preludes).items() if sources >= FEWEST_TO_SHARE]
        headers = (Path(folder, f"{number}.hpp") for number in range(len(shared)))
        flags = dict(zip(shared, pool.map(precompile, shared, headers)))
        passed = sum(pool.map(lambda argv, own: compiles(build, argv + flags.get(own, [])), commands, preludes))
    print(f"{passed} of {len(commands)} sources compile by themselves")
    return 0 if commands and passed == len(commands) else 1


if __name__ == "__main__":
    sys.exit(main())
