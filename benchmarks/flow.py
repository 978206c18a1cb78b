"""A workflow of 1,000 model calls in a row, each reading the one before, on an instant model."""

import asyncio
import itertools
import time
from statistics import median

from benchmarks.bench import bench, header, row

STEPS = 1000


async def main():
    async with bench() as b:
        steps = [f'  - {{id: s{n}, prompt: "After {{{{ steps.s{n - 1}.output }}}}"}}\n' for n in range(1, STEPS)]
        (b.project / "long.flow.yaml").write_text("steps:\n  - {id: s0, prompt: Begin}\n" + "".join(steps))
        times = []
        b.model.script(lambda asked: times.append(time.perf_counter()) or "Fine.")
        whole = await b.command("flow", "run", "long.flow.yaml")
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        header("Steps", "Time")
        row("each of the first hundred", median(gaps[:100]))
        row("each of the last hundred", median(gaps[-100:]))
        row(f"all {len(times):,}, with start-up", whole)


if __name__ == "__main__":
    asyncio.run(main())
