"""The simulated people: the person, the other member, and the bystanders."""

from collections.abc import Sequence

from harness.core.actions import Action, By, Trait
from harness.core.user_actions import ActionResult, UserAction
from harness.core.values import Lane
from harness.drivers.discord.outgoing import forward_body, message_body
from harness.files.media import sniff
from harness.sandbox.discord import posting, shapes
from harness.sandbox.discord.bits import Intent, MessageType
from harness.sandbox.discord.errors import ApiError, Json
from harness.sandbox.discord.events import Hub
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.interacting import Interactions
from harness.sandbox.discord.mentions import EVERYTHING, Allowed
from harness.sandbox.discord.model import Body, Channel, Message, Upload, User
from harness.sandbox.discord.routes import messages, polls, reactions
from harness.sandbox.discord.routing import Call, Handler

_WHILE_TIMED_OUT = (Action.DELETE, Action.LEAVE)


class People:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._world = hub, hub.world
        self.interactions = Interactions(hub)

    def place(self, lane: Lane, by: By = By.PERSON) -> tuple[User, Channel]:
        """Who acts, and where. A DM is its owner's."""
        world = self._world
        if not (channel := world.channels.get(lane.thread or lane.chat)):
            raise LookupError(f"the sandbox has no {lane}")
        if channel.is_dm:
            return channel.recipients[1], channel
        return world.bystander if by is By.OTHER else world.person, channel

    async def do(self, user_action: UserAction) -> ActionResult:
        user, channel = self.place(user_action.lane, user_action.by)
        world = self._world
        other = world.users[user_action.member] if user_action.member else world.bystander
        world.other_in[channel] = other
        if user_action.by is By.OTHER and not channel.is_dm:
            user = other
        if user_action.action is Action.BLOCK:
            # Outside a DM, the sender's steps are taken by the sender or by the person.
            world.blocking |= {user, world.sender} if user is world.person else {user}
            return ActionResult()
        if user_action.action is Action.JOIN:
            return self._join(user)
        if user is world.bystander and user not in world.banned:
            # After leaving or being kicked they are back. Libraries take this event without a word.
            self._admit(user, "GUILD_MEMBER_UPDATE")
        if channel.is_dm:
            world.blocking.discard(user)
        elif not world.member(user.id):
            raise LookupError(
                f"the member is {'banned from' if user in world.banned else 'not in'} the server"
            )
        if (
            self._world.is_timed_out(user)
            and not channel.is_dm
            and user_action.action not in _WHILE_TIMED_OUT
        ):
            raise LookupError("the member is timed out")
        if user_action.action.has(Trait.INTERACTION):
            if user_action.times > 1:
                return await self.interactions.press_repeatedly(user_action, user, channel)
            begun = await self.interactions.begin(user_action, user, channel)
            return await self.interactions.outcome(user, channel) if begun else ActionResult()
        try:
            return self._do(user_action, user, channel)
        except ApiError as error:
            raise LookupError(str(error)) from None

    def _do(self, user_action: UserAction, user: User, channel: Channel) -> ActionResult:
        def call(route: Handler, body: Json | None = None, uploads: Sequence[Upload] = ()) -> ActionResult:
            path = Form(
                {"channel_id": channel.id, "message_id": user_action.subject, "emoji_name": user_action.text}
            )
            made = route(Call(self._hub, user, path, Form({}), body, uploads))
            return ActionResult(
                (int(made["id"]),) if route is messages.create_message and isinstance(made, dict) else ()
            )

        match user_action.action:
            case Action.SEND:
                files = [
                    Upload("", file.name, file.content, sniff(file.content)) for file in user_action.files
                ]
                return call(
                    messages.create_message,
                    message_body(user_action.text, user_action.files, user_action.subject),
                    files,
                )
            case Action.FORWARD:
                return call(messages.create_message, forward_body(user_action))
            case Action.EDIT:
                return call(messages.edit_message, {"content": user_action.text})
            case Action.DELETE:
                return call(messages.delete_message)
            case Action.REACT:
                return call(reactions.add_reaction)
            case Action.VOTE:
                polls.vote(self._hub, channel.messages[user_action.subject or 0], user, user_action.values)
            case Action.LEAVE:
                self._world.absent.add(user)
                posting.remove_member(self._hub, user)
            case _:
                raise LookupError(f"Discord has no `{user_action.action}`")
        return ActionResult()

    def _admit(self, user: User, event: str) -> None:
        if member := self._world.admit(user):
            self._hub.publish(event, Intent.GUILD_MEMBERS, None, self._hub.guild | shapes.member(member))

    def _join(self, user: User) -> ActionResult:
        """Libraries drop the join of a member whom they know, and a leave before it would be answered."""
        world = self._world
        if user is world.bystander and (world.member(user.id) or user in world.banned):
            user = world.new_bystander()
        if user in world.banned:
            raise LookupError("the member is banned from the server")
        world.dismiss(user)
        notice = Message(world.new_id(), world.general, user, Body(), MessageType.USER_JOIN)
        self._admit(user, "GUILD_MEMBER_ADD")
        return ActionResult((posting.post(self._hub, notice).id,))

    def post(self, channel: Channel, author: User, text: str, webhook: int | None = None) -> None:
        message = Message(self._world.new_id(), channel, author, Body(text.strip()), webhook=webhook)
        posting.post(self._hub, message, Allowed(Form({}), EVERYTHING))

    def bystanders_say(self, lane: Lane, text: str) -> None:
        world, channel = self._world, self.place(lane)[1]
        if channel.is_dm:
            raise LookupError("a DM has no bystanders")
        self.post(channel, world.bystander, text)
        self.post(channel, world.other_bot, text)
        self.post(channel, world.webhook.author(), text, world.webhook.id)
