"""A window with the real `athlete` in it: a pseudo-terminal, and an emulator that reads its screen."""

import asyncio
import contextlib
import functools
import os
import pty
import signal
import sys
import termios

import pyte

from tests.standins.server import until

# Makes the pseudo-terminal the controlling one, as a shell's is.
LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, '-m', 'athlete', *sys.argv[1:]])"


class Window:
    def __init__(self, folder, columns=80, rows=24, arguments=(), **variables):
        self.arguments = arguments
        self.folder, self.variables, self.raw = folder, {"TERM": "xterm-256color", "NO_COLOR": ""} | variables, b""
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self.stream = pyte.ByteStream(self.screen)

    async def __aenter__(self):
        self.keyboard, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (self.screen.lines, self.screen.columns))
        self.process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-c",
            LOGIN,
            *self.arguments,
            stdin=self.device,
            cwd=self.folder,
            env=os.environ | self.variables,
        )
        asyncio.get_running_loop().add_reader(self.keyboard, self._read)
        return self

    async def __aexit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGKILL)
        await self.process.wait()
        asyncio.get_running_loop().remove_reader(self.keyboard)
        os.close(self.keyboard), os.close(self.device)
        assert b"Traceback" not in self.raw, self.text

    def _read(self):
        self.raw += (data := os.read(self.keyboard, 1 << 16))
        self.stream.feed(data)
        vars(self).pop("text", None)

    @property
    def rows(self):
        """Cells, also of what has scrolled away."""
        lines = [*self.screen.history.top, *(self.screen.buffer[y] for y in range(self.screen.lines))]
        return [[line[x] for x in range(self.screen.columns)] for line in lines]

    @functools.cached_property
    def text(self):
        return "\n".join(_text(row).rstrip() for row in self.rows)

    def cell(self, opening):
        """The first cell of the line that opens with this."""
        return next(row[0] for row in self.rows if _text(row).startswith(opening))

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    async def shows(self, *texts):
        try:
            await until(lambda: all(text in self.text for text in texts))
        except TimeoutError:
            raise AssertionError(f"{texts} are not all in:\n{self.text}") from None


def _text(row):
    return "".join(cell.data for cell in row)
