"""Has the model draft a workflow from a spec, and a second call review it against that spec."""

import re
from pathlib import Path

from athlete.agent import prompt
from athlete.agent.gate import answers
from athlete.agent.prompt import PLAIN_STEP
from athlete.errors import BadRequest, Declined
from athlete.models.base import Message, Model, Request, Said
from athlete.plans.workflows import parsing
from athlete.plans.workflows.engine import ALIGNMENT
from athlete.settings.language import say

ROUNDS = 3


async def draft(model: Model, spec: str, guide: Path) -> tuple[str, list[str]]:
    """Have the model write a workflow. Returns valid YAML, and the gaps that the last review still found in it."""
    system = f"Write a workflow for the user's spec. Reply with its YAML alone.\n\n{guide.read_text('utf-8')}"
    best = None
    messages: list[Message] = [Said(spec)]
    for _ in range(ROUNDS):
        reply = await model.complete(Request(system, (), messages), [])
        messages.append(reply)
        block = re.search(r"^```\w*\n(.*)^```", reply.text, re.DOTALL | re.MULTILINE)
        text = (block[1] if block else reply.text).strip() + "\n"
        try:
            parsing.parse(text, "draft")
        except BadRequest as error:
            faults = [str(error)]
        else:
            faults = await _gaps(model, spec, text)
            best = text, faults
            if not faults:
                break
        messages.append(Said("Mend these, and reply with the whole YAML again:\n" + "\n".join(faults)))
    if not best:
        raise Declined(say("flow_no_draft", fault=faults[0]))
    return best


async def _gaps(model: Model, spec: str, text: str) -> list[str]:
    question = f"{prompt.template('align').format(spec=spec, result=text)}\n{answers.demand(ALIGNMENT)}"
    verdict = (await model.complete(Request(PLAIN_STEP, (), [Said(question)]), [])).text
    if answers.fault(verdict, ALIGNMENT):
        return [say("flow_review_unreadable")]
    found = answers.parse(verdict)
    return list(found["gaps"]) if isinstance(found, dict) else []
