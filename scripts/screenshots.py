"""Photograph the viewer over an invented shop's memories. Usage: python -m scripts.screenshots FOLDER

docs/viewer.png is the one named search.png.
"""

import random
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import TRINITAS, scratch_home
from tests.browser.chromium import chromium
from trinitas import Memory, times
from trinitas.reasoning.reviews import Reviews

AREAS = {"orders": "order", "auth": "token", "payments": "pay", "deploys": "deploy", "database": "sql"}


def furnish(memory: Memory) -> str:
    """Gives the id of a memory with a history."""
    chance, ids = random.Random(1), []
    for number, topic in enumerate(datasets.sample_notes()):
        began = times.now() - timedelta(days=chance.triangular(3, 70, 20))
        for place, text in enumerate(topic["talk"]):
            memory.store_turn(
                f"s{number}",
                "assistant" if place == 2 else "user",
                text,
                created_at=began + timedelta(minutes=place),
            )
        old = memory.capture(topic["earlier"], topic["type"]).id if "earlier" in topic else None
        tags = [tag for tag, word in AREAS.items() if word in str(topic).lower()]
        draft = topic["current"].split(". ")[0] + "."
        ids.append(memory.capture(draft, topic["type"], tags, title=topic["title"], supersedes=old).id)
        memory.update(ids[-1], content=topic["current"], created_at=began + timedelta(days=2))
    for other in ids[3:12:2]:
        memory.link(ids[0], other)
    memory.capture("Prefers small commits with imperative subjects.", "preference", ns="global")
    memory.handoff(
        "Port refunds to the new gateway",
        "in_progress",
        "The client is done.",
        next_steps=["Handle webhooks"],
    )
    for title, status in (("Add an index on orders.customer", "todo"), ("Rotate the signing key", "done")):
        memory.set_task_status(memory.create_task(title).id, status)
    reviews = Reviews.over(memory)
    review = reviews.begin("ALTER TABLE ...", "A SQL migration that adds a region to orders")
    finding = {
        "severity": "high",
        "summary": "NOT NULL with no default fails on existing rows.",
        "location": "0042.sql:1",
    }
    for name in review.pending:
        reviews.submit(review.id, name, [finding | {"suggestion": "Add it as nullable, then backfill."}])
    memory.search("embed what is waiting")
    return ids[0]


def main(folder: Path) -> None:
    with scratch_home(), Memory(ns="shop") as memory, chromium() as browser:
        id = furnish(memory)
        places = {name: name for name in ("memories", "tasks", "reviews", "graph")}
        places |= {
            "search": f"memories?q=which database do we use for orders&id={id}",
            "talk": "conversations?session=s0",
        }
        with subprocess.Popen(
            [TRINITAS[0], "viewer", "--port", "0", "--edit"], stdout=subprocess.PIPE, text=True
        ) as viewer:
            try:
                link, page = (
                    viewer.stdout.readline().strip(),
                    browser.new_page(viewport={"width": 1360, "height": 800}),
                )
                for name, place in places.items():
                    page.emulate_media(color_scheme="dark" if name in ("memories", "graph") else "light")
                    page.goto(f"{link}#/{place}", wait_until="networkidle")
                    page.screenshot(path=folder / f"{name}.png")
            finally:
                viewer.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
