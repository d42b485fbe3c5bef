import pytest

from tests.clients import run
from tests.repositories import git, repository
from trinitas import InvalidInput, Memory


@pytest.fixture
def ns_in(monkeypatch):
    def namespace(folder):
        monkeypatch.chdir(folder)
        with Memory() as memory:
            memory.capture("a memory")
            return memory.ns

    return namespace


@pytest.mark.parametrize("remote", [None, "git@example.invalid:team/api.git"])
def test_subfolders_worktrees_and_clones_share_a_namespace(tmp_path, ns_in, remote):
    main = repository(tmp_path / "api", remote)
    (main / "src").mkdir()
    git(main, "worktree", "add", tmp_path / "feature")
    git(tmp_path, "clone", main, "copy")
    names = {ns_in(folder) for folder in (main, main / "src", tmp_path / "feature", tmp_path / "copy")}
    assert len(names) == 1
    assert names.pop().startswith("api-")


def test_a_remote_is_the_same_however_it_is_spelled(tmp_path, ns_in):
    urls = [
        "git@example.invalid:Team/api.git",
        "https://me:pw@example.invalid/team/api",
        "ssh://git@example.invalid:22/team/api.git/",
    ]
    assert len({ns_in(repository(tmp_path / str(n), url)) for n, url in enumerate(urls)}) == 1


def test_projects_of_one_name_stay_apart(tmp_path, ns_in):
    remotes = [None, None, "https://example.invalid/a/api", "https://example.invalid/b/api"]
    assert len({ns_in(repository(tmp_path / str(n) / "api", url)) for n, url in enumerate(remotes)}) == 4


def test_a_project_keeps_its_memories_when_it_gains_a_remote(tmp_path, ns_in):
    main, url = repository(tmp_path / "api"), "https://example.invalid/a/api"
    before = ns_in(main)
    git(main, "remote", "add", "origin", url)
    assert ns_in(main) == ns_in(repository(tmp_path / "clone", url)) == before


def test_the_host_s_project_folder_beats_the_working_folder(tmp_path, ns_in, monkeypatch):
    assert ns_in(tmp_path) == "default"
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repository(tmp_path / "shop")))
    assert ns_in(tmp_path).startswith("shop-")


def test_a_search_covers_its_namespace_and_global(memory):
    for ns in ("shop", "blog", "global"):
        memory.capture("tabs or spaces", ns=ns)

    def seen(searching, **options):
        return {hit.ns for hit in searching.search("tabs", **options)}

    with Memory(ns="shop") as shop:
        assert seen(shop) == {"shop", "global"}
        assert seen(shop, ns="blog") == {"blog", "global"}
        assert seen(shop, ns="unused") == {"global"}
        assert seen(shop, ns="*") == seen(memory) == {"shop", "blog", "global"}
    with pytest.raises(InvalidInput, match="for reading"):
        memory.capture("x", ns="*")


def test_a_session_is_found_in_whichever_namespace_holds_it(memory):
    memory.store_turn("s", "user", "hello there", ns="blog")
    with Memory(ns="shop") as shop:
        assert len(shop.recent_turns("s")) == len(shop.search("hello", session_id="s")) == 1
        assert shop.recent_turns("s", ns="shop") == shop.search("hello") == []


@pytest.mark.slow
def test_a_remote_that_is_a_folder_keeps_the_namespace(tmp_path):
    project = repository(tmp_path / "shop")
    run("remember", "tabs", cwd=project)
    git(project, "remote", "add", "origin", tmp_path / "bare.git")
    assert "tabs" in run("list", cwd=project).stdout
