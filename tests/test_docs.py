import re
import runpy
from pathlib import Path

import pytest

from trinitas.cli.group import MODULES
from trinitas.settings import Settings

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_tool_reference_is_current():
    made = runpy.run_path(str(ROOT / "scripts/tool_reference.py"))["page"]()
    assert page("docs/tools.md") == made, "run .venv/bin/python scripts/tool_reference.py"


def test_every_setting_and_command_is_documented():
    settings, listed = page("docs/settings.md"), page("docs/commands.md")
    assert [name for name in Settings.__struct_fields__ if f"`TRINITAS_{name.upper()}`" not in settings] == []
    assert [name for name in MODULES if f"| `{name}" not in listed] == []


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_the_python_examples_run(model, name, capsys):
    for example in re.findall(r"```python\n(.*?)```", page(name), re.DOTALL):
        exec(example, {})
    assert "Refunds over" in capsys.readouterr().out
