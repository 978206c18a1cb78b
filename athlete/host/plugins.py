"""Turns entry points into tools and channels. The built-in channels come this way too."""

import contextlib
from collections.abc import Iterable, Mapping

from athlete.agent.registry import Tool
from athlete.agent.skills import Skill
from athlete.host.channel import Service
from athlete.settings.plugins import CHANNELS, TOOLS, NotSetUp, channel_modules, or_skipped, points
from athlete.settings.schema import Settings


def extended(own: Iterable[Tool], known: Mapping[str, Skill]) -> tuple[list[Tool], dict[str, Skill]]:
    """Return these tools and skills with the plug-ins'. A tool's skill is made if there is none of that name."""
    tools, skills = {each.name: each for each in own}, dict(known)
    for point in points(TOOLS):
        with or_skipped(point):
            loaded = point.load()
            offered = list(loaded) if isinstance(loaded, Iterable) else [loaded]
            if not all(isinstance(each, Tool) and each.spec for each in offered):  # a schema can fail to derive
                raise TypeError("expected a function with @tool, or a list of them")
            if taken := [each.name for each in offered if each.name in tools]:
                raise ValueError(f"there already is a tool {', '.join(taken)}")
            summary = point.dist.metadata.json.get("summary") if point.dist else ""
            for name in sorted({each.skill for each in offered if each.skill}):
                about = summary or ", ".join(each.name for each in offered if each.skill == name)
                skills.setdefault(name, Skill(name, str(about)))
            tools |= {each.name: each for each in offered}
    return list(tools.values()), skills


def channels(settings: Settings) -> list[Service]:
    """Return the channels that are set up. An entry point names a module with `create`, or just such a function."""
    found = []
    for module in channel_modules().values():
        with contextlib.suppress(NotSetUp):  # any other mistake in its settings is the user's to mend
            found.append(_checked(module.create(settings)))
    for point in (point for point in points(CHANNELS) if point.attr):
        with or_skipped(point):
            if (channel := point.load()(settings)) is not None:
                found.append(_checked(channel))
    return found


def _checked(channel: object) -> Service:
    if not isinstance(channel, Service):
        raise TypeError("expected a Service or None")
    if unset := [name for name in ("name", "url", "limits", "allowed") if not hasattr(channel, name)]:
        raise TypeError(f"the channel has no {', '.join(unset)}")
    if (type(channel).listen, type(channel).poll) == (Service.listen, Service.poll):
        raise TypeError("the channel has neither listen nor poll")
    return channel
