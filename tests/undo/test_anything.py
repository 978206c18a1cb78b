"""Random commands, user edits, overlapping sessions and crashes: undo destroys nothing, and redo reverses it."""

import asyncio
import contextlib
import random
import shlex
import subprocess

import pytest

from athlete import app
from athlete.agent import undo
from athlete.errors import Declined
from athlete.host.client import Client
from athlete.host.sessions import latest_change
from athlete.identity.conversations import new_local_session
from athlete.settings import sources
from athlete.store.change_index import Scope
from athlete.workspace import watching
from tests.plans.script import opening
from tests.standins.server import until
from tests.undo.trees import command, history, sh, signed, tree

NAMES = ["a", "b", "d", "d/a", "d/e", "d/e/长", "node_modules", "node_modules/m", ".env.local", "big", "$'\\xb1\\xa8'"]
MOVES = [
    "echo {text} > {one}",
    "echo {text} >> {one}",
    "mkdir -p {one}",
    "rm -rf {one}",
    "mv {one} {two}",
    "mv {one} {two} && ln -sr {two} {one}",
    "cp -a {one} {two}",
    "ln -s {two} {one}",
    "ln {one} {two}",
    "chmod {mode} {one}",
    "touch -hd 2001-01-01 {one}",
    "git add -A; git commit -m {text}",
    "git checkout -B branch{digit}",
    "git branch -D branch{digit}",
    "git reset --hard HEAD~1",
    "git stash -u",
    "git stash clear; git reflog expire --expire=now --all; git gc --prune=now",
    "git clean -fdx",
]


def some_moves(chance):
    def move():
        one, two = chance.sample(NAMES, 2)
        mode = chance.choice([700, 750, 755])
        return chance.choice(MOVES).format(one=one, two=two, mode=mode, text=chance.random(), digit=chance.randrange(2))

    return "{ " + "; ".join(move() for _ in range(chance.randint(1, 4))) + "; } >/dev/null 2>&1"


def picture(project):
    return tree(project), history(project)


class World:
    def __init__(self, host, project, chance):
        self.host, self.project, self.chance = host, project, chance

    async def begin(self, line):
        row = new_local_session(self.project)
        await Client(self.host, "terminal").submit(row, shlex.quote(line))
        return row

    async def finish(self, row):
        session = await self.host.run_until_idle(row)
        assert session.row.status in ("done", "not_done"), session.state.task.outcome

    async def task(self):
        await self.finish(await self.begin(some_moves(self.chance)))

    async def user(self):
        line = signed(some_moves(self.chance))
        await asyncio.to_thread(subprocess.run, ["bash", "-c", line], cwd=self.project)

    async def pausing(self):
        row = await self.begin(
            f"{some_moves(self.chance)}; touch $TMPDIR/ran; until [ -e $TMPDIR/go ]; do sleep 0.01; done"
        )
        await until(((temp := self.host.workspace(row).temp) / "ran").exists)
        return row, temp / "go"

    async def overlap(self):
        row, go = await self.pausing()
        await self.chance.choice([self.task, self.user])()
        go.touch()
        await self.finish(row)

    async def crash(self):
        row, _ = await self.pausing()
        with pytest.MonkeyPatch.context() as dead:  # a process that dies does nothing on its way out
            dead.setattr(watching.Watch, "_end", lambda watch, stopped: (watch._leases.release(), watch._entry.close()))
            await self.host._runners.cancel()
        await self.user()
        await self.finish(row)

    async def take_back(self, redo, choice):
        """False if there was nothing to take back, or the user was asked."""
        if session := await latest_change.latest(
            self.host.store, self.host.session, Scope(str(self.project)), redo=redo
        ):
            with contextlib.suppress(Declined):
                await (undo.redo if redo else undo.undo)(session, choice)
                return True
        return False


@pytest.fixture
def world(model, project, few_copies):
    @contextlib.asynccontextmanager
    async def world(seed):
        sh(project, "git init -qb main; mkdir -p d/e; echo 1 > a; echo 2 > d/a; printf 'big\\n0' > .gitignore")
        sh(project, "git add -A; git commit -qm first; git branch branch0; head -c 3M /dev/urandom | tee big > 0")
        model.script(lambda asked: "Done." if asked.step else command(shlex.split(opening(asked).split("\n")[0])[0]))
        async with app.open_host(sources.load(project, {}), project) as host:
            yield World(host, project, random.Random(seed))

    return world


@pytest.mark.slow
@pytest.mark.sandbox
@pytest.mark.parametrize("seed", range(12))
async def test_whatever_happened_redo_gives_back_all_that_undo_took(world, project, seed):
    async with world(seed) as w:
        for _ in range(6):
            for _ in range(w.chance.randint(1, 3)):
                await w.chance.choice([w.task, w.task, w.user, w.overlap, w.crash])()
            before = picture(project)
            if await w.take_back(False, w.chance.choice(["ask", "keep", "force", "force"])):
                assert await w.take_back(True, "ask")
            assert picture(project) == before


@pytest.mark.slow
@pytest.mark.sandbox
@pytest.mark.parametrize("seed", range(12))
async def test_left_alone_tasks_are_undone_one_by_one_without_a_question(world, project, seed):
    async with world(seed) as w:
        pictures = [picture(project)]
        for _ in range(6):
            await w.task()
            pictures.append(picture(project))
        while await w.take_back(False, "ask"):
            assert picture(project) in pictures
        assert picture(project) == pictures[0]
        while await w.take_back(True, "ask"):
            assert picture(project) in pictures
        assert picture(project) == pictures[-1]
