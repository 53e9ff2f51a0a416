"""One platform's messages, kept up to date on the board as events come."""

import itertools
import time
from collections.abc import Callable
from dataclasses import replace

from harness.core.chat_events import Deleted, Observation, Reacted, Seen, Typing
from harness.core.values import Attachment, Lane, Message, Platform, Role
from harness.page.board import Board
from harness.report.chats import ChatLine
from harness.report.drawing import DrawingContext, draw_line

Ref = tuple[int, int]


def room_id(platform: Platform, lane: Lane) -> str:
    return f"{platform}:{lane.place}:{lane.thread or lane.chat}"


class Lines:
    def __init__(
        self, board: Board, platform: Platform, names: dict[int, str], enter: Callable[[Lane], None]
    ) -> None:
        """`enter` hears of each lane in which something is shown."""
        self._board, self._platform, self._names, self._enter = board, platform, names, enter
        self._scene = DrawingContext(platform, names, f"files/{platform}/")
        self._lines: dict[Ref, ChatLine] = {}
        self._newest: dict[Lane, int] = {}
        self._numbers = itertools.count()
        self.private: set[Ref] = set()
        self.files: dict[str, tuple[Message, Attachment]] = {}

    def message(self, lane: Lane, id: int) -> Message | None:
        line = self._lines.get((lane.chat, id))
        return line.message if line and not line.deleted else None

    def observe(self, at: float, event: Observation) -> None:
        match event:
            case Seen(message=message):
                self._see(at, message)
            case Deleted() | Reacted() if line := self._lines.get((event.chat, event.id)):
                if isinstance(event, Reacted):
                    line.react(event)
                else:
                    line.deleted = True
                self._draw(line)
            case Typing(lane=lane, author=author, draft=draft) if author.role is Role.BOT:
                self._enter(lane)
                self._board.put("typing", room_id(self._platform, lane), {"draft": draft, "at": time.time()})

    def _see(self, at: float, message: Message) -> None:
        self._enter(message.lane)
        if message.author.name:
            self._names.setdefault(message.author.id, message.author.name)
        self.files |= {file.id: (message, file) for file in message.attachments}
        if line := self._lines.get(message.ref):
            if line.message == message:
                return
            line.revise(message)
        else:
            line = self._lines[message.ref] = ChatLine(at, [message.text], message)
            self._newest[message.lane] = max(self._newest.get(message.lane, 0), message.id)
            if message.author.role is Role.BOT:
                self._board.put("typing", room_id(self._platform, message.lane), None)
        self._draw(line)

    def _draw(self, line: ChatLine) -> None:
        message = line.message
        assert message is not None
        quoted, private = (
            self._lines.get((message.lane.chat, message.reply_to or 0)),
            message.ref in self.private,
        )

        def item() -> dict[str, object]:
            standing = replace(line, reactions=[r for r in line.reactions if not r.endswith("(removed)")])
            return {
                "room": room_id(self._platform, message.lane),
                "order": f"{message.id:020}",
                "html": draw_line(standing, self._scene, quoted, private=private),
                "message": None if line.deleted else str(message.id),
                "bot": message.author.role is Role.BOT,
                "own": None
                if message.author.role is Role.BOT
                else {"id": str(message.author.id), "text": line.text},
                "poll": message.poll,
                "buttons": [button.label for button in message.buttons],
            }

        self._board.put("lines", f"{self._platform}:{message.lane.chat}:{message.id}", item)

    def tell(self, lane: Lane, text: str, *, trouble: bool = False) -> str:
        return self.add(lane, html=draw_line(ChatLine(0.0, [text], trouble=trouble), self._scene))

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
