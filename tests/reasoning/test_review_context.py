import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.code import conftest
from tests.code.shop import CART, TAX
from tests.hosts.events import Session
from trinitas import Memory, Reviews
from trinitas.reasoning import patches

shop, memory = conftest.shop, conftest.memory


def diff(*options):
    return subprocess.check_output(["git", "diff", *options, "HEAD"], encoding="utf-8")


def prompt_for(memory, content, task="A patch"):
    reviews = Reviews(memory)
    return reviews.messages(reviews.begin(content, task))["correctness"][1]["content"]


def section(prompt, label):
    return prompt.partition(f"<{label}-")[2].partition(f"</{label}-")[0]


def test_a_diff_is_reviewed_with_what_is_known_of_its_files(shop, memory):
    session = Session(shop.folder, "one")
    session.say("user", "Mend the checks")
    session.use("Bash", "Exit code 1\nKeyError: unlisted territory", failed=True, command="make check")
    session.use("Edit", "ok", file_path=str(shop.folder / "src/tax.py"), new_string="x")
    session.use("Bash", "12 passed", command="make check")
    session.send("Stop")
    memory.capture("Finance signs off every figure.", "decision", refs=["src/tax.py"])
    memory.capture("Never import Django from tax.py.", "rule")
    memory.capture("Write British English.", "preference")
    memory.capture("Invoices were once a cent short.", "error", refs=["src/tax.py:5"])
    memory.capture("Oksana wrote most of src/tax.py.")
    for type in ("decision", "rule", "error", "note"):
        memory.capture(f"Baskets hold fifty things ({type}).", type, refs=["src/cart.py"])
    memory.capture("Vendored, so leave it.", "decision", refs=["vendor/tax.py"])
    memory.capture("Zebras approve it.", "decision", refs=["src/tax.py"], ns="elsewhere")

    shop.write({"src/tax.py": TAX.replace("19", "16")})
    prompt = prompt_for(memory, diff())
    assert "Finance signs" in section(prompt, "decisions")
    assert "Oksana" in section(prompt, "notes")
    assert all(word in section(prompt, "rules") for word in ("Django", "British"))
    assert all(words in section(prompt, "failures") for words in ("a cent short", "unlisted territory"))
    assert not any(word in prompt for word in ("Baskets", "Vendored", "Zebras"))
    assert "Finance signs" in prompt_for(memory, "x = 1", task="Review src/tax.py")


def test_what_no_longer_holds_is_left_out(shop, memory):
    def decide(text, **fields):
        return memory.capture(text, "decision", refs=["src/tax.py"], **fields).id

    decide("Embassies skip it through is_exempt.")
    decide("Quarterly filing.", supersedes=decide("Monthly filing."))
    shop.git("switch", "-c", "experiment")
    shop.commit({"src/trial.py": "TRIAL = 1\n"})
    with Memory() as on_branch:
        on_branch.capture("Flat levy everywhere.", "decision", refs=["src/tax.py"])
    shop.git("switch", "-")
    shortened = TAX.partition("def is_exempt")[0]
    shop.commit({"src/tax.py": shortened})

    shop.write({"src/tax.py": shortened.replace("19", "16")})
    prompt = prompt_for(memory, diff(), "Rates, filing, embassies and the levy")
    assert "Quarterly" in prompt
    assert not any(word in prompt for word in ("Embassies", "Monthly", "Flat levy"))


def test_a_memory_of_what_the_diff_itself_removes_is_shown(shop, memory):
    memory.capture("Old phones still need src/cart.py.", "decision")
    memory.capture("The law requires is_exempt in src/tax.py.", "decision")
    shop.commit({"src/cart.py": None, "src/tax.py": TAX.partition("def is_exempt")[0]})
    assert [bool(hit.stale) for hit in memory.search("old phones, the law")] == [True, True]
    prompt = prompt_for(memory, diff("HEAD~"))
    assert "Old phones" in prompt
    assert "The law" in prompt


def test_one_file_s_many_notes_leave_room_for_another_s(shop, memory):
    memory.capture("Baskets hold fifty things.", "decision", refs=["src/tax.py"])
    for word in "alpha beta gamma delta epsilon zeta eta".split():
        memory.capture(f"{word}.", "decision", refs=["src/cart.py"])
    shop.write({"src/tax.py": TAX + "\n", "src/cart.py": CART + "\n"})
    decisions = section(prompt_for(memory, diff()), "decisions")
    assert "Baskets" in decisions
    assert decisions.count('"id"') == 5


@pytest.mark.parametrize("option", ["--patch", "--no-prefix", "--color=always", "--src-prefix=c/"])
def test_the_files_of_a_diff_as_git_writes_it(shop, option):
    shop.commit({"old.sql": "-- a comment\n"})
    shop.git("mv", "src/cart.py", "src/basket.py")
    shop.write({"old.sql": None, "docs/café menu.md": "++ new\n", "src/tax.py": TAX + "\n"})
    shop.git("add", "--all")
    for text in (diff(option), diff(option).replace("\n", "\r\n")):
        patch = patches.read(text)
        assert patch.files == ["docs/café menu.md", "old.sql", "src/basket.py", "src/cart.py", "src/tax.py"]
        assert patch.removed == {"old.sql", "src/cart.py"}


def test_a_long_line_of_dashes_is_no_header():
    assert patches.read("--- x.c\t2026-01-02\n+++ x.c\t2026-01-03\n" + "--- " * 200_000).files == ["x.c"]


@settings(max_examples=100)
@given(st.text('"\\ab/038tnxé中 '), st.text('"\\ab/038tnxé中 '))
def test_any_header_names_one_file_or_two(old, new):
    assert len(patches.read(f'--- "{old}"\n+++ "{new}"\n').files) in (1, 2)


def test_what_two_instruction_files_share_is_given_once(memory):
    shared = "Keep refunds in integer cents.\n\nNever:\n- round a refund\n"
    memory.capture(shared + "- log a card", "instruction", title="AGENTS.md: Refunds")
    memory.capture(shared + "- delete a refund", "instruction", title="CLAUDE.md: Refunds")
    rules = section(prompt_for(memory, "refund = 1.5", "A patch to refunds"), "rules")
    counts = {"integer cents": 1, "round a": 1, "log a card": 1, "delete a": 1, "Never:": 2}
    assert {words: rules.count(words) for words in counts} == counts
