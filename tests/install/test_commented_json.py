"""Installing into JSON that people have laid out and commented themselves."""

import contextlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clients import run
from trinitas import InvalidInput, hosts
from trinitas.files import commented_json
from trinitas.hooks import learning, precedence
from trinitas.install import hook_entries, json_text, server_entries
from trinitas.install.config_files import ConfigFile, read_config
from trinitas.settings import Settings

GEMINI = hosts.get("gemini")
ENTRY = {"command": "/bin/trinitas-mcp", "args": []}
HOOK = {"hooks": [{"type": "command", "command": "say 'done // */'"}]}
SPACES = [
    "",
    "",
    " ",
    "\n",
    "\n  ",
    "\r\n\t",
    "\n\n    ",
    ' // "é", }\n',
    "/* a\n // b */",
    "\n  // c \r\n  ",
]

strings = st.sampled_from(["a", "b", "https://a/*b*/", '",]', "\\", "é"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(2, 9) | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=6,
)
hooks = st.dictionaries(
    st.sampled_from(["SessionStart", "AfterTool", "Idle"]), st.lists(st.just(HOOK), max_size=2)
)
configs = st.fixed_dictionaries(
    {}, optional={"ui": values, "mcpServers": st.dictionaries(strings, values, max_size=2), "hooks": hooks}
)


@st.composite
def typed(draw, meanings):
    """A value, and a text of it with any layout, comments and trailing commas."""

    def space():
        return draw(st.sampled_from(SPACES))

    def write(value):
        if isinstance(value, dict):
            items, brackets = (
                [f"{json.dumps(k)}{space()}:{space()}{write(v)}" for k, v in value.items()],
                "{}",
            )
        elif isinstance(value, list):
            items, brackets = list(map(write, value)), "[]"
        else:
            return json.dumps(value, ensure_ascii=False)
        body = ",".join(space() + item + space() for item in items) + "," * (
            bool(items) and draw(st.booleans())
        )
        return brackets[0] + body + space() + brackets[1]

    value = draw(meanings)
    return value, space() + write(value) + space()


def change(path, edit, restore=False):
    file = ConfigFile(path, GEMINI.servers_key, path.with_name("backups"))
    edit(file.data)
    file.save(restore=restore)


def install(path, *arguments):
    change(path, lambda data: server_entries.add(data, GEMINI, ENTRY | {"args": list(arguments)}))
    change(path, lambda data: hook_entries.add(data, GEMINI, " ".join(["/bin/trinitas hook", *arguments])))


def uninstall(path):
    change(path, lambda data: server_entries.remove(data, GEMINI), restore=True)
    change(path, hook_entries.remove, restore=True)


def is_within(short, long):
    rest = iter(long)
    return all(one in rest for one in short)


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(typed(configs), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]), st.booleans())
def test_installing_only_adds_and_uninstalling_gives_every_byte_back(config, encoding, installs_again):
    data, text = config
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "settings.json")
        path.write_bytes(text.encode(encoding))
        install(path)
        if installs_again:
            install(path, "--db", "other.db")
        assert is_within(text.replace(" ", ""), path.read_bytes().decode(encoding))
        assert read_config(path)["mcpServers"].keys() == {"trinitas", *data.get("mcpServers", ())}
        uninstall(path)
        assert path.read_bytes() == text.encode(encoding)


@pytest.mark.slow
@settings(max_examples=100, deadline=None, derandomize=True)
@given(typed(values), values)
def test_any_change_means_what_it_should_and_loses_no_comment(old, new):
    text = f'{{"it": {old[1]}}}'
    assert commented_json.loads(text) == {"it": old[0]}
    changed = json_text.rewritten(text, {"it": new})
    assert commented_json.loads(changed) == {"it": new}
    assert commented_json.comments(changed) == commented_json.comments(text)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text('{}[],:"/*\\\n 1', max_size=12))
def test_rubbish_is_read_or_refused(text):
    assert len(commented_json.plain(text)) == len(text)
    with contextlib.suppress(ValueError):
        commented_json.loads(text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{\r\n\t"a": 1 // one\r\n}', '{\r\n\t"a": 1, // one\r\n\t"b": [\r\n\t\t2\r\n\t]\r\n}'),
        ('{\n "a": 1,\n // "c": 3,\n}\n', '{\n "a": 1,\n // "c": 3,\n "b": [\n  2\n ],\n}\n'),
        ('{ "a": 1.50 }', '{ "a": 1.50, "b": [2] }'),
    ],
)
def test_what_is_added_follows_the_layout(before, after):
    data = commented_json.loads(before)
    assert json_text.rewritten(before, data | {"b": [2]}) == after
    assert json_text.rewritten(after, data) == before


MINE = b'{\n    // caf\xe9\n    "ui": {"a": 1},\n    "mcpServers": {\n        // none yet\n    }\n}\n'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"caf", b"th"),
        (b'{"a": 1}', b'{ "a":1 }'),
        (b'"a": 1', b'"a": 2'),
        (b"\n", b"\r\n"),
        (b"{", b"{ /**/"),
    ],
)
def test_an_edit_since_the_install_stays(tmp_path, old, new):
    path, count = tmp_path / "settings.json", -1 if old == b"\n" else 1
    path.write_bytes(MINE)
    install(path)
    path.write_bytes(path.read_bytes().replace(old, new, count))
    uninstall(path)
    assert path.read_bytes() == MINE.replace(old, new, count)


def test_a_comment_in_our_entry_outlives_it(tmp_path):
    path = tmp_path / "settings.json"
    install(path)
    path.write_text(path.read_text().replace('"args"', '// slow on Mondays\n"args"'))
    install(path, "--db", "other.db")
    uninstall(path)
    assert path.read_text() == '{\n  "mcpServers": {\n    // slow on Mondays\n  }\n}\n'


def test_a_file_that_an_earlier_version_laid_out_anew_is_restored(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text(text := '{"ui":[1,2]}')
    install(path)
    path.write_text(json.dumps(read_config(path), indent=2) + "\n")
    uninstall(path)
    assert path.read_text() == text


def test_comments_are_refused_where_the_host_would_refuse_them(tmp_path):
    (tmp_path / ".claude.json").write_text("{} // mine")
    with pytest.raises(InvalidInput, match="has comments"):
        server_entries.read(hosts.get("claude-code"))


@pytest.mark.slow
@pytest.mark.parametrize("host_id", ["gemini", "vscode", "opencode", "devin"])
def test_a_commented_config_works_from_install_to_uninstall(host_id, monkeypatch):
    host = hosts.get(host_id)
    host.servers_file.parent.mkdir(parents=True)
    host.servers_file.write_bytes(content := b'// mine\r\n{\r\n\t"a": 1 /* why */\r\n}')
    assert run("install", host_id).returncode == 0
    assert host.servers_file.read_bytes().startswith(b'// mine\r\n{\r\n\t"a": 1, /* why */\r\n\t"')
    assert learning.has_the_tools(host, Settings.load(), [])
    with monkeypatch.context() as patch:
        patch.setenv("TRINITAS_PLUGIN", host_id)
        assert precedence.is_needless_plugin_server()
    assert run("uninstall", host_id).returncode == 0
    assert host.servers_file.read_bytes() == content


@pytest.mark.slow
@pytest.mark.parametrize(("host_id", "code"), [("gemini", 1), ("opencode", 0)])
def test_a_trailing_comma_is_refused_where_the_host_refuses_it(host_id, code):
    file = hosts.get(host_id).servers_file
    file.parent.mkdir(parents=True)
    file.write_text(text := '{"a": 1, /* why */}')
    done = run("install", host_id)
    assert done.returncode == code
    assert (file.read_text() == text) == ("trailing comma" in done.stdout + done.stderr) == bool(code)
