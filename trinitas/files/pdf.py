"""Read the text layer of a PDF."""

import io
import logging
import re

_SOFT_HYPHEN = re.compile(r"\xad(?:[ \t]*\n\s*)?")
_WORD = re.compile(r"[^\W\d_]+")
_BROKEN_WORD = re.compile(r"(?<![^\W\d_])([^\W\d_]++) ?[-\u2010\u2011][ \t]*\n\s*(?=([^\W\d_]+))")


class Unreadable(Exception):
    """The file is encrypted or damaged. The message says which."""


def text_of(data: bytes, longest: int) -> str:
    """Return the text of the first pages, up to the one that takes it past `longest` characters."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages = []
    length = 0
    try:
        for page in pypdf.PdfReader(io.BytesIO(data)).pages:
            pages.append(page.extract_text().strip())
            length += len(pages[-1])
            if length > longest:
                break
    except pypdf.errors.FileNotDecryptedError:
        raise Unreadable("an encrypted PDF") from None
    except Exception as error:  # a damaged file can make pypdf raise anything
        raise Unreadable(f"not a readable PDF ({type(error).__name__})") from None
    return with_whole_words("\n\n".join(pages))


def with_whole_words(text: str) -> str:
    """Join the words that a hyphen breaks at the end of a line.

    The hyphen goes if the text has the word without it elsewhere. If not, it may be the author's, and stays:
    the keyword index finds a hyphenated word both whole and by its parts.
    """
    text = _SOFT_HYPHEN.sub("", text)
    words = set(_WORD.findall(text.casefold()))

    def first_half(broken: re.Match[str]) -> str:
        is_one_word = f"{broken[1]}{broken[2]}".casefold() in words
        return broken[1] if is_one_word else f"{broken[1]}-"

    return _BROKEN_WORD.sub(first_half, text)
