"""`athlete init`, with every address that it may try pointed at a stand-in."""

import os
import pty
import re

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from athlete.fronts.cli.model_discovery import Offer, local_url, with_models
from athlete.settings import sources
from athlete.settings.presets import PRESETS
from athlete_channels.telegram.settings import TelegramSettings
from tests.standins.model import KEY, Model
from tests.standins.server import until
from tests.standins.telegram import TOKEN


class Listing(Model):
    """Under /local it needs no key, and under /nothing it is some other web server."""

    async def handle(self, request):
        if request.path.startswith("/nothing") or request.headers.get("Authorization") == "Bearer absent":
            return web.Response(text="<html>")
        if request.path.removeprefix("/local") == "/v1/models":
            return web.json_response({"data": [{"id": "text-embedding"}, {"id": "chatty"}]})
        if request.path.startswith("/local"):
            headers = {**request.headers, "Authorization": f"Bearer {KEY}"}
            request = request.clone(rel_url=request.path.removeprefix("/local"), headers=headers)
        return await super().handle(request)


@pytest.fixture(autouse=True)
async def server(home, telegram, monkeypatch):
    async with Listing() as server:
        for preset in filter(lambda preset: preset.key_variable, PRESETS.values()):
            path = "" if preset.wire == "messages" else "/v1"
            monkeypatch.setenv(preset.key_variable.replace("API_KEY", "BASE_URL"), server.url + path)
        monkeypatch.setenv("OLLAMA_HOST", f"{server.url}/nothing")
        monkeypatch.setenv("LLAMA_ARG_HOST", "127.0.0.1")
        monkeypatch.setenv("LLAMA_ARG_PORT", server.url.rpartition(":")[2])
        monkeypatch.setenv("LLAMA_API_KEY", "absent")
        monkeypatch.delenv("ATHLETE_TELEGRAM_TOKEN")
        monkeypatch.delenv("ATHLETE_TELEGRAM_ALLOWED_USER_IDS")
        yield server


@pytest.fixture
def converse(start):
    keyboard, terminal = pty.openpty()

    async def converse(*turns, **variables):
        init, seen = await start("init", stdin=terminal, **variables), []

        def shown():
            return init.log + init.logs[0].read_text()

        for question, answer in turns:
            seen.append(question)
            await until(lambda question=question: shown().count(question) >= seen.count(question))
            answer(shown()) if callable(answer) else os.write(keyboard, os.fsencode(f"{answer}\n"))
        ended = await init.exit()
        assert (ended.status, KEY in shown(), TOKEN in shown()) == (0, False, False)
        return ended

    yield converse
    os.close(keyboard), os.close(terminal)


async def test_a_task_without_settings_points_to_init(athlete):
    ended = await athlete("hello")
    assert (ended.status, "athlete init" in ended.err) == (2, True)


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"])
async def test_enter_alone_takes_a_key_from_the_environment(converse, athlete, variable):
    await converse(("Which", ""), ("[chatty]", ""), ("BotFather", ""), **{variable: KEY})
    assert (await athlete("hello", **{variable: KEY})).out == "Okay!\n"
    assert KEY not in sources.user_file().read_text()


async def test_a_wrong_key_is_asked_for_again_and_keys_stay_out_of_the_project(converse, athlete, server, project):
    url, rest = f"{server.url}/v1", [("Which", ""), ("Provider", "")]
    first = [*rest, ("Address", "nonsense"), ("Address", url), ("Key (", "wrong-0123456789"), ("Model (", "1")]
    ended = await converse(*first, *rest, ("Address", url), ("Key (", KEY), ("Model (", "m"), ("BotFather", ""))
    assert "refused the key" in ended.err
    assert (await athlete("hello")).out == "Okay!\n"
    assert sources.user_file().stat().st_mode & 0o077 == 0
    assert not any(KEY in file.read_text() for file in project.rglob("*") if file.is_file())


async def test_an_answer_that_is_invalid_or_half_a_character_is_asked_for_again(converse):
    model = ("Which", ""), ("[chatty]", "m\udce4"), ("[chatty]", "")
    bot = ("BotFather", "\udce4"), ("BotFather", "two words"), ("BotFather", "")
    ended = await converse(*model, *bot, OPENAI_API_KEY=KEY)
    assert ended.err.count("Type it again") == 2 and "without spaces" in ended.err and "config show" not in ended.err


async def test_the_bots_owner_is_whoever_sends_the_code(converse, server, telegram, project):
    def pair(shown):
        telegram.say(666, "/start guess")
        telegram.say(42, re.search(r"/start \w+", shown)[0])

    bot = ("token from", "1:wrong"), ("token from", TOKEN), ("user ids", ""), ("t.me/test_bot", pair)
    await converse(("Which", ""), ("Model (", ""), *bot, OLLAMA_HOST=f"{server.url}/local")
    saved = sources.load(project, {})
    assert (saved.provider, TelegramSettings.of(saved).token, TelegramSettings.of(saved).allowed_user_ids) == (
        "ollama",
        TOKEN,
        ("42",),
    )


async def test_without_prompts_it_spends_no_key_unasked(athlete, server, project):
    ended = await athlete("init", DEEPSEEK_API_KEY=KEY, LLAMA_API_KEY=KEY)
    assert (ended.status, "deepseek, llama.cpp" in ended.out, server.asked) == (0, True, [])
    assert ".env" in (project / ".athlete/.gitignore").read_text()


async def test_without_prompts_a_missing_key_is_named(athlete):
    ended = await athlete("init", "--provider", "kimi", "-m", "m")
    assert (ended.status, "MOONSHOT_API_KEY" in ended.err) == (2, True)


async def test_without_prompts_only_a_provider_that_works_is_saved(athlete):
    assert (await athlete("init", "--provider", "kimi", "-m", "m", MOONSHOT_API_KEY="wrong")).status == 2
    assert not sources.user_file().exists()
    assert (await athlete("init", "--provider", "llama.cpp", LLAMA_API_KEY=KEY)).status == 0
    assert (await athlete("hello")).out == "Okay!\n"


async def test_keeping_a_projects_settings_does_not_make_them_the_users(converse, server, project):
    (project / ".env").write_text(f"ATHLETE_BASE_URL={server.url}/v1\nATHLETE_API_KEY={KEY}\nATHLETE_MODEL=m")
    await converse(("Which", ""), ("[m]", ""), ("BotFather", ""))
    assert not sources.user_file().exists()


@given(st.integers(1, 65535))
def test_each_way_to_write_a_local_address_gives_the_same(port):
    forms = f":{port}", f"0.0.0.0:{port}", f"http://127.0.0.1:{port}/"
    assert {local_url("", str(port)), *(local_url(form, "1") for form in forms)} == {f"http://127.0.0.1:{port}/v1"}
    assert local_url("::", str(port)) == local_url(f"[::1]:{port}", "1") == f"http://[::1]:{port}/v1"


async def test_a_number_that_is_not_on_the_list_of_models_is_asked_for_again(converse, server):
    answers = [("Model (", number) for number in ("7", "0", "１")]
    ended = await converse(("Which", ""), *answers, ("BotFather", ""), OPENAI_API_KEY=KEY)
    assert ended.err.count("no such number") == 2 and "✓ chatty" in ended.out


@pytest.mark.parametrize("path", ["", "/v1"])
async def test_anthropics_models_are_listed_at_either_form_of_its_address(server, path):
    assert (await with_models(Offer("anthropic", "anthropic", server.url + path, KEY))).models == ("chatty",)
