import json
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.calling import use_tool
from tests.clients import run
from tests.stores import traces
from trinitas import Memory
from trinitas.search import indexing
from trinitas.text import word_forms, words
from trinitas.text.languages import Language, guess

FORMS = {
    "новая версия": "Новую версию выкладываем по средам.",
    "цена": "Цены указаны без налога.",
    "Sicherung": "Die Datenbanksicherung läuft jede Nacht.",
    "Rechnungsnummern": "Jede Rechnungsnummer wird nur einmal vergeben.",
    "Lieferadresse": "Lieferadressen validieren",
    "yedek": "Yedeklerimizi her cuma günü alıyoruz.",
    "kitaplarımızdan": "Bu kitap çok güzel bir hediye.",
    "IŞIK": "Işık akşam kapanır.",
    "מפתח": "שמרנו את הסיסמה ליד המפתח.",
    "خادم": "نقلنا البيانات إلى الخادم الجديد.",
    "πληρωμή": "Οι πληρωμές γίνονται κάθε μήνα.",
    "anh": "Ảnh được lưu ở đây.",
}


def test_another_form_of_a_word_finds_its_note_and_no_other(memory):
    for text in FORMS.values():
        memory.capture(text)
    assert {query: [hit.content for hit in memory.search(query)] for query in FORMS} == {
        query: [text] for query, text in FORMS.items()
    }
    assert memory.search("цена", ns="*")[0].why == "words: цена"


def test_the_exact_form_comes_before_another(memory):
    exact = memory.capture("Этот договор подписан.").id
    other = memory.capture("Это договорённость сторон.").id
    assert [hit.id for hit in memory.search("договор")] == [exact, other]


def test_forgetting_leaves_no_fragment_behind(memory):
    memory.capture("Это останется.")
    id, home = memory.capture("Пароль лежит под ковриком.").id, memory.settings.db_path.parent
    assert traces(home, "оври") == ["оври"]
    memory.forget(id, confirm=True)
    assert traces(home, "оври") == []


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Why did the build fail?", Language.ENGLISH),
        ("Meet at the café", Language.ENGLISH),
        ("mit license header", Language.UNKNOWN),
        ("git rebase --onto main", Language.UNKNOWN),
        ("Wie wird der Server neu gestartet?", Language.OTHER),
        ("¿Dónde está la copia?", Language.OTHER),
        ("почему падает build", Language.OTHER),
        ("tunahifadhi nakala kila siku usiku kwenye seva mpya " * 2, Language.OTHER),
    ],
)
def test_languages_are_told_from_english(text, language):
    assert guess(text) is language


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_text_gives_terms_that_the_index_keeps_whole(text):
    tokens = words.tokens(text)
    for term in words.terms(text) + word_forms.to_index(tokens, guess(text)):
        assert term
        assert all(letter.isalnum() or not letter.isascii() for letter in term.removeprefix("_"))


def test_the_english_model_does_not_rank_or_admit_german_by_chance(model, memory):
    wanted = memory.capture("Urlaub: zwei Wochen vorher beantragen, sonst wird er nicht genehmigt.").id
    memory.capture("Wie lange ist die Kantine geöffnet und wann muss ich bezahlen?")
    assert memory.search("Wie lange vorher muss ich den Urlaub beantragen?")[0].id == wanted
    assert memory.search("Wo liegt der Schlüssel zum Keller?") == []


def test_random_text_is_indexed_within_a_bound_and_found_to_its_end(memory, monkeypatch):
    monkeypatch.setattr(indexing, "MOST_DISTINCT_TERMS", 500)
    text = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x4F00), k=5000))) + "猫"
    record = memory.create(text)
    terms = {term for passage in indexing.analyse(record).terms for term in passage.split()}
    assert len(terms) < 1200
    assert [hit.id for query in (text[:4], "猫") for hit in memory.search(query)] == [record.id] * 2


def test_the_multilingual_model_is_suggested_when_it_would_help(model, memory, monkeypatch):
    from trinitas.install.model_advice import reason_for_multilingual

    monkeypatch.setenv("LC_ALL", "en_GB.UTF-8")
    memory.capture("The backup runs at night.")
    assert reason_for_multilingual(memory.settings) is None
    monkeypatch.setenv("LC_ALL", "tr_TR.UTF-8")
    assert "tr_TR" in reason_for_multilingual(memory.settings)
    monkeypatch.setenv("LC_ALL", "C")
    memory.capture("Копия делается ночью.")
    checks = {check["name"]: check for check in json.loads(run("doctor", "--json").stdout)["checks"]}
    assert "50%" in checks["language"]["finding"]
    assert "--embeddings multilingual" in checks["language"]["fix"]


def test_install_saves_a_model_only_if_it_can_be_had(home, model_folder):
    home.mkdir()
    (home / "config.json").write_text('{"backups": 5}')
    failed = run("install", "claude", "--embeddings", "./nowhere")
    assert failed.returncode == 1
    assert "does not exist" in failed.stderr
    assert run("install", "claude", "--embeddings", model_folder).returncode == 0
    assert json.loads((home / "config.json").read_bytes()) == {"backups": 5, "embeddings": str(model_folder)}


def test_without_its_extra_the_multilingual_model_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with Memory(embeddings="multilingual") as memory:
        memory.capture("Die Rechnung ist bezahlt")
        result = use_tool(memory, "search", {"query": "Rechnung"})
    assert len(result["results"]) == 1
    assert "pip install" in str(result)
