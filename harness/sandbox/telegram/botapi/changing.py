"""Methods that act on a message that is already there."""

import time
from dataclasses import replace

from harness.sandbox.telegram.botapi import content
from harness.sandbox.telegram.botapi.call import TOO_OLD, Call, Params
from harness.sandbox.telegram.botapi.keyboards import reply_markup
from harness.sandbox.telegram.botapi.render import present
from harness.sandbox.telegram.botapi.rich import rich_message
from harness.sandbox.telegram.model import Content, Detail, Json, Post, Told
from harness.sandbox.telegram.refusals import TelegramError, too_many_requests
from harness.sandbox.telegram.registry import Registry

method = Registry("Bot API: edits, reactions, pins and callbacks")


def _editable(call: Call) -> Post:
    if inline_id := call.text("inline_message_id"):
        post = call.world.inline_posts.get(inline_id)
        if post is None or post.deleted or post.via is not call.bot:
            raise TelegramError("MESSAGE_ID_INVALID")
        return post
    if not call.text("chat_id") and not call.text("message_id"):
        raise TelegramError("message identifier is not specified")
    post = call.post("edit")
    if post.author is not call.bot or (post.content.markup and not post.inline_keyboard):
        raise TelegramError("message can't be edited")
    return post


def _edit(call: Call, post: Post, new: Content) -> Json | bool:
    # An edit that names no keyboard takes the old one away.
    markup = reply_markup(call, post.chat, inline_only=True, invoice=bool(new.terms))
    if call.bot is call.world.bot and call.world.send_throttle.strikes_edit(new.text):
        raise too_many_requests(call.world.switches.retry_after)
    call.pace(post.chat)
    try:
        call.world.edit(call.bot, post, replace(new, markup=markup))
    except TelegramError as error:
        if error.name.endswith("_TOO_LONG"):
            raise TelegramError(error.name, verbatim=True) from None
        raise
    return bool(post.via) or call.view.message(post)


@method("editMessageText")
def edit_message_text(call: Call) -> Json | bool:
    new = rich_message(call) if call.text("rich_message") else content.text(call)
    post = _editable(call)
    if post.content.file or post.content.detail:
        raise TelegramError("there is no text in the message to edit")
    return _edit(call, post, new)


@method("editMessageCaption")
def edit_message_caption(call: Call) -> Json | bool:
    post = _editable(call)
    file = post.content.file
    if file is None or file.kind in ("sticker", "video_note"):
        raise TelegramError("there is no caption in the message to edit")
    return _edit(call, post, replace(content.captioned(call, call, file), spoiler=post.content.spoiler))


@method("editMessageMedia")
def edit_message_media(call: Call) -> Json | bool:
    call.required("media")
    new = content.input_media(call, Params(call.object("media", "input media") or {}))
    post = _editable(call)
    old = post.content
    if old.detail or (old.file and old.file.kind in ("sticker", "voice", "video_note")):
        raise TelegramError("message media can't be edited")
    call.world.check(call.bot, post.chat, new, post.topic)
    return _edit(call, post, new)


@method("editMessageReplyMarkup")
def edit_message_reply_markup(call: Call) -> Json | bool:
    post = _editable(call)
    return _edit(call, post, post.content)


@method("stopPoll")
def stop_poll(call: Call) -> Json:
    post = call.post("stop")
    detail = post.content.detail
    if detail is None or detail.kind != "poll":
        raise TelegramError("message is not a poll")
    if detail.value["is_closed"]:
        raise TelegramError("poll has already been closed")
    poll: Json = detail.value | {"is_closed": True}
    _edit(call, post, Content(detail=Detail("poll", poll)))
    call.world.emit(Told(call.bot, "poll", poll, post.chat, post.topic))
    return poll


@method("deleteMessage")
def delete_message(call: Call) -> bool:
    post = call.post("delete")
    call.world.delete(call.bot, post.chat, [post])
    return True


@method("deleteMessages")
def delete_messages(call: Call) -> bool:
    chat = call.chat()
    call.world.delete(call.bot, chat, call.posts(chat))
    return True


@method("setMessageReaction")
def set_message_reaction(call: Call) -> bool:
    chosen = call.objects("reaction", "ReactionType")
    post = call.post("react")
    if any(one.text("type") != "emoji" for one in chosen):
        raise TelegramError("REACTION_INVALID")
    call.world.react(call.bot, post, [one.text("emoji") for one in chosen])
    return True


@method("pinChatMessage")
def pin_chat_message(call: Call) -> bool:
    post = call.post("pin")
    if post.service:
        raise TelegramError("a service message can't be pinned")
    call.world.pin(call.bot, post, True)
    return True


@method("unpinChatMessage")
def unpin_chat_message(call: Call) -> bool:
    if call.integer("message_id"):
        post: Post | None = call.post("unpin")
    else:
        post = next((post for post in reversed(call.chat().posts) if post.pinned), None)
    if post is None:
        raise TelegramError("message to unpin not found")
    call.world.pin(call.bot, post, False)
    return True


def unpin_all(call: Call, posts: list[Post]) -> bool:
    call.world.require(call.bot, call.chat(), "pin", "PIN_RESTRICTED")
    for post in posts:
        if post.pinned:
            call.world.pin(call.bot, post, False)
    return True


@method("unpinAllChatMessages")
def unpin_all_chat_messages(call: Call) -> bool:
    return unpin_all(call, call.chat().posts)


@method("answerCallbackQuery")
def answer_callback_query(call: Call) -> bool:
    press = call.world.presses.get(call.integer("callback_query_id"))
    open_to_answer = press and press.answer is None and press.expires > time.monotonic()
    if press is None or not open_to_answer or press.post.writer is not call.bot:
        raise TelegramError(TOO_OLD)
    if len(call.text("text")) > 200:
        raise TelegramError("MESSAGE_TOO_LONG", verbatim=True)
    if call.text("url") and "t.me/" not in call.text("url"):
        raise TelegramError("URL_INVALID")
    press.answer = present(message=call.text("text"), alert=call.flag("show_alert"), url=call.text("url"))
    press.answered.set()
    return True
