"""A real Postgres of the tests' own, on loopback, in a temporary folder."""

import contextlib
import importlib.util
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def programs():
    """Debian keeps the server's programs off the path."""
    found = [
        *map(Path, filter(None, [shutil.which("initdb")])),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
    ]
    return found[-1].parent if found else None


def unavailable():
    if not all(map(importlib.util.find_spec, ("psycopg", "procrastinate"))):
        return "the postgres extra is not installed"
    return "" if programs() else "PostgreSQL's server is not installed"


class Postgres:
    def __init__(self, durable=False):
        self.password, self._numbers = f"pw-{secrets.token_hex(8)}", itertools.count()
        self._options = "" if durable else "-c fsync=off"
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="athlete-postgres-"))
        (self.folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run(
            "initdb", "-N", "-U", "athlete", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k '' {self._options}")

    def stop(self):
        """As in a crash: it recovers from its log at the next start."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def url(self, name):
        return f"postgresql://athlete:{self.password}@127.0.0.1:{self.port}/{name}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    @contextlib.contextmanager
    def database(self, options=""):
        self.sql(f"CREATE DATABASE {(name := f'store{next(self._numbers)}')} {options}")
        yield self.url(name)
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, env={}, check=True, stdout=subprocess.DEVNULL)
