"""The last release, unpacked from this repository's history, as a baseline to run beside today's code."""

import compileall
import os
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import venv
from pathlib import Path

from benchmarks.harness import TRINITAS, Server
from trinitas import Memory

COMMIT = "7ce0e30"
ROOT = Path(__file__).resolve().parents[1]


def program(folder: Path, commit: str = COMMIT) -> str:
    """Unpack the release or another commit into a folder, unless it is there. Return its `trinitas` program.

    It uses the packages of this environment. Give it a store of its own, since it cannot open a newer one.
    """
    home = folder / f"release-{commit}"
    launcher = home / "environment/bin/trinitas"
    if not launcher.exists():
        with tempfile.TemporaryFile() as packed:
            subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=packed, check=True)
            packed.seek(0)
            with tarfile.open(fileobj=packed) as archive:
                archive.extractall(home / "source", filter="data")
        compileall.compile_dir(home / "source", quiet=2)
        venv.create(home / "environment", symlinks=True)
        (packages,) = home.glob("environment/lib/python*/site-packages")
        (packages / "release.pth").write_text(f"{home / 'source'}\n{sysconfig.get_path('purelib')}\n")
        # Versions of pip differ in what the program imports, so both get the same one.
        todays = Path(sysconfig.get_path("scripts"), "trinitas").read_text()
        launcher.write_text(todays.replace(sysconfig.get_path("scripts"), str(launcher.parent)))
        launcher.chmod(0o755)
    return str(launcher)


class Version:
    """One version's program, and its own store."""

    def __init__(self, program: str, home: Path) -> None:
        self.program, self.home = program, home

    def run(self, *arguments: str) -> None:
        env = os.environ | {"TRINITAS_HOME": str(self.home)}
        subprocess.run([self.program, *arguments], env=env, capture_output=True, check=True)

    def server(self, **settings: str) -> Server:
        return Server([self.program, "serve"], TRINITAS_HOME=str(self.home), **settings)

    def hook(self, host: str) -> list[str]:
        """The command as the installer writes it."""
        folders = ["--home", str(self.home), "--config", str(self.home / "config.json")]
        return [self.program, "hook", "--host", host, *folders]


def side_by_side(release: Version) -> list[Version]:
    """Return today's version and the release, each with a fresh copy of the release's store."""
    today = Version(TRINITAS[0], release.home.with_name("now"))
    versions = [today, Version(release.program, release.home.with_name("then"))]
    for version in versions:
        shutil.rmtree(version.home, ignore_errors=True)
        shutil.copytree(release.home, version.home)
    with Memory(today.home / "memory.db", use="brief") as memory:
        while not memory.store.upgrade_index():  # a server would do it in the background
            pass
    return versions
