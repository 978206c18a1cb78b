"""Athlete: hand it a job and your files, get checked work back."""

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from athlete.fronts.python import Athlete, AthleteError, Check, Context, Result, ToolError, events, run

__version__ = "0.1.0"
__all__ = ["Athlete", "AthleteError", "Check", "Context", "Result", "ToolError", "events", "run"]

if not TYPE_CHECKING:  # a type checker would otherwise accept any name

    def __getattr__(name: str) -> object:
        """The API is loaded on first use, so that the command line starts quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'athlete' has no attribute {name!r}")
        from athlete.fronts import python

        return getattr(python, name)
