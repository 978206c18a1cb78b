"""The store of a cluster."""

import contextlib
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import StrDumper, StrDumperUnknown
from sqlalchemy import Connection

from athlete.errors import SettingsError
from athlete.settings.language import say
from athlete.store import reserve

USUAL: dict[str, str | int | None] = {
    "application_name": "athlete",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "tcp_user_timeout": 10_000,
}
"""Unless the address says otherwise. Without them, a server that vanishes is missed only after hours."""

LIMIT_IDLE_TIME = "SET idle_in_transaction_session_timeout = '5s'"  # or a frozen process would keep its row locks
ALLOW_IDLE_TIME = "SET LOCAL idle_in_transaction_session_timeout = 0"


class _Text(StrDumperUnknown):
    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", "\ufffd"))  # a text column cannot hold NUL


class _TypedText(_Text):
    oid = StrDumper.oid


class Postgres:
    """The `Backend` for a Postgres server that several processes share."""

    dialect = "postgresql+psycopg://"
    lasting = True
    clustered = True
    largest_group = 1  # the groups of two processes could wait for each other's rows

    def __init__(self, url: str, state: Path) -> None:
        parts: dict[str, Any] = {}
        with contextlib.suppress(psycopg.ProgrammingError):  # its text would quote the password
            parts = conninfo_to_dict(url) or {"dbname": ""}
        # A password with a bare @ or / runs on into these, which errors show.
        host, port, name = (parts.get(part, "") for part in ("host", "port", "dbname"))
        if not parts or "@" in host + name or port.strip("0123456789,"):
            raise SettingsError(say("database_url_unreadable"))
        self._name = f"postgresql://{host}{f':{port}' if port else ''}/{name}"
        self.conninfo = make_conninfo("", **USUAL | parts | {"client_encoding": "utf8"})
        self.state = state
        self.asked_password = False

    def __str__(self) -> str:
        return self._name

    def connect(self) -> psycopg.Connection:
        connection = psycopg.connect(self.conninfo)
        if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise SettingsError(say("database_encoding", name=self, encoding=encoding))
        self.asked_password = connection.pgconn.used_password
        for dumper in (_TypedText, _Text):
            connection.adapters.register_dumper(str, dumper)
        connection.execute(LIMIT_IDLE_TIME)
        connection.commit()
        return connection

    def reader(self) -> None:
        """Return no reader, since every read crosses the network."""

    def opening(self) -> contextlib.AbstractContextManager[object]:
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        return contextlib.nullcontext()

    def begin_migration(self, db: Connection) -> None:
        db.exec_driver_sql(ALLOW_IDLE_TIME)
        db.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('athlete migration'))")

    def empty_log(self, db: Connection) -> None:
        """Do nothing: the server vacuums, and reuses its log, by itself."""

    def make_room(self, cause: BaseException) -> bool:
        """Give up ballast if the disk is full, since the server may be on the state folder's disk."""
        return isinstance(cause, psycopg.errors.DiskFull) and reserve.drop_ballast(self.state, reserve.BALLAST)

    def explain(self, cause: BaseException) -> str:
        return say("database_failed", name=self, cause=str(cause).strip().partition("\n")[0])
