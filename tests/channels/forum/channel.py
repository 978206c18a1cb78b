"""The forum's channel. It can take posts in by polling, over a socket, or by a webhook."""

import asyncio
import contextlib
import secrets
from pathlib import Path

import aiohttp
from aiohttp import web

from athlete.host.channel import Abilities, Attachment, ChannelError, File, Inbound, Limits, Outage, Service


class Forum(Service):
    name = "forum:local"
    limits = Limits(text=4000, file_in=20 << 20, file_out=20 << 20)
    abilities = Abilities(threads=True, edits=True)

    def __init__(self, settings):
        self.settings, self.url = settings, settings.url
        self.allowed, self.allowed_groups = settings.allowed_user_ids, settings.allowed_rooms
        self._http = None

    async def connect(self):
        async with self._request("GET", "/me") as response:
            return await response.text()

    async def aclose(self):
        if self._http:
            await self._http.close()

    def private_chat(self, account):
        return f"direct-{account}"

    async def listen(self):
        await {"poll": self.poll, "socket": self._socket, "webhook": self._webhook}[self.settings.way_in]()

    async def poll(self):
        async with self._request("GET", "/next") as response:
            post = await response.json()
        await self._submit(post)
        async with self._request("POST", "/ack", json=post["id"]):
            pass

    async def _socket(self):
        with self._translated():
            async with self._session().ws_connect("/socket") as socket:
                async for frame in socket:
                    await self._submit(post := frame.json())
                    await socket.send_json(post["id"])
        raise Outage("The forum closed the socket.")

    async def _webhook(self):
        async def hook(request):
            await self._submit(await request.json())
            return web.Response()

        app, path = web.Application(), f"/{secrets.token_hex(16)}"
        app.router.add_post(path, hook)
        await (runner := web.AppRunner(app)).setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            async with self._request("POST", "/hook", json=f"http://127.0.0.1:{runner.addresses[0][1]}{path}"):
                pass
            await asyncio.Future()
        finally:
            await runner.cleanup()

    async def _submit(self, post):
        files = tuple(Attachment(name, handle, size) for name, handle, size in post["files"])
        group = not post["room"].startswith("direct-")
        where = {"chat": post["room"], "thread": post["thread"], "group": group, "id": post["id"]}
        message = Inbound(post["id"], post["user"], post["text"], files, user_name=post["name"], **where)
        await self.door.submit(self, message)

    async def send(self, chat, message, key):
        post = {"room": chat, "thread": message.thread, "reply_to": message.reply_to}
        if isinstance(message, File):
            post, body = post | {"name": message.name}, Path(message.copy).read_bytes()
        else:
            body = message.markdown.encode()
        async with self._request("POST", "/posts", params=post, data=body) as response:
            return await response.text()

    async def edit(self, chat, message_id, message):
        async with self._request("PUT", f"/posts/{message_id}", data=message.markdown.encode()):
            pass

    async def delete(self, chat, message_id):
        async with self._request("DELETE", f"/posts/{message_id}"):
            pass

    async def fetch(self, attachment, to):
        async with self._request("GET", f"/files/{attachment.handle}") as response:
            to.write_bytes(await response.read())

    def _session(self):
        headers = {"Authorization": self.settings.token}
        self._http = self._http or aiohttp.ClientSession(self.url, headers=headers, raise_for_status=True)
        return self._http

    @contextlib.asynccontextmanager
    async def _request(self, method, path, **options):
        with self._translated():
            async with self._session().request(method, path, **options) as response:
                yield response

    @contextlib.contextmanager
    def _translated(self):
        try:
            yield
        except aiohttp.ClientError as error:
            raise (ChannelError if 400 <= getattr(error, "status", 0) < 500 else Outage)(str(error)) from None
