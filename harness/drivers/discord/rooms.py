"""What is known of the watched channels: which lane each is, and how their messages are read back."""

from collections.abc import Container, Iterable
from urllib.parse import quote

from harness.core.chat_events import Sink
from harness.core.reasons import Reason
from harness.core.values import Author, Lane, Message, Place, Role
from harness.drivers.calls import CallRefused
from harness.drivers.discord.messages import Cast, emoji_name, has_thread, is_speech, to_message
from harness.drivers.discord.rest import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Rest
from harness.drivers.watching import Reactions, Recent
from harness.drivers.web import Json
from harness.errors import Blocked

THREAD_TYPES = (10, 11, 12)
MESSAGE_TYPES = (0, 2, 5, 13)
"""Text, voice, announcement and stage channels. A forum has threads but no messages of its own."""

_PAGE = 100
_MOST_PAGES = 500


def channel_of(lane: Lane) -> int:
    return lane.thread or lane.chat


def path_of(message: Message) -> str:
    return f"/channels/{channel_of(message.lane)}/messages/{message.id}"


class Rooms:
    def __init__(self, cast: Cast, lanes: Iterable[Lane], sink: Sink) -> None:
        self.cast = cast
        self.reactions = Reactions(sink)
        self.notices: set[str] = set()
        """Our instructions to a person. They quote the prompt, and may go out under the bot's own name."""
        self._configured = {channel_of(each): each for lane in lanes for each in (lane, lane.parent)}
        self._learned: Recent[int, Lane | None] = Recent()
        self._filled: Recent[int, bool] = Recent()

    def add(self, lane: Lane) -> None:
        self._configured[channel_of(lane)] = lane

    def learn(self, channel: Json) -> Lane | None:
        channel_id, parent = int(channel["id"]), int(channel.get("parent_id") or 0)
        ours = channel.get("type") in THREAD_TYPES and parent in self._configured
        self._learned[channel_id] = Lane(Place.THREAD, parent, channel_id) if ours else None
        return self._learned[channel_id]

    async def lane(self, rest: Rest, channel_id: int) -> Lane | None:
        """None for a channel that is not watched."""
        if channel_id in self._configured:
            return self._configured[channel_id]
        if channel_id in self._learned:
            return self._learned[channel_id]
        return self.learn(await rest.get(f"/channels/{channel_id}"))

    def message(self, data: Json, lane: Lane) -> Message | None:
        if not is_speech(data):
            return None
        message = to_message(data, lane, self.cast)
        if message.author.role in (Role.SENDER, Role.BOT) and data.get("content") in self.notices:
            return None
        # Filling in a deferred reply need not set an edit time, so nothing else could order the two.
        if message.loading and message.id in self._filled:
            return None
        if message.interaction and not message.loading:
            self._filled[message.id] = True
        return message

    async def read(
        self, rest: Rest, lane: Lane, after: int, limit: int | None = None, without: Container[Lane] = ()
    ) -> list[Message]:
        """A lane's messages, with those of the threads that were started from them."""
        found: list[Message] = []
        before: dict[str, str | int] = {}
        mark = self.reactions.mark()
        for _ in range(_MOST_PAGES):
            page = await rest.request(
                "GET", f"/channels/{channel_of(lane)}/messages", params={"limit": _PAGE, **before}, lane=lane
            )
            page.sort(key=lambda data: -int(data["id"]))
            for data in page:
                if int(data["id"]) <= after or (limit is not None and len(found) >= limit):
                    break
                found += await self._with_thread(rest, data, lane, limit, mark, without)
            else:
                if len(page) == _PAGE:
                    before = {"before": page[-1]["id"]}
                    continue
            found.sort(key=lambda message: message.id)
            return found if limit is None else found[max(0, len(found) - limit) :]
        raise Blocked(
            Reason.LIMIT_EXCEEDED,
            f"The {lane} has over {_MOST_PAGES * _PAGE:,} messages to read.",
            "Run the checks in a quieter chat.",
        )

    async def _with_thread(
        self, rest: Rest, data: Json, lane: Lane, limit: int | None, mark: int, without: Container[Lane]
    ) -> list[Message]:
        found = []
        if message := self.message(data, lane):
            found.append(message)
            if limit is None and message.author.role in (Role.SENDER, Role.PERSON):
                await self._read_reactions(rest, message, data.get("reactions") or [], mark)
        # A thread that is started from a message takes that message's id.
        thread = Lane(Place.THREAD, lane.chat, int(data["id"]))
        if lane.place is Place.GROUP and has_thread(data) and thread not in without:
            try:
                found += await self.read(rest, thread, 0, limit)
            except CallRefused as refusal:
                if refusal.code != UNKNOWN_CHANNEL:
                    raise
        return found

    async def _read_reactions(self, rest: Rest, message: Message, counts: list[Json], mark: int) -> None:
        """A message only counts its reactions. Who made them is asked when the count is news."""
        known = self.reactions.of(message.ref)
        current: list[tuple[Author, str]] = []
        for count in counts:
            emoji = count["emoji"]
            name = emoji_name(emoji)
            same = [pair for pair in known if pair[1] == name]
            if len(same) != count["count"]:
                key = quote(f"{name}:{emoji['id']}" if emoji.get("id") else name, safe="")
                try:
                    users = await rest.get(f"{path_of(message)}/reactions/{key}", limit=_PAGE)
                except CallRefused as refusal:
                    if refusal.code != UNKNOWN_MESSAGE:
                        raise
                    users = []
                same = [(self.cast.author(user), name) for user in users]
            current += same
        self.reactions.set(message.ref, current, mark)
