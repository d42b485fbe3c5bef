"""Secrets on command lines and in answers are masked, and all around them stays."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.secret_cases import DEVELOPMENT, unmarked
from trinitas.redaction import command_lines, redact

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
]


def with_gaps(text):
    return re.sub(r"(?s)\[REDACTED:\w+]|«.*?»", "«»", text)


@pytest.mark.parametrize("case", DEVELOPMENT.commands + MORE, ids=lambda case: case[-60:])
def test_only_the_secret_of_a_command_is_masked(case):
    masked = redact(unmarked(case))
    assert with_gaps(masked) == with_gaps(case)
    assert redact(masked) == masked


@pytest.mark.parametrize("case", DEVELOPMENT.harmless_commands)
def test_a_command_without_a_secret_stays(case):
    assert redact(case) == case


@pytest.mark.parametrize(("question", "answer"), DEVELOPMENT.answers + DEVELOPMENT.harmless_answers)
def test_only_the_secret_of_an_answer_is_masked(question, answer):
    event = f"Which region?\nThe user answered: eu-west-1\n{question}\nThe user answered: {answer}"
    assert with_gaps(redact(unmarked(event))) == with_gaps(event)


def test_commands_beyond_the_limit_are_masked_whole(monkeypatch):
    monkeypatch.setattr(command_lines, "LEAST_WORDS", 100)
    masked = redact("".join(f"gh secret set A{n} --body otter{n}kiln\n" for n in range(99)) + "The end")
    assert "otter" not in masked
    assert masked.startswith("gh secret set A0 --body [REDACTED:secret]\n")
    assert masked.endswith("[REDACTED:command]\nThe end")


def test_a_long_log_stays_and_hides_no_command(monkeypatch):
    monkeypatch.setattr(command_lines, "LEAST_WORDS", 100)
    log = "".join(f"INFO auth login ok user=ann id={n}\n" for n in range(99))
    assert redact(f"{log}gh secret set A -b swordfish") == f"{log}gh secret set A -b [REDACTED:secret]"


PIECES = (
    """gh secret set login -p --body mysql curl -u echo | << <<< EOF ' " \\ \\" $( ) ` ; = : ab1cdef [ ]"""
)


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", " ", "\n", '""', '", "']), max_size=25))
def test_no_script_hides_a_later_command_or_breaks_the_rules(pieces):
    assert "Otter51kiln" not in redact("".join(pieces) + "\n\nEOF\nmysql -pOtter51kiln")
