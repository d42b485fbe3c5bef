import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.network import eventually
from trinitas import InvalidInput, Memory
from trinitas.search import indexing
from trinitas.text import passages

CASES = {
    "2026-03-14": "The outage was on 2026-03-14.",
    "POL-358": "See ticket POL-358 for it.",
    "don't": "We don't deploy on Fridays.",
    "a/b": "The a/b test ran for long.",
    "TODO: fix": "TODO: fix the retry loop",
    "C++": "The engine is in C++.",
    "C#": "The editor is in C#.",
    '"': 'A stray " broke the parser.',
    "=>": "Arrows such as => are fine.",
    "AND": "Join the clauses with AND here.",
    "用户": "我们需要验证用户身份。",
    "猫": "她养了一只猫和两条狗",
    "サンドボックス": "サンドボックス修正テスト",
    "데이터베이스": "데이터베이스를 백업했습니다",
    "ภาษาไทย": "ฉันเรียนภาษาไทยทุกวัน",
    "हिन्दी": "मुझे हिन्दी पसंद है",
    "ärger": "So viel ÄRGER heute",
    "strasse": "Die Straße ist gesperrt",
    "cafe": "Meet at the café",
    "ПРИВЕТ": "привет, мир",
    "user by id": "Call getUserById first.",
    "getUserById": "Call getUserById first.",
    "get_user_by_id": "Call getUserById first.",
    "settings.py": "It is read in src/app/settings.py at import.",
    "buying": "She bought a kayak.",
    "🚀": "Shipped 🚀",
    '"red green"': "First red, green later.",
}
DECOYS = [
    "Plain C is used on 2026-14-03.",
    "POL-359 and 358 more",
    "green is no red",
    "green then red",
    "हिन्द",
]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRINITAS_HOME", str(tmp_path_factory.mktemp("keywords")))
        with Memory(ns="words", embeddings="off") as memory:
            for text in [*CASES.values(), *DECOYS]:
                memory.capture(text)
            yield memory


@pytest.mark.parametrize("query", CASES)
def test_a_query_finds_the_memory_that_holds_it(filled, query):
    assert filled.search(query)[0].content == CASES[query]


@settings(max_examples=400)
@given(
    st.text(st.characters(exclude_categories=()))
    | st.lists(
        st.sampled_from([*CASES, *"\"*^:(){}-+\0'_ ", "NEAR(", " OR ", "31 Feb 2020", "999 years ago"])
    ).map("".join)
)
@pytest.mark.slow
def test_no_query_makes_search_fail(filled, query):
    if query.strip():
        assert len(filled.search(query, ns="*", limit=5)) <= 5
    else:
        with pytest.raises(InvalidInput, match="query is empty"):
            filled.search(query)


@given(st.text(st.sampled_from("ab .\n用🚀"), min_size=1, max_size=3000))
def test_passages_cover_the_text_in_order(text):
    pieces = [text[start:end] for start, end in passages.spans(text)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    if not text.isspace():
        assert max(len(piece.encode()) for piece in pieces) <= 500


def test_titles_tags_and_metadata_values_are_searched(memory):
    saved = memory.capture(
        "body", tags=["okapi"], title="Walrus", metadata={"deep": [{"key": "narwhal"}, 8123]}
    )
    for query in ("okapi", "walrus", "narwhal", "8123"):
        assert [(hit.id, query in hit.why) for hit in memory.search(query)] == [(saved.id, True)]
    assert memory.search("deep") == []


def test_a_new_store_needs_no_rebuild(memory):
    memory.capture("the quick fox")
    with memory.store.read() as tx:
        assert not indexing.is_outdated(tx)


def test_an_index_from_older_rules_is_rebuilt(memory, monkeypatch):
    memory.capture("the quick fox")
    memory.search("fox")
    with memory.engine.database.write() as tx:
        tx.keywords.remove([1])
        tx.execute("DELETE FROM catalog")
    monkeypatch.setattr(indexing, "RULES", indexing.RULES + 1)
    with Memory() as upgraded:
        assert [hit.content for hit in eventually(lambda: upgraded.search("fox"))] == ["the quick fox"]
