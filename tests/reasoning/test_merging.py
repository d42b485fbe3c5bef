import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.races import before_next_write
from trinitas import Memory, Reviews
from trinitas.reasoning import findings
from trinitas.reasoning.findings import Finding
from trinitas.reasoning.perspectives import Perspective, Strategy


def finding(summary, suggestion="", location="src/db.py:12", severity="high"):
    return {"severity": severity, "summary": summary, "location": location, "suggestion": suggestion}


PASTED = finding("The search term is pasted into the query text", "Bind it as a parameter")
INJECTION = finding("SQL injection lets a visitor read any table", "Use placeholders", "db.py:13", "critical")
TENANT = finding("The cache key omits the tenant, so customers see each other's data", "Add the tenant")
SHARED = finding("Cached replies are shared across organisations", "Scope the key", severity="critical")
LEAK = finding("The connection is left open after an exception", "Close it in a finally block")


def begin(memory, *names):
    strategy = Strategy([Perspective(name, "Look closely.") for name in names])
    return Reviews(memory).begin("The work", "A patch", strategy).id


def reviewed(memory, **by_perspective):
    id = begin(memory, *by_perspective)
    for name, some in by_perspective.items():
        review = Reviews(memory).submit(id, name, {"findings": some})
    return review


@pytest.mark.parametrize(("one", "other"), [(PASTED, INJECTION), (TENANT, SHARED)])
def test_one_problem_in_different_words_is_one_finding_that_names_both(model, memory, one, other):
    review = reviewed(memory, correctness=[LEAK, one], security=[other])
    merged, apart = review.findings
    assert (merged.severity, merged.perspectives) == ("critical", ["security", "correctness"])
    assert (merged.summary, merged.other_wordings) == (other["summary"], [one["summary"]])
    assert (apart.summary, apart.agreement) == (LEAK["summary"], 1)
    assert one["summary"] in memory.get(review.memory_id).content
    with Memory(embeddings="off") as without_model:
        assert Reviews(without_model).find(review.id)[0].findings == review.findings


def test_an_english_model_does_not_compare_other_languages(model, memory):
    one, other = finding("Соединение не закрывается при ошибке"), finding("Пароль попадает в журнал")
    assert len(reviewed(memory, a=[one], b=[other]).findings) == 2


def test_a_review_ends_by_words_when_the_model_is_missing(home):
    with Memory(embeddings="./nowhere") as memory:
        review = reviewed(memory, a=[LEAK], b=[finding("An exception leaves the connection open"), INJECTION])
    assert [one.agreement for one in review.findings] == [1, 2]


def test_an_answer_that_changes_while_the_last_is_embedded_is_merged_too(model, memory):
    id, reviews = begin(memory, "a", "b"), Reviews(memory)
    reviews.submit(id, "a", {"findings": [LEAK]})

    def answer_again():
        with Memory(embeddings="off") as other:
            Reviews(other).submit(id, "a", {"findings": [TENANT]})

    before_next_write(reviews.store, lambda: before_next_write(reviews.store, answer_again))
    assert [one.agreement for one in reviews.submit(id, "b", {"findings": [SHARED]}).findings] == [2]


@pytest.mark.parametrize(
    ("one", "other", "is_one_place"),
    [
        ("src/pay.py:10-30", "pay.py, line 22", True),
        ("`b/src/pay.py#L12`", "src\\pay.py:13:5", True),
        ("refund() in pay.py", "pay.py:40", True),
        ("refund()", "pay.py:40", True),
        ("Order.refund", "pay.py:40", True),
        ("Dockerfile:3", "line 3", True),
        ("Introduction", "the introduction", True),
        ("api/index.js:3", "web/index.js:3", False),
        ("Dockerfile:3", "Makefile:3", False),
        ("pay.py:10-12", "pay.py:40", False),
        ("Section 2", "Section 3", False),
    ],
)
def test_places_as_models_write_them(one, other, is_one_place):
    reports = {name: [Finding("low", "Missing check", name)] for name in (one, other)}
    assert len(findings.merge(reports)) == (1 if is_one_place else 2)


FINDINGS = st.builds(
    Finding,
    st.sampled_from(["high", "low"]),
    st.sampled_from(["Missing check", "Missing lock", "Slow loop"]),
    st.sampled_from(["", "a.py", "a.py:1", "b.py:1"]) | st.text("aL.:#-/ 19", max_size=8),
)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from("xyz"), st.lists(FINDINGS, max_size=4)))
def test_merging_loses_no_report_and_no_wording(by_perspective):
    reported = [one for some in by_perspective.values() for one in some]
    merged = findings.merge(by_perspective)
    assert sum(len(set(one.perspectives)) for one in merged) == len(reported)
    wordings = {text for one in merged for text in (one.summary, *one.other_wordings)}
    assert wordings == {one.summary for one in reported}
    assert findings.verdict(merged) == findings.verdict(reported)
