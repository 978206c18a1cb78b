"""MCP servers, each as one more skill."""
