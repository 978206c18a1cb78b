"""Executors for a workflow's command, function and ask steps.

A command or a function is called through the registry, so it gets the journal, the sandbox and approvals as any call.
"""

from typing import Literal

from athlete.agent.questions import ask
from athlete.agent.session import Executor
from athlete.journal.events import Action, Asked, CallRequested, Ended, StepAnswered
from athlete.journal.state import State
from athlete.models.base import Json

SHELL = "run_shell"
"""The tool that runs the commands of steps."""
COMMAND_MS = 3_600_000


def shell_action(kind: Literal["call", "script"], command: str, schema: Json) -> Action:
    """Return the action of a step that runs a command. A script's output is only the last line that it prints."""
    return Action(kind, SHELL, {"command": command, "timeout_ms": COMMAND_MS}, schema=schema)


class ToolStep(Executor):
    """Calls one tool, and answers with its result."""

    def __init__(self, action: Action) -> None:
        self.action = action

    async def next_event(self, state: State) -> CallRequested | StepAnswered | Ended:
        if not (result := state.task.last_result):
            return CallRequested.of(self.action.tool, self.action.arguments)
        if result.failed:
            return Ended("failed", reason=result.text)
        return StepAnswered(result.text.rpartition("\n")[2] if self.action.kind == "script" else result.text)


class AskStep(Executor):
    """Asks the user, and answers with what they said."""

    def __init__(self, action: Action) -> None:
        self.text = action.arguments["question"]
        self.options = tuple(" ".join(str(option).split()) for option in action.arguments["options"])

    async def next_event(self, state: State) -> StepAnswered:
        return StepAnswered(state.task.last_answer or ask(state, Asked("step", self.text, self.options)))


def executor_for(action: Action | None) -> Executor | None:
    """Return the executor of a step's action. None if a model or the workflow engine does the step."""
    match action:
        case Action(kind="call" | "script" | "function"):
            return ToolStep(action)
        case Action(kind="ask"):
            return AskStep(action)
        case _:
            return None
