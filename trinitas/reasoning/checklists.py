"""The perspectives that a review can take, and the kinds of work that they suit."""

from typing import Literal, NamedTuple

Kind = Literal["code", "design", "writing", "security", "data"]


class PerspectiveSpec(NamedTuple):
    keywords: str
    """A regular expression for the starts of words that call for this perspective."""
    focus: str
    checklist: list[str]


class KindSpec(NamedTuple):
    keywords: str
    """A regular expression for the starts of words that suggest this kind of work."""
    usual: list[str]
    """Its perspectives, most important first."""
    specialists: list[str]
    """Further perspectives, which are used if their keywords appear."""


PERSPECTIVES = {
    "correctness": PerspectiveSpec(
        "bug|fix|regression|pars|algorithm|refactor|off-by-one",
        "Whether the code does what the task says, for every input.",
        [
            "Trace empty, null, boundary and duplicate inputs through each changed branch",
            "Errors are handled, not swallowed, and leave no half-done state",
            "Callers of changed signatures or behaviour still work",
        ],
    ),
    "security": PerspectiveSpec(
        "secur|vulnerab|inject|xss|csrf|ssrf|upload|saniti|exec\\b|eval\\b|subprocess|pickle|untrusted",
        "What someone who controls the input can make it do.",
        [
            "Follow outside input into SQL, shells, paths, HTML and URLs",
            "Each entry point checks who is calling and what they own",
            "No secret is in code, logs or error messages",
        ],
    ),
    "authentication": PerspectiveSpec(
        "auth[enoz]|auth\\b|oauth|login|sign-in|password|jwt|session|cookie|permission|sso\\b",
        "How identity is proved, kept and withdrawn.",
        [
            "Tokens are checked for signature, audience and expiry, and can be revoked",
            "Passwords use a slow salted hash, and comparisons take constant time",
            "No user reaches another's objects by changing an id",
            "Reset and login flows are rate limited and do not reveal who has an account",
        ],
    ),
    "threat_model": PerspectiveSpec(
        "threat|attack|trust boundar|exploit|pentest",
        "Who would attack this, by which way in, and for what gain.",
        [
            "Name each trust boundary and what crosses it",
            "Say what one stolen credential or hostile insider reaches",
            "Failures close access rather than open it",
        ],
    ),
    "privacy": PerspectiveSpec(
        "privacy|pii\\b|gdpr|hipaa|personal data|consent|retention|tracking",
        "What personal data is collected, where it flows and when it goes.",
        [
            "Only the needed fields are kept, for a stated time",
            "Logs, analytics and third parties get no personal data by accident",
            "Deletion reaches copies, caches and backups",
        ],
    ),
    "tests": PerspectiveSpec(
        "test|coverage|pytest|jest|assert|mock",
        "Whether a test would fail if this change were wrong.",
        [
            "Name each new branch or failure path that no test reaches",
            "Assertions check behaviour, not mocks or internals",
            "Nothing depends on time, order or the network",
        ],
    ),
    "maintainability": PerspectiveSpec(
        "refactor|rename|clean|duplicat|readab",
        "What the next person to change this will stumble on.",
        [
            "Names say what things are, and each function has one job",
            "Nothing repeats logic that exists, or is left dead",
            "A simpler design would not do the same",
        ],
    ),
    "performance": PerspectiveSpec(
        "perf|latenc|slow|cach|throughput|n\\+1|optimi|memory leak|scal[ei]",
        "What happens at a hundred times today's load.",
        [
            "No query, request or scan sits inside a loop",
            "Memory, result sizes and queues are bounded",
            "Caches are invalidated, and survive a cold start",
        ],
    ),
    "concurrency": PerspectiveSpec(
        "concurren|thread|async|await|race\\b|mutex|deadlock|goroutine|queue|worker|parallel",
        "What happens when two of these run at once, or one runs twice.",
        [
            "No check and its action can be separated by another writer",
            "Locks are taken in one order, and not held across I/O",
            "Retries and redelivery are idempotent",
        ],
    ),
    "api_contract": PerspectiveSpec(
        "api\\b|endpoint|graphql|grpc|openapi|sdk\\b|webhook|backward|rest\\b",
        "What existing and future callers can rely on.",
        [
            "No field, status or default changes meaning for old clients",
            "Errors are specific, and lists are paged",
            "Names and shapes match the rest of the interface",
        ],
    ),
    "accessibility": PerspectiveSpec(
        "accessib|a11y|aria-|ui\\b|frontend|react|css|html|button|modal",
        "Whether everyone can use it, in every state.",
        [
            "Everything works by keyboard, with visible focus and labels",
            "Loading, empty and error states are shown",
            "Contrast and layout hold on a small screen",
        ],
    ),
    "money": PerspectiveSpec(
        "payment|billing|invoice|refund|currency|checkout|stripe|price",
        "Whether every amount is right, and charged exactly once.",
        [
            "Amounts are integers or decimals with a currency, rounded in one place",
            "A retry or a repeated webhook cannot charge or refund twice",
            "Each change of balance leaves a record that can be reconciled",
        ],
    ),
    "migration_safety": PerspectiveSpec(
        "migrat|alter table|drop (?:table|column)|backfill|add column|schema change",
        "Whether it can run on a live, large database, and be undone.",
        [
            "Name each statement that locks or rewrites a table, and for how long",
            "Old and new code both work at each step of the deploy",
            "Backfills are batched and can be resumed",
            "There is a way back, and nothing is dropped before its data is safe",
        ],
    ),
    "data_integrity": PerspectiveSpec(
        "constraint|foreign key|not null|dedup|etl\\b|transaction",
        "Whether any row can be lost, doubled or left inconsistent.",
        [
            "Existing rows meet each new constraint, type and default",
            "Nulls, time zones, encodings and precision survive",
            "Joins neither drop nor multiply rows, and a rerun gives the same result",
        ],
    ),
    "query_performance": PerspectiveSpec(
        "index|slow quer|join\\b|explain analy|group by",
        "What the queries cost on production-sized tables.",
        [
            "Filters, joins and sorts have an index that they can use",
            "New indexes are worth their cost in writes",
            "No statement reads or locks more rows than it needs",
        ],
    ),
    "statistics": PerspectiveSpec(
        "statistic|a/b|experiment|regression model|sample|p-value|forecast|training|dataset|metric",
        "Whether the numbers support the conclusion.",
        [
            "The sample is large enough, and not selected by the outcome",
            "Nothing leaks from test data or from the future",
            "There is a baseline, and uncertainty is stated",
        ],
    ),
    "requirements": PerspectiveSpec(
        "requirement|goal|user stor|scope",
        "Whether the design solves the stated problem.",
        [
            "Each goal has a mechanism, and each mechanism a goal",
            "Assumptions about load, users and data are stated and plausible",
            "Open questions that could overturn it are named",
        ],
    ),
    "simplicity": PerspectiveSpec(
        "microservice|framework|rewrite|trade-?off|alternative",
        "Whether something smaller would do.",
        [
            "Name the simplest alternative, and why it was not chosen",
            "Each new component has an owner and a clear boundary",
            "Say which choices are hard to undo",
        ],
    ),
    "failure_modes": PerspectiveSpec(
        "distributed|failover|outage|timeout|retr[yi]|replica|availab",
        "What happens when each part is slow, down or wrong.",
        [
            "Each remote call has a timeout and a bounded retry",
            "A partial failure leaves data consistent",
            "No single component takes the rest down with it",
        ],
    ),
    "operations": PerspectiveSpec(
        "deploy|rollout|kubernetes|terraform|docker|helm|monitor|infra",
        "Whether it can be shipped, watched and rolled back.",
        [
            "It can go out gradually, and come back without losing data",
            "A failure would show in logs, metrics or alerts",
            "Configuration, limits and permissions are explicit and minimal",
        ],
    ),
    "clarity": PerspectiveSpec(
        "clarity|clear|jargon|proofread|concise",
        "Whether the reader understands it on one reading.",
        [
            "Quote sentences that are vague, long or passive, and rewrite them",
            "Terms are explained before they are used, and used consistently",
            "Cut what adds nothing",
        ],
    ),
    "accuracy": PerspectiveSpec(
        "fact|claim|citation|source|research|benchmark",
        "Whether each claim is true and supported.",
        [
            "Figures, dates and names are sourced and agree with each other",
            "Conclusions go no further than the evidence",
            "The strongest objection is answered",
        ],
    ),
    "audience": PerspectiveSpec(
        "blog|announc|marketing|newsletter|email|pitch|landing",
        "Whether the intended reader would start, finish and act.",
        [
            "The title and opening say what the reader gains",
            "Tone and assumed knowledge fit that reader",
            "The next step is plain",
        ],
    ),
    "structure": PerspectiveSpec(
        "essay|report|chapter|outline|paper",
        "Whether the order carries the argument.",
        [
            "The main point comes first",
            "Each section has one job, and leads to the next",
            "Nothing is said twice, or promised and left out",
        ],
    ),
    "followability": PerspectiveSpec(
        "tutorial|readme|how-?to|guide|documentation|docs\\b|runbook",
        "Whether a newcomer could follow it to the end.",
        [
            "Prerequisites are listed, and no step is implied",
            "Commands and examples can be run as they are",
            "It says what success, and the likely failures, look like",
        ],
    ),
}
KINDS: dict[Kind, KindSpec] = {
    "code": KindSpec(
        r"code|diff\b|pull request|pr\b|function|refactor|bug|patch|commit|class\b|def |import |return |"
        r"\w+\.(?:py|[jt]sx?|go|rs|java|rb|c|cpp|cs)\b",
        usual=["correctness", "security", "tests", "maintainability", "performance"],
        specialists=[
            "authentication",
            "concurrency",
            "api_contract",
            "accessibility",
            "money",
            "migration_safety",
            "privacy",
            "operations",
        ],
    ),
    "data": KindSpec(
        r"sql|migration|schema|database|table\b|column|etl\b|dataset|analysis|postgres|backfill|warehouse",
        usual=["data_integrity", "query_performance", "operations", "privacy", "correctness"],
        specialists=["migration_safety", "statistics", "money", "security"],
    ),
    "security": KindSpec(
        r"security|vulnerab|threat|auth[enoz]|auth\b|oauth|login|password|crypt|xss|csrf|cve\b|jwt",
        usual=["security", "threat_model", "privacy", "operations", "correctness"],
        specialists=["authentication", "api_contract", "money"],
    ),
    "design": KindSpec(
        r"design|architect|proposal|rfc\b|adr\b|plan\b|roadmap|spec\b|microservice",
        usual=["requirements", "failure_modes", "simplicity", "operations", "security"],
        specialists=[
            "performance",
            "api_contract",
            "accessibility",
            "privacy",
            "money",
            "concurrency",
            "migration_safety",
            "authentication",
        ],
    ),
    "writing": KindSpec(
        r"blog|post\b|article|essay|readme|documentation|docs\b|e-?mail|announce|tutorial|guide|prose|draft|"
        r"newsletter|release notes|\w+\.(?:md|rst|txt)\b",
        usual=["clarity", "accuracy", "structure", "audience", "followability"],
        specialists=[],
    ),
}
