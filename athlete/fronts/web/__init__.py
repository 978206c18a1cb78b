"""The dashboard: a thin view over the host and the store, for a browser."""
