"""When the machine lets a server down: a clear error, nothing lost, and service once the cause is gone."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients import TRINITAS, run
from tests.conftest import MODEL_CACHE
from tests.network import eventually
from tests.stress import kills
from trinitas import Memory
from trinitas.settings import DEFAULT_MODEL

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit, signals and POSIX permissions")


def store(server, text):
    return server.ask("tools/call", {"name": "memory_create", "arguments": {"content": text}})["result"]


@on_linux
def test_a_disk_that_takes_no_more(server, home):
    import resource

    server.call("capture", content="before")
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1_000_000, unlimited[1]))
    results = [store(server, f"filler {number} " * 5000) for number in range(12)]
    kept = [result["structuredContent"]["id"] for result in results if not result.get("isError")]
    assert kept
    assert "free space" in results[-1]["content"][0]["text"]
    assert server.found("before")

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    server.call("capture", content="after")
    assert len(server.call("memory_list", limit=100)["items"]) == len(kept) + 2
    kills.check_integrity(home / "memory.db")


def leave_no_room(largest_file=0):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY))


@on_linux
@pytest.mark.sqlite_only
@pytest.mark.parametrize("ending", ["memory.close()", "os._exit(0)"], ids=["closed", "only in the log"])
def test_a_full_disk_still_gives_the_briefing(project, home, ending):
    storing = (
        "import os, trinitas; memory = trinitas.Memory(); memory.capture('Ship on Mondays.', 'decision')"
    )
    subprocess.run([sys.executable, "-c", f"{storing}; {ending}"], check=True)
    (home / "memory.db-shm").unlink(missing_ok=True)
    event = b'{"hook_event_name": "SessionStart", "session_id": "one", "source": "startup"}'
    done = subprocess.run([TRINITAS, "hook"], input=event, capture_output=True, preexec_fn=leave_no_room)
    assert b"Ship on Mondays." in done.stdout
    event = (
        b'{"hook_event_name": "UserPromptSubmit", "session_id": "two", "prompt": "Do we ship on Mondays?"}'
    )
    done = subprocess.run([TRINITAS, "hook"], input=event, capture_output=True, preexec_fn=leave_no_room)
    assert b"Ship on Mondays." in done.stdout


@on_linux
@pytest.mark.sqlite_only
@pytest.mark.parametrize("room", [0, 50_000])
def test_a_store_is_read_though_there_is_no_room_to_migrate_it(home, room):
    home.mkdir()
    old = gzip.decompress(Path(__file__).parents[1].joinpath("promises/format2/memory.db.gz").read_bytes())
    (home / "memory.db").write_bytes(old)
    listing = [TRINITAS, "list", "--ns", "*"]
    done = subprocess.run(listing, capture_output=True, preexec_fn=lambda: leave_no_room(room))
    assert not list(home.glob("*.bak*"))
    assert done.stdout.decode() == run(*listing[1:]).stdout != ""


@on_linux
@pytest.mark.sqlite_only
def test_a_store_that_was_opened_on_a_full_disk_writes_once_there_is_room(home):
    with Memory() as memory:
        memory.capture("before")
    program = """
import resource, trinitas
memory = trinitas.Memory()
print(len(memory.search("before")))
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
memory.capture("after")
print(len(memory.page()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, preexec_fn=leave_no_room)
    assert done.stdout.split() == [b"1", b"2"]


@on_linux
@pytest.mark.slow
def test_a_folder_that_cannot_be_written(home):
    # Root may write anywhere, unless it gives that up.
    command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    run("remember", "before")
    for path in (*home.iterdir(), home):
        path.chmod(0o500)
    refused = subprocess.run([*command, TRINITAS, "remember", "lost?"], capture_output=True, text=True)
    if "setpriv:" in refused.stderr:
        pytest.skip("root cannot give up its rights here")
    assert refused.returncode == 1
    assert "permissions" in refused.stderr
    assert refused.stderr.count("\n") == 1
    assert b"before" in subprocess.run([*command, TRINITAS, "search", "before"], capture_output=True).stdout
    for path in (home, *home.iterdir()):
        path.chmod(0o700)
    assert run("remember", "after").returncode == 0
    assert "before" in run("list").stdout


@on_linux
def test_a_lock_that_a_suspended_process_holds(start):
    server = start(env={"TRINITAS_LOCK_TIMEOUT": "0.2"})
    server.call("capture", content="before")
    stop = "os.kill(os.getpid(), signal.SIGSTOP)"
    holding = f"import os, signal, trinitas\nwith trinitas.Memory().engine.database.write(): {stop}"
    holder = subprocess.Popen([sys.executable, "-c", holding])
    os.waitpid(holder.pid, os.WUNTRACED)
    try:
        assert "suspended" in server.refusal("capture", content="blocked")
        assert server.found("before")
        assert start().found("before")
    finally:
        holder.send_signal(signal.SIGCONT)
    assert holder.wait() == 0
    assert not server.call("capture", content="blocked")["duplicate"]


@pytest.mark.slow
def test_a_database_that_is_damaged_under_a_server(start, home):
    with Memory() as memory:
        for number in range(200):
            memory.create(f"fact {number} " * 100)
    folder = run("backup").stdout.strip()
    server = start(env={"TRINITAS_BACKUPS": "off"})
    server.call("ping_mcp")
    size = (home / "memory.db").stat().st_size
    with (home / "memory.db").open("r+b") as file:
        file.seek(size // 8192 * 4096)
        file.write(b"\xa5" * (size // 4))
    assert "Restore a backup" in server.refusal("search", query="fact", limit=100)

    assert run("restore", folder).returncode == 0
    assert list(home.glob("backups/damaged-*/memory.db"))
    server.call("capture", content="after")
    assert len(server.found("150")) == 1
    assert "after" in run("list", "-n", "1").stdout


@on_linux
def test_no_write_is_acknowledged_to_a_file_that_was_deleted(server, home):
    server.call("capture", content="before")
    (home / "memory.db").unlink()
    assert "deleted or replaced" in server.refusal("capture", content="after")


@pytest.mark.slow
def test_a_model_that_is_half_downloaded(model, model_folder, start, tmp_path):
    name = f"models--{DEFAULT_MODEL.replace('/', '--')}"
    copy = shutil.copytree(
        model_folder, tmp_path / "hub" / name / model_folder.relative_to(f"{MODEL_CACHE}/{name}")
    )
    network = copy / "onnx/model_quantized.onnx"
    whole = network.read_bytes()
    network.write_bytes(whole[: len(whole) // 2])
    server = start(env={"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"})
    server.call("capture", content="Our dog is a beagle.")
    eventually(lambda: "unavailable" in server.call("search", query="beagle").get("note", ""))
    assert server.found("beagle")
    network.write_bytes(whole)
    eventually(lambda: server.found("which breed is the puppy?"))


@on_linux
@pytest.mark.slow
def test_kills_during_each_kind_of_work(tmp_path):
    assert kills.trial(tmp_path, rounds=len(kills.JOBS), writers=2)["acknowledged writes"] > 0
