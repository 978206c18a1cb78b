"""Saves what the user attached under inbox/, by its own name and never over another file."""

import asyncio
import filecmp
import logging
import os
import secrets
import shutil
from pathlib import Path

from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.host.channel import RETRY, Attachment, Channel, ChannelError, Outage
from athlete.retry import RetryPolicy
from athlete.settings.language import say
from athlete.store import reserve
from athlete.store.database import StoreError
from athlete.workspace import snapshots, watching
from athlete.workspace.names import numbered, safe_name
from athlete.workspace.paths import ATTACHMENTS, Workspace, sync

log = logging.getLogger(__name__)

TRIED = (".docx", ".xlsx", ".xls", ".ods", ".pptx", ".pdf")  # opened on arrival, so that the user hears of damage
ARRIVING = ".athlete-000000000000"  # a draft's name; always the same, so that what a kill leaves is cleared away
FETCHING = RetryPolicy(RETRY.pauses, tries=4)


async def collect(session: Session, channel: Channel, attachment: Attachment) -> tuple[str, str]:
    """Fetch an attachment. Returns its path in the workspace, if it arrived, and what to tell the user, if anything."""
    workspace, name = session.workspace, safe_name(attachment.name)
    if attachment.size > channel.limits.file_in:
        return "", say("attachment_too_big", name=name, limit=channel.limits.file_in >> 20)
    download = workspace.scratch / f"download-{secrets.token_hex(6)}"
    try:
        reserve.require(workspace.state, attachment.size)
        workspace.scratch.mkdir(parents=True, exist_ok=True)
        await FETCHING.run(lambda: channel.fetch(attachment, download), lambda error: isinstance(error, Outage))
        saved = await asyncio.to_thread(_move_into_inbox, workspace, download, name)
    except StoreError:
        raise
    except Exception as error:  # the message's words and its other files still count
        if not isinstance(error, ChannelError | ToolError | OSError):
            log.exception("%s: %s", channel.name, say("channel_fault"))
        return "", say("attachment_lost", name=name, cause=getattr(error, "strerror", None) or error)
    finally:
        download.unlink(missing_ok=True)
    if saved.suffix.lower() in TRIED and (opener := session.services.inspectors.openers.get(saved.suffix.lower())):
        try:
            await opener(session.context(), saved)
        except ToolError as error:
            return workspace.name(saved), say("attachment_broken", cause=error)
    return workspace.name(saved), ""


def _move_into_inbox(workspace: Workspace, download: Path, name: str) -> Path:
    """Move a download into inbox/, under a free name.

    A name is given only to a whole file, so that a kill midway leaves nothing under it.
    """
    folder = workspace.writable(ATTACHMENTS)
    with snapshots.of(workspace).turn():  # so no other download takes the same name, or the same draft
        with watching.announced(workspace, [f"{workspace.name(folder)}/"]):
            folder.mkdir(parents=True, exist_ok=True)
        draft = folder / ARRIVING
        draft.unlink(missing_ok=True)
        try:
            shutil.move(download, draft)
            sync(draft)
            target = next(path for path in map(folder.joinpath, numbered(name)) if _is_free_for(path, draft))
            if not target.exists():
                with watching.announced(workspace, [workspace.name(target)]):
                    draft.rename(target)
        finally:
            draft.unlink(missing_ok=True)
    return target


def _is_free_for(target: Path, draft: Path) -> bool:
    """Return whether a name can be used.

    A file with the same bytes is the same attachment: sent twice, or fetched again after a crash.
    """
    if not os.path.lexists(target):
        return True
    return not target.is_symlink() and filecmp.cmp(target, draft, shallow=False)
