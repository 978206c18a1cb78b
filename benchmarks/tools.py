"""Each tool on a small and a large input, through the real loop, with the longest stall of the event loop."""

import asyncio
import os
import shutil

from athlete.agent.events import Finished
from benchmarks import inputs
from benchmarks.bench import bench, header, row, stalls
from tests.standins.model import call


async def measure(b, label, made):
    """The second of two calls, since the first may start a worker."""
    async with stalls() as seen:
        _, happened = await b.task(made, made, "Done.")
    first, second = (event for event in happened if isinstance(event, Finished))
    assert not second.error, second.text
    row(made[0], label, float(first.seconds), float(second.seconds), max(seen))


async def main():
    header("Tool", "Input", "First call", "Next call", "Longest stall")
    async with bench() as b:
        os.environ["ATHLETE_CONTEXT_TOKENS"] = "2000000"  # the large inputs must cause no summary
        await b.task(call("list_files"), "Warm.")
        for megabytes in (1, 1024):
            inputs.log(b.project / "a.log", megabytes)
            label = f"{megabytes:,} MB log"
            await measure(b, f"{label}, near its end", call("read_file", path="a.log", start_line=8000 * megabytes))
            await measure(b, label, call("search_files", pattern="needle"))
            await measure(b, f"prints {megabytes:,} MB", call("run_shell", command="cat a.log"))
        (b.project / "a.log").unlink()
        for sections in (5, 1000):
            text, label = inputs.markdown(sections), f"{sections:,} sections"
            await measure(b, label, call("write_file", path="a.md", content=text))
            await measure(b, label, call("edit_file", path="a.md", old_string="# Report", new_string="# Report."))
            await measure(b, label, call("apply_patch", patch="--- a.md\n+++ a.md\n@@\n ## Part 3\n+More.\n"))
            await measure(b, label, call("write_docx", path="a.docx", content=text))
            await measure(b, label, call("read_docx", path="a.docx"))
        for count in (100, 100_000):
            (b.project / "a.xlsx").write_bytes(inputs.workbook(count))
            await measure(b, f"{count:,} rows", call("read_spreadsheet", path="a.xlsx"))
        for count in (100, 50_000):
            inputs.tree(b.project / "tree", count)
            label = f"{count:,} files"
            await measure(b, label, call("list_files"))
            await measure(b, label, call("search_files", pattern="value = 99$"))
            await measure(b, label, call("write_file", path="b.txt", content="x"))
            await measure(b, label, call("run_shell", command="true"))
            shutil.rmtree(b.project / "tree")


if __name__ == "__main__":
    asyncio.run(main())
