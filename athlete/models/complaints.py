"""Reads what a model's server says when it fails."""

import contextlib
import email.utils
import time
from collections.abc import Mapping

from athlete.models.base import Json, decode_json
from athlete.settings.secrets import redact

LONGEST = 300
STATUSES = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


def message_of(body: str) -> str:
    """Return the message in an error's body, as one short line.

    Keys are hidden before it is cut, as half of one would not be recognised.
    """
    with contextlib.suppress(ValueError, LookupError, TypeError):
        match decode_json(body)["error"]:
            case {"metadata": {"raw": str(raw)}} if raw:  # OpenRouter's own message only says that its provider failed
                return message_of(raw)
            case {"message": message}:
                body = str(message)
    return " ".join(redact(body).split())[:LONGEST]


def status_of(error: Json | str) -> int:
    """The status that an error would have had, had it come before the stream began."""
    if isinstance(error, str):
        return 500
    if isinstance(code := error.get("code"), int):
        return code
    return STATUSES.get(error.get("type", "")) or STATUSES.get(str(code), 500)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks to wait, if it does."""
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with contextlib.suppress(KeyError, ValueError):
        return max(0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
