"""Photograph the viewer over an invented shop's memories.

Usage: python -m scripts.screenshots FOLDER [NAME...]
docs/viewer.png is timeline.png, and docs/viewer-session.png is session.png.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import TRINITAS, scratch_home
from tests.browser.chromium import chromium, settled
from tests.viewer import shop

LOOKS = {"": (1360, 860, "light"), "-dark": (1360, 860, "dark"), "-narrow": (390, 844, "light")}


def main(folder: Path, names: list[str]) -> None:
    with scratch_home() as home, chromium() as browser:
        os.environ.update(TRINITAS_NS=shop.NS, TRINITAS_EMBEDDINGS="off")
        made = shop.furnish(home / "shop")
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
