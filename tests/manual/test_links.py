"""Every link in the manual, and every mention of a page in the code, leads somewhere."""

import re
from pathlib import Path

from rigs import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
SOURCES = ["daemon", "fsops", "packaging", "rendering", "systemd", "tests"]


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page: Path) -> list[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def resolves(link: str, origin: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = origin.parent / path if path else origin
    return target.exists() and (not anchor or anchors_of(target).count(anchor) == 1)


def test_the_links_between_pages() -> None:
    links = [(page, link) for page in [*PAGES, CHECKOUT / "CHANGELOG.md"] for link in re.findall(r"\]\(([^)]+)\)", prose_of(page))]
    assert len(links) > 100
    assert [f"{page.name}: {link}" for page, link in links if "://" not in link and not resolves(link, page)] == []


def test_the_pages_that_code_and_alerts_name() -> None:
    files = [path for folder in SOURCES for path in (CHECKOUT / folder).rglob("*") if path.is_file()]
    named = {link for path in files for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("latin-1"))}
    assert "docs/troubleshooting.md#mcdagentrollback" in named
    assert [link for link in named if not resolves(link, PAGES[0])] == []


def test_the_readme_lists_every_page() -> None:
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in PAGES[0].read_text()] == []
