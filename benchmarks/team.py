"""Eight independent steps on a 1 s model, from the plan to the last merge: in turn, and side by side."""

import asyncio
import os
import time

from benchmarks import inputs
from benchmarks.bench import bench, header, row
from tests.plans.script import cast, of_lead, plan, step


async def main():
    header("Workers at once", "Time", "Calls of the lead meanwhile")
    for parallel in (1, 8):
        async with bench() as b:
            os.environ["ATHLETE_PARALLEL"] = str(parallel)
            inputs.tree(b.project, 100)
            script, marks = cast([plan(*(step(f"s{n}") for n in range(8))), "Done."]), []

            async def slowly(asked, script=script, marks=marks):
                marks.append(time.perf_counter())
                await asyncio.sleep(1)
                return script(asked)

            session, _ = await b.task(slowly)
            assert (session.row.status, len(session.state.task.changed)) == ("done", 8)
            row(parallel, marks[-1] - marks[0] - 1, len(of_lead(b.model)) - 2)


if __name__ == "__main__":
    asyncio.run(main())
