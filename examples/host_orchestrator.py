"""The orchestrator as a library: calls in parallel, with retries, a rate limit and a spending cap.

With no key it talks to a stand-in on loopback, which turns the first call away and then looks for one
pattern. `--live` uses TRINITAS_ORCHESTRATOR_*. It works in a temporary store, and leaves yours alone.
"""

import argparse
import itertools
import json
import logging
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from trinitas import Memory, Reviews, TrinitasError, orchestrator
from trinitas.orchestrator import Orchestrator, Provider

MIGRATION = "ALTER TABLE orders ADD COLUMN region text NOT NULL;"


class StandIn(BaseHTTPRequestHandler):
    calls = itertools.count()

    def do_POST(self) -> None:
        prompt = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]["content"]
        finding = {"severity": "high", "summary": "NOT NULL with no default fails on existing rows."}
        answer = {"findings": [finding] if "NOT NULL;" in prompt else []}
        self.send_response(200 if next(self.calls) else 429)
        self.send_header("retry-after", "0.2")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": json.dumps(answer)}}]}).encode())

    def log_message(self, *arguments: object) -> None:
        pass


def stand_in() -> Orchestrator:
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    provider = Provider(f"http://127.0.0.1:{server.server_port}", "stand-in", per_minute=30, price=(0, 0))
    return Orchestrator({"local": provider}, max_cost=0.50)


def main(live: bool) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("trinitas.orchestrator").setLevel(logging.INFO)
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.db"), embeddings="off") as memory,
        Orchestrator.from_settings(memory.settings) if live else stand_in() as host,
    ):
        begun = Reviews(memory).begin(MIGRATION, "A SQL migration of the orders table")
        review, errors = orchestrator.review(memory, host, begun)
    for finding in review.findings:
        print(f"[{finding.severity}] {finding.summary} ({', '.join(finding.perspectives)})")
    print(*errors.values(), f"Verdict: {review.verdict or 'incomplete'}", f"Spent: {host.spending}", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", action="store_true")
    try:
        main(parser.parse_args().live)
    except TrinitasError as error:
        raise SystemExit(str(error)) from None
