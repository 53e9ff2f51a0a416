"""What a person does through an interaction: commands, presses, menus and modals."""

import secrets
import time
from dataclasses import dataclass

import anyio

from harness.core.actions import Action
from harness.core.user_actions import ActionResult, Offer, UserAction
from harness.sandbox.discord import cdn, endpoint, message_shapes, modals, shapes
from harness.sandbox.discord.bits import InteractionType
from harness.sandbox.discord.components import Kind, walk
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Channel, Interaction, Message, User
from harness.sandbox.discord.routes import interactions
from harness.sandbox.discord.slash import Invocation, NotRegistered, Resolver

REGISTRATION_WAIT = 5.0
"""Many bots register their commands in `on_ready`, which discord.py calls two seconds after it connects."""


@dataclass(frozen=True, slots=True)
class _Control:
    part: Json
    labels: tuple[str, ...]
    position: tuple[int, int]


def _controls(message: Message) -> list[_Control]:
    """Each button, menu and option of a menu that tells the bot when it is used."""
    found = []
    rows = (part for part in walk(message.body.components) if part["type"] in (Kind.ROW, Kind.SECTION))
    parts = (part.get("components", ()) if part["type"] == Kind.ROW else [part["accessory"]] for part in rows)
    for row, inside in enumerate((row for row in parts if row[0]["type"] != Kind.THUMBNAIL), 1):
        for column, part in enumerate(inside, 1):
            emoji, label = part.get("emoji", {}).get("name", ""), part.get("label", "")
            if part["type"] == Kind.BUTTON:
                found.append(_Control(part, (label or emoji, f"{emoji} {label}".strip()), (row, column)))
            else:
                found.append(_Control(part, (), (row, 0)))
            for column, option in enumerate(part.get("options", ()), 1):
                found.append(_Control(part, (option["label"],), (row, column)))
    return [control for control in found if "custom_id" in control.part and not control.part.get("disabled")]


class Interactions:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._world = hub, hub.world
        self._latest: dict[tuple[User, Channel], Interaction] = {}

    async def begin(self, user_action: UserAction, user: User, channel: Channel) -> Interaction | None:
        """None for a command that the app does not offer to this member."""
        if user_action.action is Action.FILL:
            interaction = self._submission(user_action, user, channel)
        elif user_action.action in (Action.CLICK, Action.CHOOSE):
            interaction = self._press(user_action, user, channel)
        elif (invocation := await self._invocation(user_action, user, channel)).offered:
            kind = (
                InteractionType.AUTOCOMPLETE
                if user_action.action is Action.SUGGEST
                else InteractionType.COMMAND
            )
            interaction = self._new(kind, user, channel, invocation.data, invocation.name)
        else:
            return None
        await self._deliver(interaction)
        return interaction

    async def press_repeatedly(self, user_action: UserAction, user: User, channel: Channel) -> ActionResult:
        """Every press is of the button as it stands now, and each must be acknowledged."""
        presses = [self._press(user_action, user, channel) for _ in range(user_action.times)]
        async with anyio.create_task_group() as tasks:
            for press in presses:
                tasks.start_soon(self._deliver, press)
        outcomes = [await self._outcome_of(press) for press in presses]
        offer = next((outcome.offer for outcome in reversed(outcomes) if outcome.offer), None)
        return ActionResult(offer=offer, unanswered=any(outcome.unanswered for outcome in outcomes))

    async def _deliver(self, interaction: Interaction) -> None:
        user, channel = interaction.user, interaction.channel
        self._latest[user, channel] = self._world.interactions[interaction.token] = interaction
        if self._world.endpoint:
            await endpoint.deliver(self._hub, interaction, self._shape(interaction))
        else:
            self._hub.publish(
                "INTERACTION_CREATE", None, channel, self._shape(interaction), only=self._world.bot
            )

    async def outcome(self, user: User, channel: Channel) -> ActionResult:
        """Of their latest interaction there. Waits for the response, or until it is overdue."""
        return await self._outcome_of(self._latest[user, channel])

    async def _outcome_of(self, interaction: Interaction) -> ActionResult:
        while not interaction.acknowledged and time.monotonic() - interaction.began <= interactions.DEADLINE:
            await anyio.sleep(0.01)
        if modal := interaction.modal:
            return ActionResult(offer=modals.offer(modal))
        offer = Offer(choices=interaction.choices, values=interaction.values) if interaction.choices else None
        return ActionResult(offer=offer, unanswered=not interaction.acknowledged)

    async def _invocation(self, user_action: UserAction, user: User, channel: Channel) -> Invocation:
        deadline, unfinished = time.monotonic() + REGISTRATION_WAIT, user_action.action is Action.SUGGEST
        while True:
            try:
                return Invocation(
                    self._world,
                    channel,
                    user,
                    user_action.text,
                    target=user_action.subject,
                    unfinished=unfinished,
                    files=user_action.files,
                )
            except NotRegistered:
                if time.monotonic() >= deadline:
                    raise
            await anyio.sleep(0.02)

    def _press(self, user_action: UserAction, user: User, channel: Channel) -> Interaction:
        message, position = (
            channel.messages.get(user_action.subject or 0),
            user_action.button and (user_action.button.row, user_action.button.column),
        )
        if message and message.ephemeral and message.interaction and message.interaction.user is not user:
            raise LookupError("the message is ephemeral, and only the member who caused it can see it")
        label = user_action.button.label if user_action.button else user_action.text
        controls = _controls(message) if message and message.author is self._world.bot else []
        fitting = [control for control in controls if label in control.labels]
        if user_action.action is Action.CHOOSE and position and position[0]:
            fitting = [c for c in controls if c.position == (position[0], 0)]
        fitting.sort(key=lambda control: control.position != position)
        if not fitting:
            raise LookupError(f"the bot's message has no button {label!r} that can be pressed")
        part = fitting[0].part
        data = {"component_type": part["type"], "id": part["id"], "custom_id": part["custom_id"]}
        if part["type"] != Kind.BUTTON:
            names, resolver = list(user_action.values), Resolver(self._world, channel, user)
            if user_action.action is not Action.CHOOSE:
                names = [modals.option_names(part)[fitting[0].position[1] - 1]]
            data["values"] = modals.picked(part, names, resolver, "the menu")
            data |= present(resolved=resolver.resolved or None)
        interaction = self._new(InteractionType.COMPONENT, user, channel, data, label)
        interaction.source = message
        return interaction

    def _submission(self, user_action: UserAction, user: User, channel: Channel) -> Interaction:
        if not (trigger := self._latest.get((user, channel))) or not trigger.modal:
            raise LookupError("this user has no open modal")
        answers = dict(zip(user_action.labels, user_action.values, strict=True))
        data = modals.submission(trigger.modal, answers, Resolver(self._world, channel, user))
        interaction = self._new(InteractionType.MODAL_SUBMIT, user, channel, data, trigger.modal["title"])
        interaction.source, interaction.trigger = trigger.source, trigger
        return interaction

    def _new(self, kind: InteractionType, user: User, channel: Channel, data: Json, name: str) -> Interaction:
        token = "aW50ZXJhY3Rpb246" + secrets.token_hex(80)
        return Interaction(self._world.new_id(), kind, user, channel, data, time.monotonic(), token, name)

    def _shape(self, interaction: Interaction) -> Json:
        world, channel, user = self._world, interaction.channel, interaction.user
        permissions = {"permissions": str(world.permissions(user, channel))}
        shape = present(
            id=str(interaction.id),
            application_id=str(world.bot.id),
            type=interaction.type,
            data=interaction.data,
            token=interaction.token,
            version=1,
            channel=shapes.channel(world, channel, world.bot) | ({} if channel.is_dm else permissions),
            message=interaction.source and message_shapes.message(world, interaction.source, world.bot),
            app_permissions=str(world.permissions(world.bot, channel)),
            locale=user.locale,
            entitlements=[],
            entitlement_sku_ids=[],
            authorizing_integration_owners=message_shapes.integration_owners(world, interaction),
            context=int(channel.is_dm),
            attachment_size_limit=cdn.MAX_FILE_SIZE,
            **self._hub.where(channel),
        )
        member = world.member(user.id)
        if channel.is_dm or not member:
            return shape | {"user": shapes.user(user)}
        return shape | {
            "member": shapes.member(member) | permissions,
            "guild": {"id": str(world.guild_id), "locale": "en-US", "features": []},
            "guild_locale": "en-US",
        }
