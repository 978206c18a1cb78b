"""A made-up chat service with rooms and threads, for the channel in `tests/channels/forum`."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web

from tests.standins.chat import Bubble, Chat

TOKEN = "forum-token-0123456789"


@dataclass
class Post(Bubble):
    room: str = ""
    thread: str = ""
    reply_to: str = ""


class Forum(Chat):
    """It offers each post until the bot acknowledges it, by whichever of three ways the bot listens."""

    def __init__(self):
        super().__init__()
        self.updates, self.stored, self.deleted = [], {}, []
        self._ids, self._pushing = itertools.count(1), None

    def environment(self, site):
        """Installs the channel's entry point in a folder, and returns the variables that set it up."""
        (info := site / "forum-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: forum\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[athlete.channels]\nforum = forum\n")
        (site / "forum").symlink_to(Path(__file__).parents[1] / "channels/forum")
        own = {
            "TOKEN": TOKEN,
            "URL": self.url,
            "ALLOWED_USER_IDS": "1,2,3",
            "ALLOWED_ROOMS": "team",
            "WAY_IN": "socket",
        }
        return {"PYTHONPATH": str(site)} | {f"ATHLETE_FORUM_{name}": value for name, value in own.items()}

    def say(self, user, text="", file=None, size=None, room="", thread=""):
        """Returns the post's id. A file whose bytes are None cannot be downloaded."""
        number, files = str(next(self._ids)), []
        if file:
            self.stored[number] = file[1]
            files.append([file[0], number, size or len(file[1] or b"")])
        self._last = {"id": number, "user": str(user), "name": f"User {user}", "text": text, "files": files}
        self._last |= {"room": room or f"direct-{user}", "thread": thread}
        self.redeliver()
        return number

    def redeliver(self):
        self.updates.append(self._last)

    async def __aexit__(self, *_):
        if self._pushing:
            self._pushing.cancel()
        await super().__aexit__()

    async def handle(self, request):
        if request.headers.get("Authorization") != TOKEN:
            raise web.HTTPUnauthorized
        match request.method, *request.path.split("/")[1:]:
            case "GET", "me":
                return web.Response(text="forum-bot")
            case "GET", "next":
                self.polls += 1
                return web.json_response(await self._next())
            case "POST", "ack":
                self._acknowledge(await request.json())
            case "GET", "socket":
                return await self._socket(request)
            case "POST", "hook":
                if self._pushing:
                    self._pushing.cancel()
                self._pushing = asyncio.create_task(self._push(await request.json()))
            case "GET", "files", handle if self.stored.get(handle) is not None:
                self.downloads += 1
                return web.Response(body=self.stored[handle])
            case "POST", "posts":
                return web.Response(text=str(self._post(request.query, await request.read())))
            case "PUT", "posts", number:
                self._own(number).text = await request.text()
            case "DELETE", "posts", number:
                self.deleted.append(post := self._own(number))
                self.bubbles.remove(post)
            case _:
                raise web.HTTPNotFound
        return web.Response()

    def _post(self, query, body):
        room = query["room"]
        user = int(room.removeprefix("direct-")) if room.startswith("direct-") else 0
        if self.down or user in self.stuck:
            self.refused.append(room)
            raise web.HTTPServiceUnavailable
        text, files = ("", {query["name"]: body}) if "name" in query else (body.decode(), {})
        if len(text) > 4000 or not (user or room == "team"):
            self.faults.append(f"a post of {len(text)} characters in {room}")
        post = Post(
            user, text, files, id=next(self._ids), room=room, thread=query["thread"], reply_to=query["reply_to"]
        )
        self.bubbles.append(post)
        return post.id

    def _own(self, number):
        return next(post for post in self.bubbles if post.id == int(number))

    async def _next(self):
        while not self.updates:
            await asyncio.sleep(0.005)
        return self.updates[0]

    def _acknowledge(self, number):
        if self.updates and self.updates[0]["id"] == number:
            del self.updates[0]

    async def _socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        self.polls += 1
        with contextlib.suppress(ConnectionError, TypeError):  # the bot has gone
            while True:
                await socket.send_json(await self._next())
                self._acknowledge(await socket.receive_json())
        return socket

    async def _push(self, url):
        self.polls += 1
        async with aiohttp.ClientSession(raise_for_status=True) as http:
            with contextlib.suppress(aiohttp.ClientError):
                while True:
                    async with http.post(url, json=(post := await self._next())):
                        self._acknowledge(post["id"])
