import tomllib

import pytest

from trinitas import InvalidInput, hosts
from trinitas.install import server_entries
from trinitas.install.config_files import ConfigFile

CODEX = hosts.get("codex")
ENTRY = {"command": "trinitas-mcp", "args": [], "env": {"A": "b"}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.toml"


def install(path, entry=ENTRY):
    file = ConfigFile(path, CODEX.servers_key, path.with_name("backups"))
    server_entries.add(file.data, CODEX, entry)
    file.save()


def uninstall(path):
    file = ConfigFile(path, CODEX.servers_key, path.with_name("backups"))
    server_entries.remove(file.data, CODEX)
    file.save(restore=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "# only a comment",
        '\n\nmcp_servers.a.command="a"  # dotted\nmodel="x"\n\n\n',
        '[mcp_servers]\r\na = { command = "a" }\r\n# last\r\n',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nx = 1\n[mcp_servers."b.c"]\ncommand = "b"',
        'prompt = """\n[mcp_servers.trinitas]\nis only text\n"""\n',
        "[[rule]]\nx = 1\n[tui]\n[[rule]]\nx = 2\n",
    ],
)
def test_toml_gets_its_bytes_back(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    install(path)
    assert text.strip() in path.read_bytes().decode(encoding)
    install(path, ENTRY | {"args": ["--db", "other.db"]})
    assert tomllib.loads(path.read_bytes().decode(encoding))["mcp_servers"]["trinitas"]["args"][0] == "--db"
    uninstall(path)
    assert path.read_bytes() == text.encode(encoding)


def test_comments_in_and_below_our_table_outlive_it(path):
    path.write_text(
        '[mcp_servers.trinitas]\n# why\ncommand = "x"\n\n# about a\n[mcp_servers.a]\ncommand = "a"\n\n'
        '[mcp_servers.trinitas.env]\nA = "b"\n# about tui\n[tui]\nx = 1\n'
    )
    uninstall(path)
    expected = '# why\n\n# about a\n[mcp_servers.a]\ncommand = "a"\n\n# about tui\n[tui]\nx = 1\n'
    assert path.read_text() == expected


def test_servers_in_an_inline_table_are_left_alone(path):
    path.write_text(text := 'mcp_servers = { a = { command = "a" } }\n')
    with pytest.raises(InvalidInput, match="cannot be added to safely"):
        install(path)
    assert path.read_text() == text
