"""The last release, unpacked from this repository's history, as a baseline to run beside today's code."""

import compileall
import subprocess
import sysconfig
import tarfile
import tempfile
import venv
from pathlib import Path

COMMIT = "7ce0e30"
ROOT = Path(__file__).resolve().parents[1]


def program(folder: Path) -> str:
    """Unpack the release into a folder, unless it is there, and return the path of its `trinitas` program.

    It uses the packages of this environment. Give it a store of its own, since it cannot open a newer one.
    """
    home = folder / f"release-{COMMIT}"
    launcher = home / "environment/bin/trinitas"
    if not launcher.exists():
        with tempfile.TemporaryFile() as packed:
            subprocess.run(["git", "archive", COMMIT], cwd=ROOT, stdout=packed, check=True)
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
