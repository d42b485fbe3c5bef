"""Make the sample of the current format, once, when it is released: python -m tests.promises.make_store

It is a backup that holds every kind of record, with its export and its team's files. `synced` is that store
once it syncs with other machines. Samples never change.
"""

import contextlib
import gzip
import json
import os
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

from tests.clients import run
from tests.exchange.samples import SAMPLES
from tests.hosts import histories
from tests.lessons.talk import add, read, talk
from tests.repositories import git, repository
from trinitas import Distiller, Memory, Minds, Reasoner, Reviews
from trinitas.access import Access
from trinitas.events.event import Batch, Event
from trinitas.files.compressed import zstd
from trinitas.minds.descriptions import describe_some
from trinitas.sessions import recording
from trinitas.store import audit_lines, migrations, sync_tables

REMOTE = "https://example.invalid/shop.git"
DRAFTS = "Open pull requests as drafts."


def learn_lessons(memory):
    """Add learnt lessons with their quotations: a check, a personal one, and one that was removed."""
    talk(memory, "told", "no, open it as a draft", "Done.", "keep your answers short", "Yes.")
    talk(memory, "told-again", "I said drafts, please", "Done.", "indent with tabs", "Done.")
    check, _, removed = read(
        memory,
        add(DRAFTS, "as a draft", "said drafts", when="command:gh pr create"),
        add("Keep answers short.", "answers short", scope="personal"),
        add("Indent with tabs.", "with tabs"),
    ).ids
    assert run("lessons", "enforce", check).returncode == run("lessons", "remove", removed).returncode == 0


def furnish(memory):
    old = memory.capture("Refunds over 200 euros need approval.", "decision", ["billing"])
    new = memory.capture(
        "Refunds over 500 euros need approval.", "decision", supersedes=old.id, importance=0.9
    )
    memory.adr("Orders database", "Checkout needs transactions.", "Use PostgreSQL.", alternatives=["MongoDB"])
    memory.handoff(
        "Port refunds", "blocked", "The client is done.", files=["pay.py"], next_steps=["Webhooks"]
    )
    memory.set_task_status(memory.create_task("Rotate the key").id, "doing", "Half done.")
    note = memory.create(
        "用户身份 in getUserById", title="Ärger", agent_id="bot", refs=["a.py"], metadata={"n": [1]}
    )
    memory.link(
        memory.update(note.id, content="用户身份 in getUserById, edited", pinned=True).id, new.id, "explains"
    )
    memory.archive(memory.create("Archived.", expires_at="2999-01-01").id)
    memory.merge([new.id, memory.summarize(note.id).id])
    memory.create("Parcels are weighed at the dock. " * 20 + "\n\nLabels are printed last.")
    memory.capture("Our dog is a beagle.", "preference", ns="global")
    memory.store_turn("talk", "user", "Who signs off refunds?", speaker="customer")
    turn = Event("66" * 16, "user", "Port the gateway", "2026-03-14")
    recording.record_batch(memory.store, Batch("hooked", [turn], "claude-code", None))

    distiller, reviews, reasoner = Distiller.over(memory), Reviews.over(memory), Reasoner.over(memory)
    read(memory)
    for layer in ("atom", "scenario", "persona"):
        distiller.submit(distiller.extract(layer).id, {layer: f"Large refunds need approval, as {layer}."})
    for answered in (3, 1):
        review = reviews.begin("DROP TABLE refunds", "A migration", session_id="talk")
        for name in review.pending[:answered]:
            reviews.submit(
                review.id, name, [{"severity": "high", "summary": "It drops data."}], "model", {"cost": 1}
            )
    for patches in (
        [{"hypothesis": "A cold cache"}],
        [{"hypothesis": "DNS"}, {"critiques": []}, {"confidence": 1, "decision": "halt"}],
    ):
        step = reasoner.start("Why is checkout slow?", "fast")
        for patch in patches:
            reasoner.submit(step.session_id, patch)
    distiller.extract()


def bring_in(memory):
    minds, vault = Minds.over(memory), Path("vault")
    vault.mkdir()
    for name in ("Runbook", "Billing"):
        (vault / f"{name}.md").write_text(f"# {name}\n\nSee [[Billing]]. #ops\n")
    minds.add("docs", vault, read_only=True)
    minds.sync("docs")
    minds.add("ideas")
    minds.add_note("A kayak trip at dawn.", mind_id="ideas")
    describe_some(memory)
    Path("session.jsonl").write_text(SAMPLES["session.jsonl"][0], encoding="utf-8")
    run("import", "--mine", "session.jsonl")
    memory.forget(memory.recent_turns("s1")[0].id, confirm=True)
    Access(memory).create("reader", [memory.ns], read_only=True)
    with memory.engine.database.write() as tx:
        tx.execute("UPDATE minds SET folder = '/a/vault/that/is/not/mounted' WHERE folder IS NOT NULL")


def learn_from_work(memory, home):
    """Add a session with its activity, fix and digest, commits, instructions, and notes on code."""
    Path("tax.py").write_text("def compute_tax(price):\n    return price * 0.07\n")
    Path("AGENTS.md").write_text("## Money\n\nAmounts are whole cents.\n")
    git(".", "add", "tax.py", "AGENTS.md")
    git(".", "commit", "-m", "Tax books at 7 percent")
    session = histories.codex(Path.cwd())
    session[0]["payload"]["id"] = "worked"
    histories.write_lines(home / ".codex/sessions/2026/03/14/rollout-worked.jsonl", session)
    assert run("learn", env=histories.environment_with_home(home)).returncode == 0
    note = memory.capture("compute_tax does no rounding.", refs=["tax.py::compute_tax"])
    assert run("tidy", "confirm", note.id).returncode == 0
    with memory.engine.database.write() as tx:
        audit_lines.add(tx, [(4 * 10**12, '{"tool": "search", "caller": "reader"}')])


def back_up_without_paths(home):
    """Make a backup whose list of projects does not name the scratch folder."""
    projects = home / "projects.json"
    known = projects.read_text()
    projects.write_text(known.replace(str(home), "/a/folder/that/is/gone"))
    backup = Path(run("backup", cwd=home).stdout.strip())
    projects.write_text(known)
    return backup


def sync_with_another_machine(sample):
    """Keep the store with its sync tables, the folder that it wrote, and what a second machine got."""
    sample.mkdir()
    assert run("sync", "setup", "../folder", "--name", "laptop").returncode == 0
    with Memory() as memory:
        memory.forget(memory.search("beagle")[0].id, confirm=True)
        assert run("sync").returncode == 0
        setup = json.loads(sync_tables.setup_file(memory.store.settings.db_path).read_bytes())
    (sample / "memory.db.sync").write_text(json.dumps(setup | {"folder": "/a/folder/that/is/gone"}))
    shutil.copytree("../folder", sample / "folder")
    (sample / "memory.db.gz").write_bytes(gzip.compress(Path("../memory.db").read_bytes()))
    other = {"TRINITAS_HOME": str(Path("../other").resolve())}
    Path("../key").write_text(setup["key"])
    assert run("sync", "setup", "../folder", "--key-file", "../key", env=other).returncode == 0
    run("export", sample / "export.ndjson", env=other)


def main(sample):
    sample.mkdir()
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(repository(Path(scratch, "shop"), REMOTE)),
    ):
        os.environ["TRINITAS_HOME"] = scratch
        for kind in (Reviews, Reasoner, Distiller):
            kind.LIFETIME = timedelta(days=365_000)
        with Memory() as memory:
            learn_lessons(memory)
            furnish(memory)
            bring_in(memory)
            learn_from_work(memory, Path(scratch, "home"))
            run("sync-export")
            run("edit", memory.page(types=["handoff"])[0].id, "--tag", "payments")
            run("sync-export")
            with memory.engine.database.write() as tx:
                tx.execute("PRAGMA defer_foreign_keys = ON")
                for table in ("checkouts", "variants"):
                    tx.execute(f"UPDATE {table} SET root = CAST('/a/checkout/that/is/gone' AS BLOB)")
            memory.reindex()
        run("export", sample / "export.ndjson")
        backup = back_up_without_paths(Path(scratch))
        shutil.copytree(backup, sample, dirs_exist_ok=True)
        database = zstd.decompress((backup / "memory.db.zst").read_bytes())
        (sample / "memory.db.gz").write_bytes(gzip.compress(database))  # as the earlier samples have it
        shutil.copytree(".trinitas/memories", sample / "team")
        sync_with_another_machine(sample / "synced")


if __name__ == "__main__":
    main(Path(__file__).with_name(f"format{migrations.current_format()}"))
