"""Which files count, and which status a decision record has."""

import pytest

from trinitas.files import markdown
from trinitas.mirrors import places, statuses
from trinitas.mirrors.parts import Files


def status_of(text, path="docs/adr/1-queue.md"):
    return statuses.of(markdown.parse(text), path)


def under_a_heading(status):
    return f"# Use a queue\n\n## Status\n\n{status}\n\n## Context\n\nThe status quo is slow.\n"


LAYOUTS = [
    under_a_heading("{}"),
    "---\nstatus: '{}'\n---\n# Use a queue\n",
    "# Use a queue\n\n* Status: {}\n* Deciders: Ada\n",
    "# Use a queue\n\n**Status:** {}\n",
    "# Use a queue\n\n> __Status__: *{}*\n",
    "# Use a queue\n\n## Status: {}\n\nText.\n",
    "# Use a queue\n\n**Status**\n\n{}\n\nText.\n",
    "Use a queue\n===\n\nStatus\n------\n{}\n\nContext\n-------\nText.\n",
    "# Use a queue\n\n| | |\n|-|-|\n| Date | 2024-01-05 |\n| **Status** | {} |\n",
    "# Use a queue\n\n| Status | {} |\n|-|-|\n| Date | 2024-01-05 |\n",
    "# Use a queue\n\n| Status | Date |\n|-|-|\n| {} | 2024-01-05 |\n",
    "# Use a queue\n\nDate: 2024-01-05 | Status: {} | Owner: Ada\n",
    "# Use a queue\n\n## 1. Estado\n\n{}\n",
    "# Use a queue\n\n状态：{}\n",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read(layout):
    written = [
        "Accepted",
        "✅ Approved (2024-01-05)",
        "Not accepted",
        "Accepted, superseded by ADR-12",
        "Frozen",
    ]
    read = [status_of(layout.format(status)) for status in written]
    assert read == ["accepted", "accepted", "not accepted", "superseded", "frozen"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Withdrawn", "withdrawn"),
        ("Declined", "declined"),
        ("Obsolete", "obsolete"),
        ("Under review", "under review"),
        ("~~Accepted~~ Superseded by ADR-7", "superseded"),
        ("~~Accepted~~", "withdrawn"),
        ("<del>Proposed</del> Accepted", "accepted"),
        ("Accepted\n\nSuperseded by [7. Use Kafka](0007-kafka.md)", "superseded"),
        ("Accepted\n\nSupersedes [3. Use cron](0003-rejected.md)\n\nAmended by 9", "accepted"),
        ("Accepted (supersedes ADR-3, which was rejected)", "accepted"),
        ("Accepted\n\nRejected options are listed below.", "accepted"),
        ("Accepted\n\nSuperseded by: none", "accepted"),
        ("Accepted, but later reverted", "reverted"),
        ("Accepted (deprecated in March)", "deprecated"),
        ("Proposed → Accepted", "accepted"),
        ("Accepted -> Deprecated", "deprecated"),
        ("Proposed (to be accepted in May)", "proposed"),
        ("- Proposed\n- Accepted", "accepted"),
        ("- Deprecated\n- Accepted", "deprecated"),
        ("- 2024-01-05: Rejected\n- 2024-03-01: Accepted", "accepted"),
        ("- 2025-02-01 Frozen\n- 2024-03-01 Accepted", "frozen"),
        ("- Accepted on 2024-03-01\n- Withdrawn on 2025-01-01", "withdrawn"),
        ("| Date | Status |\n|-|-|\n| 2024-01-05 | Accepted |\n| 2025-01-05 | Rejected |", "rejected"),
        ("- [ ] Proposed\n- [x] Accepted\n- [ ] Rejected", "accepted"),
        ("- [x] Proposed\n- [ ] Accepted", "proposed"),
        ("Accepted <!-- or rejected, deprecated -->", "accepted"),
        ("Accepted | Rejected | Superseded", "rejected"),
        ("This decision is accepted.", "accepted"),
        ("Accepted. Replaces ADR-3 (deprecated).", "accepted"),
        ("Accepted (ADR-3 is superseded by this one)", "accepted"),
        ("Accepted\n\nThis was later superseded by ADR-9.", "superseded"),
        ("Accepted\n\n**Update 2025-03:** Deprecated in favour of ADR-9", "deprecated"),
        ("Jan 5, 2024: Proposed\n\nMarch 3, 2024: Accepted", "accepted"),
        ("Approved pending legal review", "approved pending legal review"),
        ("Decided against", "decided against"),
        ("Accepted → Parked", "parked"),
        ("Accepted\n\n## Changelog\n\n- 2024-01-01: Accepted\n- 2025-01-01: Deprecated", "deprecated"),
        ("Accepted\n\n## Changelog\n\n- 2024-01-01: Proposed\n- 2025-01-01: Fixed a typo", "accepted"),
        ("", "unknown"),
        ("Akzeptiert", "accepted"),
        ("Nicht akzeptiert", "nicht akzeptiert"),
        ("Rejeté", "rejected"),
        ("Принято", "accepted"),
        ("已接受", "accepted"),
        ("未接受", "未接受"),
        ("Acceptance pending", "acceptance pending"),
    ],
)
def test_what_a_status_says(written, read):
    assert status_of(under_a_heading(written)) == read


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("# Use a queue\n\nWe answer with\n\nStatus: 202 Accepted\n", None),
        ("# Use a queue\n\n```yaml\nstatus: failed\n```\n", None),
        ("# Keep deprecated fields\n\nThe order's status is accepted or rejected.\n", None),
        (
            "# Queue\n## Context\nSlow.\n## Options\n\n| Option | Status |\n|-|-|\n| Cron | Rejected |\n",
            None,
        ),
        ("# Queue\n\nStatus: Accepted\n\n## Option B\n\nStatus: Rejected\n", "accepted"),
        (
            "# Queue\n\n## Status\n\nAccepted\n\n## Options\n\n### Cron\n\n#### Status\n\nRejected\n",
            "accepted",
        ),
        ("# Queue\n\nStatus: Accepted\n\n## State\n\nIt is kept in Redis.\n", "accepted"),
        ("# Queue\n\nStatus: Accepted\nSuperseded by: -\n", "accepted"),
        ("---\nstatus: accepted\nsuperseded_by: null\ndraft: false\n---\n# Queue\n", "accepted"),
        ("---\nstatus: accepted\nsuperseded_by: ADR-7\n---\n# Queue\n", "superseded"),
        ("---\nstatus: accepted\n---\n# Queue\n\n## Status\n\nRejected\n", "rejected"),
        ("---\nstatus: [proposed, accepted, deprecated]\n---\n# Queue\n", "deprecated"),
        ("---\nstatus: {proposed | rejected: x\n---\n# Queue\n", "proposed"),
        ("# Queue\n\nStatus: Accepted\nStatus: Withdrawn\n", "withdrawn"),
        ("# [Rejected] Use a queue\n", "rejected"),
        ("# Queue\n\n> **Note:** This ADR has been superseded.\n\nStatus: Accepted\n", "superseded"),
        ("# Queue\n\n![](https://img.example/badge/status-rejected-red)\n", "rejected"),
    ],
)
def test_a_whole_record(text, read):
    assert status_of(text) == read


@pytest.mark.parametrize(
    "hidden",
    [
        *("<!-- status: rejected -->", "<!--\nDate: 2024-01-05\nStatus: Rejected\n-->", "<!-- REJECTED -->"),
        *(
            "[//]: # (Status: Rejected)",
            "{/* status: rejected */}",
            "<!-- status: rejected | date: today -->",
        ),
        *(
            '<meta name="status" content="rejected">',
            "<Status>Rejected</Status>",
            '<p data-status="rejected">',
        ),
        *('<Badge type="danger" text="Rejected" />', '<img alt="Status: Rejected" src="a.svg">'),
        *("#adr #rejected", "#status/rejected"),
    ],
)
def test_a_status_out_of_sight_counts_unless_one_is_in_sight(hidden):
    text = "# Use a queue\n\n" + "It is slow.\n\n" * 4 + hidden
    assert status_of(text) == "rejected"
    assert status_of(f"---\nstatus: accepted\n---\n{text}") == "accepted"


@pytest.mark.parametrize(
    "hidden",
    [
        *("<!-- Status: proposed | accepted | rejected -->", "<!-- List the rejected options here. -->"),
        *("<!-- Rejected options go below -->", "`<!-- status: rejected -->`", "#deprecated-fields"),
        *('<a href="7-rejected.md">See</a>', '<a href="/status">The draft API</a>'),
    ],
)
def test_other_markup_is_no_status(hidden):
    assert status_of(f"# Use a queue\n\n{hidden}\n") is None


def test_a_tag_in_the_front_matter_is_a_status():
    assert status_of("---\ntags: [adr, superseded]\n---\n# Use a queue\n") == "superseded"


@pytest.mark.parametrize("space", ["\xa0", "\u3000", "\t"])
@pytest.mark.parametrize(("file", "title"), [("adr/1.md", "Queues"), ("AGENTS.md", "AGENTS.md: Queues")])
def test_any_space_may_follow_a_headings_mark(tmp_path, file, title, space):
    (tmp_path / "adr").mkdir()
    (tmp_path / file).write_text(f"#{space}Queues\n\nUse one.", encoding="utf-8")
    assert [part.title for part in Files(tmp_path, redacts=False).parts(file)] == [title]


def test_a_record_in_a_folder_of_rejected_ones_is_rejected():
    assert status_of("# Use a queue\n", "docs/adr/rejected/1-queue.md") == "rejected"


def is_read(root, file):
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_text("Use a queue.")
    return bool(Files(root, redacts=False).parts(file))


@pytest.mark.parametrize(
    "file",
    [
        *("vendor/lib/docs/adr/1.md", "tests/fixtures/adr/1.md", "tests/adr/1.md", "third_party/x/AGENTS.md"),
        *("web/node_modules/x/CLAUDE.md", "examples/todo/AGENTS.md", "templates/app/.cursor/rules/a.mdc"),
        *("pkg/testdata/docs/decisions/1.md", "src/__fixtures__/CLAUDE.md", "test/repo-a/AGENTS.md"),
        *("docs/adr/0000-template.md", "docs/adr/templates/short.md", "{{cookiecutter.name}}/AGENTS.md"),
    ],
)
def test_others_files_are_left_out(tmp_path, file):
    assert not is_read(tmp_path, file)


@pytest.mark.parametrize(
    "file",
    [
        *("docs/adr/7-vendor-the-parser.md", "docs/adr/vendor/1.md", "services/vendor-portal/docs/adr/1.md"),
        *("tests/AGENTS.md", "tests/e2e/CLAUDE.md", ".claude/rules/templates/jinja.md"),
        "docs/adr/9-use-a-template.md",
    ],
)
def test_their_neighbours_are_read(tmp_path, file):
    assert is_read(tmp_path, file)


def test_gitattributes_outweigh_the_names_of_folders(tmp_path):
    (tmp_path / ".gitattributes").write_text(
        "lib/** -diff linguist-vendored\nvendor/** linguist-vendored=false\n"
    )
    assert [is_read(tmp_path, f"{folder}/x/adr/1.md") for folder in ("lib", "vendor")] == [False, True]


def test_a_submodule_is_another_project(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/.git").write_text("gitdir: ../.git/modules/lib")
    assert not is_read(tmp_path, "lib/AGENTS.md")


@pytest.mark.parametrize(
    "file", ["../AGENTS.md", "/etc/AGENTS.md", "C:/x/AGENTS.md", ".env", "claude-code:../x/memory/a.md"]
)
def test_an_import_cannot_name_any_other_file(file):
    assert not places.is_mirrored(file)
