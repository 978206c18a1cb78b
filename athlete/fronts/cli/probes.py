"""What `athlete doctor` tries. A probe returns what it found, or raises with the cure."""

import asyncio
import contextlib
import functools
import importlib.util
import logging
import shutil
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Literal

from msgspec import Struct

from athlete.agent.registry import Registry
from athlete.errors import AthleteError
from athlete.fronts.cli import invocation
from athlete.models.base import Request, Said
from athlete.models.providers import Fallback, connect
from athlete.plans.executors.outside import credentials, readiness
from athlete.plans.workers import Worker, configured
from athlete.settings.language import say
from athlete.settings.plugins import NotSetUp, channel_modules
from athlete.settings.schema import Settings
from athlete.settings.sources import state_folder
from athlete.store.opening import open_store
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox import choose
from athlete_tools.browser.chromium import find, running, trusted
from athlete_tools.mcp import servers
from athlete_tools.voice import endpoint, wav
from athlete_tools.voice.transcriber import Transcriber

SECONDS = 60

Probe = Callable[[Settings], Awaitable[str]]


class Diagnosis(Struct, frozen=True):
    """How one part stands."""

    part: str
    status: Literal["ok", "absent", "failed"]
    detail: str


async def examine(settings: Settings) -> list[Diagnosis]:
    """Try every part, side by side."""
    channels = {name: functools.partial(_channel, module) for name, module in channel_modules().items()}
    others = {probe.__name__: probe for probe in (sandbox, git, browser, ocr, voice, agents, mcp, store)}
    probes: dict[str, Probe] = {"model": model, **channels, **others}
    return await asyncio.gather(*(diagnose(part, probe, settings) for part, probe in probes.items()))


async def diagnose(part: str, probe: Probe, settings: Settings) -> Diagnosis:
    """Run one probe, and turn whatever comes of it into a diagnosis."""
    try:
        return Diagnosis(part, "ok", await asyncio.wait_for(probe(settings), SECONDS))
    except TimeoutError:
        return Diagnosis(part, "failed", say("doctor_timeout", seconds=SECONDS))
    except OSError as error:
        return Diagnosis(part, "failed", say("doctor_os_error", cause=error))
    except AthleteError as error:
        return Diagnosis(part, "absent" if isinstance(error, NotSetUp) else "failed", str(error))
    except Exception as error:  # the other parts still get their lines
        logging.getLogger(__name__).exception("%s failed", part)
        return Diagnosis(part, "failed", say("internal_error", cause=repr(error)))


async def _complaint(*command: str) -> str:
    """Return the last thing that a program says if it fails; empty if it works."""
    process = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE)
    try:
        said = (await process.communicate())[1].decode(errors="replace").strip()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    return (said.rpartition("\n")[2] or f"exit {process.returncode}") if process.returncode else ""


def _workspace(settings: Settings) -> Workspace:
    return Workspace(invocation.project(), state_folder(settings), "doctor", sandbox=settings.sandbox)


async def model(settings: Settings) -> str:
    """Ask the model, and its fallback, for one word."""
    async with contextlib.aclosing(connect(settings)) as client:
        # One by one, since a fallback that works would hide a first model that does not.
        for each in (client.first, client.second) if isinstance(client, Fallback) else (client,):
            await each.complete(Request("Answer in one word.", (), [Said("Ready?")]), [])
    return ", ".join(filter(None, (settings.model, settings.fallback_model)))


async def _channel(module: ModuleType, settings: Settings) -> str:
    """Run a channel's own `probe`, or else sign in."""
    if hasattr(module, "probe"):
        return str(await module.probe(settings))
    async with contextlib.aclosing(module.create(settings)) as channel:
        return str(await channel.connect())


async def sandbox(settings: Settings) -> str:
    """Find the sandbox that works here, and say why any others were passed over."""
    if settings.sandbox in ("none", "off"):
        raise NotSetUp(say("sandbox_off") if settings.sandbox == "off" else say("sandbox_none"))
    backend, passed_over = await asyncio.to_thread(choose, _workspace(settings))
    reasons = "; ".join(passed_over)
    if not backend:
        raise AthleteError(say("no_sandbox", cause=reasons))
    return say("sandbox_passed_over", name=backend.name, reasons=reasons) if reasons else backend.name


async def git(settings: Settings) -> str:
    """Check that git is installed and runs."""
    if not (program := shutil.which("git")):
        raise AthleteError(say("no_git"))
    if cause := await _complaint(program, "--version"):
        raise AthleteError(say("doctor_broken", program=program, cause=cause))
    return program


async def browser(settings: Settings) -> str:
    """Find the browser, and start it once."""
    if not (program := find(settings)):
        if settings.browser:
            raise AthleteError(say("doctor_no_browser_at", path=settings.browser))
        raise NotSetUp(say("install_browser"))
    async with running(trusted(settings, _workspace(settings)), sandbox=False):
        return program


async def ocr(settings: Settings) -> str:
    """Check that the libraries for OCR can be imported."""
    if not importlib.util.find_spec("rapidocr"):
        raise NotSetUp(say("install_ocr"))
    if cause := await _complaint(sys.executable, "-P", "-c", "import cv2, onnxruntime, rapidocr"):
        raise AthleteError(say("doctor_ocr_broken", cause=cause))
    return "rapidocr"


async def voice(settings: Settings) -> str:
    """Check that speech can be transcribed. A server is sent one second of silence."""
    if not (transcriber := Transcriber(settings)).ready:
        raise NotSetUp(say("voice_unset"))
    if not settings.voice_base_url:
        return f"faster-whisper, {transcriber.local_model}"
    await endpoint.transcribe(settings, wav.wrapped(bytes(wav.RATE * wav.WIDTH)), ".wav")
    found = f"{settings.voice_base_url}, {settings.voice_model}"
    return found if importlib.util.find_spec("pysilk") else f"{found}. {say('voice_no_silk')}"


async def agents(settings: Settings) -> str:
    """Say which outside agents are installed and signed in."""

    def standing(worker: Worker) -> str:
        there, keyed = readiness(worker)
        if there and not keyed and (switches := [*filter(None, credentials(worker))]):
            return say("agent_needs_switch", name=switches[0])
        if not there:
            return say("agent_absent")
        return say("agent_ready" if keyed else "agent_signed_out")

    outside = {name: worker for name, worker in configured().items() if worker.command}
    summary = "; ".join(f"{name}: {standing(worker)}" for name, worker in outside.items())
    if not any(all(readiness(worker)) for worker in outside.values()):
        raise NotSetUp(summary)
    return summary


async def mcp(settings: Settings) -> str:
    """Start each MCP server, and count its tools."""
    problems: list[str] = []
    async with servers.configured(settings, invocation.project(), problems) as found:
        named = {server.name: server for server in found}
        await Registry((), sources=named).prepare(named)
    lines = [server.problem or say("mcp_ready", name=server.name, count=len(server.tools)) for server in found]
    if problems or any(server.problem for server in found):
        raise AthleteError("; ".join([*lines, *problems]))
    if not found:
        raise NotSetUp(say("mcp_none"))
    return "; ".join(lines)


async def store(settings: Settings) -> str:
    """Open the store."""
    with open_store(settings) as opened:
        return str(opened.backend)
