"""Enablement as links. Where it can, each case runs `systemctl --root` on the same tree and compares the results."""

import os
import random
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional

import pytest

from rigs import BUILD_DIR
from rigs.needs import need_program

ETC, USR, LOCAL = "/etc/systemd/system", "/usr/lib/systemd/system", "/usr/local/lib/systemd/system"
PRESETS = "/usr/lib/systemd/system-preset"
WANTS = f"{ETC}/m.target.wants"

# A path's text; or "-> TARGET" for a link.
Tree = dict[str, str]


def install(*lines: str) -> str:
    return "\n".join(["[Unit]", "Description=x", "[Install]", *lines, ""])


WANTED = install("WantedBy=m.target")
A, TEMPLATE = f"{USR}/a.service", f"{USR}/t@.service"


def make_root(root: Path, tree: Tree) -> Path:
    for directory in (ETC, USR, "/var/usrlocal", "/dev"):
        (root / directory[1:]).mkdir(parents=True)
    (root / "dev/null").touch()  # systemctl opens a masked drop-in.
    (root / "lib").symlink_to("usr/lib")
    (root / "usr/local").symlink_to("../var/usrlocal")
    for name, text in tree.items():
        path = root / name[1:]
        path.parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("-> "):
            path.symlink_to(text[3:])
        else:
            path.write_bytes(text.encode())
    return root


def links_in(root: Path) -> dict[str, str]:
    paths = (path for path in (root / "etc").rglob("*") if path.is_symlink())
    return {f"/{path.relative_to(root)}": os.readlink(path) for path in paths}


class Plan(NamedTuple):
    links: dict[str, Optional[str]]
    units: dict[str, str]
    warnings: str


def plan(root: Path, requests: str, overlay: Optional[dict[str, Optional[str]]] = None) -> Plan:
    argv = [str(BUILD_DIR / "tests/systemd/systemd-driver"), str(root), "install", *requests.split()]
    for path, text in (overlay or {}).items():
        if text is None:
            argv += ["absent", path]
        else:
            argv += ["link", path, text[3:]] if text.startswith("-> ") else ["file", path, text]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    return Plan({row[0]: row[1] or None for row in rows}, {row[0]: row[2] for row in rows}, result.stderr)


def compare(root: Path, request: str) -> int:
    """Lets systemctl carry out the request, expects what was planned, and returns how many links changed."""
    before, planned = links_in(root), plan(root, request).links
    result = subprocess.run([need_program("systemctl"), f"--root={root}", *request.split()], capture_output=True)
    after = links_in(root)

    def normal(links: dict[str, Optional[str]]) -> dict[str, str]:
        # Debian's systemd looks in /lib first.
        return {path: "/usr" * target.startswith("/lib/") + target for path, target in links.items() if target}

    assert normal({**before, **planned}) == normal({**after}), f"{request}: {result.stderr.decode()}"
    assert all(path in before for path, target in planned.items() if target is None)
    assert plan(root, request).links.items() <= after.items(), "the result must validate"
    return len(before.items() ^ after.items())


# Each of these requests changes a link, unless it starts with "=".
CASES: dict[str, tuple[Tree, list[str]]] = {
    "dependencies": (
        {A: install("WantedBy=m.target n.target", "RequiredBy=b.service", "Alias=c.service")},
        ["enable a.service", "=enable a.service", "disable a.service", "=disable a.service"],
    ),
    "also in a cycle": (
        {A: install("Also=b.socket gone.service"), f"{USR}/b.socket": WANTED + "Also=a.service\n"},
        ["enable a.service", "disable a.service"],
    ),
    "syntax": (
        {
            A: "\ufeff[Install]\r\n WantedBy = m.target \\\r\n# c\r\n 'n.target'\r\n;Alias=x.service\n"
            "[Service]\nExecStart=x \\\n[Install]\nWantedBy=no.target\n[Install]\nRequiredBy=dev-a\\x2db.device"
        },
        ["enable a.service"],
    ),
    "drop-ins": (
        {
            A: WANTED + "Alias=x.service\n",
            f"{USR}/a.service.d/10.conf": install("WantedBy=hidden.target"),
            f"{ETC}/a.service.d/10.conf": install("WantedBy=", "WantedBy=n.target", "Alias="),
            f"{USR}/a.service.d/20.conf": install("RequiredBy=o.target"),
            f"{USR}/a.service.d/30.conf": install("RequiredBy=masked.target"),
            f"{ETC}/a.service.d/30.conf": "-> /dev/null",
            f"{ETC}/a.service.d/40.txt": install("RequiredBy=no.target"),
            f"{ETC}/service.d/50.conf": install("RequiredBy=no.target"),
        },
        ["enable a.service"],
    ),
    "search path": ({A: WANTED, f"{LOCAL}/a.service": install("WantedBy=n.target")}, ["enable a.service"]),
    "instances": (
        {
            TEMPLATE: install("WantedBy=m.target w@%i.target", "Alias=u@.service"),
            f"{ETC}/t@.service.d/1.conf": install("RequiredBy=n.target"),
            f"{ETC}/t@x.service.d/2.conf": install("RequiredBy=o.target"),
        },
        ["enable t@x.service", "enable t@y.service", "disable t@x.service", "disable t@.service"],
    ),
    "default instance": (
        {TEMPLATE: install("DefaultInstance=d", "WantedBy=m.target %i.target", "Alias=u@.service")},
        ["enable t@.service", "enable t@x.service", "disable t@.service"],
    ),
    "masked default instance": (
        {TEMPLATE: WANTED + "DefaultInstance=d\n", f"{ETC}/t@d.service": "-> /dev/null"},
        ["=enable t@.service"],
    ),
    "template without an instance": ({TEMPLATE: install("WantedBy=w@.target m.target")}, ["enable t@.service"]),
    "specifiers": (
        {
            f"{USR}/a-b@.service": install("WantedBy=%p.target %j.target x%i.target %N.target %u%U%o-%w.target"),
            "/etc/os-release": 'ID="rhcos"\nVERSION_ID=9.4\n',
        },
        ["enable a-b@c.service"],
    ),
    "masks": (
        {A: WANTED, f"{ETC}/a.service": "-> /dev/null", f"{WANTS}/a.service": f"-> {A}", f"{ETC}/b.service": ""},
        ["=enable a.service", "=disable a.service", "=preset a.service", "=enable b.service"],
    ),
    "stale links": ({f"{WANTS}/a.service": f"-> {A}", f"{ETC}/b.service": f"-> {A}"}, ["disable a.service"]),
    "relative link": (
        {f"{ETC}/a.service": WANTED, f"{WANTS}/a.service": "-> ../a.service"},
        ["=enable a.service", "disable a.service"],
    ),
    "link to an overridden file": (
        {A: WANTED, f"{ETC}/a.service": WANTED, f"{WANTS}/a.service": f"-> {A}"},
        ["=enable a.service"],
    ),
    "link to elsewhere": ({A: WANTED, f"{WANTS}/a.service": "-> /opt/old.service"}, ["enable a.service"]),
    "aliased": (
        {A: WANTED, f"{USR}/b.service": "-> a.service"},
        ["=preset b.service", "enable b.service", "disable b.service"],
    ),
    "linked": ({"/opt/a.service": WANTED, f"{ETC}/a.service": "-> /opt/a.service"}, ["enable a.service"]),
    "loop": ({f"{ETC}/a.service": "-> b.service", f"{ETC}/b.service": "-> a.service"}, ["=enable a.service"]),
    "alias taken": (
        {A: WANTED + "Alias=x.service\n", f"{USR}/b.service": WANTED, f"{ETC}/x.service": f"-> {USR}/b.service"},
        ["enable a.service"],
    ),
    "bad aliases": (
        {
            A: install("Alias=a.service x.socket x@.service n.target.wants/a.service"),
            f"{USR}/a.mount": WANTED + "Alias=b.mount",
        },
        ["enable a.service", "enable a.mount"],
    ),
    "no presets": ({A: WANTED}, ["preset a.service"]),
    "preset order": (
        {
            A: WANTED,
            f"{USR}/b.service": WANTED,
            f"{WANTS}/b.service": f"-> {USR}/b.service",
            f"{PRESETS}/10.preset": "disable a.service\n",
            "/etc/systemd/system-preset/10.preset": "# enable b.service\n",
            f"{PRESETS}/20.preset": "enable [a].s*\n",
            "/etc/systemd/system-preset/99.preset": "disable *\n",
        },
        ["preset a.service", "preset b.service"],
    ),
    "preset instances": (
        {TEMPLATE: WANTED, f"{PRESETS}/1.preset": "enable t@.service x y\ndisable *\n"},
        ["preset t@x.service", "=preset t@z.service", "preset t@.service"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_systemctl(tmp_path: Path, name: str) -> None:
    tree, requests = CASES[name]
    root = make_root(tmp_path, tree)
    for request in requests:
        assert (compare(root, request.lstrip("=")) == 0) == request.startswith("="), request


def random_tree(rng: random.Random, files: list[str]) -> Tree:
    def section(file: str) -> str:
        stem, kind = file.split(".")
        targets = ("", "m.target", "%p.target n.target")
        choices = [f"{key}={value}" for key in ("WantedBy", "RequiredBy") for value in targets]
        choices += [f"Alias=other-{stem}.{kind}", "Alias=", f"Also={rng.choice(files[:4])}"]
        return install(*rng.choices(choices, k=rng.randint(0, 4)))

    tree = {}
    for file in files:
        for directory in rng.sample([ETC, LOCAL, USR], rng.randint(1, 2)):
            tree[f"{directory}/{file}"] = section(file) + "DefaultInstance=d\n" * ("@" in file)
        for _ in range(rng.randint(0, 2)):
            tree[f"{rng.choice([ETC, LOCAL, USR])}/{file}.d/{rng.randint(1, 2)}.conf"] = section(file)
    tree[f"{ETC}/{rng.choice(files)}"] = rng.choice(["-> /dev/null", "", WANTED])
    for _ in range(3):
        patterns = rng.choices([*files, "*", "*.service", "t@*"], k=2)
        text = "".join(f"{rng.choice(['enable', 'disable'])} {pattern}\n" for pattern in patterns)
        tree[f"{rng.choice(['/etc', '/usr/lib'])}/systemd/system-preset/{rng.randint(1, 3)}.preset"] = text
    return tree


def test_agrees_with_systemctl_on_random_trees(tmp_path: Path) -> None:
    files = ["a.service", "b.service", "c.socket", "d.timer", "t@.service"]
    trees, changes = int(os.environ.get("MCD_RANDOM_TREES", "20")), 0
    for seed in range(trees):
        rng = random.Random(seed)
        root = make_root(tmp_path / f"seed-{seed}", random_tree(rng, files))
        for _ in range(8):
            verb = rng.choice(["enable", "enable", "disable", "preset"])
            changes += compare(root, f"{verb} {rng.choice([*files, 't@x.service'])}")
    assert changes > 2 * trees


def test_upheld_by(tmp_path: Path) -> None:
    link = f"{ETC}/m.target.upholds/a.service"
    root = make_root(tmp_path, {A: install("UpheldBy=m.target"), link: f"-> {A}"})
    assert plan(root, "enable a.service").links == {link: A}
    assert plan(root, "disable a.service").links == {link: None}


def test_the_overlay_stands_in_for_the_disk(tmp_path: Path) -> None:
    tree = {A: WANTED, f"{ETC}/a.service": "-> /dev/null", f"{ETC}/a.service.d/old.conf": install("Alias=x.service")}
    overlay = {
        f"{ETC}/a.service": None,
        f"{ETC}/a.service.d/old.conf": None,
        "/lib/systemd/system/a.service.d/new.conf": install("WantedBy=n.target"),
        "/var/usrlocal/lib/systemd/system/b.service": WANTED,
        f"{ETC}/c.service": "-> /opt/c",
        "/opt/c": WANTED,
        f"{ETC}/d.service": WANTED,
        "/etc/systemd/system-preset/1.preset": "disable d.service\n",
        f"{WANTS}/a.service": "-> /anywhere",
    }
    requests = "enable a.service preset b.service enable c.service preset d.service"
    result = plan(make_root(tmp_path, tree), requests, overlay)
    assert result.warnings == ""
    assert result.links == {
        f"{ETC}/n.target.wants/a.service": A,
        f"{WANTS}/b.service": f"{LOCAL}/b.service",
        f"{WANTS}/c.service": "/opt/c",
    }


def test_a_removed_unit_loses_its_links_silently(tmp_path: Path) -> None:
    unit = f"{ETC}/a.service"
    root = make_root(tmp_path, {unit: WANTED, f"{WANTS}/a.service": f"-> {unit}", f"{ETC}/x.service": "-> a.service"})
    result = plan(root, "preset a.service", {unit: None})
    assert (result.links, result.warnings) == ({f"{WANTS}/a.service": None, f"{ETC}/x.service": None}, "")


def test_disabling_spares_masks_and_the_linked_file(tmp_path: Path) -> None:
    tree = {
        "/opt/t@.service": WANTED,
        f"{ETC}/t@.service": "-> /opt/t@.service",
        f"{ETC}/t@masked.service": "-> /dev/null",
        f"{WANTS}/t@unwanted.service": "-> /dev/null",
        f"{WANTS}/t@x.service": "-> /opt/t@.service",
    }
    assert plan(make_root(tmp_path, tree), "disable t@.service").links == {f"{WANTS}/t@x.service": None}


def test_a_skipped_request_says_why(tmp_path: Path) -> None:
    root = make_root(tmp_path, {A: WANTED, f"{ETC}/a.service": "-> /dev/null"})
    result = plan(root, "enable a.service enable b.service enable ../c.service")
    assert result.links == {}
    for phrase in ("a.service: the unit is masked", "b.service: the unit file does not exist", "not a valid unit name"):
        assert phrase in result.warnings


def test_explicit_requests_win_in_any_order(tmp_path: Path) -> None:
    tree = {A: install("Also=b.service c.service"), f"{USR}/b.service": WANTED, f"{USR}/c.service": WANTED}
    root = make_root(tmp_path, {**tree, f"{PRESETS}/1.preset": "disable *\n"})
    requests = ["enable a.service", "disable b.service", "preset c.service"]
    for order in (requests, requests[::-1]):
        assert plan(root, " ".join(order)).units == {f"{WANTS}/c.service": "a.service"}


def test_an_enabled_instance_outlives_the_preset_of_its_template(tmp_path: Path) -> None:
    links = {f"{WANTS}/t@{name}.service": f"-> {TEMPLATE}" for name in "xy"}
    root = make_root(tmp_path, {TEMPLATE: WANTED, f"{PRESETS}/1.preset": "disable *\n", **links})
    expected = {f"{WANTS}/t@x.service": TEMPLATE, f"{WANTS}/t@y.service": None}
    assert plan(root, "preset t@.service enable t@x.service").links == expected


def test_an_alias_moves_only_when_its_holder_gives_it_up(tmp_path: Path) -> None:
    alias, b, text = f"{ETC}/x.service", f"{USR}/b.service", install("Alias=x.service")
    root = make_root(tmp_path, {A: text, b: text, alias: f"-> {b}"})
    result = plan(root, "enable a.service enable b.service")
    assert result.links == {alias: b}
    assert f"not linking {alias} to a.service" in result.warnings
    assert plan(root, "enable a.service disable b.service") == ({alias: A}, {alias: "a.service"}, "")


def test_stale_links_go_only_when_asked(tmp_path: Path) -> None:
    kept, stale = f"{WANTS}/t@x.service", f"{ETC}/old.target.wants/t@x.service"
    root = make_root(tmp_path, {TEMPLATE: WANTED, kept: f"-> {TEMPLATE}", stale: f"-> {TEMPLATE}"})
    assert plan(root, "enable t@x.service").links == {kept: TEMPLATE}
    assert plan(root, "enable+stale t@x.service").links == {kept: TEMPLATE, stale: None}
    assert plan(root, "enable+stale t@.service").links == {stale: None}


@pytest.mark.parametrize("key", ["WantedBy", "RequiredBy", "UpheldBy", "Alias", "Also", "DefaultInstance"])
def test_a_value_that_is_a_path_is_ignored(tmp_path: Path, key: str) -> None:
    root = make_root(tmp_path, {"/etc/hostname": "../../x\n"})
    for value in ("../../x.service", "/x.service", "../m.target.wants/t@.service", "m.target.wants/..", "%H.service"):
        result = plan(root, "enable t@.service", {TEMPLATE: install(f"{key}={value}")})
        assert result.links == {}
        assert f"ignoring {key}={value}" in result.warnings


def test_also_cannot_multiply_instances_without_end(tmp_path: Path) -> None:
    root = make_root(tmp_path, {TEMPLATE: WANTED + "Also=t@%ia.service t@%ib.service\n"})
    result = plan(root, "enable t@x.service")
    assert len(result.links) == 1 + 128
    assert "Also= of t@x.service leads to too many units" in result.warnings
