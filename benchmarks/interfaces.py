"""The command line and the chat, as whole processes, on an instant model. Each figure is the median of five."""

import asyncio
import os
import time
from statistics import median

from benchmarks import inputs
from benchmarks.bench import bench, header, row
from tests.standins.model import call
from tests.standins.server import until
from tests.standins.telegram import Telegram

REPORT = (
    call("read_spreadsheet", path="inbox/a.xlsx"),
    [call("write_docx", path="r.docx", content=inputs.markdown(10)), call("send_file", path="r.docx")],
    "Finished: r.docx",
)


async def five(work):
    return median([await work() for _ in range(5)])


async def main():
    header("Interface", "Job", "Time")
    async with bench() as b, Telegram() as chat:
        os.environ.update(chat.environment())

        async def ask(text, answer="", **more):
            chat.bubbles.clear()
            begun = time.perf_counter()
            chat.say(1, text, **more)
            await chat.sees(answer)
            return time.perf_counter() - begun

        for arguments in (["run", "Hello."], ["sessions"], ["config", "show"], ["doctor"], ["demo"]):
            row("terminal", f"`athlete {arguments[0]}`", await five(lambda given=arguments: b.command(*given)))
        service = await b.start("telegram", "serve")
        await until(lambda: chat.polls)
        for text in ("Hello.", "/help", "/stop", "/new"):
            row("Telegram", f"`{text}`", await five(lambda text=text: ask(text)))
        for count in (100, 100_000):
            (b.project / "a.xlsx").write_bytes(book := inputs.workbook(count))
            b.model.script(*REPORT)

            async def over_telegram(book=book):
                await ask("/new")
                (b.project / "inbox/a.xlsx").unlink()
                return await ask("Report.", "Finished", file=("a.xlsx", book))

            job = f"a report from {count:,} rows"
            row("terminal", job, await five(lambda: b.command("run", "Report.", "-f", "a.xlsx")))
            row("Telegram", job, await five(over_telegram))
            (b.project / "inbox/a.xlsx").unlink()
        service.terminate()
        await service.wait()


if __name__ == "__main__":
    asyncio.run(main())
