"""Make or refresh the checkout's virtual environment, and print the folder that holds its programs.

Usage: environment.py [dev]. It needs only the standard library, and writes nothing else to stdout, which
may be an MCP client's pipe.
"""

import compileall
import contextlib
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")
RECIPE = ("pyproject.toml", "constraints.txt", "scripts/build_hook.py")
QUICK_PIP = "pip>=25.2"
"""Earlier versions write a `trinitas` program that imports `re`, which makes each hook half as slow again."""


def wait_for_other_setups() -> None:
    """Lock the checkout until this process ends. Several of a host's windows may start the plugin at once."""
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):  # some network drives have no locks
            fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)


def pip_install(*arguments: str) -> None:
    command = [PROGRAMS / "python", "-m", "pip", "install", "-q", *arguments]
    if subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        sys.exit("The packages could not be installed; pip's messages are above.")


def point_at_checkout() -> None:
    """Name the checkout by a relative path on Windows, where older Pythons misread accents in that file."""
    for file in HOME.glob("Lib/site-packages/*trinitas.pth"):
        file.write_text(os.path.relpath(ROOT, file.parent), encoding="ascii")


def main(extra: str) -> None:
    wait_for_other_setups()
    recipe = [(ROOT / name).read_bytes() for name in RECIPE]
    wanted = hashlib.sha256(b"".join([*recipe, os.fsencode(ROOT), sys.version.encode()])).hexdigest()
    stamp = HOME / "installed"
    installed = stamp.read_text() if stamp.exists() else ""
    if installed not in (wanted + extra, wanted + "dev"):
        print(f"Setting up {HOME} ...", file=sys.stderr)
        # Someone who has the multilingual extra keeps it, although the environment is made anew.
        has_onnx = any(HOME.glob("[Ll]ib*/**/site-packages/onnx"))
        extras = extra or ("multilingual" if has_onnx else "")
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt", clear=not installed.startswith(wanted))
        target = f".[{extras}]" if extras else "."
        pip_install(QUICK_PIP)
        pip_install("-c", "constraints.txt", "-e", target)
        point_at_checkout()
        for package in ("protocol", "transports", "trinitas"):  # an editable install leaves this out
            compileall.compile_dir(ROOT / package, quiet=2)
        stamp.write_text(wanted + extra)
    sys.stdout.buffer.write(os.fsencode(PROGRAMS.as_posix()) + b"\n")  # Git Bash reads UTF-8, and no CR


if __name__ == "__main__":
    main("".join(sys.argv[1:]))
