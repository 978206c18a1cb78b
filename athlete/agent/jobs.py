"""Runs a session's background jobs. Their starts and ends are in the journal; this holds the processes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import structs

from athlete.agent import prompt
from athlete.errors import ToolError
from athlete.identity.policy import Rights
from athlete.journal.events import JobEnded, JobStarted
from athlete.settings.secrets import redact
from athlete.workspace import watching
from athlete.workspace.commands import processes
from athlete.workspace.commands.prewarm import Prewarmer
from athlete.workspace.paths import Workspace

LARGEST_LOG = 16 << 20
NEWS = 3000  # bytes of a job's last output that the model gets unasked
LOST = "was killed when Athlete stopped, before it finished"


class Jobs:
    """Starts, watches and stops one session's background commands, and keeps their output."""

    def __init__(
        self, workspace: Workspace, rights: Rights, owner: str, report: Callable[[JobEnded], Awaitable[None]]
    ) -> None:
        self.workspace, self._rights, self._owner, self._report = workspace, rights, owner, report
        self.running: dict[str, asyncio.Task[None]] = {}
        self.servers: set[str] = set()
        """Jobs that the web tools have talked to. Like declared servers, they hold up no task."""
        self.prewarmer = Prewarmer(workspace)
        self._pids: dict[str, int] = {}
        self._read: dict[str, int] = {}
        self._watches: dict[str, watching.Watch] = {}

    async def start(self, job: JobStarted, cwd: Path, seconds: float, permissions: watching.Permissions) -> JobStarted:
        """Return the job, with its snapshot, once the process is there. Raises if it cannot start."""
        watching.make_settings_folders(self.workspace)
        watch = self._watches[job.id] = await watching.begin(self.workspace, self._owner, f"job {job.id}", permissions)
        begun = asyncio.Event()
        task = self.running[job.id] = asyncio.create_task(self._run(job, cwd, seconds, watch, begun))
        task.add_done_callback(lambda _: begun.set())
        await begun.wait()
        if task.done():
            task.result()
        return structs.replace(job, snapshot=watch.before.name)

    async def stop(self, job: JobStarted, fate: str = "was stopped") -> JobEnded:
        """Kill a job if it still runs, and return the event for its end, with the files that it changed."""
        if task := self.running.pop(job.id, None):
            task.cancel()
            await asyncio.wait([task])
        watch = self._watches.pop(job.id, None)
        recovered = await watching.recover(self.workspace, f"job {job.id}", "" if watch else job.snapshot)
        change = watch.change if watch else recovered
        return JobEnded(job.id, fate, edits=change.edits, notices=change.notices)

    def forget(self, job_id: str) -> None:
        """Drop a job whose end is now in the journal."""
        self.running.pop(job_id, None)
        self._watches.pop(job_id, None)

    async def lost(self, job: JobStarted) -> JobEnded:
        """Return the end of a job that died with an earlier process."""
        ended = await self.stop(job, LOST)
        return structs.replace(ended, news=self._news(job, LOST))

    async def close(self) -> None:
        """Kill all jobs, and the sandbox that was kept ready."""
        tasks = list(self.running.values())
        self.running = {}
        for task in tasks:
            task.cancel()
        await self.prewarmer.close()
        await asyncio.gather(*tasks, return_exceptions=True)

    def unread(self, job_id: str) -> str:
        """Return the output since the last look."""
        with contextlib.suppress(FileNotFoundError), self.log(job_id).open("rb") as log:
            log.seek(self._read.get(job_id, 0))
            data = log.read()
            self._read[job_id] = log.tell()
            return data.decode(errors="replace")
        return ""

    def log(self, job_id: str) -> Path:
        """Return the file that holds a job's output."""
        return self.workspace.results / f"job-{job_id}.log"

    def serves(self, port: int) -> bool:
        """Return whether one of the jobs listens on this port, which makes it a server."""
        owners = {job_id for job_id, pid in list(self._pids.items()) if port in processes.listening(pid)}
        self.servers |= owners
        return bool(owners)

    async def _run(
        self, job: JobStarted, cwd: Path, seconds: float, watch: watching.Watch, begun: asyncio.Event
    ) -> None:
        def started(pid: int) -> None:
            self._pids[job.id] = pid
            begun.set()

        def write(data: bytes) -> None:
            with contextlib.suppress(OSError):
                if log.tell() > LARGEST_LOG:
                    log.truncate(0)
                    log.seek(0)
                    self._read[job.id] = 0
                    data = b"[earlier output was dropped]\n" + data
                log.write(data)

        try:
            async with watch:
                self.workspace.results.mkdir(parents=True, exist_ok=True)
                with self.log(job.id).open("wb", buffering=0) as log:
                    ran = await watch.run(job.command, seconds, cwd, started, write)
            passed = job.command if ran.status == 0 else ""
            fate = f"was killed, as {ran.cause}" if ran.status is None else f"ended with exit status {ran.status}"
        except (ToolError, OSError) as error:
            if not begun.is_set():
                self.forget(job.id)
                raise
            fate, passed = f"could not run: {error}", ""
        finally:
            self._pids.pop(job.id, None)
        news = self._news(job, fate) + prompt.side_effects_note(watch, self._rights)
        await self._report(JobEnded(job.id, fate, news, watch.change.edits, passed, watch.change.notices))

    def _news(self, job: JobStarted, fate: str) -> str:
        last = ""
        with contextlib.suppress(OSError), self.log(job.id).open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - NEWS))
            last = log.read().decode(errors="replace")
        return redact(f"Job {job.id} (`{job.command}`) {fate}. Its last output:\n{last}")
