"""Requests that only a bot gives meaning to: presses, inline queries, votes and a Mini App's data."""

import time
from typing import Any

import anyio
from telethon.tl import types

from harness.sandbox.telegram import polls
from harness.sandbox.telegram.botapi.render import present, user
from harness.sandbox.telegram.model import Content, Detail, Group, InlineResult, Told
from harness.sandbox.telegram.mtproto import content
from harness.sandbox.telegram.mtproto.call import Call
from harness.sandbox.telegram.mtproto.sending import once, place, sent
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented
from harness.sandbox.telegram.registry import Registry

request = Registry("MTProto: talking to a bot")

_LONGEST_QUERY, _MOST_DATA = 256, 4096


@request("messages.getBotCallbackAnswer")
async def get_bot_callback_answer(call: Call, asked: Any) -> Any:
    post = call.post(asked.peer, asked.msg_id)
    data = (asked.data or b"").decode(errors="replace")
    if not any(button.get("callback_data") == data for button in post.buttons):
        raise TelegramError("DATA_INVALID")
    press = call.world.press(call.me, post, data)
    with anyio.move_on_after(press.expires - time.monotonic()):
        await press.answered.wait()
    if press.answer is None:
        raise TelegramError("BOT_RESPONSE_TIMEOUT")
    return types.messages.BotCallbackAnswer(0, has_url="url" in press.answer, **press.answer)


def _listed(result: InlineResult) -> Any:
    body = result.content or Content()
    message = types.BotInlineMessageText(
        body.text, entities=content.entities(body.entities) or None, reply_markup=content.markup(body.markup)
    )
    return types.BotInlineResult(
        result.id, result.type, message, result.title or None, result.description or None
    )


@request("messages.getInlineBotResults")
async def get_inline_bot_results(call: Call, asked: Any) -> Any:
    world, chat = call.world, call.chat(asked.peer)
    if call.account(asked.bot, "BOT_INVALID") is not world.bot:
        raise TelegramError("BOT_INLINE_DISABLED")
    where = "supergroup" if isinstance(chat, Group) else "sender" if world.bot in chat.members else "private"
    body = {"from": user(call.me), "query": asked.query[:_LONGEST_QUERY], "offset": asked.offset}
    query = await world.ask("inline_query", body | {"chat_type": where}, call.me, chat)
    if query.answer is None:
        raise TelegramError("BOT_RESPONSE_TIMEOUT")
    above = types.InlineBotSwitchPM(query.answer.button, "") if query.answer.button else None
    results = [_listed(result) for result in query.answer.results]
    return types.messages.BotResults(query.id, results, 0, [call.view.user(world.bot)], switch_pm=above)


@request("messages.sendInlineBotResult")
def send_inline_bot_result(call: Call, asked: Any) -> Any:
    world, chat = call.world, call.chat(asked.peer)
    query = world.queries.get(asked.query_id)
    if query is None or query.kind != "inline_query" or query.by is not call.me or query.answer is None:
        raise TelegramError("QUERY_ID_INVALID")
    result = next((result for result in query.answer.results if result.id == asked.id), None)
    if result is None:
        raise TelegramError("RESULT_ID_INVALID")
    if (body := result.content) is None:
        raise Unimplemented("posting an inline result that is an invoice, a game or a file at a URL")

    def post() -> None:
        topic, replied = place(call, chat, asked.reply_to)
        made = world.post(call.me, chat, body, topic=topic, reply_to=replied, via=world.bot)
        chosen = {"result_id": result.id, "from": user(call.me), "query": query.body["query"]}
        chosen |= present(inline_message_id=made.inline_keyboard and made.inline_id)
        world.emit(Told(world.bot, "chosen_inline_result", chosen, chat, topic))

    return sent(call, {asked.random_id: once(call, chat, asked.random_id, post)})


@request("messages.sendVote")
def send_vote(call: Call, asked: Any) -> Any:
    post = call.post(asked.peer, asked.msg_id)
    polls.vote(call.world, call.me, post, [option.decode(errors="replace") for option in asked.options])
    shown = content.media(post.content, post.date)
    return call.journal.updates([], types.UpdateMessagePoll(shown.poll.id, shown.results, poll=shown.poll))


@request("messages.sendWebViewData")
def send_web_view_data(call: Call, asked: Any) -> Any:
    bot = call.account(asked.bot, "BOT_INVALID")
    if not bot.is_bot:
        raise TelegramError("BOT_INVALID")
    if not 0 < len(asked.data.encode()) <= _MOST_DATA:
        raise TelegramError("DATA_INVALID")
    chat = call.world.private(call.me, bot)
    data = Detail("web_app_data", {"data": asked.data, "button_text": asked.button_text})
    entry = once(call, chat, asked.random_id, lambda: call.world.notice(chat, call.me, data))
    return sent(call, {asked.random_id: entry})
