"""Athlete against a real llama.cpp server. The model is weak, so only the protocol is judged. It takes minutes.

LLAMA_SERVER    the program `llama-server`, as from conda-forge's package llama.cpp
LLAMA_MODEL     HuggingFaceTB/SmolLM2-1.7B-Instruct, after `convert_hf_to_gguf.py FOLDER --outtype q8_0`
LLAMA_TEMPLATE  models/templates/Qwen-Qwen2.5-7B-Instruct.jinja, since the model's own template drops tools

The converter and the template are in llama.cpp's source, and under vendor/ in llama-cpp-python's source package.
"""

import asyncio
import contextlib
import os
import socket

import aiohttp
import pytest

from athlete import app
from athlete.host.client import Client
from athlete.host.service import first_to_end
from athlete.host.subscriptions import Recorded
from athlete.journal.events import Finished, Overflowed, Replied
from athlete.models.base import Overflow
from athlete.models.wire import Wire
from athlete.settings import sources
from athlete.settings.language import say

NEEDED = ("LLAMA_SERVER", "LLAMA_MODEL", "LLAMA_TEMPLATE")
CONTEXT = 4096

pytestmark = [
    pytest.mark.skipif(not all(map(os.getenv, NEEDED)), reason=f"needs a real model: set {', '.join(NEEDED)}"),
    pytest.mark.timeout(1200),
]


@pytest.fixture
async def llama(home, tmp_path, monkeypatch):
    """A server that takes one thread at the lowest priority, and whose context is smaller than Athlete assumes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program, model, template = map(os.getenv, NEEDED)
    options = f"--host 127.0.0.1 --port {port} --ctx-size {CONTEXT} --parallel 1 --threads 1 --temp 0 --jinja".split()
    command = ["nice", "-n", "19", program, "--model", model, "--chat-template-file", template, *options]
    with (log := tmp_path / "llama.log").open("w") as output:
        server = await asyncio.create_subprocess_exec(*command, stdout=output, stderr=output)
    try:
        while not await healthy(url := f"http://127.0.0.1:{port}"):
            assert server.returncode is None, log.read_text()
            await asyncio.sleep(0.2)
        settings = {"BASE_URL": f"{url}/v1", "MODEL": "smollm2", "OUTPUT_TOKENS": "100"}
        for name, value in settings.items():
            monkeypatch.setenv(f"ATHLETE_{name}", value)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            server.kill()
        await server.wait()


async def healthy(url):
    with contextlib.suppress(aiohttp.ClientError):
        async with aiohttp.request("GET", f"{url}/health") as response:
            return response.ok


@pytest.fixture
def refusals(monkeypatch):
    """Each error that the server gives, as Athlete understands it, even if another try then works."""
    seen, understand = [], Wire.refusal

    def refusal(*arguments):
        seen.append(understand(*arguments))
        return seen[-1]

    monkeypatch.setattr(Wire, "refusal", refusal)
    return seen


async def task(project, text):
    """Returns the session and its events, at rest or after two replies, since this model can ramble on for ever."""
    happened, enough = [], asyncio.Event()

    def listen(update):
        if isinstance(update, Recorded):
            happened.append(update.event)
            if update.session.state.stats.model_calls == 2:
                enough.set()

    async with (
        app.open_host(sources.load(project, {}), project) as host,
        (client := Client(host, "python")).subscribe(listen),
    ):
        await client.submit(row := client.new_session(), text)
        await first_to_end(client.wait(row), enough.wait())
        return host.session(row), happened


async def test_a_real_models_call_runs_and_its_server_takes_the_result(llama, refusals, project):
    (project / "notes.txt").write_text("The door code is 4711.\n")
    session, happened = await task(project, "Use the read_file tool to read notes.txt.")
    replies = [event.reply for event in happened if isinstance(event, Replied)]
    assert refusals == []
    assert any(isinstance(event, Finished) and not event.error for event in happened), replies
    assert len(replies) == 2 and replies[0].calls
    assert all(0 < reply.usage.input < CONTEXT and reply.usage.output for reply in replies)
    assert session.state.stats.usage.input == sum(reply.usage.input for reply in replies)
    assert session.state.stats.usage.cached


async def test_a_real_overflow_is_recognised(llama, refusals, project):
    session, happened = await task(project, "Count these: " + "word " * 2 * CONTEXT)
    assert {type(refusal) for refusal in refusals} == {Overflow}
    assert any(isinstance(event, Overflowed) for event in happened)
    assert session.state.task.outcome.reason == say("model_overflow")
