"""A blueprint is a plan that waits for approval. Until then nothing can be written; afterwards it is frozen."""

from collections.abc import Sequence

from athlete.agent.questions import ask, confirm
from athlete.errors import ToolError
from athlete.journal.events import YES, Asked, Ended, PlanApproved, Step
from athlete.journal.plan import Plan
from athlete.journal.state import State
from athlete.settings.language import say


def decide(state: State) -> PlanApproved | Ended:
    """Ask whether to carry out the plan that the model proposes. Raises Unanswered until someone has said."""
    plan = state.task.plan
    options = say("option_execute"), say("option_stop")
    text = "\n\n".join(filter(None, [state.task.answer.strip(), preview(plan), say("blueprint_how")]))
    if ask(state, Asked(f"blueprint:{state.stats.model_calls}", text, options, "plan")) != YES:
        return Ended("stopped")
    return PlanApproved(tuple(with_needs(plan, [*(state.task.chosen or plan.steps), *plan.runs])))


def with_needs(plan: Plan, chosen: Sequence[str]) -> list[Step]:
    """Return the chosen steps and all that they depend on, in the plan's order."""
    wanted = list(chosen)
    for each in wanted:
        wanted += [need for need in plan.steps[each].needs if need not in wanted]
    return [step for step in plan if step.id in wanted]


def preview(plan: Plan) -> str:
    """Return a plan as Markdown, with its steps grouped into the rounds in which they can run."""

    def line(step: Step) -> str:
        return f"- `{step.id}` {step.text} — {step.worker}" + (f": {', '.join(step.files)}" if step.files else "")

    rounds = []
    for number, group in enumerate(plan.groups(), 1):
        if lines := [line(step) for step in group if not step.call]:
            rounds.append("\n".join([say("blueprint_round", number=number), *lines]))
    return "\n\n".join(rounds)


def guard_scope(state: State, call: str, steps: Sequence[Step]) -> None:
    """Ask the user before the steps of an approved blueprint change. Raises ToolError if they refuse."""
    task = state.task
    if not task.blueprint or state.planning:
        return
    ours = {step.id for step in task.plan if step.added}
    old = {_scope(step): step for step in task.plan if step.id not in ours}
    new = {_scope(step): step for step in steps if step.id not in ours}
    changes = [("−", step) for scope, step in old.items() if scope not in new]
    changes += [("+", step) for scope, step in new.items() if scope not in old]
    lines = [f"- {sign} `{step.id}` {step.text} {' '.join(step.files)}" for sign, step in changes]
    options = say("option_approve"), say("option_reject")
    if lines and not confirm(state, call, "\n".join([say("scope_changes"), *lines]), options):
        raise ToolError("The user keeps the approved plan. Go on with it as it is.")


def _scope(step: Step) -> tuple[object, ...]:
    return step.id, step.text, frozenset(step.files), frozenset(step.needs), step.checks
