"""Answering an interaction: the first response, and the follow-ups that travel as webhook calls."""

import time
from collections.abc import Callable
from enum import IntEnum

from harness.sandbox.discord import posting
from harness.sandbox.discord.bits import Flag, InteractionType, MessageType
from harness.sandbox.discord.bodies import new_body
from harness.sandbox.discord.commands import CHAT_INPUT, read_choice
from harness.sandbox.discord.components import read_modal
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.forms import Form, present
from harness.sandbox.discord.media import Media
from harness.sandbox.discord.mentions import USERS_ONLY, Allowed
from harness.sandbox.discord.model import Body, Interaction, Message
from harness.sandbox.discord.routing import Call, Routes

routes = Routes("Interactions")

CALLBACK = "POST /interactions/{interaction_id}/{interaction_token}/callback"
DEADLINE = 3.0
_TOKEN_LIFE = 15 * 60


class Response(IntEnum):
    MESSAGE = 4
    DEFERRED_MESSAGE = 5
    DEFERRED_UPDATE = 6
    UPDATE = 7
    CHOICES = 8
    MODAL = 9


def _post(call: Call, interaction: Interaction, body: Body, allowed: Allowed | None) -> Message:
    world, earlier = call.world, interaction.original or interaction.source
    if earlier:
        kind = MessageType.REPLY
    elif interaction.data.get("type", CHAT_INPUT) == CHAT_INPUT:
        kind = MessageType.CHAT_INPUT_COMMAND
    else:
        kind = MessageType.CONTEXT_MENU_COMMAND
    message = Message(world.new_id(), interaction.channel, world.bot, body, kind, reference=earlier)
    message.webhook, message.interaction = world.bot.id, interaction
    interaction.original = interaction.original or message
    return posting.post(call.hub, message, allowed)


def _reply(call: Call, interaction: Interaction, data: Form) -> Message:
    body = new_body(call.world, interaction.channel, data, call.uploads, may_be_ephemeral=True)
    return _post(call, interaction, body, Allowed(data, USERS_ONLY))


def _defer(call: Call, interaction: Interaction, data: Form) -> Message:
    return _post(
        call, interaction, Body(flags=Flag.LOADING | (data.integer("flags") or 0) & Flag.EPHEMERAL), None
    )


def _defer_update(call: Call, interaction: Interaction, data: Form) -> None:
    interaction.original = interaction.source


def _update(call: Call, interaction: Interaction, data: Form) -> Message:
    if not interaction.source or interaction.source.deleted:
        raise ApiError(Code.UNKNOWN_MESSAGE)
    posting.edit(call.hub, interaction.source, data, call.uploads, USERS_ONLY)
    interaction.original = interaction.source
    return interaction.source


def _open_modal(call: Call, interaction: Interaction, data: Form) -> None:
    interaction.modal = read_modal(data, Media(call.world, ()))


def _suggest(call: Call, interaction: Interaction, data: Form) -> None:
    # The option being typed comes last, inside any subcommand.
    focused = interaction.data
    while "options" in focused:
        focused = focused["options"][-1]
    choices = [read_choice(choice, focused["type"]) for choice in data.children("choices", 25)]
    interaction.choices = tuple(choice["name"] for choice in choices)
    interaction.values = tuple(str(choice["value"]) for choice in choices)


_RESPONSES: dict[int, Callable[[Call, Interaction, Form], Message | None]] = {
    Response.MESSAGE: _reply,
    Response.DEFERRED_MESSAGE: _defer,
    Response.DEFERRED_UPDATE: _defer_update,
    Response.UPDATE: _update,
    Response.CHOICES: _suggest,
    Response.MODAL: _open_modal,
}


def _possible(interaction: Interaction) -> list[int]:
    if interaction.type is InteractionType.AUTOCOMPLETE:
        return [Response.CHOICES.value]
    kinds = [Response.MESSAGE, Response.DEFERRED_MESSAGE]
    kinds += [Response.DEFERRED_UPDATE, Response.UPDATE] if interaction.source else []
    kinds += [] if interaction.trigger else [Response.MODAL]
    return [kind.value for kind in kinds]


@routes(CALLBACK)
def respond(call: Call) -> Json | None:
    interaction = call.world.interactions.get(call.path.data["interaction_token"])
    if not interaction or interaction.id != call.id("interaction_id"):
        raise ApiError(Code.UNKNOWN_INTERACTION)
    if interaction.acknowledged:
        raise ApiError(Code.ALREADY_ACKNOWLEDGED)
    if (late := time.monotonic() - interaction.began) > DEADLINE:
        raise ApiError(
            Code.UNKNOWN_INTERACTION, f"the first response came after {late:.1f} s, and is due in 3 s"
        )
    kind, with_response = (
        call.form.need_choice("type", _possible(interaction)),
        call.query.flag("with_response"),
    )
    message = _RESPONSES[kind](call, interaction, call.form.child("data") or Form({}, ("data",)))
    interaction.acknowledged = True
    if not with_response:
        return None
    summary: Json = {"id": str(interaction.id), "type": interaction.type}
    if not message:
        return {"interaction": summary}
    summary |= {
        "response_message_id": str(message.id),
        "response_message_loading": message.body.loading,
        "response_message_ephemeral": message.ephemeral,
    }
    resource = None if kind == Response.DEFERRED_MESSAGE else {"type": kind, "message": call.show(message)}
    return present(interaction=summary, resource=resource)


def answered(call: Call) -> Interaction | None:
    """The interaction whose token a webhook call carries. None if the call is for an ordinary webhook."""
    if call.id("webhook_id") != call.world.bot.id:
        return None
    interaction = call.world.interactions.get(call.path.data["webhook_token"])
    if not interaction or time.monotonic() - interaction.began > _TOKEN_LIFE:
        raise ApiError(Code.INVALID_WEBHOOK_TOKEN)
    if not interaction.acknowledged:
        raise ApiError(Code.UNKNOWN_WEBHOOK, "the interaction has had no first response")
    return interaction


def follow_up(call: Call, interaction: Interaction) -> Message:
    original = interaction.original
    # The first follow-up fills in a deferred reply, and cannot change who sees it.
    if original and original.body.loading and not original.deleted:
        posting.edit(call.hub, original, call.form, call.uploads, USERS_ONLY)
        return original
    return _reply(call, interaction, call.form)
