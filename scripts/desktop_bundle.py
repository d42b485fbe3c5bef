"""Build the bundle for Claude Desktop. `scripts/bundle` runs this.

The bundle holds the source and a list of the packages that it needs. Claude Desktop fetches Python and those
packages with uv, so one file serves every system.
"""

import zipfile
from pathlib import Path
from typing import Any

import click
import tomlkit

from scripts.manifests import ABOUT, AUTHOR, DEPENDENCIES, PROJECT, ROOT, SERVE, as_text

PACKAGES = ("protocol", "transports", "trinitas")
PYTHONS = f"{PROJECT['requires-python']},<3.14"
"""uv fetches one of these. With a later one, ONNX Runtime has no build for Intel Macs or for macOS 13."""
ENTRY_POINT = "server.py"
ENTRY_POINT_TEXT = """\
import os

from trinitas.cli import main

os.chdir(os.sep)  # or the bundle's own folder would count as the user's project
main()
"""


@click.command()
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="The folder. Default: dist.")
def main(output: Path | None) -> None:
    """Build the bundle for Claude Desktop, and print its path."""
    bundle = (output or ROOT / "dist") / f"trinitas-{ABOUT['version']}.mcpb"
    try:
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(bundle, "w") as archive:
            for name, content in contents().items():
                entry = zipfile.ZipInfo(name)  # its date is fixed, so the same source gives the same digest
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise click.ClickException(str(error)) from None
    click.echo(bundle)


def contents() -> dict[str, str | bytes]:
    """Return each of the bundle's files, by its path there."""
    sources = [ROOT / "LICENSE", *ROOT.glob("*.sql")]
    for name in PACKAGES:
        sources += [path for path in (ROOT / name).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    made = {
        "manifest.json": as_text(manifest()),
        "pyproject.toml": requirements(),
        ENTRY_POINT: ENTRY_POINT_TEXT,
    }
    return {**made, **{path.relative_to(ROOT).as_posix(): path.read_bytes() for path in sorted(sources)}}


def manifest() -> dict[str, Any]:
    """Return what Claude Desktop reads to show and start the server."""
    start = {
        "command": "uv",
        "args": ["run", "--directory", "${__dirname}", ENTRY_POINT, *SERVE],
        "env": {"TRINITAS_NS": "${user_config.namespace}"},
    }
    namespace = {
        "type": "string",
        "title": "Namespace",
        "description": "The project to use, as `trinitas ns list` names it. If empty, all are searched.",
        "default": "",
        "required": False,
    }
    return {
        "manifest_version": "0.4",
        **ABOUT,
        "display_name": "Trinitas",
        "author": AUTHOR,
        "license": PROJECT["license"],
        "server": {"type": "uv", "entry_point": ENTRY_POINT, "mcp_config": start},
        "tools_generated": True,
        "prompts_generated": True,
        "user_config": {"namespace": namespace},
    }


def requirements() -> str:
    """Return a `pyproject.toml` with which uv installs the tested versions of what the server needs."""
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [line for line in lines if line and not line.startswith("#")]
    # The pins choose cryptography's version. uv cannot lock them beside our own limit for Intel Macs.
    needed = [one for one in DEPENDENCIES if not one.startswith("cryptography")]
    project = ABOUT | {"requires-python": PYTHONS, "dependencies": needed}
    return tomlkit.dumps(
        {"project": project, "tool": {"uv": {"package": False, "constraint-dependencies": pins}}}
    )


if __name__ == "__main__":
    main(prog_name="scripts/bundle")
