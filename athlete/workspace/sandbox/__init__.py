"""Keeps a command within the workspace's limits, by the best back end that works on this machine."""

import asyncio
import sys

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox import probe
from athlete.workspace.sandbox.base import Backend, Fingerprint, view_of
from athlete.workspace.sandbox.bubblewrap import Bubblewrap
from athlete.workspace.sandbox.landlock import Landlock
from athlete.workspace.sandbox.seatbelt import Seatbelt

__all__ = ["Backend", "Fingerprint", "backend", "choose", "required", "view_of"]

BACKENDS: dict[str, Backend] = {each.name: each for each in (Bubblewrap(), Landlock(), Seatbelt())}
AUTO = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")


async def backend(workspace: Workspace) -> Backend | None:
    """Return the back end to use, if any works.

    Ask before each command: a key file that appears in the workspace changes the answer.
    """
    return (await asyncio.to_thread(choose, workspace))[0]


def choose(workspace: Workspace) -> tuple[Backend | None, list[str]]:
    """Return the back end to use, and why each better one was passed over."""
    reasons: list[str] = []
    wanted = AUTO if workspace.sandbox == "auto" else (workspace.sandbox,)
    for name in wanted:
        if name not in BACKENDS:  # none or off
            continue
        if not (reason := probe.why_unusable(BACKENDS[name], workspace)):
            return BACKENDS[name], reasons
        reasons.append(f"{name}: {reason}")
    return None, reasons


def required(workspace: Workspace) -> Backend:
    """Return the back end to use. Raises ToolError, with the reasons, if none works."""
    chosen, reasons = choose(workspace)
    if not chosen:
        raise ToolError(say("no_sandbox", cause="; ".join(reasons) or f"ATHLETE_SANDBOX={workspace.sandbox}"))
    return chosen
