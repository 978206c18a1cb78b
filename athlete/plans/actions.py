"""Briefs the worker of a step that the program made, and reads that step's output."""

import contextlib

from athlete.agent import prompt
from athlete.agent.gate import answers
from athlete.journal import events as e
from athlete.journal import notes
from athlete.journal.state import State

PATIENCE = {"agent": 3, "prompt": 1}  # rounds of repair; the other kinds would only do the same again


def briefing(step: e.Step, action: e.Action, language: str) -> list[e.Event]:
    """Return the events that start a worker on a step: its request, and the workflow to run, if any."""
    facts = []
    if action.kind == "agent" and action.writes is not None:
        facts.append(f"You may write only: {' '.join(action.writes) or 'nothing'}")
    if action.schema:
        facts.append(answers.demand(action.schema))
    text = step.text + ("\n\n" + notes.note("\n".join(facts)) if facts else "")
    request = e.Received(
        text, prompt.now(), checks=tuple(step.all_checks), language=language, patience=PATIENCE.get(action.kind, 0)
    )
    return [request, action.flow] if action.flow else [request]


def output(action: e.Action, state: State) -> object:
    """Return a finished step's output: a workflow's outputs, decoded JSON, or else the answer's text."""
    if action.flow:
        return state.task.outputs
    if action.schema or action.kind in ("script", "function"):
        with contextlib.suppress(ValueError):
            return answers.parse(state.task.answer)
    return state.task.answer.strip()
