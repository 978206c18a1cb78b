"""Every chat command and every command of the CLI, in a small and a large home. Arguments pick rows by name."""

import asyncio
import contextlib
import io
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import click
import msgspec
from msgspec import structs

from athlete import app
from athlete.fronts.cli.root import athlete
from athlete.host.client import Client
from athlete.host.commands.slash import COMMANDS
from athlete.identity.conversations import new_local_session
from athlete.identity.users import OWNER
from athlete.settings import sources
from athlete.store.memory_index import Passage
from athlete.store.schedules import live
from athlete.store.schema import sessions
from benchmarks import inputs
from benchmarks.bench import ATHLETE, header, row
from benchmarks.holds import Watch, aside, longest, watched_bench
from tests.standins.model import KEY, call
from tests.standins.postgres import Postgres, unavailable
from tests.standins.telegram import Telegram
from tests.standins.weixin import Weixin

SIZES = {"events": (100, 100_000), "files": (100, 50_000), "sessions": (2, 10_000), "steps": (2, 100)}


@dataclass
class Case:
    line: str
    before: tuple = ()
    """The model's moves in a task that the long session does first, untimed."""
    request: str = "Go on."
    moves: tuple = ()
    ready: str = ""
    """A service is timed until it prints this."""
    on_postgres: bool = False


STEP = {"id": "a", "text": "Look"}
ASK = (call("run_shell", command="true", outside=True),)
EDIT = (call("run_shell", command="for file in d*/f*0.py; do echo >> $file; done"),)  # a tenth of the files
SCHEDULE = (call("set_timezone", name="UTC"), call("schedule", prompt="Look.", cron="0 8 1 1 *"))

CHAT = [
    Case("/session"),  # the first, which has to open the session
    *map(Case, ["/todos", "/tasks", "/background", "/stats", "/team", "/worktrees", "/inbox"]),
    *map(Case, ["/memory", "/config", "/help", "/flow sample"]),
    Case("/schedules", SCHEDULE),
    Case("/approve", (call("run_shell", command="true"), *ASK)),  # so that the first snapshot is not timed
    Case("/reject", ASK),
    Case("/stop", ASK),
    Case("/undo", EDIT),
    Case("/redo"),
    Case(
        "/execute",
        (call("todo_write", items=[STEP]),),
        "/plan Look.",
        moves=(call("todo_write", items=[STEP | {"status": "completed"}]),),
    ),
    Case("/plan Look.", moves=(call("todo_write", items=[STEP]),)),
    Case("/new"),
]
CLI = [
    *map(Case, ["version", "help", "sessions", "status {id}", "trace {id}", "resume {id} Again."]),
    Case("answer {id} North.", (call("ask_user", question="Where?"),)),
    Case("approve {id}", ASK),
    Case("reject {id}", ASK),
    Case("checkpoint start --session {id}"),
    Case("changes {id}", EDIT),
    *map(Case, ["diff --session {id}", "export {id} --out ../out", "undo {id}", "redo {id}", "prune"]),
    Case("rewind start --session {id}", EDIT),
    Case("schedules", SCHEDULE),
    Case("schedules cancel {schedule}", SCHEDULE),
    *map(Case, ["memory list", "memory add Tea.", "memory edit 1 Coffee.", "memory forget 1"]),
    *map(Case, ["run Hello.", "flow list", "flow validate sample", "flow run sample", "flow new fresh"]),
    *map(Case, ["skills list", "skills show sample", "skills pack sample --out ../sample.zip"]),
    *map(Case, ["skills install ../other", "skills update", "skills remove other"]),
    *map(Case, ["init --no-input", "trust --yes", "config show", "config path", "config get model"]),
    *map(Case, ["config set parallel 8", "auth login", "auth update", "auth status", "auth clear", "demo"]),
    Case("weixin login"),
    Case("weixin serve", ready="started as"),
    Case("telegram serve", ready="started as"),
    Case("serve", ready="started as"),
    Case("dashboard", ready="dashboard-"),
    *map(Case, ["doctor", "weixin logout", "store backup ../backup.db"]),
    Case("store copy", on_postgres=True),
    Case("worker", ready="working for", on_postgres=True),
    *map(Case, ["archive {id}", "delete {id} --yes"]),
]


def names_in(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield prefix + name
        if isinstance(command, click.Group):
            yield from names_in(command, f"{prefix}{name} ")


NAMES = {*names_in(athlete), *(f"/{command.names[0]}" for command in COMMANDS)}


def name_of(case):
    return max((name for name in NAMES if f"{case.line} ".startswith(f"{name} ")), key=len)


class Home:
    """A workspace and a store, with one long session."""

    def __init__(self, b):
        self.b, self.row = b, new_local_session(b.project)

    def host(self):
        return app.open_host(sources.load(self.b.project, {}), self.b.project)

    async def fill(self, size):
        inputs.tree(self.b.project, size["files"])
        inputs.skill(self.b.project / ".agents/skills/sample", size["steps"])
        inputs.skill(self.b.project.parent / "other", size["steps"])
        rows = [structs.asdict(new_local_session(self.b.project)) for _ in range(size["sessions"])]
        async with self.host() as host:
            await host.store.run(lambda db: db.execute(sessions.insert(), rows))
            await host.store.write_passages([Passage(OWNER.id, "fact", f"Fact {n}.") for n in range(size["steps"])])
            await host.store.run(lambda db: db.execute(sessions.insert(), structs.asdict(self.row)))
            await host.store.append(self.row, 0, list(map(msgspec.json.encode, inputs.journal(size["events"]))))

    async def say(self, host, text, moves):
        self.b.model.asked.clear()
        self.b.model.setbacks[:] = moves
        await Client(host, "terminal").submit(self.row, text)
        session = await host.run_until_idle(self.row)
        assert not self.b.model.setbacks, (text, session.state.task.outcome)

    async def chat(self, host, case):
        if case.before:
            await self.say(host, case.request, case.before)
        async with Watch() as watch:
            watch.begin()
            await asyncio.sleep(0)
            await self.say(host, case.line, case.moves)
            watch.end()
        return watch.spans[-1]

    async def command(self, case, database):
        async with self.host() as host:
            if case.before:
                await self.say(host, case.request, case.before)
            schedule = next((each.id for each in await live(host.store, None)), "")
        words = case.line.format(id=self.row.id, schedule=schedule).split()
        variables = os.environ | ({"ATHLETE_DATABASE_URL": database} if case.on_postgres else {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        begun = time.perf_counter()
        with subprocess.Popen([ATHLETE, *words], cwd=self.b.project, env=variables, text=True, **pipes) as process:
            if case.ready and any(case.ready in line for line in process.stdout):
                seconds = time.perf_counter() - begun
                process.terminate()
                return seconds
            printed, _ = process.communicate(KEY)
        assert not process.returncode, (words, printed[-500:])
        return time.perf_counter() - begun


async def measure(size, chat, cli):
    async with watched_bench() as b, contextlib.AsyncExitStack() as stack:
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"  # never the developer's own
        for service in (Telegram(), Weixin()):
            os.environ.update(stack.enter_context(aside(service)).environment())
        needed = any(case.on_postgres for case in cli)
        database = needed and stack.enter_context(stack.enter_context(Postgres()).database())
        await (home := Home(b)).fill(size)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            async with home.host() as host:
                spans = [await home.chat(host, case) for case in chat]
            return spans, [await home.command(case, database) for case in cli]


async def main(names):
    assert not (missing := NAMES - set(map(name_of, CHAT + CLI))), f"no case for {missing}"
    assert not (unknown := names - NAMES - {name.split()[0] for name in NAMES} - {"chat", "cli"}), unknown

    def picked(kind, cases):
        return [case for case in cases if not names or names & {kind, name_of(case), case.line.split()[0]}]

    chat, cli = picked("chat", CHAT), picked("cli", CLI)
    if reason := unavailable():
        cli = [case for case in cli if not case.on_postgres]
        print(f"Without the commands that need Postgres: {reason}.\n")
    small, large = [await measure({what: pair[n] for what, pair in SIZES.items()}, chat, cli) for n in (0, 1)]
    print(", ".join(f"{few:,} and {many:,} {what}" for what, (few, many) in SIZES.items()) + "\n")
    header("Chat command", "Small", "Large", "Longest hold", "Longest delay")
    for case, *spans in zip(chat, small[0], large[0], strict=True):
        row(f"`{name_of(case)}`", *(span.seconds for span in spans), *longest(spans))
    print()
    header("Command, with start-up", "Small", "Large")
    for case, *times in zip(cli, small[1], large[1], strict=True):
        row(f"`athlete {name_of(case)}`", *times)


if __name__ == "__main__":
    asyncio.run(main(set(sys.argv[1:])))
