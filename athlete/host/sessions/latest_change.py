"""Finds the session that an undo or a redo means: the one with the latest change, in a chat or in a folder."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from athlete.agent import undo
from athlete.agent.session import Session, SessionOpener
from athlete.errors import Declined
from athlete.host import locks
from athlete.host.inbox import Undo, sender_of
from athlete.identity import policy
from athlete.identity.users import OWNER, User
from athlete.journal import timeline
from athlete.settings.language import language, say
from athlete.store import change_index
from athlete.store.store import Store

PATIENCE = 3  # seconds to wait for a session that is just coming to rest, as after /new


async def latest(
    store: Store, open_session: SessionOpener, scope: change_index.Scope, *, redo: bool = False
) -> Session | None:
    """Return the session that holds the latest change which can be undone, or with `redo` the latest undo."""
    wanted: dict[str, tuple[Session, int | None]] = {}
    async for row, position in change_index.newest_first(store, scope, only_undos=redo):
        if row.id not in wanted:
            session = open_session(row)
            await session.catch_up()
            wanted[row.id] = session, await asyncio.to_thread(timeline.next_up, await session.journal(), redo)
        session, due = wanted[row.id]
        if due is not None and position <= due:
            return session
    return None


async def carry_out(session: Session, open_session: SessionOpener | None, request: Undo, row: int) -> None:
    """Do what an item of this session's inbox asks for. Its runner calls this, and so holds the session."""
    language.set(request.language or language.get())
    if not session.state.at_rest:
        raise Declined(say("stop_first"))
    own, store = session.row, session.services.store
    scope = change_index.Scope(own.workspace, own.channel, own.chat, own.thread)
    found = await latest(store, open_session, scope, redo=request.redo) if open_session and not request.here else None
    target = found if found and found.row.id != own.id else session
    async with contextlib.nullcontext() if target is session else _held(target):
        if own.in_group and not policy.may_control(
            own, sender_of(session, request), await _author(target, request.redo)
        ):
            raise Declined(say("not_your_task"))
        take_back = undo.redo if request.redo else undo.undo
        await take_back(target, request.choice, [row])


async def _author(session: Session, redo: bool) -> User:
    """The user whose change an undo or a redo would take back here. Only the owner can have made a rewind."""
    journal = await session.journal()
    if timeline.fresh_rewind(journal, reverses=redo) is not None:
        return OWNER
    if not (work := await asyncio.to_thread(timeline.to_redo if redo else timeline.to_undo, journal)):
        raise Declined(say("nothing_to_redo" if redo else "nothing_to_undo"))
    return User(work.asker)


@contextlib.asynccontextmanager
async def _held(session: Session) -> AsyncIterator[None]:
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(int(PATIENCE / locks.POLL)):
            with contextlib.suppress(Declined):
                await stack.enter_async_context(locks.at_rest(session))
                break
            await asyncio.sleep(locks.POLL)
        else:
            raise Declined(say("stop_first"))
        await session.catch_up()
        yield
