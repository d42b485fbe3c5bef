"""Each platform and Python that the docs name installs without a compiler. Run `scripts/suite platforms`."""

import os
import subprocess
import sys
import tomllib
from typing import NamedTuple

import pytest
from packaging.specifiers import SpecifierSet
from packaging.tags import mac_platforms

from scripts import build_hook, desktop_bundle
from scripts.manifests import DEPENDENCIES, PROJECT, ROOT

PYTHONS = ("3.11", "3.12", "3.13", "3.14")


class Machine(NamedTuple):
    target: str
    """uv's name for it."""
    tags: set[str]
    with_runtime: tuple[str, ...] = PYTHONS
    """The Pythons with which it must be able to run the model."""
    macos: int = 0


def mac(processor, version, with_runtime):
    target = f"{processor.replace('arm64', 'aarch64')}-apple-darwin"
    return Machine(target, set(mac_platforms((version, 0), processor)), with_runtime, version)


MACS = {
    "Apple, macOS 14": mac("arm64", 14, PYTHONS),
    "Apple, macOS 13": mac("arm64", 13, PYTHONS[:-1]),
    "Intel, macOS 15": mac("x86_64", 15, PYTHONS[:-1]),
    "Intel, macOS 13": mac("x86_64", 13, PYTHONS[:-1]),
}
MACHINES = MACS | {
    "Windows": Machine("x86_64-pc-windows-msvc", {"win_amd64"}),
    "Linux, x86": Machine("x86_64-manylinux_2_28", {"manylinux_2_28_x86_64"}),
    "Linux, Arm": Machine("aarch64-manylinux_2_28", {"manylinux_2_28_aarch64"}),
    "Alpine, x86": Machine("x86_64-unknown-linux-musl", {"musllinux_1_2_x86_64"}, ()),
    "Alpine, Arm": Machine("aarch64-unknown-linux-musl", {"musllinux_1_2_aarch64"}, ()),
}


@pytest.fixture
def home():
    """No scratch home: nothing here runs Trinitas, and uv keeps its cache and its settings."""


def resolved(requirements, machine, python):
    """The names of the packages that the machine would install, all from wheels."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "-"]
    command += ["--only-binary", ":all:", "--constraint", "constraints.txt", "--python", sys.executable]
    done = subprocess.run(
        [*command, "--python-platform", machine.target, "--python-version", python],
        input="\n".join(requirements),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{machine.macos}.0"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return {line.partition("==")[0] for line in done.stdout.splitlines()}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("name", MACHINES)
def test_the_pinned_versions_have_wheels(name, python):
    machine = MACHINES[name]
    wanted = build_hook.installable(DEPENDENCIES, machine.tags) + PROJECT["optional-dependencies"]["postgres"]
    packages = resolved(wanted, machine, python)
    assert ("onnxruntime" in packages) == (python in machine.with_runtime)
    assert ("pyrage" in packages) != name.startswith("Alpine")


@pytest.mark.parametrize("name", MACS)
def test_the_bundle_runs_the_model_on_every_mac(name):
    project = tomllib.loads(desktop_bundle.requirements())["project"]
    *_, newest = SpecifierSet(project["requires-python"]).filter(PYTHONS)
    assert "onnxruntime" in resolved(project["dependencies"], MACS[name], newest)


def test_uv_can_lock_the_bundle_for_all_systems_at_once(tmp_path):
    (tmp_path / "pyproject.toml").write_text(desktop_bundle.requirements(), encoding="utf-8")
    done = subprocess.run([sys.executable, "-m", "uv", "lock"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
