"""One platform's messages, kept up to date on the board as events come."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

from harness.core.actions import By
from harness.core.chat_events import Deleted, Observation, Reacted, Seen, Typing
from harness.core.transcript import Entry, Header
from harness.core.values import Attachment, Lane, Menu, Message, Platform, Role
from harness.judge.ledger import Ledger, Ref
from harness.page.board import Board
from harness.report.drawing import DrawingContext, Entities, choices_of, draw_line
from harness.report.lines import ChatLine, line_of


def room_id(platform: Platform, lane: Lane) -> str:
    return f"{platform}:{lane.place}:{lane.thread or lane.chat}"


class Lines:
    def __init__(
        self, board: Board, header: Header, enter: Callable[[Lane], None], names: Callable[[], Entities]
    ) -> None:
        """`enter` hears of each lane in which something is shown."""
        self._entities = names
        self._board, self._platform, self._enter = board, header.platform, enter
        self._names: dict[int, str] = {}
        self._context = DrawingContext(self._platform, self._names, f"files/{self._platform}/", names)
        self._ledger = Ledger(header)
        """Not the recording's own, because the person at the page also sees private replies."""
        self._newest: dict[Lane, int] = {}
        self._early: list[tuple[str, Lane, str]] | None = None
        self._numbers = itertools.count()
        self._keyboards: dict[int, Ref] = {}
        """By chat: the latest message that set or removed the user's keyboard."""
        self._votes: dict[Ref, dict[By, Sequence[str]]] = {}
        self._pinned: set[Ref] = set()
        self.private: set[Ref] = set()
        self.files: dict[str, tuple[Message, Attachment]] = {}

    def message(self, lane: Lane, id: int) -> Message | None:
        post = self._ledger.all_posts.get((lane.chat, id))
        return post.message if post and post.deleted_at == inf else None

    def name_of(self, user: int) -> str:
        self._learn_names()
        return self._names.get(user, "a member")

    def choices_of(self, menu: Menu) -> list[tuple[str, str, bool]]:
        return [(name, option.description, option.chosen) for name, option in choices_of(menu, self._context)]

    def _learn_names(self) -> None:
        for names in self._entities().values():
            self._names.update(names)

    def voted(self, poll: Message, by: By, answers: str | Sequence[str]) -> None:
        """Everybody who can vote does so on the page, so these are all the votes."""
        self._votes.setdefault(poll.ref, {})[by] = [answers] if isinstance(answers, str) else answers
        self._draw(poll.ref)

    def pin(self, lane: Lane, id: int, *, pinned: bool) -> None:
        (self._pinned.add if pinned else self._pinned.discard)((lane.chat, id))
        self._draw((lane.chat, id))
        self.tell(lane, f"A message was {'pinned' if pinned else 'unpinned'}")

    def observe(self, at: float, event: Observation) -> None:
        if isinstance(event, Seen):
            self._note(event.message)
        self._ledger.add(Entry(at, event))
        match event:
            case Seen(message=message):
                self._draw(message.ref)
            case Deleted() | Reacted():
                self._draw((event.chat, event.id))
            case Typing(lane=lane, author=author, draft=draft) if author.role is Role.BOT:
                self._enter(lane)
                self._board.put("typing", room_id(self._platform, lane), {"draft": draft, "at": time.time()})

    def _note(self, message: Message) -> None:
        self._enter(message.lane)
        if message.author.name:
            self._names.setdefault(message.author.id, message.author.name)
        if "<#" in message.text or "<@" in message.text:
            self._learn_names()
        replaced = self._keyboards.get(message.lane.chat)
        if message.sets_keyboard and (replaced is None or replaced < message.ref):
            self._keyboards[message.lane.chat] = message.ref
            if replaced:
                self._draw(replaced)
        self.files |= {file.id: (message, file) for file in message.attachments}
        self._newest[message.lane] = max(self._newest.get(message.lane, 0), message.id)
        if message.author.role is Role.BOT and not self._ledger.knows(message.ref):
            self._board.put("typing", room_id(self._platform, message.lane), None)

    def _draw(self, ref: Ref) -> None:
        post = self._ledger.all_posts.get(ref)
        if post is None:
            return

        def item() -> dict[str, object]:
            line, message = line_of(post), post.message
            line.reactions = [emoji for emoji in line.reactions if not emoji.endswith("(removed)")]
            quoted = self._ledger.all_posts.get((message.lane.chat, message.reply_to or 0))
            is_bot = message.author.role is Role.BOT
            line.votes = Counter(answer for vote in self._votes.get(ref, {}).values() for answer in vote)
            if line.message:
                line.message = self._as_it_stands(line.message)
            return {
                "room": room_id(self._platform, message.lane),
                "order": f"{message.id:020}",
                "html": draw_line(
                    line, self._context, line_of(quoted) if quoted else None, private=ref in self.private
                ),
                "message": None if line.deleted else str(message.id),
                "bot": is_bot,
                "own": None if is_bot else {"id": str(message.author.id), "text": line.text},
            }

        self._board.put("lines", f"{self._platform}:{ref[0]}:{ref[1]}", item)

    def _as_it_stands(self, message: Message) -> Message:
        """With what later events have done to it."""
        buttons = message.buttons
        if message.sets_keyboard and self._keyboards.get(message.lane.chat) != message.ref:
            buttons = tuple(replace(button, disabled=True) for button in buttons)
        return replace(message, buttons=buttons, pinned=message.ref in self._pinned)

    def tell(self, lane: Lane, text: str, *, trouble: bool = False) -> str:
        id = self.add(lane, html=draw_line(ChatLine(0.0, [text], trouble=trouble), self._context))
        if trouble and self._early is not None:
            self._early.append((id, lane, text))
        return id

    def await_prompt(self) -> None:
        """The sandbox may tell of the bot's trouble before a driver has seen the prompt that caused it."""
        self._early = []

    def place_after_prompt(self, lane: Lane, prompt: int | None) -> None:
        early, self._early = self._early or [], None
        self._newest[lane] = max(self._newest.get(lane, 0), prompt or 0)
        for id, where, text in early:
            self._board.put("lines", id, None)
            self.tell(where, text, trouble=True)

    def add(self, lane: Lane, **item: object) -> str:
        """Something other than a message, after the lane's newest. Returns its id."""
        self._enter(lane)
        order = f"{self._newest.get(lane, 0):020}.{next(self._numbers):08}"
        self._board.put(
            "lines",
            id := f"{self._platform}:{order}",
            {"room": room_id(self._platform, lane), "order": order, **item},
        )
        return id
