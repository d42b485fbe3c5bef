"""An invented shop's project, with something for every screen of the viewer. The docs' picture shows it."""

import contextlib
import uuid
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from tests.repositories import git, repository
from trinitas import Memory, Reviews, times
from trinitas.events.event import Batch, Event
from trinitas.files.private_files import make_folder
from trinitas.sessions import injection_log, recording

NS = "shop"
PLAIN_SCREENS = (
    *("lessons", "payoff"),
    *("timeline", "files", "told", "briefing", "memories", "decisions"),
    *("pinned", "archived", "graph", "tidy", "tasks", "reviews", "sync"),
)
TAX, REFUNDS, TAX_TESTS = "src/billing/tax.py", "src/billing/refunds.py", "tests/test_tax.py"


def said(role, content):
    return {"role": role, "content": content}


def did(type, content, **more):
    return {"role": "", "type": type, "content": content} | more


def changed(*paths):
    return did("edit", f"Changed {', '.join(paths)}", refs=list(paths))


def committed(hash, message):
    return did("commit", message, details={"commit": hash})


ROUNDING = [
    said("user", "Invoices with many lines are a cent off the total at checkout. Find out why, and fix it."),
    said("assistant", "I will compare how the two totals are worked out."),
    did("read", f"Read {TAX}, src/checkout/cart.py", refs=[TAX, "src/checkout/cart.py"]),
    did(
        "command",
        "Run the tax tests\n$ pytest tests/test_tax.py\nFailed:\nAssertionError: total 119.01 is not 119.00",
        status="failed",
    ),
    changed(TAX, TAX_TESTS),
    did("command", "Run the tax tests\n$ pytest tests/test_tax.py", status="passed"),
    committed("4be17c2", "Round VAT once for each invoice"),
    said(
        "assistant",
        "The invoice rounded VAT on **each line**, while the cart rounded it once. Both now call "
        "`vat_for_total`, so they cannot drift apart.\n\n| Lines | Before | After |\n|---|---|---|\n"
        "| 3 | 119.00 | 119.00 |\n| 40 | 119.01 | 119.00 |\n\nCredit notes still need the same change.",
    ),
]
WEBHOOKS = [
    said("user", "Move refunds to the new payment gateway, and keep the old webhooks working."),
    changed(REFUNDS, "src/billing/webhooks.py", "tests/test_refunds.py"),
    did("command", "Run the tests\n$ pytest -q", status="passed"),
    committed("91d03af", "Send refunds through the new gateway"),
    committed("c27e5b8", "Accept both gateways' webhook signatures"),
    said(
        "assistant",
        "Refunds now go through `GatewayClient`. Webhooks from either gateway are verified and "
        "handled once, even if they arrive twice.",
    ),
]
ORDERS = [
    said("user", "The orders page takes four seconds for our largest customers. Can you speed it up?"),
    changed("src/orders/queries.py", "migrations/0042_orders_by_customer.sql"),
    committed("7f2a9e1", "Index orders by customer and date"),
    said(
        "assistant",
        "The page scanned every order. With an index on `(customer_id, created_at)` it loads in 90 ms "
        "for a customer with 50,000 orders.",
    ),
]


def record_session(memory, session_id, steps, began, host="claude-code", branch="main"):
    """Store a session as the hooks would, with three minutes between its steps."""
    turns = [
        Event(uuid.uuid4().hex, created_at=times.iso(began + timedelta(minutes=3 * n)), branch=branch, **step)
        for n, step in enumerate(steps)
    ]
    recording.record_batch(memory.store, Batch(session_id, turns, host, None))


def log_injection(memory, session_id, time, event, tokens, reasons, ns=NS):
    make_folder(memory.settings.hooks_folder)
    entry = injection_log.Injection(times.iso(time), session_id, event, tokens, reasons, ns)
    injection_log.append(memory.settings.hooks_folder / f"{session_id.encode().hex()[:99]}.injected", entry)


def checkout(folder: Path) -> Path:
    """Make the shop's repository."""
    repository(folder)
    (folder / "src/billing").mkdir(parents=True)
    for path in (TAX, REFUNDS, "src/billing/legacy_rates.py"):
        (folder / path).write_text(f"# {path}\n")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Add billing")
    return folder


def furnish(folder: Path) -> SimpleNamespace:
    """Fill the store. Return the project's folder, and the ids of some memories."""
    with contextlib.chdir(checkout(folder)), Memory(ns=NS) as memory:
        shop = _notes(memory)
        _work(memory)
        began = times.now() - timedelta(hours=1)
        record_session(memory, "orders", ORDERS, began - timedelta(hours=27), "gemini", "slow-orders")
        record_session(memory, "webhooks", WEBHOOKS, began - timedelta(hours=3), "codex", "new-gateway")
        record_session(memory, "rounding", ROUNDING, began, "claude-code", "fix-rounding")
        log_injection(
            memory, "rounding", began - timedelta(seconds=5), "SessionStart", 212, [(shop.rule, "briefing")]
        )
        log_injection(
            memory,
            "rounding",
            began + timedelta(minutes=7),
            "PostToolUse",
            96,
            [(shop.decision, f"file {TAX}")],
        )
        memory.update(shop.decision, created_at=began - timedelta(hours=2))
        for age, note in enumerate(memory.page(types=["note", "rule", "task", "handoff", "review"])):
            memory.update(note.id, created_at=began - timedelta(days=2 + 2 * age))
    git(folder, "rm", "src/billing/legacy_rates.py")
    git(folder, "commit", "-m", "Take rates from the tax service")
    shop.folder = folder
    return shop


def _notes(memory):
    old = memory.capture("Refunds over 200 euros need a second approval.", tags=["payments"])
    memory.capture("Refunds over 500 euros need a second approval.", tags=["payments"], supersedes=old.id)
    text = f"Amounts are whole cents, never floats. `{TAX}` rounds **half up**, as the tax office does."
    decision = memory.capture(text.replace("half up", "to even"), "decision", ["billing"], title="Money").id
    memory.update(decision, content=text, title="Money is kept in cents", tags=["billing", "tax"])
    rule = memory.capture("Run the migrations on staging before production.", "rule").id
    memory.pin(rule)
    memory.link(decision, rule)
    memory.archive(memory.capture("The Friday deploy freeze lasts until noon.").id)
    return SimpleNamespace(
        decision=decision,
        rule=rule,
        stale=memory.capture("VAT rates for 2024 are listed in src/billing/legacy_rates.py.").id,
        earlier=memory.capture("The cache listens on port 6379.").id,
        later=memory.create("the cache listens on port 6379.").id,
        original=memory.capture("Invoice numbers are issued by the ledger service.").id,
        duplicate=memory.create("Invoice numbers are issued by the ledger service!").id,
    )


def _work(memory):
    steps = ["Round credit notes the same way", "Backfill March"]
    memory.handoff("Fix VAT rounding", "in_progress", "Invoices are done.", next_steps=steps)
    for title, status in (("Add a region to orders", "todo"), ("Rotate the signing key", "done")):
        memory.set_task_status(memory.create_task(title).id, status)
    reviews = Reviews(memory)
    review = reviews.begin("ALTER TABLE ...", "A SQL migration that adds a region to orders")
    finding = {
        "severity": "high",
        "summary": "`NOT NULL` with no default fails on existing rows.",
        "location": "0043.sql:1",
        "suggestion": "Add it as nullable, then backfill.",
    }
    for name in review.pending:
        reviews.submit(review.id, name, [finding])
    reviews.begin("def refund(): ...", "The new gateway's retry logic")


def screens(shop):
    """The address of every screen, by a name for it."""
    return {name: f"{name}?ns={NS}" for name in PLAIN_SCREENS} | {
        "session": f"session?ns={NS}&session=rounding",
        "file": f"file?ns={NS}&path={TAX}",
        "search": f"memories?ns={NS}&q=rounding+cents&id={shop.decision}",
    }
