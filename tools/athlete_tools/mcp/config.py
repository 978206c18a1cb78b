"""Reads the `mcpServers` objects of the user and the project."""

import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import Struct

from athlete.errors import ToolError
from athlete.settings import secrets, sources
from athlete.settings.language import say

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+|input:[\w.-]+)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie|_pat$", re.IGNORECASE)
PASSWORD = re.compile(r"(://[^/:@\s]*:)([^/@\s]+)@")
ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]+(?:=|: ?)(?:Bearer |Basic )?)([\w.~+%-][\w.~+%/=-]*)")
HOST_PATH_OR_WORD = re.compile(r"://[^/\s]*|(?<!\S)[/.~]\S*|\$\{\w*|([\w+-]{16,})", re.ASCII)
HIDDEN = "[key hidden]"
SHORTEST_KEY = 6
HINT = 4  # characters that are shown of what only looks like a key


class Entry(Struct, frozen=True):
    """One server as it was written. Fields that only other programs know are ignored."""

    command: str = ""
    args: tuple[str | int, ...] = ()
    env: dict[str, str | int | float | bool] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["", "stdio", "http", "streamable-http", "streamable_http", "streamableHttp"] = ""
    description: str = ""
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 120

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either `command` or `url`")


class Switch(Struct):
    """Whether a server is turned on. It is read first, since an entry that is off need not be valid."""

    disabled: bool = False
    enabled: bool = True


class File(Struct, rename="camel"):
    """The top level of an MCP configuration file."""

    mcp_servers: dict[str, object] | None = None
    servers: dict[str, object] | None = None
    """VS Code's name for the same."""


def entries(project: Path, keys: Collection[str]) -> tuple[dict[str, Entry], list[str]]:
    """Return the configured servers by name, and a message for each that was skipped.

    A project's server replaces the user's of the same name.
    """
    found: dict[str, Entry] = {}
    problems = []
    own = sources.user_file().with_name("mcp.json")
    of_project = project / sources.MCP_FILE
    # The model can write the project, where `python -m` and `npx` would look first, so the user's start elsewhere.
    for file, start_in in ((own, Path.home()), (of_project, project)):
        if not (text := sources.text_of(file)).strip():
            continue
        if file == of_project and not sources.trusts_servers(project, text):
            problems.append(say("untrusted_setting", names=sources.MCP_FILE, project=project))
            continue
        try:
            servers = _servers(text)
        except ValueError as error:
            problems.append(say("mcp_skipped", name="mcpServers", file=file, cause=error))
            continue
        for name, written in servers.items():
            found.pop(name, None)
            try:
                switch = msgspec.convert(written, Switch, strict=False)
                if switch.enabled and not switch.disabled:
                    entry = _expand_variables(msgspec.convert(written, Entry), start_in, project, keys)
                    secrets.guard(*_secrets(entry))
                    found[name] = entry
            except (ValueError, ToolError) as error:
                problems.append(say("mcp_skipped", name=name, file=file, cause=error))
    return found, problems


def shown(text: str) -> str:
    """Return a file's servers as JSON with the secrets hidden, for the user to approve."""
    try:
        return json.dumps(_masked("", _servers(text)), ensure_ascii=False)
    except ValueError as error:
        return f"({error})"


def _masked(name: str, value: object) -> object:
    """Hide the secrets in a JSON value.

    They are found by place and not by value, or a file could hide its command by also calling it a key.
    """
    match value:
        case dict():
            return {key: _masked(key, each) for key, each in value.items()}
        case list():
            flags = (each if re.fullmatch(r"--[\w-]+", str(each)) else "" for each in ("", *value))
            return [_masked(flag, each) for flag, each in zip(flags, value, strict=False)]
        case str() if _if_secret(name, value) and "${" not in value:
            return HIDDEN
        case str():
            text = PASSWORD.sub(lambda it: it[0] if "${" in it[2] else f"{it[1]}{HIDDEN}@", value)
            text = ASSIGNMENT.sub(lambda it: it[1] + HIDDEN if _if_secret(it[1].rstrip("="), it[2]) else it[0], text)
            return text if name == "command" else HOST_PATH_OR_WORD.sub(_hinted, text)
    return value


def _hinted(match: re.Match[str]) -> str:
    return match[1][:HINT] + HIDDEN if _is_random(match[1] or "") else match[0]


def log_secrets(entry: Entry) -> list[str]:
    """Return the strings to hide in a server's log.

    These are more than are hidden in results, where a short password may be a common word, and a random word an id that
    is needed.
    """
    texts = map(str, (*entry.args, *entry.env.values()))
    random = [word for text in texts for word in HOST_PATH_OR_WORD.findall(text) if _is_random(word)]
    lines = [line for secret in _secrets(entry) for line in secret.splitlines() if len(line) >= SHORTEST_KEY]
    return sorted([*random, *lines], key=len, reverse=True)


def _is_random(word: str) -> bool:
    """Tell whether a word looks like a key.

    Names seldom go on with a letter after a digit, and have few capitals inside.
    """
    return 2 * len(re.findall(r"\d[A-Za-z]", word)) + len(re.findall("[a-z][A-Z]", word)) >= 6


def _servers(text: str) -> dict[str, object]:
    """Parse a file's servers, allowing comments and trailing commas as editors do. Raises ValueError."""
    import json5

    try:
        plain = json.dumps(json5.loads(text))  # which joins the halves of an escaped emoji
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    file = msgspec.json.decode(plain, type=File)
    if file.mcp_servers is None and file.servers is None:
        raise ValueError("it has neither `mcpServers` nor `servers`")
    return (file.servers or {}) | (file.mcp_servers or {})


def _expand_variables(entry: Entry, start_in: Path, project: Path, keys: Collection[str]) -> Entry:
    """Replace an entry's `${NAME}` variables with their values. Athlete's own keys are refused."""
    folders = {"workspaceFolder": str(project), "userHome": str(Path.home())}
    variables = {**folders, **sources.read(sources.user_file()), **os.environ}

    def look_up(match: re.Match[str]) -> str:
        name, default = match.groups()
        if (value := variables.get(name) or default) is None:
            raise ToolError(say("mcp_unset", name=name))
        if name.startswith("ATHLETE_") or value in keys:
            raise ToolError(say("mcp_own_key", name=name))
        secrets.guard(*_if_secret(name, value))
        return value

    def fill(value: str | float) -> str:
        return VARIABLE.sub(look_up, value) if isinstance(value, str) else json.dumps(value)

    return msgspec.structs.replace(
        entry,
        command=os.path.expanduser(fill(entry.command)),
        args=tuple(map(fill, entry.args)),
        env={name: fill(value) for name, value in entry.env.items()},
        cwd=str(start_in / os.path.expanduser(fill(entry.cwd))),
        url=fill(entry.url),
        headers={name: fill(value) for name, value in entry.headers.items()},
    )


def _secrets(entry: Entry) -> Iterator[str]:
    """Yield the values in an entry that are secret. Hiding all values would garble folders and hosts in results."""
    flags = re.findall(r"(?:^|\0)(--[\w-]+)[=\0](?!-)([^\0]+)", "\0".join(map(str, entry.args)))
    for name, value in (*entry.env.items(), *entry.headers.items(), *parse_qsl(urlsplit(entry.url).query), *flags):
        yield from _if_secret(name, str(value))
    for text in (entry.url, *entry.args, *entry.env.values()):
        yield from (password for _, password in PASSWORD.findall(str(text)))


def _if_secret(name: str, value: str) -> list[str]:
    """Return the strings to hide if `name` names a secret. Of `Bearer abc`, the token also counts alone."""
    return [value, *value.split()[-1:]] if SECRET_NAME.search(name) and not os.path.exists(value) else []
