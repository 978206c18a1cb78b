"""Reads the acceptance contract in a request, and decides whether a command counts as the one that it asks for."""

import re

from msgspec import Struct

from athlete.errors import BadRequest
from athlete.journal.events import Check
from athlete.models.base import decode_json
from athlete.settings.language import say

OPENING = "<acceptance_contract>"
BLOCK = re.compile(rf"{OPENING}\s*(?:```\w*)?(.*?)(?:```)?\s*</acceptance_contract>", re.DOTALL)
NO_OPS = ("echo", "printf", "true", ":", "!", "exit", "export", "alias")
LOOKS = ("which", "type", "command", "test", "[", "ls", "cat", "head", "tail", "grep", "chmod", "touch")
INSTALLS = {"install", "add", "show"}


class Labelled(Struct, kw_only=True, forbid_unknown_fields=True):
    """The descriptive fields that any part of a contract may have. They are accepted and ignored."""

    id: str = ""
    kind: str = ""
    summary: str = ""
    role: str = ""


class RequiredFile(Labelled):
    """A file that must exist, and what it must hold."""

    path: str
    format: str = ""
    min_items: int = 0
    required_record_fields: tuple[str, ...] = ()
    must_contain: tuple[str, ...] | str = ()


class CommandCheck(Labelled):
    """A command with this text must have passed."""

    command_contains: str


class HttpCheck(Labelled):
    """An address that must answer, and with what."""

    url: str
    status: int = 0
    body_contains: tuple[str, ...] | str = ()


class Contract(Labelled):
    """The JSON inside an `<acceptance_contract>` block."""

    required_files: tuple[RequiredFile, ...] = ()
    command_checks: tuple[CommandCheck, ...] = ()
    http_checks: tuple[HttpCheck, ...] = ()


def checks_in(text: str) -> tuple[Check, ...]:
    """Return the checks of every contract in a text. Raises BadRequest if one cannot be read."""
    blocks = BLOCK.findall(text)
    try:
        if len(blocks) < len(re.findall(rf"{OPENING}\s*[{{`]", text)):
            raise ValueError("it has no closing tag")
        checks = tuple(check for block in blocks for check in _checks(decode_json(block, Contract)))
    except ValueError as error:
        raise BadRequest(say("bad_contract", cause=error)) from None
    return checks


def _checks(contract: Contract) -> list[Check]:
    files = [
        Check(
            file=f.path,
            format=f.format,
            min_items=f.min_items,
            fields=f.required_record_fields,
            contains=_listed(f.must_contain),
        )
        for f in contract.required_files
    ]
    commands = [Check(ran=each.command_contains) for each in contract.command_checks]
    pages = [
        Check(url=each.url, status=each.status, contains=_listed(each.body_contains)) for each in contract.http_checks
    ]
    return [*files, *commands, *pages]


def _listed(texts: tuple[str, ...] | str) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


def vouches(command: str, text: str) -> bool:
    """Return whether this command's success shows that of `text`.

    That of `echo pytest` or `pytest || true` does not.
    """
    before, found, after = command.strip().rpartition(text)
    if not found or re.search(r"[;|\n]|(?<![&>])&(?![&>])", re.sub(r"'[^']*'|\"[^\"]*\"", "", after)):
        return False
    if re.search(r"\|\||(^|\s)#|\b(exit|exec|trap|alias)\b|\(\)", before):
        return False
    head = re.split(r"&&|[;|\n]", before)[-1].lstrip("({ ").split()
    return not head or (head[0].rpartition("/")[2] not in NO_OPS + LOOKS and INSTALLS.isdisjoint(head))
