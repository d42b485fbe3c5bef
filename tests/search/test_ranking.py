import statistics
from datetime import UTC, date, datetime, timedelta

import pytest

from benchmarks import datasets
from tests import public_data
from tests.cli.calling import use_tool
from trinitas import Memory, times
from trinitas.memory import writing
from trinitas.search import sketches
from trinitas.search.gathering import Effort
from trinitas.text.periods import periods

FRUGAL = Effort(
    whole_scope=10, postings=30, by_words=40, by_vector=80, by_period=30, ranked=50, with_neighbours=20
)
"""Makes a small store take the path of a large one."""


def best(memory, query, **options):
    return memory.search(query, **options)[0]


def fill(memory, texts):
    with memory.engine.database.write() as tx:
        for text in texts:
            writing.insert(tx, memory.store.draft(None, type="note", content=text))


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on 8 May, 2023", "2023-05-08", "2023-05-08"),
        ("May 8th 2023", "2023-05-08", "2023-05-08"),
        ("2023-05-08", "2023-05-08", "2023-05-08"),
        ("in December 2022", "2022-12-01", "2022-12-31"),
        ("in Feb", "2026-02-01", "2026-02-28"),
        ("during 2021", "2021-01-01", "2021-12-31"),
        ("yesterday", "2026-03-10", "2026-03-10"),
        ("last week", "2026-03-02", "2026-03-08"),
        ("last Friday", "2026-03-06", "2026-03-06"),
        ("next month", "2026-04-01", "2026-04-30"),
        ("three days ago", "2026-03-08", "2026-03-08"),
        ("the past 2 weeks", "2026-02-25", "2026-03-11"),
    ],
)
def test_periods(text, first, last):
    period = periods(text, datetime(2026, 3, 11, 12).astimezone())[0]
    start, end = (times.from_ms(round(day * times.DAY_MS)).astimezone().date() for day in period)
    assert (start, end - timedelta(1)) == (date.fromisoformat(first), date.fromisoformat(last))


def test_words_that_only_look_like_dates():
    assert periods("you may march to port 2020 on 31 June 2020x", times.now()) == []


def test_a_reply_is_found_through_its_question_but_not_across_sessions(memory):
    memory.store_turn("a", "assistant", "Which port should the gateway use?")
    memory.store_turn("b", "user", "Lunch!")
    memory.store_turn("a", "user", "Make it 8443.")
    hits = memory.search("gateway port")
    assert [hit.content for hit in hits] == ["Which port should the gateway use?", "Make it 8443."]
    assert hits[1].why == "answers a match"


def test_the_named_speaker_and_the_named_time_win(memory):
    now = datetime.now(UTC)
    for session, (speaker, days) in enumerate([("Ada", 1), ("Bo", 40), ("Ada", 200), ("Cy", 90)]):
        memory.store_turn(
            str(session), "user", "I fixed the build.", speaker=speaker, created_at=now - timedelta(days)
        )
    assert (hit := best(memory, "what did Bo fix")).speaker == "Bo"
    assert "speaker" in hit.why
    assert (hit := best(memory, f"the build on {now - timedelta(200):%d %B %Y}")).session_id == "2"
    assert "date" in hit.why
    assert best(memory, "what happened yesterday").session_id == "0"


def test_importance_settles_a_tie_and_never_buries_a_better_match(memory):
    important = memory.capture("mail retry policy", importance=1).id
    memory.capture("job retry policy")
    assert best(memory, "retry policy").id == important
    better = memory.capture("webhook retry policy", importance=0).id
    assert best(memory, "webhook retry policy").id == better


def test_a_decision_outranks_older_talk_but_not_newer(model, memory):
    query = "Which database do we use for sessions?"
    memory.store_turn("a", "user", "Let's use Redis as the database for sessions.", created_at="2024-01-01")
    decision = memory.capture(
        "Sessions are kept in PostgreSQL, since Redis lost them on restart.", "decision"
    ).id
    assert best(memory, query).id == decision
    newer = memory.store_turn("b", "user", "We use SQLite as the database for sessions from now on.").id
    assert best(memory, query).id == newer


def test_many_later_notes_on_the_subject_do_not_push_out_the_talk_that_answers(memory):
    said = memory.store_turn("a", "user", "The gateway listens on port 8443.", created_at="2024-01-01").id
    fill(memory, (f"The gateway port is named in the file of service {number}." for number in range(20)))
    assert said in [hit.id for hit in memory.search("gateway listens port", limit=5)]


def test_an_exact_name_beats_a_close_meaning(model, memory):
    exact = memory.capture("Seen once in the nightly job: E4417.").id
    memory.capture("The payment error means that the card was declined.")
    assert best(memory, "what does payment error E4417 mean").id == exact


def test_a_query_related_to_nothing_finds_nothing(model, memory):
    for text in (
        "Refunds need a second approval.",
        "We deploy on Tuesdays.",
        "Сегодня хорошая погода",
        "猫が好きです",
    ):
        memory.capture(text)
    for query in ("migration routes of arctic terns", "xyzzy", "настройка базы данных", "サーバーの設定"):
        assert memory.search(query) == []


def test_the_only_literal_match_comes_first(model, memory):
    for text in (
        "Ticket POL-3581 is about invoices",
        "The WHO report is due in May",
        "Alice is the IT contact.",
    ):
        memory.capture(text)
    literal = memory.create(
        "Rounding is half-even", refs=["docs/plan.md"], tags=["billing"], metadata={"for": "Acme"}
    )
    assert {best(memory, query).id for query in ("plan.md", "Acme", "billing")} == {literal.id}
    handoff = memory.handoff("Port refunds", "blocked", "Waiting for keys.")
    assert best(memory, "handoff").id == best(memory, "blocked").id == handoff.id


def test_a_hit_says_in_numbers_how_it_matches_and_a_tool_leaves_them_out(model, memory):
    memory.capture("The puppy needs its vaccination before Friday.")
    by_meaning = best(memory, "dog shots deadline")
    assert by_meaning.similarity > 0.5
    assert by_meaning.coverage == 0
    by_words = best(memory, "puppy kennel", mode="keyword")
    assert by_words.similarity is None
    assert by_words.coverage == 0.5
    assert "coverage" not in use_tool(memory, "search", {"query": "puppy"})["results"][0]


@pytest.mark.slow
def test_filters_apply_before_ranking(memory):
    weak = memory.capture("An aside, among many other words, that mentions the cache once.", tags=["rare"]).id
    fill(memory, (f"cache cache {number}" for number in range(5000)))
    memory.engine.searcher.effort = FRUGAL
    assert [hit.id for hit in memory.search("cache", tags=["rare"])] == [weak]


def test_common_words_cost_little_and_still_count(memory):
    wanted = memory.capture("zebra cache").id
    memory.capture("zebra stripes")
    small = memory.capture("cache", ns="small").id
    fill(memory, (f"cache {number}" for number in range(500)))
    memory.engine.searcher.effort = FRUGAL
    assert (hit := best(memory, "zebra cache", ns="default")).id == wanted
    assert hit.why == "words: zebra, cache"
    assert [hit.id for hit in memory.search("cache", ns="small")] == [small]


@pytest.mark.slow
def test_recall_on_a_slice_of_the_public_sets_in_one_namespace(model, memory, monkeypatch):
    talk, (faq,) = (
        public_data.load("retrieval/locomo-dev.json")[1],
        public_data.load("retrieval/stackfaq.json"),
    )
    ids = {
        item["id"]: use_tool(memory, *datasets.storing(item))["id"]
        for item in talk["items"] + faq["items"][:200]
    }
    answerable = [asked for asked in faq["questions"][::3] if ids.keys() >= set(asked["evidence"])]
    memory.reindex()

    def recall(searching, questions):
        hits = (
            [{"id": hit.id} for hit in searching.search(asked["question"], limit=10)] for asked in questions
        )
        return statistics.mean(map(datasets.recall, questions, [ids] * len(questions), hits))

    exhaustive = recall(memory, talk["questions"])
    assert exhaustive >= 0.80
    assert recall(memory, answerable) >= 0.76
    memory.engine.searcher.effort = Effort(whole_scope=10)
    monkeypatch.setattr(sketches, "FIRST_PASS_FROM", 10)
    assert recall(memory, talk["questions"]) >= exhaustive - 0.02
    with Memory(fusion="rrf") as by_rank:
        assert 0.55 < recall(by_rank, talk["questions"]) < exhaustive
