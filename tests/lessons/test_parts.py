"""What is captured in one package of a monorepo is told there."""

import os

import pytest

from tests.lessons.test_telling import Claude, told
from tests.remote.test_audience import Team, join
from trinitas import Memory

TASTE, DECISION, RULE = "Style with Tailwind", "Pages render on the server", "Never force a push"


@pytest.fixture
def go(project, monkeypatch):
    for name in ("apps/web/src/page.tsx", "services/billing/tax.py", "tools/cli/go.mod"):
        (project / name).parent.mkdir(parents=True)
        (project / name).touch()

    def to(folder):
        monkeypatch.chdir(project / folder)
        return Claude(project / folder, os.urandom(4).hex())

    return to


@pytest.mark.slow
@pytest.mark.parametrize("is_joined", [False, True])
def test_another_package_hears_only_the_rule_until_it_goes_there(
    go, project, start, tmp_path, listen, endpoint, is_joined
):
    if is_joined:
        join(Team(tmp_path / "team", listen, endpoint).url, project)
    web = go("apps/web")
    agent = start(cwd=web.folder, env={"TRINITAS_EMBEDDINGS": "off"})
    assert "only in apps/web" in agent.call("capture", content=TASTE, type="preference")["part"]
    agent.call("capture", content=DECISION, type="decision")
    assert '["apps/web/"]' in agent.call("capture", content=RULE, type="rule")["part"]

    def heard(context):
        return [one for one in (TASTE, DECISION, RULE) if one in context]

    assert heard(told(web, web.start())) == [TASTE, DECISION, RULE]
    billing = go("services/billing")
    assert heard(told(billing, billing.start())) == [RULE]
    assert heard(told(billing, billing.read("tax.py"))) == []
    assert heard(told(billing, billing.read(project / "apps/web/src/page.tsx"))) == [TASTE, DECISION]
    there = start(cwd=billing.folder, env={"TRINITAS_EMBEDDINGS": "off"})
    assert heard(str(there.call("recall"))) == [RULE]
    assert heard(str(there.call("search", query="Tailwind"))) == [TASTE]


@pytest.mark.parametrize(
    ("folder", "fields", "part"),
    [
        ("apps/web/src", {}, "apps/web"),
        ("tools/cli", {"type": "preference"}, "tools/cli"),
        ("tools", {}, None),
        ("apps/web", {"refs": ["src/page.tsx"]}, "apps/web"),
        ("apps/web", {"refs": ["./"]}, None),
        ("apps/web", {"refs": ["README.md"]}, None),
        ("apps/web", {"ns": "global"}, None),
        ("apps/web", {"type": "preference", "when": "command:git push"}, None),
        ("apps/web", {"type": "rule", "refs": ["apps/web/src/page.tsx"]}, None),
        (".", {"type": "rule", "refs": ["apps/web/"]}, "apps/web"),
        (".", {"refs": ["services/billing/tax.py"]}, "services/billing"),
        (".", {"refs": ["services/billing/tax.py", "apps/web/src/page.tsx"]}, None),
        (".", {"refs": ["../other/"]}, None),
    ],
)
def test_the_part_of_a_new_memory(go, folder, fields, part):
    go(folder)
    with Memory(embeddings="off") as memory:
        assert memory.capture(TASTE, **fields).part == part


def test_a_repeat_or_a_correction_can_widen_a_part_and_no_agent_narrows_the_users_rule(go):
    go("apps/web")
    with Memory(embeddings="off") as user:
        agent = user.scoped(author="agent")
        agent.capture(TASTE, "preference")
        agent.capture("Test in a browser", "rule")
        assert agent.capture("Test in a browser", "rule", refs=["apps/web/"]).part == "apps/web"
        user.capture(RULE, "rule")
        assert agent.capture(RULE, "rule", refs=["apps/web/"]).part is None
        go("services/billing")
        assert agent.capture(TASTE, "preference").part is None
        old = agent.capture("Node 20 is used", refs=["./"])
        assert agent.capture("Node 22 is used", supersedes=old.id).part is None
