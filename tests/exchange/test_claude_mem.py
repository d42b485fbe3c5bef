"""Importing claude-mem's database, and refusing any other."""

import io
import json

import pytest

from tests.clients import run
from tests.hosts import chats
from tests.hosts.histories import ASKED
from tests.learning.test_chats import learn, turns
from tests.learning.test_learn import past_session
from tests.repositories import repository
from trinitas import InvalidInput, Memory
from trinitas.exchange.formats import claude_mem
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.git import project as projects

pytestmark = pytest.mark.slow


@pytest.fixture
def file(tmp_path):
    return chats.write_claude_mem(tmp_path / ".claude-mem/claude-mem.db", chats.claude_mem())


def imported(source):
    with Memory(embeddings="off") as memory:
        return Importer(memory.store).run(InputFiles(source).items())


def test_notes_are_an_agents_and_sensitive_ones_are_counted(project, file):
    outcome = imported(file.parent)
    assert (outcome.added, outcome.failed, outcome.left_out[claude_mem.SENSITIVE].count) == (3, 0, 1)
    with Memory() as memory:
        assert outcome.namespaces == {memory.ns: 3}
        (note,), (turn,) = memory.page(types=["decision"]), memory.page(types=["turn"])
    assert note.content == "Rates are whole percents.\n\n- Books have 7, food has 5"
    assert (note.author, note.refs, set(note.tags)) == ("agent", ["tax.py"], {"decision", "gotcha"})
    assert (turn.author, turn.content, note.created_at.year) == ("user", ASKED, 2026)
    assert imported(file).added == 0


def test_an_older_database_with_fewer_columns_and_tables_is_read(project, tmp_path):
    tables = {"sdk_sessions": [{"id": 1}], "observations": [{"project": "shop", "text": "Cents only"}]}
    assert imported(chats.write_claude_mem(tmp_path / "copy.sqlite", tables)).added == 1


def test_a_name_that_fits_two_projects_gets_its_own_namespace(project, tmp_path, file):
    projects.around(str(repository(tmp_path / "work/shop")))
    assert imported(file).namespaces == {"claude-mem-shop": 3}


def test_an_unknown_project_waits_until_its_folder_or_a_namespace_is_given(project, tmp_path):
    file = chats.write_claude_mem(tmp_path / "other.db", chats.claude_mem("blog"))
    (marker := repository(tmp_path / "blog") / ".trinitas-no-hooks").touch()
    outcome = imported(file)
    assert (outcome.added, outcome.left_out[claude_mem.UNKNOWN_PROJECT.format("blog")].count) == (0, 3)
    assert "3 added" in run("import", str(file), "--ns", "old", "--dry-run").stdout
    projects.around(str(marker.parent))
    assert imported(file).private == 3
    marker.unlink()
    assert imported(file).added == 3


def test_a_session_that_was_at_an_opted_out_file_is_left_out(project, tmp_path):
    ((vault := repository(tmp_path / "vault")) / ".trinitas-no-hooks").touch()
    tables = chats.claude_mem()
    tables["observations"][0]["files_read"] = json.dumps([str(vault / "merger.md")])
    outcome = imported(chats.write_claude_mem(tmp_path / "other.db", tables))
    assert (outcome.added, outcome.left_out[claude_mem.AFTER_A_VISIT].count) == (0, 3)


def test_the_summary_of_a_session_with_something_sensitive_is_left_out(project, tmp_path):
    tables = chats.claude_mem()
    tables["observations"][1]["memory_session_id"] = "m-s1"
    outcome = imported(chats.write_claude_mem(tmp_path / "other.db", tables))
    assert outcome.types == {"turn": 1, "decision": 1}


def test_nothing_is_taken_that_may_be_from_an_opted_out_project(project, tmp_path, file):
    projects.around(str(twin := repository(tmp_path / "work/shop")))
    (twin / ".trinitas-no-hooks").touch()
    outcome = imported(file)
    assert (outcome.added, outcome.private) == (0, 3)


def test_prompts_are_not_doubled_whichever_is_read_first(project, tmp_path, file):
    transcript = past_session(tmp_path, project, "s1", ASKED).transcript
    assert imported(file).left_out[claude_mem.IN_TRANSCRIPTS].count == 1
    learn(project)
    transcript.unlink()
    assert imported(file).added == 0
    assert turns() == [ASKED]


def test_nothing_comes_back_of_a_forgotten_session(project, tmp_path, file):
    transcript = past_session(tmp_path, project, "s1", ASKED).transcript
    learn(project)
    transcript.unlink()
    with Memory() as memory:
        memory.forget(memory.page(types=["turn"])[0].id, confirm=True)
    outcome = imported(file)
    assert (outcome.added, outcome.forgotten) == (0, 3)


@pytest.mark.parametrize("name", ["state.vscdb", "notes.md", "claude-mem.db"])
def test_another_database_is_refused_whatever_it_is_called(name, project, tmp_path):
    path = chats.write_editor_chat(project, [chats.bubble(1, ASKED)], path=tmp_path / "User/global" / name)
    with pytest.raises(InvalidInput, match="no format that Trinitas knows"):
        imported(path)
    with pytest.raises(InvalidInput, match="Name the file itself"):
        imported(io.BytesIO(path.read_bytes()))
