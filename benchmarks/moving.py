"""Import 100,000 records beside a bare SQLite and FTS5 insert, and check an unchanged vault."""

import json
import os
import subprocess
import time
from pathlib import Path

import apsw

from benchmarks.harness import TRINITAS, report, report_ratio, scratch_home
from benchmarks.large_stores import made_up_texts

RECORDS = 100_000
FILES = 5000


def run(*arguments: object) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output of one command."""
    started = time.perf_counter()
    process = subprocess.Popen([TRINITAS[0], *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(output)
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def bare_insert(path: Path, export: Path) -> float:
    """One table and an FTS5 index over it, filled in one transaction."""
    started = time.perf_counter()
    connection = apsw.Connection(str(path))
    connection.pragma("journal_mode", "wal")
    connection.execute("""
        CREATE TABLE notes (id TEXT UNIQUE, content TEXT);
        CREATE VIRTUAL TABLE words USING fts5 (content, content = notes, tokenize = porter);
    """)
    with connection, export.open(encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            connection.execute("INSERT INTO notes VALUES (:id, :content)", record)
            connection.execute(
                "INSERT INTO words (rowid, content) VALUES (last_insert_rowid(), :content)", record
            )
    connection.close()
    return time.perf_counter() - started


def main() -> None:
    with scratch_home() as home:
        (vault := home / "vault").mkdir()
        with (export := home / "export.ndjson").open("w", encoding="utf-8") as file:
            for number, text in enumerate(made_up_texts(RECORDS)):
                record = {
                    "trinitas": 1,
                    "id": os.urandom(6).hex(),
                    "content": text,
                    "tags": [f"t{number % 50}"],
                }
                print(json.dumps(record | {"created_at": "2026-03-14T09:30:00Z"}), file=file)
                if number < FILES:
                    (folder := vault / f"folder{number % 100}").mkdir(exist_ok=True)
                    (folder / f"{number}.md").write_text(
                        f"# Note {number}\n\n{text} [[{number // 2}]]", "utf-8"
                    )
        (vault / ".gitignore").write_text("".join(f"*.made{number}\n" for number in range(30)))

        before = bare_insert(home / "before.db", export)
        seconds, megabytes, output = run("import", export, "--json")
        bare = (before + bare_insert(home / "after.db", export)) / 2
        if (
            json.loads(output)["added"] != RECORDS
            or text
            not in json.loads(run("search", text, "--mode", "keyword", "--json")[2])["results"][0]["content"]
        ):
            raise RuntimeError("the import is not whole")
        report_ratio("import / bare SQLite and FTS5 insert", seconds, bare, "s", at_most=10)
        report("import, peak MB", megabytes, at_most=200)

        report("first index of the vault, s", run("mind", "add", "docs", vault)[0])
        report("unchanged vault, s for the whole command", run("mind", "sync")[0], at_most=1)


if __name__ == "__main__":
    main()
