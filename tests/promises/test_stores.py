"""What users stored with a release opens, whole, in every later one."""

import contextlib
import gzip
import json
import re
import shutil
from pathlib import Path

import apsw
import pytest

from tests.clients import run
from tests.exchange.samples import SAMPLES
from tests.hosts import histories
from tests.promises.make_store import DRAFTS, REMOTE
from tests.repositories import repository
from trinitas import Distiller, Memory, Reasoner, Reviews
from trinitas.store import migrations

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, migrations.current_format() + 1))
def sample(request, tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "shop", REMOTE))
    return HERE / f"format{request.param}"


def unpack(sample, folder):
    folder.mkdir(exist_ok=True)
    (folder / "memory.db").write_bytes(gzip.decompress((sample / "memory.db.gz").read_bytes()))
    return folder / "memory.db"


def ask(path, statement):
    with contextlib.closing(apsw.Connection(str(path))) as connection:
        return connection.execute(statement).fetchall()


def schema(path):
    Memory(path).close()
    statements = ask(path, "SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL")
    return {name: "".join(re.sub(r'--.*|"', "", sql).split()) for name, sql in statements}


def assert_holds_all_of(sample):
    """A later export may say more of a record, but nothing less."""
    then, now = (sample / "export.ndjson").read_text("utf-8"), run("export", "--format", "ndjson").stdout
    for old, new in zip(*(map(json.loads, text.splitlines()) for text in (then, now)), strict=True):
        former = zip(old.pop("history", []), new.get("history", []), strict=True)
        for old_version, new_version in [(old, new), *former]:
            assert {name: new_version.get(name) for name in old_version} == old_version


def test_the_sample_has_rows_in_every_table(sample, home):
    path = unpack(sample, home)
    tables = [name for (name,) in ask(path, "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE TABLE%'")]
    assert {name for name in tables if not ask(path, f"SELECT 1 FROM {name} LIMIT 1")} <= {
        "backlog",
        "http_sessions",
        "projects",
        "words_idx",
    }


def test_migrating_it_gives_the_schema_of_a_new_store(sample, home):
    """So `schema.sql` cannot change without a step that makes the same change."""
    assert schema(unpack(sample, home)) == schema(home / "new.db")


def test_it_opens_whole_and_its_work_goes_on(sample, home, model):
    path = unpack(sample, home)
    assert_holds_all_of(sample)
    assert "reader" in run("token", "list").stdout
    assert "missing for now" in run("mind", "sync").stdout
    Path("again.jsonl").write_text(SAMPLES["session.jsonl"][0], encoding="utf-8")
    assert "0 added, 2 skipped" in run("import", "again.jsonl").stdout
    with Memory() as memory:
        for query, expected in (
            ("用户", "edited"),
            ("user by id", "edited"),
            ("which breed is the puppy?", "beagle"),
        ):
            assert expected in memory.search(query)[0].content
        assert Reviews.over(memory).messages(Reviews.over(memory).find(session_id="talk")[0])
        unfinished = dict(ask(path, "SELECT kind, id FROM runs WHERE outcome IS NULL"))
        assert "A cold cache" in Reasoner.over(memory).submit(unfinished["reason"], {"critiques": []}).prompt
        assert Distiller.over(memory).submit(unfinished["distill"], {"items": ["DNS is slow."]}).ids


def test_the_viewer_can_be_the_first_to_open_it(sample, home):
    with Memory(unpack(sample, home), use="viewing", embeddings="off") as memory:
        for detail in ("full", "brief"):
            assert "beagle" in memory.search("beagle", detail=detail)[0].content


def test_its_backup_restores(sample, tmp_path):
    unpack(sample, shutil.copytree(sample, tmp_path / "backup"))
    assert run("restore", tmp_path / "backup").returncode == 0
    assert_holds_all_of(sample)


def test_its_export_imports(sample):
    assert run("import", "--mine", sample / "export.ndjson").returncode == 0
    assert_holds_all_of(sample)


def test_its_teams_files_import_and_stay_as_they_are(sample):
    shutil.copytree(sample / "team", ".trinitas/memories")
    assert "6 added" in run("sync-import").stdout
    assert "6 unchanged" in run("sync-export").stdout


@pytest.mark.parametrize("sample", range(2, migrations.current_format() + 1), indirect=True)
def test_a_fix_that_it_learnt_is_told_when_the_failure_comes_again(sample, home):
    unpack(sample, home)
    failure = json.dumps({"failure": [histories.ERROR]})
    assert "make migrate" in run("call", "session_context", failure).stdout


@pytest.mark.parametrize("sample", range(3, migrations.current_format() + 1), indirect=True)
def test_its_lessons_are_still_the_users_with_their_quotations(sample, home):
    unpack(sample, home)
    found = json.loads(run("lessons", "--json").stdout)["items"]
    check, personal = (one for one in found if one["sessions"])
    assert (check["content"], check["by"], check["when"]) == (DRAFTS, None, "command:gh pr create")
    assert (check["sessions"], check["enforced"]) == (2, True)
    assert {one["content"] for one in check["quotations"]} == {"as a draft", "said drafts"}
    assert (personal["ns"], personal["by"]) == ("global", None)
    assert "Indent with tabs." in run("lessons", "--removed").stdout


@pytest.fixture
def synced(sample, tmp_path):
    """A copy of the sample that syncs, with its key in the file `key`."""
    copy = shutil.copytree(sample / "synced", tmp_path / "synced")
    (copy / "key").write_text(json.loads((copy / "memory.db.sync").read_bytes())["key"])
    return copy


def join(synced):
    assert run("sync", "setup", synced / "folder", "--key-file", synced / "key").returncode == 0


@pytest.mark.parametrize("sample", range(3, migrations.current_format() + 1), indirect=True)
def test_a_new_machine_gets_all_from_its_sync_folder(synced):
    join(synced)
    assert_holds_all_of(synced)


@pytest.mark.parametrize("sample", range(3, migrations.current_format() + 1), indirect=True)
def test_a_store_that_synced_goes_on_syncing(synced, home):
    laptop = {"TRINITAS_HOME": str(synced)}
    unpack(synced, synced)
    assert run("sync", "setup", synced / "folder", env=laptop).returncode == 0
    join(synced)
    assert schema(synced / "memory.db") == schema(home / "memory.db")
    with Memory() as memory:
        task = memory.page(types=["task"])[0]
    run("edit", task.id, "--tag", "urgent", env=laptop)
    assert run("sync", env=laptop).returncode == run("sync").returncode == 0
    assert "urgent" in run("show", task.id).stdout
    assert "beagle" not in run("export").stdout
