"""Moves files to and from WeChat's CDN, where they lie encrypted with AES-128-ECB."""

import asyncio
import base64
import hashlib
import io
import secrets
from pathlib import Path
from urllib.parse import urlencode

from msgspec import Struct
from yarl import URL

from athlete.host.channel import ChannelError, File, Outage, Snag
from athlete.models.base import Json
from athlete.settings.language import say
from athlete_channels.weixin.api import Api

LARGEST = 100 << 20
IMAGES, VIDEOS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"), (".mp4", ".mov")


class Stored(Struct, frozen=True):
    """Where a received file lies, and its key as it came."""

    url: str = ""
    parameter: str = ""
    hex_key: str = ""
    base64_key: str = ""
    may_be_plain: bool = False


def encrypt(plain: bytes, key: bytes) -> bytes:
    from cryptography.hazmat.primitives import ciphers, padding

    padder, cipher = padding.PKCS7(128).padder(), ciphers.Cipher(ciphers.algorithms.AES128(key), ciphers.modes.ECB())
    return cipher.encryptor().update(padder.update(plain) + padder.finalize())


def decrypt(sealed: bytes, key: bytes) -> bytes:
    from cryptography.hazmat.primitives import ciphers, padding

    decryptor = ciphers.Cipher(ciphers.algorithms.AES128(key), ciphers.modes.ECB()).decryptor()
    unpadder = padding.PKCS7(128).unpadder()
    return unpadder.update(decryptor.update(sealed) + decryptor.finalize()) + unpadder.finalize()


def opened(data: bytes, stored: Stored) -> bytes:
    """Decrypt a downloaded file, unless it is an image that came without a key."""
    try:
        key = bytes.fromhex(stored.hex_key) if stored.hex_key else base64.b64decode(stored.base64_key)
        if key or not stored.may_be_plain:
            data = decrypt(data, bytes.fromhex(key.decode()) if len(key) == 32 else key)
    except ValueError:
        raise ChannelError(say("attachment_garbled")) from None
    return data


async def download(api: Api, cdn: str, stored: Stored, to: Path) -> None:
    """Fetch a file from the CDN, and write it decrypted."""
    url = stored.url or f"{cdn}/download?{urlencode({'encrypted_query_param': stored.parameter})}"
    data = bytearray()
    async with api.request("GET", URL(url, encoded=True)) as response:
        async for piece in response.content.iter_any():
            data += piece
            if len(data) > LARGEST + 16:
                raise ChannelError(say("attachment_over", limit=LARGEST >> 20))
    await asyncio.to_thread(lambda: to.write_bytes(opened(bytes(data), stored)))


async def upload(api: Api, cdn: str, user: str, file: File) -> Json:
    """Upload a file, and return the item that sends it. Audio goes as a plain file."""
    key, file_key = secrets.token_bytes(16), secrets.token_hex(16)
    plain = await asyncio.to_thread(Path(file.copy).read_bytes)
    sealed, md5 = await asyncio.to_thread(lambda: (encrypt(plain, key), hashlib.md5(plain, usedforsecurity=False)))
    media_type, item_type, name, about = _kind(file.name, len(plain), len(sealed))
    sizes = {"rawsize": len(plain), "rawfilemd5": md5.hexdigest(), "filesize": len(sealed), "no_need_thumb": True}
    wanted = {"filekey": file_key, "media_type": media_type, "to_user_id": user, "aeskey": key.hex()} | sizes
    slot = await api.post("getuploadurl", wanted)
    query = urlencode({"encrypted_query_param": slot.get("upload_param", ""), "filekey": file_key})
    url = URL(slot.get("upload_full_url") or f"{cdn}/upload?{query}", encoded=True)
    kind = {"Content-Type": "application/octet-stream"}
    try:
        async with api.request("POST", url, data=io.BytesIO(sealed), headers=kind) as response:
            receipt = response.headers.get("x-encrypted-param")
    except Outage as outage:  # the API has just answered, so words would still get through
        raise Snag(str(outage)) from None
    if not receipt:
        raise Snag(say("weixin_refused", call="upload", cause="no x-encrypted-param"))
    media = {
        "encrypt_query_param": receipt,
        "aes_key": base64.b64encode(key.hex().encode()).decode(),
        "encrypt_type": 1,
    }
    return {"type": item_type, name: {"media": media, **about}}


def _kind(name: str, plain: int, sealed: int) -> tuple[int, int, str, Json]:
    """Return a file's type for the upload and for the item, which differ, and the item's key and fields."""
    if (suffix := Path(name).suffix.lower()) in IMAGES:
        return 1, 2, "image_item", {"mid_size": sealed}
    if suffix in VIDEOS:
        return 2, 5, "video_item", {"video_size": sealed}
    return 3, 4, "file_item", {"file_name": name, "len": str(plain)}
