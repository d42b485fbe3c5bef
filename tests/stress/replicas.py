"""Kill replicas and restart PostgreSQL at random moments, while hundreds of clients write and search.

Each client sends its requests to the replicas in turn. After each round, a search on every replica must find
every write that was acknowledged. All traffic is on loopback.
"""

import asyncio
import contextlib
import json
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict

from tests.clients import TRINITAS, tool_call
from tests.postgres.servers import Postgres, free_port, new_store, sql
from trinitas import Memory
from trinitas.access import Access

REPLICAS = 3
NAMESPACES = 20
WRITES_A_ROUND = 2
"""For each client."""
ROUND_SECONDS = 3.0
RECOVERY_SECONDS = 120


class Refused(Exception):
    """A call that was not acknowledged. Its arguments are the kind of failure, and any message."""


class Replica:
    def __init__(self, url, token, folder):
        self.port = free_port()
        self._token = token
        self._settings = {
            "TRINITAS_HOME": tempfile.mkdtemp(dir=folder),  # nothing is shared but the database
            "TRINITAS_DB": url,
            "TRINITAS_REPLICA": "on",
            "TRINITAS_EMBEDDINGS": "off",
            "TRINITAS_MAX_TOKENS_SEARCH": "100000",
            "TRINITAS_MAX_TOKENS_RESULT": "100000",
        }
        self._folder = folder
        self.start()

    def start(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TRINITAS_")}
        self.process = subprocess.Popen(
            [TRINITAS, "serve", "--http", str(self.port)],
            env=inherited | self._settings,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def kill(self):
        self.process.kill()
        self.process.wait()

    async def call(self, tool, **arguments):
        """Call a tool on a new connection. Raises `Refused` with the kind of failure."""
        body = json.dumps(tool_call(tool, **arguments))
        request = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            f"Authorization: Bearer {self._token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        )
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            with contextlib.closing(writer):
                writer.write(request.encode())
                head, _, reply = (await asyncio.wait_for(reader.read(), RECOVERY_SECONDS)).partition(
                    b"\r\n\r\n"
                )
            status = int(head.split()[1])
            if status != 200:
                raise Refused(f"status {status}", json.loads(reply)["error"])
            message = json.loads(reply)
        except TimeoutError:
            raise AssertionError("a replica hangs") from None
        except (OSError, IndexError, ValueError):
            raise Refused("replica down") from None
        assert "result" in message, message
        if message["result"].get("isError"):
            text = message["result"]["content"][0]["text"]
            if "is locked by another process" in text:  # on a machine that is short of processors
                raise Refused("waited too long for a lock")
            assert "cannot be reached" in text or "went away" in text, text
            raise Refused("database away")
        return message["result"]["structuredContent"]

    async def found_once_back(self, word, ns):
        """The ids that a search finds, once the replica answers again."""
        deadline = time.monotonic() + RECOVERY_SECONDS
        while True:
            with contextlib.suppress(Refused):
                return {
                    hit["id"] for hit in (await self.call("search", query=word, ns=ns, limit=100))["results"]
                }
            assert time.monotonic() < deadline, "a replica did not recover"
            await asyncio.sleep(0.1)


class Trial:
    def __init__(self, server, url, replicas, clients):
        self.counts = Counter()
        self._server, self._url, self._replicas, self._clients = server, url, replicas, clients
        self._all_ids = set()
        self._away_until = 0.0

    async def run(self, rounds):
        for replica in self._replicas:
            await replica.found_once_back("nothing", "team0")
        for number in range(rounds):
            word, ids = f"round{number}x", defaultdict(set)
            clients = (self._client(client, word, ids) for client in range(self._clients))
            await asyncio.gather(asyncio.to_thread(self._make_trouble, number), *clients)
            await asyncio.gather(*(self._check(replica, word, ids) for replica in self._replicas))
            self._all_ids.update(*ids.values())
            self._count_lost()
            print(f"round {number + 1}: {dict(self.counts)}", flush=True)

    def _count_lost(self):
        """Count the acknowledged writes of all rounds so far that the database lacks."""
        stored = {id for (id,) in sql(self._url, f"SELECT id FROM {self._url.partition('=')[2]}.memories")}
        self.counts["lost"] = len(self._all_ids - stored)

    async def _client(self, client, word, ids):
        ns = f"team{client % NAMESPACES}"
        for step in range(WRITES_A_ROUND):
            await asyncio.sleep(random.uniform(0, ROUND_SECONDS / WRITES_A_ROUND))
            replica = self._replicas[(client + step) % REPLICAS]
            text = f"{word} {os.urandom(4).hex()} about the refunds of the shop"
            turn = {"session_id": f"{word}{client}", "role": "user"}
            tool, more = ("capture", {}) if client % 7 == 0 else ("store_dialog_turn", turn)
            started = time.monotonic()
            try:
                ids[ns].add((await replica.call(tool, content=text, ns=ns, **more))["id"])
                self.counts["acknowledged"] += 1
                # Searches among the writes are what would make a replica skip a change.
                if random.random() < 0.2:
                    await random.choice(self._replicas).call("search", query=word, ns=ns, limit=1)
            except Refused as refusal:
                self.counts[f"refused: {refusal.args[0]}"] += 1
                if refusal.args[1:] and started > self._away_until:
                    self.counts[f"of those, with PostgreSQL up: {refusal.args[1]}"] += 1

    def _make_trouble(self, number):
        """Kill one or two replicas. In every other round, crash or stop PostgreSQL too."""
        time.sleep(random.uniform(0.2, 0.8) * ROUND_SECONDS)
        killed = random.sample(self._replicas, random.choice((1, 1, 2)))
        for replica in killed:
            replica.kill()
        self.counts["replicas killed"] += len(killed)
        if number % 2:
            time.sleep(random.uniform(0, 0.2) * ROUND_SECONDS)
            name, how = ("stops", signal.SIGINT) if number % 4 == 3 else ("crashes", signal.SIGQUIT)
            self._away_until = math.inf
            self._server.stop(how)
            self._server.start()
            self._away_until = time.monotonic()
            self.counts[f"PostgreSQL {name}"] += 1
        for replica in killed:
            replica.start()

    async def _check(self, replica, word, ids):
        for ns, acknowledged in ids.items():
            missing = acknowledged - await replica.found_once_back(word, ns)
            self.counts["missing from a search"] += len(missing)


def run(rounds, clients=500):
    """Run the trial, and return its counts."""
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        url = new_store(server.url)
        with Memory(url, use="brief") as memory:
            token = Access(memory).create("trial", [], read_only=False)  # checking it needs the database
        replicas = [Replica(url, token, folder) for _ in range(REPLICAS)]
        trial = Trial(server, url, replicas, clients)
        try:
            asyncio.run(trial.run(rounds))
        finally:
            for replica in replicas:
                replica.kill()
    return trial.counts


if __name__ == "__main__":
    outcome = run(int(sys.argv[1]) if sys.argv[1:] else 100)
    print(dict(outcome))
    sys.exit(
        1 if outcome["lost"] or outcome["missing from a search"] or outcome["refused: status 401"] else 0
    )
