"""Run a program in a pseudo-terminal, as a person would."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time

ROWS, COLUMNS = 60, 160
# What a terminal answers when it is asked for its cursor and its kind.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
ESCAPES = rb"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))|\s"


class Terminal:
    def __init__(self, command, env):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        env = env | {"TERM": "xterm-256color"}
        self._process = subprocess.Popen(command, env=env, preexec_fn=lambda: os.login_tty(theirs))
        os.close(theirs)
        self.output = b""

    def has_shown(self, text):
        """Whether it has printed a text. Spaces do not count, since programs move the cursor instead."""
        return text.replace(" ", "").encode() in re.sub(ESCAPES, b"", self.output)

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, re.sub(ESCAPES, b" ", self.output)[-3000:]
            self._read()

    def wait_for(self, text):
        self.wait_until(lambda: self.has_shown(text))

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > end)

    def enter(self, text=""):
        os.write(self._ours, text.encode())
        self.pause(0.5)  # or the key would count as part of a paste
        os.write(self._ours, b"\r")

    def _read(self):
        if select.select([self._ours], [], [], 0.1)[0]:
            printed = os.read(self._ours, 65536)
            self.output += printed
            for question, answer in ANSWERS.items():
                os.write(self._ours, answer * printed.count(question))

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._ours)
