"""Votes."""

from collections.abc import Sequence
from dataclasses import replace

from harness.sandbox.telegram.botapi.render import user
from harness.sandbox.telegram.model import Account, Detail, Json, Post, Told
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.world import World


def vote(world: World, by: Account, post: Post, chosen: Sequence[str]) -> None:
    """By the options' lasting ids. None takes a vote back."""
    detail = post.content.detail
    if detail is None or detail.kind != "poll":
        raise TelegramError("MESSAGE_ID_INVALID")
    poll: Json = detail.value
    known = [option["persistent_id"] for option in poll["options"]]
    for broken, error in (
        (poll["is_closed"], "MESSAGE_POLL_CLOSED"),
        (not set(known).issuperset(chosen), "OPTION_INVALID"),
        (len(chosen) > 1 and not poll["allows_multiple_answers"], "OPTIONS_TOO_MUCH"),
        (post.votes.get(by) and not poll["allows_revoting"], "REVOTE_NOT_ALLOWED"),
    ):
        if broken:
            raise TelegramError(error)
    post.votes[by] = picked = [option for option in known if option in chosen]
    votes = list(filter(None, post.votes.values()))
    counted = [
        one | {"voter_count": sum(one["persistent_id"] in v for v in votes)} for one in poll["options"]
    ]
    poll = poll | {"options": counted, "total_voter_count": len(votes)}
    post.content = replace(post.content, detail=Detail("poll", poll))
    bot = (post.forwarded or post).author
    world.emit(Told(bot, "poll", poll, post.chat, post.topic))
    if not poll["is_anonymous"]:
        answer = {
            "poll_id": poll["id"],
            "user": user(by),
            "option_ids": [known.index(option) for option in picked],
            "option_persistent_ids": picked,
        }
        world.emit(Told(bot, "poll_answer", answer, post.chat, post.topic))
