"""Snapshots of a workspace: what each file was, copies to go back to, and the edits between two moments."""

from athlete.workspace.snapshots.manifests import Snapshot
from athlete.workspace.snapshots.store import Snapshots, folder_of, of
from athlete.workspace.snapshots.versions import Edit

__all__ = ["Edit", "Snapshot", "Snapshots", "folder_of", "of"]
