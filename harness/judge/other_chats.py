"""Keeps the bot's messages in chats that a check only watches apart from the answers to its steps."""

from dataclasses import dataclass
from math import inf

from harness.core.people import OtherPlace
from harness.core.run_events import PlaceWatched, StepBegan
from harness.core.values import Lane
from harness.judge.records import Conversation, Post


@dataclass(frozen=True, slots=True)
class _Watch:
    at: float
    conversation: Conversation
    newest: int


class OtherChats:
    def __init__(self) -> None:
        self.claimed: dict[Post, Conversation | None] = {}
        """None for a message in an extra chat that nobody was watching."""
        self._watches: dict[Lane, _Watch] = {}
        self._extra: set[Lane] = set()
        self._places: dict[tuple[str, int], dict[OtherPlace, Lane]] = {}

    def watch(
        self, at: float, conversation: Conversation, lane: Lane, newest: int, *, is_extra: bool
    ) -> None:
        conversation.floors.setdefault(lane.chat, newest)
        self._watches[lane] = _Watch(at, conversation, newest)
        if is_extra:
            self._extra.add(lane)

    def watch_place(self, at: float, conversation: Conversation, event: PlaceWatched) -> None:
        self._places.setdefault((event.conversation, event.step), {})[event.place] = event.lane
        self.watch(at, conversation, event.lane, event.newest, is_extra=event.is_extra)

    def places_of(self, step: StepBegan) -> dict[OtherPlace, Lane]:
        return self._places.pop((step.conversation, step.step), {})

    def claim(self, post: Post, holder: Conversation | None, latest: Conversation | None) -> bool:
        """Whether the message is no answer to any step. `holder` last ran in its lane; `latest`, anywhere."""
        if post in self.claimed:
            return True
        lane = post.message.lane
        watch = self._watches.get(lane)
        if watch is None or post.owner or _is_taking_a_step_in(holder, lane):
            return False
        watcher = watch.conversation
        is_new = post.first.at > watch.at and post.message.id > watch.newest
        if is_new and (watcher.last_busy == inf or watcher is latest):
            watcher.elsewhere[post] = None
            self.claimed[post] = watcher
        elif lane in self._extra:
            self.claimed[post] = None
        else:
            return False
        post.disowned = "it is in another chat"
        return True


def _is_taking_a_step_in(conversation: Conversation | None, lane: Lane) -> bool:
    if conversation is None or not conversation.steps:
        return False
    return conversation.last_busy == inf and conversation.steps[-1].lane == lane
