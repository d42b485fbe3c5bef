"""A real PostgreSQL and a real PgBouncer on loopback, each with a scratch folder."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.network import eventually

USER, PASSWORD = "tester", "hunter2-of-the-tests"
NOBODY = 65534
# Both programs refuse to run as root.
_AS_OWNER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    """The path of one of PostgreSQL's programs. `scripts/programs.sh` installs them."""
    return str(Path(os.environ["POSTGRES_PROGRAMS"], name))


def sql(url, statement, values=None):
    """Run a statement on a connection of its own, and return its rows."""
    with psycopg.connect(url.partition("?")[0], autocommit=True) as connection:
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


def new_store(url):
    """The URL of a store that does not exist yet, in the same database."""
    return f"{url.partition('?')[0]}?schema=store_{uuid.uuid4().hex}"


class _Service(contextlib.AbstractContextManager):
    def __init__(self):
        self.port = free_port()
        self.url = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="trinitas-postgres-"))
        if _AS_OWNER:
            os.chown(self.folder, NOBODY, NOBODY)
        self.command = []
        self.process = None

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.folder, **_AS_OWNER
            )
        eventually(self._answers, 300)

    def stop(self, how=signal.SIGQUIT):
        """Stop it. To PostgreSQL, SIGQUIT is like a crash, and SIGINT is an orderly stop."""
        self.process.send_signal(how)
        self.process.wait()

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(psycopg.OperationalError):
            return sql(self.url, "SELECT 1")


class Postgres(_Service):
    """A new server that asks for a password. Keywords are its settings. `certificate` is trustme's."""

    def __init__(self, certificate=None, **settings):
        super().__init__()
        data, password = self.folder / "data", self.folder / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        initdb = [program("initdb"), data, "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8"]
        initdb += [f"--username={USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **_AS_OWNER)
        if certificate:
            pem = self.folder / "server.pem"
            certificate.private_key_and_cert_chain_pem.write_to_path(pem)
            pem.chmod(0o600)
            os.chown(pem, self.folder.stat().st_uid, -1)
            settings |= {"ssl": "on", "ssl_cert_file": pem, "ssl_key_file": pem}
        settings |= {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self.command = [program("postgres"), "-D", data]
        self.command += [f"--{name}={value}" for name, value in settings.items()]
        self.start()


class PgBouncer(_Service):
    """PgBouncer in transaction mode, with so few server connections that clients must share them."""

    PROGRAM = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")

    def __init__(self, url):
        super().__init__()
        port = psycopg.conninfo.conninfo_to_dict(url.partition("?")[0])["port"]
        (self.folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        (self.folder / "config").write_text(
            f"[databases]\n* = host=127.0.0.1 port={port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\nmax_client_conn = 500\n"
            "pool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n"
        )
        for name in ("users", "config"):
            (self.folder / name).chmod(0o644)
        self.command = [self.PROGRAM, "config"]
        self.start()

    def stop(self, how=signal.SIGKILL):
        super().stop(how)
