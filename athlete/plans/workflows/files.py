"""Finds and lists workflow files, and gives one its inputs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from athlete.agent.skills import Skill
from athlete.errors import BadRequest
from athlete.journal.events import FlowStarted
from athlete.journal.workflow import Flow
from athlete.models.base import Json
from athlete.plans.workflows.parsing import parse, typed
from athlete.settings.language import say
from athlete.text import decode

SUFFIX = ".flow.yaml"


def available(skills: Iterable[Skill]) -> dict[str, Path]:
    """Return the file of each workflow that the skills bring, by name. Of two with one name, the first counts."""
    files = [file for skill in skills if skill.folder for file in sorted(Path(skill.folder).glob(f"*{SUFFIX}"))]
    return {file.name.removesuffix(SUFFIX): file for file in reversed(files)}


def find(name: str, skills: Iterable[Skill], beside: str = "") -> Flow:
    """Load a workflow by its name, from the skills or from the folder of the file `beside`."""
    known = available(skills)
    if beside:
        known |= {file.name.removesuffix(SUFFIX): file for file in Path(beside).parent.glob(f"*{SUFFIX}")}
    if name not in known:
        raise BadRequest(say("no_such_flow", name=name, known=", ".join(sorted(known))))
    return load(known[name])


def named(name: str, folder: Path, skills: Iterable[Skill]) -> Flow:
    """Load the workflow that the owner asks for: by its name, or by the path of a file, which may be anywhere."""
    return load(folder / name) if name.lower().endswith((".yaml", ".yml")) else find(name, skills)


def missing(flow: Flow, skills: Iterable[Skill]) -> Iterator[str]:
    """Yield a line for each workflow or script that a step calls by a fixed name, and that cannot be loaded."""
    for step in flow.steps:
        script = step.python.rpartition(":")[0]
        try:
            if step.flow and "{" not in step.flow:
                find(step.flow, skills, flow.file)
            elif script and "{" not in script:
                (Path(flow.file).parent / script).stat()
        except (BadRequest, OSError) as error:
            yield f"{flow.file}: {step.id}: {error}"


def load(file: Path) -> Flow:
    """Read and check a workflow's file."""
    data = file.read_bytes()
    flow = parse(decode(data), str(file))
    return msgspec.structs.replace(flow, name=file.name.removesuffix(SUFFIX), file=str(file.resolve()))


def started(flow: Flow, given: Json) -> FlowStarted:
    """Return the event that starts a workflow, with its inputs checked, typed and filled in from their defaults."""
    if unknown := given.keys() - flow.inputs.keys():
        raise BadRequest(say("flow_unknown_input", names=", ".join(sorted(unknown)), known=", ".join(flow.inputs)))
    values = {name: given.get(name, declared.default) for name, declared in flow.inputs.items()}
    if missing := [name for name, each in values.items() if each is None]:
        raise BadRequest(say("flow_missing_input", names=", ".join(missing)))
    return FlowStarted(flow, {name: typed(name, each, flow.inputs[name].type) for name, each in values.items()})


def assignments(words: Iterable[str]) -> Json:
    """Parse inputs that were typed as NAME=VALUE."""
    pairs = [word.partition("=") for word in words]
    if stray := next((name for name, equals, _ in pairs if not equals), None):
        raise BadRequest(say("flow_not_assignment", word=stray))
    return {name: text for name, _, text in pairs}


def catalogue(skills: Iterable[Skill]) -> dict[str, str]:
    """Describe each workflow in a line: what it does and takes, or what is wrong with it."""

    def line(file: Path) -> str:
        try:
            flow = load(file)
        except (BadRequest, OSError) as error:
            return str(error).partition("\n")[0]
        inputs = []
        for name, declared in flow.inputs.items():
            optional = "" if declared.default is None else "?"
            inputs.append(f"{name}: {declared.type}{optional}")
        return f"{flow.description.strip()} ({', '.join(inputs)})"

    return {name: line(file) for name, file in sorted(available(skills).items())}
