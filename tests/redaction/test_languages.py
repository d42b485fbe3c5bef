"""Passwords that are named in other languages than English."""

import pytest

from trinitas.redaction import redact


@pytest.mark.parametrize(
    "text",
    [
        "Benutzer: ann, Passwort: …, danke.",
        "Mot de passe : …",
        "数据库密码是…，请登录",
        "| Логин | Пароль |\n|---|---|\n| ann | … |",
    ],
)
def test_it_is_masked(text):
    assert redact(text.replace("…", "Xk9mQ2vLp7")) == text.replace("…", "[REDACTED:password]")


@pytest.mark.parametrize(
    "text",
    ["Passwort: nur 8 Zeichen", "密码：请输入6位数字", "senha = ${SENHA_2}", "Пароль: required"],
)
def test_talk_about_one_stays(text):
    assert redact(text) == text
