"""The list of all settings: Athlete's own, and those that channels bring. A channel's start with its name."""

import functools
from typing import Any, NamedTuple

from msgspec import structs

from athlete.settings import plugins
from athlete.settings.schema import KEYS, PERSONAL, SPENT_BY_USERS, ChannelSettings, Settings


class Field(NamedTuple):
    """One setting."""

    type: Any
    default: Any
    channel: str = ""
    """The channel that it belongs to, if any."""


class Fields(NamedTuple):
    """Every setting by name, and which of them a project has to be trusted with."""

    all: dict[str, Field]
    keys: dict[str, tuple[str, ...]]
    """Each key, and the settings that decide where it is sent or who can spend it."""
    personal: tuple[str, ...]
    channels: dict[str, type[ChannelSettings]]

    def assemble(self, values: dict[str, Any]) -> Settings:
        """Make the settings from the values that are set."""
        parts: dict[str, dict[str, Any]] = {name: {} for name in ("", *self.channels)}
        for name, value in values.items():
            channel = self.all[name].channel
            parts[channel][name[len(channel) + 1 :] if channel else name] = value
        return Settings(**parts[""], channels=tuple(kind(**parts[name]) for name, kind in self.channels.items()))


def fields() -> Fields:
    """Return the list, for the channels that are installed."""
    modules = plugins.channel_modules()
    return _fields(tuple((name, module.SETTINGS) for name, module in modules.items() if hasattr(module, "SETTINGS")))


@functools.cache
def _fields(channels: tuple[tuple[str, type[ChannelSettings]], ...]) -> Fields:
    found = {each.name: Field(each.type, each.default) for each in structs.fields(Settings) if each.name != "channels"}
    keys, personal = dict(KEYS), list(PERSONAL)
    for channel, kind in channels:
        prefix = channel.replace("-", "_") + "_"
        for each in structs.fields(kind):
            found[prefix + each.name] = Field(each.type, each.default, channel)
            if each.name not in kind.project_may_set:
                personal.append(prefix + each.name)
        for key, steering in kind.keys.items():
            keys[prefix + key] = tuple(prefix + name for name in steering)
        for key in SPENT_BY_USERS:
            keys[key] += tuple(prefix + name for name in kind.allowlists)
    return Fields(found, keys, tuple(personal), dict(channels))
