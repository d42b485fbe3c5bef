"""A project's memory after months of work: topics from `coding_talk.json` among 2,000 turns of chatter."""

import json
import random
import statistics
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

SESSIONS = 100
SESSION_TURNS = 20
OTHER_NOTES = 100

Call = Callable[[str, dict], dict]


def measure(call: Call, titled: bool) -> tuple[float, float]:
    """The share of questions whose current answer is in the top 3, and in the top 3 above the old talk."""
    data = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    old_talk = _store_talk(call, data)
    for topic in data["topics"]:
        if "earlier" in topic:
            call("capture", {"content": topic["earlier"], "type": topic["type"]})
    current = [
        call(
            "capture",
            {"content": topic["current"], "type": topic["type"], "title": topic["title"] if titled else None},
        )["id"]
        for topic in data["topics"]
    ]

    in_top, above = [], []
    for topic, answer, contradicting in zip(data["topics"], current, old_talk, strict=True):
        for question in topic["questions"]:
            best = [hit["id"] for hit in call("search", {"query": question, "limit": 3})["results"]]
            in_top.append(answer in best)
            above.append(answer in best and contradicting.isdisjoint(best[: best.index(answer)]))
    return statistics.mean(in_top), statistics.mean(above)


def _store_talk(call: Call, data: dict) -> list[set[str]]:
    """Gives the ids of each topic's turns."""
    chance = random.Random(0)

    def filled(*templates: str) -> list[str]:
        area, thing = chance.choice(data["areas"]), chance.choice(data["things"])
        words = {
            "area": area,
            "thing": thing,
            "file": f"{area}_{thing}".replace(" ", "_"),
            "count": chance.randint(2, 300),
        }
        return [template.format(**words) for template in templates]

    topic_of_session = dict(zip(range(0, SESSIONS, 3), data["topics"], strict=False))
    old_talk = []
    for session in range(SESSIONS):
        texts = [text for _ in range(SESSION_TURNS // 2) for text in filled(*chance.choice(data["chatter"]))]
        talk, start = (
            topic_of_session.get(session, {}).get("talk", []),
            chance.randrange(0, SESSION_TURNS - 3, 2),
        )
        texts[start : start + len(talk)] = talk
        began = datetime.now(UTC) - timedelta(days=2 * (SESSIONS - session))
        ids = [
            call(
                "store_dialog_turn",
                {
                    "session_id": str(session),
                    "role": ("user", "assistant")[number % 2],
                    "content": text,
                    "created_at": (began + timedelta(minutes=number)).isoformat(),
                },
            )["id"]
            for number, text in enumerate(texts)
        ]
        if talk:
            old_talk.append(set(ids[start : start + len(talk)]))
    for _ in range(OTHER_NOTES):
        call("capture", {"content": filled(chance.choice(data["notes"]))[0], "type": "learning"})
    return old_talk
