"""What a Telegram sender does besides typing. It needs only a `stage`, so it runs against Telegram too."""

import anyio
import pytest

from harness.core.actions import Action
from harness.core.user_actions import FileKind, Upload, UserAction
from harness.core.values import ButtonKind, Place, Platform, Role
from tests.conformance.stage import word
from tests.conformance.suite import usable
from tests.media import ogg
from tests.unit.sandbox_telegram.clients import png

PHOTO = Upload("a.png", png(64, 48), FileKind.PHOTO)


async def lane_of(stage, place, *, account=False):
    if stage.channel.connection.platform is not Platform.TELEGRAM or (account and stage.is_bot_api):
        pytest.skip("only a Telegram account does this")
    await stage.bot.skip_updates()
    return usable(stage, place)


@pytest.mark.anyio
class TelegramConformance:
    @pytest.mark.parametrize("place", [Place.DM, Place.THREAD])
    async def test_photos_arrive_as_an_album_with_one_caption(self, stage, place):
        lane = await lane_of(stage, place)
        text = stage.channel.address(f"/{word()}", lane)
        done = await stage.channel.perform(UserAction(Action.SEND, lane, text=text, files=(PHOTO, PHOTO)))
        first, second = [await stage.bot.next_update("message") for _ in range(2)]
        assert (first["caption"], second.get("caption"), len(set(done.prompts))) == (text, None, 2)
        assert first["media_group_id"] == second["media_group_id"]
        assert (second["photo"][-1]["width"], second.get("message_thread_id")) == (64, lane.thread)

    async def test_a_voice_note_has_its_duration(self, stage):
        lane = await lane_of(stage, Place.DM)
        await stage.channel.perform(
            UserAction(Action.SEND, lane, files=(Upload("a.ogg", ogg(2), FileKind.VOICE),))
        )
        assert (await stage.bot.next_update("message"))["voice"]["duration"] == 2

    async def test_a_location_and_a_contact_are_shared(self, stage):
        lane = await lane_of(stage, Place.DM)
        await stage.channel.perform(UserAction(Action.LOCATION, lane, values=("59.9", "10.7")))
        assert round((await stage.bot.next_update("message"))["location"]["latitude"], 3) == 59.9
        await stage.channel.perform(UserAction(Action.CONTACT, lane, values=("Ada", "+9996621111")))
        assert (await stage.bot.next_update("message"))["contact"]["first_name"] == "Ada"

    @pytest.mark.parametrize("place", [Place.DM, Place.THREAD])
    async def test_a_forward_stays_in_its_lane_and_is_the_senders(self, stage, place):
        lane = await lane_of(stage, place, account=place is not Place.DM)
        await stage.bot.say(lane, text := word())
        done = await stage.channel.perform(
            UserAction(Action.FORWARD, lane, subject=(await stage.log.message(text)).id)
        )
        forward = await stage.log.message(text, Role.SENDER)
        assert (forward.lane, (forward.id,)) == (lane, done.prompts)
        assert (await stage.bot.next_update("message"))["forward_origin"]["sender_user"]["is_bot"]

    async def test_a_vote_names_its_options(self, stage):
        lane = await lane_of(stage, Place.DM, account=True)
        await stage.bot.call(
            "sendPoll", lane, question=(text := word()), options=["a", "b"], is_anonymous=False
        )
        poll = await stage.log.message(text)
        await stage.channel.perform(UserAction(Action.VOTE, lane, subject=poll.id, values=("b",)))
        assert (poll.poll, (await stage.bot.next_update("poll_answer"))["option_ids"]) == (("a", "b"), [1])

    async def test_a_mini_app_sends_its_data(self, stage):
        lane = await lane_of(stage, Place.DM, account=True)
        keys = [[{"text": "Open", "web_app": {"url": "https://example.com/"}}]]
        await stage.bot.say(lane, text := word(), reply_markup={"keyboard": keys})
        message = await stage.log.message(text)
        assert message.buttons[0].kind is ButtonKind.WEB_APP
        await stage.channel.perform(UserAction(Action.WEB_APP, lane, text="{}", subject=message.id))
        assert (await stage.bot.next_update("message"))["web_app_data"] == {
            "data": "{}",
            "button_text": "Open",
        }

    async def test_an_inline_result_is_offered_and_then_read_as_the_bots(self, stage):
        lane, text = await lane_of(stage, Place.THREAD, account=True), word()
        if not (await stage.bot.api.call("getMe", {}))["supports_inline_queries"]:
            pytest.skip("the bot's inline mode is off")

        async def answer():
            query = await stage.bot.next_update("inline_query")
            result = {
                "type": "article",
                "id": "1",
                "title": "One",
                "input_message_content": {"message_text": text},
            }
            await stage.bot.api.call(
                "answerInlineQuery", {"inline_query_id": query["id"], "results": [result]}
            )

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(answer)
            assert (
                await stage.channel.perform(UserAction(Action.INLINE, lane, text=text))
            ).offer.choices == ("One",)
        await stage.channel.perform(UserAction(Action.CLICK, lane, text="One"))
        assert (await stage.log.message(text, Role.BOT)).lane == lane

    async def test_the_second_account_is_a_person_with_a_dm_of_their_own(self, stage):
        group = await lane_of(stage, Place.GROUP, account=True)
        if why := stage.is_live and stage.channel.lacks_other(group):
            pytest.skip(why)
        theirs = stage.channel.connection.other_dm
        for lane in (group, theirs):
            await stage.channel.other.perform(UserAction(Action.SEND, lane, text=(text := word())))
            assert (await stage.log.message(text, Role.PERSON)).lane == lane
            assert (await stage.bot.next_update("message"))["from"]["id"] == theirs.chat
        await stage.bot.api.call("sendMessage", {"chat_id": theirs.chat, "text": (answer := word())})
        seen = await stage.log.message(answer)
        assert (seen.lane, list(await stage.channel.history(theirs, after=seen.id - 1))) == (theirs, [seen])
