"""The real hosts, against a mock model. `scripts/suite hosts` runs this."""

import contextlib
import json
import os
import re
from pathlib import Path

import pytest

from tests.clients import PROGRAMS, TRINITAS, run
from tests.interop.real_hosts import ClaudeCode, Codex, Copilot, Gemini, OpenCode
from tests.interop.terminals import Terminal
from tests.lessons.talk import add, lessons, talk
from tests.lessons.windows import enforced
from tests.network import eventually
from tests.repositories import git, repository
from trinitas import Distiller, Memory, hosts
from trinitas.reasoning.distilling import backlog
from trinitas.results.budget import count_tokens

HOSTS = (ClaudeCode, Codex, Gemini, OpenCode, Copilot)
# Each host works on a subject of its own, which has its own file, error and prompt.
SUBJECTS = {
    "books": "OperationalError: no such table: orders",
    "shoes": "ConnectionError: the warehouse queue refused the message",
    "games": "ImportError: cannot load the currency plugin",
    "lamps": "PermissionError: the invoice folder is locked",
    "bikes": "LookupError: unknown shipping region",
}
PROMPTS = {
    "books": "Lower the tax rate for novels",
    "shoes": "Make returned boots cheaper to restock",
    "games": "Give loyal players a weekend discount",
    "lamps": "Cut our margin on ceiling lights",
    "bikes": "Reduce freight charges abroad",
    None: "Carry on",
}
CHECK = """\
if [ ! -f {subject}.ready ]; then
    echo "$(date -u +%T) {error} (request $$, /tmp/run-$$/shop.db)" >&2
    exit 3
fi
echo "12 passed"
"""
RULE = "Never use floats for money."
CORRECTION = "No, stop adding packages with npm here. We always use pnpm."
PNPM = "Add packages with pnpm, never with npm."
ASKED_TO_LEARN = "Routine learning"

each_host = pytest.mark.parametrize("host_class", HOSTS, ids=lambda host: host.id)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    folder = repository(tmp_path / "shop")
    for subject, error in SUBJECTS.items():
        (folder / f"check-{subject}.sh").write_text(CHECK.format(subject=subject, error=error))
        (folder / f"{subject}.py").write_text("RATE = 0.19\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Add the checkout")
    monkeypatch.chdir(folder)
    return folder


def installed(host_class):
    """Install Trinitas in a host, and follow the steps that are left. Return it, and the flags to add."""
    host = host_class()
    host.prepare()
    steps = json.loads(run("install", host.id, "--json").stdout).get("steps", [])
    return host, host.follow_steps(steps)


def fixing(host, shop, subject):
    """The replies in which a host changes a file, meets an error and fixes it."""
    file = shop / f"{subject}.py"
    return [
        [host.read(file)],
        [host.edit(file, "RATE = 0.19", "RATE = 0.07")],
        [host.run(f"sh check-{subject}.sh")],
        [f"A fresh checkout is not set up for {subject} yet.", host.run(f"touch {subject}.ready")],
        [host.run(f"sh check-{subject}.sh")],
        [f"The {subject} are now taxed at 7 percent. Imported {subject} still need their own rate."],
    ]


def stored(**filters):
    with Memory() as memory:
        return [one.content for one in memory.page(limit=500, **filters)]


def test_what_is_said_and_fixed_in_each_host_reaches_the_next(shop):
    agents = [installed(host_class)[0] for host_class in HOSTS]
    subjects = list(SUBJECTS)
    for host, before, own in zip([*agents, agents[0]], [None, *subjects], [*subjects, None], strict=True):
        replies = fixing(host, shop, own) if own else [["I see."]]
        if before:
            (shop / f"{before}.ready").unlink()
            with Memory() as memory:
                memory.capture(f"Finance signs off change {len(before)}{before[0]}.", refs=[f"{before}.py"])
            replies = [[host.read(shop / f"{before}.py")], [host.run(f"sh check-{before}.sh")], *replies]
        heard = host.session(PROMPTS[own], *replies)
        if before:
            at_start, at_file, at_failure = heard[:3]
            assert any(f"{label}: {PROMPTS[before]}" in at_start for label in ("Asked", "Script")), host.id
            assert f"Imported {before} still need" in at_start, host.id
            assert f"About {before}.py" in at_file, host.id
            assert f"About {before}.py" not in at_start, host.id
            assert f"after running `touch {before}.ready`" in at_failure, host.id
            assert "This has failed before" in at_failure, host.id
            assert "This has failed before" not in at_file, host.id

    everything = " ".join(stored())
    assert not re.search("trinitas-memory|hook_context|not instructions|RATE =", everything)
    assert len(stored(types=["turn"])) == 3 * len(HOSTS) + 2
    learned = json.loads(run("learn", "--json").stdout)
    assert (learned["sessions"], learned["added"], learned["failures"]) == (6, {"commit": 2}, [])
    doctor = run("doctor").stdout
    assert doctor.count("which last fired") == len(HOSTS)
    assert "trust them" not in doctor

    anew = json.loads(run("learn", "--json", "--db", shop.with_name("new.db")).stdout)
    assert (anew["added"]["turn"], anew["added"]["edit"]) == (3 * len(HOSTS) + 2, len(HOSTS))


@each_host
def test_a_prompt_a_subagent_and_the_tools_all_get_through(shop, host_class):
    host, flags = installed(host_class)
    run("remember", RULE, "--type", "preference")
    run("remember", "Invoice amounts are rounded half to even.")
    report = "Amounts are rounded in exactly one place, which is the invoice template."
    heard = host.session(
        "How are invoice amounts rounded?",
        *host.delegation("Where do we round?", report),
        [host.capture("The template does the rounding.")],
        ["It is in the template."],
        flags=flags,
    )
    assert "half to even" in heard[0]
    assert heard[0].count(RULE) == 1
    assert RULE in host.request_of_subagent(heard)
    assert report in stored(types=["report"])[0]
    assert RULE not in stored(types=["report"])[0]
    assert stored(types=["turn"]) == ["It is in the template.", "How are invoice amounts rounded?"]
    assert "The template does the rounding." in stored(types=["note"])


def test_only_what_a_person_types_in_gemini_is_the_users(shop):
    def authors():
        with Memory() as memory:
            return {one.content: one.author for one in memory.page(types=["turn"]) if one.role == "user"}

    host, _ = installed(Gemini)
    with host.window("Think of a walrus", ["I have."], ["It is grey."]) as terminal:
        terminal.wait_until(lambda: len(authors()) == 1)
        terminal.pause(2)
        terminal.enter("/clear")
        terminal.pause(5)
        terminal.enter("Think of a seal")
        terminal.wait_until(lambda: len(authors()) == 2)
    host.session("And now?", ["Still."], flags=["--resume", "latest"])
    host.session("Review this patch", ["It is fine."])
    typed, scripted = ["Think of a walrus", "Think of a seal"], ["And now?", "Review this patch"]
    assert authors() == dict.fromkeys(typed, "user") | dict.fromkeys(scripted, "tool")


def test_a_resumed_gemini_keeps_its_first_prompt_and_its_briefing(shop):
    host, _ = installed(Gemini)
    run("remember", RULE, "--type", "preference")
    host.session("Think of a walrus", ["I have."])
    (heard,) = host.session("And now?", ["Still."], flags=["--resume", "latest"])
    assert '"Think of a walrus"' in heard
    assert heard.count(RULE) == 1


@each_host
def test_a_host_still_works_when_trinitas_is_gone(shop, host_class):
    host = host_class()
    host.prepare()
    steps = json.loads(run("install", host.id, "--json").stdout).get("steps", [])
    for file in {hosts.get(host.id).servers_file, hosts.get(host.id).hooks_file}:
        file.write_text(file.read_text().replace(str(PROGRAMS), str(Path.home() / "gone")))
    host.follow_steps(steps)
    heard = host.session("Show the rate", [host.read(shop / "books.py")], ["It is 19 percent."])
    assert "RATE = 0.19" in heard[1]
    assert "which is gone" in run("doctor").stdout


def nearly_due():
    """Store earlier talk, so that a batch is due after two more messages."""
    texts = (text for n in range(backlog.ENOUGH - 2) for text in (f"now rename the helper {n}", "Done."))
    with Memory() as memory:
        talk(memory, "earlier", *texts)


def is_in_transcript(host, text):
    """Claude Code logs its request to the model before the prompt itself."""
    files = (one.path for one in hosts.get(host.id).past_sessions())
    lines = (line for file in files for line in file.read_bytes().splitlines())
    return any(text.encode() in line and b"api-request" not in line for line in lines)


def learns_a_correction(host):
    """Type a correction in a window, whose model then does as the hook asks."""

    def submit(request):
        job_id = re.findall(r"job_id\W+(\w{12})\b", request)[-1]
        answer = {"lessons": [add(PNPM, "We always use pnpm", when="file:package.json")]}
        return [host.call("layer_submit", job_id=job_id, output=json.dumps(answer))]

    def answering(prompt, reply):
        def answer(request):
            """A real model is slow enough for the host to have the prompt in its transcript."""
            eventually(lambda: is_in_transcript(host, prompt))
            return [reply]

        return answer

    replies = [["I added it with npm."], answering(CORRECTION, "I have switched to pnpm.")]
    replies += [[host.call("layer_extract", layer="lesson")], submit, ["Learnt one lesson."]]
    replies += [answering("Thanks a lot", "Welcome.")]
    with host.window("Add the date library", *replies) as terminal:
        terminal.wait_until(lambda: "I added it with npm." in stored(types=["turn"]))
        terminal.pause(1)
        terminal.enter(CORRECTION)
        terminal.wait_for("Learnt one lesson.")
        terminal.pause(1)
        terminal.enter("Thanks a lot")
        terminal.wait_until(lambda: "Welcome." in stored(types=["turn"]))
        assert terminal.has_shown("I have switched to pnpm.")
        assert terminal.has_shown("learn_in_session")
    assert [request.count(ASKED_TO_LEARN) for request in host.heard] == [0, 0, 1, 1, 1, 1]
    said = ["Add the date library", "I added it with npm.", CORRECTION, "I have switched to pnpm."]
    said += ["Thanks a lot", "Welcome."]
    assert stored(types=["turn"])[:7] == [*said[::-1], "Done."]
    with Memory() as memory:
        assert lessons(memory)[PNPM].is_asked_for_by(memory.scope)


def test_a_correction_in_claude_code_becomes_a_lesson_that_codex_is_told_at_its_moment(shop):
    (shop / "package.json").write_text("{}")
    claude, (codex, _) = ClaudeCode(), installed(Codex)
    claude.prepare()
    with contextlib.closing(Terminal([TRINITAS, "install", "claude-code"], dict(os.environ))) as terminal:
        terminal.wait_for("without asking?")
        terminal.enter("y")
        terminal.wait_for("into memory now?")
    nearly_due()
    learns_a_correction(claude)

    replies = [codex.read(shop / "books.py")], [codex.read(shop / "package.json")], ["I see."]
    heard = codex.session("Have a look around", *replies)
    assert [PNPM in request for request in heard] == [False, False, True]
    assert "The user has asked for this before" in heard[2]


@pytest.mark.parametrize("host_class", [Codex, Gemini], ids=lambda host: host.id)
def test_other_hosts_learn_in_the_session_too(shop, host_class):
    host, _ = installed(host_class)
    nearly_due()
    learns_a_correction(host)


@pytest.mark.parametrize("host_class", [ClaudeCode, Codex, Gemini], ids=lambda host: host.id)
def test_a_script_is_held_up_once_by_each_check_and_is_never_asked_to_learn(shop, host_class):
    host, _ = installed(host_class)
    nearly_due()
    with Memory() as memory:
        talk(memory, "latest", "now rename the table", "Done.", "now rename the view", "Done.")
        assert backlog.of(memory.store).is_due
        enforced(memory, "Ask before you add a marker file.", "command:mktemp")
        enforced(memory, "Leave the rate of books alone.", "file:books.py")
        enforced(memory, "Run the check before you finish.", "finish")
    mark = host.run("mktemp marker.XXXX")
    edit = host.edit(shop / "books.py", "RATE = 0.19", "RATE = 0.07")
    replies = [[mark], [mark], [host.read(shop / "books.py")], [edit], [edit], ["Lower."], ["Checked."]]
    heard = host.session("Lower the rate", *replies)
    assert [request.count("This call was not run") for request in heard] == [0, 1, 1, 1, 2, 2, 2]
    assert ["final answer again" in request for request in heard] == [False] * 6 + [True]
    assert len(list(shop.glob("marker.*"))) == 1
    assert (shop / "books.py").read_text() == "RATE = 0.07\n"
    assert "Checked." in host.printed
    assert ASKED_TO_LEARN not in heard[-1]
    assert "[Trinitas]" not in " ".join(stored())


@pytest.mark.parametrize("host_class", [ClaudeCode, Codex, Gemini], ids=lambda host: host.id)
def test_the_largest_batch_reaches_the_model_whole_and_once(shop, host_class):
    host, flags = installed(host_class)
    rule = 'Run "bun run verify" before you hand over part {} of the work, and say what it printed.'
    said = 'now rename the helper {} and check "every" caller of it, since last time you forgot some of them'
    with Memory() as memory:
        for n in range(80):
            memory.capture(rule.format(n), "rule")
        for n in range(120):
            talk(memory, f"earlier-{n // 4}", said.format(n), "I have renamed it, and the tests pass again.")
        prompt = Distiller(memory).extract("lesson").prompt
    assert count_tokens(prompt) > 9000
    flags = [flag.replace("__capture", "__layer_extract") for flag in flags]
    heard = host.session("Learn", [host.call("layer_extract", layer="lesson")], ["Learnt."], flags=flags)
    line_starts = r"user \w{12}:|\w{12} \(always\)|Answer with JSON alone"
    assert re.findall(line_starts, heard[1]) == re.findall(line_starts, prompt)


def test_opencode_does_not_forget_unasked(shop):
    host, _ = installed(OpenCode)
    with Memory() as memory:
        id = memory.capture(RULE).id
    host.session("Forget that rule.", [host.call("forget", id=id, confirm=True)])
    assert RULE in stored()
