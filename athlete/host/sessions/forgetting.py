"""Forgets a memory everywhere: in the user's journals, in what can be recalled, and in the files that repeat those."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from athlete.agent.session import PAGE
from athlete.host.inbox import LeadEvents, addressed
from athlete.identity import policy
from athlete.identity.users import OWNER
from athlete.journal import events
from athlete.journal.erasing import GONE, Eraser
from athlete.store import erasing
from athlete.store.store import SessionRow, Store
from athlete.workspace.paths import HISTORY, Workspace, save


async def forget(store: Store, state: Path, user: str, memory: str) -> None:
    """Erase a memory's traces. The caller deletes the memory itself afterwards, so a crash leaves it to be repeated."""
    eraser = Eraser(memory)
    rows = await _sessions_of(store, user)
    origins = await erasing.sessions_holding(store, msgspec.json.encode(events.Remembered(memory)))
    for session in origins & rows.keys():
        eraser.find_sources(list(map(events.decode, await _stored(store, session))))
    for row in sorted(rows.values(), key=lambda row: row.id in origins):  # those last, for the same reason
        if changed := await asyncio.to_thread(_erased, eraser, await _stored(store, row.id), row.id in origins):
            erase = partial(eraser.text, sources=eraser.sources if row.id in origins else ())
            results = Workspace(Path(row.workspace), state, row.id).results
            await asyncio.to_thread(_erase_files, results, partial(eraser.text, sources=eraser.sources))
            cut_off = any(row.title[-20:] in source for source in eraser.sources if row.id in origins)
            await erasing.rewrite(store, msgspec.structs.replace(row, title=GONE) if cut_off else row, changed, erase)
            if row.status == "working":  # its runner reads the journal again when it finds an item
                await store.put(*addressed(row, LeadEvents([])))
    if user == OWNER.id:
        await asyncio.to_thread(erase_history, state, partial(eraser.text, sources=eraser.sources))
    await erasing.leave_no_trace(store)


def erase_history(state: Path, erase: Callable[[str], str]) -> None:
    """Pass each line that was typed in an interactive session through `erase`. Those start with a plus."""
    with contextlib.suppress(FileNotFoundError):
        lines = (state / HISTORY).read_text("utf-8", "replace").split("\n")
        if (erased := [f"+{erase(line[1:])}" if line.startswith("+") else line for line in lines]) != lines:
            save(state / HISTORY, "\n".join(erased).encode())


async def _sessions_of(store: Store, user: str) -> dict[str, SessionRow]:
    """Return a user's sessions with their workers', by id."""
    rows = {row.id: row for row in await store.all_sessions()}

    def top(row: SessionRow) -> SessionRow:
        return top(rows[row.parent]) if row.parent in rows else row

    return {row.id: row for row in rows.values() if policy.rights_of(top(row)).memory == user}


async def _stored(store: Store, session: str) -> list[bytes]:
    found: list[bytes] = []
    while page := await store.events(session, len(found), PAGE):
        found += (stored for _, stored in page)
    return found


def _erased(eraser: Eraser, stored: list[bytes], is_source: bool) -> dict[int, bytes]:
    if not any(map(eraser.may_hold, stored)):
        return {}
    changed = eraser.journal(list(map(events.decode, stored)), is_source)
    return {at: msgspec.json.encode(event) for at, event in changed.items()}


def _erase_files(results: Path, erase: Callable[[str], str]) -> None:
    """Long results, and the transcripts behind summaries, are kept as files."""
    for file in results.glob("*.txt"):
        text = file.read_text("utf-8", "replace")
        if (erased := erase(text)) != text:
            save(file, erased.encode())
