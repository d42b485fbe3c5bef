from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trinitas import NotFound
from trinitas.reasoning import loop, steps
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.loop import State
from trinitas.reasoning.reasoner import Reasoner

FLOORS = {"fast": 0.7, "balanced": 0.8, "deep": 0.85, "max": 0.9}
PATCH_FIELDS = {"G": "evidence", "C": "critiques", "S": "confidence"}
SENTENCES = st.lists(st.sampled_from(["a", "b c", "1"]), max_size=2)
VERDICTS = st.fixed_dictionaries(
    {
        "confidence": st.sampled_from([0, 0.69, 0.7, 0.8, 0.85, 0.899, 0.9, 1]),
        "decision": st.sampled_from(["continue", "verify", "halt"]),
    },
    optional={"hypothesis": st.sampled_from(["h", "other"]), "resolved": SENTENCES},
)
JUNK = st.dictionaries(
    st.sampled_from(["hypothesis", "evidence", "critiques", "confidence", "decision", "resolved"]),
    st.none()
    | st.floats()
    | st.text(max_size=3)
    | st.lists(st.none() | st.dictionaries(st.text(max_size=1), st.integers())),
)


def iterate(state, **verdict):
    if state.stream == "G":
        state = loop.advance(state, {"hypothesis": state.hypothesis or "h"})
    return loop.advance(loop.advance(state, {"critiques": []}), verdict)


@given(
    st.sampled_from(list(FLOORS)),
    st.integers(1, 8),
    st.booleans(),
    st.lists(VERDICTS, min_size=8, max_size=8),
)
def test_a_run_ends_within_budget_and_is_never_confident_under_its_floor(profile, budget, plateau, verdicts):
    state = State(problem="p", profile=profile, max_iterations=budget, plateau=plateau)
    for count, verdict in enumerate(verdicts, 1):
        state = iterate(state, **verdict)
        has_earned_it = verdict["confidence"] >= FLOORS[profile] and count >= (1 if profile == "fast" else 2)
        assert (state.halt_reason == "confident") == (verdict["decision"] == "halt" and has_earned_it)
        if state.halt_reason:
            break
        assert state.stream == ("C" if verdict["decision"] == "verify" else "G")
    assert state.halt_reason
    assert state.iteration == count <= budget
    if state.halt_reason == "plateau":
        assert plateau
        assert count >= 3


@given(st.sampled_from("GCS"), JUNK)
@pytest.mark.slow
def test_any_patch_advances_or_shows_the_shape(stream, patch):
    state = State(
        problem="p", profile="deep", max_iterations=9, stream=stream, hypothesis="h" * (stream != "G")
    )
    try:
        assert loop.advance(state, patch).stream != stream
    except BadAnswer as error:
        assert f'"{PATCH_FIELDS[stream]}":' in str(error)


def test_a_plateau_needs_both_to_stand_still():
    for hypotheses, reason in ((["a b", "a b", "A b"], "plateau"), (["a b", "a b", "c d"], None)):
        state = State(problem="p", profile="deep", max_iterations=16, plateau=True)
        for hypothesis, confidence in zip(hypotheses, (0.5, 0.51, 0.52), strict=True):
            state = iterate(state, hypothesis=hypothesis, confidence=confidence, decision="continue")
        assert state.halt_reason == reason


def test_prompts_stay_bounded_over_32_iterations():
    state, sizes = State(problem="p", profile="max", max_iterations=32), []
    while not state.halt_reason:
        sizes.append(len(steps.prompt(state, ())))
        many = [f"{len(sizes)} {number} " + "word " * 200 for number in range(5)]
        patch = {"G": {"hypothesis": "h", "evidence": many}, "C": {"critiques": many}}
        state = loop.advance(state, patch.get(state.stream, {"confidence": 0.1, "decision": "continue"}))
    assert len(sizes) == 96
    assert max(sizes) < min(max(sizes[:9]) + 200, 6000)


@pytest.mark.slow
def test_a_run_goes_on_in_another_process_and_is_remembered(start):
    first, second = start(), start()
    first.call("capture", content="The checkout cache was added in March.")
    step = first.call("reason_start", problem="Why is checkout slow?", profile="fast")
    id = step["session_id"]
    assert (step["done"], step["iteration"], step["stream"]) == (False, 1, "G")
    assert "added in March" in step["prompt"]
    assert '{"hypothesis":' in first.refusal("reason_submit", session_id=id, output={"critiques": ["early"]})
    first.call(
        "reason_submit", session_id=id, output='Here: {"hypothesis": "A cold cache", "evidence": "Misses"}'
    )
    first.close()

    step = second.call(
        "reason_submit", session_id=id, output={"critiques": ["Not measured", "Only at night?"]}
    )
    assert "1. Not measured" in step["prompt"]
    assert "- Misses" in step["prompt"]
    assert "confidence from 0 to 1" in second.refusal(
        "reason_submit", session_id=id, output={"confidence": 85, "decision": "halt"}
    )
    end = second.call(
        "reason_submit", session_id=id, output={"confidence": "0.7", "decision": "halt", "resolved": [1]}
    )
    assert (end["done"], end["answer"], end["iterations"], end["halt_reason"]) == (
        True,
        "A cold cache",
        1,
        "confident",
    )
    assert second.found("cold")[0] == "A cold cache\n\nOpen critiques:\n- Only at night?"
    assert "has ended" in second.refusal("reason_submit", session_id=id, output={"critiques": []})


def test_cancelled_and_abandoned_runs_are_gone(memory, monkeypatch):
    reasoner = Reasoner(memory)
    reasoner.cancel(cancelled := reasoner.start("one").session_id)
    monkeypatch.setattr(Reasoner, "LIFETIME", timedelta(0))
    for id in (cancelled, reasoner.start("two").session_id):
        with pytest.raises(NotFound, match="names no run"):
            reasoner.submit(id, {"hypothesis": "h"})
