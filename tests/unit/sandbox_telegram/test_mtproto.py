import os

import anyio
import pytest
from telethon import errors, functions, types

from harness.core.values import Lane, Place, SenderKind
from harness.sandbox.base import Switches
from harness.sandbox.telegram.calls import supported
from harness.sandbox.telegram.model import Content
from harness.sandbox.telegram.server import serve
from tests.unit.sandbox_telegram.clients import connected, keyboard, png, until

pytestmark = pytest.mark.anyio

BOT = "sandbox_bot"


def test_every_listed_request_is_one_of_telethons():
    names = [name for title, names in supported().items() if title.startswith("MTProto") for name in names]
    for space, _, name in (name.partition(".") for name in names):
        assert hasattr(getattr(functions, space), f"{name[0].upper()}{name[1:]}Request")


async def test_each_start_has_new_credentials_and_the_topics_asked_for(server):
    async with serve(Switches(), [777, 1]) as other:
        ours, theirs = server.settings(), other.settings()
    assert {777, 35, 16456} < set(theirs.target.topics)
    assert len(theirs.target.topics) == 9
    assert (ours.state_dir.is_dir(), theirs.state_dir.exists()) == (True, False)
    for name in ("session", "bot_token", "sender_token", "api_hash"):
        assert getattr(ours, name) != getattr(theirs, name)


async def test_an_error_inside_serve_comes_out_as_itself():
    with pytest.raises(KeyError):
        async with serve(Switches()):
            raise KeyError


async def test_the_two_sides_of_a_dm_have_their_own_message_ids(bot, user, dm):
    prompt = await user.send_message(BOT, "/start __init__")
    seen = await bot.next()
    assert seen["message_id"] != prompt.id
    assert (seen["text"], seen["entities"][0]["type"]) == ("/start __init__", "bot_command")
    await bot(
        "sendMessage",
        chat_id=dm,
        text="😀 *hi*",
        parse_mode="Markdown",
        reply_to_message_id=seen["message_id"],
    )
    pushed = await user.push(types.UpdateShortMessage)
    assert (pushed.message, pushed.reply_to.reply_to_msg_id) == ("😀 hi", prompt.id)
    assert pushed.entities == [types.MessageEntityBold(3, 2)]


async def test_a_topic_message_looks_like_a_reply_and_a_reply_names_its_topic(bot, user, group):
    prompt = await user.send_message(group, "hi", reply_to=35)
    await bot("sendMessage", chat_id=group, text="plain", message_thread_id=35)
    await bot("sendMessage", chat_id=group, text="reply", reply_parameters={"message_id": prompt.id})
    await bot("sendMessage", chat_id=group, text="general")
    plain, reply, general = [
        (await user.push(types.UpdateNewChannelMessage)).message.reply_to for _ in range(3)
    ]
    assert (plain.forum_topic, plain.reply_to_msg_id, plain.reply_to_top_id) == (True, 35, None)
    assert (reply.forum_topic, reply.reply_to_msg_id, reply.reply_to_top_id) == (True, prompt.id, 35)
    assert general is None


async def test_edits_deletes_typing_and_drafts_are_pushed(bot, user, group, dm):
    it = {"chat_id": group, "message_id": (await bot("sendMessage", chat_id=group, text="a"))["message_id"]}
    await bot("editMessageText", **it, text="b")
    await bot("deleteMessage", **it)
    await bot("sendChatAction", chat_id=group, message_thread_id=35, action="typing")
    await bot("sendMessageDraft", chat_id=dm, draft_id=5, text="so far")
    assert (await user.push(types.UpdateEditChannelMessage)).message.message == "b"
    assert (await user.push(types.UpdateDeleteChannelMessages)).messages == [it["message_id"]]
    assert (await user.push(types.UpdateChannelUserTyping)).top_msg_id == 35
    assert (await user.push(types.UpdateUserTyping)).action.text.text == "so far"


async def test_the_users_edit_reaches_the_bot_and_its_delete_empties_history(bot, user):
    prompt = await user.send_message(BOT, "a")
    await prompt.edit("b")
    assert ((await bot.next())["text"], (await bot.next("edited_message"))["text"]) == ("a", "b")
    with pytest.raises(errors.MessageNotModifiedError):
        await prompt.edit("b")
    await prompt.delete()
    assert await user.get_messages(BOT, ids=prompt.id) is None


async def test_reactions_go_both_ways_and_reach_only_a_bot_that_asked(bot, user, group):
    prompt = await user.send_message(group, "a")

    async def react(emoji):
        await user(
            functions.messages.SendReactionRequest(group, prompt.id, reaction=[types.ReactionEmoji(emoji)])
        )

    await react("🔥")
    unasked = await bot.updates(allowed_updates=["message_reaction"])
    assert [[*update][1] for update in unasked] == ["message", "edited_message"]
    await react("❤\ufe0f")
    change = await bot.next("message_reaction")
    assert (change["old_reaction"][0]["emoji"], change["new_reaction"][0]["emoji"]) == ("🔥", "❤")
    await bot(
        "setMessageReaction", chat_id=group, message_id=prompt.id, reaction=[{"type": "emoji", "emoji": "👀"}]
    )
    listed = await user(functions.messages.GetMessageReactionsListRequest(group, prompt.id, 10))
    assert [one.reaction.emoticon for one in listed.reactions] == ["👀", "❤"]
    await until(lambda: any(len(u.reactions.results) == 2 for u in user.pushed if hasattr(u, "reactions")))


async def test_a_press_gets_the_bots_answer_or_times_out(server, bot, user, dm):
    await bot("sendMessage", chat_id=dm, text="a", reply_markup=keyboard())
    (message,) = await user.get_messages(BOT)

    async def answer():
        press = await bot.next("callback_query")
        await bot("answerCallbackQuery", callback_query_id=press["id"], text=f"got {press['data']}")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(answer)
        assert (await message.click(0)).message == "got go"
    server.world.callback_timeout = 0
    for data, error in ((b"go", errors.BotResponseTimeoutError), (b"other", errors.DataInvalidError)):
        with pytest.raises(error):
            await user(functions.messages.GetBotCallbackAnswerRequest(BOT, message.id, data=data))


async def test_every_kind_of_keyboard_reaches_the_user(bot, user, dm):
    url = "https://example.invalid/"
    inline = [
        {"url": url},
        {"web_app": {"url": url}},
        {"copy_text": {"text": "c"}},
        {"switch_inline_query": ""},
    ]
    markups = {
        types.ReplyInlineMarkup: {"inline_keyboard": [[{"text": "b", **button} for button in inline]]},
        types.ReplyKeyboardMarkup: {"keyboard": [["a", {"text": "b", "request_contact": True}]]},
        types.ReplyKeyboardHide: {"remove_keyboard": True},
        types.ReplyKeyboardForceReply: {"force_reply": True},
    }
    for kind, markup in markups.items():
        await bot("sendMessage", chat_id=dm, text="a", reply_markup=markup)
        assert isinstance((await user.push(types.UpdateNewMessage)).message.reply_markup, kind)


async def test_files_keep_their_bytes_both_ways(bot, user, dm):
    data = os.urandom(300_000)
    await user.send_file(BOT, await user.upload_file(data, file_name="a b.bin"), caption="c")
    seen = await bot.next()
    assert (seen["caption"], seen["document"]["file_name"]) == ("c", "a b.bin")
    assert await bot.download(seen["document"]["file_id"]) == data
    await bot("sendDocument", chat_id=dm, document=("back.bin", data))
    await bot("sendPhoto", chat_id=dm, photo=("p.png", png()))
    photo, document = await user.get_messages(BOT, 2)
    assert (await document.download_media(bytes), await photo.download_media(bytes)) == (data, png())


async def test_an_album_reaches_the_bot_as_one_media_group(bot, user):
    await user.send_file(BOT, [await user.upload_file(png(side), file_name="p.png") for side in (4, 5)])
    one, two = await bot.next(), await bot.next()
    assert one["media_group_id"] == two["media_group_id"]
    assert [one["photo"][0]["width"], two["photo"][0]["width"]] == [4, 5]


async def test_history_pages_by_topic_and_by_id(server, user, group):
    world = server.world
    for index in range(500):
        world.post(
            world.bot, world.group, Content(str(index)), topic=world.group.topics[35] if index % 2 else None
        )
    topic = await user.get_messages(group, None, reply_to=35, wait_time=0)
    assert [message.raw_text for message in topic[:-1]] == [str(index) for index in range(499, 0, -2)]
    newer = await user.get_messages(group, None, min_id=topic[120].id, reverse=True, wait_time=0)
    assert [message.raw_text for message in newer] == [str(index) for index in range(260, 500)]


async def test_a_repeated_random_id_posts_once(bot, user, group):
    request = functions.messages.SendMessageRequest(group, "once", random_id=42)
    first, second = await user(request), await user(request)
    assert first.updates[0].id == second.updates[0].id
    assert await bot.texts() == ["once"]


async def test_a_difference_has_each_message_as_it_is_now(server, user, group):
    world, state = server.world, await user(functions.updates.GetStateRequest())
    pts = (await user(functions.channels.GetFullChannelRequest(group))).full_chat.pts
    for chat in (world.dm, world.group):
        world.edit(world.bot, world.post(world.bot, chat, Content("first")), Content("second"))
        world.delete(world.bot, chat, [world.post(world.bot, chat, Content("gone"))])
    common = functions.updates.GetDifferenceRequest(state.pts, state.date, 0)
    channel = functions.updates.GetChannelDifferenceRequest(
        group, types.ChannelMessagesFilterEmpty(), pts, 100
    )
    for request in (common, channel):
        assert [message.message for message in (await user(request)).new_messages] == ["second"]
    assert isinstance((await user(common)).other_updates[-1], types.UpdateChannelTooLong)
    server.switches.failed_resume = True
    assert isinstance(await user(common), types.updates.DifferenceTooLong)
    assert isinstance(await user(channel), types.updates.ChannelDifferenceTooLong)


async def test_topics_are_created_listed_closed_and_deleted(server, bot, user, group):
    async def listed():
        found = await user(functions.messages.GetForumTopicsRequest(group, None, 0, 0, 100))
        return {topic.id for topic in found.topics}

    topic = (await user(functions.messages.CreateForumTopicRequest(group, "New"))).updates[0].id
    assert await listed() == {1, topic, *server.settings().target.topics}
    assert (await bot.next())["forum_topic_created"]["name"] == "New"
    await user(functions.messages.EditForumTopicRequest(group, topic, closed=True))
    server.switches.privacy_mode = True
    assert "TOPIC_CLOSED" in await bot.refusal(
        "sendMessage", chat_id=group, message_thread_id=topic, text="a"
    )
    await user(functions.messages.DeleteTopicHistoryRequest(group, topic))
    assert topic not in await listed()
    (gone,) = (await user(functions.messages.GetForumTopicsByIDRequest(group, [topic]))).topics
    assert isinstance(gone, types.ForumTopicDeleted)


async def test_members_and_their_rights_can_be_looked_up(server, bot, user, group):
    await bot("setMyCommands", commands=[{"command": "go", "description": "Go"}])
    full = await user(functions.users.GetFullUserRequest(BOT))
    assert (full.users[0].bot_chat_history, full.full_user.bot_info.commands[0].command) == (True, "go")
    assert (await user.get_permissions(group, BOT)).is_admin
    assert len(await user.get_participants(group)) == 6
    server.switches.deny = frozenset({"attach_files"})
    banned = (await user.get_permissions(group, BOT)).participant.banned_rights
    assert (banned.send_docs, banned.send_plain) == (True, False)
    server.switches.bot_absent = True
    with pytest.raises(errors.UserNotParticipantError):
        await user.get_permissions(group, BOT)


async def test_unknown_peers_and_requests_are_refused(server, user):
    with pytest.raises(errors.UsernameNotOccupiedError):
        await user(functions.contacts.ResolveUsernameRequest("nobody_here"))
    with pytest.raises(errors.PeerIdInvalidError):
        await user.send_message(types.InputPeerUser(server.world.bot.id, 0), "a")
    with pytest.raises(errors.MessageTooLongError):
        await user.send_message(BOT, "x" * 4097)
    with pytest.raises(errors.BadRequestError, match=r"does not implement contacts\.getContacts"):
        await user(functions.contacts.GetContactsRequest(0))


async def test_the_observer_sees_what_a_person_says(server, user, group):
    await server.person_says(Lane(Place.DM, server.world.bot.id), "from my phone")
    await server.person_runs(Lane(Place.THREAD, group, 35), "/media status")
    assert (await user.push(types.UpdateShortMessage)).out
    message = (await user.push(types.UpdateNewChannelMessage)).message
    assert message.message == f"/media@{BOT} status"
    assert message.from_id.user_id == server.settings(SenderKind.PERSON).target.person


async def test_sign_in_by_code_and_password_then_log_out(server):
    sign_in = server.sign_in
    sign_in.password = "pässword"
    session = server.new_session()
    async with connected(server, session) as user:
        assert await user.get_me() is None
        with pytest.raises(errors.PhoneNumberInvalidError):
            await user.send_code_request("+15550100")
        await user.send_code_request(sign_in.phone)
        with pytest.raises(errors.PhoneCodeInvalidError):
            await user.sign_in(sign_in.phone, "1")
        with pytest.raises(errors.SessionPasswordNeededError):
            await user.sign_in(sign_in.phone, sign_in.code)
        with pytest.raises(errors.PasswordHashInvalidError):
            await user.sign_in(password="wrong")
        assert await user.get_me() is None
        assert (await user.sign_in(password="pässword")).id == server.world.user.id
        assert await user.log_out()
    async with connected(server, session) as user:
        assert await user.get_me() is None


async def test_sign_in_by_qr_code(server):
    async def scan(url):
        await until(lambda: len(user.list_event_handlers()) == 2)
        server.sign_in.accept_qr(url)

    async with connected(server, server.new_session()) as user, anyio.create_task_group() as tasks:
        login = await user.qr_login()
        tasks.start_soon(scan, login.url)
        assert (await login.wait()).id == server.world.user.id
    with pytest.raises(LookupError):
        server.sign_in.accept_qr(login.url)


async def test_a_download_must_keep_to_telegrams_alignment(bot, user, dm):
    await bot("sendDocument", chat_id=dm, document=("a.bin", b"a"))
    file = (await user.get_messages(BOT))[0].document
    place = types.InputDocumentFileLocation(file.id, file.access_hash, file.file_reference, "")
    for offset, limit, error in ((1, 4096, errors.OffsetInvalidError), (0, 12288, errors.LimitInvalidError)):
        with pytest.raises(error):
            await user(functions.upload.GetFileRequest(place, offset, limit))


async def test_a_reply_to_a_missing_message_stays_in_its_topic_only_if_that_is_named(bot, user, group):
    for top in (35, None):
        await user(
            functions.messages.SendMessageRequest(group, "a", reply_to=types.InputReplyToMessage(7, top))
        )
        assert (await bot.next()).get("message_thread_id") == top


async def test_a_voice_note_from_the_user_is_one_to_the_bot(bot, user):
    voice = [types.DocumentAttributeAudio(3, voice=True)]
    await user.send_file(BOT, await user.upload_file(b"OggS", file_name="a.ogg"), attributes=voice)
    assert (await bot.next())["voice"]["duration"] == 3
