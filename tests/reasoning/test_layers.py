import pytest

from tests.races import before_next_write
from trinitas import InvalidInput, Memory
from trinitas.memory import personas
from trinitas.reasoning import distilling
from trinitas.reasoning.distilling import Distiller
from trinitas.settings import Settings


def answer(distiller, layer, *items):
    return distiller.submit(distiller.extract(layer).id, {"items": list(items)}).ids


@pytest.fixture
def pyramid(memory):
    """Two raw memories, an atom of each, and one scenario and persona over both."""
    distiller = Distiller(memory)
    raw = [memory.capture(text).id for text in ("I deploy with Walrus.", "I write in Go.")]
    atoms = answer(
        distiller,
        "atom",
        *(
            {"content": text, "sources": [id]}
            for text, id in zip(("Deploys use Walrus.", "Code is Go."), raw, strict=True)
        ),
    )
    answer(distiller, "scenario", {"content": "Go, deployed by Walrus.", "sources": atoms})
    answer(distiller, "persona", {"content": "- Likes Go and Walrus"})
    return distiller, raw, atoms


def current(memory):
    return sorted(one.content for one in memory.page() if one.type != "note")


@pytest.mark.slow
def test_a_scripted_host_distils_across_a_restart(start, home):
    first = start()
    turn = first.call("store_dialog_turn", session_id="s", role="user", content="We deploy on Fridays, ok?")[
        "id"
    ]
    job = first.call("layer_extract")
    assert job["sources"] == [turn]
    assert "Fridays" in job["prompt"]
    first.close()

    server = start(env={"TRINITAS_PIPELINE": "atom"})
    assert "layer_submit" in [tool["name"] for tool in server.ask("tools/list")["result"]["tools"]]
    assert server.call("layer_extract", layer="L1") == job
    assert "not among" in server.refusal(
        "layer_submit",
        job_id=job["job_id"],
        output={"items": [{"content": "ok"}, {"content": "x", "sources": ["made-up"]}]},
    )
    items = [{"content": 'Deploys are on "Fridays"].', "sources": [turn]}, {"action": "skip"}]
    made = server.call("layer_submit", job_id=job["job_id"], output={"items": items})
    assert (made["stored"], made["skipped"]) == (1, 1)
    server.call(
        "layer_submit",
        job_id=server.call("layer_extract")["job_id"],
        output={"scenarios": ["Deploys are weekly."]},
    )
    job = server.call("layer_extract")
    assert "2,000" in server.refusal("layer_submit", job_id=job["job_id"], output={"persona": "x" * 2001})
    server.call("layer_submit", job_id=job["job_id"], output={"persona": "- Ships often"})
    assert server.call("layer_extract") == {"done": True}
    assert (personas.folder(Settings.load()) / "default.md").read_text() == "- Ships often\n"

    recalled = server.call("recall", query="deploy")["results"]
    assert [one["type"] for one in recalled] == ["persona", "scenario", "atom", "turn"]
    canvas = server.call("canvas_get")
    assert len(canvas["nodes"]) == 4
    assert {"from": made["ids"][0], "to": turn, "relation": "derived_from"} in canvas["edges"]
    assert "#34;Fridays#34;#93;" in canvas["mermaid"]
    assert canvas["mermaid"].count("-->") == 3

    assert server.call("forget", id=turn, confirm=True)["removed"] == 4
    assert list(personas.folder(Settings.load()).glob("*")) == []


@pytest.mark.parametrize("way", ["forget", "delete", "supersede", "reword", "retire", "expire"])
def test_what_falls_with_a_source_is_made_again_from_the_rest(memory, pyramid, way):
    distiller, raw, atoms = pyramid
    {
        "forget": lambda: memory.forget(raw[0], confirm=True),
        "delete": lambda: memory.delete(raw[0]),
        "supersede": lambda: memory.capture("I deploy by hand.", supersedes=raw[0]),
        "reword": lambda: memory.update(raw[0], content="I deploy by hand."),
        "retire": lambda: memory.update(raw[0], superseded_by=raw[1]),
        "expire": lambda: (memory.update(raw[0], expires_at="2001-01-01"), memory.cleanup()),
    }[way]()
    assert current(memory) == ["Code is Go."]
    assert distiller.extract("scenario").sources == atoms[1:]


def test_a_forgotten_atom_is_not_distilled_again(memory, pyramid):
    memory.forget(pyramid[2][0], confirm=True)
    assert pyramid[0].extract("atom") is None


def test_a_new_fact_supersedes_and_a_rewrite_keeps_its_sources(memory, pyramid):
    distiller, raw, atoms = pyramid
    memory.capture("I moved from Go to Rust.")
    assert atoms[1] in distiller.extract("atom").prompt
    answer(distiller, "atom", {"content": "Code is Rust.", "supersedes": atoms[1]})
    (scenario,) = memory.page(types=["scenario"])
    answer(distiller, "scenario", {"content": "Rust, deployed by Walrus.", "supersedes": scenario.id})
    answer(distiller, "persona", {"content": "- Likes Rust and Walrus"})
    assert "Go" not in str(current(memory))
    memory.forget(raw[0], confirm=True)
    assert current(memory) == ["Code is Rust."]


def test_a_job_whose_source_was_forgotten_stores_nothing(memory):
    distiller, doomed, kept = (
        Distiller(memory),
        memory.capture("secret plan").id,
        memory.capture("other").id,
    )
    job = distiller.extract()
    memory.forget(doomed, confirm=True)
    with pytest.raises(InvalidInput, match="forgotten"):
        distiller.submit(job.id, {"items": ["There is a secret plan."]})
    assert distiller.extract().sources == [kept]


@pytest.mark.parametrize("layer", ["atom", "scenario", "persona"])
def test_a_job_whose_known_memory_was_edited_stores_nothing(memory, pyramid, layer):
    distiller = pyramid[0]
    memory.capture("I also write SQL.")
    for lower in distilling.UPWARDS[1 : distilling.UPWARDS.index(layer)]:
        answer(distiller, lower, {"content": "SQL is used too."})
    job = distiller.extract(layer)
    known = next(one for one in memory.page(types=[layer]) if "Walrus" in one.content)
    memory.update(known.id, content="Deploys are by hand.")
    with pytest.raises(InvalidInput, match="changed"):
        distiller.submit(job.id, {"items": [{"content": "Walrus and SQL.", "supersedes": known.id}]})
    assert "Deploys are by hand." in distiller.extract(layer).prompt


def test_a_new_job_leaves_out_what_was_just_forgotten(memory, pyramid):
    distiller, raw, _ = pyramid
    doomed, kept = memory.capture("secret plan").id, memory.capture("other").id
    with Memory() as other:
        before_next_write(
            distiller.store, lambda: [other.forget(id, confirm=True) for id in (doomed, raw[0])]
        )
        job = distiller.extract("atom")
    assert job.sources == [kept]
    assert "secret plan" not in job.prompt
    assert "Walrus" not in job.prompt


def test_two_processes_that_extract_at_once_get_the_same_job(memory):
    memory.capture("I write in Go.")
    distiller, jobs = Distiller(memory), []
    with Memory() as other:
        before_next_write(distiller.store, lambda: jobs.append(Distiller(other).extract()))
        assert [distiller.extract()] == jobs


def test_a_job_shows_the_related_ones_of_many_known_memories(memory):
    distiller = Distiller(memory)
    memory.capture("Many facts.")
    facts = ["Deploys use Walrus.", *(f"Fact {number}." for number in range(distilling.jobs.MAX_KNOWN + 1))]
    answer(distiller, "atom", *facts)
    memory.capture("Walrus is slow.")
    job = distiller.extract("atom")
    assert "Deploys use Walrus." in job.prompt
    assert distiller.extract("atom") == job
    assert distiller.submit(job.id, {"items": ["Walrus deploys are slow."]}).ids
