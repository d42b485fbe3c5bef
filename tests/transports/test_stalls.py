"""Peers that stop part way are dropped, idle and slow ones are not, and a lack of descriptors passes."""

import json
import socket
import ssl
import time

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from tests.clients import request, tool_call
from tests.network import eventually
from tests.transports.helpers import impatient, posix_only
from transports.websocket import FrameBoundaries

pytestmark = pytest.mark.slow

STALL_SECONDS = 0.5
PING = json.dumps(request("ping")).encode()
LIST = json.dumps(request("tools/list")).encode()
UPGRADE = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "


@pytest.fixture(params=["plain", "tls"])
def site(request, listen, tmp_path):
    command = impatient(network__STALL_SECONDS=STALL_SECONDS, network__GREETING_SECONDS=2)
    if request.param == "plain":
        return listen(command=command)
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "cert.pem")
    return listen("--tls-cert", "cert.pem", tls=trusting, command=command)


def frame(payload, opcode=Opcode.TEXT, fin=True):
    return Frame(opcode, payload, fin).serialize(mask=True)


def head(site, line, more=""):
    return f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {site.token}\r\n{more}\r\n".encode()


def wrap(site, transport, payload):
    if transport == "http":
        return head(site, "POST /mcp", f"Content-Length: {len(payload)}\r\n") + payload
    return frame(payload) if transport == "ws" else payload + b"\n"


def admitted(site, transport):
    """A raw socket on which the next thing to send is a message."""
    connection = site.socket(transport)
    if transport == "tcp":
        connection.sendall(f"Authorization: Bearer {site.token}\r\n".encode())
    elif transport == "ws":
        connection.sendall(head(site, "GET /ws", f"{UPGRADE}{'A' * 22}==\r\n"))
        assert b" 101 " in connection.recv(4096)
    return connection


def read_to_end(connection):
    received = bytearray()
    try:
        while data := connection.recv(65_536):
            received += data
    except (ConnectionError, ssl.SSLError):
        pass
    return received


def fails_to_send(connection, probe):
    try:
        connection.sendall(probe)
    except (ConnectionError, ssl.SSLError):
        return True
    return False


def was_reset(connection):
    """Whether the server has reset the connection. Reading or sending to find out would end the stall."""
    return connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0


def store_large(site, reads=100):
    """Store a large memory, and give a batch of reads whose answer is megabytes long."""
    site.connect("tcp").call("store_dialog_turn", session_id="s", role="user", content="word " * 10_000)
    batch = [tool_call("retrieve_recent_context", n, session_id="s") for n in range(reads)]
    return json.dumps(batch).encode()


def test_half_a_message_is_dropped_and_an_idle_peer_is_not(site):
    idle = [site.connect(transport) for transport in ("tcp", "tcp-framed", "ws", "sse")]
    for client in idle:
        client.ask("ping")
    idle += [site.connect("tcp"), site.connect("ws")]  # these have sent nothing but their token
    halves = [
        ("tcp", PING[:9]),
        ("tcp", PING + b"\n" + PING[:9]),
        ("tcp", b"Content-Length: 9\r\n"),
        ("tcp", b"Content-Length: 9\r\n\r\n"),
        ("tcp", b"Content-Length: 99999999\r\n\r\n{"),
        *(("ws", frame(PING)[:length]) for length in (1, 2, 6, 9)),
        ("ws", frame(PING) + frame(PING)[:2]),
        ("ws", frame(b"", fin=False)),
        ("http", b"POST /mcp HT"),
        ("http", wrap(site, "http", PING)[:-5]),
        ("http", wrap(site, "http", PING) + b"POST"),
        ("http", head(site, "POST /messages", "Transfer-Encoding: chunked\r\n") + b"5\r\n{"),
    ]
    stalled = [admitted(site, transport) for transport, _ in halves]
    for connection, (_, half) in zip(stalled, halves, strict=True):
        connection.sendall(half)
    pinging = admitted(site, "ws")
    pinging.sendall(frame(b"{", fin=False))
    eventually(lambda: fails_to_send(pinging, frame(b"", Opcode.PING)))
    for connection in stalled:
        read_to_end(connection)
    assert [client.ask("ping")["result"] for client in idle] == [{}] * len(idle)
    assert "Unexpected" not in site.log()


def test_half_a_first_message_is_dropped_where_no_token_is_needed(listen):
    site = listen("--no-auth", command=impatient(network__STALL_SECONDS=STALL_SECONDS))
    idle, stalled = site.socket("tcp"), site.socket("tcp")
    stalled.sendall(PING[:9])
    assert read_to_end(stalled) == b""
    idle.sendall(PING + b"\n")
    assert b"result" in idle.recv(4096)


@posix_only
def test_a_peer_that_never_reads_is_reset(site):
    large = store_large(site)
    deaf = []
    for transport in ("tcp", "ws", "http"):
        for payload, count in ((LIST, 200), (large, 1)):
            deaf.append(admitted(site, transport))
            deaf[-1].sendall(wrap(site, transport, payload) * count)
    deaf.append(stream := site.socket("sse"))
    stream.sendall(head(site, "GET /sse"))
    greeting = b""
    while b"\n\n" not in greeting:
        greeting += stream.recv(4096)
    site.web().post(greeting.split(b"data: ")[1].split()[0].decode(), content=large)
    for connection in deaf:
        eventually(lambda connection=connection: was_reset(connection))
    assert "Unexpected" not in site.log()


def test_a_slow_peer_is_served_to_the_end(listen):
    site = listen(command=impatient(network__STALL_SECONDS=1))
    message, connection = wrap(site, "tcp", store_large(site, reads=40)), admitted(site, "tcp")
    for start in range(0, len(message), step := len(message) // 7):
        connection.sendall(message[start : start + step])
        time.sleep(0.2)
    answer = bytearray()
    while not answer.endswith(b"\n"):
        data = connection.recv(65_536)
        assert data
        answer += data
        time.sleep(0.02)
    assert len(json.loads(answer)) == 40


@given(st.lists(st.sampled_from([0, 1, 125, 126, 65_535, 65_536]), max_size=4), st.data())
def test_frame_boundaries_are_found_however_the_bytes_are_split(lengths, data):
    frames = [frame(b"\x7f" * length) for length in lengths]
    stream = b"".join(frames)
    ends = [sum(map(len, frames[:count])) for count in range(len(frames) + 1)]
    near_ends = st.builds(int.__add__, st.sampled_from(ends), st.integers(-2, 15))
    cuts = {min(max(cut, 0), len(stream)) for cut in data.draw(st.lists(near_ends))}
    boundaries, position = FrameBoundaries(), 0
    for cut in sorted(cuts | {len(stream)}):
        boundaries.feed(stream[position:cut])
        assert boundaries.is_mid_frame == (cut not in ends)
        position = cut


@posix_only
@pytest.mark.parametrize("transport", ["tcp", "http"])
@pytest.mark.parametrize("reserved", [128, -1000], ids=["with a reserve", "with none left"])
def test_a_server_out_of_descriptors_says_so_once_and_recovers(listen, transport, reserved):
    *python, program = impatient(network__RESERVED_FILES=reserved)
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))\n{program}"
    site = listen(command=(*python, limited))
    early = site.connect("tcp")
    early.ask("ping")
    lines = site.log().count("\n")
    crowd = [site.socket(transport) for _ in range(80)]
    eventually(lambda: "New connections must wait" in site.log())
    time.sleep(0.5)
    if reserved > 0:
        assert early.call("capture", content="still served")["id"]
        assert early.found("served")
    for connection in crowd:
        connection.close()
    assert site.connect(transport).call("capture", content="recovered")["id"]
    assert early.ask("ping")["result"] == {}
    assert site.log().count("New connections must wait") == 1
    assert site.log().count("\n") < lines + 10  # background work may report the lack too
