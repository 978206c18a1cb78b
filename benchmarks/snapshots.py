"""What snapshots add to a call, and what undo and redo take, in workspaces of three shapes."""

import asyncio
import os
import subprocess
import time
from statistics import median

from athlete.workspace import snapshots, watching
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import restoring
from benchmarks import inputs
from benchmarks.bench import bench, header, row


def repository(folder):
    inputs.tree(folder, 50_000)
    subprocess.run("git init -q && git add -A", shell=True, cwd=folder, check=True)


def videos(folder):
    for number in range(1000):
        (folder / f"{number}.mp4").write_bytes(os.urandom(10_000) * 1000)


async def measure(make):
    async with bench() as b:
        make(b.project)
        workspace = Workspace(b.project, b.project.parent / "state", "bench")
        workspace.state.mkdir(exist_ok=True)
        store = snapshots.of(workspace)

        async def watched(work, only=None):
            begun = time.perf_counter()
            async with await watching.begin(workspace, "bench", "call", watching.Permissions(), only) as watch:
                begun += await asyncio.to_thread(timed, work)
            assert watch.change.edits
            return time.perf_counter() - begun, watch.change.edits

        def take_back(edits):
            plan = restoring.plan(store, {edit.path: edit for edit in edits}, (), "ask")
            restoring.carry_out(store, plan.steps.values())

        def write():
            (b.project / "note.txt").write_text(str(time.time()))

        files = sorted(file for file in b.project.rglob("*.*") if file.is_file() and ".git" not in file.parts)
        tool = median([(await watched(write, ["note.txt"]))[0] for _ in range(21)])
        first, *later = [(await watched(write))[0] for _ in range(12)]
        _, removed = await watched(lambda: [file.unlink() for file in files[:1000]])
        return tool, first, median(later), timed(lambda: take_back(removed))


def timed(work):
    begun = time.perf_counter()
    work()
    return time.perf_counter() - begun


async def main():
    header("Workspace", "A file tool", "The first command", "A later one", "Undo of up to 1,000 deletions")
    for name, make in {
        "100 files": lambda folder: inputs.tree(folder, 100),
        "a repository of 50,000 files": repository,
        "1,000 files of 10 MB": videos,
    }.items():
        row(name, *await measure(make))


if __name__ == "__main__":
    asyncio.run(main())
