"""What the RPMs hold and need, and the same build installed to a prefix."""

import contextlib
import json
import re
import shutil

from rigs import BUILD_DIR, CHECKOUT
from rigs.images import PACKAGING, run
from rigs.needs import need_program, need_root
from rigs.ostree import Sysroot
from rigs.scratch import Scratch, machine_config

EXECUTABLES = ["bin/mcd-agent", "libexec/mcd-agent/mcd-agent-ostree"]
COREOS_LIBRARIES = {
    *("libc", "libm", "libgcc_s", "libstdc++", "libcrypto", "libcurl", "libselinux", "libsystemd", "libyaml-0", "libz"),
    *("libostree-1", "libgio-2.0", "libglib-2.0", "libgobject-2.0"),
}


def query(rpm, *options):
    return run("rpm", f"--dbpath={rpm.parent}/db", "--query", "--package", *options, rpm).splitlines()


@contextlib.contextmanager
def without_checkout():
    need_root()
    run("mount", "-t", "tmpfs", "tmpfs", CHECKOUT)
    try:
        yield
    finally:
        run("umount", CHECKOUT)


def test_it_holds_everything_and_only_beneath_usr(release):
    paths = query(release.rpm, "--list")
    units = [f"lib/systemd/system/mcd-agent{part}.service" for part in ("", "-firstboot", "-recover", "-validate")]
    documents = ["share/man/man8/mcd-agent.8.gz", "share/bash-completion/completions/mcd-agent"]
    assert {f"/usr/{path}" for path in [*EXECUTABLES, *units, *documents, "lib/tmpfiles.d/mcd-agent.conf"]} <= {*paths}
    assert {"/usr/bin/kubectl-mcd", "/usr/libexec/mcd-agent/set-token"} <= {*paths}
    assert [path for path in paths if path.endswith("/CHANGELOG.md")] != []
    assert [path for path in paths if not path.startswith("/usr/")] == []


def test_the_source_rpm_holds_the_spec_and_the_sources(release):
    version = run(PACKAGING / "version.sh").strip()
    assert sorted(query(release.source_rpm, "--list")) == [f"mcd-agent-{version}.tar.gz", "mcd-agent.spec"]


def test_the_source_rpm_has_all_that_the_build_reads(release, tmp_path):
    run("rpm", "--install", "--define", f"_topdir {tmp_path}", "--dbpath", tmp_path / "db", "--nodeps", release.source_rpm)
    (archive,) = (tmp_path / "SOURCES").iterdir()
    run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=tmp_path)
    run("meson", "setup", "build", "-Dtests=false", cwd=tmp_path)
    inputs = {(BUILD_DIR / word).resolve() for word in set(run("ninja", "-C", BUILD_DIR, "-t", "deps").split())}
    own = [path.relative_to(CHECKOUT) for path in inputs if path.suffix == ".hpp" and CHECKOUT in path.parents]
    assert own and [path for path in own if not (tmp_path / path).exists()] == []


def test_it_needs_only_libraries_that_coreos_has(release):
    libraries = {line.split(".so")[0] for line in query(release.rpm, "--requires") if line.startswith("lib")}
    assert {"libcurl", "libostree-1"} <= libraries <= COREOS_LIBRARIES


def test_the_executables_are_hardened(release):
    for path in EXECUTABLES:
        elf = run(need_program("readelf"), "-W", "--dynamic", "--segments", "--dyn-syms", release.prefix / path)
        assert re.search(r"FLAGS_1.*NOW.*PIE", elf) and "GNU_RELRO" in elf, path
        assert re.search(r"GNU_STACK.* RW ", elf) and "__stack_chk_fail" in elf and "PATH)" not in elf, path
    symbols = run("readelf", "-W", "--dyn-syms", release.prefix / EXECUTABLES[0])
    assert re.search(r"__\w+_chk@", symbols), "it is not fortified"


def test_gcc_11_compiles_it_with_warnings_as_errors(release):
    if not run("g++", "-dumpversion").startswith("11"):
        need_program("g++-11")
    targets, options = (
        json.loads((BUILD_DIR / f"meson-info/intro-{name}.json").read_text()) for name in ("targets", "buildoptions")
    )
    (agent,) = (target for target in targets if target["name"] == "mcd-agent")
    assert run(*agent["target_sources"][0]["compiler"], "-dumpversion").startswith("11")
    assert [option["value"] for option in options if option["name"] == "werror"] == [True]


def test_the_prefix_runs_the_main_job_outside_the_checkout(release, tmp_path):
    demo = shutil.copytree(CHECKOUT / "tests/demo", tmp_path / "demo")
    with without_checkout():
        assert "holds: echo the original" in run(demo / "run.sh", release.prefix / EXECUTABLES[0], cwd=tmp_path)


def test_the_prefix_finds_its_own_helper(release, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(machine_config("a", kernelArguments=["nosmt"])))
    with Scratch(tmp_path / "root") as root, Sysroot() as sysroot, without_checkout():
        agent = release.prefix / EXECUTABLES[0]
        run(agent, "apply", "--root", root.root, "--sysroot", sysroot.path, "--config", config, cwd=tmp_path)
        assert sysroot.arguments().endswith(" nosmt")
