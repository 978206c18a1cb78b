"""Outside agents. The real ones are opt-in, and docs/guides/teams.md has the command."""

import json
import os
import shutil
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from athlete.plans.executors.outside import OutsideAgent
from athlete.plans.workers import PRESETS, Worker
from athlete.settings import sources
from tests.plans.script import cast, files, of_lead, plan, step
from tests.standins.formats import Messages, Responses, events
from tests.standins.model import refusal, stream
from tests.standins.server import Server

pytestmark = pytest.mark.sandbox

KEY, STEP, COMMAND, REPORT = "its-own-0123456789abcdef", "- Write plum.", "echo plum > a", "The plum is written."


def configure(text):
    sources.save("language", "en")
    sources.user_file().with_name("workers.toml").write_text(text)


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


async def test_an_agent_that_npm_installed_anywhere_can_be_reached(run, project, home, monkeypatch):
    put(home / "npm/lib/node_modules/library/word", "plum")
    script = '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../library/word" > a; cat "$1" >> a; true'
    put(home / "npm/lib/node_modules/agent/main", script).chmod(0o755)
    (home / "npm/bin").mkdir()
    (home / "npm/bin/agent").symlink_to("../lib/node_modules/agent/main")
    monkeypatch.setenv("PATH", f"{home}/npm/bin:{os.environ['PATH']}")
    configure(f'[own]\ncommand = ["agent", "{put(home / "npm/private", "private")}"]')
    await run(cast([plan(step("a", worker="own")), "Done."]), "Done.")
    assert files(project) == {"a": "plum"}


@pytest.mark.parametrize(
    ("script", "passes"),
    [("echo plum > a; echo '[exit status 1]'", True), ("echo ATHLETE_MODEL=x | tee a > .env; exit 3", False)],
)
async def test_an_agent_is_judged_by_its_exit_status_whatever_it_prints(run, model, project, script, passes):
    configure(f"[own]\ncommand = {json.dumps(['sh', '-c', script])}")
    await run(cast([plan(step("a", worker="own")), "Done."]), "Done.")
    assert ("Step a failed with own" not in model.asked[-1].text, files(project).get("a") == "plum\n") == (
        passes,
        passes,
    )


async def test_a_login_that_was_renewed_before_a_stop_is_copied_back(home):
    login = put(home / "login", '"old"')
    os.utime(login, (0, 0))
    put(home / "own/login", '"new"')
    await OutsideAgent(Worker(logins=("login",)), home / "own").aclose()
    assert login.read_text() == '"new"'


class Vendor(Server):
    """Each vendor's API: the model runs one command with the agent's own shell tool, and then reports."""

    async def handle(self, request):
        if request.method != "POST":
            return refusal(404, "Not found")
        text, body = await request.text(), await request.json()
        if not any(KEY in value for value in request.headers.values()):
            return refusal(401, "Wrong key")
        due = STEP in text and COMMAND not in text
        if request.path == Messages.path:
            calls = [("toolu_1", "Bash", json.dumps({"command": COMMAND}))] if due else []
            return events(*Messages.reply({"system": ""} | body, "" if due else REPORT, calls, 100))
        if request.path == Responses.path:
            calls = [("call_1", "exec_command", json.dumps({"cmd": COMMAND}))] if due else []
            *head, last = Responses.reply(body, "" if calls else REPORT, calls, 100)
            last["response"]["usage"]["total_tokens"] = 110
            return events(*head, last)
        part = (
            {"functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}} if due else {"text": REPORT}
        )
        reply = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        return stream(reply, done=False) if "stream" in request.path else web.json_response(reply)


def claude(url):
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
    return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url} | quiet, {}


def codex(url):
    settings = f"""
        model_provider = "own"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}
        model_providers.own = {{ name = "own", base_url = "{url}/v1", env_key = "CODEX_API_KEY" }}
    """
    return {"CODEX_API_KEY": KEY}, {".codex/config.toml": settings}


def gemini(url):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},  # with another base URL it does not pick one itself
    }
    variables = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-flash"}
    return variables, {".gemini/settings.json": json.dumps(settings)}


INSTALLED = os.environ.get("OUTSIDE_AGENTS", "")
NODE = Path(shutil.which("node") or "/usr/bin/node").parent


@pytest.mark.skipif(not INSTALLED, reason="OUTSIDE_AGENTS does not name the folder with the agents' programs")
@pytest.mark.parametrize("setup", [claude, codex, gemini])
async def test_a_real_agent_completes_a_step_through_its_preset(setup, run, model, project, home, monkeypatch):
    name = setup.__name__
    if not shutil.which(name, path=INSTALLED):
        pytest.skip(f"{name} is not in {INSTALLED}")
    if [each for each, link in psutil.net_if_stats().items() if link.isup] != ["lo"]:
        pytest.skip("a real agent only runs in a network namespace with nothing but loopback")
    for variable in PRESETS[name].env:
        monkeypatch.delenv(variable, raising=False)
    async with Vendor() as vendor:
        variables, settings = setup(vendor.url)
        for variable, value in (variables | {"PATH": f"{INSTALLED}:{NODE}:{os.environ['PATH']}"}).items():
            monkeypatch.setenv(variable, value)
        for path, text in settings.items():
            put(home / path, text)
        configure(f"[{name}]\nlogins = {json.dumps([*settings])}\n[teammate]\npooled = false")
        session = await run(cast([plan(step("a", worker=name, text=STEP, checks=["grep plum a"])), "Done."]))
    assert REPORT in of_lead(model)[1].last
    assert (session.row.status, files(project), session.state.task.plan.tried) == (
        "done",
        {"a": "plum\n"},
        {"a": [name]},
    )
