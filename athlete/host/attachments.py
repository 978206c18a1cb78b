"""Saves what the user attached under inbox/, by its own name and never over another file."""

import asyncio
import filecmp
import itertools
import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.host.channel import Attachment, Channel, ChannelError, Outage
from athlete.host.delivery import pauses
from athlete.settings.language import say
from athlete.workspace.paths import ATTACHMENTS, Workspace, replacing

TRIED = (".docx", ".xlsx", ".xls", ".ods", ".pptx", ".pdf")  # opened on arrival, so that the user hears of damage
TRIES = 4
LONGEST_STEM = 200  # bytes; file systems allow 255 for the whole name


async def collect(session: Session, channel: Channel, attachment: Attachment) -> tuple[str, str]:
    """The file's path in the workspace, if it arrived, and what the user should be told, if anything."""
    workspace, name = session.workspace, safe_name(attachment.name)
    if attachment.size > channel.limits.file_in:
        return "", say("attachment_too_big", name=name, limit=channel.limits.file_in >> 20)
    download = workspace.scratch / f"download-{secrets.token_hex(6)}"
    try:
        workspace.scratch.mkdir(parents=True, exist_ok=True)
        await _fetch(channel, attachment, download)
        saved = await asyncio.to_thread(_file_away, workspace, download, name)
    except (ChannelError, ToolError, OSError) as error:
        return "", say("attachment_lost", name=name, cause=getattr(error, "strerror", None) or error)
    finally:
        download.unlink(missing_ok=True)
    if saved.suffix.lower() in TRIED and (opener := session.agent.inspectors.openers.get(saved.suffix.lower())):
        try:
            await opener(session, saved)
        except ToolError as error:
            return workspace.name(saved), say("attachment_broken", cause=error)
    return workspace.name(saved), ""


def numbered(name: str) -> Iterator[str]:
    """The names to try while one is taken: a.txt, a (2).txt, and so on."""
    stem, suffix = os.path.splitext(name)
    yield name
    yield from (f"{stem} ({number}){suffix}" for number in itertools.count(2))


def safe_name(name: str) -> str:
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    stem, suffix = os.path.splitext("".join(c for c in last if unicodedata.category(c) not in ("Cc", "Cs")).strip())
    stem = stem.encode()[:LONGEST_STEM].decode(errors="ignore")
    return (stem if stem.strip(".") and stem != ".git" else "file") + suffix[:10]


async def _fetch(channel: Channel, attachment: Attachment, to: Path) -> None:
    for pause in itertools.islice(pauses(), TRIES - 1):
        try:
            return await channel.fetch(attachment, to)
        except Outage as outage:
            await asyncio.sleep(outage.wait or pause)
    return await channel.fetch(attachment, to)


def _file_away(workspace: Workspace, download: Path, name: str) -> Path:
    folder = workspace.writable(ATTACHMENTS)
    folder.mkdir(parents=True, exist_ok=True)
    for candidate in numbered(name):
        target = folder / candidate
        try:
            target.touch(exist_ok=False)  # claims the name against another download
        except FileExistsError:
            if not target.is_symlink() and filecmp.cmp(target, download, shallow=False):
                break  # sent twice, or fetched again after a crash
        else:
            with replacing(target) as draft:
                shutil.copyfile(download, draft)
            break
    return target
