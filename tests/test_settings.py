import json

import pytest

from trinitas import InvalidInput, Memory
from trinitas.settings import Settings


def write_config(home, text, encoding="utf-8"):
    home.mkdir(exist_ok=True)
    (home / "config.json").write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_beat_variables_which_beat_the_file(home, monkeypatch, encoding):
    config = {"ns": "file", "db": "file", "tools": ["memory", "dialog"]}
    write_config(home, "\r\n" + json.dumps(config) + "\r\n", encoding)
    monkeypatch.setenv("TRINITAS_NS", "variable")
    monkeypatch.setenv("TRINITAS_DB", "variable")
    chosen = Settings.load(db="flag", ns=None)
    assert (chosen.db, chosen.ns, chosen.tools) == ("flag", "variable", "memory,dialog")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"ns": ', "Cannot read .*config.json.*line 1"),
        ("[]", "one JSON object"),
        ('{"colour": 1}', "colour in .* is not a setting"),
        ('{"max_tokens_search": "many"}', "max_tokens_search in .* must be a whole number of at least 200"),
        ('{"turn_retention_days": "90d"}', 'must be a number of at least 0, or "off"'),
        ('{"audit_days": 0}', "must be a number over 0 and at most 36500, or"),
        ('{"capture": "some"}', "must be one of all, talk"),
        ('{"hooks": "never"}', "must be true or false"),
    ],
)
def test_a_bad_config_names_its_fault(home, text, message):
    write_config(home, text)
    with pytest.raises(InvalidInput, match=message):
        Settings.load()


@pytest.mark.parametrize(
    "db",
    [
        *("mysql://user:hunter2@host/db", "jdbc:mysql://host/db", "host=db password=hunter2"),
        *("sqlite:///a.db", "file:a.db?mode=ro", ":memory:"),
    ],
)
def test_a_database_address_is_refused_without_being_repeated(db):
    with pytest.raises(InvalidInput, match="path of a SQLite file") as refusal:
        Settings.load(db=db)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("db", ["C:\\data\\a.db", "C:/data/a.db", "notes:2026.db", "~/a b.db"])
def test_an_odd_path_is_still_a_path(db):
    assert Settings.load(db=db).db == db


@pytest.mark.parametrize("endless", ["Infinity", "1e300"])
def test_an_endless_timeout_works(home, endless):
    write_config(home, f'{{"lock_timeout": {endless}}}')
    with Memory() as memory:
        assert memory.get(memory.capture("Hello.").id).content == "Hello."
