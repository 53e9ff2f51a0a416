"""The updates that a user's actions bring, and the calls that follow. All are held to aiogram's models."""

import anyio
import pytest
from telethon import errors, functions, types

from harness.core.actions import Action, By
from harness.core.user_actions import ActionResult, Offer, UserAction
from harness.core.values import Lane, Place
from tests.unit.sandbox_telegram.clients import INVOICE, connected, keyboard

pytestmark = pytest.mark.anyio

BOT = "sandbox_bot"
EVERY_KIND = ["message", "chat_member", "my_chat_member"]
ARTICLE = {"type": "article", "id": "1", "title": "One", "input_message_content": {"message_text": "one"}}


async def inline_results(bot, user, results, chat=BOT):
    async def answer():
        query = await bot.next("inline_query")
        await bot("answerInlineQuery", inline_query_id=query["id"], results=results)
        assert "too old" in await bot.refusal("answerInlineQuery", inline_query_id=query["id"], results=[])

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(answer)
        return await user.inline_query(BOT, "q", entity=chat)


async def paying(server, bot, dm, *answers, **invoice):
    """Returns what the payer saw, and each query that the bot got."""
    await bot("sendInvoice", chat_id=dm, **INVOICE | invoice)
    world, queries = server.world, []

    async def answer():
        for kind, fields in answers:
            queries.append(await bot.next(kind))
            await bot(f"answer{kind.title().replace('_', '')}", **{f"{kind}_id": queries[-1]["id"]}, **fields)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(answer)
        user_action = UserAction(
            Action.PAY, world.lane(world.dm, None), subject=world.dm.posts[-1].id_for(world.user)
        )
        return await server.person_does(user_action), queries


async def test_an_inline_result_is_posted_by_the_user_and_is_the_bots_to_edit(bot, user, group):
    place = {"type": "location", "id": "2", "title": "Oslo", "latitude": 59.9, "longitude": 10.7}
    results = await inline_results(bot, user, [ARTICLE | {"reply_markup": keyboard()}, place], group)
    posted = await results[0].click()
    message, chosen = await bot.next(), await bot.next("chosen_inline_result")
    assert (message["text"], message["via_bot"]["username"], message["from"]["is_bot"]) == ("one", BOT, False)
    assert (chosen["result_id"], chosen["query"]) == ("1", "q")
    assert await bot("editMessageText", inline_message_id=chosen["inline_message_id"], text="two") is True
    assert (await user.get_messages(group, ids=posted.id)).message == "two"
    assert "can't be edited" in await bot.refusal(
        "editMessageText", chat_id=group, message_id=posted.id, text="x"
    )
    assert (await results[1].click()).geo.lat == 59.9


async def test_a_result_that_the_sandbox_cannot_post_is_listed_and_says_so(bot, user):
    photo = {"type": "photo", "id": "1", "photo_url": "https://example.com/a.jpg", "thumbnail_url": "x"}
    (result,) = await inline_results(bot, user, [photo])
    with pytest.raises(errors.RPCError, match="SANDBOX_UNIMPLEMENTED"):
        await result.click()


async def test_an_inline_query_that_is_not_answered_times_out(server, user):
    server.world.query_timeout = 0.01
    with pytest.raises(errors.BotResponseTimeoutError):
        await user.inline_query(BOT, "q", entity=BOT)


@pytest.mark.parametrize(
    ("results", "told"),
    [
        ([ARTICLE, ARTICLE], "RESULT_ID_DUPLICATE"),
        ([ARTICLE | {"id": "я" * 33}], "RESULT_ID_INVALID"),
        ([ARTICLE | {"id": str(n)} for n in range(51)], "RESULTS_TOO_MUCH"),
        ([ARTICLE | {"title": " "}], "ARTICLE_TITLE_EMPTY"),
        ([ARTICLE | {"input_message_content": None}], "input_message_content"),
        ([ARTICLE | {"input_message_content": {"message_text": ""}}], "MESSAGE_EMPTY"),
        ([ARTICLE | {"input_message_content": {"message_text": "<b>", "parse_mode": "HTML"}}], "can't parse"),
        ([{"type": "gif", "id": "1"}], "gif_url"),
        ([{"type": "poem", "id": "1"}], "unsupported"),
    ],
)
async def test_results_are_checked(bot, results, told):
    assert told in await bot.refusal("answerInlineQuery", inline_query_id="1", results=results)


async def test_votes_are_counted_and_only_a_public_poll_names_the_voter(bot, user, group):
    def vote(poll, *options):
        return user(functions.messages.SendVoteRequest(group, poll["message_id"], list(options)))

    asked = {"chat_id": group, "question": "?", "options": ["a", "b", "c"]}
    public = await bot("sendPoll", **asked, is_anonymous=False, allows_multiple_answers=True)
    await vote(public, b"2", b"0")
    assert [option["voter_count"] for option in (await bot.next("poll"))["options"]] == [1, 0, 1]
    assert (await bot.next("poll_answer"))["option_ids"] == [0, 2]
    await vote(public)
    assert (await bot.next("poll"))["total_voter_count"] == 0
    assert (await bot.next("poll_answer"))["option_ids"] == []
    quiz = await bot("sendPoll", **asked, type="quiz", correct_option_id=1)
    await vote(quiz, b"1")
    with pytest.raises(errors.RevoteNotAllowedError):
        await vote(quiz, b"0")
    await bot("stopPoll", chat_id=group, message_id=quiz["message_id"])
    assert [update["poll"]["is_closed"] for update in await bot.updates()] == [False, True]
    with pytest.raises(errors.MessagePollClosedError):
        await vote(quiz, b"0")


async def test_a_payment_goes_through_shipping_and_pre_checkout(server, bot, user, dm):
    post = [{"id": "post", "title": "Post", "prices": [{"label": "Stamp", "amount": 50}]}]
    answers = ("shipping_query", {"ok": True, "shipping_options": post}), ("pre_checkout_query", {"ok": True})
    needs = {"need_email": True, "need_shipping_address": True, "is_flexible": True}
    done, (_, checkout) = await paying(server, bot, dm, *answers, **needs)
    paid = (await bot.next())["successful_payment"]
    assert (checkout["total_amount"], paid["total_amount"], paid["invoice_payload"]) == (330, 330, "tea")
    assert set(paid["order_info"]) == {"email", "shipping_address"}
    assert (await user.get_messages(BOT, ids=done.prompts[0])).action.total_amount == 330


async def test_a_payment_that_is_declined_or_ignored_is_not_made(server, bot, dm):
    declined = ("pre_checkout_query", {"ok": False, "error_message": "Sold out"})
    assert (await paying(server, bot, dm, declined))[0] == ActionResult(offer=Offer("Sold out"))
    server.world.query_timeout = 0.01
    assert (await paying(server, bot, dm))[0] == ActionResult(unanswered=True)
    late = await bot.next("pre_checkout_query")
    assert "too old" in await bot.refusal("answerPreCheckoutQuery", pre_checkout_query_id=late["id"], ok=True)
    assert await bot.updates() == []


async def test_stars_need_no_provider_and_are_refunded_once(server, bot, user, dm):
    stars = {"currency": "XTR", "provider_token": "", "prices": [{"label": "Tea", "amount": 5}]}
    assert (await bot("createInvoiceLink", **INVOICE | stars)).startswith("https://t.me/$")
    await paying(server, bot, dm, ("pre_checkout_query", {"ok": True}), **stars)
    charge = (await bot.next())["successful_payment"]["telegram_payment_charge_id"]
    await bot("refundStarPayment", user_id=dm, telegram_payment_charge_id=charge)
    assert (await bot.next())["refunded_payment"]["total_amount"] == 5
    assert isinstance((await user.get_messages(BOT))[0].action, types.MessageActionPaymentRefunded)
    for again, told in ((charge, "CHARGE_ALREADY_REFUNDED"), ("x", "CHARGE_NOT_FOUND")):
        assert told in await bot.refusal("refundStarPayment", user_id=dm, telegram_payment_charge_id=again)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"provider_token": ""}, "PAYMENT_PROVIDER_INVALID"),
        ({"prices": [{"label": "Tea", "amount": 2.5}]}, "valid Number"),
        ({"prices": [{"label": "Tea", "amount": 0}]}, "CURRENCY_TOTAL_AMOUNT_INVALID"),
        ({"currency": "XTR"}, "STARS_INVOICE_INVALID"),
        ({"payload": "x" * 129}, "INVOICE_PAYLOAD_INVALID"),
        ({"reply_markup": keyboard()}, "REPLY_MARKUP_BUY_EMPTY"),
    ],
)
async def test_an_invoice_is_checked(bot, dm, change, told):
    assert told in await bot.refusal("sendInvoice", chat_id=dm, **INVOICE | change)


@pytest.mark.parametrize(("asks", "admin"), [(True, True), (False, True), (True, False)])
async def test_only_an_administrator_who_asks_gets_member_updates(server, bot, user, group, asks, admin):
    server.switches.privacy_mode = not admin
    await bot.updates(allowed_updates=EVERY_KIND if asks else [])
    for action in (Action.JOIN, Action.LEAVE):
        await server.person_does(UserAction(action, Lane(Place.GROUP, group), By.OTHER))
    updates = await bot.updates()
    joined, left = (update["message"] for update in updates if "message" in update)
    assert joined["new_chat_members"] == [left["left_chat_member"]] == [left["from"]]
    statuses = [each["chat_member"]["new_chat_member"]["status"] for each in updates if "chat_member" in each]
    assert statuses == (["member", "left"] if asks and admin else [])
    assert (await user.get_messages(group))[0].action.user_id == server.world.bystander.id


async def test_a_restriction_or_a_ban_holds_until_it_ends(server, bot, group):
    them = {"chat_id": group, "user_id": server.world.bystander.id}
    await bot.updates(allowed_updates=EVERY_KIND)
    async with connected(server, server.settings().other_session) as other:
        await other.get_dialogs()
        await bot("restrictChatMember", **them, permissions={"can_send_messages": True})
        await other.send_message(group, "words are allowed")
        with pytest.raises(errors.ForbiddenError, match="DOCS"):
            await other.send_file(group, b"but no files")
        # Telethon drops whatever comes from more than 30 s ahead.
        server.switches.clock_skew = -20
        await bot("restrictChatMember", **them, permissions={}, until_date=server.world.now() + 35)
        with pytest.raises(errors.ForbiddenError, match="plain"):
            await other.send_message(group, "muted")
        server.switches.clock_skew = 16
        assert (await bot("getChatMember", **them))["status"] == "member"
        await bot("unbanChatMember", **them, only_if_banned=True)
        await bot("banChatMember", **them)
        with pytest.raises(errors.ChannelPrivateError):
            await other.send_message(group, "banned")
        await bot("unbanChatMember", **them)
    await bot("leaveChat", chat_id=group)
    *updates, last = await bot.updates()
    statuses = [each["chat_member"]["new_chat_member"]["status"] for each in updates if "chat_member" in each]
    assert statuses == ["restricted", "restricted", "kicked", "left"]
    assert last["my_chat_member"]["new_chat_member"]["status"] == "left"


async def test_a_bot_bans_no_administrator_and_nobody_without_the_right(server, bot, group, dm):
    assert "is an administrator" in await bot.refusal("banChatMember", chat_id=group, user_id=dm)
    server.switches.deny = frozenset({"ban_members"})
    stranger = server.world.bystander.id
    assert "not enough rights" in await bot.refusal("banChatMember", chat_id=group, user_id=stranger)


async def test_a_forward_loses_its_buttons_and_protected_content_stays(bot, user, dm):
    await bot("sendMessage", chat_id=dm, text="news", reply_markup=keyboard())
    await user.forward_messages(BOT, (await user.get_messages(BOT))[0])
    forward = await bot.next()
    assert (forward["forward_origin"]["sender_user"]["username"], "reply_markup" in forward) == (BOT, False)
    await bot("sendMessage", chat_id=dm, text="secret", protect_content=True)
    with pytest.raises(errors.ChatForwardsRestrictedError):
        await user.forward_messages(BOT, (await user.get_messages(BOT))[0])


async def test_a_contact_has_a_user_only_if_the_number_is_an_accounts(server, bot, user, dm):
    for phone, owner in ((server.sign_in.phone, dm), ("+4712345678", None)):
        await user.send_file(BOT, types.InputMediaContact(phone, "Ada", "", ""))
        assert (await bot.next())["contact"].get("user_id") == owner
