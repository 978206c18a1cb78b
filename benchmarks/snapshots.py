"""What snapshots add to a call in a repository of 50,000 files: taking one, and comparing afterwards."""

import asyncio
import subprocess
import time
from statistics import median

from athlete.workspace import changes
from athlete.workspace.paths import Workspace
from benchmarks import inputs
from benchmarks.bench import bench, header, row


async def main():
    async with bench() as b:
        inputs.tree(b.project, 50_000)
        subprocess.run("git init -q && git add -A", shell=True, cwd=b.project, check=True)
        workspace = Workspace(b.project, b.project.parent / "state", "bench")

        async def call(number, only):
            begun = time.perf_counter()
            async with changes.watching(workspace, changes.Leave(), await changes.snapshot(workspace, only)) as change:
                (b.project / "d7/f700.py").write_text(f"{number} {only}")
            assert len(change.edits) == 1
            return time.perf_counter() - begun

        header("Call", "Added")
        row("a file tool", median([await call(n, ["d7/f700.py"]) for n in range(21)]))
        row("the first command", await call(0, None))
        row("a later command", median([await call(n, None) for n in range(1, 12)]))


if __name__ == "__main__":
    asyncio.run(main())
