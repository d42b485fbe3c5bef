"""What ten times the input costs in time and memory, below the limits."""

import contextlib
import json
import os
import tempfile
import time
import tracemalloc
from pathlib import Path

from tests.exchange import exports
from tests.exchange.samples import code_line, lines
from tests.hosts import histories
from tests.repositories import repository
from trinitas import Memory, Minds, Reviews, hosts
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.files import pdf
from trinitas.hooks import transcript_tail
from trinitas.hooks.state import START
from trinitas.hosts.base import PastSession
from trinitas.learning import history
from trinitas.learning import repository as repository_files
from trinitas.reasoning import answers
from trinitas.reasoning.answers import BadAnswer
from trinitas.text import words

USUAL = 90_000
"""In characters."""
HIGHEST_RATIO = 15
TOO_QUICK_TO_TIME = 0.05
"""In seconds, for the larger input."""


def prose(size):
    return "".join(f"The refund {os.urandom(3).hex()} was sent on 3 May. " for _ in range(size // 37))


def folder_of(files):
    folder = Path(tempfile.mkdtemp(dir="."))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def importing(memory, name, text):
    folder = folder_of({name: text})
    return lambda: _checked(Importer(memory.store).run(InputFiles(folder).items()))


def _checked(outcome):
    assert outcome.added, outcome
    assert not outcome.failed, outcome


def reading(files):
    """Reading alone, without the cost of storing, which would hide a reader that is slow."""
    folder = folder_of(files)

    def read():
        found = InputFiles(folder)
        assert sum(1 for _ in found.items())
        assert not found.passed_over

    return read


def indexing(memory, files):
    Minds(memory).add("vault", folder_of(files))
    return lambda: Minds(memory).sync("vault")


def finding_json(text):
    with contextlib.suppress(BadAnswer):
        answers.object_in(text, ["findings"], "")


def doing(function, *arguments):
    return lambda: function(*arguments)


def long_session(history_of, size):
    """A host's short session again and again, with new ids and times."""
    first, *others = map(json.dumps, history_of(Path.cwd()))
    once = "\n".join(others)
    copies = (
        once.replace('id": "', f'id": "{number} ').replace(str(histories.START)[:8], str(17_000_000 + number))
        for number in range(size // len(once))
    )
    return "\n".join([first, *copies])


def claude_code_session(size):
    return lines(*(code_line(str(number), "user", prose(200)) for number in range(size // 300)))


def hooking(size):
    path = folder_of({"a.jsonl": claude_code_session(size)}) / "a.jsonl"
    return lambda: list(transcript_tail.read(hosts.get("claude-code").transcript_reader(), path, START))


def learning_instructions(size):
    root = repository(folder_of({}) / "shop")
    (root / "AGENTS.md").write_text("# a\nb\n" * (size // 20))
    return lambda: list(repository_files.documents(root))


def learning_from_opencode(size):
    data = folder_of({}).absolute()
    histories.write_opencode_database(data / "opencode/opencode.db", data, copies=size // 2000)
    source = PastSession(data / "opencode/opencode.db", str(data), "s1")
    return lambda: list(history.items(history.Session(hosts.get("opencode"), source, data)))


def rolled_back_session(size):
    asked = histories.codex_says("user", "Go")
    undone = histories.codex_line("event_msg", type="thread_rolled_back", num_turns=1)
    return lines(histories.codex_line("session_meta", id="s"), *[asked, asked, undone] * (size // 100))


def queued_prompts(size):
    return lines(
        *(
            {"type": "queue-operation", "sessionId": "s", "reason": "absorbed_mid_turn", "content": f"a{n}"}
            for n in range(size // 100)
        ),
        *(
            {"type": "attachment", "attachment": {"type": "queued_command", "prompt": f"b{n}"}}
            for n in range(size // 100)
        ),
    )


def edited_artifact(size):
    made = exports.claude_calls("artifacts", id="a", content="A line of 1.\n" * (size // 26))
    edit = exports.claude_calls("artifacts", id="a", old_str="1", new_str="2")
    said = exports.claude_says("a", None, "assistant", made, *[edit] * (size // 200))
    return json.dumps([exports.claude_chat(said)])


def long_chats(size):
    numbers = range(size // 400)
    said = f"{prose(80)}{exports.markup('cite', 'turn0news1')}"
    gpt = exports.gpt_chat(*(exports.gpt_says("assistant", said) for _ in numbers))
    claude = exports.claude_chat(*(exports.claude_says(str(n), str(n // 2), "human", said) for n in numbers))
    return {"gpt.json": json.dumps([gpt]), "claude.json": json.dumps([claude])}


def unclosed_markup(size):
    text = "\ue200a\ue202 \ue203 【1† <svg <antArtifact \n:::writing{\n" * (size // 100)
    gpt = exports.gpt_chat(exports.gpt_says("assistant", text))
    claude = exports.claude_chat(exports.claude_says("a", None, "assistant", text))
    return {"gpt.json": json.dumps([gpt]), "claude.json": json.dumps([claude])}


def unclosed_frames(size):
    task = histories.opencode_tool(1, "task", "<task_result>" * (size // 26))
    summary = f"This session is being continued from\n\nAnalysis:{chr(10) * (size // 4)}a"
    compacted = code_line("1", "user", summary, isCompactSummary=True)
    return {"opencode.jsonl": lines(task), "claude.jsonl": lines(compacted)}


def notes_of_one_name(size):
    note = "---\nup: [[index]]\n---\nSee [that](../gone/index.md) and [[{}/index]]. " + prose(200)
    return {f"part/{number}/index.md": note.format(number + 1) for number in range(size // 300)}


_HISTORIES = {
    "Codex": histories.codex,
    "Gemini CLI": histories.gemini,
    "OpenCode": histories.opencode,
    "Copilot CLI": histories.copilot,
}

# Each takes a store and a size in characters, and gives the work.
WORK = {
    "capture of prose": lambda memory, size: doing(memory.capture, prose(size)),
    "capture of one word": lambda memory, size: doing(memory.capture, "aB1" * (size // 3)),
    "capture of Chinese": lambda memory, size: doing(memory.capture, "用户身份验证" * (size // 6)),
    "search": lambda memory, size: doing(memory.search, prose(size)),
    "a summary": lambda memory, size: doing(memory.summarize, memory.create(prose(size)).id),
    "a review": lambda memory, size: doing(Reviews(memory).begin, prose(size), "A patch"),
    "a broken answer": lambda memory, size: doing(finding_json, '{"a":' * (size // 10)),
    "a vault's file of headings and links": lambda memory, size: indexing(
        memory, {"a.md": "\n## a [[b #c `\n" * (size // 15)}
    ),
    "a note of quotations and fences": lambda memory, size: reading(
        {"a.md": "> # a\nb\n" * (size // 16) + "- ~~~\n> ```\n" * (size // 24)}
    ),
    "a vault of notes with one name": lambda memory, size: indexing(memory, notes_of_one_name(size)),
    "links between notes with one name": lambda memory, size: reading(notes_of_one_name(size)),
    "a note of unclosed links and pictures": lambda memory, size: reading(
        {"a.md": "a" + "[a](b(<svg data:image/a;base64,\n[c]: " * (size // 40)}
    ),
    "a PDF's broken words": lambda memory, size: doing(pdf.with_whole_words, "re-\nfund " * (size // 9)),
    "import of a JSON document": lambda memory, size: importing(
        memory, "a.json", json.dumps([{"trinitas": 1, "content": prose(200)} for _ in range(size // 200)])
    ),
    "import of a transcript": lambda memory, size: importing(memory, "a.jsonl", claude_code_session(size)),
    "a turn of unclosed tags": lambda memory, size: importing(
        memory, "a.jsonl", lines(code_line("1", "user", "<system-reminder> " * (size // 18)))
    ),
    **{
        f"import of a session of {name}": lambda memory, size, history_of=history_of: importing(
            memory, "a.jsonl", long_session(history_of, size)
        )
        for name, history_of in _HISTORIES.items()
    },
    "a session of rollbacks": lambda memory, size: reading({"a.jsonl": rolled_back_session(size)}),
    "a session of queued prompts": lambda memory, size: reading({"a.jsonl": queued_prompts(size)}),
    "reports and summaries that never end": lambda memory, size: reading(unclosed_frames(size)),
    "a hook's reading of a transcript": lambda memory, size: hooking(size),
    "OpenCode's database": lambda memory, size: learning_from_opencode(size),
    "an instruction file of headings": lambda memory, size: learning_instructions(size),
    "long chats": lambda memory, size: reading(long_chats(size)),
    "chats of unclosed markup": lambda memory, size: reading(unclosed_markup(size)),
    "an artifact with many edits": lambda memory, size: reading({"a.json": edited_artifact(size)}),
}


@contextlib.contextmanager
def _prepared(work, size):
    with tempfile.TemporaryDirectory() as folder, Memory(Path(folder, "m.db"), use="brief") as memory:
        memory.search("warm up")
        action = work(memory, size)
        words._cached_token.cache_clear()  # only the small input would fit
        yield action


def seconds(work, size):
    """Return the least processor time of three runs, which a busy machine changes little."""
    taken = []
    for _ in range(3):
        with _prepared(work, size) as action:
            started = time.process_time()
            action()
            taken.append(time.process_time() - started)
    return min(taken)


def peak_bytes(work, size):
    """Return the most that Python and numpy held at once, beyond what they held before."""
    with _prepared(work, size) as action:
        tracemalloc.start()
        try:
            action()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def grows_in_step(name):
    """Measure one kind of work, print its ratios, and return whether both are in step with the input."""
    work = WORK[name]
    usual, longer = seconds(work, USUAL), seconds(work, 10 * USUAL)
    memory = peak_bytes(work, 10 * USUAL) / peak_bytes(work, USUAL)
    print(f"{name:<40} {longer / usual:5.1f} times the time ({longer:.2f} s), {memory:4.1f} times the memory")
    return memory <= HIGHEST_RATIO and (longer / usual <= HIGHEST_RATIO or longer < TOO_QUICK_TO_TIME)
