"""The manual's links lead somewhere, its commands exist, and its examples run."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer.main

from edlab.cli.main import build_app
from edlab.target import catalog

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page, program):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    words = (
        shlex.split(part, comments=True) for line in lines for part in re.split("&&| > ", line)
    )
    return [command[1:] for command in words if command[:1] == [program]]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), anchor


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


@pages
def test_edlab_commands_parse_and_name_real_targets(page):
    for name, *arguments in commands(page, "edlab"):
        command = typer.main.get_command(build_app([name])).commands[name]
        given = command.make_context(name, arguments).params
        for target in filter(None, [given.get("target"), *(given.get("targets") or ())]):
            if target.partition(":")[0] in catalog.builtins():
                catalog.resolve(target)


@pages
def test_make_targets_exist(page):
    mentioned = [shlex.split(text) for text in re.findall(r"`make ([^`]*)`", page.read_text())]
    for arguments in commands(page, "make") + mentioned:
        goals = [word for word in arguments if "=" not in word]
        subprocess.run(["make", "--dry-run", *goals], cwd=ROOT, check=True, capture_output=True)


def test_the_pytest_example_passes():
    (example,) = blocks(ROOT / "docs/reports.md", "python")
    names = {}
    exec(example, names)
    names["test_ed25519"]()
