"""Starting a workflow from a task."""
