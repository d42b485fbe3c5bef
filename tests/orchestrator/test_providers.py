"""The ways in which real providers depart from OpenAI's API, each played by a mock."""

import json
import textwrap

import pytest

from tests.endpoints import completion, reply
from trinitas import ModelError, Reviews
from trinitas.embedding import model_files
from trinitas.orchestrator import Orchestrator, Provider, calls, completions, review
from trinitas.settings import MULTILINGUAL_MODEL

HELLO = [{"role": "user", "content": "hello"}]
APPROVAL = '{"findings": []}'
TEXTS = {
    "code": "def total(rows):\n    return sum(row.price * row.count for row in rows if row.is_paid)\n\n",
    "indented JSON": textwrap.indent(json.dumps({"orderId": 1207, "tags": ["new"]}, indent=8), " " * 24),
    "banners": f"# {'=' * 76}\nMAX_RETRY_COUNT = 3\n",
    "English": "The refund is sent once a second person has approved it, usually on the same day. ",
    "Russian": "Деньги возвращаются после того, как заявку одобрит второй сотрудник. ",
    "Chinese": "第二位同事批准之后，退款通常会在当天发出。",
    "Japanese": "二人目の担当者が承認すると、通常はその日のうちに返金されます。",
}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_BACKOFF_SECONDS", 0.01)


@pytest.fixture(scope="module")
def count():
    """Counts tokens with a real tokenizer of the kind that today's chat models have."""
    import tokenizers

    folder = model_files.locate(MULTILINGUAL_MODEL, lambda: None).folder
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.padding = tokenizer.truncation = None
    encode = tokenizer.compile().encode
    return lambda text: len(encode(text).ids)


def client(site, **options):
    return Orchestrator({"a": Provider(site.url, "m", None, 0, (1000, 0))}, **options)


def answer(content, tokens_read=10, **choice):
    choices = [{"message": {"content": content}, "finish_reason": "stop"} | choice]
    return reply(body={"choices": choices, "usage": {"prompt_tokens": tokens_read, "completion_tokens": 5}})


def ollama(count, context):
    """Cuts a prompt that does not fit to half of the context, and approves what is left."""

    def respond(request):
        tokens = sum(count(message["content"]) + 4 for message in request.body["messages"])
        return answer(APPROVAL, tokens if tokens < context else context // 2 + 2)

    return respond


@pytest.mark.parametrize("kind", TEXTS)
def test_a_prompt_just_over_the_context_fails_and_one_just_under_it_passes(endpoint, count, kind):
    text = TEXTS[kind] * 200
    messages, tokens = [{"role": "user", "content": text}], count(text)
    with client(endpoint(ollama(count, tokens + 10))) as roomy:
        assert roomy.ask(messages).text == APPROVAL
    site = endpoint(ollama(count, tokens - 10))
    with client(site) as cramped, pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH"):
        cramped.ask(messages)
    assert len(site.requests) == cramped.spending.calls == 1


def test_a_count_that_is_missing_or_a_guess_proves_nothing():
    dense = "x[1] = 2;\n" * 2000
    assert completions.was_cut(dense, 2050)
    assert not completions.was_cut(dense, 0)
    assert not completions.was_cut(dense, len(dense) // 4)


def test_a_review_approves_no_code_that_the_model_never_saw(endpoint, count, memory):
    begun = Reviews(memory).begin(TEXTS["code"] * 250, "A patch")
    with client(endpoint(ollama(count, 4096))) as orchestrator:
        cut, errors = review(memory, orchestrator, begun)
    assert cut.verdict is None
    assert cut.pending == list(errors) == begun.pending
    assert {error.split()[-1] for error in errors.values()} == {"OLLAMA_CONTEXT_LENGTH."}
    with client(endpoint(ollama(count, 16_384))) as orchestrator:
        assert review(memory, orchestrator, cut)[0].verdict == "approve"


def azure(request):
    if "max_tokens" not in request.body:
        return completion(APPROVAL)
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    return reply(400, {"error": {"message": message, "code": "unsupported_parameter"}})


def test_the_other_name_for_the_limit_is_tried_and_remembered(endpoint, memory):
    site = endpoint(azure)
    with client(site, retries=0) as orchestrator:
        done, errors = review(memory, orchestrator, Reviews(memory).begin("x = 1", "A patch"))
        assert (done.verdict, errors) == ("approve", {})
        site.requests.clear()
        orchestrator.ask(HELLO)
    assert [request.body["max_completion_tokens"] for request in site.requests] == [8192]


def test_a_refusal_of_both_names_is_reported_and_changes_nothing(endpoint):
    site = endpoint(lambda request: completion("fine"))
    site.script = [reply(400, {"error": "max_tokens or max_completion_tokens is too large"})] * 2
    with client(site) as orchestrator:
        with pytest.raises(ModelError, match=r"try 1 failed.*too large"):
            orchestrator.ask(HELLO)
        orchestrator.ask(HELLO)
    assert ["max_tokens" in request.body for request in site.requests] == [True, False, True]


DOWN = {"code": 502, "message": "The provider went away"}


@pytest.mark.parametrize(
    ("failure", "cause", "tries", "paid"),
    [
        (reply(body={"error": DOWN}), "502 The provider went away", 2, 0),
        (reply(body={"error": {"code": 402, "message": "No credits"}}), "402 No credits", 1, 0),
        (reply(body={"error": {"code": "429", "message": "Slow"}, "choices": None}), "429 Slow", 2, 0),
        (reply(body={"error": "Unexpected endpoint"}), "Unexpected endpoint", 2, 0),
        (answer(APPROVAL, finish_reason="error", error=DOWN), "502 The provider went away", 2, 2),
        (answer(APPROVAL, finish_reason="error"), "in the middle of its answer", 2, 2),
        (answer(APPROVAL, finish_reason="content_filter"), "content filter", 1, 1),
        (answer(APPROVAL, finish_reason="length"), "answer was cut off at", 1, 1),
    ],
)
def test_an_error_inside_a_200_is_a_failure(endpoint, failure, cause, tries, paid):
    site = endpoint(lambda request: failure)
    with client(site, retries=1) as orchestrator, pytest.raises(ModelError, match=cause):
        orchestrator.ask(HELLO)
    assert (len(site.requests), orchestrator.spending.calls) == (tries, paid)
