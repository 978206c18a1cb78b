"""Applies a unified diff, or the `*** Begin Patch` form that some models write.

Models miscount lines, so a hunk is placed by its text. Its line number only chooses among equal places.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from athlete.errors import ToolError
from athlete.workspace.paths import Workspace
from athlete_tools.files.text import TextFile

ENVELOPE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
FRAMING = re.compile(r"\*\*\* |```|diff |index |(new|deleted) file mode |(old|new) mode |similarity |rename ")


@dataclass
class Hunk:
    """One block of a diff. Each of its `lines` starts with a space, + or -."""

    line: int | None = None
    after: str = ""
    """A line that comes before it, such as a function's head."""
    lines: list[str] = field(default_factory=list)
    open_end: bool = False
    """The file ends here without a line end."""


@dataclass
class Change:
    """What a patch does to one file. `old` is None for a new file, and `new` is None for a deleted one."""

    old: str | None
    new: str | None
    hunks: list[Hunk] = field(default_factory=list)


def outcome(workspace: Workspace, patch: str) -> dict[Path, bytes | None]:
    """Return each file's bytes after the patch, or None for a file that it deletes. Nothing is written."""
    files: dict[Path, TextFile | None] = {}
    for change in parse(patch):
        file = TextFile()
        if change.old:
            source = workspace.writable(change.old)
            file = files.get(source) or TextFile.read(workspace.file(change.old), change.old)
            files[source] = None
        if change.new:
            target = workspace.writable(change.new)
            if target not in files and target.exists():
                raise ToolError(f"{change.new} exists already, so nothing was changed. Patch it, or use write_file.")
            files[target] = TextFile(patched(file, change.hunks, change.new), file.encoding)
    if not files:
        raise ToolError("That is no diff. Open each file with `--- a/PATH` and `+++ b/PATH`, and each hunk with `@@`.")
    return {path: file.encode(file.text) if file else None for path, file in files.items()}


def parse(patch: str) -> list[Change]:
    """Split a patch into its changes, one for each file."""
    changes: list[Change] = []
    lines = patch.replace("\r\n", "\n").rstrip("\n").split("\n")
    numbered: Iterator[tuple[int, str]] = enumerate(lines)
    for at, line in numbered:
        if line.startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ "):
            _, new_header = next(numbered)
            changes.append(_change(line.removeprefix("--- "), new_header.removeprefix("+++ ")))
        elif found := ENVELOPE.fullmatch(line):
            action = found[1]
            path = found[2].strip()
            changes.append(Change(old=None if action == "Add" else path, new=None if action == "Delete" else path))
        elif changes:
            _extend(changes[-1], line)
    return changes


def _change(*headers: str) -> Change:
    old, new = (header.partition("\t")[0].strip().strip('"') for header in headers)
    if old.startswith(("a/", "/dev/null")) and new.startswith(("b/", "/dev/null")):
        old = old.removeprefix("a/")
        new = new.removeprefix("b/")
    return Change(None if old == "/dev/null" else old, None if new == "/dev/null" else new)


def _extend(change: Change, line: str) -> None:
    """Add one line of the patch to a change."""
    if line.startswith("*** Move to: "):
        change.new = line.partition(": ")[2].strip()
    elif numbers := re.match(r"@@ -(\d+)", line):
        change.hunks.append(Hunk(line=int(numbers[1])))
    elif line.startswith("@@"):
        change.hunks.append(Hunk(after=line.strip("@ ")))
    elif line.startswith("\\") and change.hunks and change.hunks[-1].lines:
        hunk = change.hunks[-1]
        if not hunk.lines[-1].startswith("-"):  # "\ No newline at end of file" is about the line before it
            hunk.open_end = True
    elif line[:1] in " +-":
        change.hunks = change.hunks or [Hunk()]
        change.hunks[-1].lines.append(line or " ")
    elif not FRAMING.match(line):
        raise ToolError(f"The line {line[:60]!r} starts with none of space, + and -, so nothing was changed.")


def patched(file: TextFile, hunks: list[Hunk], name: str) -> str:
    """Return the file's text with the hunks applied."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", file.text)
    line_end = file.as_stored("\n")
    bare = [line.rstrip() for line in lines]
    result = []
    done = 0
    for number, hunk in enumerate(hunks, 1):
        start = _place(bare, hunk, done, f"Hunk {number} of {name}")
        result += lines[done:start]
        done = start
        for line in hunk.lines:
            if line.startswith("+"):
                result.append(line[1:] + line_end)
            elif line.startswith("-"):
                done += 1
            else:
                result.append(lines[done])
                done += 1
    result += lines[done:]
    text = "".join(line if line.endswith("\n") else line + line_end for line in result[:-1]) + "".join(result[-1:])
    return text.removesuffix(line_end) if hunks and hunks[-1].open_end else text


def _place(bare: list[str], hunk: Hunk, earliest: int, which: str) -> int:
    """Return the index of the line at which a hunk starts. Raises ToolError if no place, or several, fit."""
    old = [line[1:].rstrip() for line in hunk.lines if line[0] != "+"]
    if not old:
        return len(bare) if hunk.line is None else min(max(hunk.line, earliest), len(bare))
    anchor = next((n for n in range(earliest, len(bare)) if hunk.after and bare[n].strip() == hunk.after), None)
    places = [n for n in range(anchor or earliest, len(bare)) if bare[n] == old[0] and bare[n : n + len(old)] == old]
    if not places:
        raise ToolError(f"{which} does not match the file, so nothing was changed. Read the file, and try again.")
    if len(places) == 1 or anchor is not None:
        return places[0]
    if hunk.line is not None and hunk.line - 1 in places:
        return hunk.line - 1
    raise ToolError(f"{which} fits in {len(places)} places, so nothing was changed. Add more lines of context.")
