"""Tools and channels from other packages, found by their entry points."""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import EntryPoint, entry_points

from athlete.agent.registry import Tool
from athlete.agent.skills import Skill
from athlete.host.channel import Service
from athlete.settings.language import say
from athlete.settings.schema import Settings

log = logging.getLogger(__name__)


def extended(own: Iterable[Tool], known: Mapping[str, Skill]) -> tuple[list[Tool], dict[str, Skill]]:
    """These tools and skills, and those of the plug-ins. A tool's skill is made if there is none of that name."""
    tools, skills = {each.name: each for each in own}, dict(known)
    for point in _points("athlete.tools"):
        with _or_skipped(point):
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
    """Those that are set up. An entry point takes the settings, and gives a Service or None."""
    found = []
    for point in _points("athlete.channels"):
        with _or_skipped(point):
            if (channel := point.load()(settings)) is None:
                continue
            if not isinstance(channel, Service):
                raise TypeError("expected a Service or None")
            if unset := [name for name in ("name", "url", "limits", "allowed") if not hasattr(channel, name)]:
                raise TypeError(f"the channel has no {', '.join(unset)}")
            if (type(channel).listen, type(channel).poll) == (Service.listen, Service.poll):
                raise TypeError("the channel has neither listen nor poll")
            found.append(channel)
    return found


def _points(group: str) -> list[EntryPoint]:
    """In an order that is the same at each start, as the prompt must be."""
    return sorted(entry_points(group=group), key=lambda point: (point.name, point.value))


@contextlib.contextmanager
def _or_skipped(point: EntryPoint) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        log.warning(say("plugin_skipped", name=point.name, target=point.value, cause=cause))
