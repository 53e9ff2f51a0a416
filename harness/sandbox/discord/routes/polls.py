"""A poll's votes, and its end."""

from dataclasses import replace

from harness.core.labels import distinct
from harness.sandbox.discord import posting, shapes
from harness.sandbox.discord.bits import Intent
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.model import Message, User
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Polls")

_POLL = "/channels/{channel_id}/polls/{message_id}"


def vote(hub: Hub, message: Message, user: User, labels: tuple[str, ...]) -> None:
    """Raises `LookupError` for what Discord's client would not let a person do."""
    poll = message.body.poll
    if not poll or poll["results"]["is_finalized"]:
        raise LookupError("there is no open poll")
    names = distinct([answer["poll_media"].get("text") or "" for answer in poll["answers"]])
    answers = {name: answer["answer_id"] for name, answer in zip(names, poll["answers"], strict=True)}
    if len(labels) > 1 and not poll["allow_multiselect"]:
        raise LookupError("the poll takes one answer")
    wanted = {answers[label] for label in labels}
    for id in answers.values():
        voters = message.votes.setdefault(id, [])
        if (id in wanted) != (user in voters):
            (voters.append if id in wanted else voters.remove)(user)
            event = {"user_id": str(user.id), "message_id": str(message.id), "answer_id": id}
            name = f"MESSAGE_POLL_VOTE_{'ADD' if id in wanted else 'REMOVE'}"
            hub.publish(name, Intent.GUILD_MESSAGE_POLLS, message.channel, hub.where(message.channel) | event)


def _poll(call: Call) -> tuple[Message, Json]:
    if not (poll := (message := call.message()).body.poll):
        raise ApiError(Code.NOT_A_POLL)
    return message, poll


@routes(f"GET {_POLL}/answers/{{answer_id}}")
def list_voters(call: Call) -> Json:
    voters, after = _poll(call)[0].votes.get(call.id("answer_id"), []), call.query.snowflake("after") or 0
    later = sorted((user for user in voters if user.id > after), key=lambda user: user.id)
    return {"users": [shapes.user(user) for user in later[: call.query.integer("limit", 1, 100) or 25]]}


@routes(f"POST {_POLL}/expire")
def end_poll(call: Call) -> Json:
    message, poll = _poll(call)
    if message.author is not call.user:
        raise ApiError(Code.NOT_THE_AUTHOR)
    ended = {"expiry": shapes.timestamp(call.world.now()), "results": {"is_finalized": True}}
    message.body = replace(message.body, poll=poll | ended)
    posting.announce(call.hub, "MESSAGE_UPDATE", message)
    return call.show(message)
