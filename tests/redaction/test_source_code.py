"""Secrets that code passes on without assigning them."""

import pytest

from trinitas.redaction import redact

SECRET = "Xk9mQ2vLp7"


@pytest.mark.parametrize(
    "code",
    [
        "python -c \"open('.token','w').write('…')\"",
        'open("secrets/db_password.txt", "w").write("…\\n")',
        "with open('.token', 'w') as f:\n    f.write('…')",
        "Path('.db_password').write_text('…')",
        "await writeFile(path.join(dir, '.token'), '…')",
        'os.WriteFile(".token", []byte("…"), 0600)',
        "page.fill('#password', '…')",
        "page.getByLabel('Password').fill('…')",
        'client.setApiKey("…")',
        'builder.password("…").build()',
        "process.env.DB_PASSWORD || '…'",
        'if password == "…":',
        'var apiKey string = "…"',
        "FROM alpine\nENV DB_PASSWORD …",
        '#define API_KEY "…"',
    ],
)
def test_only_the_secret_is_masked(code):
    masked = redact(code.replace("…", SECRET))
    assert masked in [code.replace("…", f"[REDACTED:{kind}]") for kind in ("password", "secret")]


@pytest.mark.parametrize(
    "code",
    [
        "open('.token','w').write(token)",
        "Path('.token').write_text('${API_TOKEN}')",
        'vault.getSecret("db2admin")',
        'FIELDS = ["password", "sha256sum"]',
        'if token == "identifier":',
        'cookies.setToken("access_token")',
        "ENV API_KEY /run/secrets/key01",
    ],
)
def test_names_and_placeholders_stay(code):
    assert redact(code) == code
