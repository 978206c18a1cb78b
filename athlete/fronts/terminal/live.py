"""Draws what stands above the input while a task runs: the answer so far, the plan, workers, checks and the call."""

import functools
import re
import time

from rich.text import Text

from athlete.agent.gate.receipt import MARKS
from athlete.agent.prompt import describe
from athlete.agent.session import Session
from athlete.fronts.terminal.drawing import Markdown, draw, marked, plain
from athlete.host.commands.views import plan_lines
from athlete.journal.due import ANSWERED, Due
from athlete.settings.language import say

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
DRAFT_TAIL = 4000  # characters that are drawn, so that a frame costs the same however long the answer gets


def panel(session: Session, draft: str, width: int, height: int) -> list[str]:
    """Return the lines above the input. There are none while it is the user's turn."""
    state = session.state
    if state.needs_user and not state.task.plan.runs:
        return []
    team = [
        f"▶ {run.worker} ({run.step}): {_doing(child)}"
        for run in state.task.plan.runs.values()
        if (child := session.children.get(run.session))
    ]
    checks = [f"{MARKS[finding.status]} {finding.label}" for finding in state.task.findings]
    share = max(1, height // 4)
    rows = [marked(line) for part in (plan_lines(session), team, checks) for line in _shortened(part, share)]
    rows.append(plain(f"{SPINNER[int(time.monotonic() * 10) % len(SPINNER)]} {_doing(session)}", "bold cyan"))
    status = ["", *(_one_line(row, width) for row in rows)]
    answer = state.task.answer if state.due in ANSWERED else draft
    return [*_drawn(_tail(answer), width), *status][-height:]


def footer(session: Session, files: list[str], width: int) -> str:
    """Return the line under the input: attached files, tokens used, and what typing will do."""
    state = session.state
    working = (session.children.get(run.session) for run in state.task.plan.runs.values())
    usage = sum((child.state.task.usage for child in working if child), state.stats.usage)
    if state.question:
        hint = say("screen_answer")
    elif state.at_rest:
        hint = say("screen_idle")
    else:
        hint = say("screen_steer")
    parts = [
        *(f"+ {name}" for name in files),
        say("screen_tokens", read=f"{usage.input:,}", written=f"{usage.output:,}"),
        hint,
    ]
    return _one_line(plain(" · ".join(parts), "dim"), width)


def _doing(session: Session) -> str:
    if session.state.due is Due.ACT:
        return describe(next(iter(session.state.pending.values())))
    doing = {Due.THINK: "thinking", Due.JUDGE: "checking", Due.CONCLUDE: "checking"}.get(session.state.due, "waiting")
    return say(f"screen_{doing}")


def _shortened(lines: list[str], most: int) -> list[str]:
    """Cut a list that is too long, starting at the first line that is not ticked off."""
    if len(lines) <= most + 1:
        return lines
    first = min(next((at for at, line in enumerate(lines) if not line.startswith("✓")), 0), len(lines) - most)
    return [*lines[first : first + most], f"– {say('screen_more', count=len(lines) - most)}"]


def _one_line(text: Text, width: int) -> str:
    text.no_wrap, text.overflow = True, "ellipsis"
    return "".join(draw(text, width)[:1])


def _tail(text: str) -> str:
    """Return the end of a text, inside its code block if it begins in one."""
    fences = re.findall(r"^```.*\n", text[:-DRAFT_TAIL], re.MULTILINE)
    return (fences[-1] if len(fences) % 2 else "") + text[-DRAFT_TAIL:]


@functools.lru_cache(maxsize=1)
def _drawn(markdown: str, width: int) -> list[str]:
    return ["", *draw(Markdown(markdown), width)] if markdown else []
