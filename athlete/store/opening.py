"""Opens the store that the settings name."""

import contextlib
import importlib.util
from pathlib import Path

from athlete.errors import SettingsError
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.sources import state_folder
from athlete.store.database import Backend
from athlete.store.sqlite import Sqlite
from athlete.store.store import Store


def open_store(settings: Settings, in_memory: bool = False, *, patient: bool = False) -> contextlib.closing[Store]:
    """Open the store, for use in a `with`. A `patient` one waits out a full disk or a restart of the server."""
    return contextlib.closing(Store(Sqlite(None) if in_memory else _backend(settings), patient=patient))


def sqlite_file(settings: Settings) -> Path:
    """Return where the SQLite store is, or would be."""
    return state_folder(settings) / "athlete.db"


def _backend(settings: Settings) -> Backend:
    if not settings.database_url:
        return Sqlite(sqlite_file(settings))
    if not all(map(importlib.util.find_spec, ("psycopg", "procrastinate"))):
        raise SettingsError(say("postgres_extra"))
    from athlete.store.postgres import Postgres

    return Postgres(settings.database_url, state_folder(settings))
