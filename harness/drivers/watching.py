"""The little that an observer must remember, in bounded memory."""

import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from harness.core.chat_events import GapClosed, GapOpened, Reacted, Sink
from harness.core.values import Author

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Forgets what was set longest ago."""

    size = 4096

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self.size:
            self.popitem(last=False)


@dataclass(slots=True)
class _OpenGap:
    causes: set[object] = field(default_factory=set)
    lossless: bool = True


class Gaps:
    """Turns losses that overlap into one gap, which is lossless only if they all were.

    A loss in one chat is a gap for that chat alone.
    """

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._open: dict[int | None, _OpenGap] = {}

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def open(self, cause: object, since: float | None = None, chat: int | None = None) -> None:
        """`since` is the last time, by `time.monotonic`, at which nothing was missing."""
        if chat not in self._open:
            self._open[chat] = _OpenGap()
            self._sink(GapOpened(0.0 if since is None else time.monotonic() - since, chat))
        self._open[chat].causes.add(cause)

    def close(self, cause: object, *, lossless: bool) -> None:
        for chat, gap in list(self._open.items()):
            if cause in gap.causes:
                gap.causes.remove(cause)
                gap.lossless &= lossless
                if not gap.causes:
                    del self._open[chat]
                    self._sink(GapClosed(gap.lossless, chat))

    def missed(self, cause: object) -> None:
        """Something was lost for good, and watching goes on."""
        self.open(cause)
        self.close(cause, lossless=False)


class Reactions:
    """Reports the changes between one state of a message's reactions and the next."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._known: Recent[tuple[int, int], dict[tuple[int, str], Author]] = Recent()
        self._pushed: Recent[tuple[int, int], int] = Recent()
        self._clock = 0

    def mark(self) -> int:
        """Take one before reading history, for `set` to tell whether that reading is out of date."""
        return self._clock

    def of(self, ref: tuple[int, int]) -> list[tuple[Author, str]]:
        return [(author, emoji) for (_, emoji), author in self._known.get(ref, {}).items()]

    def set(
        self, ref: tuple[int, int], reactions: Iterable[tuple[Author, str]], mark: int | None = None
    ) -> None:
        if mark is None:
            self._clock += 1
            self._pushed[ref] = self._clock
        elif self._pushed.get(ref, 0) > mark:
            return
        before = self._known.pop(ref, {})
        after = {(author.id, emoji): author for author, emoji in reactions}
        if after:
            self._known[ref] = after
        for changed, other, removed in ((before, after, True), (after, before, False)):
            for key, author in changed.items():
                if key not in other:
                    self._sink(Reacted(*ref, author, key[1], removed))

    def change(self, ref: tuple[int, int], author: Author, emoji: str, *, removed: bool) -> None:
        others = [pair for pair in self.of(ref) if (pair[0].id, pair[1]) != (author.id, emoji)]
        self.set(ref, others if removed else [*others, (author, emoji)])
