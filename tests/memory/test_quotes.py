"""What repeats a forgotten memory goes with it, and other work stays."""

import pytest

from trinitas import NotFound, Reasoner, Reviews
from trinitas.store import runs

DECISION = "The walrusq discount for the harbour client is eleven percent until spring."
WORK = "def discount(client):\n    return 0.2  # walrusq discount for the harbour client"


def contents(memory):
    return sorted(record.content for record in memory.page(limit=100, ns="*"))


def reply(memory, text, **fields):
    return memory.store_turn("later", "assistant", text, **fields).id


@pytest.mark.parametrize(
    ("note", "repeat", "other"),
    [
        (
            DECISION,
            "As noted, the discount for the harbour client is ELEVEN percent.",
            "The discount is in spring.",
        ),
        ("Deploy on Fridays.", "You said to deploy on Fridays.", "We deploy on Mondays and rest on Fridays."),
        ("Her file is ZEBRA-7731.", "I opened zebra-7731 for you.", "Her file is ZEBRA-7732."),
        ("Write to ann@example.org first.", "I mailed ann@example.org.", "I mailed bob@example.org."),
        ("港口客户的折扣是百分之十一", "你说过客户的折扣是百分之十一。", "客户很满意。"),
    ],
)
def test_a_reply_that_repeats_a_note_goes(memory, note, repeat, other):
    id = memory.capture(note).id
    quoting = reply(memory, repeat, ns="another")
    reply(memory, other)
    assert [record.id for record in memory.forget(id).repeats] == [quoting]
    memory.forget(id, confirm=True)
    assert contents(memory) == [other]


def test_a_reply_that_repeats_an_earlier_version_goes(memory):
    id = memory.capture(DECISION).id
    reply(memory, f"Remember: {DECISION}")
    memory.update(id, content="There is no discount.")
    memory.forget(id, confirm=True)
    assert contents(memory) == []


def test_a_reply_stays_if_it_may_quote_a_note_that_stays(memory):
    id = memory.capture(DECISION).id
    corrected = DECISION.replace("spring", "autumn")
    staying = memory.capture(corrected).id
    reply(memory, f"Remember: {corrected}")
    outcome = memory.forget(id, confirm=True)
    assert outcome.removed == 1
    assert [record.id for record in outcome.also_in] == [staying]


def test_what_was_said_before_a_prompt_is_not_its_quotation(memory):
    reply(memory, "I will run the whole test suite before each commit.", created_at="2026-01-01")
    prompt = memory.store_turn("now", "user", "Run the whole test suite before each commit.").id
    reply(memory, "As always, I run the whole test suite before each commit.")
    assert memory.forget(prompt, confirm=True).removed == 1


def begin_review(memory):
    return Reviews.over(memory).begin(WORK, "Review the discount for the harbour client")


def finish(memory, review, problem):
    findings = [{"severity": "high", "summary": problem}] if problem else []
    for name in review.pending:
        review = Reviews.over(memory).submit(review.id, name, {"findings": findings})
    return review


@pytest.mark.parametrize(
    ("problem", "goes"),
    [
        (f"This goes against: {DECISION}", True),
        ("It should be eleven, as was agreed.", True),
        ("The function lacks a docstring.", False),
        (None, False),
    ],
)
def test_a_review_goes_with_a_decision_that_it_may_quote(memory, problem, goes):
    id = memory.capture(DECISION, type="decision").id
    review = finish(memory, begin_review(memory), problem)
    memory.forget(id, confirm=True)
    assert (review.id not in [one.id for one in Reviews.over(memory).find()]) == goes


def test_an_unfinished_review_is_named_and_takes_no_more_answers(memory):
    id = memory.capture(DECISION, type="decision").id
    review = begin_review(memory)
    unrelated = Reviews.over(memory.scoped(home="blog")).begin("print(1)", "Review the script")
    assert memory.forget(id).runs == [review.id]
    memory.forget(id, confirm=True)
    with pytest.raises(NotFound):
        finish(memory, review, DECISION)
    assert Reviews.over(memory).find(unrelated.id)


def conclude(memory, problem, answer):
    reasoner = Reasoner.over(memory)
    id = reasoner.start(problem, "fast").session_id
    reasoner.submit(id, {"hypothesis": answer, "evidence": []})
    reasoner.submit(id, {"critiques": []})
    return reasoner.submit(id, {"confidence": 1, "decision": "halt"}).memory_id


def test_a_conclusion_goes_and_so_does_one_that_was_drawn_from_it(memory):
    id = memory.capture(DECISION, type="decision").id
    conclude(memory, "Which discount applies?", "Eleven, so invoices are rebated.")
    conclude(memory, "Why are invoices rebated?", "Invoices follow an agreement.")
    conclude(memory, "Which colour suits our logo?", "Blue.")
    memory.forget(id, confirm=True)
    assert contents(memory) == ["Blue."]


def test_a_run_that_did_not_record_what_it_was_shown_goes_by_its_words(memory):
    id = memory.capture(DECISION, type="decision").id
    conclude(memory, "Which discount applies?", "Until spring, harbour gets eleven percent as a client.")
    conclude(memory, "Who sets a discount?", "Sales sets every discount.")
    with memory.store.write() as tx:
        for run in runs.find(tx, "reason"):
            del run.state["given"]
            runs.put(tx, run)
    memory.forget(id, confirm=True)
    assert contents(memory) == ["Sales sets every discount."]
