"""WeChat's iLink API and CDN. Where the real service is unconfirmed, this one gives a client nothing to lean on."""

import asyncio
import base64
import contextlib
import hashlib
import itertools
import re
import secrets
from collections import Counter
from urllib.parse import urlencode

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.standins.chat import Bubble, Chat

TOKEN, BOT, SENDS = "weixin-token-0123456789abcdef", "test@im.bot", 10
API_HEADERS = ("Authorization", "AuthorizationType", "X-WECHAT-UIN", "iLink-App-Id", "SKRouteTag")
ITEMS = {2: ("image_item", 1, "mid_size"), 4: ("file_item", 3, "len"), 5: ("video_item", 2, "video_size")}


def who(user):
    return f"u{user}@im.wechat"


def cipher(key):
    return Cipher(algorithms.AES128(key), modes.ECB())


def opaque():
    return secrets.token_hex(6) + "+/=&"


class Weixin(Chat):
    def __init__(self):
        super().__init__()
        self.updates, self.history, self.stored, self.slots, self.uploads = [], [], {}, {}, {}
        self.contexts, self.spent, self.calls = {}, Counter(), []
        self.scan = [{"status": "wait"}, {"status": "scaned"}, self.confirmed]
        self.token, self.typing, self.sent_ids = TOKEN, [], []
        self._cursors, self._arrival, self._ids = {"": 0}, asyncio.Event(), itertools.count(2**63 + 1)
        self.cdn_down = False
        self.full_urls = False
        """The CDN's addresses come whole, and not as parameters."""
        self._uin, self._by_client_id = None, {}
        self._places = itertools.count(1)

    def environment(self, users=(1, 2)):
        values = {
            "BASE_URL": self.url,
            "CDN_BASE_URL": f"{self.url}/c2c",
            "ALLOWED_USER_IDS": ",".join(map(who, users)),
        }
        return {f"ATHLETE_WEIXIN_{name}": value for name, value in values.items()}

    def confirmed(self, query):
        account = {"bot_token": self.token, "ilink_bot_id": BOT, "ilink_user_id": who(1), "baseurl": self.url}
        return {"status": "confirmed"} | account

    def media(self, data, key_as="hex"):
        """A file whose bytes are None cannot be downloaded."""
        key, where = secrets.token_bytes(16), opaque()
        if data is not None:
            padding = 16 - len(data) % 16
            self.stored[where] = (
                data if key_as == "none" else cipher(key).encryptor().update(data + bytes([padding] * padding))
            )
        spelled = {"hex": key.hex().encode(), "raw": key}.get(key_as, b"")
        place = {"full_url": self._whole("download", where)} if self.full_urls else {"encrypt_query_param": where}
        found = {"media": place | {"aes_key": base64.b64encode(spelled).decode()}}
        return found | ({"aeskey": key.hex()} if key_as == "aeskey" else {})

    def _whole(self, call, where, **query):
        return f"{self.url}/c2c/{call}?{urlencode({'encrypted_query_param': where, **query})}"

    def say(self, user, text="", file=None, size=None, items=(), **fields):
        items = [*([{"type": 1, "text_item": {"text": text}}] if text else []), *items]
        if file:
            about = {"file_name": file[0], "len": str(size or len(file[1] or b""))}
            items.append({"type": 4, "file_item": self.media(file[1]) | about})
        self.contexts[user] = token = opaque()
        head = {"message_id": next(self._ids), "from_user_id": who(user), "message_type": 1, "context_token": token}
        self.history.append(head | {"item_list": items} | fields)
        self.redeliver()
        return self.history[-1]

    def redeliver(self):
        self.updates.append((next(self._places), self.history[-1]))
        self._arrival.set()

    def close_window(self, user):
        self.spent[self.contexts[user]] = SENDS

    def revoke(self):
        self.token = "another-token-0123456789"
        self._arrival.set()

    def become_another_bot(self):
        """No cursor or context token of the old one is known any more."""
        self.updates, self.history, self._cursors = [], [], {"": 0}

    async def handle(self, request):
        name = request.path.removeprefix("/ilink/bot/")
        self.calls.append(name)
        try:
            if name.startswith("/c2c/"):
                assert not any(each in request.headers for each in API_HEADERS), "the API's headers went to the CDN"
                return await self._cdn(request)
            answer = await self._api(name, request)
            return answer if isinstance(answer, web.Response) else web.json_response(answer)
        except (AssertionError, LookupError, ValueError, AttributeError) as error:
            self.faults.append(f"{name}: {error!r}")
            return web.json_response({"ret": -3})

    async def _api(self, name, request):
        headers = request.headers
        assert (headers["iLink-App-Id"], headers["iLink-App-ClientVersion"]) == ("bot", "132105")
        if name == "get_qrcode_status":
            assert (request.method, request.query["qrcode"]) == ("GET", f"code{self.calls.count('get_bot_qrcode')}")
            assert "Authorization" not in headers and "X-WECHAT-UIN" not in headers
            step = self.scan.pop(0)
            return step(request.query) if callable(step) else step
        assert (request.content_type, headers["AuthorizationType"]) == ("application/json", "ilink_bot_token")
        before, self._uin = self._uin, int(base64.b64decode(headers["X-WECHAT-UIN"]))
        assert request.method == "POST" and before != self._uin < 2**32
        body = await request.json()
        if name == "get_bot_qrcode":
            assert (request.query["bot_type"], "Authorization" in headers) == ("3", False)
            assert isinstance(body["local_token_list"], list)
            return {"qrcode": f"code{self.calls.count(name)}", "qrcode_img_content": f"{self.url}/scan"}
        about = body.pop("base_info")
        assert about["channel_version"] == "2.4.9" and re.fullmatch("[ -~]{1,256}", about["bot_agent"])
        if headers["Authorization"] != f"Bearer {self.token}":
            return {"errcode": -14, "errmsg": "session expired"}
        return {} if name in ("msg/notifystart", "msg/notifystop") else await getattr(self, name)(**body)

    async def getupdates(self, get_updates_buf):
        self.polls += 1
        self.updates = [update for update in self.updates if update[0] > self._cursors[get_updates_buf]]
        if not self.updates:
            self._arrival.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), 30)
        if not self.updates:
            return {"ret": 0, "msgs": [], "get_updates_buf": ""}
        self._cursors[cursor := opaque()] = self.updates[-1][0]
        return {"ret": 0, "msgs": [message for _, message in self.updates], "get_updates_buf": cursor}

    async def getconfig(self, ilink_user_id, context_token):
        return {"ret": 0, "typing_ticket": f"ticket-{ilink_user_id}"}

    async def sendtyping(self, ilink_user_id, typing_ticket, status):
        assert typing_ticket == f"ticket-{ilink_user_id}"
        self.typing.append(status)
        return {}

    async def getuploadurl(self, **slot):
        assert all(re.fullmatch("[0-9a-f]{32}", slot[key]) for key in ("filekey", "aeskey", "rawfilemd5"))
        assert (slot["filesize"], slot["no_need_thumb"]) == ((slot["rawsize"] // 16 + 1) * 16, True)
        self.slots[where := opaque()] = slot
        if self.full_urls:
            return {"upload_full_url": self._whole("upload", where, filekey=slot["filekey"])}
        return {"upload_param": where}

    async def sendmessage(self, msg):
        (item,), token, text, files = msg["item_list"], msg["context_token"], "", {}
        user = int(re.fullmatch(r"u(\d+)@im.wechat", msg["to_user_id"])[1])
        assert (msg["message_type"], msg["message_state"], bool(msg["client_id"])) == (2, 2, True)
        assert any(old["context_token"] == token and old["from_user_id"] == who(user) for old in self.history)
        if item["type"] == 1:
            text = item["text_item"]["text"]
            assert 0 < len(text.strip()) <= 2000
        else:
            key, media_type, size = ITEMS[item["type"]]
            slot, data = self.uploads[item[key]["media"]["encrypt_query_param"]]
            assert base64.b64decode(item[key]["media"]["aes_key"]).decode() == slot["aeskey"]
            assert (slot["media_type"], slot["to_user_id"]) == (media_type, who(user))
            assert item[key]["media"]["encrypt_type"] == 1
            assert item[key][size] == (str(len(data)) if size == "len" else slot["filesize"])
            files = {item[key].get("file_name", key): data}
        content = user, text, files
        assert self._by_client_id.setdefault(msg["client_id"], content) == content, "only a retry may reuse an id"
        if (down := self.down or user in self.stuck) or self.spent[token] >= SENDS:
            self.refused.append(text)
            return web.Response(status=502) if down else {"ret": -2}
        self.spent[token] += 1
        self.bubbles.append(Bubble(user, text, files))
        self.sent_ids.append(next(self._ids))
        return {"message_id": str(self.sent_ids[-1])}

    async def _cdn(self, request):
        assert (request.method, request.path) in (("GET", "/c2c/download"), ("POST", "/c2c/upload"))
        where = request.query["encrypted_query_param"]
        if request.method == "GET":
            self.downloads += 1
            return web.Response(body=self.stored[where]) if where in self.stored else web.Response(status=404)
        slot, sealed = self.slots[where], await request.read()
        if self.cdn_down:
            return web.Response(status=500)
        data = cipher(bytes.fromhex(slot["aeskey"])).decryptor().update(sealed)[: slot["rawsize"]]
        assert (request.query["filekey"], request.content_type) == (slot["filekey"], "application/octet-stream")
        assert (len(sealed), hashlib.md5(data).hexdigest()) == (slot["filesize"], slot["rawfilemd5"])
        self.uploads[receipt := opaque()] = slot, data
        return web.Response(headers={"x-encrypted-param": receipt})
