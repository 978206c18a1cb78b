"""The Bot API, with its limits and its errors."""

import asyncio
import contextlib
import itertools
import json
import re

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
        self.updates, self.history, self.stored, self.sizes = [], [], {}, {}
        self.setbacks = {}
        """Refusals, or whole responses, that a method or "download" gives before it works."""
        self.webhook = False
        self.typing = []
        self.blocked = set()
        self.menus, self.drafts, self.statuses, self.edits, self.pressed = {}, [], {}, [], []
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

    def press(self, user, bubble, label):
        message = self._message(user) | {"message_id": bubble.id}
        query = {"id": str(next(self._ids)), "chat_instance": "1", "data": bubble.buttons[label], "message": message}
        self.push(callback_query=query | {"from": {"id": user, "is_bot": False, "first_name": "User"}})

    def store(self, data, size=None):
        self.stored[key := f"file{next(self._ids)}"] = data
        self.sizes[key] = size or len(data or b"")
        return {"file_id": key, "file_unique_id": key, "file_size": self.sizes[key]}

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
            setbacks = self.setbacks.get("download")
            return setbacks.pop(0) if setbacks else web.Response(body=self.stored[method])
        try:
            if prefix != f"/bot{TOKEN}":
                raise Refusal(401, "Unauthorized")
            if self.setbacks.get(method):
                if isinstance(setback := self.setbacks[method].pop(0), web.Response):
                    return setback
                raise setback
            if not hasattr(self, method):
                self.faults.append(f"unknown method {method}")
            return web.json_response({"ok": True, "result": await getattr(self, method)(**await request.post())})
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.body["error_code"])

    def _need(self, holds, description):
        if not holds:
            self.faults.append(description)
            raise Refusal(400, f"Bad Request: {description}")

    def _checked(self, text, entities="[]", caption=False):
        """The entities of a text that can be sent."""
        entities = json.loads(entities)
        self._need(caption or text.strip(), "message text is empty")
        self._need(units(text) <= (1024 if caption else 4096), "message is too long")
        self._need(len(entities) <= 100, "entities beyond 100 are ignored")
        self._need(all(e["length"] > 0 and e["offset"] + e["length"] <= units(text) for e in entities), "bad entity")
        return entities

    def _post(self, chat_id, text, status=False, **rest):
        down = self.down or int(chat_id) in self.stuck
        if down or int(chat_id) in self.blocked:
            self.refused.append(text)
            raise Refusal(502, "Bad Gateway") if down else Refusal(403, "Forbidden: bot was blocked by the user")
        message = self._message(int(chat_id)) | {"text": text}
        if status:
            self.statuses[message["message_id"]] = text
        else:
            self.bubbles.append(Bubble(int(chat_id), text, id=message["message_id"], **rest))
        return message

    async def getMe(self):
        return {"id": 123456, "is_bot": True, "first_name": "Test", "username": "test_bot"}

    async def deleteWebhook(self):
        self.webhook = False
        return True

    async def getUpdates(self, timeout, allowed_updates, offset=0):
        self.polls += 1
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self.updates = [update for update in self.updates if update["update_id"] >= int(offset)]
        if not self.updates:
            self._arrival.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), min(float(timeout), 50))
        return [update for update in self.updates[:100] if update.keys() & set(json.loads(allowed_updates))]

    async def getFile(self, file_id):
        if self.stored[file_id] is None:
            raise Refusal(400, "Bad Request: wrong file_id or the file is temporarily unavailable")
        path = self.stored[file_id] if isinstance(self.stored[file_id], str) else f"documents/{file_id}"
        if self.sizes[file_id] > 20 << 20:
            raise Refusal(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": path}

    async def sendChatAction(self, chat_id, action):
        self.typing.append(int(chat_id))
        return True

    async def sendMessage(
        self, chat_id, text, entities="[]", link_preview_options=None, reply_markup="{}", disable_notification=False
    ):
        entities = self._checked(text, entities)
        rows = json.loads(reply_markup).get("inline_keyboard", [])
        buttons = {key["text"]: key["callback_data"] for row in rows for key in row}
        self._need(all(0 < len(data.encode()) <= 64 for data in buttons.values()), "BUTTON_DATA_INVALID")
        return self._post(chat_id, text, status=disable_notification, entities=entities, buttons=buttons)

    async def editMessageText(self, chat_id, message_id, text, entities="[]", link_preview_options=None):
        self._checked(text, entities)
        if self.statuses.get(int(message_id), text) == text:
            raise Refusal(400, "Bad Request: message is not modified")
        self.statuses[int(message_id)] = text
        self.edits.append(text)
        return self._message(int(chat_id))

    async def deleteMessage(self, chat_id, message_id):
        if not self.statuses.pop(int(message_id), None):
            raise Refusal(400, "Bad Request: message to delete not found")
        return True

    async def sendMessageDraft(self, chat_id, draft_id, text):
        self._need(int(draft_id) and units(text) <= 4096, "bad draft")
        self.drafts.append(text)
        return True

    async def setMyCommands(self, commands, language_code=""):
        self.menus[language_code] = menu = {each["command"]: each["description"] for each in json.loads(commands)}
        self._need(all(re.fullmatch("[a-z0-9_]{1,32}", name) and menu[name] for name in menu), "BOT_COMMAND_INVALID")
        return True

    async def answerCallbackQuery(self, callback_query_id):
        self.pressed.append(callback_query_id)
        return True

    async def editMessageReplyMarkup(self, chat_id, message_id):
        return self._message(int(chat_id))

    async def sendDocument(self, chat_id, document, caption="", caption_entities="[]"):
        data = document.file.read()
        self._need(0 < len(data) <= 50_000_000, "file must be non-empty and at most 50 MB")
        entities = self._checked(caption, caption_entities, caption=True)
        return self._post(chat_id, caption, files={document.filename: data}, entities=entities)
