import io
import json
from urllib.parse import urlencode

import anyio
import pytest

from harness.core.values import Lane, Place
from harness.sandbox.telegram.calls import supported
from tests.unit.sandbox_telegram.clients import INVOICE, PATIENCE, keyboard, png

pytestmark = pytest.mark.anyio

FILES = {
    "sendPhoto": "photo",
    "sendDocument": "document",
    "sendAudio": "audio",
    "sendVideo": "video",
    "sendAnimation": "animation",
    "sendVoice": "voice",
    "sendVideoNote": "video_note",
    "sendSticker": "sticker",
}


async def test_every_supported_method_gives_what_aiogram_and_telethon_accept(server, bot, user, group, dm):
    at = {"chat_id": group}
    for method in ("getMe", "getWebhookInfo", "getMyCommands", "deleteMyCommands", "getChatMenuButton"):
        await bot(method)
    for field in ("Name", "Description", "ShortDescription", "DefaultAdministratorRights"):
        await bot(f"setMy{field}", name="N", description="D", short_description="S", rights={})
        await bot(f"getMy{field}")
    await bot("setMyCommands", commands=[{"command": "start", "description": "Start"}])
    await bot("setChatMenuButton", menu_button={"type": "commands"})
    for method in ("getChat", "getChatAdministrators", "getChatMemberCount", "getChatMembersCount"):
        await bot(method, **at)
    await bot("getChat", chat_id=dm)
    for member in server.world.accounts:
        await bot("getChatMember", **at, user_id=member)
    await bot("getUserProfilePhotos", user_id=dm)
    await bot("setChatTitle", **at, title="Renamed")
    await bot("setChatDescription", **at, description="About")

    for method, field in FILES.items():
        with_file = await bot(method, **at, **{field: ("a.png", png())})
    await bot.download(with_file["sticker"]["file_id"])
    album = [PHOTO] * 2
    photo, _ = await bot("sendMediaGroup", **at, media=album, p=("p.png", png()))
    await bot("editMessageCaption", **at, message_id=photo["message_id"], caption="c")
    await bot("editMessageMedia", **at, message_id=photo["message_id"], media=album[0], p=("q.png", png(5)))
    await bot("sendLocation", **at, latitude=1.5, longitude=2)
    await bot("sendVenue", **at, latitude=1.5, longitude=2, title="T", address="A")
    await bot("sendContact", **at, phone_number="+15550100", first_name="F")
    await bot("sendDice", **at)
    poll = await bot(
        "sendPoll", **at, question="Q", options=["a", {"text": "b"}], type="quiz", correct_option_id=1
    )
    await bot("stopPoll", **at, message_id=poll["message_id"])
    await bot("sendRichMessage", **at, rich_message={"markdown": "# Hi"})
    await bot("sendRichMessageDraft", chat_id=dm, draft_id=1, rich_message={"html": "<p>Hi</p>"})
    await bot("sendMessageDraft", chat_id=dm, draft_id=1, text="Hi")
    await bot("sendChatAction", **at, action="typing")

    message = (await bot("sendMessage", **at, text="one"))["message_id"]
    it = {**at, "message_id": message}
    await bot("editMessageText", **it, text="two")
    await bot("editMessageReplyMarkup", **it, reply_markup=keyboard())
    await bot("setMessageReaction", **it, reaction=[{"type": "emoji", "emoji": "👍"}])
    for method in ("forwardMessage", "copyMessage", "forwardMessages", "copyMessages"):
        await bot(method, chat_id=dm, from_chat_id=group, message_id=message, message_ids=[message])
    await bot("pinChatMessage", **it)
    assert (await bot("getChat", **at))["pinned_message"]["message_id"] == message
    await bot("unpinChatMessage", **it)
    await bot("unpinAllChatMessages", **at)
    await server.person_clicks(Lane(Place.GROUP, group), message, "Go")
    await bot("answerCallbackQuery", callback_query_id=(await bot.updates())[-1]["callback_query"]["id"])

    topic = (await bot("createForumTopic", **at, name="New"))["message_thread_id"]
    for kind in ("ForumTopic", "GeneralForumTopic"):
        for method in (f"edit{kind}", f"close{kind}", f"reopen{kind}", f"unpinAll{kind}Messages"):
            await bot(method, **at, message_thread_id=topic, name="Other")
    await bot.updates()
    assert len(await user.get_messages(group, 100)) == len(server.world.group.posts)
    assert len(await user.get_messages("sandbox_bot", 100)) == 4

    await bot("deleteForumTopic", **at, message_thread_id=topic)
    await bot("deleteMessage", **it)
    await bot("deleteMessages", **at, message_ids=[message, photo["message_id"]])
    await bot("setWebhook", url=f"{server.api_url}/hook", drop_pending_updates=True)
    await bot("getWebhookInfo")
    await bot("deleteWebhook")
    await bot("getStickerSet", name="Animals")
    await bot("exportChatInviteLink", **at)
    link = (await bot("createChatInviteLink", **at))["invite_link"]
    for method in ("editChatInviteLink", "revokeChatInviteLink"):
        await bot(method, **at, invite_link=link)
    await bot("setChatPermissions", **at, permissions={"can_send_messages": True})
    for method in (
        "promoteChatMember",
        "restrictChatMember",
        "banChatMember",
        "kickChatMember",
        "unbanChatMember",
    ):
        await bot(method, **at, user_id=server.world.bystander.id)
    for method in ("sendInvoice", "createInvoiceLink"):
        await bot(method, **at, **INVOICE)
    await bot("leaveChat", **at)
    server.switches.clock_skew = 700
    await bot("close")
    await bot("logOut")

    listed = {name for title, names in supported().items() if title.startswith("Bot API") for name in names}
    after_a_users_action = {
        "answerInlineQuery",
        "answerShippingQuery",
        "answerPreCheckoutQuery",
        "refundStarPayment",
        "approveChatJoinRequest",
        "declineChatJoinRequest",
    }
    assert bot.succeeded == listed - after_a_users_action
    assert server.refusals == []


@pytest.mark.parametrize("form", ["query", "urlencoded", "json", "multipart"])
async def test_parameters_come_in_any_form_and_method_names_in_any_case(bot, http, dm, form):
    text = "я+&=" * 1024
    params = {"chat_id": str(dm), "text": text, "reply_markup": json.dumps(keyboard())}
    parts = "".join(
        f"--b\r\ncontent-disposition:form-data;name={k}\r\n\r\n{v}\r\n" for k, v in params.items()
    )
    kind, body = {
        "query": ("text/plain", ""),
        "urlencoded": ("application/x-www-form-urlencoded", urlencode(params)),
        "json": ("application/json; charset=utf-8", json.dumps(params)),
        "multipart": ("multipart/form-data; boundary=b", f"{parts}--b--\r\n"),
    }[form]
    async with http.post(
        f"{bot.url}/SENDmessage",
        params=params if form == "query" else {},
        data=body.encode(),
        headers={"Content-Type": kind},
    ) as response:
        sent = (await response.json())["result"]
    assert (sent["text"], sent["reply_markup"]) == (text, keyboard())


PHOTO = {"type": "photo", "media": "attach://p"}
REFUSALS = [
    ("sendMessage", {"text": "x" * 4097}, "message is too long"),
    ("sendMessage", {"text": ""}, "message text is empty"),
    ("sendMessage", {"text": " \n "}, "text must be non-empty"),
    ("sendMessage", {"text": "\ud83d"}, "strings must be encoded in UTF-8"),
    ("sendMessage", {"chat_id": 12345}, "chat not found"),
    ("sendMessage", {"chat_id": ""}, "chat_id is empty"),
    ("sendMessage", {"message_thread_id": 1}, "message thread not found"),
    ("sendMessage", {"message_thread_id": 36}, "message thread not found"),
    ("sendMessage", {"reply_parameters": {"message_id": 7}}, "message to be replied not found"),
    ("sendMessage", {"parse_mode": "rst"}, "unsupported parse_mode"),
    ("sendMessage", {"text": "a.b", "parse_mode": "MarkdownV2"}, "can't parse entities: Character '.'"),
    ("sendMessage", {"entities": [{"type": "bold", "offset": 0, "length": 9}]}, "entity ends after the end"),
    ("sendMessage", {"reply_markup": "{"}, "can't parse reply keyboard markup JSON object"),
    ("sendMessage", {"reply_markup": keyboard(callback_data="я" * 33)}, "BUTTON_DATA_INVALID"),
    ("sendMessage", {"reply_markup": keyboard(callback_data="")}, "can't parse inline keyboard button: Text"),
    ("sendMessage", {"reply_markup": keyboard(url="http://localhost")}, "inline keyboard button URL"),
    ("sendPhoto", {"photo": ("a.png", b"not a picture")}, "IMAGE_PROCESS_FAILED"),
    ("sendPhoto", {"photo": ("a.png", png(100, 1))}, "PHOTO_INVALID_DIMENSIONS"),
    ("sendPhoto", {"photo": ("a.png", png()), "caption": "x" * 1025}, "message caption is too long"),
    ("sendDocument", {"document": ("a.txt", b"")}, "file must be non-empty"),
    ("sendDocument", {"document": "made-up"}, "wrong file identifier"),
    ("sendMediaGroup", {"media": [{"type": "photo", "media": "attach://p"}]}, "can't parse InputMedia"),
    ("sendMediaGroup", {"media": [PHOTO] * 11, "p": ("a.png", png())}, "too many messages"),
    ("sendMediaGroup", {"media": [PHOTO, PHOTO | {"type": "document"}], "p": ("a", png())}, "document can't"),
    ("sendLocation", {"latitude": 91, "longitude": 0}, "wrong location specified"),
    ("sendPoll", {"question": "q", "options": ["a"] * 13}, "poll can't have more than 12 options"),
    ("sendMessage", {"reply_parameters": {"message_id": 35, "quote": "absent"}}, "QUOTE_TEXT_INVALID"),
    (
        "sendMessage",
        {"reply_markup": {"keyboard": [[{"text": "a", "request_contact": True}]]}},
        "phone number",
    ),
    ("setWebhook", {"url": "x", "secret_token": "a b"}, "secret token contains unallowed characters"),
    ("sendDocument", {}, "there is no document in the request"),
    ("editMessageText", {"message_id": 7}, "message to edit not found"),
    ("editMessageText", {"message_id": 35}, "message can't be edited"),
    ("deleteMessage", {"message_id": 7}, "message to delete not found"),
    ("deleteMessage", {"message_id": 35}, "message can't be deleted"),
    (
        "setMessageReaction",
        {"message_id": 35, "reaction": [{"type": "emoji", "emoji": "✅"}]},
        "REACTION_INVALID",
    ),
    ("sendChatAction", {"action": "dancing"}, "wrong parameter action in request"),
    ("sendMessageDraft", {"draft_id": 1}, "TEXTDRAFT_PEER_INVALID"),
    ("answerCallbackQuery", {"callback_query_id": "1"}, "query is too old"),
    ("setMyCommands", {"commands": [{"command": "Start", "description": "d"}]}, "BOT_COMMAND_INVALID"),
    ("getFile", {"file_id": "made-up"}, "invalid file_id"),
]


async def test_what_telegram_refuses_is_refused_and_leaves_nothing_behind(server, bot, group):
    before = len(server.world.group.posts)
    for method, params, error in REFUSALS:
        refusal = await bot.refusal(method, **{"chat_id": group, "text": "hi", **params})
        assert refusal.startswith(f"400 Bad Request: {error}")
        assert (server.refusals[-1].call, server.refusals[-1].error) == (method, refusal)
    assert len(server.world.group.posts) == before
    assert not any(refusal.unimplemented for refusal in server.refusals)


async def test_length_is_counted_in_code_points_after_parsing(bot, dm):
    sent = await bot("sendMessage", chat_id=dm, text=f"<b>{'😀' * 4096}</b>\n", parse_mode="HTML")
    assert sent["entities"] == [{"type": "bold", "offset": 0, "length": 8192}]


async def test_a_refusal_names_the_lane_that_the_call_was_aimed_at(server, bot, sender, group, dm):
    sent = await bot("sendMessage", chat_id=group, message_thread_id=35, text="same")
    error = await bot.refusal("editMessageText", chat_id=group, message_id=sent["message_id"], text="same ")
    await bot.refusal("sendMessage", chat_id=group, reply_parameters={"message_id": sent["message_id"]})
    await bot.refusal("sendMessage", chat_id=group, message_thread_id=1, text="x")
    await bot.refusal("sendMessage", chat_id=dm)
    await bot.refusal("getFile")
    await sender.refusal("getFile")
    assert "message is not modified" in error
    assert [refusal.lane for refusal in server.refusals] == [
        *[Lane(Place.THREAD, group, 35)] * 2,
        Lane(Place.GROUP, group),
        Lane(Place.DM, server.world.bot.id),
        None,
    ]


@pytest.mark.parametrize(
    ("method", "params"),
    [("sendGame", {}), ("sendPhoto", {"photo": "https://example.invalid/a.png"})],
)
async def test_what_is_not_implemented_never_succeeds(server, bot, dm, method, params):
    assert "does not implement" in await bot.refusal(method, chat_id=dm, **params)
    assert [(refusal.call, refusal.unimplemented) for refusal in server.refusals] == [(method, True)]


async def test_a_wrong_token_is_unauthorised(server, http):
    async with http.get(f"{server.api_url}/bot123456:wrong/getMe") as response:
        assert await response.json() == {"ok": False, "error_code": 401, "description": "Unauthorized"}


async def test_a_bot_cannot_write_first(server, bot):
    error = await bot.refusal("sendMessage", chat_id=server.world.bystander.id, text="hi")
    assert error == "403 Forbidden: bot can't initiate conversation with a user"


async def test_updates_stay_until_an_offset_confirms_them(server, bot, group):
    for text in "abc":
        await server.person_says(Lane(Place.GROUP, group), text)
    first = await bot("getUpdates")
    assert await bot("getUpdates") == first
    assert await bot("getUpdates", offset=first[-1]["update_id"] + 1000) == first
    assert await bot("getUpdates", offset=first[1]["update_id"]) == first[1:]
    assert await bot("getUpdates", offset=-1) == first[2:]
    assert await bot("getUpdates") == first[2:]


async def test_a_second_poller_ends_the_first(server, bot):
    async def first():
        error = await bot.refusal("getUpdates", timeout=PATIENCE)
        assert error.startswith("409 Conflict: terminated by other getUpdates request")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(first)
        await server.bot_listening()
        await bot("getUpdates")


async def test_a_bot_that_only_skips_its_backlog_is_not_yet_listening(server, bot):
    with anyio.fail_after(PATIENCE):
        await bot("getUpdates", offset=-1, timeout=50)
    assert not server.bot_api.under_test.is_listening
    await bot("getUpdates")
    await server.bot_listening()
    server.forget_bot()
    assert not server.bot_api.under_test.is_listening


async def test_allowed_updates_last_until_they_are_changed(server, bot, group):
    lane = Lane(Place.GROUP, group)
    await bot.updates(allowed_updates=["callback_query"])
    await bot.updates()
    await server.person_says(lane, "dropped")
    await bot.updates(allowed_updates=[])
    await server.person_says(lane, "kept")
    assert await bot.texts() == ["kept"]


async def test_topic_messages_reply_to_the_topics_first_message_and_general_has_none(server, bot, group):
    await server.person_says(Lane(Place.THREAD, group, 35), "in a topic")
    await server.person_says(Lane(Place.GROUP, group), "in General")
    topic, general = await bot.next(), await bot.next()
    assert (topic["message_thread_id"], topic["reply_to_message"]["message_id"]) == (35, 35)
    assert not {"message_thread_id", "reply_to_message", "is_topic_message"} & set(general)
    reply = await bot("sendMessage", chat_id=group, text="r", reply_to_message_id=topic["message_id"])
    assert reply["message_thread_id"] == 35
    elsewhere = await bot(
        "sendMessage",
        chat_id=group,
        text="r",
        reply_to_message_id=topic["message_id"],
        message_thread_id=16456,
    )
    assert (elsewhere["message_thread_id"], elsewhere["external_reply"]["message_id"]) == (
        16456,
        topic["message_id"],
    )


async def test_an_edit_that_names_no_keyboard_removes_it(bot, dm):
    sent = await bot("sendMessage", chat_id=dm, text="a", reply_markup=keyboard())
    assert "reply_markup" not in await bot(
        "editMessageText", chat_id=dm, message_id=sent["message_id"], text="a"
    )


async def test_a_file_id_can_be_reused_by_its_own_bot_only(bot, sender, group):
    sent = await bot("sendDocument", chat_id=group, document=("résumé 1.md", b"\r\n--\x00\xff"))
    document = sent["document"]
    assert (document["file_name"], document["mime_type"]) == ("résumé 1.md", "text/markdown")
    again = await bot("sendDocument", chat_id=group, document=document["file_id"])
    assert await bot.download(again["document"]["file_id"]) == b"\r\n--\x00\xff"
    assert "wrong file identifier" in await sender.refusal(
        "sendDocument", chat_id=group, document=document["file_id"]
    )
    assert "can't use file of type Document as Photo" in await bot.refusal(
        "sendPhoto", chat_id=group, photo=document["file_id"]
    )


async def test_a_bot_cannot_download_more_than_20_mib(bot, dm):
    sent = await bot("sendDocument", chat_id=dm, document=("big", io.BytesIO(bytes(20 * 2**20 + 1))))
    assert "file is too big" in await bot.refusal("getFile", file_id=sent["document"]["file_id"])


async def test_commands_are_kept_by_scope_and_language(bot, group):
    commands, scope = [{"command": "go", "description": "Go"}], {"type": "chat", "chat_id": group}
    await bot("setMyCommands", commands=commands, scope=scope, language_code="de")
    assert await bot("getMyCommands", scope=scope, language_code="de") == commands
    assert await bot("getMyCommands", scope=scope) == await bot("getMyCommands", language_code="de") == []


async def test_a_press_can_be_answered_once_and_only_in_time(server, bot, group):
    sent = await bot("sendMessage", chat_id=group, text="a", reply_markup=keyboard())
    lane = Lane(Place.GROUP, group)
    with pytest.raises(LookupError):
        await server.person_clicks(lane, sent["message_id"], "Stop")
    await server.person_clicks(lane, sent["message_id"], "Go")
    press = await bot.next("callback_query")
    await bot("answerCallbackQuery", callback_query_id=press["id"])
    assert "too old" in await bot.refusal("answerCallbackQuery", callback_query_id=press["id"])
    server.world.callback_timeout = 0
    await server.person_clicks(lane, sent["message_id"], "Go")
    late = await bot.next("callback_query")
    assert "too old" in await bot.refusal("answerCallbackQuery", callback_query_id=late["id"])


async def test_bystanders_are_a_person_and_a_bot(server, bot, group):
    await server.bystanders_say(Lane(Place.THREAD, group, 35), "noise")
    assert [(await bot.next())["from"]["is_bot"] for _ in range(2)] == [False, True]


async def test_the_poll_of_a_bot_that_has_ended_is_no_conflict(server, bot):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(bot.updates, PATIENCE)
        await server.bot_listening()
        server.forget_bot()
    assert server.refusals == []


async def test_entities_may_be_given_instead_of_markup(bot, user, dm):
    kinds = [
        {"type": "text_link", "url": "https://example.invalid/"},
        {"type": "text_mention", "user": (await bot("getChatMember", chat_id=dm, user_id=dm))["user"]},
        {"type": "custom_emoji", "custom_emoji_id": "5"},
        {"type": "date_time", "unix_time": 5},
        {"type": "expandable_blockquote"},
    ]
    entities = [{"offset": 2 * index, "length": 2, **kind} for index, kind in enumerate(kinds)]
    assert (await bot("sendMessage", chat_id=dm, text="😀" * 5, entities=entities))["entities"] == entities
    assert len((await user.get_messages("sandbox_bot"))[0].entities) == 5
    split = [{"type": "bold", "offset": 1, "length": 1}]
    assert "middle of a UTF-16 symbol" in await bot.refusal(
        "sendMessage", chat_id=dm, text="😀", entities=split
    )


async def test_a_reply_keyboard_sends_its_label_and_makes_its_message_final(server, bot, group):
    sent = await bot("sendMessage", chat_id=group, text="a", reply_markup={"keyboard": [["Yes"]]})
    await server.person_clicks(Lane(Place.GROUP, group), sent["message_id"], "Yes")
    assert await bot.texts() == ["Yes"]
    error = await bot.refusal("editMessageText", chat_id=group, message_id=sent["message_id"], text="b")
    assert error.endswith("message can't be edited")


async def test_a_protected_message_can_be_copied_but_not_forwarded(bot, group, dm):
    sent = await bot("sendPhoto", chat_id=group, photo=("a.png", png()), caption="old", protect_content=True)
    it = {"chat_id": dm, "from_chat_id": group, "message_id": sent["message_id"]}
    assert "can't be forwarded" in await bot.refusal("forwardMessage", **it)
    copy = await bot("copyMessage", **it, caption="new")
    assert (await bot("forwardMessage", chat_id=group, from_chat_id=dm, **copy))["caption"] == "new"


async def test_an_upload_over_50_mib_is_too_large(server, bot, dm):
    big = ("big", io.BytesIO(bytes(50 * 2**20 + 1)))
    assert await bot.refusal("sendDocument", chat_id=dm, document=big) == "413 Request Entity Too Large"
    assert server.refusals[0].call == "sendDocument"
