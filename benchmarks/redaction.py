"""Secrets that redaction misses, text that it masks wrongly, and its time on hostile input."""

import functools
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import TRINITAS, median_ms, report, scratch_home
from benchmarks.made_up_secrets import BASE62, generated
from benchmarks.secret_cases import HELD_OUT, SECOND_HELD_OUT, Cases, unmarked
from trinitas import Memory
from trinitas.redaction import masking, redact
from trinitas.settings import Settings

EACH = 1000
MEGABYTE = 10**6
MOST_RUNS = 25
DIGITS_TO_LETTERS = str.maketrans("0123456789", "bcdfghjklm")
PASTES = ["password=", "token=", "gh secret set A --body otter{n}kiln\n", "| password | otter{n}kiln |\n"]
HOSTILE = [
    "a",
    "aB3",
    "sk-",
    "-eyJ",
    "://a:",
    "password=",
    "password ",
    "token: '",
    "-----BEGIN PRIVATE KEY-----",
    "a.",
    "A1/",
    "curl ",
    "token for a ",
    "password>",
    "--token ",
    "mysql -p",
    "mysql ' ",
    'curl -u "a',
    "curl;",
    "--password abc ",
    "echo ",
    "machine a login ",
    "a:5432:b:c:",
    "|password",
    "|password|\n|-|\n",
    "|-",
    "token=",
    "token=$",
    "token=${a ",
    "password=a ",
    "password=abc123 ",
    'password="',
    "password='a' ",
    "pass_",
    "auth: ",
    '"',
    "' token -a ",
    '\\"',
    "$(token -a ",
    "https://example.com/a?token=b ",
    "| password | abc123 |\n",
    "| a | b | key |\n",
    "gh secret set ",
    "gh secret set A --body otter{n}kiln\n",
    "vault login ",
    "echo a | sudo -S ",
    "sh -c 'sh -c \"token -a\"'\n",
    "secret set <<A\n",
    "key -a;",
    "key -a '\n",
    "key -a \\\n",
    "Cookie: a=b; ",
    "use password ",
    "with password '",
    '("token", ',
    "/secrets/",
    "name: ",
    "identified by '",
    "a:a@tcp(",
    "What is the password?\nThe user answered: a\n",
    "\n# -u@{word}",
    "\n sql {word}",
    "\n'  key<<{word}",
    "key -a {word}\n",
    "sed -i s/s/s/{word} token ",
    "echo {word} > token > token\n",
    "<private>",
    "<private>a</private>",
    "the <private> tag ",
    "# a <private> b ",
    "<private ",
    "diff --git a\n+<private>\n",
]


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=Path(__file__).parents[1], encoding="utf-8")


def random_keys(length: int) -> str:
    """Keys of no known shape, and as short as is masked, which is the slowest case."""
    letters = "".join(random.Random(0).choices(BASE62, k=length))
    return " ".join(letters[start : start + 24] for start in range(0, length, 25))


def repeated(unit: str, length: int) -> str:
    """A text of this length. Each {n} in the unit is another number, and each {word} another word."""
    units = (
        unit.replace("{n}", str(number)).replace("{word}", str(number).translate(DIGITS_TO_LETTERS))
        for number in range(length // len(unit.replace("{word}", "a")) + 1)
    )
    return "".join(units)[:length]


def processor_ms(value: object, settings: Settings) -> float:
    started = time.process_time()
    masking.masked(value, settings)
    return (time.process_time() - started) * 1000


def in_pieces(text: str) -> list[dict[str, str]]:
    """JSON that holds a text in pieces of 200 characters."""
    return [{"note": text[start : start + 200]} for start in range(0, len(text), 200)]


def report_cases(title: str, held_out: Cases) -> None:
    def as_events(pairs: list[tuple[str, str]]) -> list[str]:
        return [f"{question}\nThe user answered: {answer}" for question, answer in pairs]

    for name, cases in {"commands": held_out.commands, "answers": as_events(held_out.answers)}.items():
        missed = [case for case in cases if re.findall("«(.*?)»", case)[0] in redact(unmarked(case))]
        report(f"{title}: missed of {len(cases)} {name}", len(missed))
    harmless = held_out.harmless_commands + as_events(held_out.harmless_answers)
    altered = [case for case in harmless if redact(case) != case]
    report(f"{title}: altered of {len(harmless)} harmless ones", len(altered))


def report_times(prose: str) -> None:
    ms = functools.partial(processor_ms, settings=Settings.load())
    prose = repeated(prose, MEGABYTE)
    ms(prose)  # to compile the patterns
    for form, shape in {"text": str, "JSON": in_pieces}.items():
        usual = ms(shape(prose))
        hostile = {unit: ms(shape(repeated(unit, MEGABYTE))) for unit in HOSTILE}
        worst = max(hostile, key=hostile.__getitem__)
        report(f"{form}: processor ms for 1 MB of prose", usual)
        report(f"{form}: for 1 MB of `password=`", hostile["password="])
        report(f"{form}: worst of {len(HOSTILE)} hostile patterns", hostile[worst], of=repr(worst))
        report(f"{form}: that, in times the prose", hostile[worst] / usual)
        if form == "text":
            growth = {unit: hostile[unit] / ms(repeated(unit, MEGABYTE // 10)) for unit in HOSTILE}
            worst = max(growth, key=growth.__getitem__)
            report("worst time for ten times the input", growth[worst], at_most=15, of=repr(worst))


def report_stop_hook(unit: str, pastes: int) -> None:
    """Run the Stop hook, with no server, until it has stored what follows some pastes of 1.8 MB."""
    with scratch_home() as home:
        transcript, texts = home / "one.jsonl", [repeated(unit, 1_800_000)] * pastes + ["The end"]
        with transcript.open("w", encoding="utf-8") as file:
            for number, text in enumerate(texts):
                line = {
                    "type": "user",
                    "uuid": f"u{number}",
                    "sessionId": "one",
                    "timestamp": 1773480600 + number,
                }
                print(json.dumps(line | {"message": {"role": "user", "content": text}}), file=file)
        event = {
            "hook_event_name": "Stop",
            "session_id": "one",
            "cwd": str(home),
            "transcript_path": str(transcript),
        }
        seconds: list[float] = []
        while "The end" not in stored_turns() and len(seconds) < MOST_RUNS:
            started = time.perf_counter()
            subprocess.run([TRINITAS[0], "hook"], input=json.dumps(event).encode(), check=True)
            seconds.append(time.perf_counter() - started)
        left = len(texts) - len(stored_turns())
        subprocess.run([TRINITAS[0], "import", transcript], capture_output=True, check=True)
        lost = len(texts) - sum("otter" not in text for text in stored_turns())
    name = f"Stop hook on {pastes} of {unit!r}"
    report(f"{name}: longest run, s", max(seconds), at_most=8, of=f"{len(seconds)} runs")
    report(f"{name}: turns left to an import", left)
    report(f"{name}: then lost or unmasked", lost, at_most=0)


def stored_turns() -> list[str]:
    with Memory(embeddings="off") as memory:
        return [turn.content for turn in memory.page(types=["turn"], limit=100)]


def main() -> None:
    report_cases("first set", HELD_OUT)
    report_cases("second set", SECOND_HELD_OUT)
    missed = Counter()
    for kind, text, secret in generated(EACH):
        missed[kind] += secret[-8:] in redact(text) or secret[:8] in redact(text)
    for kind, count in missed.items():
        report(f"missed of {EACH}: {kind}", count)

    scopes = datasets.load("locomo-dev") + datasets.load("stackfaq")
    innocent = {
        "public texts": [item["text"] for scope in scopes for item in scope["items"]],
        "lines of source": git(
            "grep", "-h", "", "--", "protocol", "transports", "trinitas", "schema.sql"
        ).splitlines(),
        "lines of git log": git("log", "--stat").splitlines(),
    }
    for name, texts in innocent.items():
        altered = [masked for text in texts if (masked := redact(text)) != text]
        report(f"altered of {len(texts)} {name}", len(altered))
        for masked in altered if "-v" in sys.argv else ():
            print("   ", masked[max(masked.find("[REDACTED") - 60, 0) :][:120])

    keys = random_keys(10**6)
    report("ms to mask 1,000,000 characters of random keys", median_ms(redact, [keys] * 3), at_most=2000)

    report_times("\n".join(innocent["public texts"]))
    for unit in PASTES:
        report_stop_hook(unit, 1)
    report_stop_hook(PASTES[0], 20)
    report_stop_hook(PASTES[2], 20)


if __name__ == "__main__":
    main()
