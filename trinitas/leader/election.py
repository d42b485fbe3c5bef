"""Choose the one server of a group that leads.

The leader is the server whose offer is in the group's file, for as long as it answers. The others look every
second, and whenever a request fails. The first to find no leader takes the claim by writing its own offer.
That covers a leader that has exited, one that was killed, and one that is suspended: when that wakes, it sees
the new offer and follows. For a moment two may lead, which does no harm, since any number of processes may
run the jobs.
"""

import contextlib
import hashlib
import os
import socket
import threading
from pathlib import Path

from trinitas.files.private_files import atomic_write, make_folder
from trinitas.leader import client
from trinitas.leader.listener import Listener, Service, remove_socket_file
from trinitas.scheduler import Pauses

CHECK_SECONDS = 1.0
HUNG_SECONDS = 5.0
"""A leader that does not greet a server within this time is replaced."""
ANSWER_SECONDS = 30.0
STALE_SECONDS = 0.5
ATTEMPTS = 3


class Election:
    """This server's place in its group."""

    def __init__(self, home: str, group: object, *, may_lead: bool = True, has_model: bool = False) -> None:
        """Servers whose `group` has the same `repr` can do each other's work, and so share a leader.

        Where a store has several groups, hooks prefer one that `has_model`.
        """
        self.services: dict[str, Service] = {"pid": lambda _, send: send(os.getpid())}
        """What this server answers while it leads, by name."""
        self._folder = Path(home, client.FOLDER)
        # Several machines may share a home folder.
        name = hashlib.sha256(ascii((socket.gethostname(), group)).encode()).hexdigest()[:12]
        self._file = self._folder / f"{client.BUILD}-{0 if has_model else 1}{name}{client.OFFER_SUFFIX}"
        self._lock = threading.Lock()
        self._listener: Listener | None = None
        self._leader: client.Offer | None = None
        self._is_leading = False
        self._may_lead = may_lead

    def is_leading(self) -> bool:
        """Return whether this server led when it last looked."""
        return self._is_leading

    def take_part(self) -> Pauses:
        """The background job that sees to it that there is a leader."""
        while True:
            self._find_leader()
            yield CHECK_SECONDS

    def ask(self, service: str, argument: object) -> object:
        """Return the leader's answer, or None if this server must do the work itself."""
        leader = self._leader or self._find_leader()
        for _ in range(ATTEMPTS):
            if leader is None:
                break
            try:
                return client.ask(leader, service, argument, HUNG_SECONDS, ANSWER_SECONDS)
            except client.NoAnswer:
                leader = self._find_leader(failed=leader)
        return None

    def take_over(self) -> None:
        """Replace the present leader, although it answers."""
        self._find_leader(failed=self._leader)

    def close(self) -> None:
        """Give up the lead for good, so that another server takes it."""
        self._may_lead = False
        if self._listener and client.read_offer(self._file) == self._listener.offer:
            with contextlib.suppress(OSError):
                self._file.unlink()
        self._follow(None)

    def _find_leader(self, failed: client.Offer | None = None) -> client.Offer | None:
        """Return the offer of another server that leads. If there is none, take the lead and return None."""
        with self._lock:
            while True:
                offer = client.read_offer(self._file)
                if self._listener and offer == self._listener.offer:
                    break
                if offer and offer != failed and _answers(offer, HUNG_SECONDS):
                    self._follow(offer)
                    return offer
                if not self._may_lead:
                    self._follow(None)
                    break
                if self._claim(instead_of=offer):
                    self._leader, self._is_leading = None, True
                    break
            return None

    def _follow(self, leader: client.Offer | None) -> None:
        listener, self._listener = self._listener, None
        self._leader, self._is_leading = leader, False
        if listener:
            listener.close()

    def _claim(self, instead_of: client.Offer | None) -> bool:
        """Write this server's offer. Return False if another server was quicker."""
        from filelock import FileLock  # slow to import, and most servers only follow

        self._follow(None)
        try:
            make_folder(self._folder)
            with FileLock(self._folder / "claim", timeout=HUNG_SECONDS, mode=0o600):
                if client.read_offer(self._file) != instead_of:
                    return False
                self._listener = Listener(self._folder, self.services)
                with atomic_write(self._file) as file:
                    file.write(self._listener.offer_as_file())
            if instead_of:
                remove_socket_file(instead_of)
            self._remove_stale_offers()
        except OSError:
            pass  # with a full or read-only disk nobody can find this server, but the jobs must still run
        return True

    def _remove_stale_offers(self) -> None:
        """Delete what the killed leaders of other groups and builds have left."""
        for file in self._folder.glob(f"*{client.OFFER_SUFFIX}"):
            offer = client.read_offer(file)
            if file != self._file and offer and not _answers(offer, STALE_SECONDS):
                file.unlink(missing_ok=True)
                remove_socket_file(offer)


def _answers(offer: client.Offer, seconds: float) -> bool:
    try:
        client.ask(offer, "pid", None, seconds, seconds)
    except client.NoAnswer:
        return False
    return True
