import contextlib
import os
import secrets
import subprocess

import pytest

from athlete import app
from athlete.host.channel import Channel, Inbound, Limits
from athlete.settings import sources
from tests.conftest import working
from tests.undo.trees import command


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.sandbox(name)) for name in ("bubblewrap", "landlock")])
def shell(request, run, monkeypatch):
    """Do a task of one command, in each sandbox."""
    monkeypatch.setenv("ATHLETE_SANDBOX", request.param)
    return lambda line: run(command(line), "Done.")


@pytest.fixture
def state(project):
    return sources.state_folder(sources.load(project, {}))


@pytest.fixture
def few_copies(monkeypatch):
    """Room for 16 MB of copies, of which a file can take 4."""
    monkeypatch.setattr("athlete.workspace.snapshots.manifests.MOST_COPIED", 16 << 20)


@pytest.fixture
def small_disk(project, tmp_path, monkeypatch):
    """The state folder on a disk of its own, of 40 MB."""
    (disk := tmp_path.resolve() / "disk").mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", disk]).returncode:
        pytest.skip("mounting a small disk takes root")
    monkeypatch.setenv("ATHLETE_HOME", str(disk))
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


class Room(Channel):
    name, limits = "room", Limits(text=None, file_in=1 << 20, file_out=0)

    def __init__(self):
        self.allowed, self.sent = ["1", "2"], []

    async def send(self, chat, message, key):
        self.sent.append(f"{message.markdown}\n{message.receipt}".strip())

    async def fetch(self, attachment, to):
        to.write_text(attachment.handle)

    async def say(self, text, user="1", **fields):
        """Returns the last thing that the chat was told."""
        await self.host.submit(self, Inbound(secrets.token_hex(), user, text, **fields))
        await self.host.run_until_idle(await self.host.store.current_session(self.name, user))
        return self.sent[-1]


@pytest.fixture
def chatting(model, project):
    @contextlib.asynccontextmanager
    async def chatting():
        room = Room()
        async with app.open_host(sources.load(project, {}), project, [room]) as room.host, working(room.host):
            yield room

    return chatting
