"""Recognise the well-known kinds of problem in an English finding, by name, by cause or by the usual fix.

A small embedding model does not know that "pasted into the query" and "SQL injection" are the same thing.
"""

import re

_SIGNS = {
    "SQL injection": r"sql injection|\bsqli\b|parameteri[sz]ed (quer|sql|statement)|prepared statement"
    r"|b(i|ou)nd\b.{0,20} param|(concatenat|interpolat|formatt|past|splic)\w+.{0,40} (sql|query)\b"
    r"|\b(sql|query)\b.{0,40}(concatenat|interpolat|f-string|string formatting)",
    "command injection": r"(command|shell) injection|shell ?= ?true|os\.system|arbitrary (shell )?commands",
    "cross-site scripting": r"\bxss\b|cross-site scripting|innerhtml|html injection|(un)?escap\w+.{0,30}html",
    "path traversal": r"(path|directory) traversal|\.\./\.\./|outside (of )?the \w+ (folder|directory)",
    "request forgery": r"\bssrf\b|server-side request|internal (hosts|services|addresses)",
    "unsafe deserialisation": r"(unsafe|insecure|untrusted)\b.{0,20}deseriali[sz]|pickle\.load|yaml\.load\(",
    "secret in the source": r"(hard-?coded|committed|checked in).{0,40}(key|secret|password|token|credential)"
    r"|(key|secret|password|token|credential).{0,40}(hard-?coded|committed|checked in)",
    "secret in a log": r"(secret|password|token|credential).{0,40}\blog(s|ged)?\b"
    r"|\blog(s|ging) .{0,30}(secret|password|token|credential)",
    "weak hash": r"\bmd5\b|\bsha-?1\b|unsalted|bcrypt|argon2|scrypt|pbkdf2",
    "timing attack": r"timing (attack|side|information)|constant.time|compare_digest",
    "weak randomness": r"math\.random|secure random|cryptographically (in)?secure|predictable",
    "unverified TLS": r"verify ?= ?false|man-in-the-middle|(tls|ssl|certificate) (verif|valid|check)",
    "missing authorisation": r"\bidor\b|authori[sz]ation check|access control|ownership|permission check",
    "race": r"\brace\b|toctou|check-then-act|lost update|thread.safe|without (a |any )?lock"
    r"|(concurrent|simultaneous|parallel) (request|call|write|update)",
    "deadlock": r"deadlock|lock order",
    "unclosed resource": r"(never|not|isn't) (closed|released)|left open|unclosed"
    r"|(resource|connection|handle|descriptor|socket)s? (is |are )?leak",
    "unbounded growth": r"memory leak|leak\w* memory|never evicted|unbounded|without (bound|limit)",
    "null dereference": r"null (pointer|deref|reference|check)|nullpointer|nonetype|\bnil deref"
    r"|(may|can|could|might) (be|return) (none|null|nil|undefined)\b",
    "off by one": r"off.by.one|(skips|misses|omits|drops) the (last|final|first)\b|past the end",
    "division by zero": r"divi\w+ by zero|zerodivision",
    "buffer overflow": r"buffer over(flow|run)|out.of.bounds write|\bstrcpy\b",
    "swallowed error": r"swallow|bare except|empty catch|silently (ignor|discard)",
    "no timeout": r"(no|without a|missing|lacks a) time-?out|(hang|block)s? (for ?ever|indefinitely)",
    "query in a loop": r"\bn ?\+ ?1\b|(query|queries|round trip) (per|for each|for every|in a loop|inside)",
    "quadratic time": r"quadratic|o\(n(\^2|²|\*\*2| ?\* ?[mn])\)",
    "money in floats": r"floating.point|\bfloats?\b.{0,60}(round|cent|precision|money)",
    "time zone": r"time ?zone|naive datetime|\butc\b",
    "mutable default": r"mutable default|default (argument|value).{0,30}shared",
    "missing await": r"(not|never|missing|un)-? ?await|floating promise",
    "not idempotent": r"idempoten|double.(charg|payment)|charged twice",
}


def kinds_in(text: str) -> set[str]:
    """Return the names of the well-known problems that a text describes."""
    lowered = text.lower()
    return {kind for kind, signs in _SIGNS.items() if re.search(signs, lowered)}
