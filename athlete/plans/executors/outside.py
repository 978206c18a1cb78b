"""An outside agent's CLI as a step's executor. It runs as a command, so it gets the journal, sandbox and gate."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
from pathlib import Path

import msgspec

from athlete.agent.session import Executor
from athlete.journal.events import CallRequested, Ended, StepAnswered
from athlete.journal.state import State
from athlete.models.base import Result, Said
from athlete.plans.executors.steps import SHELL
from athlete.plans.workers import Worker
from athlete.settings import secrets
from athlete.workspace.paths import save

HOURS = 2


class OutsideAgent(Executor):
    """Runs another agent's program on the step, again after each objection, and answers with its output."""

    def __init__(self, worker: Worker, home: Path) -> None:
        """`home` is a folder of its own inside the sandbox, which gets only its logins and variables."""
        self.worker, self.home = worker, home

    async def next_event(self, state: State) -> CallRequested | StepAnswered | Ended:
        messages, result = state.history.messages, state.task.last_result
        if result and isinstance(messages[-1], Result):
            self._take_logins_back()
            return Ended("failed", reason=result.text[-1500:]) if result.failed else StepAnswered(result.text)
        # It remembers nothing between runs, so each one gets the step and all that was said since.
        prompt = "\n\n".join(message.text for message in messages if isinstance(message, Said))
        words = shlex.join(word.replace("{prompt}", prompt) for word in self.worker.command)
        await self._clear()  # an earlier run may have left links in it
        arguments = {
            "command": f". {shlex.quote(str(self._prepare_home()))} && {words}",
            "timeout_ms": HOURS * 3_600_000,
        }
        return CallRequested.of(SHELL, arguments)

    async def aclose(self) -> None:
        self._take_logins_back()  # it may have been stopped midway
        await self._clear()

    async def _clear(self) -> None:
        await asyncio.to_thread(shutil.rmtree, self.home, ignore_errors=True)

    def _prepare_home(self) -> Path:
        """Fill the agent's home, and return the file of its variables, which must stay out of the journal."""
        self.home.mkdir(parents=True)
        for login in self.worker.logins:
            with contextlib.suppress(FileNotFoundError):
                save(self.home / login, (Path.home() / login).read_bytes())
        given = {name: os.environ[name] for name in self.worker.env if name in os.environ}
        secrets.guard(*(value for name, value in given.items() if re.search("KEY|TOKEN|SECRET", name)))
        lines = [f"export {name}={shlex.quote(value)}\n" for name, value in (given | {"HOME": str(self.home)}).items()]
        save(self.home / "variables", "".join(lines).encode())
        return self.home / "variables"

    def _take_logins_back(self) -> None:
        """Copy renewed logins back to the user's home.

        A login that was renewed voids the old one, and the user would be signed out.
        """
        for login in self.worker.logins:
            copy, original = self.home / login, Path.home() / login
            with contextlib.suppress(OSError, ValueError):
                renewed = copy.resolve() == copy and copy.is_file() and copy.stat().st_mtime > original.stat().st_mtime
                if renewed and (data := copy.read_bytes()) != original.read_bytes() and msgspec.json.decode(data):
                    save(original, data)


def installation(worker: Worker) -> tuple[Path, ...]:
    """Return what the sandbox must show of its program.

    On PATH there is often just a link, and npm's need their libraries.
    """
    if not (found := _program(worker)):
        return ()
    real = Path(found).resolve()
    return (next((folder for folder in reversed(real.parents) if folder.name == "node_modules"), real),)


def _program(worker: Worker) -> str | None:
    """Return the absolute path of a worker's program.

    A relative path leads into the worktree, where a link could point anywhere.
    """
    found = shutil.which(next((word for word in worker.command if word != "env" and "=" not in word), ""))
    return found if found and os.path.isabs(found) else None


def readiness(worker: Worker) -> tuple[bool, bool]:
    """Return whether it is installed, and whether it has a login or a key."""
    needs_none = not worker.env and not worker.logins
    usable = any(not switch or os.environ.get(switch) == "true" for switch in credentials(worker))
    return bool(_program(worker)), needs_none or usable


def credentials(worker: Worker) -> list[str]:
    """Return, for each key or login that is there, the variable that switches it on; empty if it needs none."""
    keys = [name for name in worker.env if re.search("KEY|TOKEN", name) and os.environ.get(name)]
    logins = [file for file in worker.logins if (Path.home() / file).exists()]
    return [dict(worker.switches).get(each, "") for each in (*keys, *logins)]
