"""The doctor's check of instruction files that have drifted apart."""

import json

import pytest

from tests.clients import run
from tests.repositories import git
from trinitas.install import instruction_copies

RULES = """# CLAUDE.md

This file guides Claude Code in this repository. Amounts are whole cents, never floats.

- Run make check before a commit
- Tag every release
- Use Python 3.11
"""
DRIFTED = RULES.replace("3.11", "3.12") + "- Never push to main\n"


def findings(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    git(root, "add", "-A")
    return [one.finding for one in instruction_copies.check(root)]


@pytest.mark.parametrize(
    "name",
    [
        "AGENTS.md",
        ".github/copilot-instructions.md",
        ".cursorrules",
        ".cursor/rules/all.mdc",
        ".claude/CLAUDE.md",
    ],
)
def test_a_copy_that_has_drifted_is_named(project, name):
    (finding,) = findings(project, {"GEMINI.md": RULES, name: DRIFTED})
    assert (
        f"{name} and GEMINI.md share 4 sentences, but the first has 2 of its own and the second 1." in finding
    )


@pytest.mark.parametrize(
    "other",
    [
        RULES,
        RULES.replace("CLAUDE", "GEMINI").replace("Claude Code", "Gemini CLI"),
        RULES.replace("whole ", "whole\n").replace("- ", "* "),
        RULES.replace("\n", "\r\n").encode("utf-16"),
        f"---\nalwaysApply: true\n---\n{RULES}",
        f"@./CLAUDE.md\n\n{DRIFTED}",
        "CLAUDE.md",  # a link, as git checks it out on Windows
        "Write in French. Keep replies short. Tag every release.",
        b"\xff\x00\xfe",
        "",
    ],
)
def test_copies_that_agree_imports_and_unrelated_files_are_fine(project, other):
    assert findings(project, {"CLAUDE.md": RULES, "GEMINI.md": other}) == []


def test_only_the_projects_own_files_for_one_folder_are_compared(project):
    files = {"CLAUDE.md": RULES, "api/CLAUDE.md": DRIFTED, "web/AGENTS.md": RULES, "web/CLAUDE.md": DRIFTED}
    files |= {"vendor/a/AGENTS.md": RULES, "vendor/a/CLAUDE.md": DRIFTED}
    files |= {"app/.cursor/rules/a.mdc": RULES, "app/.cursor/rules/b.mdc": DRIFTED}
    (finding,) = findings(project, files)
    assert finding.count(" share ") == 1
    assert "web/AGENTS.md and web/CLAUDE.md" in finding


@pytest.mark.slow
def test_the_doctor_warns_and_says_what_to_do(project):
    findings(project, {"CLAUDE.md": RULES, "AGENTS.md": DRIFTED})
    checks = json.loads(run("doctor", "--json").stdout)["checks"]
    (check,) = [one for one in checks if one["name"] == "instructions"]
    assert check["state"] == "warning"
    assert "@AGENTS.md" in check["fix"]
