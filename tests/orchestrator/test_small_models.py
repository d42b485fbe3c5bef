"""Answers in the shapes that SmolLM2-135M-Instruct gave behind llama.cpp, and their like."""

import pytest

from tests.endpoints import completion, reply
from trinitas import ModelError, Reasoner, Reviews, orchestrator
from trinitas.orchestrator import Orchestrator, Provider, workflows
from trinitas.reasoning import findings
from trinitas.reasoning.distilling import Distiller, layer_prompts, reading

POOR_ANSWERS = [
    'Here they are:\n```\n{"severity": "critical", "summary": "it works as expected"}\n```',
    '["Total: "json:{"severity":"critical|high|medium|low|info","summary":"What goes wrong, and when"}]}',
    "As requested, I suggest you send the JSON-formatted data you asked for.",
    "```python\nfindings = total(filename)\n```",
]


def asking(site):
    return Orchestrator({"a": Provider(site.url, "m", None, 0, (0, 0))})


@pytest.mark.parametrize(
    "text", [*POOR_ANSWERS, findings.SHAPE.replace("critical|high|medium|low|info", "high")]
)
def test_a_poor_review_gives_no_verdict(memory, endpoint, text):
    site = endpoint(lambda request: completion(text))
    with asking(site) as model:
        review, errors = orchestrator.review(memory, model, Reviews(memory).begin("x = 1", "A patch"))
    assert (review.verdict, len(errors), len(site.requests)) == (None, 3, 9)
    assert not memory.page()


def test_a_copy_of_the_shape_is_no_hypothesis(memory, endpoint):
    text = '```json\n{"hypothesis": "Your answer", "evidence": ["one new fact or inference each"]}\n```'
    site = endpoint(lambda request: completion(text))
    with asking(site) as model, pytest.raises(ModelError, match=r"G1: after 3 tries .* from the shape"):
        orchestrator.reason(memory, model, Reasoner(memory).start("Why do refunds time out?"))
    assert not memory.page()


def test_a_copy_of_the_shape_is_no_fact(memory, endpoint):
    memory.capture("Refunds need transactions.")
    site = endpoint(lambda request: completion(layer_prompts.SHAPE.partition(',"sources"')[0] + "}]}"))
    with asking(site) as model, pytest.raises(ModelError, match="from the shape"):
        orchestrator.distill(memory, model)
    assert len(memory.page()) == 1


@pytest.mark.parametrize("text", [POOR_ANSWERS[2], reading.SHAPE.replace('"id"]', "]")])
def test_a_batch_with_only_poor_answers_is_set_aside(memory, endpoint, text):
    memory.store_turn("one", "user", "Always use pnpm in this repository, never npm.")
    site = endpoint(lambda request: completion(text))
    with asking(site) as model:
        (outcome,) = workflows.learn(memory, model, memory.ns)
    assert isinstance(outcome, workflows.BadAnswers)
    assert (len(site.requests), Distiller(memory).calls_left(), len(memory.page())) == (3, 0, 1)


def test_an_answer_that_runs_on_is_cut_at_the_servers_own_limit(endpoint):
    choice = {"message": {"content": "and so on " * 30}, "finish_reason": "length"}
    site = endpoint(lambda request: reply(200, {"choices": [choice], "usage": {"completion_tokens": 100}}))
    with asking(site) as model, pytest.raises(ModelError, match="cut off at 100 tokens"):
        model.ask([{"role": "user", "content": "Hello"}])
    assert len(site.requests) == 1


def test_a_batch_whose_answers_are_cut_off_is_set_aside(memory, endpoint):
    memory.store_turn("one", "user", "Always use pnpm in this repository, never npm.")
    choice = {"message": {"content": '{"lessons": []}'}, "finish_reason": "length"}
    site = endpoint(lambda request: reply(200, {"choices": [choice]}))
    with asking(site) as model:
        (outcome,) = workflows.learn(memory, model, memory.ns)
    assert "cut off" in str(outcome)
    assert (len(site.requests), Distiller(memory).calls_left()) == (3, 0)
