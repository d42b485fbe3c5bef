"""Photograph the viewer over an invented shop's memories.

Usage: python -m scripts.screenshots FOLDER [NAME...]
docs/viewer.png is lessons.png, and docs/viewer-session.png is session.png.
"""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import TRINITAS, scratch_home
from tests.browser.chromium import chromium, settled
from tests.sync.machines.driver import Machine
from tests.viewer import shop, shop_lessons
from trinitas import Memory
from trinitas.sync.machines import setup, sync

LOOKS = {"": (1360, 860, "light"), "-dark": (1360, 860, "dark"), "-narrow": (390, 844, "light")}


def edit_on_two_machines(laptop: Memory, home: Path) -> None:
    """Leave a conflict for the Sync screen."""
    id = laptop.capture("Failed payments are retried once.").id
    key = setup.start(laptop.store, home / "Dropbox", name="laptop").key
    sync.sync(laptop)
    with Machine(home / "desktop", home / "Dropbox", key).memory as desktop:
        sync.sync(desktop)
        laptop.update(id, content="Failed payments are retried twice, an hour apart.")
        desktop.update(id, content="Failed payments are retried three times, an hour apart.")
        sync.sync(desktop)
    sync.sync(laptop)


def main(folder: Path, names: list[str]) -> None:
    with scratch_home() as home, chromium() as browser:
        os.environ.update(TRINITAS_NS=shop.NS, TRINITAS_EMBEDDINGS="off")
        made = shop.furnish(home / "shop")
        with contextlib.chdir(made.folder), Memory(ns=shop.NS) as memory:
            shop_lessons.teach(memory.scoped(author="user"))
            edit_on_two_machines(memory, home)
        command = [TRINITAS[0], "viewer", "--port", "0", "--edit"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=made.folder) as viewer:
            try:
                link, page = viewer.stdout.readline().strip(), browser.new_page()
                for name, place in shop.screens(made).items():
                    if names and name not in names:
                        continue
                    page.goto(f"{link}#/{place}")
                    for suffix, (width, height, scheme) in LOOKS.items():
                        page.set_viewport_size({"width": width, "height": height})
                        page.emulate_media(color_scheme=scheme)
                        settled(page).screenshot(path=folder / f"{name}{suffix}.png")
                    page.set_viewport_size({"width": 1360, "height": 860})
            finally:
                viewer.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
