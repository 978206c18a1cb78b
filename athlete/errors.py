"""The errors that someone can act on. Each text is one line that names the cause and the next step."""


class AthleteError(Exception):
    """Shown to a person, without a traceback."""

    exit_status = 1


class SettingsError(AthleteError):
    """A setting or an argument is missing or wrong."""

    exit_status = 2


class ToolError(AthleteError):
    """A tool could not do what it was asked. The text goes back to the model."""


class Declined(AthleteError):
    """What the user asked for cannot be done as things stand, and nothing was changed."""


class BadRequest(Declined):
    """The request itself is malformed."""

    exit_status = 2
