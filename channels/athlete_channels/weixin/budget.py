"""WeChat takes only ten messages for each one that a user sends. This decides what to spend them on."""

from collections.abc import Sequence

from athlete.host.channel import NextSend, Outbound
from athlete.settings.language import say

SENDS = 10
ROOM_FOR_CAPTIONS = 7  # sends that must be left for a caption to take one


def spent_mark(chat: str) -> str:
    """Return the mark that counts a chat's sends since its user last wrote."""
    return f"spent:{chat}"


def next_up(mail: Sequence[Outbound], left: int, answer_to_come: bool) -> int | None:
    """Return which message goes next. That is the first, but the last send is kept for an answer."""
    if left != 1:
        return 0 if left > 1 else None
    if answers := [index for index, message in enumerate(mail) if message.final]:
        return answers[0]
    return None if answer_to_come else 0


def plan(mail: Sequence[Outbound], left: int, answer_to_come: bool) -> NextSend | None:
    """Return what to send next and in which form, so that the messages behind it still get through."""
    if (index := next_up(mail, left, answer_to_come)) is None:
        return None
    behind = len(mail) - 1
    return NextSend(
        index,
        most_parts=max(left - behind, min(left, 2)),
        caption=left >= (2 if mail[index].final else behind + ROOM_FOR_CAPTIONS),
        note=say("more_is_held", count=behind) if left == 1 and behind else "",
    )
