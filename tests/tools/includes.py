#!/usr/bin/python3
"""includes.py FILE...: checks that each source includes only from the folders that its own may use.

Run from the top of the checkout.
"""

import os
import re
import sys
from pathlib import Path
from typing import Iterator, Optional

# Each folder may also use whatever these use. A subfolder counts as its parent, unless it is named itself.
USES: dict[str, list[str]] = {
    "fsops": [],
    "rendering": [],
    "systemd": ["fsops"],
    "daemon/runtime": ["fsops", "rendering"],
    "daemon/secrets": ["daemon/runtime"],
    "daemon/os": ["daemon/secrets", "systemd"],
    "daemon/plan": ["daemon/os"],
    "daemon/lint": ["daemon/plan"],
    "daemon/lifecycle": ["daemon/plan"],
    "daemon/store": ["daemon/lifecycle"],
    "daemon/host": ["daemon/store"],
    "daemon/health": ["daemon/host"],
    "daemon/kube": ["daemon/runtime"],
    "daemon/metrics": ["daemon/kube"],
    "daemon/drift": ["daemon/host", "daemon/metrics"],
    "daemon/engine": ["daemon/drift", "daemon/health"],
    "daemon/node": ["daemon/engine"],
    "daemon/images": ["daemon/host", "daemon/kube"],
    "daemon/sources/local": ["daemon/engine", "daemon/lint"],
    "daemon/sources/openshift": ["daemon/node", "daemon/images"],
    "daemon/sources/hypershift": ["daemon/sources/openshift"],
    "daemon/tasks": ["daemon/sources/openshift"],
    "daemon/secrets/of_node": ["daemon/sources/openshift"],
    "daemon/diff": ["daemon/secrets/of_node"],
    "daemon/doctor": ["daemon/diff", "daemon/tasks"],
    "daemon/pool": ["daemon/diff", "daemon/lint"],
    "daemon/cli": ["daemon/doctor", "daemon/pool", "daemon/sources/hypershift", "daemon/sources/local"],
}
# The node's logic must serve any control plane.
EXCEPT = {f"daemon/{folder}": {"daemon/kube"} for folder in ("drift", "engine", "node")}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def folder_of(path: str) -> Optional[str]:
    above = [folder for folder in USES if path.startswith(folder + "/")]
    return max(above, key=len) if above else None


def reach(folder: str) -> set[str]:
    return {folder}.union(*map(reach, USES[folder]))


def included_path(source: str, quote: str, name: str) -> Optional[str]:
    """From the top of the checkout, as the compiler finds it. None for a header of the system's."""
    beside = os.path.join(os.path.dirname(source), name)
    if quote == '"':
        return os.path.normpath(beside if os.path.exists(beside) else name)
    return os.path.normpath(name) if os.path.exists(name) else None


def problems(source: str) -> Iterator[str]:
    folder = folder_of(source)
    if folder is None:
        yield f"{source}: {os.path.dirname(source)} is not in the table of tests/tools/includes.py"
        return
    allowed = reach(folder) - EXCEPT.get(folder, set())
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        path = match and included_path(source, *match.groups())
        if path and folder_of(path) not in allowed:
            yield f"{source}:{number}: {folder} may not include {path}"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit("\n".join(problem for source in sys.argv[1:] for problem in problems(source)) or None)
