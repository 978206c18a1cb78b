"""What is particular to WeChat."""

import asyncio
import hashlib
import os
import pty
import signal

import pytest
from aiohttp import web

import athlete_channels.weixin
from athlete import app
from athlete.errors import AthleteError
from athlete.host.delivery import courier
from athlete.host.service import first_to_end
from athlete.retry import RetryPolicy
from athlete.settings import sources
from athlete_channels.weixin import media, sign_in
from athlete_channels.weixin.account import Account
from tests import samples
from tests.standins.model import call
from tests.standins.server import Server, until
from tests.standins.weixin import SENDS, TOKEN, who


@pytest.fixture
def chat(weixin):
    return weixin


def test_the_cipher_matches_the_published_vector():
    sealed = media.encrypt(b"hello weixin", bytes(range(16)))
    assert sealed.hex() == "157f0930d8d5377333cb5202ad43a1c8"
    for key in ("AAECAwQFBgcICQoLDA0ODw==", "MDAwMTAyMDMwNDA1MDYwNzA4MDkwYTBiMGMwZDBlMGY="):
        assert media.opened(sealed, media.Stored(base64_key=key)) == b"hello weixin"


def test_a_file_that_ends_inside_a_block_is_refused():
    sealed = media.encrypt(b"fifteen letters\x01 and the rest", bytes(16))
    with pytest.raises(AthleteError, match="decrypted"):
        media.opened(sealed[:20], media.Stored(hex_key="00" * 16))


async def test_no_bracket_outside_code_can_hide_the_rest(weixin, model, serve):
    code = "`a<b` and ``x `<` y``\n\n```html\n<p>`</p>\n```"
    model.script(f"p<0.05 <b> {code}\n\nit`s 1 < 2")
    await serve()
    weixin.say(1, "Go.")
    assert (await weixin.sees("0.05")).text == f"p＜0.05 ＜b> {code}\n\nit`s 1 ＜ 2"


async def test_files_travel_both_ways_by_whole_addresses_too(weixin, model, project):
    async def converse():
        weixin.say(1, "Send it back.", file=("a.txt", b"x"))
        await weixin.sees("Sent.")

    model.script(call("send_file", path="inbox/a.txt"), "Sent.")
    weixin.full_urls, settings = True, sources.load(project, {})
    await first_to_end(app.serve(settings, project, [athlete_channels.weixin.create(settings)]), converse())
    assert weixin.files == {"a.txt": b"x"}


async def test_login_at_a_server_that_gives_no_code_says_so(project):
    class Blank(Server):
        async def handle(self, request):
            return web.json_response({})

    async with Blank() as server:
        with pytest.raises(AthleteError, match="no code"):
            await sign_in.sign_in(sources.load(project, {"weixin_base_url": server.url}), print, input)


async def test_login_shows_a_code_keeps_the_token_private_and_offers_to_allow(start, athlete, weixin, model, project):
    settings, unlisted = sources.load(project, {}), {"ATHLETE_WEIXIN_ALLOWED_USER_IDS": ""}
    await athlete("weixin", "logout")
    assert "athlete weixin login" in (await athlete("weixin", "serve")).err
    weixin.scan = [weixin.confirmed]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    ended = await (await start("weixin", "login", stdin=terminal, **unlisted)).exit()
    os.close(keyboard), os.close(terminal)
    assert (ended.status, "█" in ended.out, TOKEN in ended.out + ended.err) == (0, True, False)
    assert (Account.load(settings).token, Account.file(settings).stat().st_mode & 0o077) == (TOKEN, 0)
    assert (await athlete("config", "get", "weixin_allowed_user_ids", **unlisted)).out == f"{who(1)}\n"


async def test_login_follows_every_status(weixin, project, monkeypatch):
    monkeypatch.setattr(sign_in, "PAUSE", 0)
    settings, typed, questions = sources.load(project, {}), iter(["111", "222"]), []
    weixin.scan = [
        web.Response(status=502),
        {"status": "expired"},
        {"status": "verify_code_blocked"},
        {"status": "scaned_but_redirect", "redirect_host": weixin.url.removeprefix("http://")},
        {"status": "need_verifycode"},
        {"status": "confirmed_but_need_verifycode"},
        lambda query: {"status": "scaned" if query["verify_code"] == "222" else "expired"},
        lambda query: {"status": "expired"} if "verify_code" in query else weixin.confirmed(query),
    ]
    account = await sign_in.sign_in(settings, print, lambda question: questions.append(question) or next(typed))
    assert (account.owner, ["wrong" in question for question in questions]) == (who(1), [False, True])
    weixin.scan = [{"status": "binded_redirect"}]
    assert await sign_in.sign_in(settings, print, input) == account
    weixin.scan = [{"status": "expired"}] * 3
    with pytest.raises(AthleteError, match="login` again"):
        await sign_in.sign_in(settings, print, input)


async def test_a_stale_token_is_reported_with_the_cure(serve, weixin):
    service = await serve()
    weixin.revoke()
    ended = await service.exit()
    assert (ended.status, "Run `athlete weixin login`" in ended.err.splitlines()[-1]) == (2, True)


async def test_a_bare_file_waits_for_its_request_and_a_late_one_goes_on_with_the_task(serve, weixin, model):
    await serve()
    weixin.say(1, file=("first.txt", b"1"))
    await weixin.sees("Got first.txt")
    assert model.asked == []
    weixin.say(1, "Sum it up.")
    await weixin.sees("Okay!")
    weixin.say(1, file=("second.txt", b"2"))
    await until(lambda: len(weixin.shown("Okay!")) == 2)
    assert ("first.txt" in model.asked[0].last, "second.txt" in model.asked[1].last) == (True, True)


async def test_every_kind_of_media_comes_in_with_every_kind_of_key(serve, weixin, model, project):
    await serve()
    for key_as in ("hex", "raw", "aeskey", "none"):
        weixin.say(1, items=[{"type": 2, "image_item": weixin.media(key_as.encode(), key_as)}])
    weixin.say(1, items=[{"type": 5, "video_item": weixin.media(b"video")}])
    weixin.say(1, items=[{"type": 3, "voice_item": weixin.media(b"voice") | {"encode_type": 6}}])
    weixin.say(1, items=[{"type": 4, "file_item": weixin.media(b"x", "none") | {"file_name": "keyless.txt"}}])
    weixin.say(1, items=[{"type": 3, "voice_item": weixin.media(b"unused") | {"text": "spoken words"}}])
    await weixin.sees("Okay!")
    saved = {file.read_text(): file.suffix for file in (project / "inbox").iterdir()}
    assert saved == dict.fromkeys(("hex", "raw", "aeskey", "none"), ".jpg") | {"video": ".mp4", "voice": ".silk"}
    assert ("spoken words" in model.asked[0].last, len(weixin.shown("could not be decrypted"))) == (True, 1)


async def test_quotes_reach_the_model_even_when_only_an_id_comes(serve, weixin, model):
    def quoting(**reference):
        return [{"type": 1, "text_item": {"text": "Why?"}, "ref_msg": reference}]

    model.script("Apples are up. Pears are down.", "Second.", "Third.")
    await serve()
    weixin.say(1, "Fruit?")
    await weixin.sees("Apples")
    picked = {"start": "P", "end": ".", "endindex": 1, "quotemd5": hashlib.md5(b"Pears are down.").hexdigest()}
    weixin.say(1, items=quoting(message_item={"type": 1, "text_item": {"text": "An old line"}}))
    await weixin.sees("Second.")  # so the first one's id has been kept
    weixin.say(1, items=quoting(svr_id=weixin.sent_ids[0], partial_text=picked))
    await weixin.sees("Third.")
    assert "In reply to: Pears are down.<" in model.asked[2].last
    assert "In reply to: An old line" in model.asked[1].last


async def test_images_and_video_go_as_such_and_audio_as_a_file(serve, weixin, model, project):
    files = {"a.png": samples.picture(), "b.mp4": b"video", "c.mp3": b"audio"}
    for name, data in files.items():
        (project / name).write_bytes(data)
    model.script([call("send_file", path=name, caption="Look." * (name == "a.png")) for name in files], "Sent.")
    await serve()
    weixin.say(1, "Go.")
    await weixin.sees("Sent.")
    assert weixin.files == dict(zip(("image_item", "video_item", "c.mp3"), files.values(), strict=True))


async def test_thirty_calls_two_files_and_a_long_answer_fit_in_ten_sends(serve, weixin, model, project):
    paragraphs = [f"第{n:02}段：" + "收入稳步增长，成本持平。" * 8 for n in range(90)]
    writes = [call("write_file", path=f"{n}.txt", content=str(n)) for n in range(30)]
    sends = [call("send_file", path=f"{n}.txt", caption="Here.") for n in range(2)]
    model.script(*writes, sends, "\n\n".join(paragraphs))
    await serve()
    weixin.say(1, "Go.")
    await weixin.sees("Changed: 0.txt")
    assert all(len(weixin.shown(paragraph)) == 1 for paragraph in paragraphs)
    assert (weixin.files, weixin.refused) == ({"0.txt": b"0", "1.txt": b"1"}, [])


async def test_an_answer_too_long_for_the_budget_goes_as_a_file(serve, weixin, model):
    model.script(answer := "The opening.\n\n" + "很长的回答。" * 5000)
    await serve()
    weixin.say(1, "Go.")
    assert (await until(lambda: weixin.files))["answer.md"].decode() == answer
    assert (weixin.bubbles[0].text.startswith("The opening."), len(weixin.bubbles)) == (True, 2)


async def test_the_answer_gets_the_last_send_and_further_files_follow_the_next_message(serve, weixin, model, project):
    for n in range(12):
        (project / f"{n}.txt").write_text(str(n))
    model.script([call("send_file", path=f"{n}.txt") for n in range(12)], "All twelve.", "Welcome.")
    await serve()
    weixin.say(1, "Go.")
    answer = await weixin.sees("All twelve.")
    assert (len(weixin.files), "3 more" in answer.text) == (9, True)
    weixin.say(1, "Thanks.")
    await weixin.sees("Welcome.")
    assert (list(weixin.files), weixin.refused) == ([f"{n}.txt" for n in range(12)], [])


async def test_a_closed_window_holds_the_answer_until_the_user_writes_again(serve, weixin, model, athlete):
    model.script(lambda asked: weixin.close_window(1) or "Held back.", "Hello again.")
    service = await serve()
    weixin.say(1, "Go.")
    await until(lambda: "held until" in service.log)
    await service.end(signal.SIGTERM)
    await serve()
    assert "Undelivered: Held back." in (await athlete("status")).out
    weixin.say(1, "Hi.")
    await weixin.sees("Hello again.")
    assert ([bubble.text for bubble in weixin.bubbles], weixin.refused) == (
        ["Held back.", "Hello again."],
        ["Held back."],
    )


async def test_it_types_while_it_works_and_ignores_groups_and_its_own_messages(serve, weixin, model):
    model.script(lambda asked: asyncio.Event().wait())
    await serve()
    weixin.say(1, "In a group.", group_id="g")
    weixin.say(1, "From the bot.", message_type=2)
    weixin.say(1, "Go.")
    await until(lambda: weixin.typing)
    weixin.say(1, "/stop")
    await until(lambda: weixin.typing[-1] == 2)
    assert model.asked[0].last.startswith("Go.")


async def test_one_process_serves_both_channels_and_outlives_the_loss_of_one(start, weixin, telegram, model):
    service = await start("serve")
    weixin.say(1, "Hello.")
    await weixin.sees("Okay!")
    weixin.revoke()
    await until(lambda: "weixin login" in service.log)
    telegram.say(1, "Hello.")
    await telegram.sees("Okay!")
    assert (await service.end(signal.SIGTERM)).status == 0


async def test_text_that_was_cut_inside_an_emoji_does_not_jam_the_poll(serve, weixin, model):
    await serve()
    weixin.say(1, items=[{"type": 1, "text_item": {"text": "Why?"}, "ref_msg": {"title": "Good news \ud83d"}}])
    await weixin.sees("Okay!")
    assert "In reply to: Good news" in model.asked[0].last


async def test_a_cdn_that_keeps_failing_costs_the_file_but_not_the_answer(weixin, model, project, monkeypatch):
    monkeypatch.setattr(courier, "RETRY", RetryPolicy((0,)))
    (project / "a.txt").write_text("x")
    model.script(call("send_file", path="a.txt"), "很长的回答。" * 4000 + "The end.", "Welcome.")
    weixin.cdn_down = True

    async def converse():
        weixin.say(1, "Go.")
        await until(lambda: len(weixin.bubbles) == SENDS)
        weixin.say(1, "More.")
        await weixin.sees("The end.")

    settings = sources.load(project, {})
    await first_to_end(app.serve(settings, project, [athlete_channels.weixin.create(settings)]), converse())
    assert weixin.shown("a.txt could not be sent")
    assert weixin.calls.count("/c2c/upload") == 2 * courier.MOST_SNAGS


async def test_an_answer_that_just_fits_the_last_send_stays_text(serve, weixin, model, project):
    for n in range(10):
        (project / f"{n}.txt").write_text(str(n))
    model.script([call("send_file", path=f"{n}.txt") for n in range(10)], answer := "长" * 1950)
    await serve()
    weixin.say(1, "Go.")
    await until(lambda: len(weixin.bubbles) == SENDS)
    assert weixin.bubbles[-1].text.startswith(answer)


async def test_a_new_sign_in_keeps_the_conversation_and_its_mail(serve, weixin, model, project):
    model.script("The first answer.", "The second answer.")
    service = await serve()
    weixin.down = True
    weixin.say(1, "The first request.")
    await until(lambda: weixin.refused)
    weixin.revoke()
    await service.exit()
    weixin.down = False
    weixin.become_another_bot()
    Account(weixin.token, "another@im.bot", who(1), weixin.url).save(sources.load(project, {}))
    service = await serve()
    await until(lambda: "held until" in service.log)
    weixin.say(1, "And now?")
    await weixin.sees("The second answer.")
    assert (weixin.bubbles[0].text, "first request" in model.asked[1].text) == ("The first answer.", True)


async def test_a_message_written_before_a_held_question_was_seen_does_not_answer_it(serve, weixin, model):
    model.script(
        lambda asked: weixin.close_window(1) or call("ask_user", question="Which?"), lambda asked: asked.results[0]
    )
    service = await serve()
    weixin.say(1, "Go.")
    await until(lambda: "held until" in service.log)
    weixin.say(1, "Are you there?")
    await until(lambda: "delivered a message" in service.log)
    weixin.say(1, "The red one.")
    await weixin.sees("The user answered: The red one.")


async def test_a_message_that_fails_with_an_unknown_code_does_not_block_the_chat(weixin, model, project, monkeypatch):
    monkeypatch.setattr(courier, "RETRY", RetryPolicy((0,)))
    model.script("Cursed.", "Welcome.")
    send, tries = weixin.sendmessage, []

    async def sendmessage(msg):
        if not msg["item_list"][0]["text_item"]["text"].startswith("Cursed."):
            return await send(msg)
        tries.append(msg)
        return {"ret": -77}

    async def converse():
        weixin.say(1, "Go.")
        await until(lambda: tries)
        weixin.say(1, "More.")
        await weixin.sees("Welcome.")

    weixin.sendmessage, settings = sendmessage, sources.load(project, {})
    await first_to_end(app.serve(settings, project, [athlete_channels.weixin.create(settings)]), converse())
    assert len(tries) == courier.MOST_SNAGS
