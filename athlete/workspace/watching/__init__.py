"""Watches a workspace during one call: keeps what the call could destroy, and finds out what it changed."""

from athlete.workspace.watching.edits import announced, make_settings_folders, since, snapshot
from athlete.workspace.watching.recovery import recover
from athlete.workspace.watching.watch import Permissions, Watch, begin, drop_spare_links

__all__ = [
    "Permissions",
    "Watch",
    "announced",
    "begin",
    "drop_spare_links",
    "make_settings_folders",
    "recover",
    "since",
    "snapshot",
]
