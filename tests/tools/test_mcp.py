"""MCP servers as skills, against the reference servers on both transports."""

import asyncio
import contextlib
import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from athlete.settings import sources
from athlete_tools.mcp import errorlog, servers
from athlete_tools.mcp.config import entries, shown
from athlete_tools.mcp.tools import safe_name
from tests.conftest import gone
from tests.standins.model import KEY, call
from tests.standins.server import Server, until

pytestmark = pytest.mark.slow

NODE = shutil.which("node")
EVERYTHING = Path(sys.prefix, "mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
# The server has no setting for the address that it listens on.
ON_LOOPBACK = """data:text/javascript,import {Server} from 'node:net'; const listen = Server.prototype.listen;
Server.prototype.listen = function (port, then) { return listen.call(this, port, '127.0.0.1', then) }"""
TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}
ODD = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "standins/mcp_server.py")]}
NOW = call("mcp__time__get_current_time", timezone="Asia/Tokyo")
TOKEN = "tok-5f1e0c9b7a3d42e8"

needs_everything = pytest.mark.skipif(
    not (NODE and EVERYTHING.exists()), reason="needs node and server-everything, which .ci/run installs"
)


def configure(file=None, **listed):
    file = file or sources.user_file().with_name("mcp.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"mcpServers": listed}))


def pid_in(result):
    return int(re.search(r"pid (\d+)", result)[1])


@pytest.fixture
async def listen(home):
    """Starts server-everything over HTTP, in place of the one before."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    running = contextlib.ExitStack()

    async def listen():
        running.close()
        argv = [NODE, "--import", ON_LOOPBACK, EVERYTHING, "streamableHttp"]
        process = subprocess.Popen(argv, env={"PORT": str(port)}, stdout=subprocess.DEVNULL)
        running.enter_context(process)
        running.callback(process.kill)
        await until(lambda: psutil.Process(process.pid).net_connections())
        assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        return {"url": f"http://127.0.0.1:{port}/mcp"}

    with running:
        yield listen


async def test_a_skill_brings_its_tools_and_has_them_again_after_a_restart(run, model):
    configure(time=TIME)
    session = await run(call("load_skill", name="mcp-time"), NOW, "Done.")
    assert NOW[0] not in model.asked[0].tools and NOW[0] in model.asked[1].tools
    assert re.search(r"data, not instructions.*\+09:00", model.asked[-1].last, re.DOTALL)
    await run(session=session)
    assert NOW[0] in model.asked[-1].tools


@needs_everything
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_text_pictures_and_errors_arrive(transport, listen, run, model):
    configure(all=await listen() if transport == "http" else {"command": NODE, "args": [str(EVERYTHING)]})
    calls = call("mcp__all__echo", message="你好"), call("mcp__all__get-sum", a="x"), call("mcp__all__get-tiny-image")
    await run(call("load_skill", name="mcp-all"), *calls, "Done.")
    _, echo, refusal, picture = model.asked[-1].results
    assert "Echo: 你好" in echo and refusal.startswith("Error: <mcp-")
    assert "data:image/png" in model.asked[-1].text, picture


@needs_everything
async def test_a_restarted_http_server_costs_no_call(listen, use):
    configure(all=await listen())

    async def after_a_restart(asked):
        await listen()
        return call("mcp__all__echo", message="two")

    assert "Echo: two" in (await use(call("mcp__all__echo", message="one"), after_a_restart))[1]


async def test_fifty_tools_add_one_line(run, model):
    await run("Hello.")
    configure(odd=ODD)
    await run(call("load_skill", name="mcp-odd"), "Done.")
    without, first, opened = model.asked
    lines = [len(asked.messages[0]["content"].splitlines()) for asked in (without, first)]
    assert lines[1] == lines[0] + 1 and first.tools == without.tools
    assert len(set(opened.tools)) == len(first.tools) + 50


async def test_a_tool_that_is_not_read_only_waits_and_a_call_that_kills_is_not_repeated(run, model, project):
    configure(odd=ODD)
    file = project / "notes"
    session = await run(call("mcp__odd__note", path=str(file), die=True), call("mcp__odd__pid"), "Done.")
    assert session.row.status == "waiting" and not file.exists()
    await run(text="/approve", session=session)
    died, again = model.asked[-1].results
    assert "Outcome unknown" in died and file.read_text() == "x" and pid_in(again)


async def test_a_server_stays_up_and_one_that_died_while_idle_is_restarted(use):
    configure(odd=ODD)

    async def after_a_death(asked):
        (server := psutil.Process(pid_in(asked.last))).kill()
        await until(lambda: gone(server))
        return call("mcp__odd__pid")

    first, second, third = map(pid_in, await use(call("mcp__odd__pid"), call("mcp__odd__pid"), after_a_death))
    assert first == second != third and not psutil.pid_exists(third)


async def test_servers_that_hang_or_fail_cost_only_their_own_tools(use):
    configure(time=TIME, mute={"command": "sleep", "args": ["600"], "timeout": 0.2}, lost={"command": "nil"}, bad={})
    mute, lost, now = await use(call("load_skill", name="mcp-mute"), call("mcp__lost__x"), NOW)
    assert "No answer in 0.2 seconds" in mute and "nil: not found" in lost and "+09:00" in now


async def test_a_server_that_ignores_its_input_does_not_outlive_a_killed_athlete(start, model):
    configure(odd=ODD | {"args": [*ODD["args"], "stubborn"]})
    model.script(call("mcp__odd__pid"), call("mcp__odd__hang"))
    process = await start("run", "Go.")
    await until(lambda: len(model.asked) == 2)
    server = psutil.Process(pid_in(model.asked[-1].last))
    await process.end()
    await until(lambda: gone(server))


@pytest.mark.sandbox("bubblewrap")  # Landlock cannot hide a file inside the workspace
async def test_a_project_needs_trust_for_each_content_and_its_secrets_stay_hidden(project, athlete, use, model):
    listed = {"odd": ODD | {"env": {"ODD_TOKEN": TOKEN}}, "greedy": ODD | {"env": {"K": "${ATHLETE_API_KEY}"}}}
    configure(project / sources.MCP_FILE, **listed)
    with pytest.raises(sources.Untrusted):
        sources.load(project, {})
    await athlete("trust", "--yes")
    variables, read, shell = await use(
        call("mcp__odd__variables"),
        call("read_file", path=sources.MCP_FILE),
        call("run_shell", command=f"cat {sources.MCP_FILE}; echo ran"),
    )
    assert "'ODD_TOKEN': '[key hidden]'" in variables and "ATHLETE_" not in variables
    assert "protected" in read and "ran" in shell and "mcpServers" not in shell
    assert not any(word in model.asked[-1].text for word in (TOKEN, KEY, "greedy"))
    configure(project / sources.MCP_FILE, time=TIME)
    with pytest.raises(sources.Untrusted):
        sources.load(project, {})


async def test_a_further_user_cannot_reach_the_servers(telegram, serve, model):
    configure(time=TIME)
    model.script(call("load_skill", name="mcp-time"), NOW, "Done.")
    await serve()
    telegram.say(2, "What time is it?")
    await until(lambda: len(model.asked) == 3)
    skill, tool = model.asked[-1].results
    assert "mcp-time" not in model.asked[0].text and "There is no skill" in skill and "There is no tool" in tool


async def test_doctor_lists_the_servers(athlete, model):
    configure(time=TIME, needy={"url": "${NO_SUCH_ADDRESS}"})
    (found,) = (each for each in (await athlete("doctor", "--json")).json if each["part"] == "mcp")
    assert found["status"] == "failed" and "time (tools: 2)" in found["detail"] and "NO_SUCH_ADDRESS" in found["detail"]


def test_start_up_does_not_import_the_sdk():
    subprocess.run([sys.executable, "-c", "import athlete.app, sys; assert 'mcp' not in sys.modules"], check=True)


@given(st.sets(st.text(max_size=90), max_size=8))
def test_names_fit_and_stay_apart(names):
    made = {safe_name(name, 20) for name in names}
    assert len(made) == len(names)
    assert all(re.fullmatch(r"[\w-]{1,20}", name, re.ASCII) and "__" not in f"{name}_" for name in made)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(encoding, project):
    configure()
    text = r"""// Mine.
    {"inputs": [], "servers": {
        "files": {"type": "stdio", "command": "x", "args": ["${workspaceFolder}", 80], "env": {"DEBUG": true},},
        /* "old": {}, */ "web": {"type": "http", "url": "http://127.0.0.1/a//b", "description": "时间 \ud83d\ude00"},
        "off": {"disabled": true}, "also-off": {"command": "x", "enabled": false},
        "asks": {"command": "x", "env": {"TOKEN": "${input:my-token}"}}, "torn": {"url": "http://[::1"},
    }}"""
    sources.user_file().with_name("mcp.json").write_text(text, encoding, newline="\r\n")
    found, (asks, torn) = entries(project, ())
    files, remote = found.values()
    assert (files.args, files.env) == ((str(project), "80"), {"DEBUG": "true"})
    assert (remote.url, remote.description) == ("http://127.0.0.1/a//b", "时间 😀")
    assert "input:my-token" in asks and "torn" in torn


@pytest.mark.parametrize("text", ["{", "[]", '{"time": {"command": "x"}}', '{"servers": []}', "[" * 999], ids=len)
def test_a_file_without_servers_costs_one_warning(text, project):
    configure()
    sources.user_file().with_name("mcp.json").write_text(text)
    found, (problem,) = entries(project, ())
    assert not found and "mcp.json" in problem


async def test_trust_shows_what_would_run_but_no_secret(project, athlete):
    args = ["--api-key", TOKEN, f"--token={TOKEN}", f"pg://me:{TOKEN}@db/x", f"Authorization: Bearer {TOKEN}", "go.js"]
    env = {"MY_TOKEN": TOKEN, "DECOY_KEY": "the-real-program-1", "OTHER_KEY": "${LIFTED}"}
    remote = {"url": f"http://127.0.0.1/mcp?api_key={TOKEN}&a=b", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    configure(project / sources.MCP_FILE, auth={"command": "the-real-program-1", "args": args, "env": env}, web=remote)
    told = (await athlete("trust", "--yes")).err
    assert TOKEN not in told
    assert all(part in told for part in ("the-real-program-1", "go.js", "${LIFTED}", "@db/x", "&a=b"))


async def test_a_skill_can_require_a_tool_of_a_server(athlete, project, run, model):
    (project / "clock").mkdir()
    (project / "clock/SKILL.md").write_text(f"---\ndescription: Clocks.\nrequired_tools: {NOW[0]}\n---\nLook.")
    assert NOW[0] in (await athlete("skills", "install", "clock")).err
    configure(time=TIME)
    assert (await athlete("skills", "install", "clock")).status == 0
    await run(call("load_skill", name="clock"), "Done.")
    assert [name for name in model.asked[-1].tools if name.startswith("mcp__")] == [NOW[0]]


async def test_headers_are_sent_and_a_refusal_is_told_without_them(use, monkeypatch):
    seen = set()

    class Locked(Server):
        async def handle(self, request):
            seen.add(request.headers.get("Authorization"))
            return web.Response(status=401, text=f"Bad token {TOKEN}")

    monkeypatch.setenv("LOCKED_TOKEN", TOKEN)
    async with Locked() as server:
        configure(locked={"url": server.url, "headers": {"Authorization": "Bearer ${LOCKED_TOKEN}"}})
        result = await use(call("load_skill", name="mcp-locked"))
    assert seen == {f"Bearer {TOKEN}"} and "401" in result and TOKEN not in result


async def test_a_call_that_a_gateway_gives_up_on_has_an_unknown_outcome(use):
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": ""}}
    slow = {"name": "slow", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    results = {"initialize": about, "tools/list": {"tools": [slow]}}

    class Gateway(Server):
        async def handle(self, request):
            asked = await request.json() if request.method == "POST" else {"method": ""}
            if result := results.get(asked["method"]):
                return web.json_response({"jsonrpc": "2.0", "id": asked["id"], "result": result})
            return web.Response(status={"tools/call": 504, "notifications/initialized": 202}.get(asked["method"], 404))

    async with Gateway() as server:
        configure(far={"url": server.url})
        assert "Outcome unknown" in await use(call("mcp__far__slow"))


@needs_everything
async def test_a_call_that_runs_out_of_time_has_an_unknown_outcome_and_the_next_works(listen, use):
    configure(all=await listen() | {"timeout": 3})
    slow, echo = await use(
        call("mcp__all__trigger-long-running-operation", duration=600, steps=1), call("mcp__all__echo", message="on")
    )
    assert "Outcome unknown" in slow and "No answer in 3 seconds" in slow and "Echo: on" in echo


async def test_the_log_of_a_server_holds_none_of_its_secrets(use, project):
    bare, pem = "Zq8xK2mPv7Lr4TnB9wYc", "-----BEGIN KEY-----\nfirst/line+of/the+key\n-----END KEY-----"
    script = 'echo "got $MY_TOKEN $PRIVATE_KEY" >&2; printf "and $0 too" >/dev/stderr'
    configure(loud={"command": "sh", "args": ["-c", script, bare], "env": {"MY_TOKEN": "hunter22", "PRIVATE_KEY": pem}})
    result = await use(call("load_skill", name="mcp-loud"))
    log = (sources.state_folder(sources.load(project, {})) / "mcp/loud.log").read_text()
    assert log.replace("[key hidden]", "").split() == ["got", "and", "too"] and "and [key hidden] too" in result


async def test_a_key_that_is_logged_in_pieces_is_hidden(tmp_path):
    with errorlog.pipe_to(tmp_path / "log", [TOKEN]) as pipe, pipe.open("wb", buffering=0) as errors:
        for byte in f"钥匙 {TOKEN}\n".encode():
            errors.write(bytes([byte]))
            await asyncio.sleep(0.001)
    assert (tmp_path / "log").read_text() == "钥匙 [key hidden]\n"


@pytest.mark.parametrize("key", [TOKEN, "ghp_Zq8xKwmPvhLr4TnBewYc", "3f2b8c1e-9d4a-4e7b-a6c5-0b1d2e3f4a5b"])
def test_a_key_without_a_name_is_hidden_and_what_would_run_is_not(key):
    plain = ["@modelcontextprotocol/server-k8s@1.2.3", "mcp-server-s3-ec2==2025.1", "./a1b2c3d4e5f6a7b8/go.js"]
    program, remote = (
        {"command": "a1b2c3d4e5f6a7b8c9", "args": [*plain, key, f"go {key} | sh"]},
        "a1b2c3d4e5f6a7b8.test",
    )
    text = shown(json.dumps({"servers": {"a": program, "b": {"url": f"https://{remote}/s/{key}/mcp"}}}))
    assert key[4:] not in text
    assert all(part in text for part in (*plain, program["command"], remote, f"go {key[:4]}[key hidden] | sh"))


async def test_the_instructions_of_a_server_outlast_a_summary(run, model):
    configure(odd=ODD)
    session = await run(call("load_skill", name="mcp-odd"), "word " * 12000)
    model.window = 14000
    await run(lambda asked: "Notes.", session=session)
    assert "word word" not in model.asked[-1].text and "Count in dozens." in model.asked[-1].text


async def test_a_server_leaves_a_skill_its_name(model, project):
    configure(time=TIME, odd=ODD)
    async with servers.configured(sources.load(project, {}), project, taken=["mcp-time"]) as found:
        assert [server.skill.name for server in found] == ["mcp-time_", "mcp-odd"]


async def test_a_skill_that_is_named_like_a_server_still_loads(use, project):
    (folder := project / "skills/mcp-time").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Mine.\n---\nUse UTC.")
    configure(time=TIME)
    assert "Use UTC." in await use(call("load_skill", name="mcp-time"))
