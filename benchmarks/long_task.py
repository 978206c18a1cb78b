"""One task of 2,000 steps in a context of 16,000 tokens: whether a late step costs more than an early one."""

import asyncio
import gc
import os
import sys
import time
from array import array
from collections import Counter
from dataclasses import dataclass, field
from statistics import mean, median

import psutil

from benchmarks.bench import bench, client_in, header, row
from tests.standins.model import Model, call

STEPS, SPAN, WINDOW = 2000, 100, 16_000
REQUEST, LINES = "Work through ledger.txt, and keep notes.", 20


@dataclass
class Worker:
    """The model's side. It counts the steps itself, since the history that it is shown gets shortened."""

    model: Model
    clock: array = field(default_factory=lambda: array("d"))
    """When each step began. A list of floats would itself show as growth."""
    processor: array = field(default_factory=lambda: array("d"))
    memory: dict = field(default_factory=dict)
    largest: int = 0

    def move(self, asked):
        self.model.asked.clear()
        self.largest = max(self.largest, asked.tokens)
        if not asked.tools:
            return f"The ledger is done up to step {len(self.clock)}. " * 40
        assert REQUEST in asked.text
        if (step := len(self.clock)) % SPAN == 0:
            gc.collect()
            self.memory[step] = psutil.Process().memory_info().rss, sys.getallocatedblocks()
        self.clock.append(time.perf_counter())
        self.processor.append(time.process_time())
        if step == STEPS:
            return "The ledger is done."
        if step % 10 == 9:
            return call("run_shell", command=f"seq {step} {step + 200}")
        if step % 5 == 4:
            return call("write_file", path="notes.txt", content=f"Checked up to step {step}.\n" * 10)
        return call("read_file", path="ledger.txt", start_line=step + 1, end_line=step + LINES)

    def figures(self, start):
        """Of the span of steps that begins there."""
        span = range(start, start + SPAN)
        clock, processor = ([at[step + 1] - at[step] for step in span] for at in (self.clock, self.processor))
        times = (f"{seconds * 1000:.1f} ms" for seconds in (median(clock), mean(clock), mean(processor)))
        resident, blocks = self.memory[start + SPAN]
        return *times, f"{resident / 2**20:.1f} MB", f"{blocks:,}"


async def main():
    async with bench() as b:
        os.environ.update(ATHLETE_CONTEXT_TOKENS=str(WINDOW), ATHLETE_TASK_TOKENS="0", ATHLETE_DAILY_TOKENS="0")
        lines = (f"{n:05} paid to supplier {n % 97:02} for order {n * 7919:09}\n" for n in range(STEPS + LINES))
        (b.project / "ledger.txt").write_text("".join(lines))
        worker, counts = Worker(b.model), Counter()
        b.model.window = WINDOW
        b.model.script(worker.move)

        def count(_, event):  # Bench.task would keep every event, and so grow by itself
            counts["error" if getattr(event, "error", False) else type(event).__name__] += 1

        async with client_in(b.project, count) as client:
            await client.submit(session := client.new_session(), REQUEST)
            outcome = (await client.wait(session)).state.task.outcome
        assert outcome and (outcome.status, counts["Finished"]) == ("done", STEPS), (outcome, counts)

        header("Steps", "Median step", "Mean step", "Processor time a step", "Resident memory", "Python's blocks")
        for start in (0, SPAN, STEPS // 2, STEPS - SPAN):
            row(f"{start + 1:,} to {start + SPAN:,}", *worker.figures(start))
        print()
        header("Steps", "Shrinks", "Summaries", "Overflows", "Largest prompt")
        row(f"{STEPS:,}", counts["Shrunk"], counts["Compacted"], b.model.overflows, f"{worker.largest:,} tokens")


if __name__ == "__main__":
    asyncio.run(main())
