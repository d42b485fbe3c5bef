import shlex

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from trinitas.events import checks, commands, failures, places, unstored
from trinitas.memory.digesting import prose
from trinitas.text import shell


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
        ('ssh box "cat > a <<END\nx = 1\nEND"\nmake', 'ssh box "cat > a <<END …\n"\nmake'),
        ("echo dist >> .gitignore", "echo dist >> .gitignore"),
        ("bc <<< one\necho $((1<<20))\nmake", "bc <<< one\necho $((1<<20))\nmake"),
    ],
)
def test_a_file_that_a_command_writes_is_not_kept(command, kept):
    assert commands.without_file_contents(command) == kept


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("awk '{a=1; print a}' f", []),
        ('grep -E "a|b;c" f && make 2>&1 | tail', ["make"]),
        ("pytest -k 'a || b'  # don't stop; go\nmake", ["pytest -k 'a || b'", "make"]),
        ('kill "$(pgrep -f "a;b" | head -1)"; make', ['kill "$(pgrep -f "a;b" | head -1)"', "make"]),
        ("(cd shop && make \\\n all) & sleep 1", ["make all"]),
        ("python - <<'END'\nit's; here\nEND\nmake", ["python - <<END", "make"]),
        ("python - <<END …\nmake", ["python - <<END …", "make"]),
        ("grep '<<END' a.sh\nmake", ["make"]),
        ("echo 'a\\'; echo $'b\\'; c'; find . -exec wc {} \\; ; make", ["make"]),
    ],
)
def test_the_steps_of_a_command(command, steps):
    assert commands.steps(command) == steps


@given(st.lists(st.lists(st.text("a <;|&#()$`'\"\\\n"), min_size=1, max_size=3), max_size=3))
def test_quoted_words_come_back_as_they_were(argument_lists):
    script = " && ".join(map(shlex.join, argument_lists))
    assume("<<" not in script and "\\\n" not in script)
    assert [shell.words(command.text) for command in shell.split(script)] == argument_lists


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
    assert checks.is_variant(failed, passed) == expected


DETAILS = st.tuples(
    st.uuids(), st.datetimes(), st.from_regex(r"(/[a-z]{1,8}){2,4}\.py", fullmatch=True), st.integers()
)


@given(DETAILS, DETAILS)
@pytest.mark.slow
def test_a_failure_is_the_same_whatever_its_ids_paths_and_times(one, other):
    def signatures(details, cause="connection refused"):
        id, time, path, number = details
        output = f"Exit code 1\n{time:%a %b %d} {time.isoformat()} ERROR {cause} in {path}:{number} ({id})"
        return failures.signatures(failures.key_lines(output))

    assert signatures(one) == signatures(other) != signatures(one, "permission denied")


@pytest.mark.parametrize(
    ("output", "one", "other"),
    [
        ("E   assert 1 == 2\nFAILED tests/a.py::test_{} - assert 1 == 2", "tax", "login"),
        ("--- FAIL: Test{} (0.00s)\n  a_test.go:12: got 1, want 2", "Tax", "Login"),
        ("ModuleNotFoundError: No module named '{}'", "boto3", "psycopg2"),
        ("Error: Cannot find module '{}'", "@babel/core", "@types/node"),
        ("bash: {}: command not found", "python3", "sqlite3"),
        ("curl: (22) The requested URL returned error: {}", "404", "503"),
        ("error: {}\nerror: could not compile `shop` due to 1 previous error", "bad import", "bad type"),
        ("npm error Missing script: {}\nnpm error A complete log of this run is in: /a/b", "lint", "dev"),
    ],
)
def test_different_failures_of_one_tool_share_no_signature(output, one, other):
    first, second = (failures.signatures(failures.key_lines(output.format(name))) for name in (one, other))
    assert first
    assert set(first).isdisjoint(second)


@pytest.mark.parametrize("output", ["Exit code 1", "FAIL\n1 failed, 3 passed", "[lint] ERROR task failed"])
def test_what_any_failure_says_identifies_none(output):
    assert failures.signatures(failures.key_lines(output)) == []


@given(st.text(alphabet="ab -m<EOF\n'\"|&;$`#=.:?"))
def test_no_text_breaks_the_readers(text):
    assert all(step.strip() for step in commands.steps(text))
    assert commands.commit_message(f"git commit {text}") != ""
    assert len(failures.key_lines(text)) <= 6
    assert len(prose.gist(text, 20)) <= 21
    assert prose.open_end(text) != ""


@pytest.mark.parametrize(
    ("command", "output", "branch"),
    [
        ("git checkout -b try-redis", "Switched to a new branch 'try-redis'", "try-redis"),
        ("cd /shop && git checkout main && make", "Switched to branch 'main'\nok", "main"),
        ("git commit -am Queue", "[fix/queue 4f78067] Queue", "fix/queue"),
        ("git switch -q -c quiet && make", "", "quiet"),
        ("git checkout -q -b gone && git checkout -q main", "", None),
        ("git checkout tax.py", "", None),
        ("git switch -", "", None),
        ("git commit -m x", "[detached HEAD 4f78067] x", None),
        ("cd ../other && git checkout -b x", "Switched to a new branch 'x'", None),
        ("git init && git checkout -b x", "Switched to a new branch 'x'", None),
        ("cat notes.txt", "Switched to branch 'x'", None),
    ],
)
def test_the_branch_that_a_command_leaves(command, output, branch):
    assert commands.branch_after(command, output, "/shop", failed=False) == branch


@pytest.mark.parametrize("field", ["workdir", "cwd", "dir_path", "directory", "working_directory"])
def test_the_screen_sees_the_folder_that_any_host_runs_a_command_in(field, tmp_path):
    call = unstored.carrier("session", str(tmp_path / "shop"))
    call.unstored = [unstored.in_entry({"tool_input": {"command": "ls", field: "../diary"}})]
    assert places.of(call).entered == [str(tmp_path / "diary")]
