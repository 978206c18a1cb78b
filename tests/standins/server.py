"""A loopback server that notes each broken rule, so that the test fails even if the client carries on."""

import asyncio

from aiohttp import web


class Server:
    def __init__(self):
        self.faults = []

    async def handle(self, request):
        raise NotImplementedError

    async def __aenter__(self):
        app = web.Application(client_max_size=128 << 20)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        assert self.faults == []


async def until(holds):
    """Wait for something to come true. The limit only keeps a failing test from hanging."""
    async with asyncio.timeout(30):
        while not (value := holds()):
            await asyncio.sleep(0.005)
    return value
