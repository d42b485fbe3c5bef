"""Find the secret in the answer to a question that asks for one."""

import re
from collections.abc import Iterator

from trinitas.redaction.masks import MASK_START, Secret
from trinitas.redaction.values import PROSE_WORDS, could_be_argument, is_location, is_unlike_a_word

LONGEST_ANSWER = 400
"""Only so much of a reply is read."""
QUESTION_CHARACTERS = 1500
"""A question is looked for in so much of a turn's end."""
ANOTHER_TRY = "credential"
"""The kind of secret that may follow a refused login, though nothing was asked."""

_ANSWER_IN_EVENT = "\nThe user answered: "
_HINTS = "pass token secret key credential pin code cookie login authentication".split()
_NOUN = r"""(?: (?P<password>pass(?:word|phrase|code)|credentials|(?-i:PIN)
        | (?:one-time|2fa|mfa|otp|verification|recovery)[ ]code)
    | token | secret | cookie | (?:api|access|secret|private|licen[sc]e|signing|encryption|auth)[ _-]?key
    | (?-i:[A-Z]_KEY) ) [`*"']{0,2}
    # It is what is asked for, unlike the word in "password policy".
    (?=\s*(?:[?.,:;!()\u2014]|$) | \s(?:for|of|to|from|on|in|here|please|now|again|so|and|or|is|do
        |does|did|that|should|would|shall|can|you|I|value|protects|unlocks|before|first|when|if)\b)"""
_WORDS = r"""(?:(?!(?:of|for|to|about|with|in|on|if|whether|how|where|which|should|no)\b)
    [\w'`*./-]{1,40}[ ])"""
_ASKS = rf"""(?imx)(?:
      \b what(?:'s|\u2019s|[ ]is|[ ]are|[ ]was|[ ]should[ ](?:I|we)[ ](?:set|use[ ](?:as|for)))[ ]
        {_WORDS}{{0,5}}
    | \b (?:what|which)[ ] {_WORDS}{{0,2}}
    | (?: (?:^|[.,:;!?][ ]|please[ ]|you[ ]|just[ ])
            (?:paste|provide|enter|share|send|give|tell|type|supply)
        | \bI(?:'ll|[ ]will|[ ]still|[ ]also)?[ ]need | \bdo[ ]you[ ](?:have|know)
        | \bcan(?:'t|not)[ ][\w ]{{1,30}}without
        | \b(?:asks|asking|prompts|prompting)[ ]for
      )[ ] (?:me[ ](?:with[ ])?)? (?:the[ ]value[ ](?:of|for)[ ])? {_WORDS}{{0,5}}
    | ^\W{{0,4}} (?:\w{{1,20}}[ ]){{0,2}} (?=[^\n.]{{1,60}}[?:]\W{{0,4}}\Z) (?<!the[ ])
    ) [`*"']{{0,2}} \w{{0,40}}? {_NOUN}"""
# As in "The password was wrong. Can you give me the right one?"
_ASKS_AGAIN = r"""(?ix)\b(?: (?P<password>pass(?:word|phrase|code)|credentials|pin)
        | token | secret | api[ ]key )
    (?: [ ](?:is|are|was|were|has|have|had|seems|looks|did|does|for|you|expired|failed)\w{0,2}\b | [.,:;!)] )
    [^?]{0,120}?
    \b(?:give|send|paste|share|provide|have|enter|what(?:'s|[ ]is))[ ](?:me[ ])?
        (?: (?:the|a)[ ](?:right|correct|new|current|valid|fresh|working|different)[ ]one\b
          | another(?:[ ]one)?(?=[?.]) | it(?:[ ]again|[ ]here)?(?=\?) )"""
_REFUSAL = r"""(?ix)\b(?: (?:wrong|incorrect|invalid|bad)[ ]pass(?:word|phrase)
    | (?:authentication|login|pass(?:word|phrase)|token)[ ](?:is[ ]|was[ ])?
        (?:failed|wrong|incorrect|invalid|rejected|refused|(?:did|does)(?:n't|[ ]not)[ ]work)
    )\b.{0,100}$"""
_DELAY = r"""(?ix)\W*(?:(?:ok|okay|sure|yes|yeah|hmm?|oh|just|please)\W+)*
    (?: (?:give[ ]me[ ]|gimme[ ])?(?:(?:one|a|two|a[ ]few|\d)[ ]?)?(?:sec|second|moment|min|minute)s?
      | (?:hold|hang)[ ]on | wait | brb | checking | looking
      | (?:let[ ]me|lemme|I['\u2019]ll|I[ ]need[ ]to)[ ](?:check|look|find|get|grab|fetch|ask|see)
    )\b.{0,60}"""
_ASKS_IN_ANOTHER_LANGUAGE = (
    r"(?:passwort|kennwort|wachtwoord|mot de passe|contraseña|senha|hasło|пароль)\b[^.?\n]{0,60}\?"
    r"|(?:密码|パスワード|비밀번호)[^。?\n]{0,12}[?\uff1f]"
)
_INTRODUCTION = r"""(?ix)(?:(?:sure|ok|okay|yes|yeah|yep|oh|sorry
    |here(?:[ ]you[ ]go|[ ]it[ ]is|'s)?|it['\u2019]?s|it[ ]is
    |that's|use|try|just|(?:the[ ]|my[ ])?(?:\w+[ ])?pass(?:word|phrase)(?:[ ]is)?)[\s,:.!-]++)*+"""
_THANKS = r"(?i)[\s,.!]+(?:thanks|thank you|please)\W*$|[.,\s]+$"
_QUOTED = r"""(?<!\w)(["'`])([^\n]{3,200}?)\1(?!\w)"""
_NO_SECRET = (
    r"(?i:1password|lastpass|keepass\w*|github|gitlab|oauth2?|base64|\d+(?:st|nd|rd|th|mins?|secs?|ms))"
    r"|[A-Z]+(?:_[A-Z\d]+)+"
    r"|\w+=.+"  # `assignments` judges these by their names
)
# A reply that has one of these is a sentence or a refusal.
_ORDINARY_WORDS = PROSE_WORDS | frozenset(
    """a abort above again ahead already an any as ask at blank cancel check commit continue create default
    didn't do don't done dunno empty env environment forget forgot forgotten generate go hmm how i i'll i'm
    i've idk ignore in is isn't it it's keep keychain know later leave look manually me my n/a nah never
    nevermind next no none nope nothing of ok okay on one or other pass please proceed quit random ready retry
    run same see set skip sorry stop sure thanks there to tomorrow try unchanged unknown unset unsure use
    using vault wait we what whatever where which who why yeah yep yes you your
    bitwarden ja nein oui non нет""".split()
)


def kind_asked_for(turn: str) -> str | None:
    """Return the kind of secret that the end of a turn asks for: "password", "secret" or `ANOTHER_TRY`."""
    end = turn[-QUESTION_CHARACTERS:].rstrip()
    lowered = end.lower()
    if ("?" in end or "\uff1f" in end) and re.search(_ASKS_IN_ANOTHER_LANGUAGE, lowered):
        return "password"
    if not any(hint in lowered for hint in _HINTS):
        return None
    if question := re.search(_ASKS, end) or re.search(_ASKS_AGAIN, end):
        return "password" if question["password"] else "secret"
    return ANOTHER_TRY if re.search(_REFUSAL, end) else None


def is_delay(reply: str) -> bool:
    """Return whether a reply, such as "one sec", says that the answer is still to come."""
    return bool(re.fullmatch(_DELAY, reply.strip()[:LONGEST_ANSWER]))


def find_in_reply(reply: str, kind: str) -> list[Secret]:
    """Return the secrets in the reply to a question for one of this kind."""
    start = (
        reply[:LONGEST_ANSWER] if len(reply) <= LONGEST_ANSWER else reply[:LONGEST_ANSWER].partition("\n")[0]
    )
    if kind == ANOTHER_TRY:
        return [Secret(*span, kind) for span in _plain_password(start) if _stands_out(start[slice(*span)])]
    # A quotation of several words in a sentence is more likely a command.
    quoted = [one.span(2) for one in re.finditer(_QUOTED, start) if " " not in one[2] or _is_all(one, start)]
    words = [
        (word.start(), word.start() + len(word[0].rstrip(".,;:)?")))
        for word in re.finditer(r"[^\s\"'`(]\S*", start)
    ]
    spans = [span for span in quoted if _could_be_secret(start[slice(*span)])]
    spans = spans or [span for span in words if _stands_out(start[slice(*span)])]
    if not spans and kind == "password" and MASK_START not in start and not is_delay(start):
        spans = _plain_password(start)
    return [Secret(*span, kind) for span in spans]


def find(text: str) -> Iterator[Secret]:
    """Yield the secrets in the answers to a host's question tool, as its event gives them."""
    position = 0
    while (found := text.find(_ANSWER_IN_EVENT, position)) >= 0:
        kind, position = kind_asked_for(text[position:found]), found + len(_ANSWER_IN_EVENT)
        answer = text[position : position + LONGEST_ANSWER].partition("\n")[0]
        for start, end, _ in find_in_reply(answer, kind) if kind else ():
            yield Secret(position + start, position + end, str(kind))


def _could_be_secret(value: str) -> bool:
    return could_be_argument(value) and not is_location(value) and not re.fullmatch(_NO_SECRET, value)


def _is_all(found: re.Match[str], reply: str) -> bool:
    return bool(re.compile(_INTRODUCTION).fullmatch(reply, 0, found.start())) and not re.sub(
        _THANKS, "", reply[found.end() :]
    )


def _stands_out(word: str) -> bool:
    """Return whether a word looks like a secret even in a sentence."""
    is_pin = word.isdigit() and len(word) >= 4
    is_one_word = " " not in word and MASK_START not in word
    return (is_pin or is_unlike_a_word(word)) and is_one_word and _could_be_secret(word)


def _plain_password(reply: str) -> list[tuple[int, int]]:
    """Return the place of a reply that is nothing but one word, or a passphrase."""
    introduction = re.match(_INTRODUCTION, reply)
    start = introduction.end() if introduction else 0
    value = re.sub(_THANKS, "", reply[start:])
    words = value.lower().replace("\u2019", "'").split()
    is_plain = _ORDINARY_WORDS.isdisjoint(word.strip(",.!") for word in words) and not value.endswith(
        ("?", "\uff1f")
    )
    is_sentence = len(words) in (2, 3) or len(words) > 8 or value.startswith("/") or not value.isascii()
    return [(start, start + len(value))] if is_plain and not is_sentence and _could_be_secret(value) else []
