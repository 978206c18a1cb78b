"""Reads a workflow's YAML, and says by line what is wrong with it."""

import contextlib
import graphlib
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import msgspec
import yaml

from athlete.errors import BadRequest
from athlete.journal.workflow import KINDS, Flow, FlowStep, Type, reach
from athlete.models.base import decode_json
from athlete.settings.language import say

TYPES: dict[Type, Any] = {
    "string": str,
    "file": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "list": list,
    "object": dict,
}

Place = tuple[str | int, ...]
"""The way to a value in the file, such as `("steps", 2, "needs")`."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads YAML such that `yes`, `no` and dates stay text, as in YAML 1.2, and a repeated key is an error."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: object) -> str:
        tag: str = super().resolve(kind, value, implicit)
        plain = tag.endswith(":timestamp") or (tag.endswith(":bool") and value.lower() not in ("true", "false"))
        return "tag:yaml.org,2002:str" if plain else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> object:
        seen = set[str]()
        for key, _ in node.value:
            if isinstance(key, yaml.MappingNode):
                raise yaml.MarkedYAMLError(problem=say("flow_needs_quotes"), problem_mark=key.start_mark)
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=say("flow_key_twice", name=key.value), problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse(text: str, source: str) -> Flow:
    """Parse and check a workflow. Raises BadRequest with a line for each fault, which names `source`."""
    root = None
    try:
        root = yaml.compose(text, _Loader)
        flow = msgspec.convert(yaml.load(text, _Loader), Flow)
        faults = list(_faults(flow))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadRequest(f"{source}:{line}: {error.problem}") from None
    except (ValueError, yaml.YAMLError) as error:
        what, _, where = str(error).partition(" - at `$")
        place = [int(index) if index else name for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", where)]
        faults = [((*place, *re.findall(r"unknown field `(\w+)`", what)), what)]
    if faults:
        raise BadRequest("\n".join(f"{source}:{_line(root, place)}: {fault}" for place, fault in faults))
    return flow


def _line(node: yaml.Node | None, place: Place) -> int:
    """Return the number of the line at a place, or at as much of the way there as exists."""
    line = 0
    for key in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode) and (pair := next((p for p in node.value if p[0].value == key), None)):
            line, node = pair[0].start_mark.line, pair[1]
    return line + 1


def _faults(flow: Flow) -> Iterator[tuple[Place, str]]:
    needs = flow.needs()
    seen: set[str] = set()
    reachable = _reachable(needs)
    for number, step in enumerate(flow.steps):
        for key, fault in _step_faults(step, needs, flow):
            yield ("steps", number, key), f"{step.id}: {fault}"
        if step.id in seen or not re.fullmatch(r"[^\W\d]\w*", step.id):
            yield ("steps", number), say("flow_bad_id", step=step.id)
        elif step.id not in reachable and set(needs[step.id]) <= needs.keys():
            yield ("steps", number), say("flow_unreachable", step=step.id)
        seen.add(step.id)
    for name, output in flow.outputs.items():
        for fault in _reference_faults(output.value, flow, needs.keys):
            yield ("outputs", name), fault
    for name, declared in flow.inputs.items():
        try:
            if declared.default is not None:
                typed(name, declared.default, declared.type)
        except BadRequest as error:
            yield ("inputs", name), str(error)
    if not flow.steps:
        yield ("steps",), say("flow_empty")


def _reachable(needs: Mapping[str, tuple[str, ...]]) -> set[str]:
    """Return the steps that neither lie on a cycle nor need one that does."""
    sorter = graphlib.TopologicalSorter(needs)
    found: set[str] = set()
    with contextlib.suppress(graphlib.CycleError):  # it then gives all that does not hang on the cycle
        sorter.prepare()
    while ready := sorter.get_ready():
        found.update(ready)
        sorter.done(*ready)
    return found


def _step_faults(step: FlowStep, needs: dict[str, tuple[str, ...]], flow: Flow) -> Iterator[tuple[str, str]]:
    """Yield each fault of a step, with the key that it lies at."""
    if len(step.kinds) != 1:
        yield "id", say("flow_one_kind", kinds=", ".join(KINDS))
    yield from (("needs", say("flow_unknown_step", step=need)) for need in needs[step.id] if need not in needs)
    for loop in step.repeat:
        if loop.max < 1:
            yield "repeat", say("flow_unbounded")
        if loop.start and loop.start not in reach(needs, step.id):
            yield "repeat", say("flow_bad_loop" if loop.start in needs else "flow_unknown_step", step=loop.start)
    if step.modes and "{" not in step.mode and step.mode not in step.modes:
        yield "modes", say("flow_bad_mode", mode=step.mode, modes=", ".join(step.modes))
    if step.align and "spec" not in step.given:
        yield "align", say("flow_no_spec")
    if step.schema:
        from jsonschema import Draft202012Validator as Validator

        if fault := next(Validator(Validator.META_SCHEMA).iter_errors(step.schema), None):
            yield "schema", fault.message

    for key, template in _templates_of(step):
        for fault in _reference_faults(template, flow, lambda: _readable(step, needs, flow), needs[step.id]):
            yield key, fault


def _readable(step: FlowStep, needs: dict[str, tuple[str, ...]], flow: Flow) -> set[str]:
    """Return the steps that have ended before this one, or may have in an earlier round of a loop."""
    before = reach(needs, step.id)
    readable = before - {step.id}
    for other in flow.steps:
        loops_back = any((loop.start or other.id) in before for loop in other.repeat)
        if loops_back and step.id in (way := reach(needs, other.id)):
            readable |= way
    return readable


def _templates_of(step: FlowStep) -> Iterator[tuple[str, str]]:
    """Yield each template of a step, with its key. A condition is wrapped, so that it is a template too."""
    from athlete.plans.workflows.templates import EXPRESSION, bare

    conditions = [("if", step.condition), *(("repeat", loop.condition) for loop in step.repeat)]
    for key, condition in conditions:
        if condition:
            yield key, f"{{% if {bare(condition)} %}}{{% endif %}}"
    for key in (*KINDS, "mode", "model"):
        if key != "run":
            yield key, getattr(step, key)
    for expression in EXPRESSION.finditer(step.run):  # the rest is the shell's, as is ${#x}
        yield "run", expression[0]
    for key, given in (("expect", list(step.expect)), ("with", step.given), ("modes", step.modes)):
        for text in _texts(given):
            yield key, text


def _reference_faults(
    template: str, flow: Flow, readable: Callable[[], Container[str]], near: Container[str] = ()
) -> Iterator[str]:
    """Yield what is wrong with a template: its syntax, or a name that is no input and no step that it can read.

    `near` are the steps that it needs directly. Looking there first spares working out all that are `readable`.
    """
    if "{" not in template:
        return
    from jinja2 import TemplateError

    from athlete.plans.workflows.templates import references

    try:
        for scope, name in references(template):
            known = name in flow.inputs if scope == "inputs" else scope and (name in near or name in readable())
            if not known:
                yield say("flow_dangling", reference=f"{scope}.{name}".lstrip("."))
    except TemplateError as error:
        yield str(error)


def _texts(given: object) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    elif isinstance(given, dict):
        yield from _texts(list(given.values()))
    elif isinstance(given, list):
        for each in given:
            yield from _texts(each)


def typed(name: str, given: object, kind: Type) -> object:
    """Convert a value to its declared type. A list or an object that is given as text is read as JSON."""
    try:
        if isinstance(given, str) and kind in ("list", "object"):
            given = decode_json(given)
        elif kind == "string" and type(given) is int:
            given = str(given)
        return msgspec.convert(given, TYPES[kind], strict=False)
    except ValueError:
        raise BadRequest(say("flow_bad_value", name=name, kind=kind)) from None
