"""What mirrors a file follows the file, with no second `learn`."""

import copy
import os
import shutil

import pytest

from tests.clients import TRINITAS, run
from tests.code.shop import Shop
from tests.hosts.events import HOOK, Session
from trinitas import Memory, Minds, Reviews
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.exchange.items import replaceable
from trinitas.git import project
from trinitas.learning.learner import Learner
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions
from trinitas.sync.team.sync import Team

ADR = "docs/adr/1-orders.md"
RULE = "Deploys happen on Tuesdays only."


def record(database="Postgres", status="Accepted"):
    head = f"# Where orders live\n\nDate: 2024-01-05\n\nStatus: {status}"
    return f"{head}\n\nsrc/cart.py saves orders in {database}."


def learn(memory):
    return Learner(memory.store, dry_run=False, progress=lambda left: None).run(memory.scope.project.root)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    made = Shop(tmp_path_factory.mktemp("original") / "shop")
    made.write({ADR: record(), "AGENTS.md": f"## Deploys\n\n{RULE}\n\n## Tests\n\nRun make check.\n"})
    made.git("add", "-A")
    made.git("commit", "-m", "docs", "--date=2024-01-05T12:00:00Z")
    return made


@pytest.fixture
def shop(home, original, tmp_path, monkeypatch):
    made = copy.copy(original)
    made.folder = shutil.copytree(original.folder, tmp_path / "shop")
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture
def notes(shop, tmp_path):
    folder = tmp_path / ".claude/projects/shop/memory"
    folder.mkdir(parents=True)
    (folder / "staging.md").write_text("# Staging\n\nStaging is called walrus. See [[billing]].")
    (folder / "billing.md").write_text("---\ntype: decision\n---\nBilling runs at midnight.")
    session = Session(shop.folder, "past")
    session.transcript = folder.with_name("past.jsonl")
    session.say("user", "Hello", cwd=str(shop.folder))
    return folder


@pytest.fixture
def unlearnt(shop, notes):
    with Memory(embeddings="off", code_checks=False, use="brief") as opened:
        yield opened


@pytest.fixture
def memory(unlearnt):
    learn(unlearnt)
    return unlearnt


def decision(memory, query="orders", **options):
    (hit,) = [one for one in memory.search(query, type="decision", **options) if one.refs]
    return hit


def texts(memory, query, **options):
    return [hit.content for hit in memory.search(query, **options) if hit.is_curated]


def told(memory):
    """Return all that hooks and a review are given on the orders."""
    sessions = Sessions(memory)
    prompt = Prompt("Does src/cart.py save orders in Postgres or Redis?", "new", False)
    items = sessions.briefing() + sessions.about_file("src/cart.py") + sessions.reminders(prompt, [])
    reviews = Reviews(memory)
    return str(items) + str(reviews.messages(reviews.begin("Save orders elsewhere", "Change src/cart.py")))


def worktree(shop, memory, files):
    side = shop.folder.with_name("side")
    shop.git("worktree", "add", side)
    for name, text in files.items():
        (side / name).write_text(text)
    return memory.scoped(project=project.around(str(side)))


def test_a_reversed_rule_is_told_as_it_reads_now(shop, memory):
    (before,) = memory.search("Tuesdays")
    shop.write({"AGENTS.md": "## Deploys\n\nDeploys happen daily.\n"})
    assert memory.get(before.id).content == "Deploys happen daily."
    assert memory.add_tags(before.id, ["ops"]).content == "Deploys happen daily."
    assert [hit.id for hit in memory.search("daily")] == [before.id]
    assert texts(memory, "make check") == []


@pytest.mark.parametrize("text", [None, record(status="Withdrawn")])
def test_a_record_that_is_deleted_or_withdrawn_is_told_nowhere(shop, memory, text):
    assert told(memory).count("orders in Postgres") >= 4
    shop.write({ADR: text})
    assert "saves orders" not in told(memory)
    assert [hit.status for hit in memory.search("Postgres")] == (["withdrawn"] if text else [])


@pytest.mark.slow
def test_many_rejected_records_crowd_out_no_accepted_one(shop, memory):
    shop.write({f"docs/adr/{n}.md": f"# Idea {n}\n\nStatus: Rejected" for n in range(10, 45)})
    learn(memory)
    assert "Postgres" in str(Sessions(memory).briefing())


def test_new_files_in_known_places_are_found(shop, memory, notes):
    files = {"docs/adr/2.md": "Cache a heron.", ".cursor/rules/a.mdc": "Feed a heron."}
    shop.write(files | {".gitignore": "3.md", "docs/adr/3.md": "Hide a heron."})
    (notes / "birds.md").write_text("Watch a heron.")
    assert sorted(texts(memory, "heron")) == ["Cache a heron.", "Feed a heron.", "Watch a heron."]


def test_nothing_is_copied_before_learn(unlearnt):
    assert not unlearnt.search("Postgres")


def test_nothing_is_copied_during_an_opt_out(shop, memory):
    shop.write({".trinitas-no-hooks": "", "docs/adr/2.md": "Cache a heron."})
    assert not memory.search("heron")


def test_a_deleted_note_is_gone_and_keeps_its_links(memory, notes):
    (note,) = memory.search("walrus")
    (notes / "staging.md").unlink()
    assert not memory.search("walrus")
    assert note.id not in [one.id for one in memory.page()]
    assert "no longer" in memory.check(note.id).stale
    assert [link.title for link in memory.links(note.id)] == ["billing"]


def test_the_users_changes_outlast_an_older_branch(shop, memory):
    id = decision(memory).id
    memory.update(id, content="Orders live in Postgres 16.", tags=["db"])
    shop.git("checkout", "-b", "older", "HEAD~1")
    learn(memory)
    assert decision(memory).stale == f"this is no longer in {ADR}"
    shop.git("checkout", "main")
    learn(memory)
    found = decision(memory)
    assert (found.id, found.content, found.tags, found.stale) == (
        id,
        "Orders live in Postgres 16.",
        ["db"],
        None,
    )
    assert [old.content for old in memory.history(id)] == [record()]


def test_both_texts_stay_when_the_user_and_the_file_change_it(shop, memory):
    id = decision(memory).id
    memory.update(id, content="Orders live in Postgres 16.")
    shop.write({ADR: record("Redis")})
    found = decision(memory, "Redis")
    assert found.content == "Orders live in Postgres 16."
    assert "orders in Redis" in found.stale
    assert memory.get(id).details["file_text"] == record("Redis")
    memory.update(id, content=record("Redis"))
    shop.write({ADR: record("SQLite")})
    assert decision(memory).content == record("SQLite")


def test_a_renamed_record_keeps_its_memory_on_both_branches(shop, memory):
    id = memory.add_tags(decision(memory).id, ["db"]).id
    shop.git("checkout", "-b", "tidy")
    shop.commit({ADR: None, "docs/decisions/orders.md": record()})
    assert (decision(memory).id, decision(memory).stale) == (id, None)
    shop.git("checkout", "main")
    assert (decision(memory).id, decision(memory).refs) == (id, [ADR])
    shop.git("merge", "tidy")
    assert decision(memory).refs == ["docs/decisions/orders.md"]


def test_each_worktree_has_its_own_text_and_nothing_is_written(shop, memory):
    side = worktree(shop, memory, {ADR: record("Redis"), "docs/adr/2.md": "Cache a heron."})
    for _ in range(2):
        assert decision(side, "Redis").content == record("Redis")
        assert decision(memory).content == record()
        assert [len(one.search("heron")) for one in (side, memory)] == [1, 0]
    assert "orders in Postgres." not in told(side)
    assert memory.history(decision(memory).id) == []


@pytest.mark.slow
def test_two_side_branches_do_not_take_turns(shop, unlearnt):
    shop.git("checkout", "-b", "one")
    learn(unlearnt)
    shop.git("checkout", "-b", "two")
    shop.commit({ADR: record("Redis")})
    for branch, database in [("two", "Redis"), ("one", "Postgres")] * 2:
        shop.git("checkout", branch)
        assert decision(unlearnt, database).content == record(database)
    assert decision(unlearnt).version == 2


def test_a_read_only_caller_gets_the_present_text_masked(shop, memory):
    shop.write({ADR: record("Redis, password=hunter2hunter2 <private>for Walrus Ltd</private>")})
    text = decision(memory.scoped(read_only=True), "Redis").content
    assert "Redis" in text
    assert "hunter2" not in text
    assert "Walrus" not in text


def test_a_store_that_cannot_be_written_gives_the_present_text(shop, memory):
    shop.write({ADR: record("Redis")})
    with Memory(embeddings="off", use="viewing") as viewer:
        assert decision(viewer, "Redis").content == record("Redis")


def test_a_caller_in_another_folder_gets_the_present_text_or_a_mark(shop, memory, tmp_path):
    elsewhere = memory.scoped(project=None, home=None)
    shop.write({ADR: record("Redis")})
    assert decision(elsewhere).content == record("Redis")
    os.chdir(tmp_path)
    shop.folder.rename(tmp_path / "moved")
    assert decision(elsewhere).unchecked


def test_another_projects_files_are_not_taken_for_a_namespaces(shop, memory, tmp_path, monkeypatch):
    blog = Shop(tmp_path / "blog")
    blog.commit({ADR: record("Redis")})
    monkeypatch.chdir(blog.folder)
    with Memory(ns=memory.ns, embeddings="off", use="brief") as visitor:
        assert decision(visitor).content == record()


@pytest.mark.parametrize(
    "change",
    [
        {"AGENTS.md": f"## Deploys\n\n{RULE} Really.\n"},
        {"AGENTS.md": f"## Shipping\n\n{RULE}\n"},
        {"AGENTS.md": None, "CLAUDE.md": f"## Deploys\n\n{RULE}\n"},
        {"AGENTS.md": f"## Tests\n\n{RULE}\n"},
    ],
)
def test_what_was_forgotten_stays_out(shop, memory, change):
    memory.forget(memory.search("Tuesdays")[0].id, confirm=True)
    shop.write(change)
    learn(memory)
    assert RULE not in str(texts(memory, "Tuesdays make check"))


def test_a_note_with_a_files_text_outlasts_that_file(shop, memory):
    saved = memory.capture(RULE)
    shop.write({"AGENTS.md": None})
    assert [hit.id for hit in memory.search("Tuesdays")] == [saved.id]


def test_an_import_of_the_notes_leaves_an_edit_alone(memory, notes):
    edited = memory.update(memory.search("walrus")[0].id, content="Staging is called walrus2.")
    Importer(memory.store).run(InputFiles(notes).items())
    assert texts(memory, "staging") == [edited.content]


@pytest.mark.parametrize("learns_first", [True, False])
@pytest.mark.slow
def test_a_search_of_the_past_gives_the_text_of_that_time(shop, unlearnt, learns_first):
    if learns_first:
        learn(unlearnt)
    shop.write({ADR: record("Redis")})
    shop.git("commit", "-am", "Redis", "--date=2025-02-01T12:00:00Z")
    if not learns_first:
        learn(unlearnt)
    assert decision(unlearnt, as_of="2024-06-01").content == record()
    assert decision(unlearnt, as_of="2025-06-01").content == record("Redis")
    shop.commit({ADR: None})
    assert decision(unlearnt, as_of="2025-06-01").content == record("Redis")
    assert texts(unlearnt, "orders", as_of="2100-01-01") == []


def test_no_copy_is_shared(shop, memory):
    shop.write({"docs/adr/2.md": "# A draft"})
    memory.capture("Refunds need two approvals.", "decision")
    learn(memory)
    assert Team(memory).export().added == 1


def test_a_minds_entries_follow_with_no_sync(shop, unlearnt):
    shop.write({"docs/menu.md": "Lunch is soup.", "docs/hours.md": "Lunch is at noon."})
    minds = Minds(unlearnt)
    minds.add("handbook", shop.folder / "docs")
    minds.sync("handbook")
    shop.write({"docs/menu.md": "Lunch is salad.", "docs/hours.md": None, ADR: record(status="Rejected")})
    assert texts(unlearnt, "lunch") == ["Lunch is salad."]
    assert "saves orders" not in told(unlearnt)


@pytest.fixture
def upgraded(unlearnt, notes):
    """A store with the copies that version 0.2 made."""
    rule = {"type": "instruction", "title": "AGENTS.md: Deploys", "content": RULE, "refs": ["AGENTS.md"]}
    adr = {"type": "decision", "title": "Where orders live", "content": record(), "status": "accepted"}
    items = [
        ("", replaceable("repository", "AGENTS.md Deploys 1", None, **rule)),
        ("", replaceable("repository", ADR, None, **adr, refs=[ADR])),
    ]
    Importer(unlearnt.store).run([*items, *InputFiles(notes).items()])
    return unlearnt


@pytest.mark.parametrize("read_only", [False, True])
def test_the_last_releases_copies_follow_too(shop, upgraded, notes, read_only):
    shop.write({"AGENTS.md": "## Deploys\n\nDeploys happen daily.\n", ADR: record(status="Declined")})
    (notes / "staging.md").unlink()
    (notes / "billing.md").write_text("Billing runs at noon.")
    memory = upgraded.scoped(read_only=read_only)
    assert set(texts(memory, "deploys walrus billing")) == {"Deploys happen daily.", "Billing runs at noon."}
    assert decision(memory).status == "declined"


def test_the_last_releases_notes_are_known_even_if_their_names_are_not(unlearnt, notes, tmp_path):
    (notes / "MEMORY.md").write_text("- [Birds](a1.md)")
    (notes / "a1.md").write_text("# Birds\n\nWatch a heron.")
    (notes / "a2.md").write_text("# Lunch\n\nFeed a heron.")
    Importer(unlearnt.store).run(InputFiles(notes).items())
    unlearnt.capture("Hello")
    (tmp_path / "diary.md").write_text("Draw a heron.")
    Importer(unlearnt.store).run(InputFiles(tmp_path / "diary.md").items())
    for note in notes.iterdir():
        note.unlink()
    found = {hit.title: bool(hit.unchecked) for hit in unlearnt.search("heron")}
    assert found == {"Lunch": True, "diary": False}


@pytest.mark.parametrize("is_from_last_release", [True, False])
def test_a_lone_note_that_the_last_release_may_have_learnt_is_marked(unlearnt, notes, is_from_last_release):
    (notes / "a1.md").write_text("# Birds\n\nWatch a heron.")
    items = list(InputFiles(notes / "a1.md").items())
    if is_from_last_release:
        note = items[0][1]
        note.sources = {name: stamp if name == note.slot else None for name, stamp in note.sources.items()}
    Importer(unlearnt.store).run([*InputFiles(notes.with_name("past.jsonl")).items(), *items])
    shutil.rmtree(notes.parent)
    assert [bool(hit.unchecked) for hit in unlearnt.search("heron")] == [is_from_last_release]


def test_a_passage_of_a_long_record_is_not_taken_for_an_edit(shop, memory):
    shop.write({ADR: record() + "\n\nIt is slow." * 500})
    assert decision(memory, longest=1000).stale is None
    shop.write({ADR: None})
    assert not memory.search("Postgres", longest=1000)


def test_a_worktrees_text_is_ranked_as_a_stored_one_would_be(shop, memory):
    side = worktree(shop, memory, {ADR: record("Redis")})
    assert texts(side, "Postgres") == []
    assert decision(side, "Redis").why == "words: Redis"


def test_a_section_that_is_made_private_is_erased(shop, memory):
    shop.write({"AGENTS.md": f"<private>\n## Deploys\n\n{RULE}\n</private>"})
    kept = memory.search("Tuesdays make check", include_superseded=True)
    assert [(hit.content, bool(hit.stale)) for hit in kept] == [("Run make check.", True)]


@pytest.mark.parametrize("branch", ["main", "side"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("AGENTS.md", "## Hosts\n\nStaging is {}."),
        ("AGENTS.md", "## Hosts of {}\n\nStaging is slow."),
        (ADR, record("{}")),
        ("../.claude/projects/shop/memory/host.md", "---\ndescription: On {}\n---\nStaging is slow."),
    ],
)
def test_a_word_that_is_made_private_leaves_the_stores_files(shop, memory, file, text, branch):
    for public in (text, f"{text} Ask Ada."):
        shop.write({file: public.format("zanzibar")})
        learn(memory)
    files = memory.settings.db_path.parent.glob("memory.db*")
    assert b"zanzibar" in b"".join(path.read_bytes() for path in files)
    shop.git("checkout", "-B", branch)
    shop.write({file: f"{text} Ask Ada.".format("<private>old zanzibar</private>")})
    learn(memory)
    files = memory.settings.db_path.parent.glob("memory.db*")
    assert b"zanzibar" not in b"".join(path.read_bytes() for path in files)
    assert texts(memory, "Ada")


def test_a_private_word_costs_a_copy_neither_its_pin_nor_its_other_versions(shop, memory):
    before = memory.update(decision(memory).id, pinned=True)
    for database in ("zanzibar", "Redis <private>zanzibar</private>"):
        shop.write({ADR: record(database)})
        now = decision(memory)
    assert (now.id, now.pinned) == (before.id, True)
    assert "Postgres" in str(memory.history(now.id))
    assert "zanzibar" not in str(memory.history(now.id))


def test_the_past_has_no_word_that_is_now_private(shop, memory):
    shop.write({ADR: record("<private>Postgres</private>")})
    assert "Postgres" not in str(texts(memory, "orders", as_of="2024-06-01"))


def test_a_minds_entry_keeps_a_link_through_a_change_of_branch(shop, unlearnt):
    minds = Minds(unlearnt)
    minds.add("handbook", shop.folder / "docs")
    minds.sync("handbook")
    (entry,) = unlearnt.search("Postgres")
    unlearnt.link(unlearnt.capture("Ask Ada first.").id, entry.id)
    shop.commit({ADR: None, "docs/menu.md": "Soup"})
    minds.sync("handbook")
    assert not unlearnt.search("Postgres")
    shop.git("checkout", "HEAD~1")
    minds.sync("handbook")
    assert [len(unlearnt.links(hit.id)) for hit in unlearnt.search("Postgres")] == [1]


def test_a_lost_registry_is_made_again(memory, notes, home):
    shutil.rmtree(home / "mirrors")
    (notes / "birds.md").write_text("Watch a heron.")
    assert texts(memory, "heron") == ["Watch a heron."]


@pytest.mark.slow
def test_the_client_of_a_teams_server_checks_its_own_files(
    shop, memory, start, listen, tmp_path, monkeypatch
):
    name = memory.scope.project.shared_name
    run("export", str(tmp_path / "shop.ndjson"))
    monkeypatch.chdir(tmp_path)
    run("import", "shop.ndjson", "--db", "team.db", "--ns", name)
    team = listen("--http", "0", "--db", "team.db")
    monkeypatch.setenv("TRINITAS_TOKEN", team.token)
    hook = f"{HOOK} --url {team.url('http')}"
    agent = start(command=[TRINITAS, "serve", "--url", team.url("http")], cwd=shop.folder)
    shop.write({ADR: record("Redis"), "AGENTS.md": None})
    (hit,) = agent.call("search", query="Postgres Tuesdays")["results"]
    assert hit["content"] == record("Redis")
    assert "anchor" not in hit
    assert "orders in Redis" in Session(shop.folder, "one", hook).send("SessionStart")
    shop.write({ADR: record(status="Rejected")})
    assert "saves orders" not in Session(shop.folder, "two", hook).send("SessionStart")
