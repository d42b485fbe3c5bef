"""Public data sets, which live beside the checkout and are not part of it."""

import json
import os

import pytest

from benchmarks.datasets import DATA


def load(name):
    path = DATA / name
    if not path.exists() and os.environ.get("CI") != "true":
        pytest.skip(f"{name} is public data that is not shipped; benchmarks/README.md says where to put it")
    return json.loads(path.read_bytes())
