"""Decide what came of a command: it passed, it failed, or nobody knows.

A step passed if the exit status vouches for it, or if the output says so: a runner's own summary, or the
status as the script printed it. Output that merely shows no error proves nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trinitas.events import commands, exit_status, failures, tool_calls
from trinitas.text import shell

PASSED, FAILED = "passed", "failed"
_READ_CHARACTERS = 20_000

_ALL_TASKS_PASSED = (
    r"^ *Tasks: +(?P<tasks>[1-9]\d*) successful, (?P=tasks) total|^BUILD SUCCESSFUL|^\[INFO\] BUILD SUCCESS"
)
# For each kind of check: the steps that are of that kind, and what their runners say when all went well.
_SUMMARIES = {
    r"test|\b(jest|mocha|rspec|phpunit|tox|nox)\b": (
        r"^[= ]*[1-9]\d* passed(, \d+ [a-z]+)*( in \d.*| \(\d.*)?[= ]*$"
        r"|^ *Tests:? +(\d+ (skipped|todo), )*[1-9]\d* passed\b"
        r"|^ok\s+\S+\s+(\d[\d.]*s|\(cached\))(?!.*no tests to run)"
        r"|^test result: ok\. [1-9]|^Ran [1-9]\d* tests? in .*\s+OK\b|^OK \([1-9]\d* tests?"
        r"|^ *[1-9]\d* passing\b|^[1-9]\d* (examples?|tests?|runs?), (\d+ assertions, )?0 failures"
        r"|^[ #ℹ]*(pass [1-9]\d*|[1-9]\d* pass)$|^Passed! +- Failed: +0|^100% tests passed"
    ),
    r"lint|\b(ruff|mypy|pyright|typecheck)\b": (
        r"^0 issues\.$|^All checks passed!$|^Success: no issues found|^0 errors, \d+ warnings"
    ),
    r"\b(build|compile|package|clippy|cargo check)\b": (
        r"^ *Finished .* in \d|^Build succeeded\.|^. built in \d"
    ),
}
_NO_TESTS = (
    r"(?im)no tests (ran|to run|found|were found)|no test files|^ran 0 tests|^running 0 tests"
    r"|^ *0 (passing|examples)\b|^[= ]*\d+ (skipped|deselected)(, \d+ [a-z]+)* in \d"
    r"|^ *Tests:? +\d+ skipped(, \d+ total| \(\d+\))"
)
_TESTS_LEFT_OUT = (
    r"(?m)\b(\d+) (?:skip(?:ped|s)?|xfailed|expected fail|deselected|ignored|pending|todo)\b(?![:=])"
    r"|(?:\bskipped=|\bexpected failures=|\bSkipped: +|^[#ℹ] (?:skipped|todo) )(\d+)|^ *--- SKIP"
)
_NOT_FINISHED = (
    r"(?im)^\W*(command (is |was )?(still )?(running in|moved to|(manually )?backgrounded|cancelled|aborted)"
    r"|command did not complete|command is running in terminal|process running with session"
    r"|command timed out.* background"
    r"|request interrupted|user aborted the command|KeyboardInterrupt\b)"
)
_STATUS_VARIABLE = r"\$\?|\$\{PIPESTATUS\[0\]\}|\$LASTEXITCODE"
_LABEL = r"(?m)^(\[[\w:-]+\] |[@\w/-]+:[\w-]+: )"


class Outcome(NamedTuple):
    """What came of a command line."""

    status: str | None
    """`PASSED`, `FAILED`, or None if that is not known."""
    proven: list[int]
    """The places among its `commands.steps` of those that are known to have passed."""
    is_finished: bool = True


def of_run(line: str, output: str, *, failed: bool | None, is_finished: bool = True) -> Outcome:
    """Return what came of a command line. `failed` is what its exit status says, or None if it has none."""
    script = shell.split(line)
    steps = {place: step for place, part in enumerate(script) if (step := commands.step_of(part))}
    output = re.sub(_LABEL, "", failures.without_colours(output[-_READ_CHARACTERS:]).replace("\r", ""))
    if not is_finished or re.search(_NOT_FINISHED, output):
        return Outcome(None, [], is_finished=False)
    if failed:
        is_a_search_in_vain = steps and _ends_in_a_question(script) and not failures.has_errors(output)
        return Outcome(None if is_a_search_in_vain else FAILED, [])
    if not steps:
        return Outcome(None if failed is None else PASSED, [])

    proven = set() if failed is None else exit_status.vouched_for(script)
    printed = list(_printed_statuses(script, output))
    proven = proven.union(*(places for places, is_zero in printed if is_zero))
    work = {place: step for place, step in steps.items() if not commands.only_prepares(step)}
    hidden = {place: step for place, step in work.items() if place not in proven}
    printed_a_failure = any(not is_zero and places & hidden.keys() for places, is_zero in printed)
    summarised = _with_a_summary(script, work, hidden, output)
    shows_failure = bool(hidden) and (printed_a_failure or failures.shows_failed_run(output))
    counts_failures = failures.counts_failures(output)
    if not shows_failure:
        proven |= summarised
    if counts_failures or _ran_no_tests(output):  # a script may swallow the status too
        proven -= {place for place, step in work.items() if commands.is_check(step)}

    status = PASSED if proven >= (work or steps).keys() else None
    # An error beside a summary of success may be a line that a test has logged.
    if shows_failure and (counts_failures or printed_a_failure or not summarised >= hidden.keys()):
        status = FAILED
    return Outcome(status, [number for number, place in enumerate(steps) if place in proven])


def tests_left_out(output: str) -> int | None:
    """Return how many tests a run skipped or expected to fail, or None if it did not get to count them."""
    output = failures.without_colours(output[-_READ_CHARACTERS:])
    counts = [int("".join(groups)[:9] or 1) for groups in re.findall(_TESTS_LEFT_OUT, output)]
    has_counted = re.search(r"(?m)\b\d+ fail|\b[fF]ail(ures=|ures: |ed: +| )\d|^ *--- FAIL", output)
    return sum(counts) if counts or has_counted else None


def _ends_in_a_question(script: list[shell.Command]) -> bool:
    """Return whether a status of 1 may only be the answer no, as from `pytest | grep FAILED`."""
    return re.match(r"(grep|rg|test|\[+|!) ", script[-1].text) is not None


def _ran_no_tests(output: str) -> bool:
    tests_passed = next(iter(_SUMMARIES.values()))
    return bool(re.search(_NO_TESTS, output)) and not re.search(tests_passed, output, re.MULTILINE)


def _printed_statuses(script: list[shell.Command], output: str) -> Iterator[tuple[set[int], bool]]:
    """Yield the commands that each `; echo $?` or `&& echo OK` speaks for, and whether they succeeded."""
    echoes = {place: text for place, part in enumerate(script) if (text := _echoed(part))}
    for place, text in echoes.items():
        joined_by = exit_status.operator(script[place].before)
        if list(echoes.values()).count(text) > 1 or joined_by not in (";", "&&"):
            continue
        variable = re.search(_STATUS_VARIABLE, text)
        before = script[:place]
        while variable and "PIPESTATUS" in variable[0] and before and before[-1].is_piped:
            before.pop()
        pattern = r"(\d+)".join(map(re.escape, re.split(_STATUS_VARIABLE, text, maxsplit=1)))
        shown = re.findall(rf"(?m)^{pattern}$", output)
        if len(shown) == 1 and (variable or joined_by == "&&"):
            yield exit_status.vouched_for(before), not variable or shown[0] == "0"


def _echoed(part: shell.Command) -> str:
    program, _, text = part.text.partition(" ")
    return " ".join(shell.words(text)) if program in ("echo", "Write-Host", "Write-Output") else ""


def _with_a_summary(
    script: list[shell.Command], work: dict[int, str], hidden: dict[int, str], output: str
) -> set[int]:
    """Return the hidden steps whose runners have reported success."""
    if not hidden or _may_show_other_text(script):
        return set()
    own_words = " ".join(map(_echoed, script))
    found: set[int] = set()
    is_of_no_kind = len(work) == 1 and not any(re.search(kind, min(work.values())) for kind in _SUMMARIES)
    for kind, summary in _SUMMARIES.items():
        runners = [place for place, step in work.items() if is_of_no_kind or re.search(kind, step)]
        matches = re.finditer(f"{summary}|{_ALL_TASKS_PASSED}", output, re.MULTILINE)
        said = [one for one in matches if one[0] not in own_words]
        if len(said) >= len(runners):
            found.update(place for place in runners if _shows_its_end(script, place, output))
    return found


def _may_show_other_text(script: list[shell.Command]) -> bool:
    """Return whether a script leaves something running, or prints a file that it did not write."""
    if any(exit_status.operator(part.after) == "&" for part in script):
        return True
    line = "\n".join(part.text for part in script)
    written = re.findall(r"""(?:>|\btee )\s*["']?([^\s"']+)""", line)
    return not set(tool_calls.files_shown_by(line)) <= set(written)


def _shows_its_end(script: list[shell.Command], place: int, output: str) -> bool:
    """Return whether a failure at the end of a command's run would be in the output."""
    if re.search(r"(?<!2)> *(/dev/null|\$null)", script[place].text):
        return False
    if script[place].text.startswith("timeout ") and not re.search(r" passed.* in \d", output):
        return False
    for part in script[place + 1 :]:
        if not part.is_piped:
            break
        start = re.fullmatch(r"head (?:-n ?|-)(\d{1,9})", part.text)
        if start:
            is_whole = len(output.splitlines()) < int(start[1])
        elif re.match(r"(grep|egrep|rg) ", part.text):
            is_whole = "fail" in part.text.lower() and not re.search(r" -\w*[vom]", part.text)
        else:
            is_whole = bool(
                re.match(r"(tail|tee|cat|Out-String|Tee-Object|Select-Object -Last)\b", part.text)
            )
        if not is_whole:
            return False
    return True
