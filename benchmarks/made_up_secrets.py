"""Secrets of each kind, made up at random, in the places where people paste them."""

import base64
import json
import random
import string
from collections.abc import Iterator

BASE62 = string.ascii_letters + string.digits
PLACES = [
    "{}",
    "use {} for now.",
    '{{"value": "{}"}}',
    "export X={}\nnext",
    "(`{}`)",
    "a\\n{}\\nb",
    "密钥是{}。",
]
ASSIGNMENTS = [
    "password={}",
    "DB_PASSWORD={}\nDB_HOST=db",
    '{{"password": "{}"}}',
    "password: {}\nuser: app",
    "api_key = '{}'",
    "client_secret: {}",
    "the password is {} for now",
    "postgres://app:{}@db.internal:5432/shop",
    "redis://:{}@cache:6379",
    "https://host.example/hook?token={}&x=1",
]


def generated(count: int) -> Iterator[tuple[str, str, str]]:
    """The kind, a text, and the part of it that must not survive."""
    chance = random.Random(0)

    def noise(length: int, alphabet: str = BASE62) -> str:
        return "".join(chance.choices(alphabet, k=length))

    def encoded(value: dict) -> str:
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    for _ in range(count):
        url_safe, block = BASE62 + "-_", f"{chance.choice(['', 'RSA ', 'EC ', 'OPENSSH '])}PRIVATE KEY-----"
        shaped = {
            "OpenAI": chance.choice([("sk-", noise(48)), ("sk-proj-", noise(120, url_safe))]),
            "Anthropic": ("sk-ant-api03-", noise(95, url_safe)),
            "GitHub": chance.choice(
                [("ghp_", noise(36)), ("gho_", noise(36)), ("github_pat_", noise(82, BASE62 + "_"))]
            ),
            "Slack": (f"xox{chance.choice('bpa')}-{noise(12, string.digits)}-", noise(24)),
            "AWS": (chance.choice(["AKIA", "ASIA"]), noise(16, string.ascii_uppercase + "234567")),
            "Google": ("AIza", noise(35, url_safe)),
            "Stripe": (chance.choice(["sk_live_", "rk_live_", "sk_test_", "whsec_"]), noise(24)),
            "JWT": (f"{encoded({'alg': 'HS256'})}.{encoded({'sub': noise(8)})}.", noise(43, url_safe)),
            "unknown, 32 characters": ("", noise(32)),
            "unknown, 40 of base64": ("", noise(40, BASE62 + "+/")),
            "unknown, 64 URL-safe": ("", noise(64, url_safe)),
        }
        for kind, (prefix, secret) in shaped.items():
            yield kind, chance.choice(PLACES).format(prefix + secret), secret
        lines = [noise(64, BASE62 + "+/") for _ in range(4)] + [noise(10) + "=="]
        newline = chance.choice(["\n", "\r\n", "\\n"])
        yield "private key", newline.join([f"-----BEGIN {block}", *lines, f"-----END {block}"]), lines[-1]
        password = noise(chance.randint(9, 20), BASE62 + "!*-_") + noise(1, string.digits)
        yield "password or assignment", chance.choice(ASSIGNMENTS).format(password), password
