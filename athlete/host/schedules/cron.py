"""Works out when a schedule is due."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec

from athlete.agent.prompt import now as local_time
from athlete.errors import ToolError


def following(cron: str, zone: ZoneInfo, after: float) -> float | None:
    """Return a cron line's first time after this one.

    In the hour that comes twice, the library can offer a past one.
    """
    from cronsim import CronSim

    times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(after, zone)))
    return next((each for each in times if each > after), None)


def first_due(at: str, cron: str, zone: ZoneInfo, now: float) -> float:
    """Return when a new schedule first fires. Raises ToolError if that cannot be read, or will not come."""
    from cronsim import CronSimError

    try:
        if cron and len(cron.split()) != 5:
            raise ValueError("it needs five fields")
        due = following(cron, zone, now) if cron else _moment(at, zone, now)
        shown = due and local_time(due, zone)
    except (CronSimError, ValueError, OverflowError) as error:
        form = "cron like '0 8 * * 1-5'" if cron else "at like 2030-01-31T09:00, or a delay like PT20M"
        raise ToolError(f"Cannot read {cron or at!r}: {error}. Give {form}.") from None
    if not due or due <= now:
        raise ToolError(f"{shown or cron} will not come: it is now {local_time(now, zone)}. Give a later time.")
    return due


def _moment(at: str, zone: ZoneInfo, now: float) -> float:
    if at.startswith("P"):
        return now + msgspec.convert(at, timedelta).total_seconds()
    if not re.search(r"\d[Tt ]\d", at):  # Python would take the + of a date's offset for the T
        raise ValueError("it has no time of day")
    moment = datetime.fromisoformat(at)
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
