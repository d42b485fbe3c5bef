"""No conflict is claimed from words alone. `capture` leads the agent to `supersedes` instead."""


def test_a_later_note_on_another_issue_is_no_correction(memory):
    asked_for = memory.capture("Issue 41 is fixed by retrying the upload.")
    assert memory.capture("Issue 42 is fixed by retrying the upload.").conflicts == []
    first = memory.search("How is issue 41 fixed?")[0]
    assert first.id == asked_for.id
    assert first.newer is None


def test_capture_shows_the_similar_note_and_how_to_supersede_it(server):
    old = server.call("capture", content="The cache listens on port 6379.")
    assert "hint" not in old
    new = server.call("capture", content="The cache listens on port 7000.")
    assert [one["id"] for one in new["similar"]] == [old["id"]]
    assert "supersedes" in new["hint"]
    assert len(server.found("cache port")) == 2

    again = server.call("capture", content="The cache listens on port 7000.", supersedes=old["id"])
    assert again["id"] == new["id"]
    assert server.found("cache port") == ["The cache listens on port 7000."]
