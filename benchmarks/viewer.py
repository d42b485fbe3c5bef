"""The viewer's answers at 100,000 memories, beside one plain scan of their text."""

import os
import subprocess

import apsw
import httpx

from benchmarks.harness import TRINITAS, median_ms, report_ratio, scratch_home
from benchmarks.hooks import fill

ASKED = (
    "overview",
    "activity",
    "found",
    "found?q=family+pai",
    "found?q=family&type=decision",
    "conversations",
)

if __name__ == "__main__":
    with scratch_home() as home:
        fill(home)
        scan = apsw.Connection(str(home / "memory.db")).execute
        command, env = [TRINITAS[0], "viewer", "--port", "0"], os.environ | {"TRINITAS_EMBEDDINGS": "off"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as viewer:
            base, _, token = viewer.stdout.readline().strip().partition("/?token=")
            page = httpx.Client(base_url=f"{base}/api/", headers={"authorization": f"Bearer {token}"})
            for path in ASKED:
                ours = median_ms(lambda path, page=page: page.get(path).raise_for_status(), [path] * 9)
                bare = median_ms(
                    lambda sql, scan=scan: scan(sql).get,
                    ["SELECT count(*) FROM memories WHERE content LIKE '%family%'"] * 9,
                )
                report_ratio(f"{path} / a LIKE scan", ours, bare)
            viewer.terminate()
