"""The errors that someone can act on. Each text is one line that names the cause and the next step."""


class AthleteError(Exception):
    """Shown to a person, without a traceback."""

    exit_status = 1


class SettingsError(AthleteError):
    """A setting or an argument is missing or wrong."""

    exit_status = 2


class ToolError(AthleteError):
    """A tool could not do what it was asked. The text goes back to the model."""
