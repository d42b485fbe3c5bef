"""The merge that both kinds of sync use."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from trinitas.records import Record
from trinitas.sync import fields
from trinitas.sync.changes import merge, next_change, trimmed

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
LIMIT = Record(id="a", ns="shop", type="decision", content="Refund 500.", created_at=NOON, updated_at=NOON)
FIRST = next_change([], fields.of(LIMIT), "ann", NOON)


def edit(known, by, hours, unsettled=(), **changes):
    record = replace(fields.record("a", merge(known).fields), **changes)
    return next_change(known, fields.of(record), by, NOON + timedelta(hours=hours), unsettled=unsettled)


def outcome(*changes):
    merged = merge(changes)
    return fields.record("a", merged.fields), merged.rivals


def test_a_record_comes_back_whole():
    details = {"history": [{"status": "todo"}], "when": "finish", "shared": False, "commit": "abc"}
    task = replace(LIMIT, type="task", status="todo", details=details, tags=["b", "a/c"], importance=0.0)
    task = replace(task, metadata={"none": None, "x/y": 0}, pinned=True, refs=["src/a.py"], author="user")
    assert fields.record("a", fields.of(task)) == task


def test_edits_of_different_fields_and_different_tags_all_hold():
    ann = edit([FIRST], "ann", 1, content="Refund 200.", tags=["money"])
    record, rivals = outcome(FIRST, ann, edit([FIRST], "bob", 2, tags=["policy"]))
    assert (record.content, record.tags, rivals) == ("Refund 200.", ["money", "policy"], [])


def test_an_edit_replaces_what_its_author_saw_whatever_the_clocks_say():
    ahead = edit([FIRST], "ann", 900, content="Refund 200.")
    record, rivals = outcome(FIRST, ahead, edit([FIRST, ahead], "bob", -900, content="Refund 100."))
    assert (record.content, rivals) == ("Refund 100.", [])


def test_a_conflict_stays_until_somebody_settles_it():
    known = [FIRST, edit([FIRST], "ann", 1, content="200"), edit([FIRST], "bob", 2, content="300")]
    known.append(edit(known, "cy", 3, unsettled=["text"], tags=["money"]))
    record, (rival,) = outcome(*known)
    assert (record.content, rival.value["content"], rival.by) == ("300", "200", "ann")
    assert edit(known, "cy", 4, unsettled=["text"]) is None
    assert outcome(*known, edit(known, "cy", 4)) == (record, [])


def test_a_memory_that_one_side_keeps_for_ever_does_not_expire():
    known = [FIRST, edit([FIRST], "ann", 1, expires_at=NOON)]
    sides = edit(known, "ann", 2, expires_at=None), edit(known, "bob", 3, expires_at=NOON + timedelta(1))
    assert outcome(*known, *sides)[0].expires_at is None


@given(st.data())
def test_order_repeats_and_trimming_change_nothing(data):
    made = [FIRST]
    for step in range(data.draw(st.integers(1, 7))):
        known = [FIRST, *data.draw(st.lists(st.sampled_from(made)))]
        known = trimmed(known) if data.draw(st.booleans()) else known
        field = data.draw(st.sampled_from(["content", "title"]))
        hours = data.draw(st.integers(-2, 2))
        made.append(edit(known, "ann", hours, ["text", "title"], **{field: f"value {step}"}))
    some = data.draw(st.lists(st.sampled_from(made)))
    assert merge(data.draw(st.permutations([*made, *trimmed(some)]))).fields == merge(made).fields
    rest = [change for change in made if change not in some]
    again = merge([*trimmed(some), *rest])
    assert again.fields == merge(made).fields
    assert sorted(map(repr, again.rivals)) == sorted(map(repr, merge(made).rivals))
