"""The fault switches, as one side (the bot under test, or the senders) meets them."""

import math
import random
import time
from collections import defaultdict, deque
from typing import Literal

from harness.sandbox.base import Switches
from harness.sandbox.outages import Outages
from harness.sandbox.telegram.model import Account, Chat, Group

Side = Literal["bot", "sender"]
Moment = Literal["before", "after"]

_CALM = Switches()
# Messages, and the seconds that they may take. "About one a second" in a chat lets a short burst through.
_PER_CHAT, _PER_GROUP, _OVERALL = (3, 3.0), (20, 60.0), (30, 1.0)
_HISTORY = (3000, 30.0)


class Faults:
    def __init__(self, switches: Switches, side: Side) -> None:
        self._switches = switches
        self._side = side
        self.outages = Outages()
        self._dice: dict[tuple[int, str], random.Random] = {}
        self._sent: defaultdict[object, deque[float]] = defaultdict(deque)

    @property
    def named(self) -> bool:
        return self._switches.faults_for in (self._side, "both")

    @property
    def on(self) -> Switches:
        return self._switches if self.named else _CALM

    def strikes(self, fault: Literal["drop", "redeliver", "reorder", "server_errors", "throttle"]) -> bool:
        chance: float = getattr(self.on, fault)
        return chance > 0 and self._die(fault).random() < chance

    def moment(self, fault: Literal["drop", "server_errors"]) -> Moment | None:
        """Whether it strikes this call, and on which side of the call's effect."""
        if not self.strikes(fault):
            return None
        return "before" if self._die("moment").random() < 0.5 else "after"

    def loses_result(self) -> bool:
        """Whether a server that is failing forgets what it answered to a send."""
        return self.on.server_errors > 0 and self._die("lost result").random() < 0.5

    def holdback(self) -> float:
        """Seconds by which a reordered or repeated delivery is late."""
        return self._die("holdback").uniform(0.02, 0.15)

    def delay(self, *, overtakable: bool) -> float:
        return self.on.latency + (self.holdback() if overtakable and self.strikes("reorder") else 0)

    def flood_wait(self, author: Account, chat: Chat) -> int:
        """Count one message. Returns the seconds to wait instead, if it is over a documented rate."""
        if not self.on.rate_limits:
            return 0
        now = time.monotonic()
        rates = [(chat, _PER_CHAT), (None, _OVERALL), *([(chat, _PER_GROUP)] * isinstance(chat, Group))]
        windows = [(self._sent[author, scope, rate], *rate) for scope, rate in rates]
        wait = max(sent[0] + span - now if len(sent) >= most else 0 for sent, most, span in windows)
        if wait > 0:
            return math.ceil(wait)
        for sent, most, _ in windows:
            sent.append(now)
            if len(sent) > most:
                sent.popleft()
        return 0

    def history_wait(self, reader: Account, messages: int) -> int:
        """Count messages read from history. Returns the seconds to wait instead, if they are too many."""
        if not self.on.rate_limits:
            return 0
        (most, span), now, read = _HISTORY, time.monotonic(), self._sent[reader, "history"]
        while read and read[0] <= now - span:
            read.popleft()
        if len(read) + messages > most:
            return math.ceil(read[0] + span - now)
        read.extend([now] * messages)
        return 0

    def _die(self, name: str) -> random.Random:
        # One stream for each fault, so that turning on another does not change where this one strikes.
        key = (self._switches.seed, name)
        if key not in self._dice:
            self._dice[key] = random.Random(f"telegram {self._side} {key}")
        return self._dice[key]
