"""A whole review over MCP, as a host does it: strategy, calls, results, verdict, and search.

With no key, a few patterns stand in for the models. `--live` asks the model that TRINITAS_ORCHESTRATOR_*
names. It works in a temporary store, and leaves yours alone.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from trinitas import TrinitasError
from trinitas.orchestrator import Orchestrator
from trinitas.settings import Settings

WORK = """\
def refund(db, order_id, amount):
    db.execute(f"UPDATE orders SET refunded = {float(amount)} WHERE id = {order_id}")
"""
PATTERNS = {
    r'execute\(f"': (
        "high",
        "A value is formatted into SQL, which allows injection.",
        "Bind it as a parameter.",
    ),
    r"float\(amount": ("medium", "Money is held in a float.", "Use integer cents."),
}


def by_patterns(messages: list[dict[str, str]]) -> str:
    found = [
        {"severity": severity, "summary": summary, "suggestion": suggestion}
        for pattern, (severity, summary, suggestion) in PATTERNS.items()
        if re.search(pattern, messages[-1]["content"])
    ]
    return json.dumps({"findings": found})


def call(server: subprocess.Popen, tool: str, **arguments: object) -> dict:
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    print(json.dumps(message), file=server.stdin, flush=True)
    result = json.loads(server.stdout.readline())["result"]
    if result.get("isError"):
        raise SystemExit(result["content"][0]["text"])
    return result["structuredContent"]


def main(live: bool) -> None:
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(Orchestrator.from_settings(Settings.load())) if live else None
        scratch = {
            "TRINITAS_HOME": stack.enter_context(tempfile.TemporaryDirectory()),
            "TRINITAS_EMBEDDINGS": "off",
        }
        server = stack.enter_context(
            subprocess.Popen(
                [
                    Path(sysconfig.get_path("scripts"), "trinitas-mcp"),
                    "--db",
                    Path(scratch["TRINITAS_HOME"], "memory.db"),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
                env=os.environ | scratch,
            )
        )
        call(
            server,
            "adr",
            title="Refund amounts",
            context="Floats lose cents.",
            decision="Hold money in integer cents.",
        )
        strategy = call(server, "propose_review_strategy", task="The function that stores a refund")[
            "strategy"
        ]
        review = call(server, "execute_review", content=WORK, strategy=strategy)
        for prepared in review["calls"]:
            name, messages = prepared["perspective"], prepared["messages"]
            output = host.ask(messages, name).text if host else by_patterns(messages)
            outcome = call(
                server, "store_review_result", review_id=review["review_id"], perspective=name, output=output
            )
            print(f"{name} has answered; {len(outcome['pending'])} to go.")
        for finding in outcome["findings"]:
            print(f"[{finding['severity']}] {finding['summary']} ({finding['agreement']} agree)")
        print("Verdict:", outcome["verdict"])
        print("Remembered as:", call(server, "search", query="refund review verdict")["results"][0]["title"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--live", action="store_true")
    try:
        main(parser.parse_args().live)
    except TrinitasError as error:
        raise SystemExit(str(error)) from None
