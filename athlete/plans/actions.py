"""What is particular to a step that the program made: how its worker is briefed, and how its output is read."""

import contextlib

from athlete.agent import prompt
from athlete.agent.gate import answers
from athlete.journal import events as e
from athlete.journal import notes
from athlete.journal.state import State

PATIENCE = {"agent": 3, "prompt": 1}  # rounds of repair; the other kinds would only do the same again


def briefing(step: e.Step, action: e.Action, language: str) -> list[e.Event]:
    held = action.kind == "agent" and action.writes is not None
    facts = [
        *([f"You may write only: {' '.join(action.writes or ()) or 'nothing'}"] if held else []),
        *([answers.demand(action.schema)] if action.schema else []),
    ]
    text = step.text + ("\n\n" + notes.note("\n".join(facts)) if facts else "")
    request = e.Received(
        text, prompt.now(), checks=tuple(step.all_checks), language=language, patience=PATIENCE.get(action.kind, 0)
    )
    return [request, *filter(None, [action.flow])]


def output(action: e.Action, state: State) -> object:
    if action.flow:
        return state.task.outputs
    if action.schema or action.kind in ("script", "function"):
        with contextlib.suppress(ValueError):
            return answers.parse(state.task.answer)
    return state.task.answer.strip()
