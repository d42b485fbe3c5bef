"""Real git repositories."""

import os
import shutil
import subprocess

import pytest

READY_MADE = os.environ.get("TESTED_REPOSITORY")
"""A repository with one commit, from `scripts/suite windows`, where there is no git to make one."""


def git(folder, *arguments):
    if READY_MADE:
        pytest.skip("needs git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def repository(folder, remote=None):
    if READY_MADE:
        for path in shutil.copytree(READY_MADE, folder).rglob("*"):
            os.utime(path)  # a repository is recognised by these times
    else:
        folder.mkdir(parents=True)
        git(folder, "init", "-b", "main")
        git(folder, "commit", "--allow-empty", "-m", "first")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
