"""The help, completion, and what a bare `trinitas` says."""

import pytest
from click.testing import CliRunner

from tests.clients import run
from trinitas import Memory
from trinitas.cli.group import MODULES, commands
from trinitas.privacy.markers import MARKER
from trinitas.settings import Settings


def said(*arguments):
    done = CliRunner().invoke(commands, arguments, catch_exceptions=False, terminal_width=80)
    assert done.exit_code == 0, done.output
    return done.output


def test_the_help_starts_with_setting_up_and_gives_each_command_one_line():
    listing = said("--help").partition("Set up:\n")[2].splitlines()
    assert [line.split()[0] for line in listing if line.startswith(" ")] == list(MODULES)
    assert listing[0].split()[0] == "install"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sync-e", "plain,sync-export"),
        ("sync co", "plain,conflicts"),
        ("install cu", "plain,cursor"),
        ("import a", "file,a"),
    ],
)
def test_a_shell_can_complete_a_command(home, typed, offered):
    asked = {"COMP_WORDS": f"trinitas {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert run(env=asked | {"_TRINITAS_COMPLETE": "bash_complete"}).stdout.split() == [offered]


def test_a_bare_command_leads_from_one_step_to_the_next(home, project):
    assert "Next: `trinitas install`" in said()
    assert not Settings.load().db_path.exists()

    said("install", "claude-code")
    assert "Next: `trinitas learn` " in said()
    with Memory() as memory:
        memory.store_turn("one", "assistant", "The refunds are ported.")
        assert "Next: `trinitas viewer --open`" in said()
        memory.capture("Indent with tabs.", type="rule")
    assert "2 memories, 1 session, 1 lesson" in said()
    assert "Next: `trinitas lessons`" in said()

    (project / MARKER).touch()
    assert f"off here, because of a file named {MARKER}" in said()


@pytest.mark.slow
def test_no_step_is_suggested_that_is_done_or_needs_an_agent_that_is_missing(home, project):
    said("install", "cursor")
    said("learn")
    assert "Next: `trinitas viewer --open`" in said()
    with Memory() as memory:
        memory.store_turn("one", "user", "Always use pnpm in this repository, never npm.")
    assert "Next: `trinitas viewer --open`" in said()
    said("install", "claude-code")
    assert "Next: `trinitas learn --agent claude`" in said()
