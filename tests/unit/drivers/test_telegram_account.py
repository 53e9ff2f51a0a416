"""The account driver, against answers that Telegram documents and the sandbox does not give."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from telethon import types

from harness.core.chat_events import Deleted, GapClosed, Reacted, Typing
from harness.core.reasons import Reason
from harness.core.values import Lane, Place, Role
from harness.drivers.base import Prompt
from harness.drivers.call_log import CallLog
from harness.drivers.calls import CallRefused
from harness.drivers.tasks import background
from harness.drivers.telegram import files
from harness.drivers.telegram.account import Account
from harness.drivers.telegram.peers import find
from harness.drivers.telegram.target import AccountPeers
from harness.drivers.watching import Gaps
from harness.errors import Blocked
from tests.conformance.stage import Log

pytestmark = pytest.mark.anyio

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ME, BOT = types.User(1, access_hash=1), types.User(2, access_hash=2, bot=True, username="a_bot")
BASIC_GROUP = types.Chat(3, "Basic", None, 2, NOW, 1)
DM, GROUP = Lane(Place.DM, 2), Lane(Place.GROUP, -3)


class Script:
    """Stands in for a link. It answers each kind of request from a list, in order."""

    stopped = False

    def __init__(self, **answers):
        self.answers = {"GetState": [types.updates.State(10, 0, NOW, 0, 0)] * 2, **answers}
        self.updates = asyncio.Queue()
        self.asked = []
        self.calls = CallLog()

    async def call(self, request, lane=None, **options):
        self.asked.append((request, options))
        answer = self.answers[type(request).__name__.removesuffix("Request")].pop(0)
        if isinstance(answer, str):
            raise CallRefused(Reason.PROMPT_REFUSED, answer, 400, answer)
        return answer


@asynccontextmanager
async def driven(link):
    log = Log()
    channel = Account(
        link, AccountPeers(ME, BOT, BASIC_GROUP, (DM, GROUP)), log.append, Gaps(log.append), paced=False
    )
    await channel.feed.start()
    async with background() as tasks:
        tasks.start_soon(channel.feed.run)
        yield channel, log


def in_dm(message_id, text="", **fields):
    return types.Message(id=message_id, peer_id=types.PeerUser(2), date=NOW, message=text, **fields)


def page(*messages):
    return types.messages.Messages(messages=list(messages), topics=[], chats=[], users=[])


def push(link, update):
    link.updates.put_nowait(types.UpdateShort(update, NOW))


async def test_a_basic_group_shares_the_counter_of_the_account():
    link = Script()
    async with driven(link) as (_, log):
        link.updates.put_nowait(types.UpdateShortChatMessage(7, 2, 3, "hello", 11, 1, NOW))
        push(link, types.UpdateDeleteMessages([7], 12, 1))
        push(link, types.UpdateChatUserTyping(3, types.PeerUser(2), types.SendMessageTypingAction()))
        assert (await log.event(Typing)).lane == (await log.message("hello")).lane == GROUP
        assert Deleted(-3, 7) in log
        assert log.gaps == []


async def test_a_basic_group_is_spoken_to_with_the_calls_of_a_private_chat():
    stored = types.Message(id=7, peer_id=types.PeerChat(3), date=NOW, message="ping", out=True)
    link = Script(
        SendMessage=[types.UpdateShortSentMessage(7, 11, 1, NOW)],
        GetHistory=[page(stored)],
        DeleteMessages=[types.messages.AffectedMessages(11, 1)],
    )
    async with driven(link) as (channel, log):
        (prompt,) = await channel.send(GROUP, Prompt("ping"))
        assert (prompt.lane, prompt.author.role) == (GROUP, Role.SENDER)
        assert list(await channel.history(GROUP)) == [prompt]
        await channel.delete(prompt)
        assert (log.of(Deleted), log.gaps) == ([Deleted(-3, 7)], [])
    assert link.asked[1][0].peer == types.InputPeerChat(3)
    assert link.asked[-1][0].revoke


async def test_a_hole_that_fills_is_lossless_and_one_that_does_not_is_repaired(monkeypatch):
    state = types.updates.State(14, 0, NOW, 0, 0)
    link = Script(GetDifference=[types.updates.Difference([in_dm(3, "missed")], [], [], [], [], state)])
    async with driven(link) as (_, log):
        for pts in (12, 11):
            push(link, types.UpdateNewMessage(in_dm(pts - 10, f"at {pts}"), pts, 1))
        await log.event(GapClosed)
        monkeypatch.setattr("harness.drivers.telegram.feed._HOLE_WAIT", 0.01)
        push(link, types.UpdateNewMessage(in_dm(4, "later"), 14, 1))
        await log.until(lambda: len(log.gaps) == 4)
        assert log.outcomes == [True, False]
        assert await log.message("missed")


async def test_a_send_that_telegram_calls_a_duplicate_is_found_and_not_sent_again():
    history = page(in_dm(9, "ping"), in_dm(8, "ping", out=True), in_dm(7, "ping", out=True))
    link = Script(SendMessage=["RANDOM_ID_DUPLICATE"], GetHistory=[history])
    async with driven(link) as (channel, _):
        assert (await channel.send(DM, Prompt("ping")))[0].id == 8


async def test_a_rich_message_that_comes_cut_short_is_fetched_whole():
    def rich(*texts, part=False):
        blocks = [types.PageBlockParagraph(types.TextPlain(text)) for text in texts]
        return in_dm(7, rich_message=types.RichMessage(blocks, [], [], part=part))

    link = Script(GetRichMessage=[page(rich("start", "end"))])
    async with driven(link) as (_, log):
        push(link, types.UpdateNewMessage(rich("start", part=True), 11, 1))
        assert (await log.message("start")).text == "start\nend"


async def test_an_unnamed_reaction_in_a_dm_that_is_not_ours_is_the_bot_s():
    counts = [types.ReactionCount(types.ReactionEmoji(e), 1, ours) for e, ours in (("🔥", 0), ("👍", None))]
    link = Script()
    async with driven(link) as (_, log):
        push(link, types.UpdateMessageReactions(types.PeerUser(2), 7, types.MessageReactions(counts)))
        await log.event(Reacted)
        assert [(event.author.role, event.emoji) for event in log] == [(Role.SENDER, "🔥"), (Role.BOT, "👍")]


async def test_a_short_page_is_not_the_end_of_history():
    pages = [SimpleNamespace(messages=[in_dm(at, "x") for at in ids], users=[]) for ids in ([9], [7, 6], [])]
    async with driven(Script(GetHistory=pages)) as (channel, _):
        assert [message.id for message in await channel.history(DM)] == [6, 7, 9]


async def test_a_download_follows_its_file_and_never_ends_early_in_silence():
    document = types.Document(7, 0, b"", NOW, "text/plain", 5, 2, [])
    link = Script(GetFile=["FILE_MIGRATE_4", SimpleNamespace(bytes=b"whole"), SimpleNamespace(bytes=b"cut")])
    assert [piece async for piece in files.download(link, document, DM)] == [b"whole"]
    assert [options["dc_id"] for _, options in link.asked] == [2, 4]
    with pytest.raises(Blocked, match="only 3 of"):
        await anext(files.download(link, document, DM))


async def test_dialogs_are_paged_for_an_id_and_a_name_found_there_is_not_resolved():
    def dialogs(peer, users, chats):
        dialog = types.Dialog.__new__(types.Dialog)
        dialog.peer, dialog.top_message = peer, 7
        top = types.Message(id=7, peer_id=peer, date=NOW, message="")
        return types.messages.DialogsSlice(300, [dialog], [top], chats, users)

    link = Script(
        GetDialogs=[dialogs(types.PeerUser(2), [BOT], []), dialogs(types.PeerChat(3), [], [BASIC_GROUP])]
    )
    assert await find(link, ["@a_bot", "-3"]) == {"@a_bot": BOT, "-3": BASIC_GROUP}
    assert link.asked[1][0].offset_peer.user_id == 2


async def test_a_hole_that_telegram_has_nothing_for_is_asked_about_once(monkeypatch):
    monkeypatch.setattr("harness.drivers.telegram.feed._HOLE_WAIT", 0.01)
    link = Script(GetDifference=[types.updates.DifferenceEmpty(NOW, 0)])
    async with driven(link) as (_, log):
        push(link, types.UpdateReadMessagesContents([], 500, 1))
        await log.event(GapClosed)
        push(link, types.UpdateNewMessage(in_dm(1, "next"), 11, 1))
        await log.message("next")
        assert log.outcomes == [True]


async def test_an_empty_message_of_some_channel_is_no_hole_in_the_account():
    link = Script()
    async with driven(link) as (_, log):
        push(link, types.UpdateNewChannelMessage(types.MessageEmpty(5, None), 90_000, 1))
        push(link, types.UpdateNewMessage(in_dm(1, "next"), 11, 1))
        await log.message("next")
        assert log.gaps == []


async def test_reactions_that_do_not_say_which_are_ours_are_not_taken_for_the_bot_s():
    counts = types.MessageReactions([types.ReactionCount(types.ReactionEmoji("👍"), 1)], min=True)
    link = Script()
    async with driven(link) as (_, log):
        push(link, types.UpdateMessageReactions(types.PeerUser(2), 7, counts))
        push(link, types.UpdateNewMessage(in_dm(8, "next"), 11, 1))
        await log.message("next")
        assert log.of(Reacted) == []


async def test_an_ephemeral_message_is_read_like_a_draft():
    whisper = types.EphemeralMessage(1, types.PeerUser(2), 1, NOW, "only for you", peer_id=types.PeerChat(3))
    link = Script()
    async with driven(link) as (_, log):
        push(link, types.UpdateNewEphemeralMessage(whisper))
        typing = await log.event(Typing)
        assert (typing.lane, typing.author.role, typing.draft) == (GROUP, Role.BOT, "only for you")
