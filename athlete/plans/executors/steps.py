"""Stand-ins for the model in a step that is no agent's, so that it gets the journal, the sandbox and approvals."""

import msgspec

from athlete.agent.prompt import USER_ANSWERED
from athlete.journal.events import Action
from athlete.journal.notes import NO_OUTPUT
from athlete.models.base import Call, Draft, Model, ModelError, Reply, Request, Result

PLAIN = "You are one step of a workflow. Reply with the result alone: no preamble, and no questions."


class OneCall:
    """Calls one tool, and answers with its result."""

    def __init__(self, action: Action) -> None:
        self.action = action

    async def complete(self, request: Request, draft: Draft) -> Reply:
        action = self.action
        if not (results := [message for message in request.messages if isinstance(message, Result)]):
            return Reply(calls=(Call("", action.tool or "ask_user", msgspec.json.encode(action.arguments).decode()),))
        result = results[0]
        if result.failed:
            raise ModelError(result.text)
        text = "" if result.text == NO_OUTPUT else result.text
        return Reply(text.rpartition("\n")[2] if action.kind == "script" else text.removeprefix(USER_ANSWERED))

    async def aclose(self) -> None:
        pass


class NoTools:
    """The real model, asked without tools and without the agent's prompt."""

    def __init__(self, model: Model) -> None:
        self.model = model

    async def complete(self, request: Request, draft: Draft) -> Reply:
        return msgspec.structs.replace(await self.model.complete(Request(PLAIN, (), request.messages), draft), calls=())

    async def aclose(self) -> None:
        pass


def actor(action: Action | None, model: Model) -> Model:
    if not action or action.kind in ("agent", "flow"):
        return model
    return NoTools(model) if action.kind == "prompt" else OneCall(action)
