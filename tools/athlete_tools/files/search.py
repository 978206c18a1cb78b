"""Searches text files. It runs in the worker, where a pattern that never ends can be stopped."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from athlete.errors import ToolError
from athlete.text import open_text, printable
from athlete.workspace.paths import Workspace
from athlete.workspace.tree import walk

MOST_MATCHES = 200
AROUND = 150  # characters shown on either side of a match
LONGEST_LINE = 1 << 24
BLOCK = 1 << 16


def search(workspace: Workspace, where: Path, pattern: str, glob: str) -> str:
    """List the lines under `where` that match `pattern`, as `name:number: text`."""
    try:
        expression = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise ToolError(f"The pattern is not a regular expression: {error}. Escape what is meant literally.") from None
    found = (f"{name}:{line}" for name, path in _files(workspace, where, glob) for line in _matches(path, expression))
    lines = list(itertools.islice(found, MOST_MATCHES + 1))
    if len(lines) > MOST_MATCHES:
        lines[-1] = "[There are more matches. Narrow the pattern, the path or the glob.]"
    return printable("\n".join(lines)) or "No text file matches. Documents were not searched: read them with read_file."


def _files(workspace: Workspace, where: Path, glob: str) -> Iterator[tuple[str, str]]:
    if where.is_file():
        yield workspace.name(where), str(where)
    wanted = GitIgnoreSpec.from_lines([glob])
    for name, entry in walk(workspace, where):
        suits = not glob or wanted.match_file(name) or wanted.match_file(entry.path[len(str(where)) + 1 :])
        if suits and entry.is_file(follow_symlinks=False):
            yield name, entry.path


def _matches(path: str, expression: re.Pattern[str]) -> Iterator[str]:
    number = 1
    with contextlib.suppress(OSError, UnicodeError), open_text(path) as file:
        while block := file.read(BLOCK) + file.readline(LONGEST_LINE):
            start = 0
            while start < len(block) and (match := expression.search(block, start)):
                at = min(match.start(), len(block) - 1)
                number += block.count("\n", start, at)
                head = block.rfind("\n", 0, at) + 1
                end = block.find("\n", at) + 1 or len(block)
                yield f"{number}: {block[max(head, at - AROUND) : min(end, at + AROUND)].rstrip()}"
                number += block.count("\n", at, end)
                start = end
            number += block.count("\n", start)
