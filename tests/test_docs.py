import re
import runpy
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from trinitas.cli.group import MODULES
from trinitas.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"]
MARKDOWN = MarkdownIt("commonmark").enable("table")


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def anchors_and_links(path):
    """The anchors that GitHub gives a page's headings, and the addresses of its links and pictures."""
    anchors, links, in_heading = set(), [], False
    for token in MARKDOWN.parse(page(path)):
        parts = token.children or []
        if in_heading:
            title = "".join(part.content for part in parts)
            anchors.add(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-"))
        in_heading = token.type == "heading_open"
        links += [part.attrs[key] for part in parts for key in ("href", "src") if key in part.attrs]
    return anchors, links


def test_every_link_leads_somewhere():
    read = {path.resolve(): anchors_and_links(path) for path in PAGES}
    broken = []
    for path, (_, links) in read.items():
        for link in (urlsplit(link) for link in links if not urlsplit(link).scheme):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            anchors = read[target][0] if target in read else ()
            if not target.exists() or (link.fragment and link.fragment not in anchors):
                broken.append(f"{path.name}: {link.geturl()}")
    assert broken == []


def test_the_readme_lists_every_page():
    _, links = anchors_and_links("README.md")
    assert [path.name for path in ROOT.glob("docs/*.md") if f"docs/{path.name}" not in links] == []


def test_the_pages_that_the_source_names_exist():
    named = {
        name
        for path in ROOT.glob("trinitas/**/*.py")
        for name in re.findall(r"`(docs/[\w-]+\.md)`", page(path))
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_tool_reference_is_current():
    made = runpy.run_path(str(ROOT / "scripts/tool_reference.py"))["page"]()
    assert page("docs/tools.md") == made, "run .venv/bin/python scripts/tool_reference.py"


def test_every_setting_and_command_has_a_row():
    first_cells = " ".join(re.findall(r"^\| ([^|]+) \|", page("docs/commands.md"), re.MULTILINE))
    listed = set(re.findall(r"`([\w-]+)", first_cells))
    assert [name for name in Settings.__struct_fields__ if f"TRINITAS_{name.upper()}" not in listed] == []
    assert [name for name in MODULES if name not in listed] == []


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_examples_run(model, name, capsys):
    for example in re.findall(r"```python\n(.*?)```", page(name), re.DOTALL):
        exec(example, {})
    assert "Refunds over" in capsys.readouterr().out
