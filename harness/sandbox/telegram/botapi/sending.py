"""Methods that post messages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from harness.sandbox.telegram.botapi import content, details, invoices
from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.keyboards import reply_markup
from harness.sandbox.telegram.botapi.rich import rich_message
from harness.sandbox.telegram.markup.entities import tidy
from harness.sandbox.telegram.media import FILE_KINDS
from harness.sandbox.telegram.model import Acting, Chat, Content, Json, Post, Private, random_id
from harness.sandbox.telegram.refusals import TelegramError, Unimplemented, too_many_requests
from harness.sandbox.telegram.registry import Registry
from harness.sandbox.telegram.world import TEXT_LIMIT

method = Registry("Bot API: sending")

ACTIONS = (
    *("typing", "upload_photo", "record_video", "upload_video", "record_voice", "upload_voice", "cancel"),
    *("upload_document", "choose_sticker", "find_location", "record_video_note", "upload_video_note"),
)
_OLD_ACTIONS = {"record_audio": "record_voice", "upload_audio": "upload_voice"}


def _replied(call: Call, chat: Chat) -> tuple[Post | None, str]:
    given = call.object("reply_parameters", "reply parameters")
    reply = Params(given) if given else call
    if given and not reply.text("message_id"):
        raise TelegramError('can\'t find field "message_id"')
    message_id = reply.integer("message_id" if given else "reply_to_message_id")
    if message_id <= 0:
        return None, ""
    if given and reply.text("chat_id") and Call(call.inbox, given, {}).chat() is not chat:
        raise Unimplemented("replies to a message in another chat")
    post = call.world.find(chat, call.bot, message_id)
    if post is None:
        if reply.flag("allow_sending_without_reply"):
            return None, ""
        raise TelegramError("message to be replied not found")
    quote = content.formatted(call, reply, "quote", "quote_entities", "quote_parse_mode").text
    if quote not in post.content.text:
        raise TelegramError("QUOTE_TEXT_INVALID")
    return post, quote


def _send(call: Call, *contents: Content, forwarded: Post | None = None) -> list[Post]:
    chat = call.chat()
    topic = call.topic(chat)
    reply_to, quote = _replied(call, chat)
    if reply_to:
        # A reply lands where the message that it answers is. Answering a topic's first message is no reply.
        topic = topic or reply_to.topic
        if reply_to.opens_topic:
            reply_to = None
    invoice = bool(contents[0].terms)
    markup = reply_markup(call, chat, inline_only=invoice, invoice=invoice)
    checked = [call.world.check(call.bot, chat, replace(one, markup=markup), topic) for one in contents]
    if invoice:
        checked = [invoices.with_pay_button(one) for one in checked]
    if call.bot is call.world.bot and call.world.send_throttle.strikes():
        raise too_many_requests(call.world.switches.retry_after)
    call.pace(chat)
    post = partial(
        call.world.post,
        topic=topic,
        reply_to=reply_to,
        quote=quote,
        forwarded=forwarded,
        album=random_id() if len(contents) > 1 else None,
        protected=call.flag("protect_content"),
    )
    return [post(call.bot, chat, one) for one in checked]


def _send_one(read: Callable[[Call], Content], call: Call) -> Json:
    return call.view.message(_send(call, read(call))[0])


def _file(kind: str, call: Call) -> Content:
    file = content.input_file(call, call, kind, kind)
    if file is None:
        raise TelegramError(f"there is no {kind.replace('_', ' ')} in the request")
    return Content(file=file) if kind in ("sticker", "video_note") else content.captioned(call, call, file)


_READERS: dict[str, Callable[[Call], Content]] = {
    "sendMessage": content.text,
    "sendRichMessage": rich_message,
    **{f"send{kind.title().replace('_', '')}": partial(_file, kind) for kind in FILE_KINDS},
    **details.READERS,
    "sendInvoice": invoices.invoice,
}
method.handlers.update({name: partial(_send_one, read) for name, read in _READERS.items()})


@method("sendMediaGroup")
def send_media_group(call: Call) -> list[Json]:
    call.required("media")
    items = [content.input_media(call, item) for item in call.objects("media", "InputMedia")]
    if not items:
        raise TelegramError("there are no messages to send")
    if len(items) > 10:
        raise TelegramError("too many messages to send as an album")
    kinds = {item.file.kind for item in items if item.file}
    if "animation" in kinds:
        raise TelegramError("can't parse InputMedia: type \"animation\" can't be used in sendMediaGroup")
    for alone in ("document", "audio"):
        if alone in kinds and len(kinds) > 1:
            raise TelegramError(f"{alone} can't be mixed with other media types")
    bare = Call(call.inbox, {**call.values, "reply_markup": None}, {})
    return [call.view.message(post) for post in _send(bare, *items)]


def _forward(call: Call, post: Post) -> Post:
    if post.service or post.protected:
        raise TelegramError("the message can't be forwarded")
    return _send(call, post.content, forwarded=post.forwarded or post)[0]


def _copy(call: Call, post: Post) -> Post:
    if post.service or post.content.terms:
        raise TelegramError("the message can't be copied")
    copy = post.content
    if copy.file and (call.values.get("caption") is not None or call.flag("remove_caption")):
        copy = content.captioned(call, call, copy.file)
    return _send(call, copy)[0]


@method("forwardMessage")
def forward_message(call: Call) -> Json:
    return call.view.message(_forward(call, call.post("forward", call.chat("from_chat_id"))))


@method("copyMessage")
def copy_message(call: Call) -> Json:
    return {"message_id": _copy(call, call.post("copy", call.chat("from_chat_id"))).id_for(call.bot)}


def _pass_on(send: Callable[[Call, Post], Post], call: Call) -> list[Json]:
    posts = [post for post in call.posts(call.chat("from_chat_id")) if not post.service]
    ids = [post.id_for(call.bot) for post in posts]
    if not ids:
        raise TelegramError("there are no messages to forward")
    if ids != sorted(set(ids)):
        raise TelegramError("message identifiers must be in a strictly increasing order")
    return [{"message_id": send(call, post).id_for(call.bot)} for post in posts]


method.handlers.update(forwardMessages=partial(_pass_on, _forward), copyMessages=partial(_pass_on, _copy))


@method("sendChatAction")
def send_chat_action(call: Call) -> bool:
    chat = call.chat(writing=False)
    action = call.text("action").lower()
    action = _OLD_ACTIONS.get(action, action)
    if action not in ACTIONS:
        raise TelegramError("wrong parameter action in request")
    # Telegram's Bot API server never passes an action on to a bot, so it cannot be refused either.
    if isinstance(chat, Private) and chat.other(call.bot).is_bot:
        return True
    chat = call.chat()
    # Unlike a message's, an action's topic is not checked.
    topic = call.world.topics(chat).get(call.integer("message_thread_id"))
    call.world.act(Acting(chat, topic, call.bot, action))
    return True


def _draft(call: Call, draft: Content) -> bool:
    chat = call.chat()
    if not isinstance(chat, Private):
        raise TelegramError("TEXTDRAFT_PEER_INVALID")
    if not (draft_id := call.bounded("draft_id", 0, -(2**63), 2**63 - 1)):
        raise TelegramError("RANDOM_ID_INVALID")
    call.world.act(Acting(chat, call.topic(chat), call.bot, draft=draft, draft_id=draft_id))
    return True


@method("sendMessageDraft")
def send_message_draft(call: Call) -> bool:
    given = content.formatted(call, call)
    draft = Content(*tidy(given.text, given.entities))
    if len(draft.text) > TEXT_LIMIT:
        raise TelegramError("MESSAGE_TOO_LONG")
    return _draft(call, draft)


@method("sendRichMessageDraft")
def send_rich_message_draft(call: Call) -> bool:
    return _draft(call, rich_message(call, draft=True))
