"""Turns the workflow's next step into a step of the plan. The scheduler runs it like any other."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

from msgspec import structs

from athlete.agent import deliverables, prompt, undo
from athlete.agent.session import Session
from athlete.errors import AthleteError, BadRequest, ToolError
from athlete.journal import events as e
from athlete.journal import timeline
from athlete.journal.workflow import Flow, FlowStep, WorkflowRun
from athlete.models.base import Json
from athlete.plans.executors.steps import shell_action
from athlete.plans.workflows import files, parsing
from athlete.settings.language import say
from athlete.workspace.snapshots import Edit

DEEPEST = 5
CALLER = (
    "import contextlib, json, os, runpy, sys\n"
    "sys.path.insert(0, os.path.dirname(sys.argv[1]))\n"
    "with contextlib.redirect_stdout(sys.stderr):\n"
    "    result = runpy.run_path(sys.argv[1])[sys.argv[2]](**json.load(sys.stdin))\n"
    "print('\\n' + json.dumps(result, ensure_ascii=False), end='')"
)
ALIGNMENT: Json = {
    "type": "object",
    "properties": {"aligned": {"type": "boolean"}, "gaps": {"type": "array", "items": {"type": "string"}}},
    "required": ["aligned", "gaps"],
}


async def feed(session: Session) -> bool:
    """Do the one thing that the workflow has due. False if it waits for its steps."""
    if not (progress := session.state.task.flow) or progress.finished:
        return False
    for each in progress.unsettled:
        if event := await _loop_or_go_on(session, progress, progress.steps[each]):
            await session.record(event)
            return True
    if step := next(iter(progress.due), None):
        await session.record(await asyncio.to_thread(_next, session, progress, progress.steps[step]))
    elif not any(each.action for each in session.state.task.plan):
        await session.record(*await _finish(session, progress))
    else:
        return False
    return True


def _scope(progress: WorkflowRun) -> Json:
    return {"inputs": progress.inputs, "steps": progress.results}


def _next(session: Session, progress: WorkflowRun, step: FlowStep) -> e.Event:
    """Fill in the templates of a step that is due, and return the event that adds it to the plan or skips it."""
    from athlete.plans.workflows import templates

    scope = _scope(progress)
    try:
        if progress.is_cut_off(step.id) or (step.condition and not templates.evaluate(step.condition, scope)):
            return e.StepSkipped(step.id)
        if step.modes:
            if (mode := templates.text(step.mode, scope)) not in step.modes:
                raise ToolError(say("flow_bad_mode", mode=mode, modes=", ".join(step.modes)))
            scope |= {"mode": templates.text(step.modes[mode], scope)}
        (kind,) = step.kinds
        given = templates.value(step.given, scope)
        fill = templates.command if kind == "run" else templates.text
        text = fill(getattr(step, kind), scope)
        action = _action(session, progress, step, text, given)
        action = structs.replace(action, model=templates.text(step.model, scope), writes=step.writes)
        checks = tuple(e.Check(file=templates.text(path, scope)) for path in step.expect)
    except AthleteError as error:
        return e.StepSkipped(step.id, problem=str(error))
    if kind == "align":
        text = prompt.template("align").format(spec=templates.as_text(given["spec"]), result=text)
    return e.StepAdded(e.Step(step.id, text, worker=e.ANYONE, checks=checks, added=True, action=action))


def _action(session: Session, progress: WorkflowRun, step: FlowStep, text: str, given: Json) -> e.Action:
    if step.run:
        return shell_action("call", text, step.schema)
    if step.ask:
        return e.Action("ask", arguments={"question": text, "options": step.options})
    if step.python and ":" not in text:  # a function that was added as a tool
        return e.Action("function", text, given, schema=step.schema)
    if step.python:
        file, _, function = text.rpartition(":")
        caller = [sys.executable, "-B", "-c", CALLER, str(Path(progress.flow.file).parent / file), function]
        command = f"printf %s {shlex.quote(json.dumps(given))} | {shlex.join(caller)}"
        return shell_action("script", command, step.schema)
    if step.flow:
        nested = files.find(text, session.services.skills.values(), progress.flow.file)
        return of_flow(len(session.leads()), nested, given)
    return e.Action("agent" if step.agent else "prompt", schema=ALIGNMENT if step.align else step.schema)


def of_flow(depth: int, flow: Flow, given: Json) -> e.Action:
    """Return the action that runs a workflow, for a session that has `depth` leads above it."""
    if depth >= DEEPEST:
        raise ToolError(say("flow_too_deep", depth=DEEPEST))
    return e.Action("flow", flow=files.started(flow, given))


async def _loop_or_go_on(session: Session, progress: WorkflowRun, step: FlowStep) -> e.Event | None:
    """Return the event that says whether a step that has ended repeats.

    It is None while a repeat waits for a step of the last round, which a join on `any` has left running.
    """
    from athlete.plans.workflows import templates

    try:
        wanted = (n for n, loop in enumerate(step.repeat) if templates.evaluate(loop.condition, _scope(progress)))
        if (number := next(wanted, None)) is None:
            return e.Looped(step.id, None)
        loop = step.repeat[number]
        if progress.loops[step.id, number] >= loop.max:
            raise ToolError(say("flow_loop_spent", count=loop.max, condition=loop.condition))
        if (body := progress.body(step.id, number)) & session.state.task.plan.steps.keys():
            return None
        return e.Looped(step.id, number, await _roll_back(session, body) if loop.rollback else ())
    except AthleteError as error:
        return e.StepSkipped(step.id, problem=str(error))


async def _roll_back(session: Session, body: set[str]) -> tuple[Edit, ...]:
    """Take back what these steps have changed in this run."""
    whole = await session.journal()
    events = [whole[at] for at in timeline.standing(whole)]
    start = max(at for at, event in enumerate(events) if isinstance(event, e.FlowStarted))
    theirs = [each for each in events[start:] if isinstance(each, e.StepEnded | e.Looped) and each.step in body]
    return (await undo.take_back(session, theirs, "ask")).edits


async def _finish(session: Session, progress: WorkflowRun) -> list[e.Event]:
    """Return the events that end the run: its outputs and files to send, or why it failed."""
    from athlete.plans.workflows import templates

    failed = [f"{step}: {progress.results[step]['error']}" for step, how in progress.ended.items() if how == "failed"]
    outputs: dict[str, object] = {}
    sent: list[e.FileQueued | None] = []
    declared = {} if failed else progress.flow.outputs
    try:
        for name, output in declared.items():
            fill = templates.text if output.type == "string" else templates.value
            outputs[name] = parsing.typed(name, fill(output.value, _scope(progress)), output.type)
            if output.type == "file" and session.workspace.file(str(outputs[name])) and session.recipient.in_chat:
                sent.append(await deliverables.queue(session, str(outputs[name])))
    except (AthleteError, OSError) as error:
        failed.append(str(error))
    if failed:
        return [e.Ended("not_done", reason="; ".join(failed))]
    if len(outputs) > 1:
        answer = "\n\n".join(f"{name}: {templates.as_text(each)}" for name, each in outputs.items())
    elif outputs:
        (only,) = outputs.values()
        answer = templates.as_text(only)
    else:
        last = next((each["output"] for each in reversed(progress.results.values()) if each["ran"]), None)
        answer = templates.as_text(last)
    return [*filter(None, sent), e.FlowEnded(outputs, answer.strip() or say("status_done"))]


def refit(progress: WorkflowRun) -> list[e.Event]:
    """Return the event, if any, by which a resumed run takes up the changes to its file.

    Raises BadRequest if the inputs have changed, or a step that has begun.
    """
    old = progress.flow
    if not Path(old.file).is_file() or (new := files.load(Path(old.file))) == old:
        return []
    steps = {step.id: step for step in new.steps}
    needs = new.needs()
    begun = [each for each in progress.steps if each in progress.begun and progress.ended.get(each) != "failed"]
    misfits = [
        each for each in begun if (steps.get(each), needs.get(each)) != (progress.steps[each], progress.needs[each])
    ]
    if new.inputs != old.inputs:
        misfits.append("inputs")
    if misfits:
        raise BadRequest(say("flow_misfit", file=old.file, parts=", ".join(misfits)))
    return [e.FlowChanged(new)]
