"""Finds plug-ins by their entry points. It loads those channels that bring settings, since every command needs them."""

import contextlib
import functools
import logging
import sys
from collections.abc import Iterator, Mapping
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Protocol

from athlete.errors import SettingsError
from athlete.settings.language import say
from athlete.settings.schema import ChannelSettings

log = logging.getLogger(__name__)

CHANNELS, TOOLS = "athlete.channels", "athlete.tools"


class NotSetUp(SettingsError):
    """An optional part is not set up, which is no failure. The text says how to set it up."""


class Dialogue(Protocol):
    """What a channel's `set_up` has for talking to the person who runs `athlete init`."""

    def ask(self, field: str, default: str = "") -> str:
        """Ask for a setting, with the message `ask_FIELD`, until the answer is valid or empty."""

    def save(self, fields: Mapping[str, str]) -> None:
        """Write settings to the user's own file."""

    def tell(self, text: str, *, failed: bool = False) -> None:
        """Print a line."""


def points(group: str) -> list[EntryPoint]:
    """Return a group's entry points, in an order that is the same at each start, as the prompt must be."""
    return [point for point in _installed(tuple(sys.path)) if point.group == group]


def channel_modules() -> dict[str, ModuleType]:
    """Return the channels whose entry point names a module, by name. docs/reference/extending.md says what it holds."""
    return _channel_modules(tuple(sys.path))


@contextlib.contextmanager
def or_skipped(point: EntryPoint) -> Iterator[None]:
    """Turn whatever goes wrong with a plug-in into a warning."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        log.warning(say("plugin_skipped", name=point.name, target=point.value, cause=cause))


@functools.lru_cache(maxsize=1)
def _installed(path: tuple[str, ...]) -> list[EntryPoint]:
    """Read the entry points. Reading them takes 15 ms, so it is done once for a search path."""
    every = entry_points()
    found = (point for group in (CHANNELS, TOOLS) for point in every.select(group=group))
    return sorted(found, key=lambda point: (point.name, point.value))


@functools.lru_cache(maxsize=1)
def _channel_modules(path: tuple[str, ...]) -> dict[str, ModuleType]:
    modules = {}
    for point in (point for point in points(CHANNELS) if not point.attr):
        with or_skipped(point):
            if not callable(getattr(module := point.load(), "create", None)):
                raise TypeError("the module has no function `create`")
            own = getattr(module, "SETTINGS", ChannelSettings)
            if not (isinstance(own(), ChannelSettings) and isinstance(own.keys, Mapping)):
                raise TypeError("SETTINGS has to be a ChannelSettings, with `keys` like {'token': ('url',)}")
            modules[point.name] = module
    return modules
