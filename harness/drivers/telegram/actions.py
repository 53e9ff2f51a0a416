"""What an account does besides typing and pressing, by the calls of the apps. It never pays or joins."""

import secrets
from typing import Any

from telethon import functions, types

from harness.core.actions import Action
from harness.core.labels import distinct
from harness.core.reasons import Reason
from harness.core.user_actions import ActionResult, Offer, UserAction
from harness.core.values import ButtonKind
from harness.drivers.base import Prompt
from harness.drivers.telegram.account import Account
from harness.drivers.telegram.messages import buttons_of, reply_header
from harness.errors import Blocked

_VOTE_REFUSALS = {
    "MESSAGE_POLL_CLOSED": "The poll is closed.",
    "OPTIONS_TOO_MUCH": "The poll takes only one answer.",
    "REVOTE_NOT_ALLOWED": "The poll does not let a vote be changed.",
}


async def perform(account: Account, user_action: UserAction) -> ActionResult:
    match user_action.action:
        case Action.SEND:
            sent = await account.send(
                user_action.lane, Prompt(user_action.text, user_action.files, user_action.subject)
            )
            return ActionResult(tuple(message.id for message in sent))
        case Action.LOCATION:
            point = types.InputGeoPoint(*map(float, user_action.values))
            return await _share(account, user_action, types.InputMediaGeoPoint(point), types.MessageMediaGeo)
        case Action.CONTACT:
            name, phone = user_action.values
            contact = types.InputMediaContact(phone, name, "", "")
            return await _share(account, user_action, contact, types.MessageMediaContact)
        case Action.FORWARD:
            return await _forward(account, user_action)
        case Action.INLINE:
            return await _ask_inline(account, user_action)
        case Action.CLICK if user_action.subject and user_action.button:
            lane, times = user_action.lane, user_action.times
            toast = await account.press(lane, user_action.subject, user_action.button, times)
            return ActionResult(offer=Offer(toast) if toast else None, unanswered=toast is None)
        case Action.CLICK:
            return await _pick_result(account, user_action)
        case Action.VOTE:
            return await _vote(account, user_action)
        case Action.WEB_APP:
            return await _send_app_data(account, user_action)
    raise Blocked(Reason.UNSUPPORTED, f"The harness does not {user_action.action} with a Telegram account.")


async def _share(account: Account, user_action: UserAction, media: Any, kind: type) -> ActionResult:
    key = secrets.randbits(63)
    request = functions.messages.SendMediaRequest(
        account.peer(user_action.lane), media, "", reply_to=reply_header(user_action.lane), random_id=key
    )
    return ActionResult(
        (await account.post(request, key, user_action.lane, lambda raw: isinstance(raw.media, kind)),)
    )


async def _forward(account: Account, user_action: UserAction) -> ActionResult:
    peer, key = account.peer(user_action.lane), secrets.randbits(63)
    request = functions.messages.ForwardMessagesRequest(
        peer, [user_action.subject], peer, random_id=[key], top_msg_id=user_action.lane.thread
    )
    return ActionResult((await account.post(request, key, user_action.lane, lambda raw: raw.fwd_from),))


def _label(result: Any) -> str:
    return str(result.title or result.description or result.id)


async def _ask_inline(account: Account, user_action: UserAction) -> ActionResult:
    account.inline_results.pop(user_action.lane, None)
    request = functions.messages.GetInlineBotResultsRequest(
        account.bot, account.peer(user_action.lane), user_action.text, ""
    )
    if (answer := await account.ask_bot(request, user_action.lane)) is None:
        return ActionResult(unanswered=True)
    account.inline_results[user_action.lane] = answer
    above = answer.switch_pm or answer.switch_webview
    return ActionResult(offer=Offer(above.text if above else "", choices=tuple(map(_label, answer.results))))


async def _pick_result(account: Account, user_action: UserAction) -> ActionResult:
    """What it posts is read as the bot's answer, since the bot wrote it."""
    answer = account.inline_results.get(user_action.lane)
    # Results may share a title, so a position is kept to.
    results = answer.results[int(user_action.values[0]) - 1 if user_action.values else 0 :] if answer else ()
    chosen = next((result for result in results if _label(result) == user_action.text), None)
    if answer is None or chosen is None:
        raise Blocked(Reason.BUTTON_MISSING, "This user has been shown no such inline result.")
    key = secrets.randbits(63)
    request = functions.messages.SendInlineBotResultRequest(
        account.peer(user_action.lane),
        answer.query_id,
        chosen.id,
        reply_to=reply_header(user_action.lane),
        random_id=key,
    )
    await account.post(request, key, user_action.lane, lambda raw: raw.via_bot_id)
    return ActionResult()


async def _subject(account: Account, user_action: UserAction) -> Any:
    if (raw := await account.fetch(user_action.lane, user_action.subject or 0)) is None:
        raise Blocked(Reason.PROMPT_REFUSED, "The message was gone before the step could act on it.")
    return raw


async def _vote(account: Account, user_action: UserAction) -> ActionResult:
    answers = (await _subject(account, user_action)).media.poll.answers
    names = distinct([answer.text.text for answer in answers])
    by_text = {name: answer.option for name, answer in zip(names, answers, strict=True)}
    options = [by_text[text] for text in dict.fromkeys(user_action.values)]
    request = functions.messages.SendVoteRequest(account.peer(user_action.lane), user_action.subject, options)
    try:
        # A second vote would reach the bot as one.
        await account.change(request, user_action.lane, repeatable=False)
    except Blocked as refusal:
        if cause := _VOTE_REFUSALS.get(getattr(refusal, "code", "")):
            raise Blocked(Reason.BUTTON_MISSING, cause) from None
        raise
    return ActionResult()


async def _send_app_data(account: Account, user_action: UserAction) -> ActionResult:
    labels = [
        b.label for b, _ in buttons_of(await _subject(account, user_action)) if b.kind is ButtonKind.WEB_APP
    ]
    if not labels:
        raise Blocked(Reason.PROMPT_REFUSED, "The Mini App button was gone before it could be opened.")
    key = secrets.randbits(63)
    request = functions.messages.SendWebViewDataRequest(account.bot, labels[0], user_action.text, key)

    def is_it(raw: Any) -> bool:
        return isinstance(raw.action, types.MessageActionWebViewDataSent)

    return ActionResult((await account.post(request, key, user_action.lane, is_it),))
