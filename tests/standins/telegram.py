"""The Bot API, with its limits and its errors."""

import asyncio
import contextlib
import itertools
import json

from aiohttp import web

from tests.standins.chat import Bubble, Chat

TOKEN = "123456:test-token-0123456789abcdefghijklmno"


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.body = {"ok": False, "error_code": status, "description": description, "parameters": parameters}


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Telegram(Chat):
    def __init__(self):
        super().__init__()
        self.updates, self.history, self.stored = [], [], {}
        self.setbacks = {}
        """Refusals that a method gives before it works."""
        self.typing = []
        self.blocked = set()
        self._arrival = asyncio.Event()
        self._ids = itertools.count(1000)

    def environment(self, users=(1, 2)):
        values = {"TOKEN": TOKEN, "API_BASE_URL": self.url, "ALLOWED_USER_IDS": ",".join(map(str, users))}
        return {f"ATHLETE_TELEGRAM_{name}": value for name, value in values.items()}

    def say(self, user, text="", file=None, photo=None, size=None, **fields):
        """A file whose bytes are None cannot be downloaded."""
        message = self._message(user) | {"from": {"id": user, "is_bot": False, "first_name": "User"}}
        if file:
            message["document"] = self.store(file[1], size) | {"file_name": file[0]}
        if photo:
            sizes = ((b"thumbnail", 90), (photo, 1280))
            message["photo"] = [self.store(data) | {"width": side, "height": side} for data, side in sizes]
        if text:
            message["caption" if file or photo else "text"] = text
        self.push(message=message | fields)
        return message | fields

    def store(self, data, size=None):
        self.stored[key := f"file{next(self._ids)}"] = data
        return {"file_id": key, "file_unique_id": key, "file_size": size or len(data or b"")}

    def push(self, **update):
        self.history.append({"update_id": next(self._ids)} | update)
        self.redeliver()

    def redeliver(self):
        self.updates.append(self.history[-1])
        self._arrival.set()

    def _message(self, chat):
        return {"message_id": next(self._ids), "date": 1, "chat": {"id": chat, "type": "private"}}

    async def handle(self, request):
        prefix, _, method = request.path.rpartition("/")
        if prefix == f"/file/bot{TOKEN}/documents":
            self.downloads += 1
            return web.Response(body=self.stored[method])
        try:
            if prefix != f"/bot{TOKEN}":
                raise Refusal(401, "Unauthorized")
            if self.setbacks.get(method):
                raise self.setbacks[method].pop(0)
            if not hasattr(self, method):
                self.faults.append(f"unknown method {method}")
            return web.json_response({"ok": True, "result": await getattr(self, method)(**await request.post())})
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.body["error_code"])

    def _need(self, holds, description):
        if not holds:
            self.faults.append(description)
            raise Refusal(400, f"Bad Request: {description}")

    def _post(self, chat_id, text, **rest):
        if self.down or int(chat_id) in self.blocked:
            self.refused.append(text)
            raise Refusal(502, "Bad Gateway") if self.down else Refusal(403, "Forbidden: bot was blocked by the user")
        self.bubbles.append(Bubble(int(chat_id), text, **rest))
        return self._message(int(chat_id)) | {"text": text}

    async def getMe(self):
        return {"id": 123456, "is_bot": True, "first_name": "Test", "username": "test_bot"}

    async def deleteWebhook(self):
        return True

    async def getUpdates(self, timeout, allowed_updates, offset=0):
        self.polls += 1
        self.updates = [update for update in self.updates if update["update_id"] >= int(offset)]
        if not self.updates:
            self._arrival.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), min(float(timeout), 50))
        return [update for update in self.updates[:100] if update.keys() & set(json.loads(allowed_updates))]

    async def getFile(self, file_id):
        if self.stored[file_id] is None:
            raise Refusal(400, "Bad Request: wrong file_id or the file is temporarily unavailable")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    async def sendChatAction(self, chat_id, action):
        self.typing.append(int(chat_id))
        return True

    async def sendMessage(self, chat_id, text, entities="[]", link_preview_options=None):
        entities = json.loads(entities)
        self._need(text.strip(), "message text is empty")
        self._need(units(text) <= 4096, "message is too long")
        self._need(len(entities) <= 100, "entities beyond 100 are ignored")
        self._need(all(e["length"] > 0 and e["offset"] + e["length"] <= units(text) for e in entities), "bad entity")
        return self._post(chat_id, text, entities=entities)

    async def sendDocument(self, chat_id, document, caption=""):
        data = document.file.read()
        self._need(0 < len(data) <= 50_000_000, "file must be non-empty and at most 50 MB")
        self._need(len(caption) <= 1024, "message caption is too long")
        return self._post(chat_id, caption, files={document.filename: data})
