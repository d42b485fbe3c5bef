"""Mask passwords that stand beside a host and a user."""

import re

from trinitas.memory.redaction.masks import is_placeholder, lazy_pattern, mask

_URL_PASSWORD = lazy_pattern(
    r"(://[^\s/:@\[]{0,100}:)(?!\d+[?#/])([^\s/]{1,200}|[^\s@]{1,60})(?=@[\w\[])|"
    r"(\bcurl\b[^\n]{0,200}? (?:-u|--user) [\"']?[^\s:]{1,100}:)([^\s\"']+)"
)


def mask_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(_mask_password, text) if "://" in text or "curl" in text else text


def _mask_password(found: re.Match[str]) -> str:
    before, password = filter(None, found.groups())
    return found[0] if is_placeholder(password) else before + mask("password")
