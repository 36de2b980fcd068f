"""The manual's links, commands and Python reference agree with the code."""

import annotationlib
import inspect
import re
import shlex
from pathlib import Path

import click
import pytest
from rsgeo_cli.main import cli

import rsgeo
from rsgeo.products import View

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def subcommands(command):
    names = command.list_commands(None) if isinstance(command, click.Group) else []
    return {name: command.get_command(None, name) for name in names}


def flags(command):
    """Those of a command and of all the commands under it."""
    own = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return own.union(["--help"], *map(flags, subcommands(command).values()))


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


@each_page
def test_commands_take_their_flags(page):
    lines = "\n".join(BLOCK.findall(page.read_text("utf-8"))).splitlines() + quoted(prose(page))
    for line in (line for line in lines if line.startswith("rsgeo ")):
        command, words = cli, shlex.split(line, comments=True)[1:]
        while words and not words[0].startswith("-") and (under := subcommands(command)):
            assert words[0] in under, line
            command = under[words.pop(0)]
        assert {word for word in words if word.startswith("-")} <= flags(command), line


@each_page
def test_flags_in_the_text_exist(page):
    of_other_programs = {"--torch-backend", "--host"}
    named = {text.split()[0] for text in quoted(prose(page)) if re.match(r"--[a-z-]*[a-z]( |$)", text)}
    assert named - of_other_programs - flags(cli) == set()


def written(name, member):
    """A member as the reference writes it: a function with its parameters' names, and else its name."""
    if not inspect.isfunction(member):
        return name
    signature = inspect.signature(member, annotation_format=annotationlib.Format.STRING)
    bare = [
        one.replace(default=one.empty, annotation=one.empty)
        for one in signature.parameters.values()
        if one.name != "self"
    ]
    return f"{name}{inspect.Signature(bare)}"


def members(owner):
    names = {*dir(owner), *getattr(owner, "__dataclass_fields__", ())} - {"find_probabilities"}
    return {written(name, getattr(owner, name, None)) for name in names if not name.startswith("_")}


def test_the_python_reference_is_the_public_interface():
    page = prose(ROOT / "docs/api.md")
    listed = {
        section.split("\n")[0]: set(quoted("".join(re.findall(r"^\|[^|]+", section, re.MULTILINE))))
        for section in page.split("\n## ")
    }
    public = {name: getattr(rsgeo, name) for name in rsgeo.__all__}
    functions = {name: member for name, member in public.items() if inspect.isfunction(member)}
    assert listed["Mapper"] == members(rsgeo.Mapper) | {written("Mapper", rsgeo.Mapper.__init__)}
    assert listed["View"] == members(View)
    assert listed["MapResult"] == members(rsgeo.MapResult)
    assert listed["Functions"] == {written(name, member) for name, member in functions.items()}
    assert [name for name in public if name not in page] == []
