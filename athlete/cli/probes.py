"""What `athlete doctor` tries. A probe returns what it found, or raises with the cure."""

import asyncio
import contextlib
import importlib.util
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from athlete.agent.registry import Registry
from athlete.cli import invocation
from athlete.errors import AthleteError
from athlete.models.base import Request, Said
from athlete.models.providers import connect
from athlete.plans.outside import readiness
from athlete.plans.workers import configured
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.sources import project_folder, state_folder
from athlete.store.store import open_store
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox import choose
from athlete_channels.weixin.account import Account
from athlete_tools.browser.program import find
from athlete_tools.mcp import servers
from athlete_tools.voice import endpoint, wav
from athlete_tools.voice.transcriber import Transcriber

SECONDS = 60


class Absent(AthleteError):
    """An optional part is not set up, which is no failure."""


class Diagnosis(Struct, frozen=True):
    part: str
    status: Literal["ok", "absent", "failed"]
    detail: str


async def examine(settings: Settings) -> list[Diagnosis]:
    async def diagnose(probe: Callable[[Settings], Awaitable[str]]) -> Diagnosis:
        try:
            return Diagnosis(probe.__name__, "ok", await asyncio.wait_for(probe(settings), SECONDS))
        except TimeoutError:
            return Diagnosis(probe.__name__, "failed", say("doctor_timeout", seconds=SECONDS))
        except (AthleteError, OSError) as error:
            return Diagnosis(probe.__name__, "absent" if isinstance(error, Absent) else "failed", str(error))

    probes = (model, telegram, weixin, sandbox, git, browser, ocr, voice, agents, mcp, store)
    return await asyncio.gather(*map(diagnose, probes))


async def model(settings: Settings) -> str:
    async with contextlib.aclosing(connect(settings)) as client:
        await client.complete(Request("Answer in one word.", (), [Said("Ready?")]), [])
    return settings.model


async def telegram(settings: Settings) -> str:
    if not settings.telegram_token:
        raise Absent(say("telegram_no_token"))
    from athlete_channels.telegram.channel import Telegram

    async with contextlib.aclosing(Telegram(settings)) as channel:
        return await channel.connect()


async def weixin(settings: Settings) -> str:
    if not Account.load(settings):
        raise Absent(say("weixin_signed_out"))
    from athlete_channels.weixin.channel import Weixin

    async with contextlib.aclosing(Weixin(settings)) as channel:
        return await channel.connect()


async def sandbox(settings: Settings) -> str:
    if settings.sandbox in ("none", "off"):
        raise Absent(say("sandbox_off") if settings.sandbox == "off" else say("sandbox_none"))
    workspace = Workspace(project_folder(Path.cwd()), state_folder(settings), "doctor", sandbox=settings.sandbox)
    backend, passed_over = await asyncio.to_thread(choose, workspace)
    reasons = "; ".join(passed_over)
    if not backend:
        raise AthleteError(say("no_sandbox", cause=reasons))
    return say("sandbox_passed_over", name=backend.name, reasons=reasons) if reasons else backend.name


async def git(settings: Settings) -> str:
    if not (program := shutil.which("git")):
        raise AthleteError(say("no_git"))
    return program


async def browser(settings: Settings) -> str:
    if not (program := find(settings)):
        raise Absent(say("install_browser"))
    return program


async def ocr(settings: Settings) -> str:
    if not importlib.util.find_spec("rapidocr"):
        raise Absent(say("install_ocr"))
    return "rapidocr"


async def voice(settings: Settings) -> str:
    if not (transcriber := Transcriber(settings)).ready:
        raise Absent(say("voice_unset"))
    if not settings.voice_base_url:
        return f"faster-whisper, {transcriber.local_model}"
    await endpoint.transcribe(settings, wav.wrapped(bytes(wav.RATE * wav.WIDTH)), ".wav")
    found = f"{settings.voice_base_url}, {settings.voice_model}"
    return found if importlib.util.find_spec("pysilk") else f"{found}. {say('voice_no_silk')}"


async def agents(settings: Settings) -> str:
    states = {name: readiness(worker) for name, worker in configured().items() if worker.command}
    words = {
        name: "agent_absent" if not there else "agent_ready" if keyed else "agent_signed_out"
        for name, (there, keyed) in states.items()
    }
    summary = "; ".join(f"{name}: {say(word)}" for name, word in words.items())
    if "agent_ready" not in words.values():
        raise Absent(summary)
    return summary


async def mcp(settings: Settings) -> str:
    problems: list[str] = []
    async with servers.configured(settings, invocation.project(), problems) as found:
        named = {server.name: server for server in found}
        await Registry((), sources=named).prepare(named)
    lines = [server.problem or say("mcp_ready", name=server.name, count=len(server.tools)) for server in found]
    if problems or any(server.problem for server in found):
        raise AthleteError("; ".join([*lines, *problems]))
    if not found:
        raise Absent(say("mcp_none"))
    return "; ".join(lines)


async def store(settings: Settings) -> str:
    with open_store(settings) as opened:
        return str(opened.file)
