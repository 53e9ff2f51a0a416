"""Telling a message's revisions apart, and putting them in order.

Telegram also reports as an edit what changes nothing that the author wrote, such as a first reaction. No
flag tells the two apart, so only what a reader sees does.
"""

from dataclasses import replace

from harness.core.chat_events import Seen, Sink
from harness.core.values import Message
from harness.drivers.watching import Recent

# About the smallest step that a float of today's time still tells apart.
_STEP = 2**-20


class Revisions:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._newest: Recent[tuple[int, int], tuple[Message, float]] = Recent()
        """As it was reported, and the latest time at which it is known to have stood so."""

    def dated(self, message: Message, edit_date: float | None, position: float) -> Message:
        """Edit dates are whole seconds, so the position of the update orders the edits within one."""
        time = edit_date + min(max(position, 0) * _STEP, 1 - _STEP) if edit_date else 0.0
        message = replace(message, edited=time or None)
        newest, stood = self._newest.get(message.ref, (message, time))
        since = newest.edited or 0
        if replace(message, edited=newest.edited) == newest and time >= since:
            self._newest[message.ref] = (newest, max(time, stood))
            return replace(newest, pinned=message.pinned)
        if time >= stood:
            self._newest[message.ref] = (message, time)
        elif time > since:
            # This one was overtaken. So what seemed to change nothing had changed it back.
            self._newest[message.ref] = (newest := replace(newest, edited=stood), stood)
            self._sink(Seen(newest))
        return message
