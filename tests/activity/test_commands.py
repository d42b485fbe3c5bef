import pytest
from hypothesis import given
from hypothesis import strategies as st

from trinitas.activity import commands, failures, prose


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ('git add -A && git commit -m "Lower the rate" && git push', "Lower the rate"),
        ("git -C shop commit -am 'One' -m 'Two'", "One\n\nTwo"),
        ("git commit -m \"$(cat <<'EOF'\nSubject\n\nWhy.\n\nSigned-off-by: A\nEOF\n)\"", "Subject\n\nWhy."),
        ("git commit --amend --no-edit", None),
        ("git init scratch && git commit -m first", None),
        ("git log --grep commit", None),
        ("git commit --dry-run -m trial", None),
        ('echo "then git commit -m it"', None),
        ("cat > release.sh <<END\ngit commit -m release\nEND", None),
    ],
)
def test_the_message_of_a_commit(command, message):
    assert commands.commit_message(command) == message


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("cat <<'END' > a.py\nx = 1\nEND\npython a.py", "cat <<END > a.py …\npython a.py"),
        ("cat > a <<\\END\nEND of the text\nmore\nEND", "cat > a <<END …"),
        ("cat > a <<'THE-END'; cat > b <<B\nTHE-END\nx\nB\nmake", "cat > a <<THE-END; cat > b <<B …\nmake"),
        ("printf 'a=1\\nb=2\\n' > .env && make", "printf … > .env && make"),
        ('echo "a\nb" | tee a.ini', "echo … | tee a.ini"),
        ("echo dist >> .gitignore", "echo dist >> .gitignore"),
        ("bc <<< one\necho $((1<<20))\nmake", "bc <<< one\necho $((1<<20))\nmake"),
    ],
)
def test_a_file_that_a_command_writes_is_not_kept(command, kept):
    assert commands.without_file_contents(command) == kept


def test_a_file_that_a_failed_command_printed_is_not_kept():
    assert commands.complaints("error budget: 5\ncat: b: No such file") == "cat: b: No such file"


@pytest.mark.parametrize(
    ("failed", "passed", "expected"),
    [
        ("pytest tests", "uv run pytest tests", True),
        ("python build.py", "python3 build.py", True),
        ("make --fast all", "make all", True),
        ("npm run lint", "npm run test", False),
    ],
)
def test_a_variant_of_a_command(failed, passed, expected):
    assert commands.is_variant(failed, passed) == expected


DETAILS = st.tuples(
    st.uuids(), st.datetimes(), st.from_regex(r"(/[a-z]{1,8}){2,4}\.py", fullmatch=True), st.integers()
)


@given(DETAILS, DETAILS)
def test_a_failure_is_the_same_whatever_its_ids_paths_and_times(one, other):
    def signatures(details, cause="connection refused"):
        id, time, path, number = details
        output = f"Exit code 1\n{time:%a %b %d} {time.isoformat()} ERROR {cause} in {path}:{number} ({id})"
        return failures.signatures(failures.key_lines(output))

    assert signatures(one) == signatures(other) != signatures(one, "permission denied")


@pytest.mark.parametrize("output", ["Exit code 1", "FAIL\n1 failed, 3 passed", "[lint] ERROR task failed"])
def test_what_any_failure_says_identifies_none(output):
    assert failures.signatures(failures.key_lines(output)) == []


@given(st.text(alphabet="ab -m<EOF\n'\"|&;$`#=.:?"))
def test_no_text_breaks_the_readers(text):
    assert all(step.strip() for step in commands.steps(text))
    assert commands.commit_message(f"git commit {text}") != ""
    assert len(failures.key_lines(text)) <= failures.MOST_LINES
    assert len(prose.gist(text, 20)) <= 21 and prose.open_end(text) != ""
