import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol import limits
from protocol.codec import decode
from protocol.errors import Unreadable
from protocol.framing import Authorization, Framer, Framing

PING = b'{"jsonrpc":"2.0","id":1,"method":"ping"}'
LINE, LENGTH = Framing.LINE, Framing.CONTENT_LENGTH


def events(*chunks):
    framer = Framer()
    return [summary(event) for chunk in [*filter(None, chunks), b""] for event in framer.feed(chunk)]


def summary(event):
    if isinstance(event, Authorization):
        return event.value
    problem = event.payload
    return event.framing, (problem.code, problem.request_id) if isinstance(problem, Unreadable) else problem


def pieces(data, cuts):
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


payloads = st.dictionaries(st.text(), st.text(), max_size=3).map(
    lambda d: json.dumps(d, ensure_ascii=False).encode()
)
fragments = st.sampled_from(
    [
        PING,
        b"\n",
        b"\r\n",
        b"Content-Length:",
        b"content-type: x",
        b"Authorization: a",
        b" 5",
        b"40",
        b"\xef\xbb\xbf",
    ]
)
cuts = st.lists(st.integers(0, 10_000), max_size=20)


@given(st.lists(st.tuples(st.sampled_from(Framing), payloads)), cuts)
@pytest.mark.slow
def test_messages_survive_any_split_and_any_mix_of_framings(messages, cuts):
    data = b"".join(framing.wrap(payload) for framing, payload in messages)
    assert events(*pieces(data, cuts)) == messages


@given(st.lists(fragments | st.binary(max_size=5), max_size=30).map(b"".join), cuts)
def test_even_nonsense_reads_the_same_however_it_is_split(data, cuts):
    assert events(*pieces(data, cuts)) == events(data)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\xef\xbb\xbf" + PING + b"\r\n\r\n\n" + PING, [(LINE, PING)] * 2),
        (b"Content-Type: application/json\r\ncontent-length: 40\r\n\r\n" + PING, [(LENGTH, PING)]),
        (b"Content-Length: 40\n\n" + PING + b"\n" + PING, [(LENGTH, PING), (LINE, PING)]),
        (b"Authorization: Bearer x\n" + PING, ["Bearer x", (LINE, PING)]),
        (b"Content-Length: 40\r\nAuthorization: Bearer x\r\n\r\n" + PING, ["Bearer x", (LENGTH, PING)]),
        ('"a\u2028b"\n'.encode(), [(LINE, '"a\u2028b"'.encode())]),
        (b"Content-Length: 99\r\n\r\n" + PING, [(LENGTH, (-32700, None))]),
    ],
)
def test_framings_as_clients_write_them(data, expected):
    assert events(data) == expected


@pytest.mark.parametrize("framing", Framing)
@pytest.mark.parametrize(
    "bad",
    [
        b"Content-Length: x\r\n\r\n",
        b"Content-Length: -4\r\n\r\n",
        b"Content-Type: a\r\n\r\n",
        b"Content-Length: 2\r\n" + b"A: b\r\n" * 20_000 + b"\r\n",
    ],
    ids=["word", "negative", "absent", "huge headers"],
)
def test_the_message_after_a_bad_frame_is_read(bad, framing):
    assert events(bad + framing.wrap(PING)) == [(LENGTH, (-32700, None)), (framing, PING)]


def test_a_frame_glued_to_an_unmeasured_body_is_read():
    assert events(b"Content-Length: x\r\n\r\n{}" + LENGTH.wrap(PING))[1:] == [(LENGTH, PING)]


@pytest.mark.parametrize(
    "template", [b'{"id":7,"params":{"id":8,"a":"%b"}}', b'{"params":{"a":"%b","id":8},"id":7}']
)
def test_an_oversized_message_is_refused_with_its_own_id(template):
    big = template % (b"x" * limits.MESSAGE_BYTES)
    data = big + b"\n" + LENGTH.wrap(big) + PING
    expected = [(LINE, (-32600, 7)), (LENGTH, (-32600, None)), (LINE, PING)]
    assert events(data) == events(*pieces(data, range(0, len(data), 65_536))) == expected


def test_decoding_loses_nothing_that_can_be_kept():
    assert decode(b'["a\\ud83d b\\u0000", 18446744073709551617]') == ["a\ufffd b\0", 2**64 + 1]


@pytest.mark.parametrize("depth", [101, 2000, 200_000])
def test_nesting_is_limited(depth):
    assert decode(b"[" * 100 + b"]" * 100)
    with pytest.raises(Unreadable, match="100 levels"):
        decode(b"[" * depth + b"]" * depth)


@given(st.lists(st.tuples(st.sampled_from([LINE, LENGTH]), payloads), max_size=4))
def test_it_is_mid_message_everywhere_but_between_messages(messages):
    framer = Framer()
    for message in [b"Authorization: Bearer a\r\n", b"\n", *(kind.wrap(body) for kind, body in messages)]:
        for position in range(len(message)):
            list(framer.feed(message[position : position + 1]))
            assert framer.is_mid_message == (position < len(message) - 1)
