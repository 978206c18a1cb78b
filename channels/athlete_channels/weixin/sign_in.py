"""Signs in to WeChat by QR code."""

import asyncio
import contextlib
import io
from collections.abc import Callable

import segno
from yarl import URL

from athlete.errors import AthleteError
from athlete.host.channel import ChannelError
from athlete.models.base import Json
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete_channels.weixin.account import Account
from athlete_channels.weixin.api import Api
from athlete_channels.weixin.settings import WeixinSettings

MOST_CODES = 3
PATIENCE, POLL_SECONDS, PAUSE = 480, 35, 1.0

Tell = Callable[[str], object]
Ask = Callable[[str], str]


async def sign_in(settings: Settings, tell: Tell, ask: Ask) -> Account:
    """Show QR codes until one is scanned and confirmed, and return the account."""
    own = WeixinSettings.of(settings)
    known = Account.load(settings)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            for _ in range(MOST_CODES):
                async with contextlib.aclosing(Api(own, own.base_url)) as api:
                    answer = await _watch(api, await _show_code(api, known, tell), tell, ask)
                if answer["status"] == "binded_redirect":
                    if not known:
                        raise AthleteError(say("weixin_bound_elsewhere"))
                    return known
                if answer["status"] == "confirmed":
                    if not (answer.get("bot_token") and answer.get("ilink_bot_id")):
                        raise AthleteError(say("weixin_refused", call="login", cause="no token or bot id"))
                    url = answer.get("baseurl") or own.base_url
                    return Account(answer["bot_token"], answer["ilink_bot_id"], answer.get("ilink_user_id", ""), url)
                tell(say("weixin_new_code"))
    raise AthleteError(say("weixin_gave_up"))


async def _show_code(api: Api, known: Account | None, tell: Tell) -> str:
    try:
        code = await api.post("get_bot_qrcode", {"local_token_list": [known.token] if known else []}, bot_type="3")
    except ChannelError:
        if not known:
            raise
        return await _show_code(api, None, tell)  # WeChat may refuse a token that it no longer knows
    if not (code.get("qrcode") and code.get("qrcode_img_content")):
        raise AthleteError(say("weixin_refused", call="login", cause="no code"))
    segno.make_qr(code["qrcode_img_content"]).terminal(picture := io.StringIO(), compact=True)
    tell(picture.getvalue() + say("weixin_scan", url=code["qrcode_img_content"]))
    return str(code["qrcode"])


async def _watch(api: Api, code: str, tell: Tell, ask: Ask) -> Json:
    """Follow one code until it is confirmed or void."""
    digits: dict[str, str] = {}
    previous = ""
    while True:
        try:
            answer = await api.get("get_qrcode_status", POLL_SECONDS, qrcode=code, **digits)
        except ChannelError:
            answer = {}
        match status := answer.get("status", "wait"):
            case "confirmed" | "binded_redirect" | "expired" | "verify_code_blocked":
                return answer
            case "need_verifycode" | "confirmed_but_need_verifycode":
                digits = {"verify_code": ask(say("weixin_digits_wrong" if digits else "weixin_digits")).strip()}
            case "scaned_but_redirect" if answer.get("redirect_host"):
                api.url = f"{URL(api.url).scheme}://{answer['redirect_host']}"
            case "scaned":
                digits = {}
                if previous != status:
                    tell(say("weixin_scanned"))
        if status != "wait":
            previous = status
        await asyncio.sleep(PAUSE)
