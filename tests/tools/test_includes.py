"""Lint must catch an include that runs against the table of folders."""

import subprocess
from pathlib import Path

import pytest

import includes


def complaints(top: Path, source: str, header: str) -> str:
    for path, text in (("daemon/kube/client.hpp", ""), (source, f"// A source.\n#include {header}\n")):
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)
    result = subprocess.run([includes.__file__, source], cwd=top, capture_output=True, text=True)
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr.strip()


@pytest.mark.parametrize(
    "source, header",
    [
        ("fsops/a.cpp", '"fsops/a.hpp"'),
        ("fsops/a.cpp", "<systemd/sd-bus.h>"),
        ("daemon/store/a.cpp", '"fsops/root.hpp"'),
        ("daemon/os/helper/a.cpp", '"daemon/os/records.hpp"'),
        ("daemon/sources/openshift/a.cpp", '"daemon/kube/client.hpp"'),
        *(("daemon/cli/a.cpp", f'"{folder}/a.hpp"') for folder in includes.USES),
    ],
)
def test_an_include_that_follows_the_table_passes(tmp_path: Path, source: str, header: str) -> None:
    assert complaints(tmp_path, source, header) == ""


@pytest.mark.parametrize(
    "folder, header, path",
    [
        ("rendering", '"fsops/root.hpp"', "fsops/root.hpp"),
        ("daemon/plan", '"daemon/store/a.hpp"', "daemon/store/a.hpp"),
        ("daemon/node", '"daemon/sources/openshift/api.hpp"', "daemon/sources/openshift/api.hpp"),
        ("daemon/node", '"daemon/kube/client.hpp"', "daemon/kube/client.hpp"),
        ("daemon/node", "<daemon/kube/client.hpp>", "daemon/kube/client.hpp"),
        ("daemon/node", '"../kube/client.hpp"', "daemon/kube/client.hpp"),
        ("daemon/cli", '"tests/support/catch.hpp"', "tests/support/catch.hpp"),
    ],
)
def test_a_wrong_include_is_named(tmp_path: Path, folder: str, header: str, path: str) -> None:
    assert complaints(tmp_path, f"{folder}/a.hpp", header) == f"{folder}/a.hpp:2: {folder} may not include {path}"


@pytest.mark.parametrize("folder", ["daemon/new", "daemon/osx", "daemon"])
def test_an_unlisted_folder_is_named(tmp_path: Path, folder: str) -> None:
    assert f"{folder} is not in the table" in complaints(tmp_path, f"{folder}/a.cpp", "<string>")
