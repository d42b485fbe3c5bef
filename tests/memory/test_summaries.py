import pytest

from trinitas.text.sentences import merged

REPORT = (
    "Good morning everyone. The weather was lovely. "
    "The checkout outage came from an expired TLS certificate on the payment gateway. "
    "An expired TLS certificate on the payment gateway caused the checkout outage. "
    "Lunch was pizza. "
    "We renewed the certificate and checkout recovered within an hour. "
    "Certificate expiry on the gateway will now raise an alert before any outage. "
    "Thanks. See you soon."
)


@pytest.mark.parametrize("with_model", [False, True])
def test_a_summary_is_central_and_does_not_repeat_itself(request, start, with_model):
    if with_model:
        request.getfixturevalue("model")
    server = start()
    source = server.call("capture", content=REPORT, tags=["incident"])["id"]
    server.found("load the model")
    item = server.call("memory_get", id=server.call("memory_summarize", id=source)["id"])["item"]
    assert item["content"].count("expired TLS certificate") == 1
    assert "renewed" in item["content"]
    assert not any(word in item["content"] for word in ("morning", "weather", "pizza", "Thanks"))
    assert (item["tags"], [(link["id"], link["relation"]) for link in item["links"]]) == (
        ["incident"],
        [(source, "derived_from")],
    )


@pytest.mark.parametrize(
    "text",
    ["x", "?!", "用户身份。" * 500, "word " * 5000, ". ".join(f"Fact {n} of many" for n in range(2000))],
    ids=len,
)
def test_any_text_can_be_summarised(memory, text):
    assert 0 < len(memory.summarize(memory.capture(text).id).content) <= 2600


def test_a_merge_drops_repeats_and_nothing_else():
    code = "```\nif a:\n    go()\n```"
    texts = [
        "We deploy on Tuesdays. Use pnpm.",
        "use  pnpm! We deploy on Thursdays.",
        code,
        code.replace("a:", "b:"),
        code,
    ]
    assert merged(texts).split("\n\n") == [texts[0], "We deploy on Thursdays.", code, texts[3]]
