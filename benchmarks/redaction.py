"""Secrets that redaction misses, text that it masks wrongly, and its time on hostile input."""

import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import median_ms, report
from benchmarks.made_up_secrets import BASE62, generated
from trinitas.redaction import redact

EACH = 1000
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
    "gh secret set A --body b{n}cdef\n",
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


def main() -> None:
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

    growth = [
        median_ms(redact, [unit * (10**6 // len(unit))])
        / median_ms(redact, [unit * (10**5 // len(unit))] * 3)
        for unit in HOSTILE
    ]
    report(
        "worst time for ten times the input",
        max(growth),
        at_most=15,
        of=repr(HOSTILE[growth.index(max(growth))]),
    )


if __name__ == "__main__":
    main()
