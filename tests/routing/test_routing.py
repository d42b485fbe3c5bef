import json
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import public_data
from tests.clients import run
from tests.endpoints import FAULTS, reply
from trinitas import InvalidInput
from trinitas.routing import cache, catalogue, scores
from trinitas.routing.router import Router
from trinitas.routing.types import Constraints, TaskType
from trinitas.settings import Settings

REGISTRY = {
    "metadata": {"last_updated": "2026-01-02"},
    "providers": [
        {"id": "acme", "free": True, "api_style": "openai", "supports": ["chat", "web_search"]},
        {"id": 5},
    ],
}
ACCEPTABLE = {
    "chat": ("claude-sonnet", "claude-opus", "gpt-5", "gemini-3"),
    "code": ("claude-opus", "claude-sonnet", "gpt-5"),
    "reasoning": ("claude-opus", "claude-fable", "gpt-5", "gemini-3"),
    "vision": ("gemini-3", "gpt-5", "claude-opus"),
    "search": ("sonar",),
    "embeddings": ("text-embedding-3", "gemini-embedding", "embed-v4"),
    "image": ("gpt-image", "gemini-3-pro-image", "gemini-3.1-flash-image"),
    "tools": ("claude-opus", "claude-sonnet", "gpt-5"),
}


@pytest.fixture(scope="module")
def real():
    files = [public_data.load(f"catalogs/{name}.json") for name in ("provider-registry", "litellm-prices")]
    return (
        catalogue.parse_registry(json.dumps(files[0])).providers,
        catalogue.parse_prices(json.dumps(files[1])),
        files,
    )


def providers_from(url):
    registry, account = Router(Settings.load(registry_url=url)).registry()
    return [provider.id for provider in registry.providers], account


@pytest.mark.slow
def test_each_task_gets_an_answer_that_a_practitioner_would_accept(real, endpoint, start):
    site = endpoint(lambda request: reply(body=real[2][request.path == "/prices"]))
    env = {"TRINITAS_REGISTRY_URL": f"{site.url}/registry", "TRINITAS_PRICES_URL": f"{site.url}/prices"}
    fetched, built_in = start(env=env), start()
    for task, names in ACCEPTABLE.items():
        for server, source in ((fetched, site.url), (built_in, "built-in table of 2026")):
            found = server.call("route_best_model", task_type=task)
            assert found["recommendation"]["model"].startswith(names)
            assert found["recommendation"]["reasons"]
            assert 1 <= len(found["alternatives"]) <= 4
            assert source in found["source"]
    assert run("route", "search", env=env).stdout.startswith("1. perplexity  sonar-pro")
    assert len(site.requests) == 2

    assert fetched.call("list_available_providers")["count"] == 155
    page = fetched.call("list_available_providers", supports="web_search", limit=2)
    assert (page["count"], page["next_offset"], page["providers"][0].keys()) == (
        3,
        2,
        {"id", "api_style", "free", "supports"},
    )


@settings(max_examples=40)
@given(
    st.sampled_from(get_args(TaskType)),
    st.builds(
        Constraints,
        st.booleans(),
        st.lists(st.sampled_from(["OpenAI", "anthropic", "google", "perplexity"])),
        st.sampled_from([None, "openai", "anthropic", "google"]),
        st.sampled_from([None, 0, 0.05, 1, 20]),
        st.sampled_from([None, 8000, 500_000]),
        st.lists(st.sampled_from(["OpenAI", "anthropic", "groq", "openrouter", "nobody"])),
    ),
)
def test_constraints_are_never_broken(real, task, wanted):
    providers, models, _ = real
    try:
        choices = scores.choose(task, wanted, providers, models, "2026-12-01")
    except InvalidInput as error:
        assert getattr(wanted, str(error).split()[0].removeprefix("constraints.")) not in (None, [])
        return
    styles = {provider.id: provider.api_style for provider in providers}
    assert choices
    for choice in choices:
        same = [one for one in models if (one.provider, one.name) == (choice.provider, choice.model)]
        assert choice.provider not in map(str.lower, wanted.exclude_providers)
        if wanted.providers:
            assert choice.provider in map(str.lower, wanted.providers)
        if wanted.api_style:
            assert styles[choice.provider] == wanted.api_style
        if wanted.max_cost is not None:
            assert max(choice.cost.values()) <= wanted.max_cost
        if wanted.min_context:
            assert max(one.context or 0 for one in same) >= wanted.min_context
        if same:
            assert max(one.retires or "9999" for one in same) > "2026-12-01"


def test_the_constraint_that_excludes_all_is_named(server):
    constraints = {"api_style": "openai", "min_context": 10**8}
    assert "min_context excluded all" in server.refusal(
        "route_best_model", task_type="code", constraints=constraints
    )
    free = server.call("route_best_model", task_type="code", constraints={"preferFree": True})
    assert "has a free tier" in free["recommendation"]["reasons"]


def test_routing_is_held_to_the_providers_that_the_user_has(start):
    server = start(env={"TRINITAS_PROVIDERS": "Claude, mistral"})

    def routed(**constraints):
        found = server.call("route_best_model", task_type="code", constraints=constraints)
        return [one["provider"] for one in (found["recommendation"], *found["alternatives"])], found["source"]

    assert routed()[0] == ["anthropic", "mistral", "anthropic", "anthropic"]
    assert routed(exclude_providers=["anthropic"])[0] == ["mistral"]
    providers, source = routed(providers=["gemini", "antropic"])
    assert set(providers) == {"google"}
    assert source.endswith("has no provider called antropic.")
    assert "setting allows only Claude, mistral" in server.refusal("route_best_model", task_type="image")

    calls = server.call("execute_review", content="x = 1", task="A patch")["calls"]
    assert {call["route"]["provider"] for call in calls} == {"anthropic", "mistral"}
    assert run("route", "code", "--provider", "groq").stdout.startswith("1. groq")


def test_a_copy_is_kept_and_revalidated(endpoint, monkeypatch):
    site = endpoint(
        lambda request: reply(304) if "if-none-match" in request.headers else reply(body=REGISTRY, etag='"1"')
    )
    for _ in range(2):
        assert providers_from(f"{site.url}/r?key=hidden") == (
            ["acme"],
            f"Providers: {site.url}/r, fetched just now; it is dated 2026-01-02.",
        )
    assert len(site.requests) == 1
    monkeypatch.setattr(cache, "FRESH_SECONDS", 0)
    assert providers_from(f"{site.url}/r?key=hidden")[0] == ["acme"]
    assert site.requests[1].headers["if-none-match"] == '"1"'


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_fetch_falls_back_and_says_so(endpoint, monkeypatch, fault):
    site = endpoint(lambda request: FAULTS[fault])
    site.script = [reply(body=REGISTRY)]
    providers_from(site.url)  # before the deadlines are shortened, since this fetch must succeed
    for name, value in {"FRESH_SECONDS": 0, "FETCH_SECONDS": 0.2, "READ_TIMEOUT_SECONDS": 0.3}.items():
        monkeypatch.setattr(cache, name, value)
    ids, account = providers_from(f"{site.url}/never")
    assert "anthropic" in ids
    assert "built-in table" in account
    assert "failed" in account

    for _ in range(2):
        ids, account = providers_from(site.url)
        assert ids == ["acme"]
        assert "stale" in account
    assert len(site.requests) == 3  # a failure is not tried again at once
