"""A later memory that answers differently comes first. One that only shares the subject does not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trinitas.search import conflicts

CORRECTIONS = [
    (
        "Which port does the cache listen on?",
        "The cache listens on port 6379.",
        "After the rebuild, the cache now listens on port 7000 instead.",
    ),
    (
        "When is the release cut?",
        "The release is cut on Mondays.",
        "The release is no longer cut on Mondays; it happens each Friday.",
    ),
    ("What do unit tests run with?", "Unit tests run with Jest.", "Vitest replaced Jest for unit tests."),
    ("What is the upload limit?", "Uploads are limited to 10 MB.", "The upload limit is 50 MB."),
    ("Are pull requests squashed?", "Pull requests are squashed.", "Pull requests are not squashed."),
    ("На каком порту работает база?", "База работает на порту 5432.", "База работает на порту 6543."),
]
SAME_SUBJECT = [
    (
        "Which port does the test cache listen on?",
        "The test cache listens on port 6379.",
        "The live cache listens on port 7000.",
    ),
    (
        "Which port does the cache listen on?",
        "The cache listens on port 6379.",
        "The cache is now flushed nightly.",
    ),
    ("Which Python does CI test?", "CI tests Python 3.11.", "CI also tests Python 3.13."),
    (
        "What is the timeout for uploads?",
        "The timeout for uploads is 30 seconds.",
        "The timeout for downloads is 9 seconds.",
    ),
    (
        "Where are the docs hosted?",
        "The docs are hosted on Netlify.",
        "The docs moved from Sphinx to MkDocs.",
    ),
]


def as_note(memory, text, day):
    saved = memory.capture(text)
    return memory.update(saved.id, created_at=day).id


def as_turn(memory, text, day):
    return memory.store_turn(day, "user", text, created_at=day).id


@pytest.mark.parametrize("stored", [as_note, as_turn])
def test_the_correction_comes_first(memory, stored):
    for number, (question, earlier, later) in enumerate(CORRECTIONS):
        here = memory.scoped(home=f"case{number}")
        old, new = stored(here, earlier, "2025-01-01"), stored(here, later, "2026-01-01")
        assert [(hit.id, hit.newer) for hit in here.search(question)] == [(new, None), (old, new)], question
        assert here.get(old).superseded_by is None


def test_a_shared_subject_is_no_correction(memory):
    for number, (question, earlier, later) in enumerate(SAME_SUBJECT):
        here = memory.scoped(home=f"case{number}")
        old = as_note(here, earlier, "2025-01-01")
        assert here.capture(later).conflicts == [], question
        assert here.search(question)[0].newer is None
        assert here.concerns() == []
        assert here.search(earlier)[0].id == old


def test_capture_names_the_conflict_and_the_way_out(server):
    old = server.call("capture", content="The cache listens on port 6379.")
    assert "conflicts" not in old
    new = server.call("capture", content="The cache listens on port 7000.")
    assert [one["id"] for one in new["conflicts"]] == [old["id"]]
    assert f'supersedes "{old["id"]}"' in new["hint"]
    hits = server.call("search", query="cache port", detail="brief")["results"]
    assert [hit.get("newer") for hit in hits] == [None, new["id"]]
    assert (
        server.call("capture", content="The cache listens on port 7000.", supersedes=old["id"])["id"]
        == new["id"]
    )
    assert server.found("cache port") == ["The cache listens on port 7000."]


@given(
    st.text(), st.lists(st.sampled_from(["now", "not", "3", "v2-", "5 ms", "cache", "`x`", "from", ".", "İ"]))
)
def test_no_text_corrects_itself_or_breaks_the_reader(text, some_words):
    for one in (text, " ".join(some_words)):
        assert not conflicts.corrects(one, one)
    assert conflicts.corrects(text, " ".join(some_words), {"cach"}) in (True, False)
