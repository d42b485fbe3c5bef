"""Pick the lines that say why a command failed, and recognise the same failure when its details differ."""

import re
import zlib

MOST_LINES = 6
LONGEST_LINE = 220
SHORTEST_SIGNATURE_WORDS = 2
_READ_AT_EACH_END = 20_000

_COLOUR_CODE = r"\x1b\[[0-9;?]*[A-Za-z]"
# The exit code, a runner's echo of its command, and the parts of a run that went well.
_NO_NEWS = r"(?i)\W+$|(error: )?exit (code|status):? -?\d+$|(\[[\w:-]+\] )?[$>] |(ok|\?)\s"
_SAYS_ERROR = (
    r"(?i:error|exception\b|\bfatal\b|\bpanic|\bfail(s|ed|ure)?\b"
    r"|\bcannot\b|can't|could not|\bunable to|\bdenied\b"
    r"|\brefused\b|not found|no such|\bundefined\b|\binvalid\b|\bunknown\b|\bmissing\b|timed out|\bERR!)"
    r"|^E  |^\S+\.\w{1,5}:\d+(:\d+)?: "
)
_COUNTS_FAILURES = (
    r"(?m)^(--- FAIL|FAIL\b|FAILED\b|test result: FAILED|BUILD FAILED|\[INFO\] BUILD FAILURE|Failed! )"
    r"|^[= ]*(Tests?( Files| Suites)?:? +)?(\d+ [a-z]+, )*[1-9]\d* (failed|fail|failing|failures?|errors?)"
    r"(,| in \d| \(| \||$)|^[#ℹ] fail [1-9]|^Found [1-9]\d* errors?(\.$| in)"
)
_SHOWS_FAILED_RUN = (
    r"(?m)^(Traceback \(most|npm (ERR!|error)|(error|fatal)(\[\w+\])?:|panic:|make\S*: \*\*\* "
    r"|ERROR task failed| ?ELIFECYCLE|[1-9]\d* issues:|✖ \d+ problems? \([1-9])"
    r"|\berror TS\d+:|: command not found|^\S+\.go:\d+:\d+: |^ERROR:? .*(not found|exited \([1-9])"
)
# The command never began its work: its name, a flag, a path or the folder was wrong.
_WRONG_CALL = (
    r"(?i)command not found|is not recognized as|^(\w*sh|env|\(eval\)):.*(not found|no such file|no matches)"
    r"|\b(unknown|unrecognized|invalid|no such) (shorthand )?(flag|option|command|arguments?|task)\b"
    r"|flag provided but not defined|missing script|no rule to make target|no makefile found|no task "
    r"|file or directory not found|can't open file|cannot find main module|does not contain main module"
    r"|go\.mod file not found|enoent.*package\.json|could not find `cargo\.toml`|not a git repository"
)
# Nearly any failed run has a line made of these words, so it tells no failure from another.
_GENERIC_WORDS = frozenset(
    """# a abort aborted above and build call code command completed err error errors exit exited fail failed
    failure failures fatal found in issue issues last make more most non npm passed path recent run see setup
    skipped status suite suites summary task test tests the total traceback warning with zero""".split()
)
_RUNNERS_FOOTER = (
    r"A complete log of this run|For more information about|To see a list of scripts|could not compile `"
    r"|^test result: |to rerun pass `|^Found \d+ errors? in|^make\S*: \*\*\* \[.*\] Error \d"
    r"|^Failed: +\S+#\S+|Unhandled error between tests"
)
# A line made of these is worth reading, but only the name of its test tells it from another.
_ASSERTION_WORDS = frozenset(
    """actual assert assertion assertionerror be but e equal equality expect expected false got is left nil
    none not null object received right to tobe toequal true want where""".split()
)
# These look like ids or paths, but are the cause: a missing package or program, and an HTTP status.
_TELLING_DETAILS = (
    r"""(?i)(?:module|module named|package) ['"`]([\w@][\w./-]*)['"`]"""
    r"|(?<![\w.-])([\w.-]+): command not found$|command not found: ([\w.-]+)"
    r"|\b(?:returned error:|status:?|status code:?|HTTP|HTTP Error) ([45]\d\d)\b"
)
_DETAILS = (
    (r"\b[a-z][a-z+]{0,20}://\S+", " path "),
    (
        r"(?:[A-Za-z]:)?(?<![\w.~@+-])[\w.~@+-]*(?:[/\\][\w.~@+-]+)+|(?<![\w-])[\w-]+\.\w{1,5}(?=:\d)",
        " path ",
    ),
    (r"(?i)\b(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b", " "),
    (r"(?i)(?<![\w-])[\w-]*\d[\w-]*|\b[a-f]{7,}\b", " # "),
)


def key_lines(output: str) -> list[str]:
    """Return the few lines of a failed command's output that say most: its errors, or else its start."""
    if len(output) > 2 * _READ_AT_EACH_END:
        output = f"{output[:_READ_AT_EACH_END]}\n{output[-_READ_AT_EACH_END:]}"
    stripped = (line.strip() for line in without_colours(output).splitlines())
    lines = [line for line in dict.fromkeys(stripped) if line and not re.match(_NO_NEWS, line)]
    errors = [line for line in lines if _says_error(line[:LONGEST_LINE])]
    return (errors or lines[:3])[:MOST_LINES]


def _says_error(line: str) -> bool:
    is_log_of_success = re.search(r"\b(INFO|DEBUG|PASS|PASSED)\b", line)
    return bool(not is_log_of_success and re.search(_SAYS_ERROR, line) and _telling_words(line))


def shows_failed_run(output: str) -> bool:
    """Return whether output reports a failure, which a pipe to `tail` keeps from the exit code."""
    return counts_failures(output) or re.search(_SHOWS_FAILED_RUN, output[-_READ_AT_EACH_END:]) is not None


def counts_failures(output: str) -> bool:
    """Return whether output has a runner's own verdict that something failed."""
    return re.search(_COUNTS_FAILURES, output[-_READ_AT_EACH_END:]) is not None


def has_errors(output: str) -> bool:
    """Return whether any line of some output speaks of an error."""
    return shows_failed_run(output) or any(_says_error(line[:LONGEST_LINE]) for line in output.splitlines())


def is_wrong_call(lines: list[str]) -> bool:
    """Return whether a failure's key lines say that the command was called wrongly, and checked nothing."""
    return any(re.search(_WRONG_CALL, line) for line in lines[:2]) and not counts_failures("\n".join(lines))


def without_colours(output: str) -> str:
    """Return output without a terminal's codes."""
    return re.sub(_COLOUR_CODE, "", output)


def signatures(lines: list[str]) -> list[str]:
    """Return the signature of each of these lines that has one, once each."""
    return list(dict.fromkeys(filter(None, map(signature, lines))))


def signature(line: str) -> str | None:
    """Return a digest of a line without its ids, paths, numbers and times, or None if too little is left."""
    words = _telling_words(line[:LONGEST_LINE])
    if set(words) <= _GENERIC_WORDS | _ASSERTION_WORDS:
        return None
    words += ["".join(groups) for groups in re.findall(_TELLING_DETAILS, line[:LONGEST_LINE])]
    return f"{zlib.crc32(' '.join(words).encode(errors='replace')):08x}"


def _telling_words(line: str) -> list[str]:
    """Return the normalised words of a line, or none if any failed run might have that line."""
    words = normalised(line).split()
    is_generic = set(words) <= _GENERIC_WORDS or re.search(_RUNNERS_FOOTER, line)
    return [] if is_generic or len(words) < SHORTEST_SIGNATURE_WORDS else words


def normalised(text: str) -> str:
    """Return the words of a message, without what differs from one run to the next."""
    text = re.sub(r"\[REDACTED:[\w-]+\]", "0", text)
    text = re.sub(r"^\[[\w:-]+\] ", "", text)  # a task runner's label
    for pattern, replacement in _DETAILS:
        text = re.sub(pattern, replacement, text)
    return " ".join(word for word in re.findall(r"\w+", text.lower()) if word != "path")
