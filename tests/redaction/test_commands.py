"""Secrets on command lines and in answers are masked, and all around them stays."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.secret_cases import DEVELOPMENT, unmarked
from trinitas.redaction import commands, redact

MORE = [
    "cd x && GH_REPO=a/b gh secret set DB -b '«p@ss w0rd$»' 2>&1 | tail -3",
    "gcloud sql users set-password root2 --instance=db1 --password=«Otter51kiln»",
    "echo «Otter51kiln» | ssh box 'docker secret create a -'",
    "docker secret create a <(echo «Otter51kiln»)",
    'gh secret set A --body "$(echo -n «Otter51kiln» | base64)"',
    'gh secret set A --body "$(cat <<EOF\n«Otter51kiln»\nEOF\n)"',
    "vault write auth/users/ann password=«swordfish» policies=dev2",
    "sqlplus sys/«Otter51kiln» as sysdba",
    'curl -H "PRIVATE-TOKEN: «swordfish»" -H "Idempotency-Key: order-17" -d "user=a&pass=«marzipan»" x',
    "curl -u «key0a1b2c3d4e5f»: localhost",
    """kubectl patch secret db -p '{"stringData":{"url":"«Otter51kiln»"}}'""",
    "kubectl config set-credentials ann --token=«Otter51kiln»",
    "mosquitto_passwd -b users.txt ann «Otter51kiln»",
    "./scripts/set_secret.sh DB «Otter51kiln»",
    'subprocess.run(["gh", "secret", "set", "X", "--body", "«Otter51kiln»"])',
    "# İİİ gh secret set A --body «Otter51kiln»",
    "cout << token << endl;\n" * 20 + "vault login «Otter51kiln»",
    "a=1 " * 3000 + "; gh secret set A --body «Otter51kiln»",
    "«Otter51kiln» is the database password.",
    "Store «swordfish»\n$ gh secret set A --body «swordfish»\nFailed:\n'«swordfish»', not swordfishes",
    "docker login -u postgres -p «postgres»",
    "redis-cli CONFIG SET requirepass «swordfish»",
    "127.0.0.1:6379> CONFIG SET masterauth «Otter51kiln»",
    "redis-cli acl setuser ann on '>«swordfish»' '~*' +@all >out.txt",
    "ACL SETUSER ann on >«Otter51kiln» allkeys",
    "echo «swordfish» > .db_password",
    "echo -n '«two words»' >>secrets/db.txt && chmod 600 secrets/db.txt",
    "echo «Otter51kiln» | tee -a ~/.config/shop/token >/dev/null",
    "cat <<EOF >master.key\n«Otter51kiln»\nEOF",
    "'«Otter51kiln»' | Out-File -Encoding ascii pw.txt",
    "sed -i 's/changeme/«swordfish»/' secrets/db_password.txt",
    "sed -i 's|__DB_PASSWORD__|«Otter51kiln»|g' compose.yml",
    """mongosh --eval 'db.auth("ann","«swordfish»")'""",
    r'''mongosh --eval "db.changeUserPassword(\"ann\", \"«Otter51kiln»\")"''',
    "requests.get(url, auth=('ann', '«Otter51kiln»'))",
    "user.set_password('«Otter51kiln»')",
    'echo "«Otter51kiln»">>passwords.txt',
    "redis-cli -h cache AUTH «ann» «Otter51kiln»",
    "sed -i 's/^# requirepass .*/requirepass «Otter51kiln»/' redis.conf",
    "SET PASSWORD FOR ann = PASSWORD('«swordfish»')",
    'DriverManager.getConnection(url, "ann", "«Otter51kiln»")',
    "echo «Otter51kiln» | ansible-vault encrypt --output db.enc",
    "influx user password --name bob -p «Otter51kiln»",
    "sudo dscl . -passwd /Users/bob «swordfish»",
    "USER: ann\nPASS: «hunter2»",
    "wifi pass: «hunter2» for guests",
    "Grafana pass: «Otter51kiln»",
    "kubectl exec test -- vault login «Otter51kiln»",
    "mysql -p'«$ecret51kiln»'",
]
HARMLESS = [
    "pytest tests/test_login.py -p no:cacheprovider",
    "python -m pytest -q tests/unit auth -p xdist",
    """kubectl patch deployment auth -p '{"spec":{"replicas":2}}'""",
    "docker compose -p shop2 stop auth; npm run test:auth -- -p jest2.config",
    "Second pass: UTF8Decoder is slow. Auth: OAuth2.0 with PKCE",
    'auth("read", "write"); oauth("github", "callback2")',
    "First pass: tokenizer2 is slow",
    "All checks pass: lint-py311, build",
    "=== RUN   TestUserV2Login\n--- PASS: TestUserV2Login (0.00s)",
    "PASS: test_base64_names",
    'sync --target-token "$SYNC_E2E_dev_TOKEN" --source-token ghp_XXXXXX',
    "echo $DB_PASSWORD > .db_password; openssl rand -hex 16 > secrets/db.txt",
    "echo .db_password >> .gitignore; echo finished > first_pass.txt",
    "echo 'ann:x:1000:1000::/home/ann:/bin/sh' >> /etc/passwd",
    "sed -i 's/oldToken/newToken2/' src/token.go; sed -n 1,20p secrets/db.txt",
    "redis-cli CONFIG GET requirepass; redis-cli CONFIG SET maxmemory 100mb",
    "redis-cli acl setuser ann on nopass > result",
    """db.auth("ann", passwordPrompt()); auth("GET", "/v2/users")""",
]
MORE_ANSWERS = [
    ("The login failed: wrong password. Can you give me the right one?", "try «Otter51kiln»"),
    ("The API key isn't valid. Please paste a new one.", "«Otter51kiln»"),
    ("The password for ann is missing. What is it?", "«swordfish»"),
    ("That password did not work.", "sorry, try «Otter51kiln»"),
    ("The form now says 'wrong password'.", "great"),
    ("Login failed in the test.", "Look at build-4711 then"),
    ("What is the database password?", "brb"),
    ("The password test names a wrong branch. Can you give me the right one?", "release-2026"),
]


def with_gaps(text):
    return re.sub(r"(?s)\[REDACTED:\w+]|«.*?»", "«»", text)


@pytest.mark.parametrize("case", DEVELOPMENT.commands + MORE, ids=lambda case: case[-60:])
def test_only_the_secret_of_a_command_is_masked(case):
    masked = redact(unmarked(case))
    assert with_gaps(masked) == with_gaps(case)
    assert redact(masked) == masked


@pytest.mark.parametrize("case", DEVELOPMENT.harmless_commands + HARMLESS)
def test_a_command_without_a_secret_stays(case):
    assert redact(case) == case


@pytest.mark.parametrize(
    ("question", "answer"), DEVELOPMENT.answers + DEVELOPMENT.harmless_answers + MORE_ANSWERS
)
def test_only_the_secret_of_an_answer_is_masked(question, answer):
    event = f"Which region?\nThe user answered: eu-west-1\n{question}\nThe user answered: {answer}"
    assert with_gaps(redact(unmarked(event))) == with_gaps(event)


def test_commands_beyond_the_limit_are_masked_whole(monkeypatch):
    monkeypatch.setattr(commands, "LEAST_WORDS", 100)
    masked = redact("".join(f"gh secret set A{n} --body otter{n}kiln\n" for n in range(99)) + "The end")
    assert "otter" not in masked
    assert masked.startswith("gh secret set A0 --body [REDACTED:secret]\n")
    assert masked.endswith("[REDACTED:command]\nThe end")


@pytest.mark.parametrize("case", [case for case in DEVELOPMENT.commands + MORE if "Otter51kiln" in case])
def test_no_form_of_command_is_kept_unread(case, monkeypatch):
    monkeypatch.setattr(commands, "LEAST_WORDS", -10_000)
    assert "Otter51kiln" not in redact(unmarked(case))


def test_a_command_in_more_quotes_than_are_read_is_masked():
    command = "vault login Otter51kiln"
    for _ in range(commands.DEEPEST + 1):
        command = f"sh -c {shlex.quote(command)}"
    assert "Otter51kiln" not in redact(command)


def test_a_long_log_stays_and_hides_no_command(monkeypatch):
    monkeypatch.setattr(commands, "LEAST_WORDS", 100)
    log = "".join(f"INFO auth login ok user=ann id={n}\n" for n in range(99))
    assert redact(f"{log}gh secret set A -b swordfish") == f"{log}gh secret set A -b [REDACTED:secret]"


PIECES = (
    """gh secret set login -p --body mysql curl -u echo | << <<< EOF ' " \\ \\" $( ) ` ; = : ab1cdef [ ]"""
)


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", " ", "\n", '""', '", "']), max_size=25))
def test_no_script_hides_a_later_command_or_breaks_the_rules(pieces):
    assert "Otter51kiln" not in redact("".join(pieces) + "\n\nEOF\nmysql -pOtter51kiln")
