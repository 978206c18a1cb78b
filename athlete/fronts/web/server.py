"""Serves the dashboard on loopback."""

import asyncio
import contextlib
import signal
import socket
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from athlete import app
from athlete.errors import SettingsError
from athlete.fronts.web.access import Access, protect
from athlete.fronts.web.live import Live
from athlete.fronts.web.pages import Pages
from athlete.fronts.web.rendering import templates
from athlete.host.client import Client
from athlete.models.providers import connect_if_set_up
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.sources import state_folder

LARGEST_UPLOAD = 1 << 30


@contextlib.asynccontextmanager
async def open_dashboard(settings: Settings, project: Path, port: int = 0) -> AsyncIterator[Access]:
    """Serve the dashboard for as long as the block lasts, and yield what gives access to it."""
    model = connect_if_set_up(settings)
    for name in templates.list_templates():
        templates.get_template(name)
    async with contextlib.AsyncExitStack() as stack:
        host = await stack.enter_async_context(app.open_host(settings, project, model=model))
        client = await stack.enter_async_context(contextlib.aclosing(Client(host, "web", runs_all=False)))
        live = await stack.enter_async_context(contextlib.aclosing(Live(client)))
        await stack.enter_async_context(client.subscribe(live.update))
        try:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError as error:
            raise SettingsError(say("dashboard_port", port=port, cause=error.strerror)) from None
        access = Access(listener.getsockname()[1])
        site = web.Application(middlewares=[access.admit], client_max_size=LARGEST_UPLOAD)
        site.on_response_prepare.append(protect)
        site.add_routes(Pages(client, live, access).routes())
        runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        yield access


async def serve(settings: Settings, project: Path, port: int) -> None:
    """Serve the dashboard until a signal comes.

    Output that is no terminal may be a log, so then the link goes to the state folder, which no sandbox sees.
    """
    ending = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, ending.set)
    async with open_dashboard(settings, project, port) as access:
        file = state_folder(settings) / f"dashboard-{access.hosts[0].partition(':')[2]}.url"
        try:
            if sys.stdout.isatty():
                print(say("dashboard_link", link=access.link))
            else:
                file.touch(0o600)
                file.write_text(access.link)
                print(say("dashboard_link_file", file=file), flush=True)
            await ending.wait()
        finally:
            file.unlink(missing_ok=True)
