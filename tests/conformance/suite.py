"""What every driver that sends must do. It needs only a `stage`, so it runs against the real services too."""

import hashlib

import pytest

from harness.core.actions import Action
from harness.core.chat_events import Deleted, Reacted, Seen, Typing
from harness.core.values import Button, Format, Place, Platform, Role, Span
from harness.drivers.base import Prompt, Upload
from harness.errors import Blocked
from tests.conformance.stage import word

PLACES = [Place.DM, Place.GROUP, Place.THREAD]


def forbidden(stage, place, action):
    """Why the platform lets no driver of this kind do it. Known here, so that no driver excuses itself."""
    if stage.channel.connection.platform is Platform.DISCORD and place is Place.DM:
        return "one Discord bot cannot DM another"
    if stage.is_bot_api and action is Action.REACT:
        return "a Telegram bot is not told of another's reactions"
    return None


def usable(stage, place, action=Action.SEND):
    lane = stage.lane(place)
    if lane is None and stage.is_live:
        pytest.skip(f"the target has no {place}")
    why = forbidden(stage, place, action)
    assert bool(stage.channel.obstacle(action, lane) or stage.channel.needs_person(action, lane)) == bool(why)
    if why:
        pytest.skip(why)
    return lane


def fully_observed(stage, place):
    if stage.is_bot_api:
        pytest.skip("the Bot API does not report this")
    return usable(stage, place)


@pytest.mark.anyio
class Conformance:
    @pytest.mark.parametrize("place", PLACES)
    async def test_a_prompt_goes_out_as_written_and_the_answer_is_seen_in_its_lane(self, stage, place):
        lane, text, answer = usable(stage, place), f"__init__.py *x* {word()}", word()
        await stage.channel.watch(lane)
        prompt = await stage.channel.send(lane, Prompt(text))
        await stage.bot.say(lane, answer)
        seen = await stage.log.message(answer)
        assert (prompt.text, prompt.lane, prompt.author.role) == (text, lane, Role.SENDER)
        assert (seen.text, seen.lane, seen.reply_to, seen.edited) == (answer, lane, None, None)
        assert seen.author.id == stage.channel.connection.bot_id
        assert seen.id > prompt.id

    @pytest.mark.parametrize("place", PLACES[1:])
    async def test_replies_are_kept_in_both_directions(self, stage, place):
        lane, answer = usable(stage, place), word()
        prompt = await stage.channel.send(lane, Prompt(stage.channel.address(word(), lane)))
        await stage.bot.say(lane, answer, reply_to=prompt.id)
        seen = await stage.log.message(answer)
        again = await stage.channel.send(lane, Prompt(word(), reply_to=seen.id))
        assert (prompt.reply_to, seen.reply_to, again.reply_to) == (None, prompt.id, seen.id)
        assert seen.lane == again.lane == lane

    async def test_every_revision_is_seen_and_can_be_put_in_order(self, stage):
        lane, texts = usable(stage, Place.THREAD), [word() for _ in range(4)]
        message_id = await stage.bot.say(lane, texts[0])
        for text in texts[1:]:
            await stage.bot.edit(lane, message_id, text)
        revisions = [await stage.log.message(text) for text in texts]
        times = [revision.edited for revision in revisions[1:]]
        assert {revision.id for revision in revisions} == {message_id}
        assert times == sorted(set(times))

    @pytest.mark.parametrize("place", PLACES)
    async def test_a_deletion_names_the_message_that_was_seen(self, stage, place):
        lane, text = fully_observed(stage, place), word()
        await stage.bot.delete(lane, await stage.bot.say(lane, text))
        seen = await stage.log.message(text)
        assert await stage.log.event(Deleted, lambda event: (event.chat, event.id) == seen.ref)

    async def test_formatting_is_found_after_emoji_and_right_to_left_text(self, stage):
        lane, mark = usable(stage, Place.GROUP), word()
        await stage.bot.say_formatted(lane, f"{mark} 👩‍💻 שלום")
        seen = await stage.log.message(mark)
        assert set(seen.spans) == {Span(style, style.value[0]) for style in Format}

    async def test_a_link_button_is_not_pressable(self, stage):
        lane, text = usable(stage, Place.GROUP), word()
        await stage.bot.offer(lane, text)
        assert (await stage.log.message(text)).buttons == (
            Button("Yes", row=1, column=1),
            Button("Docs", pressable=False, url="https://example.com/", row=1, column=2),
        )

    async def test_the_address_behind_a_button_or_a_link_is_reported(self, stage):
        lane, offer, formatted = usable(stage, Place.GROUP), word(), word()
        await stage.bot.offer(lane, offer)
        await stage.bot.say_formatted(lane, formatted)
        assert (await stage.log.message(offer)).links == ("https://example.com/",)
        seen = await stage.log.message(formatted)
        assert "https://example.com/" in " ".join([seen.text, *seen.links])

    @pytest.mark.parametrize("place", PLACES)
    async def test_a_file_from_the_bot_is_streamed_byte_for_byte(self, stage, place):
        lane, text = usable(stage, place), word()
        content = hashlib.shake_128(b"file").digest(70_000)
        await stage.bot.upload(lane, text, Upload("report.pdf", content))
        seen = await stage.log.message(text)
        [file] = seen.attachments
        assert (file.name, file.content_type, file.size) == ("report.pdf", "application/pdf", len(content))
        assert "/" not in file.id
        assert b"".join([piece async for piece in stage.channel.download(seen, file)]) == content

    @pytest.mark.parametrize("count", [1, 2])
    async def test_a_prompt_carries_its_files(self, stage, count):
        lane, text = usable(stage, Place.THREAD), word()
        files = tuple(Upload(f"note{index}.txt", f"note {index}".encode()) for index in range(count))
        sent = await stage.channel.send(lane, Prompt(text, files))
        assert (sent.text, sent.lane, sent.attachments[0].name) == (text, lane, "note0.txt")
        assert [piece async for piece in stage.channel.download(sent, sent.attachments[0])] == [b"note 0"]

    @pytest.mark.parametrize("place", PLACES)
    async def test_an_edit_of_the_prompt_is_seen_and_may_change_nothing(self, stage, place):
        lane, text = usable(stage, place, Action.EDIT), word()
        prompt = await stage.channel.send(lane, Prompt(word()))
        await stage.channel.edit(prompt, text)
        await stage.channel.edit(prompt, text)
        assert (await stage.log.message(text, Role.SENDER)).id == prompt.id

    @pytest.mark.parametrize("place", PLACES)
    async def test_a_prompt_is_deleted_and_may_be_gone_already(self, stage, place):
        lane = usable(stage, place, Action.DELETE)
        kept, gone = [await stage.channel.send(lane, Prompt(word())) for _ in range(2)]
        await stage.channel.delete(gone)
        await stage.channel.delete(gone)
        assert set(stage.log.of(Deleted)) == {Deleted(*gone.ref)}
        assert await stage.channel.history(lane, after=kept.id - 1) in ([kept], None)
        assert False not in stage.log.outcomes
        with pytest.raises(Blocked):
            await stage.channel.edit(gone, word())

    async def test_it_is_blind_only_to_what_the_platform_hides(self, stage):
        for what in ("typing", "reactions"):
            assert bool(stage.channel.blind_to(what, stage.group)) == stage.is_bot_api

    async def test_reactions_name_who_made_them(self, stage):
        lane = usable(stage, Place.THREAD, Action.REACT)
        prompt = await stage.channel.send(lane, Prompt(word()))
        await stage.bot.react(lane, prompt.id, "👍")
        await stage.channel.react(prompt, "🔥")
        for role, emoji in ((Role.BOT, "👍"), (Role.SENDER, "🔥")):
            event = await stage.log.event(Reacted, lambda event, role=role: event.author.role is role)
            assert (event.chat, event.id, event.emoji, event.removed) == (*prompt.ref, emoji, False)

    @pytest.mark.parametrize("place", PLACES)
    async def test_typing_is_seen_in_its_lane(self, stage, place):
        lane = fully_observed(stage, place)
        await stage.bot.type(lane)
        typing = await stage.log.event(Typing, lambda event: event.author.role is Role.BOT)
        assert typing.lane == lane

    @pytest.mark.parametrize("place", PLACES)
    async def test_history_is_what_survives_in_the_lane_just_as_it_was_pushed(self, stage, place):
        lane, kept = fully_observed(stage, place), word()
        first, second = [await stage.channel.send(lane, Prompt(word())) for _ in range(2)]
        await stage.bot.delete(lane, await stage.bot.say(lane, word()))
        await stage.bot.edit(lane, await stage.bot.say(lane, word()), kept)
        for other in filter(None, {stage.group, stage.thread} - {lane}):
            await stage.bot.say(other, word())
        pushed = await stage.log.message(kept)
        assert list(await stage.channel.history(lane, after=first.id)) == [second, pushed]
        assert list(await stage.channel.history(lane, limit=1)) == [pushed]
        assert list(await stage.channel.history(lane, after=pushed.id)) == []

    async def test_once_history_was_read_an_earlier_answer_is_known(self, stage):
        lane, text = usable(stage, Place.GROUP), word()
        prompt = await stage.channel.send(lane, Prompt(word()))
        await stage.bot.say(lane, text)
        read = await stage.channel.history(lane, after=prompt.id)
        known = [seen.message for seen in stage.log.of(Seen)] if read is None else read
        assert text in [message.text for message in known]

    async def test_a_thread_is_made_used_and_removed(self, stage):
        if stage.is_live and not stage.channel.connection.can_create_threads:
            pytest.skip("the sender may not create threads")
        lane, text = await stage.channel.create_thread(word()), word()
        try:
            await stage.channel.watch(lane)
            prompt = await stage.channel.send(lane, Prompt(word()))
            await stage.bot.say(lane, text)
            assert (await stage.log.message(text)).lane == prompt.lane == lane
            assert lane.parent == stage.group
            assert str(lane.thread) in stage.channel.describe(lane)
        finally:
            await stage.channel.remove_thread(lane)

    async def test_a_thread_that_it_did_not_make_is_never_removed(self, stage):
        lane = usable(stage, Place.THREAD)
        with pytest.raises(Blocked, match="did not create"):
            await stage.channel.remove_thread(lane)

    async def test_a_prompt_that_the_platform_refuses_blocks_with_its_reason(self, stage):
        lane = usable(stage, Place.GROUP)
        with pytest.raises(Blocked) as refused:
            await stage.channel.send(lane, Prompt("x" * (stage.channel.connection.platform.text_limit + 1)))
        assert refused.value.reason == "prompt_refused"

    async def test_the_ids_that_it_resolved_are_listed_as_private(self, stage):
        connection = stage.channel.connection
        ids = {
            connection.bot_id,
            connection.sender_id,
            *(lane.thread or lane.chat for lane in connection.lanes),
        }
        assert set(map(str, ids)) <= connection.private
