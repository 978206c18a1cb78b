"""What is particular to Telegram."""

import asyncio
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete_channels.telegram import formatting
from tests import samples
from tests.standins.model import call
from tests.standins.server import until
from tests.standins.telegram import TOKEN, Refusal, units


async def test_an_album_over_two_polls_is_one_task(serve, telegram, model, project):
    await serve()
    for colour in ("red", "green", "blue"):
        telegram.say(1, f"the {colour} one", photo=samples.picture(colour, "jpeg"), media_group_id="album")
        await until(lambda: not telegram.updates)
    await telegram.sees("Okay!")
    (asked,) = model.asked
    assert all(f"the {colour} one" in asked.text for colour in ("red", "green", "blue"))
    saved = [file.read_bytes() for file in sorted((project / "inbox").iterdir())]
    assert saved == [samples.picture(colour, "jpeg") for colour in ("red", "green", "blue")]


async def test_groups_are_ignored(serve, telegram, model):
    await serve()
    telegram.say(1, "In a group.", chat={"id": -5, "type": "group"})
    telegram.say(1, "In private.")
    await telegram.sees("Okay!")
    assert "In a group" not in model.asked[0].text


async def test_it_shows_typing_while_it_works(serve, telegram, model):
    model.script(lambda asked: asyncio.Event().wait())
    await serve()
    telegram.say(1, "Go.")
    assert await until(lambda: telegram.typing) == [1]


async def test_it_waits_out_floods_outages_and_other_pollers(serve, telegram, model):
    telegram.setbacks = {
        "getUpdates": [
            Refusal(409, "Conflict: can't use getUpdates method while webhook is active"),
            Refusal(409, "Conflict: terminated by other getUpdates request"),
            Refusal(502, "Bad Gateway"),
        ],
        "sendMessage": [Refusal(429, "Too Many Requests: retry after 1", retry_after=1)],
    }
    service = await serve()
    telegram.say(1, "Go.")
    await telegram.sees("Okay!")
    assert "Another program is polling" in service.log
    assert "waits 1 s" in service.log


async def test_refused_formatting_falls_back_to_plain_text(serve, telegram, model):
    telegram.setbacks = {"sendMessage": [Refusal(400, "Bad Request: entity URL 'http://x' is invalid")]}
    model.script("[a link](http://x)")
    await serve()
    telegram.say(1, "Go.")
    assert (await telegram.sees("http://x")).entities == []


async def test_a_user_who_blocked_the_bot_is_not_tried_again(serve, telegram, model):
    telegram.blocked = {1}
    service = await serve()
    telegram.say(1, "Go.")
    await until(lambda: "could not be delivered" in service.log)
    telegram.say(2, "Go.")
    assert (await telegram.sees("Okay!")).user == 2
    assert telegram.refused == ["Okay!"]


@pytest.mark.parametrize("refusal", [Refusal(400, "Bad Request: file is too big"), Refusal(413, "Too Large")])
async def test_the_user_hears_of_a_file_that_telegram_refuses(serve, telegram, model, project, refusal):
    (project / "a.txt").write_text("x")
    telegram.setbacks = {"sendDocument": [refusal]}
    model.script(call("send_file", path="a.txt"), "Sent.")
    await serve()
    telegram.say(1, "Go.")
    await telegram.sees("a.txt could not be sent")


@pytest.mark.parametrize(
    ("variables", "cure"),
    [
        ({"ATHLETE_TELEGRAM_TOKEN": ""}, "@BotFather"),
        ({"ATHLETE_TELEGRAM_TOKEN": "123456:a-wrong-token-0123456789"}, "Copy it again"),
        ({"ATHLETE_TELEGRAM_ALLOWED_USER_IDS": ""}, "allowlist is empty"),
        ({"ATHLETE_TELEGRAM_ALLOWED_USER_IDS": "@someone"}, "numeric user ids"),
    ],
)
async def test_bad_settings_get_one_line_with_the_cure(athlete, telegram, model, variables, cure):
    ended = await athlete("telegram", "serve", **variables)
    (line,) = ended.err.splitlines()
    assert (ended.status, cure in line, "a-wrong-token" in line) == (2, True, False)


async def test_an_unreachable_server_gets_one_line_without_the_token(athlete, telegram, model):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        ended = await athlete("telegram", "serve", ATHLETE_TELEGRAM_API_BASE_URL=url)
    (line,) = ended.err.splitlines()
    assert (ended.status, "cannot be reached" in line, TOKEN in line) == (1, True, False)


def styled(markdown):
    text, entities = formatting.render(markdown)
    wide = text.encode("utf-16-le")
    return [(str(e.type), wide[2 * e.offset : 2 * (e.offset + e.length)].decode("utf-16-le")) for e in entities]


def test_markdown_becomes_entities():
    assert styled("😀 **注意：**中文 `x` [site](https://example.com)\n\n> quoted") == [
        ("bold", "注意："),
        ("code", "x"),
        ("text_link", "site"),
        ("blockquote", "quoted"),
    ]


@pytest.mark.parametrize("text", ["List<String> & <b>x</b>", "2*3*4 costs $5 or $10", "a||b||c", "snake_case_name"])
def test_text_that_looks_like_markup_stays_text(text):
    assert formatting.render(text) == (text, [])


def test_a_narrow_table_is_a_grid_and_a_wide_one_is_records():
    assert styled("| 名称 | n |\n|-|-|\n| a | 10 |") == [("pre", "名称   n\n----  --\na     10")]
    assert formatting.render(f"| Name | Note |\n|-|-|\n| a | {'x' * 60} |")[0] == f"Name: a\nNote: {'x' * 60}"


@given(st.lists(st.sampled_from(["*", "**", "`", "```", "\n", "\n\n", "> ", "- ", "|", "😀", "中", "a", " ", "# "])))
def test_entities_always_lie_within_the_text(pieces):
    text, entities = formatting.render("".join(pieces))
    assert all(entity.length > 0 and entity.offset + entity.length <= units(text) for entity in entities)
