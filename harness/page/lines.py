"""One platform's messages, kept up to date on the board as events come."""

import itertools
import time
from collections.abc import Callable
from math import inf

from harness.core.chat_events import Deleted, Observation, Reacted, Seen, Typing
from harness.core.transcript import Entry, Header
from harness.core.values import Attachment, Lane, Message, Platform, Role
from harness.judge.ledger import Ledger, Ref
from harness.page.board import Board
from harness.report.drawing import DrawingContext, draw_line
from harness.report.lines import ChatLine, line_of


def room_id(platform: Platform, lane: Lane) -> str:
    return f"{platform}:{lane.place}:{lane.thread or lane.chat}"


class Lines:
    def __init__(self, board: Board, header: Header, enter: Callable[[Lane], None]) -> None:
        """`enter` hears of each lane in which something is shown."""
        self._board, self._platform, self._enter = board, header.platform, enter
        self._names: dict[int, str] = {}
        self._context = DrawingContext(self._platform, self._names, f"files/{self._platform}/")
        self._ledger = Ledger(header)
        """Not the recording's own, because the person at the page also sees private replies."""
        self._newest: dict[Lane, int] = {}
        self._numbers = itertools.count()
        self.private: set[Ref] = set()
        self.files: dict[str, tuple[Message, Attachment]] = {}

    def message(self, lane: Lane, id: int) -> Message | None:
        post = self._ledger.all_posts.get((lane.chat, id))
        return post.message if post and post.deleted_at == inf else None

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
            return {
                "room": room_id(self._platform, message.lane),
                "order": f"{message.id:020}",
                "html": draw_line(
                    line, self._context, line_of(quoted) if quoted else None, private=ref in self.private
                ),
                "message": None if line.deleted else str(message.id),
                "bot": is_bot,
                "own": None if is_bot else {"id": str(message.author.id), "text": line.text},
                "poll": message.poll,
                "buttons": [button.label for button in message.buttons],
            }

        self._board.put("lines", f"{self._platform}:{ref[0]}:{ref[1]}", item)

    def tell(self, lane: Lane, text: str, *, trouble: bool = False) -> str:
        return self.add(lane, html=draw_line(ChatLine(0.0, [text], trouble=trouble), self._context))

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
