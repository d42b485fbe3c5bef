"""Fenced code, headings and sentences, which every feature reads alike."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trinitas.files import markdown, pictures
from trinitas.memory.digesting import prose
from trinitas.reasoning import answers
from trinitas.text import structure

CODE = "Never do this. #tag [[Link]] <svg a></svg>"


@pytest.mark.parametrize(
    "block",
    [
        f"```sh\n{CODE}\n```",
        f"~~~\n{CODE}\n~~~",
        f"````md\n```\n{CODE}\n```\n````",
        f"- ```\n  {CODE}\n  ```",
        f"\n\t```\n\t{CODE}\n\t```",
        f"```\r\n{CODE}\r\n```\r",
    ],
)
def test_fenced_code_is_no_prose_to_any_reader(block):
    text = f"Before.\n{block}\nAfter. #real"
    assert prose.sentences(text) == ["Before.", "After.", "#real"]
    assert markdown.parse(text).tags == ["real"]
    assert markdown.parse(text).links == []
    assert pictures.without_embedded(text) == text


def test_an_indented_list_is_prose():
    assert markdown.parse("Plan\n\n\t- [[Billing]]").links == [("Billing", "links_to")]


@pytest.mark.parametrize("output", ["~~~json\n[1]\n~~~", "```\n[1]```", "```json [1]```", "`[1]`"])
def test_a_model_s_list_may_be_fenced(output):
    assert answers.object_in(output, ["items"], "") == {"items": [1]}


def test_sections_start_at_headings_outside_code():
    found = structure.sections("a\n# C#\n~~~\n# b\n~~~\n### c\n## Two ##\nd", deepest=2)
    assert found == [("", "a\n"), ("C#", "\n~~~\n# b\n~~~\n### c\n"), ("Two", "\nd")]


def test_an_abbreviation_ends_no_sentence():
    found = structure.sentences("Use a queue, e.g. Redis. E.g. A vs. B? 好。是")
    assert found == ["Use a queue, e.g. Redis. ", "E.g. A vs. B? ", "好。", "是"]


@given(st.lists(st.sampled_from(["```", "~~~", "\n", "\r", "> ", "- ", "# ", "a. ", "\t", "\0", "\x0c"])))
def test_cutting_a_text_loses_nothing(pieces):
    text = "".join(pieces)
    assert "".join(part.text for part in structure.parts(text)) == text
    assert "".join(structure.sentences(text)) == text
