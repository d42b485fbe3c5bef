"""Leave out the dependencies that have no build for this machine. Hatchling runs this when pip or uv asks.

Markers cannot tell musl from glibc, or one macOS from the next. The tags of the wheels that a Python accepts
can. Trinitas is installed from its source, so this runs on the user's own machine.
"""

from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement
from packaging.tags import platform_tags

NEWEST_RUNTIME = {
    "macosx_14_0_arm64",
    "manylinux_2_28_aarch64",
    "manylinux_2_28_x86_64",
    "win_amd64",
    "win_arm64",
}
"""Where ONNX Runtime's newest release has a build."""
OLDER_RUNTIME = {"macosx_13_0_arm64", "macosx_13_0_x86_64"}
"""Where its last build is older than Python 3.14."""


def installable(dependencies: list[str], platforms: set[str]) -> list[str]:
    """Return the dependencies for a machine that accepts wheels with these platform tags."""
    has_musl = any(platform.startswith("musllinux") for platform in platforms)
    kept = []
    for dependency in dependencies:
        wanted = Requirement(dependency)
        if wanted.name == "onnxruntime" and platforms.isdisjoint(NEWEST_RUNTIME):
            if platforms & OLDER_RUNTIME:  # as a marker, since uv reuses what it built for another Python
                kept.append(f"{wanted.name}{wanted.specifier}; python_version < '3.14'")
        elif not (wanted.name == "pyrage" and has_musl):
            kept.append(dependency)
    return kept


class DependenciesHook(MetadataHookInterface):
    """Gives the package the dependencies that `pyproject.toml` lists for this hook."""

    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = installable(self.config["dependencies"], set(platform_tags()))
