import importlib
import pkgutil

import pytest

from trinitas import hosts


def test_every_host_module_is_registered():
    known = hosts.with_histories()
    names = [f"{hosts.__name__}.{module.name}" for module in pkgutil.iter_modules(hosts.__path__)]
    modules = [importlib.import_module(name) for name in names]
    assert {module.HOST for module in modules if hasattr(module, "HOST")} == {type(host) for host in known}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("claude", "claude-code"), (" VS Code", "vscode"), ("claude_desktop", "claude-desktop"), ("trae", None)],
)
def test_a_host_is_found_by_any_of_its_names(name, expected):
    assert getattr(hosts.find(name), "id", None) == expected
