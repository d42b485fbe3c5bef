"""The projects whose real sessions are measured. All but git-sync have labelled questions."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets
from benchmarks.last_release import Version, program, side_by_side
from trinitas import Memory

_GIT_SYNC_REPEATS = Path(__file__).absolute().with_name("git_sync_repeats.json")


class Project(NamedTuple):
    name: str
    data: str
    """Its folder among the data sets."""
    repository: str
    is_from_claude_code: bool = True

    def labels(self, name: str) -> list:
        return json.loads(datasets.path_of(f"{self.data}/{name}.json").read_bytes())

    def repeated_lessons(self) -> list[dict]:
        """Return the labelled lessons that were said again in a later session, if the project has any."""
        if self is GIT_SYNC:
            return json.loads(_GIT_SYNC_REPEATS.read_bytes())["lessons"]
        lessons = self.labels("lessons") if self is CODING else []
        return [one for one in lessons if any(said["repeat"] for said in one["said"])]

    def unpack(self, folder: Path) -> Path:
        """Put the transcripts where their hosts keep them, and return Claude Code's folder.

        They then seem to be held in a new repository, which becomes the working folder.
        """
        root, history = folder / self.repository, folder / "claude/projects" / self.repository
        shutil.rmtree(history, ignore_errors=True)
        history.mkdir(parents=True)
        rollouts = folder / "codex/sessions"
        rollouts.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "init", "-q", root], check=True)
        original = f"/home/dev/{self.repository}".encode()
        with tarfile.open(datasets.path_of(f"{self.data}/sessions.tar.xz")) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                text = archive.extractfile(member).read().replace(original, root.as_posix().encode())
                name = Path(member.name).name
                ((rollouts if name.startswith("rollout-") else history) / name).write_bytes(text)
        os.environ.pop("TRINITAS_NS", None)
        os.environ.update(CLAUDE_CONFIG_DIR=str(folder / "claude"), CODEX_HOME=str(folder / "codex"))
        os.chdir(root)
        return history

    def versions(self, kept: Path) -> list[Version]:
        """Let the last release take the sessions in, once. Return both versions, each with a copy of that."""
        history = self.unpack(kept / self.name)
        learnt = Version(program(kept), kept / self.name / "learnt")
        if not learnt.home.exists():
            learnt.run(*(["learn"] if self.is_from_claude_code else ["import", str(history)]))
            learnt.run("reindex")
        today, release = side_by_side(learnt)
        # This repository lacks the sessions' commits, so today's version would take it for another project.
        with Memory(today.home / "memory.db", use="brief") as memory:
            (ns,) = memory.namespaces()
        today.run("ns", "name", ns)
        return [today, release]


CODING = Project("coding", "coding", "cli")
GIT_SYNC = Project("git-sync", "projects/git-sync", "git-sync")
PROJECTS = [
    CODING,
    Project("chkit", "projects/chkit", "chkit"),
    Project("nimbus", "projects/nimbus", "nimbus", is_from_claude_code=False),
]
