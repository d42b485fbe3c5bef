"""Recognise pictures that are saved as text, whose coordinates and base64 would be indexed as words."""

import re

from trinitas.text import structure

GAP = "…"
"""What stands in a text where a picture's data was."""

_SUFFIXES = (
    *(".svg", ".eps", ".ps", ".ai", ".dxf", ".xpm", ".xbm", ".pbm", ".pgm", ".ppm", ".pnm"),
    *(".drawio", ".dio", ".excalidraw", ".excalidraw.md", ".excalidraw.json", ".tldr"),
)
_START = re.compile(
    r"\s*(?:<[?!][^<>]*>\s*)*<(?:(?P<svg>svg)|mxfile)[\s>]"  # after any declaration, doctype and comments
    r"|%!PS"
    r"|---\n(?:[^\n]*\n){0,20}?excalidraw-plugin:"
)
_START_LENGTH = 2000
_DATA_URL = re.compile(r"(data:image/[\w.+-]{1,30};base64,)[A-Za-z0-9+/=]{100,}")
_NOTEBOOK_OUTPUT = re.compile(r'("image/(?:png|jpeg|gif|webp)": ?")(?:[A-Za-z0-9+/=]|\\n){100,}+')
_CODE_OR_DRAWING = re.compile(
    rf"{structure.INLINE_CODE}|(?P<drawing><svg[\s>](?:(?!</?svg[\s>]).)*+</svg>)", re.DOTALL
)


def is_picture(name: str, text: str) -> bool:
    """Return whether a file is a picture, by its name or by how it starts."""
    if name.lower().endswith(_SUFFIXES):
        return True
    start = _START.match(text[:_START_LENGTH])
    if start and start["svg"]:  # a page may open with a logo, and go on with what people search for
        return text.rstrip().endswith("</svg>") and text.count("</svg>") == 1
    return start is not None


def without_encoded(text: str) -> str:
    """Return a text without the base64 of the pictures in it."""
    if "image/" not in text:
        return text
    return _NOTEBOOK_OUTPUT.sub(rf"\1{GAP}", _DATA_URL.sub(rf"\1{GAP}", text))


def without_embedded(text: str) -> str:
    """Return a page without its pictures in base64 or SVG. SVG that is shown as code stays."""
    if "<svg" in text:
        parts = structure.parts(text)
        text = "".join(_without_drawings(part.text) if part.code is None else part.text for part in parts)
    return without_encoded(text)


def _without_drawings(prose: str) -> str:
    return _CODE_OR_DRAWING.sub(lambda found: f"<svg>{GAP}</svg>" if found["drawing"] else found[0], prose)
