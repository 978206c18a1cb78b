"""The input field: its keys, its history and its completion."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import Dimension
from prompt_toolkit.widgets import SearchToolbar, TextArea

from athlete.settings.secrets import redact
from athlete.text import printable

COMMAND = re.compile(r"[/／](\w*)")
LAST_WORD = re.compile(r"(?:\\.|[^\s\\])*$")
TALLEST = 8


class History(FileHistory):
    """The lines that were typed, in a private file and with keys hidden."""

    def __init__(self, file: Path) -> None:
        file.touch(mode=0o600)
        super().__init__(file)

    def store_string(self, string: str) -> None:
        super().store_string(redact(printable(string)))


class Completions(Completer):
    """Completes slash commands and paths."""

    def __init__(self, commands: Mapping[str, str], folder: Path) -> None:
        self.commands = commands
        self.paths = PathCompleter(get_paths=lambda: [str(folder)], expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if typed := COMMAND.fullmatch(document.text_before_cursor):
            for name, summary in self.commands.items():
                if name.startswith(typed[1].lower()) and (typed[1] or name.isascii()):
                    yield Completion(f"/{name}", -len(typed[0]), display_meta=summary)
        elif word := LAST_WORD.search(document.current_line_before_cursor[-1000:]):
            for found in self.paths.get_completions(Document(re.sub(r"\\(.)", r"\1", word[0])), complete_event):
                rest = re.sub(r"""[\s\\'"]""", r"\\\g<0>", found.text)
                if found.display_text.endswith("/"):
                    rest += "/"
                yield Completion(rest, display=found.display)


def paths_in(text: str, folder: Path) -> list[Path]:
    """Return the paths in a text that is quoted as for a shell, which is how a terminal types a dropped file."""
    return [folder / Path(word).expanduser() for word in shlex.split(text)]


class Editor:
    """The input field. Enter sends; Alt-Enter, Ctrl-J or a backslash before Enter starts a new line."""

    def __init__(self, history: History, completions: Completions, send: Callable[[str], None]) -> None:
        self.search, self.keys = SearchToolbar(), KeyBindings()
        self.field: TextArea = TextArea(
            history=history,
            completer=ThreadedCompleter(completions),
            complete_while_typing=Condition(lambda: bool(COMMAND.fullmatch(self.field.text))),
            search_field=self.search,
            height=Dimension(min=1, max=TALLEST),
            dont_extend_height=True,
            get_line_prefix=lambda line, wraps: [("bold ansicyan", "  " if line or wraps else "> ")],
        )
        buffer, typing = self.field.buffer, has_focus(self.field)

        @self.keys.add("enter", filter=typing)
        def enter(event: KeyPressEvent) -> None:
            if buffer.document.char_before_cursor == "\\":
                buffer.delete_before_cursor()
                new_line(event)
            else:
                text = buffer.text
                buffer.reset(append_to_history=True)
                send(text)

        @self.keys.add("escape", "enter", filter=typing)
        @self.keys.add("c-j", filter=typing)
        def new_line(event: KeyPressEvent) -> None:
            buffer.insert_text("\n")
