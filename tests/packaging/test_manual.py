"""The man page and the completion keep up with --help."""

import re

import pytest

from rigs.images import PACKAGING, run


def flags_in(help_text):
    declarations = re.findall(r"^  (-\S+)", help_text, re.MULTILINE)
    return {flag for declaration in declarations for flag in re.findall(r"--[a-z-]+", declaration)}


@pytest.fixture(scope="module")
def flags(agent):
    """By command. The program's own are under the empty name."""
    overview = run(agent, "--help")
    commands = re.findall(r"^  ([a-z-]+)", overview.partition("Subcommands:\n")[2].split("\n\n")[0], re.MULTILINE)
    found = {"": flags_in(overview), **{command: flags_in(run(agent, command, "--help")) for command in commands}}
    assert "--once" in found[""] and "--observe" in found["start"]
    return found


def complete(*words):
    script = """source "$0"; COMP_WORDS=(mcd-agent "$@"); COMP_CWORD=$#; _mcd_agent; echo "${COMPREPLY[@]}" """
    return set(run("bash", "-c", script, PACKAGING / "completion.bash", *words).split())


def test_the_man_page_names_every_command_and_flag_and_no_other(flags):
    page = (PACKAGING / "mcd-agent.8").read_text().replace("\\-", "-")
    assert set(re.findall(r"--[a-z-]+", page)) == set().union(*flags.values())
    assert set(flags) - set(re.findall(r"^\.TP\n\.B[IR]? ([a-z-]+)", page, re.MULTILINE)) == {""}


def test_completion_offers_every_command_and_its_flags(flags):
    assert {word for word in complete("") if not word.startswith("-")} == set(flags) - {""}
    assert {command: complete(*command.split(), "--") for command in flags} == flags


def test_completion_of_values():
    assert complete("plan", "--output", "") == {"text", "json"}
    assert complete("plan", "--output", "=", "j") == {"json"}
    assert complete("--once", "--config", "") == complete("repair", "") == set(), "file names are left to bash"
