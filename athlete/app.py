"""Puts the store, the model, the tools and the host together, and runs them as a service."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import athlete_tools.builtin
from athlete.agent import skills
from athlete.agent.deliverables import send_file
from athlete.agent.registry import Registry, Tool
from athlete.agent.session import Services
from athlete.host import plugins, service
from athlete.host.channel import Channel, Service
from athlete.host.host import Host
from athlete.host.schedules import tools as schedules
from athlete.models.base import Model
from athlete.models.providers import connect
from athlete.plans.workers import configured
from athlete.settings import secrets
from athlete.settings.schema import Settings
from athlete.store.opening import open_store
from athlete.store.store import Store
from athlete_tools.checks.inspectors import Inspectors
from athlete_tools.mcp import servers
from athlete_tools.voice.transcriber import Transcriber

TOOLS = (*athlete_tools.builtin.TOOLS, send_file, *schedules.TOOLS)
QUIET = 500  # asyncio tasks, of which a session at work has about five
OPEN_FILES = 10_240  # the most that macOS gives; the usual 1,024 would be gone with 500 sessions at work


@contextlib.asynccontextmanager
async def open_host(
    settings: Settings,
    project: Path,
    channels: Sequence[Channel] = (),
    model: Model | None = None,
    *,
    in_memory: bool = False,
    is_service: bool = False,
    added_tools: dict[str, Tool] | None = None,
) -> AsyncIterator[Host]:
    """Open the store, the model and the tools, and yield a host for them. All of it is closed afterwards."""
    secrets.guard(*settings.secrets)
    async with contextlib.AsyncExitStack() as stack:
        model = await stack.enter_async_context(contextlib.aclosing(model or connect(settings)))
        store = stack.enter_context(open_store(settings, in_memory, patient=is_service))
        stack.push_async_callback(athlete_tools.builtin.close)
        tools, found = plugins.extended(TOOLS, skills.installed(project))
        workers = configured()
        mcp = await stack.enter_async_context(servers.configured(settings, project, taken=found))
        found |= {server.skill.name: server.skill for server in mcp}
        sources = {server.skill.name: server for server in mcp}
        registry = Registry(tools, read_only=settings.mode == "read-only", sources=sources, added=added_tools)
        services = Services(settings, store, model, registry, found, Inspectors(), workers, Transcriber(settings))
        host = _host_type(store)(services, project, channels, workers)
        stack.push_async_callback(host.close)
        yield host
        if store.backend.lasting:  # a service does so as it runs
            await host.pruner.when_due()


async def serve(settings: Settings, project: Path, channels: Sequence[Service], *, as_worker: bool = False) -> None:
    """Serve these channels, or in a cluster run their sessions, until the process is told to end."""
    _raise_file_limit()
    ending = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    async with contextlib.AsyncExitStack() as stack:
        for channel in channels:
            stack.push_async_callback(channel.aclose)
        host = await stack.enter_async_context(open_host(settings, project, channels, is_service=True))
        stack.callback(asyncio.create_task(_collect_when_quiet()).cancel)
        if host.store.backend.clustered:
            from athlete.cluster import processes
            from athlete.cluster.host import ClusterHost

            assert isinstance(host, ClusterHost)
            role = processes.work if as_worker else processes.serve
            await role(host, channels, ending)
        else:
            await service.first_to_end(ending.wait(), service.serve(host, channels))
    logging.getLogger(__name__).info("stopped")


def _raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _host_type(store: Store) -> type[Host]:
    if not store.backend.clustered:
        return Host
    from athlete.cluster.host import ClusterHost

    return ClusterHost


async def _collect_when_quiet() -> None:
    """Collect garbage only while little is going on.

    A full collection of garbage finds little, and with 1,000 sessions at work would hold the loop for 200 ms.
    """
    gc.set_threshold(2000, 3, 2000)
    while True:
        await asyncio.sleep(60)
        if len(asyncio.all_tasks()) < QUIET:
            gc.collect()
