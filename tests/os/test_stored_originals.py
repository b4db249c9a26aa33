"""The originals that earlier releases and upstream saved for entries with no source all come back."""

import json
from pathlib import Path
from typing import Iterator

import pytest
from stored_nodes import EMPTIED, OWN, SOURCELESS, STORED, restore_disk

from rigs.scratch import STATE, Json, Scratch, file, machine_config

BASE = SOURCELESS["spec"]["config"]["storage"]["files"][0]
WITHOUT = machine_config("sourceless-2", [BASE])


@pytest.fixture(params=["first-release", "second-release", "upstream"])
def root(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Scratch]:
    release = request.param.replace("upstream", "first-release")
    with Scratch(tmp_path / "root") as made:
        restore_disk(json.loads((STORED / release / "sourceless.json").read_text()), made.root)
        assert all((made.read(path) == "") == (release == "first-release") for path in EMPTIED)
        if request.param == "upstream":
            made.path(f"{STATE}/mcd-agent-ledger.json").unlink()
        yield made


def assert_originals_are_back(root: Scratch) -> None:
    for path in EMPTIED:
        assert (root.read(path), root.path(path).stat().st_mode & 0o777) == (f"the original {path}", 0o640)
    assert not root.has(f"{STATE}/orig")


def test_the_entry_leaves(root: Scratch) -> None:
    assert root.apply(WITHOUT)["edits"] == []
    assert_originals_are_back(root)


@pytest.mark.parametrize("part", ["files", "links", "another mode"])
def test_the_entry_changes_and_then_leaves(root: Scratch, part: str) -> None:
    changed: Json = machine_config("sourceless-3", [BASE])
    storage = changed["spec"]["config"]["storage"]
    for path in EMPTIED:
        entries = {"files": file(path, "config"), "links": {"path": path, "target": "/dev/null"}}
        storage.get(part, storage["files"]).append(entries.get(part, {"path": path, "mode": 0o400, "overwrite": False}))
    root.apply(changed)
    root.apply(WITHOUT)
    assert_originals_are_back(root)


def test_what_was_written_since_stays_and_the_original_is_kept(root: Scratch) -> None:
    root.path(EMPTIED[0]).write_text("written since")
    (edit,) = root.apply(WITHOUT)["edits"]
    assert (root.read(EMPTIED[0]), root.read(edit["copy"])) == ("written since", f"the original {EMPTIED[0]}")


def test_the_records_are_closed(root: Scratch) -> None:
    records = [OWN, f"{OWN}/result.json", f"{STATE}/currentconfig", f"{STATE}/noorig"]
    assert all(root.path(path).stat().st_mode & 0o004 for path in records)
    root.run("recover")
    assert not any(root.path(path).stat().st_mode & 0o077 for path in records)
